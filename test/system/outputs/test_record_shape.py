"""An output's `record`: events as the bare records that Fluentd and Fluent Bit send."""
import pytest

from harness.holdfast import json_lines

LINE = '{"@timestamp": "2024-05-06T07:08:09.123456789Z", "a.b": {"c.d": [{"e.f": 1}]}, "x": 2}\n'
DOTTED = {"a.b": {"c.d": [{"e.f": 1}]}}


def configure(holdfast, record):
    holdfast.configure(
        inputs=[{"type": "stdin", "tag": "app", "parsers": [{"ndjson": {}}]}],
        processors=[{"drop_fields": {"fields": ["host", "log"]}}],
        outputs=[{"type": "console", "record": record}])


@pytest.mark.parametrize("record, expected", [
    ({}, {**DOTTED, "x": 2}),
    ({"dedot": True, "exclude": ["x"]}, {"a_b": {"c_d": [{"e_f": 1}]}}),
    ({"tag_field": "t", "time_field": "x"}, {**DOTTED, "x": 2, "t": "app"}),
    *(({"time_field": "at", "time_format": form}, {**DOTTED, "x": 2, "at": time})
      for form, time in [("UNIX", 1714979289), ("UNIX_MS", 1714979289123),
                         ("UNIX_FLOAT", 1714979289.123456), ("%{+HH:mm}h", "07:08h")]),
])
def test_a_record_has_only_what_its_shape_adds(holdfast, record, expected):
    configure(holdfast, record)
    assert json_lines(holdfast.once(stdin=LINE).stdout) == [expected]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "unix", "%{message}"])
def test_a_time_format_must_give_the_time(holdfast, form):
    configure(holdfast, {"time_field": "at", "time_format": form})
    assert "expected UNIX, UNIX_MS" in holdfast.run("check", "-c", holdfast.config, expect=2).stderr
