"""The lua processor. test/interop holds the same idioms against the real Fluent Bit."""
import json

import pytest

from harness.holdfast import append, json_lines
from harness.scripts import IDIOMS, computing
from harness.shaping import CONSOLE
from harness.trying import configure, own_fields, process, refusal, try_lines


def lua(body, **settings):
    code = f"function f(tag, time, record)\n{body}\nreturn 2, time, record end"
    return {"lua": {"call": "f", "code": code, **settings}}


def printed(holdfast, processor, line):
    """As text, in which numbers keep their spelling and keys their order."""
    configure(holdfast, parsers=[{"ndjson": {}}], processors=[processor])
    return holdfast.run("try", "-c", holdfast.config, "--json", stdin=line + "\n").stdout


def test_the_idioms_of_luajit(holdfast):
    [event] = process(holdfast, [{"lua": {"call": "f", "code": computing(IDIOMS)}}], "x")
    assert dict(zip(IDIOMS, event["values"])) == IDIOMS


@pytest.mark.parametrize("settings, returned, time, is_changed", [
    ({}, "0, 5", "2024-01-02T03:04:05.123456789Z", False),
    ({}, "2, 5", "2024-01-02T03:04:05.123456789Z", True),
    ({}, "1, time", "2024-01-02T03:04:05.123456789Z", True),
    ({}, "1, 1700000000.123", "2023-11-14T22:13:20.123Z", True),
    ({"time_as_table": True}, "1, {sec = time.sec + 1, nsec = time.nsec + 2}",
     "2024-01-02T03:04:06.123456791Z", True),
])
def test_return_codes(holdfast, settings, returned, time, is_changed):
    script = lua(f"record.tag = tag if record.drop then return -1 end do return {returned}, "
                 "record end", **settings)
    kept, dropped = try_lines(holdfast, [{"@timestamp": "2024-01-02T03:04:05.123456789Z"},
                                         {"drop": True}], processors=[script])
    assert kept["event"]["@timestamp"] == time and dropped["dropped"]
    assert own_fields(kept) == ({"tag": "in"} if is_changed else {})


def test_what_a_script_leaves_alone_comes_back_as_it_was(holdfast):
    members = ('"z":9223372036854775807,"u":18446744073709551615,"v":18446744073709551614,"n":null,'
               '"l":[],"o":{},"f":1.50,"w":2.0,"e":1e999,"in":[null,1,{"b":null,"a":[]},null],'
               '"s":"\\u0000é"')
    assert members in printed(holdfast, lua("assert(record.n == nil)"), "{%s}" % members)
    moved = printed(holdfast, lua("record = {a = record.z - 1, b = record.u, c = record.o}"),
                    '{"z":9007199254740994,"u":18446744073709551615,"o":{"n":null,"l":[]}}')
    assert '"a":9007199254740993,"b":18446744073709551615,"c":{"n":null,"l":[]}' in moved


@pytest.mark.parametrize("body, settings, before, after", [
    ("record.a, record.b, record.c = {n = 7 / 2}, 7 / 2, {}", {"type_int_key": ["n"]}, {},
     {"a": {"n": 3}, "b": 3.5, "c": {}}),
    ("record.c = {}", {"type_array_key": ["c"]}, {}, {"c": []}),
    ("record.a, record.b = {[3] = 1}, {1, k = 2}", {}, {},
     {"a": [None, None, 1], "b": {"1": 1, "k": 2}}),
    ("if record.a == flb_null then record.a, record.c = nil, flb_null end",
     {"enable_flb_null": True}, {"a": None, "b": None}, {"b": None, "c": None}),
    ("record.log = record.log:upper()", {"message_key": "log"}, {"message": "m"}, {"message": "M"}),
    ("record.text, record.log = record.log", {"message_key": "log"}, {"message": "m"},
     {"text": "m"}),
    ("record.host = record.host .. '!'", {}, {"host": "web"}, {"_conflicts": {"host": "web!"}}),
    ("record.e = {os.getenv('A'), FLB_ENV.A, os.getenv('PATH') or 0}", {"env": {"A": 1}}, {},
     {"e": ["1", "1", 0]}),
    ("do return 2, time, record.l end", {}, {"l": []}, None),
])
def test_records(holdfast, body, settings, before, after):
    assert process(holdfast, [lua(body, **settings)], before) == [after]


def test_metadata_is_seen_by_five_parameters_and_outlasts_three(holdfast):
    code = "function f(t, s, group, meta, r) r.was, meta.k = meta.k, 2 return 2, s, meta, r end"
    assert process(holdfast, [
        {"add_fields": {"target": "@metadata", "fields": {"k": 1}}}, lua("record = {}"),
        {"lua": {"call": "f", "code": code}},
        {"rename": {"fields": [{"from": "@metadata.k", "to": "is"}]}},
    ], "x") == [{"was": 1, "is": 2}]


def split_at(separator):
    return lua("""local parts = {}
        for part in record.message:gmatch("[^%s]+") do
            parts[#parts + 1] = {message = part}
        end
        record = parts""" % separator)


def test_each_part_goes_its_own_way_in_order(holdfast):
    results = try_lines(
        holdfast, ["a,b-c;drop;d,!e-f", "g"], outputs=["out", "other", "errors"],
        source={"processors": [{"if": {"contains": {"message": ";"}}, "then": [split_at(";")],
                                "else": [{"add_tags": {"tags": ["whole"]}}]},
                               {"drop_event": {"when": {"equals": {"message": "drop"}}}}]},
        routes=[{"filter": "**", "when": {"contains": {"message": ","}}, "processors": [
                    split_at(","), {"grok": {"patterns": "^[a-z]"}}]},
                {"match": "**", "when": {"contains": {"message": "b"}}, "label": "@B"},
                {"match": "**", "to": ["out"]}],
        labels={"@B": [{"filter": "**", "processors": [split_at("-")]},
                       {"match": "**", "to": ["other"]}],
                "@ERROR": [{"filter": "**", "processors": [split_at("-")]},
                           {"match": "**", "when": {"equals": {"message": "!e"}},
                            "to": ["errors"]}]})
    assert [(result["event"]["message"], *result["outputs"], *result["event"].get("tags", []))
            for result in results] == [
        ("a", "out"), ("b", "other"), ("c", "other"), ("d", "out"), ("!e", "errors"), ("f", "out"),
        ("g", "out", "whole")]


def test_parts_are_stored_with_ids_of_their_own(holdfast, http):
    append(holdfast.folder / "a.log", [f"{n}a,{n}b,{n}c" for n in range(1000)])
    holdfast.configure(
        inputs=[{"type": "filestream", "id": "in", "paths": ["a.log"]}],
        outputs=[{"type": "http", "url": http.url}],
        processors=[{"fingerprint": {"fields": ["message"], "target_field": "@metadata._id"}},
                    split_at(","),
                    {"copy_fields": {"fields": [{"from": "@metadata._id", "to": "id"}]}}])
    holdfast.start()
    http.wait_for(3000)
    events = holdfast.stored()
    assert [event["message"] for event in events] == [f"{n}{x}" for n in range(1000) for x in "abc"]
    assert len({event["id"] for event in events}) == 3000
    [source] = holdfast.status()["inputs"]
    assert (source["read"], source["stored"], source["filtered"]) == (1000, 3000, 0)


FOREVER = "function() while true do end end"
HUGE_LENGTH = "setmetatable({}, {__len = function() return 1 << 60 end})"
FAILURES = {
    "over the timeout": [
        f"while true do pcall({FOREVER}) end", f"do return pcall({FOREVER}) end",
        f"xpcall({FOREVER}, {FOREVER})", "load('while true do end')()",
        f"local x <close> = setmetatable({{}}, {{__close = {FOREVER}}}) while true do end",
        "('a'):rep(99):find(('.-'):rep(20) .. 'b')", "('('):rep(1e5):match('%b()')",
        "('a'):rep(1e5):gsub('(.*)%1b', '')", "for _ in ('a'):rep(1e5):gmatch('.*b') do end",
        "('a'):rep(1e5):find('[' .. ('b'):rep(1e5) .. ']')",
        "table.move({}, 1, 1 << 60, 1)", f"table.insert({HUGE_LENGTH}, 1, 1)",
        f"table.remove({HUGE_LENGTH}, 1)", "unpack({}, 1, 1 << 60)",
        "local t, s = {}, ('a'):rep(1e6) for i = 1, 2e4 do t[i] = s end table.sort(t)",
    ],
    "over max_memory": [
        "('a'):rep(1e9)", "local s = 'a' while true do s = s .. s end",
        "local function f() return 1 + f() end f()",
        "local s = ('a'):rep(1e6) for i = 1, 99 do record[i] = s .. i end",
    ],
    "larger than max_memory": [
        "record.a = {[1 << 40] = 1}", "local s = ('a'):rep(1e6) for i = 1, 99 do record[i] = s end",
    ],
    "holds itself": ["record.a = record"],
    "holds a function": ["record.a = print"],
    "infinite": ["record.a = 1 / 0"],
    "as text and as a number": ["record[1], record['1'] = 1, 2"],
    "not a record": ["record = 'text'", "record = {{}, 1}", "record = nil"],
    "not in seconds": ["do return 1, nil, record end", "do return 1, time * 1000, record end"],
    "-1, 0, 1 or 2": ["do return 3, time, record end", "do return record end"],
    "__gc": [f"setmetatable({{}}, {{__gc = {FOREVER}}})"],
    "binary chunk": ["assert(load('\\27Lua'))"],
    "the module": ["require('io')"],
    "nil value": ["io.open('x')", "os.execute('true')", "os.remove('x')", "os.exit()",
                  "dofile('x')", "loadfile('x')", "debug.sethook()", "package.loadlib()",
                  "coroutine.wrap(f)", "string.dump(f)", "record.a = 'a' .. record.none"],
    "code:2: the pattern": [f"('a'):match('{text}')" for text in ("[a", "(a", "a)", "%", "%1")],
}


@pytest.mark.parametrize("cause", FAILURES)
def test_the_event_goes_on_as_it_was_when_a_script_fails(holdfast, cause):
    bodies = FAILURES[cause]
    script = lua(" else".join(f"if record.n == {n} then record.n = nil; {body}"
                              for n, body in enumerate(bodies)) + " end",
                 timeout="30ms" if "timeout" in cause else "1s", max_memory="4MiB")
    *failed, last = process(holdfast, [script], *({"n": n} for n in range(len(bodies) + 1)))
    for n, (body, event) in enumerate(zip(bodies, failed)):
        assert cause in event.pop("error")["message"], body
        assert event == {"n": n, "tags": ["_lua_failure"]}
    assert "tags" not in last


def test_what_is_quick_for_any_size_is_no_failure(holdfast):
    body = "record.a = {(''):rep(1e18), ('a'):rep(2e5):find(('a'):rep(1e5) .. 'b', 1, true) or 0}"
    assert process(holdfast, [lua(body)], {}) == [{"a": ["", 0]}]


def test_the_parts_of_an_event_share_its_limits(holdfast):
    def many(count):
        return lua(f"record = {{}} for i = 1, {count} do record[i] = {{}} end", timeout="1s")

    assert process(holdfast, [many(10001)], {}) == [{"tags": ["_lua_failure"]}]
    assert len(process(holdfast, [many(101), many(100)], {})) == 100 * 100 + 1 - 99
    assert len(process(holdfast, [many(5000), lua("while true do end")], {})) == 5000


def test_a_script_that_fills_its_memory_starts_again(holdfast):
    body = "kept = kept or {} kept[#kept + 1] = ('a'):rep(3e5) record.n = #kept"
    counts = [event.get("n") for event in
              process(holdfast, [lua(body, max_memory="2MiB")], *[{}] * 9)]
    assert counts[:3] == [1, 2, 3] and counts[counts.index(None) + 1] == 1


def test_an_error_reaches_the_log_without_its_text(holdfast):
    append(holdfast.folder / "a.log", ["password=hunter2"])
    holdfast.configure(
        inputs=[{"type": "filestream", "id": "in", "paths": ["a.log"]}], outputs=CONSOLE,
        processors=[lua("print(1) error(record.message)"), {"redact": {"keys": ["password"]}}])
    result = holdfast.once()
    assert "code:2" in result.stderr and "hunter2" not in result.stderr + result.stdout
    assert json_lines(result.stdout)[0]["error"] == {"message": "code:2: password=[REDACTED]"}


def test_a_reload_reads_the_script_again(holdfast, http):
    def write(n):
        script.write_bytes(b"\xef\xbb\xbf#!/usr/bin/lua\r\nfunction f(t, s, r) -- a..b\r\n"
                           b"return 2, s, {n = 'v' .. %s} end -- end" % n)

    script, log = holdfast.folder / "f.lua", holdfast.folder / "a.log"
    write(b"1")
    holdfast.configure(inputs=[{"type": "filestream", "id": "in", "paths": [log]}],
                       outputs=[{"type": "http", "url": http.url}],
                       processors=[{"lua": {"script": script, "call": "f"}}])
    agent = holdfast.start()
    for count, (n, outcome) in enumerate([(b"= 2", "f.lua:3:"), (b"3", "reloaded")], 1):
        write(n)
        agent.reload(outcome)
        append(log, [json.dumps(count)])
        http.wait_for(count)
    assert [event["n"] for event in holdfast.stored()] == ["v1", "v3"]


@pytest.mark.parametrize("settings, cause", [
    ({}, "either `script` or `code`"), ({"script": "none.lua"}, "none.lua"),
    ({"code": "\nfunction f("}, "code:2:"),
    ({"code": "local function f() end"}, "no global function f"),
    ({"code": "require 'cjson'"}, "code:1: a script cannot load the module cjson"),
    ({"code": "while true do end"}, "over a second"), ({"code": "\x1bLua"}, "binary chunk"),
])
def test_check_refuses(holdfast, settings, cause):
    assert cause in refusal(holdfast, processors=[{"lua": {"call": "f", **settings}}])
