import random
import zlib

import pytest

from harness.holdfast import append, json_lines, messages
from harness.ports import free_port
from harness.trying import configure, refusal, try_lines

OUTPUTS = ("a", "b", "c")
FAILS_ON_PLAIN_TEXT = {"decode_json_fields": {"fields": ["message"]}}


def mark(word):
    return [{"add_tags": {"tags": [word]}}]


def route(holdfast, tag, line="x", **sections):
    result, = try_lines(holdfast, [line], "--tag", tag, outputs=OUTPUTS, **sections)
    return result


def test_without_routes_every_output_gets_the_event(holdfast):
    assert route(holdfast, "any")["outputs"] == ["a", "b", "c"]


@pytest.mark.parametrize("tag, marks, outputs", [
    ("app.audit", ["input", "global", "first"], ["a", "c"]),
    ("app.web", ["input", "global", "first", "second"], ["b"]),
    ("db", ["input", "global", "second"], ["b"]),
])
def test_filters_apply_in_order_up_to_the_first_match(holdfast, tag, marks, outputs):
    result = route(holdfast, tag, source={"processors": mark("input")}, processors=mark("global"),
                   routes=[{"filter": "app.**", "processors": mark("first")},
                           {"match": "app.audit", "to": ["c", "a"]},
                           {"filter": "**", "processors": mark("second")},
                           {"match": "**", "to": "b"},
                           {"filter": "**", "processors": mark("never")},
                           {"match": "**", "to": ["a"]}])
    assert (result["event"]["tags"], result["outputs"]) == (marks, outputs)


@pytest.mark.parametrize("tag, marks, outputs", [
    ("near", ["remote"], ["b"]), ("home", ["remote", "root"], ["a"]), ("stray", None, [])])
def test_a_label_is_a_table_of_its_own(holdfast, tag, marks, outputs):
    result = route(holdfast, tag, source={"label": "@REMOTE"},
                   routes=[{"filter": "**", "processors": mark("root")},
                           {"match": "**", "to": ["a"]}],
                   labels={"@REMOTE": [{"filter": "**", "processors": mark("remote")},
                                       {"match": "near", "label": "@NEAR"},
                                       {"match": "home", "label": "@ROOT"}],
                           "@NEAR": [{"match": "**", "to": ["b"]}]})
    assert (result.get("event", {}).get("tags"), result["outputs"]) == (marks, outputs)


def test_a_match_with_a_condition_leaves_the_rest_to_later_routes(holdfast):
    results = try_lines(holdfast, ["an error", "fine"], outputs=OUTPUTS, routes=[
        {"match": "**", "when.contains.message": "error", "to": ["a"]},
        {"match": "**", "to": ["b"]}])
    assert [result["outputs"] for result in results] == [["a"], ["b"]]


def test_a_new_tag_meets_only_the_routes_that_follow(holdfast):
    rewrite = {"field": "message", "pattern": r"^(?<level>\w+) (\S+)",
               "tag": "$level.%{@tag}.$2"}
    results = try_lines(holdfast, ["error $1", "!", "error b"], outputs=OUTPUTS, routes=[
        {"match": "error.**", "to": ["c"]},
        {"filter": "**", "processors": [{"rewrite_tag": rewrite}]},
        {"match": "error.in.*", "to": ["a"]},
        {"match": "**", "to": ["b"]}])
    assert [(result["tag"], result["outputs"]) for result in results] == [
        ("error.in.$1", ["a"]), ("in", ["b"]), ("error.in.b", ["a"])]


def test_without_an_error_label_a_failed_event_goes_on_tagged(holdfast):
    result = route(holdfast, "t", processors=[FAILS_ON_PLAIN_TEXT, *mark("later")])
    assert result["event"]["tags"] == ["_jsonparsefailure", "later"]
    assert result["outputs"] == ["a", "b", "c"]
    assert "cannot decode message: not JSON" in result["steps"][0]


@pytest.mark.parametrize("tag, outputs", [("taken", ["c"]), ("left", ["a"])])
def test_the_error_label_gets_a_failed_event_after_its_filters(holdfast, tag, outputs):
    result = route(holdfast, tag, "pin=1234", processors=[FAILS_ON_PLAIN_TEXT],
                   routes=[{"filter": "**", "processors": [{"redact": {"keys": ["pin"]}}]},
                           {"match": "**", "to": ["a"]}],
                   labels={"@ERROR": [{"filter": "**", "processors": [FAILS_ON_PLAIN_TEXT]},
                                      {"match": "taken", "to": ["c"]}]})
    assert result["outputs"] == outputs
    assert result["event"]["message"] == "pin=[REDACTED]"
    assert result["event"]["error"]["message"].startswith("decode_json_fields at ")


@pytest.mark.parametrize("sections, words", [
    ({"routes": [{"match": "**", "to": ["ot"]}]}, 'unknown output "ot"; did you mean "out"?'),
    ({"routes": [{"match": "**", "label": "@REMOT"}],
      "labels": {"@REMOTE": [{"match": "**", "to": []}]}}, 'did you mean "@REMOTE"?'),
    ({"source": {"label": "@ROT"}}, 'unknown label "@ROT"; did you mean "@ROOT"?'),
    ({"routes": [{"match": "x", "label": "@A"}],
      "labels": {"@A": [{"match": "y", "label": "@B"}], "@B": [{"match": "z", "label": "@ROOT"}]}},
     "loop: @B leads back to @ROOT"),
    ({"labels": {"@A": [{"match": "**", "label": "@A"}]}}, "loop: @A leads back to @A"),
    ({"labels": {"@ROOT": [{"match": "**", "to": []}]}}, "the table under `routes`"),
    ({"routes": [{"filter": "**", "processors": []}]}, "has no `match`"),
    ({"routes": [{"match": "**"}]}, "either `to` or `label`"),
    ({"routes": [{"match": "**", "to": None}]}, "to: is empty"),
    ({"routes": [{"match": "/web", "to": []}]}, "without closing it"),
    ({"routes": [{"mach": "**", "to": []}]}, 'did you mean "match"?'),
])
def test_check_refuses_bad_routes(holdfast, sections, words):
    assert words in refusal(holdfast, **sections)


def run_tagged(holdfast, tags, routes, **sections):
    """Runs the agent on one line for each tag, and gives the lines that each output got."""
    append(holdfast.folder / "in.log", tags)
    holdfast.configure(
        inputs=[{"type": "filestream", "paths": [holdfast.folder / "in.log"],
                 "processors": [{"rewrite_tag": {"tag": "%{message}"}}]}],
        outputs=[{"type": "file", "id": name, "path": holdfast.folder / name} for name in OUTPUTS],
        routes=routes, **sections)
    log = holdfast.once().stderr
    return log, {name: [message for file in sorted((holdfast.folder / name).glob("*"))
                        for message in messages(json_lines(file.read_text()))] for name in OUTPUTS}


def test_more_tags_than_the_cache_holds_are_all_routed_rightly(holdfast):
    tags = [f"{'even' if number % 2 == 0 else 'odd'}.{number}" for number in range(2500)] * 2
    tags += ["even." + "x" * 600, "odd." + "x" * 600]
    _, got = run_tagged(holdfast, tags, [{"match": "even.*", "to": ["a"]},
                                         {"match": "odd.*", "to": ["b"]}])
    assert got == {"a": tags[0::2], "b": tags[1::2], "c": []}


@pytest.mark.parametrize("retain, stored, fate", [
    ("1d", ["all", "kept", "stray"], "stored but not sent"), ("0s", None, "dropped")])
def test_unmatched_events_are_warned_of_and_stored_if_the_spool_retains(holdfast, retain, stored,
                                                                        fate):
    log, got = run_tagged(holdfast, ["all", "kept", "stray"],
                          [{"match": "all", "to": list(OUTPUTS)}, {"match": "kept", "to": []}],
                          spool={"retain": retain})
    assert got == {name: ["all"] for name in OUTPUTS}
    assert f'no route matches the tag "stray", so its events are {fate}' in log
    if stored:
        assert messages(holdfast.stored()) == stored


def noise(count):
    """Lines of 1 KiB that compress to no less than half."""
    generator = random.Random(1)
    return [generator.randbytes(512).hex() for _ in range(count)]


def test_an_event_owed_to_three_outputs_is_stored_once(holdfast):
    lines = noise(2000)
    append(holdfast.folder / "in.log", lines)

    def fill_spool(name, owed_to):
        holdfast.spool = holdfast.folder / name
        holdfast.configure(
            spool={"retain": "1d"}, routes=[{"match": "**", "to": owed_to}],
            inputs=[{"type": "filestream", "paths": [holdfast.folder / "in.log"]}],
            outputs=[{"type": "console", "id": output} for output in OUTPUTS])
        sent = holdfast.once().stdout.count("\n")
        assert sent == len(owed_to) * len(lines)
        assert messages(holdfast.stored()) == lines
        return sum(len(zlib.compress(file.read_bytes(), 1))
                   for file in holdfast.spool.iterdir() if file.is_file())

    for_one = fill_spool("one", ["a"])
    assert 512 * len(lines) < fill_spool("three", list(OUTPUTS)) < 1.5 * for_one


def test_an_idle_output_pins_nothing_even_when_it_is_down(holdfast):
    lines = noise(24_000)
    append(holdfast.folder / "in.log", lines)
    holdfast.configure(
        spool={"max_size": "4MiB"},
        inputs=[{"type": "filestream", "paths": [holdfast.folder / "in.log"]}],
        routes=[{"match": "never", "to": ["idle"]}, {"match": "**", "to": ["busy"]}],
        outputs=[{"type": "console", "id": "busy"},
                 {"type": "http", "id": "idle", "url": f"http://127.0.0.1:{free_port()}"}])
    assert messages(json_lines(holdfast.once().stdout)) == lines
    assert holdfast.output_status("idle")["waiting"] == 0


def test_try_explains_in_text_and_leaves_the_spool_alone(holdfast):
    configure(holdfast, outputs=OUTPUTS, routes=[
        {"filter": "**", "processors": [{"drop_event": {"when.contains.message": "healthz"}}]},
        {"match": "**", "to": ["a", "c"]}])
    lines = holdfast.run("try", "-c", holdfast.config,
                         stdin="\ufeffGET /\x1b\r\n\r\nGET /healthz").stdout.splitlines()
    assert json_lines(lines[0])[0]["message"] == "GET /\x1b"
    assert [line.split(" at ")[0] for line in lines[1:]] == [
        '  filter "**" in @ROOT', '  match "**" in @ROOT', "  tag in goes to a, c",
        "(dropped)", '  filter "**" in @ROOT', "  dropped by drop_event"]
    assert not holdfast.spool.exists()


def test_try_names_the_inputs_to_choose_from(holdfast):
    holdfast.configure(inputs=[{"type": "stdin"}, {"type": "udp", "host": "127.0.0.1:5140"}],
                       outputs=[{"type": "console"}])
    assert "stdin, udp" in holdfast.run("try", "-c", holdfast.config, expect=2).stderr
    assert 'did you mean "udp"' in holdfast.run("try", "-c", holdfast.config, "--input", "upd",
                                                expect=2).stderr
    assert "tag udp goes to console" in holdfast.run("try", "-c", holdfast.config, "--input",
                                                     "udp", stdin="hi\n").stdout


@pytest.mark.parametrize("tag, outputs", [("app.audit", ["a", "b"]), ("app.web", ["a"]),
                                          ("db", ["c"])])
def test_a_match_that_continues_adds_to_the_outputs_of_later_ones(holdfast, tag, outputs):
    routes = [{"match": "app.**", "to": ["a"], "continue": True},
              {"match": "app.audit", "to": ["b"]}, {"match": "app.audit db", "to": ["c"]}]
    assert route(holdfast, tag, routes=routes)["outputs"] == outputs


def test_only_a_match_with_outputs_continues(holdfast):
    assert "continue: goes in a match with `to`" in refusal(
        holdfast, routes=[{"match": "**", "label": "@B", "continue": True}],
        labels={"@B": [{"match": "**", "to": ["out"]}]})
