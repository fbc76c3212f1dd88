"""A member that collides with a field of Holdfast's is kept, and the field keeps its type."""
import json

import pytest

from harness.holdfast import append, json_lines
from harness.shaping import assert_fields, run_once
from harness.trying import process, try_input

NAMES = ["log", "log.offset", "log.file", "log.file.path", "log.flags", "log.offset.x", "host",
         "host.name", "host.name.x", "event", "event.id", "message", "message.x", "tags", "tags.x",
         "@timestamp.x", "_@timestamp", "_conflicts", "fields", "fields.site"]


def spellings(name, value):
    """Every mix of nested and dotted keys."""
    yield {name: value}
    for at in (at for at, character in enumerate(name) if character == "."):
        yield from ({name[:at]: inner} for inner in spellings(name[at + 1:], value))


def each_field(value, name=""):
    """Names and types as Elasticsearch sees them, to which a dot is a level."""
    for key, member in value.items():
        parts = key.split(".")
        for count in range(1, len(parts)):
            yield name + ".".join(parts[:count]), dict
        yield name + key, type(member)
        if isinstance(member, dict):
            yield from each_field(member, f"{name}{key}.")


def decoding(**settings):
    return {"processors": [{"decode_json_fields": {"fields": ["message"], "target": "",
                                                   **settings}}]}


@pytest.mark.parametrize("source", [
    {"parsers": [{"ndjson": settings}]} for settings in
    ({}, {"overwrite_keys": True}, {"expand_keys": True}, {"message_key": "log"},
     {"message_key": "log", "overwrite_keys": True})
] + [decoding(), decoding(overwrite_keys=True), {
    "parsers": [{"ndjson": {}}],
    "processors": [{"add_host_metadata": {}}, {"add_locale": {}},
                   {"add_fields": {"target": "host", "fields": {"rack": 1}}}]}])
def test_no_value_is_lost_and_each_field_has_one_value_and_type(holdfast, source):
    values = ["1234567", 1234567, {"inner": "1234567"}, [{"inner": 1234567}]]
    records = [record for name in NAMES for value in values for record in spellings(name, value)
               if (name, value) not in (("log.flags", values[3]), ("host.name", "1234567"),
                                        ("host.name", 1234567))]
    append(holdfast.folder / "a.log", ["plain", *map(json.dumps, records)])
    plain, *events = run_once(holdfast, inputs=[{
        "type": "filestream", "paths": [str(holdfast.folder / "a.log")], "fields": {"site": "pier"},
        **source}])
    assert len(events) == len(records)
    types = dict(each_field(plain))
    for record, event in zip(records, events):
        assert "1234567" in json.dumps(event), record
        fields = list(each_field(event))
        leaves = [name for name, kind in fields if kind is not dict]
        assert len(leaves) == len(set(leaves)), event
        for name, kind in fields:
            assert types.setdefault(name, kind) is kind or name.endswith(".inner"), (name, event)


def read(holdfast, records, **source):
    holdfast.configure(inputs=[{"type": "stdin", **source}], outputs=[{"type": "console"}],
                       name="here")
    return json_lines(holdfast.once(stdin="".join(json.dumps(record) + "\n"
                                                  for record in records)).stdout)


@pytest.mark.parametrize("record, expected", [
    ({"log": "jammed", "stream": "stderr"},
     {"_conflicts.log": "jammed", "stream": "stderr", "log.offset": 0}),
    ({"host": "shop", "event": "login"},
     {"_conflicts.host": "shop", "_conflicts.event": "login", "host.name": "here",
      "holdfast_id": None}),
    ({"host.name": "shop"}, {"host.name": "shop", "_conflicts.host_name": None}),
    ({"log": {"offset": 7, "level": "a"}, "log.offset": 8},
     {"log.offset": 0, "log.level": "a", "_conflicts.log_offset": "7",
      "_conflicts.log_offset_1": "8"}),
    ({"message": {"a": 1}, "tags": {"b": 2}}, {"message": '{"a":1}', "_conflicts.tags": '{"b":2}'}),
    ({"tags": "one", "error": "late", "host": None},
     {"tags": ["one"], "error": "late", "host.name": "here"})])
def test_where_members_go(holdfast, record, expected):
    [event] = read(holdfast, [record], parsers=[{"ndjson": {}}])
    assert_fields(event, expected)


def test_a_target_keeps_what_is_there_and_what_gives_way_is_masked_too(holdfast):
    [event] = read(holdfast, [{"site": "a@b.example", "zone": 1, "n": 2}],
                   fields={"site": "pier", "zone": 0}, parsers=[{"ndjson": {"target": "fields"}}],
                   processors=[{"redact": {"fields": ["fields.site"], "presets": ["email"]}},
                               {"drop_fields": {"fields": ["fields.zone"]}}])
    assert event["fields"] == {"site": "pier", "n": 2}
    assert event["_conflicts"] == {"fields_site": "[REDACTED]"}


@pytest.mark.parametrize("fields", [[], ["message.user", "tags.user", "host.name.user"]])
def test_objects_that_became_text_are_masked(holdfast, fields):
    inner = {"user": {"pin": {"old": "SECRET", "new": ["SECRET"]}, "note": "a\npin=SECRET"}}
    [event] = read(holdfast, [{"message": inner, "tags": inner, "host": {"name": inner}}],
                   parsers=[{"ndjson": {}}],
                   processors=[{"redact": {"keys": ["pin"], "fields": fields}}])
    assert "SECRET" not in json.dumps(event) and json.dumps(event).count("note") == 3


def test_processors_reach_into_a_message_that_was_an_object(holdfast):
    [event] = read(
        holdfast, [{"message": {"level": level, "password": "SECRET", "user": {"id": 7}}}
                   for level in ("debug", "error")], parsers=[{"ndjson": {}}],
        processors=[{"drop_event": {"when": {"equals": {"message.level": "debug"}}}},
                    {"drop_fields": {"fields": ["message.password"]}},
                    {"rename": {"fields": [{"from": "message.user.id", "to": "user.id"}]}},
                    {"uppercase": {"values": ["message.level"]}}])
    assert json.loads(event["message"]) == {"level": "ERROR"}
    assert event["user"] == {"id": 7} and "tags" not in event


def test_a_syslog_header_keeps_its_fields_before_and_after_a_record(holdfast):
    header = "<13>Dec 27 09:10:11 box app: "
    theirs = {"log": {"syslog": {"facility": "user"}}, "log.syslog.appname": {"a": 1}}
    [first] = read(holdfast, [{"m": header + "hi", **theirs}],
                   parsers=[{"ndjson": {"message_key": "m"}}, {"syslog": {}}])
    holdfast.configure(outputs=[{"type": "console"}], inputs=[
        {"type": "stdin", "parsers": [{"syslog": {}}, {"ndjson": {"overwrite_keys": True}}]}])
    [second] = json_lines(holdfast.once(stdin=header + json.dumps(theirs) + "\n").stdout)
    for event in first, second:
        assert event["_conflicts"] == {"log_syslog_facility": "user",
                                       "log_syslog_appname": '{"a":1}'}
        assert_fields(event, {"log.syslog.facility.code": 1, "log.syslog.appname": "app"})


def test_error_is_holdfasts_once_it_sets_it(holdfast):
    own, broken = read(holdfast, [{"error": "late"}, "text"],
                       parsers=[{"ndjson": {"add_error_key": True}}])
    assert (own["_conflicts"], broken["error"]["type"]) == ({"error": "late"}, "json")


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_message_key_that_gave_way_is_joined_and_parsed(holdfast, overwrite):
    [event] = read(holdfast, [{"log": "<13>Dec 27 09:10:11 box app: a"}, {"log": " b"}], parsers=[
        {"ndjson": {"message_key": "log", "overwrite_keys": overwrite}},
        {"multiline": {"pattern": "^ "}}, {"syslog": {}}])
    assert_fields(event, {"message": "a\n b", "log.offset": 0, "log.flags": ["multiline"],
                          "log.syslog.appname": "app",
                          "_conflicts.log": "a\n b" if overwrite else None})


@pytest.mark.parametrize("processor, expected", [
    ({"rename": {"fields": [{"from": "event", "to": "message"}, {"from": "host", "to": "vhost"}]}},
     {"message": "Login", "vhost": "shop"}),
    ({"drop_fields": {"fields": ["host", "event"]}}, {}),
    ({"include_fields": {"fields": ["host"]}}, {"_conflicts": {"host": "shop"}}),
    ({"include_fields": {"fields": ["_conflicts.event"]}}, {"_conflicts": {"event": "Login"}}),
    ({"drop_event": {"when.equals.event": "Login"}}, None),
    ({"lowercase": {"values": ["event"]}}, {"_conflicts": {"event": "login", "host": "shop"}}),
    ({"redact": {"fields": ["host"], "patterns": ["sh"], "replacement": "*"}},
     {"_conflicts": {"event": "Login", "host": "*op"}})])
def test_processors_reach_a_member_by_its_own_name(holdfast, processor, expected):
    assert process(holdfast, [processor], {"event": "Login", "host": "shop"}) == [expected]


def test_names_that_a_line_gives_to_dissect(holdfast):
    dissect = {"dissect": {"tokenizer": "%{*k}=%{&k}", "target_prefix": "", "overwrite_keys": True}}
    assert process(holdfast, [dissect], "host=shop")[0]["_conflicts"] == {"host": "shop"}


def run_filebeat(holdfast, record, **sections):
    append(holdfast.folder / "a.log", [json.dumps(record)])
    holdfast.config.write_text(json.dumps({"name": "here", "path.data": "${path.home}/data",
                                           "output.console.pretty": False, **sections}))
    [event] = json_lines(holdfast.once().stdout)
    return event


def filestream(**settings):
    return {"filebeat.inputs": [{"type": "filestream", "paths": ["${path.home}/a.log"],
                                 "parsers": [{"ndjson": {"target": ""}}], **settings}]}


def test_filebeats_objects_take_the_place_of_text(holdfast):
    record = {"host": "shop.example", "agent": "curl/8", "input": "tty", "ecs.version": "1.6.0"}
    event = run_filebeat(holdfast, record, **filestream(fields={"format": "%{Host}i"}))
    assert event["_conflicts"] == {"host": "shop.example", "agent": "curl/8", "input": "tty"}
    assert (event["ecs"], "ecs.version" in event) == ({"version": "1.6.0"}, False)
    assert_fields(event, {"host.name": "here", "agent.type": "filebeat", "agent.name": "here",
                          "input.type": "filestream", "fields.format": "%{Host}i"})


def test_an_inputs_processors_come_before_filebeats_objects(holdfast):
    event = run_filebeat(holdfast, {"host": "shop", "agent": "curl"}, **filestream(processors=[
        {"rename": {"fields": [{"from": "host", "to": "vhost"}, {"from": "agent", "to": "ua"}]}},
        {"drop_fields": {"fields": ["input"]}}]))
    assert_fields(event, {"vhost": "shop", "ua": "curl", "host.name": "here", "input.type": None,
                          "agent.type": "filebeat"})
    assert "_conflicts" not in event


@pytest.mark.parametrize("settings, expected", [
    ({}, {"type": "log"}), ({"input.processors": [{"drop_fields.fields": ["input"]}]}, None)])
def test_a_modules_input_type(holdfast, settings, expected):
    event = run_filebeat(holdfast, {}, **{"filebeat.modules": [{
        "module": "nginx", "access": {"var.paths": ["${path.home}/a.log"], **settings},
        "error.enabled": False}]})
    assert event.get("input") == expected


def test_a_native_input_in_a_filebeat_file_has_its_own_type(holdfast):
    event = run_filebeat(holdfast, {}, **{
        "filebeat.inputs": [],
        "holdfast.inputs": [{"type": "filestream", "paths": ["${path.home}/a.log"]}]})
    assert event["input"] == {"type": "filestream"}


def test_a_posted_record_is_an_applications_and_a_forwarded_one_a_shippers(holdfast):
    record = {"host": "shop", "log": "text"}
    posted, forwarded = (json_lines(try_input(holdfast, {"type": name}, json.dumps(record)).stdout)
                         for name in ("http", "forward"))
    assert_fields(posted[0]["event"], {"_conflicts.host": "shop", "log": "text"})
    assert_fields(forwarded[0]["event"], record)
