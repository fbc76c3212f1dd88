import json

import pytest

from harness.trying import configure, process, refusal

EVENT = {"status": 200, "code": "404", "ok": True, "took": 1.5, "big": 9007199254740993,
         "tags": ["web", "edge-1"], "a.b": "flat", "n": {"list": [1, {"x": "y"}]},
         "ip": "10.1.2.3", "none": None}
YES = {"equals.status": 200}
NO = {"equals.status": 500}
RUNAWAY = {"regexp.message": r"^(\w+\s?)+$"}
RUNAWAY_LINE = "a" * 60 + "!"

CASES = [
    (YES, True), ({"equals.status": "200"}, False), ({"equals.code": 404}, False),
    ({"equals.code": "404"}, True), ({"equals.ok": True}, True), ({"equals.took": 1.5}, True),
    ({"equals.big": 9007199254740992}, False), ({"equals.missing": ""}, False),
    ({"equals": {"status": 200, "ok": False}}, False), ({"equals": {"a.b": "flat"}}, True),
    ({"equals": {"[n][list][-1][x]": "y"}}, True), ({"equals": {"@tag": "in"}}, True),
    ({"contains.tags": "dge"}, True), ({"contains.code": 40}, True),
    ({"contains.status": "20"}, False), ({"regexp.tags": r"^edge-\d$"}, True),
    ({"regexp.code": "^5"}, False), ({"range.status": {"gte": 200, "lt": 300}}, True),
    ({"range.status.gt": 200}, False), ({"range.took.lte": 1.5}, True),
    ({"range.code.gte": 400}, True), ({"range.ip.gte": 0}, False),
    ({"range.big.gt": 9007199254740992}, True), ({"has_fields": ["n.list", "none"]}, True),
    ({"has_fields": ["status", "missing"]}, False), ({"network.ip": "10.1.0.0/17"}, True),
    ({"network.ip": "10.1.128.0/17"}, False), ({"network.ip": ["loopback", "private"]}, True),
    ({"network.code": "0.0.0.0/0"}, False), ({"and": [YES, NO]}, False), ({"or": [NO, YES]}, True),
    ({"or": [NO, NO]}, False), ({"not": NO}, True), ({"not": {"or": [NO, {"not": NO}]}}, False),
    ({"matches.status": "^2"}, True), ({"matches.ok": "^true$"}, True),
    ({"matches.none": "^$"}, True), ({"matches.missing": "^$"}, True),
    ({"matches.missing": "."}, False), ({"matches.tags": '^."web"'}, True),
    ({**YES, "has_fields": "missing"}, False),
]


def holding(holdfast, conditions, *events):
    processors = [{"add_tags": {"tags": [name], "target": "held", "when": condition}}
                  for name, condition in conditions.items()]
    return [event.get("held", []) for event in process(holdfast, processors, *events)]


def test_conditions(holdfast):
    held, = holding(holdfast, {str(condition): condition for condition, _ in CASES}, EVENT)
    assert held == [str(condition) for condition, holds in CASES if holds]


def test_every_spelling_of_a_boolean_is_one(holdfast):
    configure(holdfast)
    with holdfast.config.open("a") as file:
        file.write("processors: [add_fields: {fields: {a: True, b: FALSE, c: 'True', d: no}}]")
    tried = holdfast.run("try", "-c", holdfast.config, "--json", stdin="line\n").stdout
    assert json.loads(tried)["event"]["fields"] == {"a": True, "b": False, "c": "True", "d": "no"}


def test_named_networks(holdfast):
    names = ["loopback", "unicast", "multicast", "interface_local_multicast", "link_local_unicast",
             "link_local_multicast", "private", "public", "unspecified"]
    expected = {
        "127.0.0.9": ["loopback"], "::1": ["loopback"], "0.0.0.0": ["unspecified"],
        "172.31.0.1": ["unicast", "private"], "172.32.0.1": ["unicast", "public"],
        "fd00::1": ["unicast", "private"], "::ffff:192.168.0.1": ["unicast", "private"],
        "2001:db8::1": ["unicast", "public"], "fe80::1": ["link_local_unicast"],
        "224.0.0.251": ["multicast", "link_local_multicast"], "255.255.255.255": [],
        "ff11::1": ["multicast", "interface_local_multicast"], "localhost": []}
    held = holding(holdfast, {name: {"network.ip": name} for name in names},
                   *({"ip": ip} for ip in expected))
    assert dict(zip(expected, held)) == expected


def test_if_then_else_nests(holdfast):
    def label(text):
        return {"add_fields": {"target": "", "fields": {"kind": text}}}
    branch = {"if": {"contains.message": "a"}, "then": label("a"),
              "else": [{"if": {"contains.message": "b"}, "then": [{"drop_event": None}]},
                       label("other")]}
    assert process(holdfast, [branch], "a", "b", "c") == [
        {"message": "a", "kind": "a"}, None, {"message": "c", "kind": "other"}]


@pytest.mark.parametrize("condition", [RUNAWAY, {"not": RUNAWAY}])
def test_a_runaway_expression_tags_the_event_and_drops_nothing(holdfast, condition):
    assert process(holdfast, [{"drop_event": {"when": condition}}], RUNAWAY_LINE) == [
        {"message": RUNAWAY_LINE, "tags": ["_regextimeout"]}]


def test_redact_runs_when_its_condition_cannot_be_decided(holdfast):
    event, = process(holdfast, [{"redact": {"patterns": "a{9,}", "when": RUNAWAY}}], RUNAWAY_LINE)
    assert event["message"] == "[REDACTED]!"


@pytest.mark.parametrize("condition, words", [
    (None, "when: is empty"), ({}, "expected a condition"), ({"equals": None}, "tests nothing"),
    ({"or": []}, "tests nothing"), ({"has_fields": []}, "tests nothing"),
    ({"equal.a": 1}, 'did you mean "equals"?'), ({"equals.a": [1, 2]}, "use `or`"),
    ({"range.a.ge": 1}, "gt, gte, lt or lte"), ({"range.a.gt": "ten"}, "not a number"),
    ({"regexp.a": "("}, "bad regular expression"), ({"network.a": "10.0.0.0/33"}, "not a range"),
    ({"network.a": "privat"}, 'did you mean "private"?'),
])
def test_check_refuses_a_condition_that_could_drop_everything_or_nothing(holdfast, condition,
                                                                         words):
    assert words in refusal(holdfast, processors=[{"drop_event": {"when": condition}}])


def test_a_hyphen_after_a_class_of_characters_is_itself(holdfast):
    drop = {"drop_event": {"when.regexp.message": r"^[\w-.]+\\d-$"}}
    assert process(holdfast, [drop], r"a-b.c\d-", r"a,b\d-") == [None, {"message": r"a,b\d-"}]
