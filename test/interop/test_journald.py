"""The journald input on journal files that systemd-journal-remote has written."""
import copy
import os
import shutil
import subprocess
import time

import pytest

from harness.journal import REMOTE, Journal

pytestmark = pytest.mark.skipif(not os.path.exists(REMOTE), reason=f"{REMOTE} is not installed")


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def configure(holdfast, http, journal):
    def write(spool=None, **settings):
        holdfast.configure(spool=spool, outputs=[http.output()], inputs=[
            {"type": "journald", "id": "journal", "paths": [journal.folder], **settings}])
    write()
    return write


def test_fields_take_their_usual_names(holdfast, http, journal, configure):
    journal.write([("MESSAGE", "two\nlines\0"), ("PRIORITY", "3"), ("_PID", "42"),
                   ("SYSLOG_IDENTIFIER", "pump"), ("_SYSTEMD_UNIT", "pump.service"),
                   ("_HOSTNAME", "pier"), ("CODE_LINE", "many"), ("ZONE", "a"), ("ZONE", "b"),
                   ("MESSAGE_ID", "f0"), ("_KERNEL_SUBSYSTEM", "usb")])
    holdfast.once()
    [event] = http.events
    assert event["message"] == "two\nlines\0"
    assert event["@timestamp"] == "2023-11-14T22:13:20.001Z"
    assert event["log"] == {"syslog": {"priority": 3, "severity": {"code": 3}, "appname": "pump"}}
    assert (event["process"], event["systemd"]) == ({"pid": 42}, {"unit": "pump.service"})
    assert event["host"]["hostname"] == "pier" and event["host"]["name"]
    assert (event["message_id"], event["journald"]["kernel"]) == ("f0", {"subsystem": "usb"})
    assert event["journald"]["custom"] == {"code_line": "many", "zone": ["a", "b"]}


def test_it_follows_new_entries_and_files_across_a_kill(holdfast, http, journal, configure):
    lines = [f"entry {n}" for n in range(5000)]
    configure(spool={"retain": "1d"})
    journal.write(*lines[:3000])
    agent = holdfast.start()
    http.wait_for(3000)
    journal.write(*lines[3000:3500])
    http.wait_for(3500)
    journal.write(*lines[3500:4000], name="next")
    http.wait_for(4000)
    agent.kill()
    journal.write(*lines[4000:], name="next")
    holdfast.once()
    assert [event["message"] for event in holdfast.stored()] == lines
    assert http.first_deliveries == lines


@pytest.mark.parametrize("before", [[], ["old"]], ids=["empty", "filled"])
def test_tail_skips_only_what_was_there_at_the_first_start(holdfast, http, journal, configure,
                                                           before):
    journal.write(*before)
    configure(seek="tail")
    holdfast.once()
    journal.write("new")
    holdfast.once()
    assert http.messages == ["new"]


def test_since_goes_back_that_far(holdfast, http, journal, configure):
    for number, hours in enumerate([30, 3], 1):
        journal.boot(number, time.time() - hours * 3600)
        journal.write(f"{hours} hours ago")
    configure(seek="since", since="-24h")
    holdfast.once()
    assert http.messages == ["3 hours ago"]


@pytest.mark.parametrize("settings, expected", [
    ({"units": ["pump"]}, ["own", "about", "dumped core"]),
    ({"units": ["pump.service", "valve2.1"], "transports": ["stdout"]}, ["own", "other"]),
    ({"units": ["plant.slice"]}, ["other"]),
    ({"syslog_identifiers": ["cron"], "facilities": [9]}, ["forged"]),
    ({"include_matches.match": ["_PID=1", "_PID=7"]}, ["about", "forged"])])
def test_filters(holdfast, http, journal, configure, settings, expected):
    journal.write(
        [("MESSAGE", "own"), ("_SYSTEMD_UNIT", "pump.service"), ("_TRANSPORT", "stdout")],
        [("MESSAGE", "about"), ("UNIT", "pump.service"), ("_PID", "1")],
        [("MESSAGE", "forged"), ("UNIT", "pump.service"), ("_PID", "7"),
         ("SYSLOG_IDENTIFIER", "cron"), ("SYSLOG_FACILITY", "9")],
        [("MESSAGE", "dumped core"), ("COREDUMP_UNIT", "pump.service"), ("_UID", "0")],
        [("MESSAGE", "other"), ("_SYSTEMD_UNIT", "valve2.1.service"), ("_TRANSPORT", "stdout"),
         ("_SYSTEMD_SLICE", "plant.slice")])
    configure(**settings)
    holdfast.once()
    holdfast.once()
    assert http.messages == expected


def test_a_volatile_journal_and_a_clock_that_went_back(holdfast, http, journal, configure):
    journal.write("first boot")
    holdfast.once()
    (journal.folder / "system.journal").unlink()
    journal.boot(2, 100)
    journal.write("second boot")
    assert "deleted unread" in holdfast.once().stderr
    assert http.messages == ["first boot", "second boot"]


def test_a_power_cut_that_took_the_end_of_the_journal(holdfast, http, journal, configure):
    path = journal.folder / "system.journal"
    journal.write("synced")
    synced = path.read_bytes()
    journal.write("unsynced 1", "unsynced 2")
    holdfast.once()
    path.write_bytes(synced)
    journal.boot(2, 1_700_000_100)
    journal.write("after the cut")
    holdfast.once()
    assert http.messages == ["synced", "unsynced 1", "unsynced 2", "after the cut"]


def test_files_deleted_while_the_spool_is_full_are_reported(holdfast, http, journal, configure):
    journal.write(*(os.urandom(10000).hex() for _ in range(1000)), name="old")
    journal.write("newest")
    configure(spool={"max_size": "4MiB"})
    http.stop()
    agent = holdfast.start()
    agent.wait_for_log("is full")
    (journal.folder / "old.journal").unlink()
    http.start()
    http.wait_for_messages(["newest"])
    assert len(http.first_deliveries) < 1001 and "deleted unread" in agent.log


def test_files_deleted_after_they_were_read_are_not_reported(holdfast, http, journal, configure):
    journal.write("read", name="old")
    agent = holdfast.start()
    http.wait_for(1)
    (journal.folder / "old.journal").unlink()
    journal.write("newest")
    http.wait_for(2)
    assert http.messages == ["read", "newest"] and "deleted unread" not in agent.log


@pytest.mark.parametrize("seconds, name", [
    (1_600_000_000, "next"), (1_600_000_000, "system"), (1_800_000_000, "next")],
    ids=["behind", "behind in the same file", "ahead"])
def test_a_boot_is_read_whatever_its_clock(holdfast, http, journal, configure, seconds, name):
    journal.write("first boot")
    holdfast.once()
    journal.boot(2, seconds)
    journal.write("second boot", name=name)
    holdfast.once()
    journal.write("later", name=name)
    assert "warn" not in holdfast.once().stderr
    assert http.messages == ["first boot", "second boot", "later"]


@pytest.mark.parametrize("settings", [{}, {"transports": ["stdout"]}], ids=["all", "filtered"])
def test_machines_in_one_folder_are_each_read_once(holdfast, http, journal, configure, settings):
    machines = [copy.copy(journal) for _ in range(3)]
    for number, machine in enumerate(machines):
        machine.boot(number + 1, 1_700_000_000 - number * 1000)
    configure(spool={"retain": "1d"}, **settings)
    lines = []
    for ending in "kill", "stop", "stop":
        agent = holdfast.start()
        for number in 0, 2, 1, 0, 1:
            lines.append(f"entry {len(lines)}")
            machines[number].write([("MESSAGE", lines[-1]), ("_TRANSPORT", "stdout")],
                                   *["unwanted"] * len(settings), name=f"remote-{number}")
            http.wait_for_messages(lines)
        getattr(agent, ending)()
    assert [event["message"] for event in holdfast.stored()] == lines


def test_any_page_that_a_power_cut_took_costs_only_its_entries(holdfast, http, journal, configure):
    for boot in 1, 2:
        journal.boot(boot, 1_700_000_000 + boot)
        journal.write(*(f"{boot} {number}" for number in range(500)))
    path = journal.folder / "system.journal"
    whole = path.read_bytes()
    for start in range(whole.index(b"MESSAGE=1 0") // 4096 * 4096, whole.index(b"MESSAGE=2 499"),
                       4096):
        path.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096:])
        readable = subprocess.check_output(["journalctl", "-q", "-D", journal.folder, "-o", "cat"],
                                           text=True).splitlines()
        before = len(http.events)
        for _ in range(2):
            holdfast.once()
        assert [event["message"] for event in http.events[before:]
                if "message" in event] == readable, start
        shutil.rmtree(holdfast.spool)


def test_a_folder_that_comes_back_is_not_read_again(holdfast, http, journal, configure):
    for number in 1, 2:
        journal.boot(number, 1_700_000_000 + number)
        journal.write(f"boot {number}")
    holdfast.once()
    (journal.folder / "system.journal").rename(holdfast.folder / "away")
    holdfast.once()
    (holdfast.folder / "away").rename(journal.folder / "system.journal")
    holdfast.once()
    assert http.messages == ["boot 1", "boot 2"]


def test_each_path_keeps_its_own_place_in_time(holdfast, http, journal, configure):
    journal.write("punctual", name="a")
    journal.boot(2, 1_600_000_000)
    journal.write("late 1", name="b")
    configure(paths=[journal.folder / "a.journal", journal.folder / "b.journal"])
    holdfast.once()
    journal.write("late 2", name="b")
    holdfast.once()
    assert http.messages == ["punctual", "late 1", "late 2"]


def test_huge_entries_are_flagged(holdfast, http, journal, configure):
    message = "ü" * 400_000
    journal.write(message, [("MESSAGE", "crash"), ("COREDUMP", "x" * 10**6), ("SIGNAL", "11")])
    configure(spool={"max_size": "4MiB"})
    holdfast.once()
    *pieces, crash = http.events
    assert len(pieces) > 1 and "".join(piece["message"] for piece in pieces) == message
    assert all("split" in piece["log"]["flags"] for piece in pieces)
    assert crash["log"]["flags"] == ["truncated"] and crash["journald"]["custom"]["signal"] == "11"


def test_a_file_that_appears_later_is_read(holdfast, http, journal, configure):
    configure(paths=[journal.folder / "system.journal"])
    assert "No such file" in holdfast.once(expect=1).stderr
    holdfast.start().wait_for_log("No such file")
    journal.write("at last")
    http.wait_for_messages(["at last"])


@pytest.mark.parametrize("settings, words", [
    ({"seek": "since"}, "go together"), ({"facilities": ["auth"]}, "facility's number"),
    ({"include_matches.match": ["systemd.unit=a"]}, "journal field"),
    ({"units": ["pump*"]}, "not a pattern")])
def test_mistakes_are_named(holdfast, configure, settings, words):
    configure(**settings)
    assert words in holdfast.run("check", "-c", holdfast.config, expect=2).stderr
