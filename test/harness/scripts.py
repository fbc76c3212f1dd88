"""Lua that scripts for Fluent Bit use, with what its LuaJIT makes of it."""

IDIOMS = {
    '10 / 2 .. "s"': "5s",
    '"a..b" .. 2 ^ 10 .. \'\\\'..\' .. [==[..]]]==] --[[ .. " ]] .. 0.5': "a..b1024'....]]0.5",
    "tostring(6 / 3)": "2",
    'string.format("%d%% %5s %x %.1f %q", 7.9, 4 / 2, 255, 1, "a")': '7%     2 ff 1.0 "a"',
    'table.concat({1, 4 / 2, "x"}, "-", 2)': "2-x",
    '("abcde"):sub(1, 5 / 2)': "ab",
    '("-"):rep(2.5)': "--",
    'os.date("!%Y-%m-%d %H:%M:%S", 1700000000.75)': "2023-11-14 22:13:20",
    "{unpack({1, 2, 3}, 2)}": [2, 3],
    "{table.getn({1, 2}), table.maxn({[5] = 1}), math.pow(2, 3), math.log10(100)}": [2, 5, 8, 2],
    'math.max("10", 9)': 10,
    'loadstring("return 4 / 2 .. ...")("x")': "2x",
    '{("a.b"):gsub("%.", "%_")}': ["a_b", 1],
    '{("abc"):gsub("%w*", "x")}': ["xx", 2],
    '("a=1, b=2"):gsub("(%w)=(%w)", "%2%%%1")': "1%a, 2%b",
    '("$a $b"):gsub("%$(%w)", {a = 4 / 2})': "2 $b",
    '("a%20b"):gsub("%%(%x%x)", function(h) return string.char(tonumber(h, 16)) end)': "a b",
    '("a\\0b"):gsub("%z", "")': "ab",
    '{("f(a(b)) c"):match("(%b())%s*()%f[%w]")}': ["(a(b))", 9],
    '{("a.b"):find(".", 1, true)}': [2, 2],
    '(function(t) for w in ("a,,b"):gmatch("[^,]*") do table.insert(t, w) end return t end)({})':
        ["a", "", "", "b", ""],
    "(function(t) table.insert(t, 1, 9) table.remove(t, 2) table.sort(t) return t end)({1, 2})":
        [2, 9],
    "{bit.band(0xff, 15, 7), bit.bor(2 ^ 31, 1), bit.rshift(-1, 28), bit.arshift(-8, 1),"
    ' require("bit").rol(0x80000001, 1), bit.tohex(255, -4)}': [7, -2147483647, 15, -4, 3, "00FF"],
    '{xpcall(error, function(e) return e .. "!" end, "no", 0)}': [False, "no!"],
}


def computing(expressions):
    """A script whose function `f` returns a record with the value of each expression."""
    items = "".join(f"({expression}\n),\n" for expression in expressions)
    return f"function f(tag, time, record) return 2, time, {{values = {{{items}}}}} end"
