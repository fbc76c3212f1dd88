"""decode_csv_fields and extract_array."""
import csv
import io
import random

import pytest

from harness.holdfast import append, json_lines
from harness.trying import process, refusal


def decode(**settings):
    return {"decode_csv_fields": {"fields": {"a": "b"}, **settings}}


def extract(mappings, **settings):
    return {"extract_array": {"field": "a", "mappings": mappings, **settings}}


@pytest.mark.parametrize("settings, records", [
    ({}, {'1,"x,""y""",': ["1", 'x,"y"', ""], 'a"b,"c"d", e': ['a"b', 'c"d', " e"],
          '"open,end': ["open,end"], '"a\nb",c\r\n': ["a\nb", "c"], '"': [""], '"a""': ['a"'],
          "," * 16383: [""] * 16384, "," * 16384: None, "a\nb": None, "": None, 7: None}),
    ({"separator": "\t", "trim_leading_space": True}, {' a \t\t "b"': ["a ", "", "b"]}),
    ({"separator": "§"}, {"a,¢§b": ["a,¢", "b"]}),
])
def test_records(holdfast, settings, records):
    events = process(holdfast, [decode(**settings)], *({"a": text} for text in records))
    assert [event.get("b") for event in events] == list(records.values())
    assert ["tags" in event for event in events] == [not want for want in records.values()]


def test_what_a_csv_writer_wrote_is_read_back(holdfast):
    def written(row):
        text = io.StringIO()
        csv.writer(text).writerow(row)
        return {"a": text.getvalue()}
    draw = random.Random(1)
    rows = [["".join(draw.choices('a ,"\né', k=draw.randrange(5)))
             for _ in range(draw.randrange(1, 5))] for _ in range(300)]
    assert [event["b"] for event in process(holdfast, [decode()], *map(written, rows))] == rows


@pytest.mark.parametrize("processor, before, changes", [
    (decode(), {"a": "1", "b": 2}, {"tags": ["_decode_csv_fields_failure"]}),
    (decode(overwrite_keys=True), {"a": "1", "b": 2}, {"b": ["1"]}),
    (decode(fields={"a.b": "a.b"}), {"a": {"b": "1,2"}}, {"a": {"b": ["1", "2"]}}),
    (extract({"x.y": 1, "z": 0}), {"a": [1, {"k": 2}]}, {"x": {"y": {"k": 2}}, "z": 1}),
    (extract({"x": 0, "y": 1}), {"a": [1]}, {"tags": ["_extract_array_failure"]}),
    (extract({"x": 0}), {"a": "text"}, {"tags": ["_extract_array_failure"]}),
    (extract({"y": 1, "k": 0, "x": 0}, fail_on_error=False), {"a": [1], "k": 2}, {"x": 1}),
    (extract({"a": 0, "y": 1}, overwrite_keys=True), {"a": [1, 2]}, {"a": 1, "y": 2}),
    (extract({"w": 0, "x": 1, "y": 2, "z": 3}, omit_empty=True), {"a": ["", None, [], 0]},
     {"z": 0}),
    (extract({"x": 0}, ignore_missing=True), {"k": 1}, {}),
])
def test_targets(holdfast, processor, before, changes):
    assert process(holdfast, [processor], before) == [{**before, **changes}]


@pytest.mark.parametrize("processor, words", [
    (decode(separator=";;"), "one character"), (decode(separator=""), "one character"),
    (decode(fields=["a"]), "expected a map"), (decode(fields={"a": None}), "name of a field"),
    (extract({"x": -1}), "expected an index"), (extract({}), "mappings")])
def test_mistakes_are_refused(holdfast, processor, words):
    assert words in refusal(holdfast, processors=[processor])


def test_both_run_from_a_filebeat_configuration(holdfast):
    append(holdfast.folder / "a.csv", ['10.0.0.1;"a;b"'])
    holdfast.config.write_text("""
        filebeat.inputs: [{paths: ['${path.home}/a.csv']}]
        path.data: ${path.home}/data
        output.console.pretty: false
        processors:
        - decode_csv_fields: {fields.message: decoded.csv, separator: ';'}
        - extract_array: {field: decoded.csv, mappings: {source.ip: 0, note: 1}}
        """)
    [event] = json_lines(holdfast.once().stdout)
    assert (event["source"], event["note"]) == ({"ip": "10.0.0.1"}, "a;b")
