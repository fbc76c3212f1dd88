"""An output has one dead letter for an event, however often it is sent again."""
import json

import pytest

from harness.admin import command, log_input, wait_for_output
from harness.feeding import dead_letters
from harness.holdfast import numbered
from harness.receivers import Reply
from harness.waiting import wait_until


class Index:
    """Answers bulk requests, and rejects documents for as long as it has a reason to."""

    def __init__(self, http):
        self.reason = "first reason"
        self.spared = ()
        self.stored = []
        self.output = {"type": "elasticsearch", "id": "out", "hosts": [http.url], "index": "logs"}
        http.respond = self.respond

    def respond(self, request):
        items = []
        for text in [line.get("message") for line in request.events[1::2]]:
            if self.reason and text not in self.spared:
                items.append({"create": {"status": 400, "error": {
                    "type": "mapper_parsing_exception", "reason": self.reason}}})
            else:
                items.append({"create": {"status": 201}})
                self.stored.append(text)
        return Reply(body=json.dumps({"errors": True, "items": items}).encode(),
                     keeps_events=False)


def start(holdfast, index, lines, **spool):
    holdfast.configure(spool={"flush_interval": "1s", **spool}, outputs=[index.output],
                       inputs=[log_input(holdfast, lines)])
    return holdfast.start()


def replay_dead(holdfast):
    command(holdfast, "replay", "--output", "out", "--dead")


def test_a_replay_before_the_fix_does_not_stop_the_one_after_it(holdfast, http):
    index, lines = Index(http), numbered(0, 5000)
    agent = start(holdfast, index, lines, max_size="4MiB")
    agent.wait_for_log("no room for another dead letter")
    index.reason = "a much longer reason, for which the share has no room: " + bytes(
        range(256)).hex()
    replay_dead(holdfast)
    wait_for_output(holdfast, replays=[])
    assert holdfast.status()["spool"]["dead_letter_bytes"] < 600_000

    index.reason = None

    def replayed_until_delivered():
        replay_dead(holdfast)
        entry = wait_for_output(holdfast, replays=[])
        return entry["waiting"] == entry["dead_letters"] == 0
    wait_until(replayed_until_delivered, "every event")
    assert sorted(index.stored) == sorted(lines)
    assert dead_letters(holdfast) == [] and holdfast.status()["gaps"] == []


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_overlapping_replays_leave_one_letter_for_each_refused_event(holdfast, http, end):
    index, lines = Index(http), numbered(0, 20000)
    agent = start(holdfast, index, lines)
    wait_for_output(holdfast, dead_letters=len(lines), waiting=0)
    index.reason, index.spared = "second reason", set(lines[::3])
    for _ in range(3):
        replay_dead(holdfast)
    getattr(agent, end)()
    holdfast.start()

    refused = [line for line in lines if line not in index.spared]
    while holdfast.output_status("out")["replays"]:  # long under a sanitizer, but it must move
        seen = len(http.requests)
        wait_until(lambda: len(http.requests) > seen
                   or not holdfast.output_status("out")["replays"], "the replays to go on")
    wait_for_output(holdfast, replays=[], dead_letters=len(refused))
    letters = holdfast.stored("--dead")
    assert [letter["message"] for letter in letters] == refused
    assert all("second reason" in letter["dead_letter"]["reason"] for letter in letters)
    assert set(index.stored) == index.spared
    assert end == "kill" or len(index.stored) < len(index.spared) + 256  # part of one page
    assert holdfast.status()["gaps"] == []


@pytest.mark.parametrize("words", ["replay --output out", "cursor set out start"])
def test_stored_events_that_are_refused_again_get_no_second_letter(holdfast, http, words):
    index, lines = Index(http), numbered(0, 100)
    agent = start(holdfast, index, lines, retain="1d")
    wait_for_output(holdfast, dead_letters=100, waiting=0)
    requests = len(http.requests)
    command(holdfast, *words.split())
    wait_for_output(holdfast, replays=[], waiting=0)
    agent.stop()
    assert len(http.requests) > requests
    assert dead_letters(holdfast) == lines


@pytest.mark.parametrize("is_live", [True, False], ids=["live", "stopped"])
def test_a_purge_of_many_files_is_done_when_it_answers(holdfast, http, is_live):
    agent = start(holdfast, Index(http), numbered(0, 5000), flush_interval="50ms")
    wait_until(lambda: len(dead_letters(holdfast)) == 5000, "the letters on disk")
    assert len(list(holdfast.spool.glob("*.dead"))) > 3
    if not is_live:
        agent.stop()
    assert "Removed 5,000 dead letters" in command(holdfast, "purge", "--dead").stdout
    assert list(holdfast.spool.glob("*.dead")) == []
    assert holdfast.output_status("out")["dead_letters"] == 0


def test_under_drop_oldest_every_event_is_a_letter_or_in_a_gap(holdfast, http):
    agent = start(holdfast, Index(http), numbered(0, 5000), max_size="4MiB",
                  when_full="drop_oldest")
    wait_until(lambda: "line 4999" in dead_letters(holdfast), "the last letter")
    agent.stop()
    status = holdfast.status()
    [entry] = status["outputs"]
    assert entry["dead"] == entry["dead_letters"] + status["spool"]["gap_events"] > 5000
    command(holdfast, "verify")


def test_a_clean_stop_in_a_replay_repeats_no_letter(holdfast, http):
    index, lines = Index(http), numbered(0, 300)
    index.output["bulk_max_size"] = 10
    agent = start(holdfast, index, lines)
    wait_for_output(holdfast, dead_letters=300)
    index.reason = None
    http.respond = lambda request: Reply(503) if len(index.stored) >= 70 else index.respond(request)
    replay_dead(holdfast)
    wait_for_output(holdfast, state="retrying")
    agent.stop()
    assert dead_letters(holdfast) == lines[70:]
    http.respond = index.respond
    holdfast.once()
    assert index.stored == lines and dead_letters(holdfast) == []
