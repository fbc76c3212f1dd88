"""The commands that decide how long events are kept, and the record of them."""
import getpass

from harness.admin import archive, audit, command, dated_input, log_input
from harness.holdfast import json_lines, messages, numbered
from harness.waiting import wait_until


def test_a_hold_outlasts_the_period_until_it_is_released(holdfast):
    archive(holdfast, dated_input(holdfast, ["2020-03-01T12:00:00Z"]))
    added = command(holdfast, "hold", "add", "--since", "2020-03-01", "--until", "2020-03-08",
                    "--reason", "case \x1b 17")
    assert added.stdout == (
        "Hold 1 keeps events from 2020-03-01T00:00:00Z until 2020-03-08T00:00:00Z.\n")
    assert "case \\x1b 17" in command(holdfast, "hold", "list").stdout

    holdfast.configure(spool={"retain": "1s"}, inputs=[log_input(holdfast, name="other")])
    holdfast.start()
    command(holdfast, "retention", "--confirm", "1s")
    wait_until(lambda: holdfast.status()["spool"]["segments"] > 1, "the segment to be closed")
    log_input(holdfast, ["not held"], "other")
    wait_until(lambda: holdfast.status()["spool"]["end_seq"] == 3, "the second event")
    wait_until(lambda: "not held" not in messages(holdfast.stored()), "the later event to expire")
    assert messages(holdfast.stored()) == ["2020-03-01T12:00:00Z"]

    assert "7" in command(holdfast, "hold", "release", 7, expect=1).stderr
    command(holdfast, "hold", "release", 1)
    assert json_lines(command(holdfast, "hold", "list", "--json").stdout) == []
    wait_until(lambda: holdfast.stored() == [], "the events to expire")
    for action in ("hold_add", "hold_release"):
        [record] = audit(holdfast, action)
        assert record["user"].endswith(getpass.getuser())
    assert audit(holdfast, "expire")[0]["user"] is None


def test_a_hold_needs_a_reason_and_may_be_open_ended(holdfast):
    archive(holdfast, log_input(holdfast, ["one"]))
    assert "--reason" in command(holdfast, "hold", "add", "--since", "7d", expect=2).stderr
    assert "500" in command(holdfast, "hold", "add", "--reason", "x" * 501, expect=1).stderr
    added = command(holdfast, "hold", "add", "--reason", "all of it")
    assert "from the oldest until it is released" in added.stdout
    command(holdfast, "hold", "release", 1, "--until", "now", expect=2)
    assert "1 hold" in command(holdfast, "status").stdout


def test_a_shorter_period_waits_for_its_confirmation(holdfast):
    archive(holdfast, log_input(holdfast, numbered(0, 5)), retain="90d")
    archive(holdfast, log_input(holdfast), retain="7d")
    for name in ("status", "retention"):
        assert "holdfast retention --confirm 7d" in command(holdfast, name).stdout
    command(holdfast, "retention", "--confirm", "7s", expect=1)
    assert "kept for 90d" in command(holdfast, "retention").stdout

    holdfast.run("retention", "--confirm", "7d", "--spool", holdfast.spool)
    assert command(holdfast, "retention").stdout == "Delivered events are kept for 7d.\n"
    assert messages(holdfast.stored()) == numbered(0, 5)
    assert audit(holdfast, "retention")[-1]["user"].endswith(getpass.getuser())


def test_the_audit_is_one_safe_line_for_each_record(holdfast):
    archive(holdfast, log_input(holdfast, ["one"]))
    command(holdfast, "hold", "add", "--reason", "two\nlines")
    lines = command(holdfast, "audit", "--all").stdout.splitlines()
    assert len(lines) == len(json_lines(command(holdfast, "audit", "--json").stdout))
    assert any("hold_add" in line and 'reason: "two\\nlines"' in line for line in lines)
    assert command(holdfast, "audit", "--until", "1h").stdout == ""
