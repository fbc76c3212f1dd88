"""What someone meets who comes with another shipper's words or files."""
import json
import pathlib
import re

import pytest

from harness.shaping import refusal

TABLE = pathlib.Path(__file__).parents[3] / "core/config/counterparts.c"


@pytest.mark.parametrize("word, counterpart", [
    ("tail", "filestream"), ("mutate", "rename"), ("date", "timestamp"), ("Throttle", "rate_limit"),
    ("record_transformer", "add_fields"), ("systemd", "journald"), ("grep", "drop_event")])
def test_help_leads_to_the_counterpart(holdfast, word, counterpart):
    assert re.search(rf"^  {counterpart} +[A-Z]", holdfast.run("help", word).stdout, re.M)


def test_help_says_when_there_is_none(holdfast):
    assert 'no counterpart for "mqtt"' in holdfast.run("help", "mqtt", expect=2).stderr


def test_every_counterpart_has_help_and_no_word_is_holdfasts_own(holdfast):
    own = {topic["name"] for topic in json.loads(holdfast.run("help", "--json").stdout)}
    rows = re.findall(r'\{((?:"[^"]*"\s*)+),\s*"([^"]*)"\}', TABLE.read_text())
    assert len(rows) > 30
    for words, counterparts in rows:
        assert not own & set(words.replace('"', " ").split())
        assert set(counterparts.split()) <= own | {"modules", "spool"}


def test_check_suggests_the_counterpart(holdfast):
    assert 'did you mean "filestream"' in refusal(holdfast, inputs=[{"type": "tail"}])
    assert 'did you mean "timestamp"' in refusal(
        holdfast, inputs=[{"type": "stdin"}], processors=[{"date": {}}])


@pytest.mark.parametrize("command", ["check", "run", "status"])
@pytest.mark.parametrize("text, advice", [
    ("# logs\n<source>\n  @type forward\n</source>\n", "Fluentd; `holdfast convert`"),
    ("\ufeff@include conf.d/*.conf\r\n", "Fluentd; `holdfast convert`"),
    ("[INPUT]\n    Name tail\n", "Fluent Bit; `holdfast convert`"),
    ("pipeline:\n  inputs:\n    - name: tail\n", "Fluent Bit; `holdfast convert`"),
    ("input {\n  beats { port => 5044 }\n}\n", "Logstash, which has to be rewritten")])
def test_another_shippers_file_is_named(holdfast, command, text, advice):
    holdfast.config.write_text(text)
    assert advice in holdfast.run(command, "-c", holdfast.config, expect=2).stderr


def test_a_native_file_may_quote_another_shippers(holdfast):
    holdfast.config.write_text("inputs:\n- type: stdin\n  fields.a: |\n    <source>\n"
                               "outputs: [{type: console}]\n")
    holdfast.run("check", "-c", holdfast.config)


def test_in_filebeats_file_the_last_of_a_key_counts(holdfast):
    holdfast.config.write_text("filebeat.inputs: [{paths: [/a.log]}]\n"
                               "processors: [{add_tags.tags: [first]}]\n"
                               "output.console.pretty: false\n"
                               "processors: [{add_tags.tags: [second]}]\n")
    result = holdfast.run("check", "-c", holdfast.config, "--print")
    assert "holdfast.yml:2: processors: has no effect: it is given again" in result.stderr
    assert "second" in result.stdout and "first" not in result.stdout
