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
