"""One script under Holdfast and under a real Fluent Bit with Lua, which FLUENT_BIT names."""
import json
import os
import random
import subprocess

import pytest

from harness.holdfast import append
from harness.peers import peer, wait_for_lines
from harness.scripts import IDIOMS, computing
from harness.trying import try_lines

FLUENT_BIT = os.environ.get("FLUENT_BIT")
pytestmark = pytest.mark.skipif(
    not FLUENT_BIT or b'"lua"' not in subprocess.check_output([FLUENT_BIT, "-J"]),
    reason="FLUENT_BIT does not name one with Lua")


def agreed_on(holdfast, code, lines, **settings):
    """The records, which must be the same from both. The script gets each line as `log`."""
    folder = holdfast.folder
    (folder / "f.lua").write_text(code)
    append(folder / "in.log", lines)
    script = {"script": "f.lua", "call": "f", **settings}
    ours = [{key: value for key, value in result["event"].items() if key != "@timestamp"}
            for result in try_lines(holdfast, lines, processors=[
                {"include_fields": {"fields": ["message"]}},
                {"lua": {**script, "message_key": "log"}}]) if not result["dropped"]]
    (folder / "fluent-bit.yaml").write_text(json.dumps({"service": {"flush": 0.2}, "pipeline": {
        "inputs": [{"name": "tail", "path": "in.log", "read_from_head": True, "tag": "in"}],
        "filters": [{"name": "lua", "match": "*", **script}],
        "outputs": [{"name": "file", "match": "*", "file": "out", "format": "plain"}]}}))
    with peer([FLUENT_BIT, "-c", "fluent-bit.yaml"], folder):
        theirs = [{"message" if key == "log" else key: value
                   for key, value in json.loads(line).items()}
                  for line in wait_for_lines(folder / "out", len(ours))]
    assert ours == theirs
    return ours


def test_idioms(holdfast):
    assert agreed_on(holdfast, computing(IDIOMS), ["x"]) == [{"values": list(IDIOMS.values())}]


def test_the_calling_convention(holdfast):
    code = """function f(tag, time, group, metadata, record)
        if record.log == "drop" then return -1, 0, 0, 0 end
        if record.log == "none" then return end
        record.tag, record.sec, record.n, record.m = tag, type(time.sec), 7 / 2, 7 / 2
        record.list, record.map, record.sparse = {}, {}, {[2] = flb_null, [3] = 1}
        return tonumber(record.log), time, metadata, record.log == "2" and {record, {}} or record
    end"""
    assert len(agreed_on(holdfast, code, ["drop", "none", "0", "1", "2"], time_as_table=True,
                         type_int_key="n", type_array_key="list", enable_flb_null=True)) == 5


def test_random_patterns(holdfast):
    code = """local function all(s, p)
        local found = {}
        for a, b in s:gmatch(p) do found[#found + 1] = tostring(a) .. "/" .. tostring(b) end
        return table.concat(found, "|")
    end
    local function outcome(ok, ...) return ok and table.concat({...}, ",") or "error" end
    function f(tag, time, r)
        local s, p, at = r.log:match("^(.*)~(.*)~(.*)$")
        r.find, r.match = outcome(pcall(s.find, s, p, at)), outcome(pcall(s.match, s, p, at))
        r.gsub, r.all = outcome(pcall(s.gsub, s, p, "<%0%1>")), outcome(pcall(all, s, p))
        return 2, time, r
    end"""
    choose = random.Random(1)
    pieces = ("a a b . . * * + - ? ( ) (.) (a*) () %a %d %S %. %1 %b() %f[a] [ab] [^a] [%d-] [a-c] "
              "[]] [^%s] ^ $ % [ ]").split()
    lines = ["".join(choose.choices("aaabb1 .()-]^", k=choose.randrange(9))) + "~" +
             "".join(choose.choices(pieces, k=choose.randrange(6))) + f"~{choose.randint(-3, 4)}"
             for _ in range(10000)]
    records = agreed_on(holdfast, code, lines)
    assert sum(record["find"] not in ("", "error") for record in records) > 1000
