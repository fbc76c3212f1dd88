"""A line or an event that a rotation divides is still one event."""
import os

import pytest

from harness.holdfast import append, messages
from harness.tailing import Tailing, add_bytes, compress, flags, rotate, write
from harness.waiting import wait_until


@pytest.fixture
def logs(holdfast):
    return Tailing(holdfast)


JOINED = {
    "container": ({"parsers": [{"container": {"timeout": "1h"}}]},
                  [f"2026-01-02T03:04:05Z {record}" for record in (
                      "stdout F before", 'stdout P {"order":7,', "stderr F aside",
                      'stdout F "state":"paid"}', "stdout F after")],
                  ["before", "aside", '{"order":7,"state":"paid"}', "after"]),
    "trace": ({"multiline": {"pattern": "^ ", "timeout": "1h"}},
              ["before", "failed", " at a", " at b", "after"],
              ["before", "failed\n at a\n at b", "after"]),
}


@pytest.mark.parametrize("kind", JOINED)
@pytest.mark.parametrize("way", ["running", "killed", "down", "compressed", "truncated"])
def test_an_event_that_a_rotation_divides_is_joined(logs, holdfast, kind, way):
    settings, lines, expected = JOINED[kind]
    logs.configure(**settings)
    agent = holdfast.start()
    append(logs.live, lines[:2])
    logs.wait_for(["before"])
    if way in ("down", "compressed"):
        agent.stop()
    if way == "truncated":
        os.truncate(logs.live, 0)
    else:
        rotate(logs.live)
    if way == "compressed":
        compress(logs.rotated(".1"))
    append(logs.live, lines[2:3])
    if way == "killed":
        logs.wait_until_seen(logs.live)
        agent.kill()
    append(logs.live, lines[3:])
    if way in ("running", "truncated"):
        logs.wait_for(expected[:-1])
        agent.stop()
    assert logs.finish() == expected
    [joined] = [event for event in holdfast.stored() if event["message"] == expected[-2]]
    assert joined["log"]["offset"] == len(lines[0]) + 1
    assert joined["log"]["file"]["path"] == str(logs.rotated(
        {"compressed": ".1.gz", "truncated": ""}.get(way, ".1")))


def test_a_half_read_line_is_completed_by_a_copy_that_goes_after_a_deleted_file(logs, holdfast):
    add_bytes(logs.live, b"first\nhal")
    agent = holdfast.start()
    logs.wait_for(["first"])
    with agent.frozen():
        write(logs.rotated(".2"), ["first", "half read"])
        compress(logs.rotated(".2"))
        write(logs.live, ["new content"])
        compress(logs.live, to=logs.rotated(".1.gz"))
    logs.wait_for(["new content"])
    agent.stop()
    assert sorted(logs.finish()) == ["first", "half read", "new content"]


def test_a_writer_may_finish_its_line_after_the_rename(logs, holdfast):
    logs.configure("app.log")
    holdfast.start()
    with open(logs.live, "ab", buffering=0) as writer:
        writer.write(b"first\nbegun")
        logs.wait_for(["first"])
        logs.live.rename(holdfast.folder / "elsewhere")
        append(logs.live, ["new"])
        wait_until(lambda: writer.write(b".") and len(logs.sent()) == 2, "the new file")
        writer.write(b" and ended\nnever ended")
    logs.wait_for(["never ended"])
    assert [line.replace(".", "") for line in messages(logs.sent())] == [
        "first", "new", "begun and ended", "never ended"]
    assert [flags(event) for event in logs.sent()] == [[], [], [], ["unterminated"]]
