"""A log that is deleted while the spool is full: kept through a reload, or else a gap."""
import gzip
import os
import shutil

import pytest

from harness.disks import noise
from harness.holdfast import append, messages, numbered
from harness.ports import free_port
from harness.tailing import Tailing, add_bytes, open_paths, write
from harness.waiting import wait_until

REFUSED = "the old configuration goes on"


class Backlog(Tailing):
    """An agent with default timers whose spool has filled up in the middle of app.log."""

    def __init__(self, holdfast):
        self.max_size = "4MiB"
        super().__init__(holdfast)
        self.lines = noise(0, 12_000)
        append(self.live, self.lines)
        self.agent = holdfast.start()
        self.agent.wait_for_log("spool is full")

    def configure(self, *patterns, **settings):
        super().configure(*patterns, spool={"max_size": self.max_size, "flush_interval": "1s"},
                          **settings)

    def make_room(self, **settings):
        self.max_size = "64MiB"
        self.configure(**settings)

    def delete(self):
        self.live.unlink()
        wait_until(lambda: f"{self.live} (deleted)" in open_paths(self.agent), "the deletion")

    def check_gap(self, lines):
        """What is stored and what the gap counts add up."""
        *stored, notice = self.finish()
        [gap] = self.gaps()
        if stored[-1] != lines[len(stored) - 1]:  # half a line that was flagged and sent
            lines = [*lines[:len(stored) - 1], stored[-1], *lines[len(stored) - 1:]]
            lines[len(stored)] = lines[len(stored)].removeprefix(stored[-1])
        assert stored == lines[:len(stored)] and str(self.live) in notice
        assert (gap["cause"], gap["input"], gap["path"]) == ("unread", "in", str(self.live))
        return gap["bytes"] / sum(len(line) + 1 for line in lines[len(stored):])


@pytest.fixture
def backlog(holdfast):
    return Backlog(holdfast)


@pytest.mark.parametrize("settings", [{"tags": ["new"]}, {"id": "other"}])
@pytest.mark.parametrize("is_at_once", [True, False])
def test_a_refused_reload_keeps_a_deleted_file_open(backlog, tcp, settings, is_at_once):
    """A port that a listener is about to give up can only be tried after that has stopped."""
    if not is_at_once:
        backlog.configure(beside=[{"type": "udp", "host": f"127.0.0.1:{free_port()}"}])
        backlog.agent.reload()
    backlog.delete()
    read = backlog.status()["read"]
    backlog.configure(**settings, beside=[{"type": "tcp", "host": tcp.address}])
    backlog.agent.reload(REFUSED)
    assert not is_at_once or backlog.status()["read"] >= read
    backlog.make_room()
    backlog.agent.reload()
    backlog.wait_for(backlog.lines[-1:])
    backlog.agent.stop()
    assert backlog.finish() == backlog.lines


def test_a_reload_keeps_a_deleted_file_open(backlog):
    backlog.delete()
    backlog.configure(tags=["new"])
    backlog.agent.reload()
    backlog.make_room()
    backlog.agent.reload()
    backlog.wait_for(backlog.lines[-1:])
    backlog.agent.stop()
    assert backlog.finish() == backlog.lines


def test_a_reload_keeps_the_log_of_a_removed_pod(holdfast):
    def configure(max_size, **settings):
        holdfast.configure(spool={"max_size": max_size, "retain": "1h"}, inputs=[
            {"type": "containers", "id": "in", "runtime": "kubernetes", "kubernetes.path": pods,
             **settings}])
    pods = holdfast.folder / "pods"
    folder = pods / "shop_web_0b3f" / "app"
    folder.mkdir(parents=True)
    lines = noise(0, 12_000)
    append(folder / "0.log", [f"2026-01-02T03:04:05Z stdout F {line}" for line in lines])
    configure("4MiB")
    agent = holdfast.start()
    agent.wait_for_log("spool is full")
    shutil.rmtree(folder.parent)
    configure("64MiB", tags=["new"])
    agent.reload()
    wait_until(lambda: holdfast.status()["spool"]["end_seq"] > len(lines), "the rest of the log")
    agent.stop()
    assert messages(holdfast.stored()) == lines


def test_a_reload_that_removes_the_input_records_the_gap(backlog, holdfast):
    backlog.delete()
    backlog.configure(id="other")
    backlog.agent.reload()
    [gap] = holdfast.status()["gaps"]
    assert gap["path"] == str(backlog.live) and gap["bytes"] > 1 << 20


@pytest.mark.parametrize("end, is_deleted_first", [("stop", True), ("stop", False), ("kill", True),
                                                   ("kill", False)])
def test_a_log_that_is_deleted_unread_is_a_gap(backlog, holdfast, end, is_deleted_first):
    if is_deleted_first:
        backlog.delete()
    getattr(backlog.agent, end)()
    backlog.live.unlink(missing_ok=True)
    backlog.make_room()
    assert backlog.check_gap(backlog.lines) == 1
    status = holdfast.status()
    assert status["spool"]["gap_count"] == 1 and status["gaps"][0]["path"] == str(backlog.live)
    assert str(backlog.live) in holdfast.run("status", "-c", holdfast.config).stdout


def test_a_gap_counts_what_was_added_while_the_spool_was_full(backlog, holdfast):
    more = noise(12_000, 24_000)
    append(backlog.live, more)
    backlog.wait_until_seen(backlog.live)
    backlog.agent.stop()
    backlog.live.unlink()
    backlog.make_room()
    assert backlog.check_gap(backlog.lines + more) == 1


def test_a_log_that_is_truncated_unread_is_a_gap_while_the_spool_is_still_full(backlog, holdfast):
    os.truncate(backlog.live, 0)
    wait_until(lambda: holdfast.status()["gaps"], "the gap")
    backlog.agent.stop()
    backlog.make_room()
    assert backlog.check_gap(backlog.lines) == 1


def test_what_a_copy_lacks_and_was_not_read_is_a_gap(backlog, holdfast):
    backlog.agent.stop()
    write(backlog.rotated(".1"), backlog.lines[:-10])
    os.truncate(backlog.live, 0)
    backlog.make_room()
    stored = backlog.finish()
    assert [line for line in stored if not line.startswith("gap: ")] == backlog.lines[:-10]
    assert [gap["bytes"] for gap in backlog.gaps()] == [sum(map(len, backlog.lines[-10:])) + 10]


def test_a_copy_and_its_archive_are_one_log_while_the_spool_is_full(backlog):
    shutil.copy(backlog.live, backlog.rotated(".1"))
    backlog.wait_until_seen(backlog.rotated(".1"))
    with backlog.agent.frozen():
        os.truncate(backlog.live, 0)
        backlog.rotated(".1.gz").write_bytes(gzip.compress(backlog.rotated(".1").read_bytes(), 1))
    backlog.wait_until_seen(backlog.rotated(".1.gz"))
    backlog.rotated(".1").unlink()
    backlog.make_room()
    backlog.agent.reload()
    backlog.wait_for(backlog.lines[-1:])
    backlog.agent.stop()
    assert backlog.finish() == backlog.lines


def test_a_log_that_is_replaced_again_and_again_while_the_spool_is_full(backlog):
    other = backlog.rotated("s")
    backlog.agent.stop()
    write(other, numbered(0, 3))
    agent = backlog.holdfast.start()
    for count in (6, 9, 12):
        backlog.wait_until_seen(other)
        write(backlog.folder / "new", numbered(0, count))
        (backlog.folder / "new").rename(other)
    backlog.wait_until_seen(other)
    shutil.copy(other, f"{other}.1")
    os.truncate(other, 0)
    agent.stop()
    backlog.make_room()
    assert sorted(backlog.finish()) == sorted(backlog.lines + numbered(0, 12))


def test_half_a_line_that_is_deleted_while_down_is_a_gap(holdfast):
    logs = Tailing(holdfast)
    agent = holdfast.start()
    add_bytes(logs.live, b"whole\nhalf")
    logs.wait_for(["whole"])
    agent.stop()
    logs.live.unlink()
    logs.finish()
    assert [gap["bytes"] for gap in logs.gaps()] == [4]


def test_a_stop_finishes_a_deleted_file_if_there_is_room(holdfast):
    logs = Tailing(holdfast)
    lines = [line.ljust(1000, ".") for line in numbered(0, 500)]
    agent = holdfast.start()
    logs.add(logs.live, ["first"])
    with agent.frozen():
        append(logs.live, lines)
        logs.live.unlink()
        agent.process.terminate()
    agent.wait()
    assert logs.finish() == ["first"] + lines
