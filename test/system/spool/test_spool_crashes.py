"""Power cuts, and each write, sync and allocation failing in turn."""
import errno
import itertools
import os
import random
import shutil
import signal
import threading
import time

import pytest

from harness.admin import command, log_input, refuse_poison
from harness.disks import ext4, noise
from harness.holdfast import append, messages, numbered
from harness.waiting import wait_until

TORTURE = bool(os.environ.get("TORTURE"))
either_spool = pytest.mark.parametrize("classes", [[], ["alarm", "debug"]], ids=["one", "classes"])


def configure(holdfast, http, classes, **spool):
    """With classes, each line is stored in every one of them, by an input of its own."""
    others = [{**log_input(holdfast), "id": name, "class": name} for name in classes]
    spool["classes"] = {name: {"priority": 1 + 8 * index, "retain": "1d"}
                        for index, name in enumerate(classes)}
    holdfast.configure(spool={"retain": "1d", **spool}, inputs=[log_input(holdfast), *others],
                       outputs=[http.output()])


def delivered(http):
    return {event["event"]["id"]: event["message"] for event in http.events}


def stored_once_in_each_class(holdfast, classes, lines):
    ids = {}
    for name in ["default", *classes]:
        stored = holdfast.stored("--class", name)
        assert messages(stored) == lines, name
        ids.update((event["event"]["id"], event["message"]) for event in stored)
    assert holdfast.status()["gaps"] == []
    command(holdfast, "verify")
    return ids


@pytest.mark.torture
@pytest.mark.timeout(900)
@either_spool
@pytest.mark.parametrize("crash", ["power", "kill"])
def test_crashes_lose_nothing_that_was_committed(holdfast, http, classes, crash):
    chance = random.Random(1)
    log = holdfast.folder / "app.log"
    lines = []

    def write_until(stop):
        while not stop.wait(0.003):
            more = noise(len(lines), len(lines) + chance.choice([1, 1, 1, 5, 200]), size=100)
            append(log, more)
            lines.extend(more)

    with ext4(holdfast.folder, 400 << 20) as disk:
        configure(holdfast, http, classes, path=disk.path / "spool", flush_interval="5ms")
        for _ in range(100 if TORTURE else 6):
            stop = threading.Event()
            writer = threading.Thread(target=write_until, args=(stop,))
            agent = holdfast.start()
            writer.start()
            time.sleep(chance.uniform(0, 0.3))  # the moment of the cut
            disk.cut_power(agent) if crash == "power" else agent.kill()
            stop.set()
            writer.join()
            # What was delivered had been committed, whatever became of its source.
            last_delivered = int(http.messages[-1].split()[0]) + 1 if http.events else 0
            assert any(last_delivered < each["end_seq"]
                       for each in holdfast.status()["spool"]["classes"])
        holdfast.once()
        assert stored_once_in_each_class(holdfast, classes, lines) == delivered(http)
        assert classes or http.first_deliveries == lines


def test_a_backlog_outlives_a_power_cut_and_its_source(holdfast, http):
    http.stop()
    with ext4(holdfast.folder, 32 << 20) as disk:
        holdfast.configure(spool={"path": disk.path / "spool"},
                           inputs=[log_input(holdfast, numbered(0, 500))], outputs=[http.output()])
        agent = holdfast.start()
        wait_until(lambda: holdfast.output_status("out")["waiting"] == 500, "the commit")
        disk.cut_power(agent)
        (holdfast.folder / "app.log").unlink()
        http.start()
        holdfast.run("run", "-c", holdfast.config, "--drain")
    assert http.messages == numbered(0, 500)


def test_a_disk_that_fails_as_a_whole_is_not_taken_for_damage(holdfast, http):
    lines = noise(0, 20_000)
    http.stop()
    with ext4(holdfast.folder, 64 << 20) as disk:
        holdfast.configure(spool={"path": disk.path / "spool"},
                           inputs=[log_input(holdfast, lines)], outputs=[http.output()])
        agent = holdfast.start()
        wait_until(lambda: holdfast.output_status("out")["waiting"] == len(lines), "the commit")
        disk.fail()
        http.start()
        agent.wait(expect=1)
    assert "damage" not in agent.log
    assert http.messages == lines[:len(http.events)]


@pytest.mark.torture
@pytest.mark.timeout(900)
@pytest.mark.parametrize("kind, failure", [
    ("write", 0), ("sync", 0), ("write", errno.EIO), ("sync", errno.EIO), ("space", errno.EIO),
    ("write", errno.ENOSPC), ("space", errno.ENOSPC), ("memory", errno.ENOMEM)])
@either_spool
def test_each_step_may_fail(holdfast, http, fail_nth, kind, failure, classes):
    """The run opens a segment, commits events, a dead letter and cursors, and stops."""
    lines = numbered(0, 20) + ["poison"] + numbered(20, 40)
    http.respond = refuse_poison
    append(holdfast.folder / "app.log", lines[:10])
    configure(holdfast, http, classes, flush_interval="1ms")
    holdfast.once()
    start = shutil.copytree(holdfast.spool, holdfast.folder / "start")
    append(holdfast.folder / "app.log", lines[10:])

    stride = 1 if TORTURE else {"memory": 97, "write": 3}.get(kind, 1) + len(classes)
    for n in itertools.count(1, stride):
        shutil.rmtree(holdfast.spool)
        shutil.copytree(start, holdfast.spool)
        del http.events[10 * (1 + len(classes)):]
        result = holdfast.once(env={**fail_nth, "FAIL_NTH": f"{kind} {n} {failure}"}, expect=None)
        if "fault injected" not in result.stderr:
            break
        if failure == errno.EIO:
            assert result.returncode == 1 and "Input/output error" in result.stderr, n
        # Reading the configuration may fail for want of memory, and libuv aborts without threads.
        allowed = (0, 1, 2, -signal.SIGABRT) if kind == "memory" else (0, 1, -signal.SIGKILL)
        assert result.returncode in allowed, (n, result.stderr)
        holdfast.once()
        stored = stored_once_in_each_class(holdfast, classes, lines)
        assert delivered(http) == {id: text for id, text in stored.items() if text != "poison"}, n
        assert messages(holdfast.stored("--dead")) == ["poison"] * (1 + len(classes)), n
    assert n > 2
