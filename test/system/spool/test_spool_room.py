"""Full quotas and full disks."""
import contextlib
import os
import threading
import time

import pytest

from harness.admin import audit, command, deaf_output, log_input, wait_for_output
from harness.clocks import Clock
from harness.disks import allocated, ext4, noise, segments, tmpfs
from harness.holdfast import append, messages
from harness.receivers import Reply
from harness.waiting import wait_until

MIB = 1 << 20


@contextlib.contextmanager
def never_above(folder, limit):
    folder.mkdir(exist_ok=True)
    stop = threading.Event()
    sizes = []

    def watch():
        while not stop.wait(0.005):
            sizes.append(allocated(folder))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
    assert limit / 2 < max(sizes) <= limit


def wait_until_full(holdfast):
    wait_until(lambda: holdfast.status()["spool"]["full"], "a full spool")


@pytest.mark.torture
def test_the_quota_holds_through_noise_and_restarts(holdfast, http):
    lines = noise(0, 100_000 if os.environ.get("TORTURE") else 24_000)
    http.stop()
    holdfast.configure(spool={"max_size": "8MiB"}, inputs=[log_input(holdfast, lines)],
                       outputs=[http.output()])
    with never_above(holdfast.spool, 8 * MIB):
        for end in ("kill", "stop", "kill", "kill", "stop"):
            agent = holdfast.start()
            wait_until_full(holdfast)
            getattr(agent, end)()
        http.start()
        holdfast.once()
    assert http.messages == lines
    assert holdfast.status()["gaps"] == []


def test_space_returns_while_a_backlog_drains(holdfast, http):
    lines = noise(0, 20_000)
    http.stop()
    holdfast.configure(spool={"max_size": "16MiB"}, inputs=[log_input(holdfast, lines)],
                       outputs=[http.output()])
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=len(lines))
    assert len(segments(holdfast.spool)) > 4
    assert len(os.listdir(f"/proc/{agent.process.pid}/fd")) < 40
    http.start()
    http.wait_for(len(lines))
    wait_until(lambda: allocated(holdfast.spool) < 4 * MIB, "space to return")
    assert audit(holdfast, "reclaim")
    command(holdfast, "verify")


def test_a_small_disk_under_the_default_quota(holdfast, http):
    lines = noise(0, 30_000)
    http.stop()
    with tmpfs(holdfast.folder, "12m") as disk:
        holdfast.configure(spool={"path": disk.path / "spool"},
                           inputs=[log_input(holdfast, lines)], outputs=[http.output()])
        agent = holdfast.start()
        agent.wait_for_log("spool is full")
        agent.stop()
        agent = holdfast.start()
        http.start()
        http.wait_for(len(lines))
        agent.stop()
        assert holdfast.status()["gaps"] == []
    assert http.messages == lines


@pytest.mark.parametrize("make_disk", [tmpfs, ext4])
def test_cursors_go_on_while_another_program_fills_the_disk(holdfast, http, make_disk):
    backlog, later = noise(0, 100), noise(100, 3000)
    http.stop()
    with make_disk(holdfast.folder, 16 * MIB) as disk:
        holdfast.configure(spool={"path": disk.path / "spool"},
                           inputs=[log_input(holdfast, backlog)], outputs=[http.output()])
        holdfast.once("--timeout", "200ms", expect=75)
        filler = disk.fill()
        append(holdfast.folder / "app.log", later)
        http.start()
        agent = holdfast.start()
        agent.wait_for_log("spool is full")
        http.wait_for(len(backlog))
        wait_for_output(holdfast, waiting=0)
        assert "or the disk has more room." in command(holdfast, "status").stdout
        agent.stop()

        agent = holdfast.start()
        agent.wait_for_log("spool is full")
        filler.unlink()
        http.wait_for(len(backlog + later))
        agent.stop()
        command(holdfast, "verify")
    assert http.messages == backlog + later


def test_dropping_the_oldest_is_counted_and_announced(holdfast, http):
    lines = noise(0, 12_000)
    http.stop()
    holdfast.configure(spool={"max_size": "4MiB", "when_full": "drop_oldest"},
                       inputs=[log_input(holdfast, lines)], outputs=[http.output()])
    with never_above(holdfast.spool, 4 * MIB):
        agent = holdfast.start()
        wait_until(lambda: holdfast.stored("--grep", "^11999 "), "the last line")
        agent.stop()
    http.start()
    holdfast.once()

    arrived = messages(event for event in http.events if "holdfast" not in event)
    announced = [event["holdfast"]["gap"] for event in http.events if "holdfast" in event]
    (gap,) = holdfast.status()["gaps"]
    output = holdfast.output_status("out")
    assert arrived == lines[-len(arrived):] and 2000 < len(arrived) < len(lines)
    assert (gap["first_seq"], gap["cause"], gap["output"]) == (1, "drop_oldest", "out")
    assert gap["count"] == gap["last_seq"] == output["gap"] == announced[-1]["count"]
    assert (output["delivered"], output["waiting"]) == (len(http.events), 0)
    assert output["owed"] == sum(entry["end_seq"] - 1
                                 for entry in holdfast.status()["spool"]["classes"])


def test_an_output_that_keeps_up_loses_nothing_to_a_fast_reader(holdfast, http):
    lines = noise(0, 12_000)
    holdfast.configure(spool={"max_size": "4MiB", "when_full": "drop_oldest"},
                       inputs=[log_input(holdfast, lines)],
                       outputs=[http.output(), deaf_output("away")])
    agent = holdfast.start()
    http.wait_for_messages(lines)
    agent.stop()
    assert {gap["output"] for gap in holdfast.status()["gaps"]} == {"away"}


def test_retention_outranks_dropping_and_foretells_a_full_spool(holdfast):
    lines = noise(0, 8000)
    holdfast.configure(spool={"max_size": "4MiB", "when_full": "drop_oldest", "retain": "90d"},
                       inputs=[log_input(holdfast, lines[:1000])])
    holdfast.once()
    assert holdfast.status()["spool"]["full_at"] is None
    clock = Clock(holdfast)
    clock.set(1)
    agent = holdfast.start(env=clock.env)
    spool = holdfast.status()["spool"]
    assert spool["full_at"] and not spool["full"]
    append(holdfast.folder / "app.log", lines[1000:])
    agent.wait_for_log("until events expire")
    agent.stop()
    kept = messages(holdfast.stored())
    assert kept == lines[:len(kept)] and 2000 < len(kept) < len(lines)
    assert holdfast.status()["gaps"] == []


def test_a_lowered_quota_loses_nothing(holdfast, http):
    lines = noise(0, 14_000)
    http.stop()
    sections = {"inputs": [log_input(holdfast, lines[:12_000])], "outputs": [http.output()]}
    holdfast.configure(**sections)
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=12_000)
    agent.stop()
    append(holdfast.folder / "app.log", lines[12_000:])
    holdfast.configure(spool={"max_size": "4MiB"}, **sections)
    http.start()
    holdfast.once()
    assert http.messages == lines
    assert allocated(holdfast.spool) <= 4 * MIB


def test_one_event_foretells_nothing(holdfast):
    holdfast.configure(spool={"retain": "2557d", "max_size": "16MiB"},
                       inputs=[log_input(holdfast, ["one"])])
    holdfast.once()
    clock = Clock(holdfast)
    clock.set(1)
    assert "At this rate" not in command(holdfast, "status", env=clock.env).stdout


def test_a_spool_that_fills_and_frees_in_turn_says_so_once(holdfast, http):
    """All that it holds goes in one request, so it is full and empty by turns."""
    lines = noise(0, 20_000)

    def respond_when_full(request):
        wait_until(lambda: (spool := holdfast.status()["spool"])["full"]
                   or spool["end_seq"] > len(lines), "a full spool")
        return Reply()
    http.respond = respond_when_full
    holdfast.configure(spool={"max_size": "4MiB", "flush_interval": "1s"},
                       inputs=[log_input(holdfast, lines)],
                       outputs=[http.output(bulk_max_size=8192, batch={"max_bytes": "16MiB"})])
    log = holdfast.once().stderr
    assert http.messages == lines
    assert 1 <= log.count("spool is full") <= 4 and log.count("has room again") <= 1


def test_a_spool_without_a_commit_shows_no_quota_of_zero(holdfast):
    holdfast.configure(spool={"flush_interval": "1h", "retain": "1d"}, inputs=[log_input(holdfast)])
    holdfast.start().kill()
    assert "of 0 B" not in command(holdfast, "status").stdout
    holdfast.start().stop()
    assert "of 1.0 GiB" in command(holdfast, "status").stdout


def test_a_stop_while_a_segment_is_due_to_end_finds_room_to_save(holdfast):
    holdfast.configure(spool={"retain": "1s", "flush_interval": "1s"},
                       inputs=[log_input(holdfast, ["one"])])
    agent = holdfast.start()
    wait_until(holdfast.stored, "a commit")
    time.sleep(0.7)  # it is old by now, and the commit that ends it is not yet due
    agent.stop()
    assert "no room" not in agent.log


def test_what_a_replay_loses_for_room_is_on_record(holdfast, http):
    holdfast.configure(spool={"max_size": "4MiB", "when_full": "drop_oldest"},
                       inputs=[log_input(holdfast, ["first"])], outputs=[http.output()])
    holdfast.once()
    http.stop()
    command(holdfast, "replay", "--output", "out")
    append(holdfast.folder / "app.log", noise(0, 10_000))
    holdfast.start()
    [loss] = wait_until(lambda: audit(holdfast, "replay_loss"), "the drop")
    assert (loss["id"], loss["first_seq"], loss["last_seq"]) == (1, 1, 1)


def test_a_spool_in_memory_outlasts_a_kill_but_not_a_reboot(holdfast, http):
    def configure(output):
        holdfast.configure(spool={"path": holdfast.spool, "max_size": "32MiB"},
                           inputs=[log_input(holdfast)], outputs=[output])

    append(holdfast.folder / "app.log", ["in a file"])
    with tmpfs(holdfast.folder, "40m") as disk:
        holdfast.spool = disk.path / "spool"
        configure(deaf_output())
        before = set(holdfast.folder.iterdir())
        agent = holdfast.start()
        wait_for_output(holdfast, waiting=1)
        command(holdfast, "emit", "--timeout", "1m", "only in memory")
        agent.kill()
        assert {path.name for path in set(holdfast.folder.iterdir()) - before} == {"agent-0.err"}
        assert messages(holdfast.stored()) == ["in a file", "only in memory"]
    disk.path.rmdir()
    with tmpfs(holdfast.folder, "40m"):
        configure(http.output(id="out"))
        holdfast.once()
    assert http.messages == ["in a file"]
