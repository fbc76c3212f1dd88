"""`spool.classes`, the class that inputs and routes give an event, and what `check` says."""
import pytest

from harness.admin import command
from harness.holdfast import json_lines
from harness.trying import configure, refusal, try_lines

CLASSES = {"alarm": {"priority": 1}, "audit": {"priority": 2, "retain": "7d"},
           "debug": {"priority": 9}}
RETAG = {"rewrite_tag": {"tag": "other"}}
FAIL = {"rename": {"fields": [{"from": "absent", "to": "there"}]}}


def match(pattern, class_name=None, **more):
    route = {"match": pattern, **({} if "label" in more else {"to": ["out"]}), **more}
    return {**route, "class": class_name} if class_name else route


@pytest.mark.parametrize("classes, message", [
    (["alarm"], "expected names with settings"),
    ({"Alarm": {}}, "spool.classes.Alarm: a class's name is 1 to 32 lower-case"),
    ({"a" * 33: {}}, "a class's name is 1 to 32"),
    ({"holdfast": {}}, "are for the agent's own events"),
    ({"holdfast-2": {}}, "are for the agent's own events"),
    ({f"c{number}": {} for number in range(17)}, "at most 16 classes"),
    ({"a": {"priorty": 1}}, 'did you mean "priority"'),
    ({"a": {"priority": 100}}, "must be at most 99"),
    ({"a": {"reserve": "30%"}, "b": {"reserve": "21MiB"}},
     "spool.classes.b.reserve: the reserves come to more than half of spool.max_size"),
    ({"a": {"max_size": "0.5%"}}, "a.max_size: comes to 512.0 KiB, and must be at least 1"),
    ({"a": {"max_size": 0}}, "must be at least 1"),
    ({"a": {"max_size": "101MiB"}}, "is more than spool.max_size"),
    ({"a": {"max_size": "2MiB", "reserve": "3%"}}, "less than the class's reserve of 3"),
    *(({"a": {"max_size": size}}, "is not a size such as 64MiB, or a percentage")
      for size in ("101%", "-1%", "%", "nan%", "half", "5%%")),
])
def test_a_bad_class_is_refused_at_its_line(holdfast, classes, message):
    said = refusal(holdfast, spool={"max_size": "100MiB", "classes": classes})
    assert message in said and "holdfast.yml:" in said


def test_the_limits_themselves_are_allowed(holdfast):
    configure(holdfast, spool={"max_size": "100MiB", "classes": {
        "a": {"reserve": "37.5 %", "max_size": "100%"}, "b": {"reserve": "12.5MiB"},
        "c": {"max_size": "1%", "reserve": 0}, "d": None, "default": {"priority": 7}}})
    command(holdfast, "check")


@pytest.mark.parametrize("sections, message", [
    ({"source": {"class": "alarn"}},
     'inputs[0].class: unknown class "alarn"; did you mean "alarm"'),
    ({"source": {"class": "holdfast"}}, 'unknown class "holdfast"'),
    ({"routes": [match("**", "debog")]}, 'routes[0].class: unknown class "debog"; did you mean'),
    ({"routes": [{"match": "**", "to": [], "class": None}]}, "is empty"),
    ({"routes": [{"filter": "**", "processors": [RETAG], "class": "debug"}, match("**")]},
     "goes in a `match`"),
    ({"modules": [{"module": "nginx", "class": "adit"}]}, 'did you mean "audit"'),
])
def test_a_class_must_be_defined(holdfast, sections, message):
    assert message in refusal(holdfast, spool={"classes": CLASSES}, **sections)


def test_drop_oldest_under_an_inherited_retention_is_refused(holdfast):
    spool = {"retain": "30d", "classes": {"debug": {"when_full": "drop_oldest"}}}
    assert "inherits spool.retain" in refusal(holdfast, spool=spool)
    spool["classes"]["debug"]["retain"] = 0
    configure(holdfast, spool=spool)
    command(holdfast, "check")


def test_without_outputs_each_class_that_is_fed_must_retain(holdfast):
    configure(holdfast, outputs=(), spool={"classes": CLASSES}, source={"class": "audit"})
    command(holdfast, "check")
    assert "keep them with spool.classes.debug.retain" in refusal(
        holdfast, outputs=(), spool={"classes": CLASSES}, source={"class": "audit"},
        routes=[{"match": "in", "when.contains.message": "x", "to": [], "class": "debug"}])


@pytest.mark.parametrize("slow_path", [[], [{"add_tags": {"tags": ["x"]}}]])
@pytest.mark.parametrize("expected, sections", [
    ("audit", {}),
    ("audit", {"routes": [match("other", "debug"), match("**")]}),
    ("debug", {"routes": [match("in", "debug"), match("**", "alarm")]}),
    ("default", {"routes": [match("**", "default")]}),
    ("debug", {"routes": [match("**", "debug", label="@A")], "labels": {"@A": [match("**")]}}),
    ("alarm", {"routes": [match("**", "debug", label="@A")],
               "labels": {"@A": [match("**", "alarm")]}}),
    ("debug", {"source": {"class": "alarm", "processors": [FAIL]},
               "labels": {"@ERROR": [match("**", "debug")]}}),
    ("alarm", {"source": {"class": "alarm", "processors": [FAIL]},
               "labels": {"@ERROR": [match("**")]}}),
])
def test_the_last_match_that_names_a_class_decides(holdfast, expected, sections, slow_path):
    [result] = try_lines(holdfast, ["hi"], spool={"classes": CLASSES}, processors=slow_path,
                         **{"source": {"class": "audit"}, **sections})
    assert result["class"] == expected
    shown = command(holdfast, "try", stdin="hi").stdout
    assert f"tag in, in class {expected}, goes to out" in shown


@pytest.mark.parametrize("class_name, spool_retain, is_kept", [
    ("audit", 0, True), ("debug", 0, False), ("debug", "1d", True), ("brief", "1d", False)])
def test_an_unmatched_event_is_kept_if_its_class_retains(holdfast, class_name, spool_retain,
                                                         is_kept):
    spool = {"retain": spool_retain, "classes": {**CLASSES, "brief": {"retain": 0}}}
    [result] = try_lines(holdfast, ["hi"], spool=spool, source={"class": class_name},
                         routes=[match("other")])
    assert result["dropped"] != is_kept


def test_a_modules_class_is_that_of_its_filesets_unless_they_have_their_own(holdfast):
    configure(holdfast, spool={"classes": CLASSES}, modules=[
        {"module": "nginx", "class": "debug", "error": {"input": {"class": "alarm"}}}])
    for name, expected in (("nginx.access", "debug"), ("nginx.error", "alarm")):
        tried = command(holdfast, "try", "--json", "--input", name, stdin="hi\n")
        assert json_lines(tried.stdout)[0]["class"] == expected


BY_TAG = [match("debug.**", "debug"), match("**")]
SOMETIMES = {"when.contains.message": "x"}
FORWARD = {"type": "forward", "host": "127.0.0.1:24224"}


@pytest.mark.parametrize("is_named, source, sections", [
    (False, {}, {"routes": BY_TAG}),
    (False, {"tag": "debug.a"}, {"routes": BY_TAG}),
    (False, {"processors": [FAIL]}, {"routes": BY_TAG}),
    (False, {}, {"routes": [match("in"), match("**", "debug")]}),
    (False, {}, {"routes": [{"filter": "other", "processors": [RETAG]}, *BY_TAG]}),
    (False, {}, {"labels": {"@ERROR": [match("**", "debug")]}}),
    (False, FORWARD, {"routes": [match("**", "debug")]}),
    (False, {**FORWARD, "label": "@A"}, {"routes": BY_TAG, "labels": {"@A": [match("**")]}}),
    (False, {}, {"routes": [match("**", "debug", label="@A")], "labels": {"@A": [match("x")]}}),
    (True, FORWARD, {"routes": BY_TAG}),
    (True, {}, {"routes": [match("in", "debug", **SOMETIMES), match("**")]}),
    (True, {"processors": [RETAG]}, {"routes": BY_TAG}),
    (True, {}, {"routes": BY_TAG, "processors": [{"if": {"has_fields": ["a"]}, "then": [RETAG]}]}),
    (True, {}, {"routes": [{"filter": "in", "processors": [RETAG]}, *BY_TAG]}),
    (True, {"processors": [FAIL]}, {"labels": {"@ERROR": [match("**", "debug")]}}),
    (True, {}, {"routes": [match("**", label="@A")],
                "labels": {"@A": [match("in", "debug", **SOMETIMES)]}}),
])
def test_check_names_an_input_in_which_a_lower_class_can_block(holdfast, is_named, source,
                                                               sections):
    def warnings(debug):
        holdfast.configure(spool={"classes": {**CLASSES, "debug": {"priority": 9, **debug}}},
                           inputs=[{"type": "stdin", "id": "in", "class": "alarm", **source}],
                           outputs=[{"type": "console", "id": "out"}], **sections)
        return command(holdfast, "check").stderr

    said = warnings({})
    assert bool(said) == is_named
    if is_named:
        assert "input in can feed the classes alarm and debug" in said
        assert said.endswith("give debug when_full: drop_oldest\n")
        assert warnings({"when_full": "drop_oldest"}) == ""
        assert "and retain: 0" in warnings({"when_full": "drop_oldest", "retain": "1d"})


def test_many_ways_through_labels_are_checked_at_once(holdfast):
    labels = {f"@L{number}": [match("**", label=f"@L{number + 1}", **SOMETIMES)] * 4
              for number in range(40)}
    configure(holdfast, spool={"classes": CLASSES}, source={"label": "@L0"},
              labels={**labels, "@L40": [match("**", "debug")]})
    assert "default and debug" in command(holdfast, "check").stderr
