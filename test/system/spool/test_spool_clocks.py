"""A wrong clock destroys nothing, and stops nothing once it is right again."""
import datetime
import json
import os
import socket
import time

import pytest

from harness.admin import audit, command, dated_input, log_input, refuse_poison, wait_for_output
from harness.clocks import Clock
from harness.holdfast import append, json_lines, messages, numbered
from harness.ports import free_port
from harness.waiting import wait_until

YEARS_20 = 7305
TO_1970 = -int(time.time() / 86400) + 2
DAY_MS = 86400 * 1000


class Archive:
    """An agent that retains two classes, and runs from cron by a clock that the test sets."""

    def __init__(self, holdfast, retain):
        self.holdfast = holdfast
        self.clock = Clock(holdfast)
        holdfast.configure(
            spool={"retain": retain, "flush_interval": "1s",
                   "classes": {"audit": {"priority": 2, "retain": retain}}},
            inputs=[log_input(holdfast), log_input(holdfast, name="auth", **{"class": "audit"})])

    def write(self, line):
        for name in ("app", "auth"):
            append(self.holdfast.folder / f"{name}.log", [line])

    def run(self, day, line=None):
        self.clock.set(day)
        if line:
            self.write(line)
        return self.holdfast.once(env=self.clock.env)

    def command(self, *arguments, **options):
        return command(self.holdfast, *arguments, env=self.clock.env, **options).stdout

    def leap_days(self):
        status = json.loads(self.command("status", "--json"))
        return round(status["spool"]["unconfirmed_leap_seconds"] / 86400)

    def kept(self):
        lines = messages(self.holdfast.stored("--class", "default"))
        assert messages(self.holdfast.stored("--class", "audit")) == lines
        return lines


def test_starts_twenty_years_ahead_erase_nothing_and_keep_nothing_for_good(holdfast):
    archive = Archive(holdfast, "20d")
    archive.run(0, "before")
    assert "--confirm-clock" in archive.run(YEARS_20, "wrong").stderr
    archive.run(YEARS_20 + 1)
    archive.run(YEARS_20 + 2, "wrong again")
    assert archive.kept() == ["before", "wrong", "wrong again"]
    assert archive.leap_days() == YEARS_20
    assert "retention --confirm-clock" in archive.command("status")
    assert "retention --confirm-clock" in archive.command("retention")

    archive.run(12, "after")
    assert archive.leap_days() == 0 and "--confirm-clock" not in archive.command("status")
    assert archive.kept() == ["before", "wrong", "wrong again", "after"]
    archive.run(21)
    assert archive.kept() == ["wrong", "wrong again", "after"]
    archive.run(33)
    assert archive.kept() == []
    archive.command("verify")


def test_an_uptime_that_leaps_with_the_clock_is_not_believed_either(holdfast):
    archive = Archive(holdfast, "2557d")
    archive.clock.env["FAKETIME_DONT_FAKE_MONOTONIC"] = "0"
    archive.run(0, "before")
    archive.clock.set(YEARS_20)
    assert archive.leap_days() == YEARS_20


@pytest.mark.parametrize("is_running", [False, True])
def test_a_long_stop_counts_once_confirmed_but_not_against_later_events(holdfast, is_running):
    archive = Archive(holdfast, "70d")
    archive.run(0, "first")
    archive.run(45, "second")
    archive.run(90, "third")
    assert archive.kept() == ["first", "second", "third"] and archive.leap_days() == 90

    agent = holdfast.start(env=archive.clock.env) if is_running else None
    assert "now counts" in archive.command("retention", "--confirm-clock")
    if agent:
        agent.kill()
    assert archive.leap_days() == 0
    archive.run(90)
    assert archive.kept() == ["second", "third"]
    archive.run(116)
    assert archive.kept() == ["third"]
    [record] = audit(holdfast, "confirm_clock")
    assert round(record["leap_ms"] / DAY_MS) == 90 and record["user"]
    assert "No leap" in archive.command("retention", "--confirm-clock")


@pytest.mark.parametrize("wrong", [-400, TO_1970, 20, -20])
def test_a_clock_that_goes_to_and_fro_is_not_counted_each_time(holdfast, wrong):
    archive = Archive(holdfast, "25d")
    archive.run(0, "first")
    for turn in range(3):
        archive.run(wrong, f"wrong {turn}")
        archive.run(0, f"right {turn}")
    assert len(archive.kept()) == 7 and archive.leap_days() == 0
    archive.run(26)
    assert "first" not in archive.kept()
    archive.run(52)
    assert archive.kept() == []


def test_a_spool_that_began_with_a_wrong_clock_expires_by_the_right_one(holdfast):
    archive = Archive(holdfast, "10d")
    archive.run(YEARS_20, "first")
    archive.run(0, "second")
    archive.run(9)
    assert archive.kept() == ["first", "second"] and archive.leap_days() == 0
    archive.run(11)
    assert archive.kept() == []


def test_a_signature_from_a_clock_that_was_ahead_leaves_the_records_in_order(holdfast):
    holdfast.run("keygen", "--sign", "sign.key")
    clock = Clock(holdfast)
    for days in 20, 0, 0, 0:
        clock.set(days)
        lines = [os.urandom(1000).hex() for _ in range(500)]
        holdfast.configure(
            spool={"signing_key": "sign.key", "max_size": "4MiB", "retain": "400d",
                   "classes": {"brief": {"retain": "0s"}}},
            inputs=[log_input(holdfast, lines, **{"class": "brief"})],
            outputs=[{"type": "console"}])
        holdfast.once(env=clock.env)
        command(holdfast, "hold", "add", "--class", "default", "--reason", "a case", env=clock.env)
    records = json_lines(command(holdfast, "audit", "--json").stdout)
    assert {"sign", "reclaim", "hold_add"} <= {record["action"] for record in records}
    numbers = [record["number"] for record in records if record["action"] != "sign"]
    assert numbers == sorted(numbers)


def test_a_jump_that_was_seen_does_not_count_after_a_kill(holdfast):
    archive = Archive(holdfast, "10d")
    archive.run(0, "first")
    agent = holdfast.start(env=archive.clock.env)
    before = set(holdfast.spool.iterdir())
    archive.clock.set(20)
    wait_until(lambda: set(holdfast.spool.iterdir()) - before, "the jump to be saved")
    archive.write("second")
    wait_until(lambda: len(holdfast.stored()) == 4, "the second lines")
    agent.kill()
    archive.run(20)
    assert archive.kept() == ["first", "second"]


def test_the_time_that_a_machine_without_a_battery_was_off_counts(holdfast):
    archive = Archive(holdfast, "10d")
    archive.run(0, "first")
    archive.clock.set(TO_1970)
    archive.write("second")
    agent = holdfast.start(env=archive.clock.env)
    wait_until(lambda: len(holdfast.stored()) == 4, "the second lines")
    assert "has not been set" in command(holdfast, "retention", "--confirm-clock", expect=1).stderr
    archive.clock.set(11)
    wait_until(lambda: messages(holdfast.stored()) == ["second"] * 2, "the first to expire")
    agent.stop()
    assert archive.kept() == ["second"]


def test_idle_runs_seldom_write_and_add_up_to_no_leap(holdfast):
    archive = Archive(holdfast, "100d")
    archive.run(0, "first")
    written = {path: path.stat().st_mtime_ns for path in holdfast.spool.iterdir()}
    archive.run(3)
    assert written == {path: path.stat().st_mtime_ns for path in holdfast.spool.iterdir()}
    for day in range(20, 101, 20):
        archive.run(day + 1)
    assert archive.kept() == []


def seconds_from_now(event):
    stamp = datetime.datetime.fromisoformat(event["@timestamp"].replace("Z", "+00:00"))
    return abs(stamp.timestamp() - time.time())


def is_corrected(event):
    return "clock_corrected" in event.get("log", {}).get("flags", [])


@pytest.mark.parametrize("ending", ["runs on", "kill", "stop"])
def test_read_times_from_before_the_clock_was_set_are_corrected(holdfast, http, ending):
    own = "1970-01-03T00:00:00.000Z"
    clock = Clock(holdfast)
    clock.set(TO_1970)
    http.stop()
    holdfast.configure(
        spool={"retain": "7d", "flush_interval": "1s", "classes": {"alarm": {"priority": 1}}},
        inputs=[log_input(holdfast, numbered(0, 3)), dated_input(holdfast, [own], "own"),
                log_input(holdfast, ["fire"], "alarms", **{"class": "alarm"})],
        outputs=[http.output()])
    agent = holdfast.start(env=clock.env)
    wait_for_output(holdfast, waiting=5)
    early = json_lines(command(holdfast, "cat", env=clock.env).stdout)
    assert all(event["@timestamp"] < "1971" and not is_corrected(event) for event in early)
    if ending == "kill":
        agent.kill()
        agent = holdfast.start(env=clock.env)
    append(holdfast.folder / "app.log", numbered(3, 5))
    wait_for_output(holdfast, waiting=7)
    if ending == "stop":
        agent.stop()
    clock.set(0)
    if ending == "stop":
        agent = holdfast.start(env=clock.env)
    append(holdfast.folder / "app.log", ["later"])
    wait_for_output(holdfast, waiting=8)
    http.start()
    wait_for_output(holdfast, waiting=0)
    agent.stop()

    undated = sorted(numbered(0, 5) + ["fire"])
    for events in (http.events, holdfast.stored()):
        assert sorted(messages(filter(is_corrected, events))) == undated
        assert [event["@timestamp"] for event in events if seconds_from_now(event) > 300] == [own]
    assert sorted(messages(holdfast.stored("--since", "1h"))) == sorted(undated + ["later"])
    assert messages(holdfast.stored("--until", "2000-01-01")) == [own]
    assert len(holdfast.stored("--since", "1h", "--arrival-time")) == 8
    times = {event["message"]: event["@timestamp"] for event in holdfast.stored()}
    assert times == {event["message"]: event["@timestamp"] for event in http.events}
    command(holdfast, "verify")


def test_a_dead_letter_is_corrected_and_a_senders_time_is_not(holdfast, http):
    clock = Clock(holdfast)
    clock.set(TO_1970)
    port = free_port()
    http.respond = refuse_poison
    holdfast.configure(spool={"retain": "7d"}, outputs=[http.output()], inputs=[
        log_input(holdfast, ["poison"]),
        {"type": "syslog", "id": "net", "protocol.tcp.host": f"127.0.0.1:{port}"}])
    agent = holdfast.start(env=clock.env)
    wait_for_output(holdfast, waiting=1)
    with socket.create_connection(("127.0.0.1", port)) as sender:
        sender.sendall(b"<14>1 1970-01-03T00:00:00Z h a - - - own\n<14>1 - h a - - - none\n"
                       b"<14>Jan  3 00:00:00 h a: old style\n")
    wait_for_output(holdfast, dead=1, waiting=0)
    agent.stop()
    assert messages(filter(is_corrected, holdfast.stored())) == ["poison", "none"]
    [letter] = json_lines(command(holdfast, "cat", "--dead").stdout)
    assert "clock_corrected" in json.dumps(letter)
    assert '"@timestamp": "197' not in json.dumps(letter)
