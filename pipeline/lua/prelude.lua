-- Makes Lua 5.4's library into the one that a script gets: LuaJIT's, as far as it touches nothing
-- outside, and with no function in C that can run for long, since only Lua code can be stopped.
-- It returns the function that compiles a script.
local native, environment = ...

local error, pcall, select, type, tonumber, rawget = error, pcall, select, type, tonumber, rawget
local find, match, tostring, log = native.find, native.match, native.tostring, native.log
local floor, pack, sub = math.floor, table.pack, string.sub
local stock = {
	collectgarbage = collectgarbage, concat = table.concat, load = load, random = math.random,
	randomseed = math.randomseed, rep = string.rep,
	setmetatable = setmetatable, sort = table.sort, unpack = table.unpack,
}

-- Compiling

-- Lua 5.4 makes "2.0s" of 4 / 2 .. "s", and has no way to change that but a metamethod. So each
-- `a .. b` is compiled as `a .. __join .. b`.
local join = {}
setmetatable(join, {__concat = native.joining(join), __metatable = false})

-- The last position of the string, comment or dots at `at`, in source that compiles.
local function token_end(source, at)
	local level = match(source, "^%-%-%[(=*)%[", at) or match(source, "^%[(=*)%[", at)
	if level then
		return select(2, find(source, "]" .. level .. "]", at, true))
	end
	local quote = match(source, "^[\"']", at)
	while quote do
		at = find(source, "[\\" .. quote .. "]", at + 1)
		if sub(source, at, at) == quote then
			return at
		end
		at = at + 1
	end
	return (match(source, "^%-%-[^\r\n]*()", at) or match(source, "^%.%.?%.?()", at) or at + 1) - 1
end

local function with_joins(source)
	local pieces, copied, at = {}, 0, find(source, "[-.[\"']")
	while at do
		local last = token_end(source, at)
		if last == at + 1 and sub(source, at, last) == ".." then
			pieces[#pieces + 1], copied = sub(source, copied + 1, last), last
		end
		at = find(source, "[-.[\"']", last + 1)
	end
	pieces[#pieces + 1] = sub(source, copied + 1)
	return "local __join = ... return function(...) " .. stock.concat(pieces, "__join..") .. "\nend"
end

-- Only text is taken: bytecode is not checked, and could do anything.
local function compile(source, name, _, globals)
	if type(source) ~= "string" then
		return nil, "load takes only text"
	end
	local chunk, fault = stock.load(source, name, "t", globals or _G)
	if not chunk or find(source, "__concat", 1, true) then -- its own metamethods would see __join
		return chunk, fault
	end
	chunk, fault = stock.load(with_joins(source), name or source, "t", globals or _G)
	return chunk and chunk(join), fault
end

-- Basic functions

load, loadstring, dofile, loadfile, warn, _G.tostring = compile, compile, nil, nil, nil, tostring

-- Lua would run these two, a handler and a finalizer, with the time limit off.
function xpcall(body, handler, ...)
	return (function(succeeded, ...)
		if succeeded then
			return true, ...
		end
		return false, select(2, pcall(handler, (...)))
	end)(pcall(body, ...))
end

function setmetatable(object, metatable)
	if type(metatable) == "table" and rawget(metatable, "__gc") ~= nil then
		error("a script cannot have a __gc", 2)
	end
	return stock.setmetatable(object, metatable)
end

function collectgarbage(option)
	return stock.collectgarbage((option or "collect") == "collect" and "collect" or "count")
end

function print(...)
	local words = pack(...)
	for i = 1, words.n do
		words[i] = sub(tostring(words[i]), 1, 1000)
	end
	log(stock.concat(words, " "))
end

-- string and os

string.find, string.match, string.gmatch, string.gsub = find, match, native.gmatch, native.gsub
string.dump, string.pack, string.packsize, string.unpack = nil, nil, nil, nil
string.format = native.formatting(string.format)
string.byte, string.sub = native.cutting(string.byte, 2), native.cutting(sub, 2)
string.char = native.cutting(string.char, 1)

function string.rep(text, count, between)
	if text == "" and (between or "") == "" then
		return ""
	end
	return stock.rep(text, floor(count), between)
end

FLB_ENV = environment
os = {
	clock = os.clock, time = os.time,
	date = native.cutting(os.date, 2), difftime = native.cutting(os.difftime, 1),
	getenv = function(name) return environment[name] end,
}

-- table. A length costs a script nothing to make huge, so no loop over one is left to C.

function table.move(from, first, last, place, to)
	to = to or from
	local start, stop, step = 0, last - first, 1
	if place > first then
		start, stop, step = stop, start, -1
	end
	for i = start, stop, step do
		to[place + i] = from[first + i]
	end
	return to
end

local move = table.move

function table.insert(list, place, ...)
	if select("#", ...) == 0 then
		list[#list + 1] = place
	else
		move(list, place, #list, place + 1)[place] = ...
	end
end

function table.remove(list, place)
	local count = #list
	place = place or count
	if place >= 1 and place <= count then
		local removed = list[place]
		move(list, place + 1, count, place)[count] = nil
		return removed
	end
end

function table.concat(list, between, first, last)
	local texts = {}
	for i = first or 1, last or #list do
		local item = list[i]
		if type(item) ~= "string" and type(item) ~= "number" then
			error("table.concat: item " .. tostring(i) .. " is a " .. type(item) .. " value", 2)
		end
		texts[#texts + 1] = tostring(item)
	end
	return stock.concat(texts, between)
end

function table.unpack(list, first, last)
	first, last = first or 1, last or #list
	return stock.unpack(move(list, first, last, 1, {}), 1, last - first + 1)
end

function table.sort(list, is_less)
	stock.sort(list, is_less and function(a, b) return is_less(a, b) end
		or function(a, b) return a < b end)
end

function table.maxn(list)
	local highest = 0
	for key in pairs(list) do
		highest = type(key) == "number" and key > highest and key or highest
	end
	return highest
end

function table.getn(list) return #list end

unpack = table.unpack

-- math and bit

local function number(value)
	return tonumber(value) or error("expected a number, and got a " .. type(value) .. " value", 3)
end

-- Applies a function of two numbers to any count of them.
local function folding(combine)
	return function(result, ...)
		local others = pack(...)
		result = number(result)
		for i = 1, others.n do
			result = combine(result, number(others[i]))
		end
		return result
	end
end

math.max, math.min, math.mod = folding(math.max), folding(math.min), math.fmod

function math.pow(x, y) return x ^ y end
function math.log10(x) return math.log(x, 10) end
function math.ldexp(x, exponent) return x * 2 ^ exponent end
function math.randomseed(seed) stock.randomseed(floor(seed)) end

function math.random(low, high)
	if not low then
		return stock.random()
	end
	return stock.random(high and floor(low) or 1, floor(high or low))
end

local function unsigned(x) return floor(number(x) % 0x100000000) & 0xffffffff end
local function signed(x) return (unsigned(x) ~ 0x80000000) - 0x80000000 end

bit = {
	tobit = signed,
	bnot = function(x) return ~signed(x) end,
	band = folding(function(a, b) return signed(a) & signed(b) end),
	bor = folding(function(a, b) return signed(a) | signed(b) end),
	bxor = folding(function(a, b) return signed(a) ~ signed(b) end),
	lshift = function(x, n) return signed(unsigned(x) << (n & 31)) end,
	rshift = function(x, n) return signed(unsigned(x) >> (n & 31)) end,
	arshift = function(x, n) return signed(x) // (1 << (n & 31)) end,
	rol = function(x, n) return signed(unsigned(x) << (n & 31) | unsigned(x) >> (-n & 31)) end,
	ror = function(x, n) return bit.rol(x, -n) end,
	tohex = function(x, digits)
		digits = digits or 8
		return sub(string.format(digits < 0 and "%08X" or "%08x", unsigned(x)), -math.abs(digits))
	end,
}

local modules = {bit = bit, math = math, os = os, string = string, table = table}

function require(name)
	return modules[name] or error("a script cannot load the module " .. tostring(name), 2)
end

return compile
