import re
import shutil
import signal
import subprocess

import pytest

from harness.admin import archive, log_input, wait_for_output
from harness.disks import noise, segments
from harness.holdfast import append, numbered
from harness.waiting import wait_until


class Follower:
    def __init__(self, holdfast, *flags):
        self.path = holdfast.folder / f"followed-{len(holdfast.agents)}"
        with self.path.open("wb") as out:
            self.cat = holdfast.spawn("cat", "-c", holdfast.config, "--follow", "--raw", *flags,
                                      stdout=out)

    @property
    def lines(self):
        return self.path.read_text().splitlines()

    def wait_for(self, line):
        wait_until(lambda: line in self.lines, lambda: f"{line[:20]}:\n{self.cat.log}")


@pytest.mark.parametrize("flush_interval", ["5ms", "1s"])
def test_each_event_is_shown_once_across_rolls_and_restarts(holdfast, flush_interval):
    lines = noise(0, 6000)
    archive(holdfast, log_input(holdfast, lines[:10]), max_size="16MiB",
            flush_interval=flush_interval)
    everything, some = Follower(holdfast), Follower(holdfast, "--where", r"message ~ ^\d*9\b")
    for start in range(10, len(lines), 2000):
        agent = holdfast.start()
        for part in range(start, start + 2000, 100):
            append(holdfast.folder / "app.log", lines[part:part + 100])
            holdfast.status()
        agent.kill() if start == 2010 else agent.stop()
    holdfast.once()
    for follower, expected in ((everything, lines), (some, lines[9::10])):
        follower.wait_for(lines[-1])
        follower.cat.stop()
        assert follower.lines == expected and follower.cat.log == ""
    assert len(segments(holdfast.spool)) > 2


def test_following_goes_on_when_the_encryption_key_rotates(holdfast):
    def configure(keys):
        holdfast.configure(spool={"retain": "1d", "encryption_keys": keys},
                           inputs=[log_input(holdfast)])
    configure([])
    agent = holdfast.start()
    follower, keys = Follower(holdfast), []
    for line in numbered(0, 4):
        append(holdfast.folder / "app.log", [line])
        follower.wait_for(line)
        keys.insert(0, f"{len(keys)}.key")
        holdfast.run("keygen", "--encrypt", keys[0])
        configure(keys)
        agent.reload()
    follower.cat.stop()
    assert follower.lines == numbered(0, 4) and follower.cat.log == ""


def test_each_class_is_followed_even_one_that_comes_later(holdfast):
    def configure(*names):
        holdfast.configure(
            spool={"retain": "1d", "max_size": "64MiB",
                   "classes": {name: {"retain": "1d"} for name in names}},
            inputs=[log_input(holdfast, name=name, **{"class": name})
                    for name in ("default", *names)])
    lines = {name: [f"{name} {line}" for line in noise(0, 4000)]
             for name in ("default", "audit", "late")}
    configure("audit")
    agent = holdfast.start()
    everything, audit = Follower(holdfast), Follower(holdfast, "--class", "audit")
    for start in range(0, 4000, 1000):
        for name in lines:
            append(holdfast.folder / f"{name}.log", lines[name][start:start + 1000])
        everything.wait_for(lines["audit"][start + 999])
        if start == 1000:
            agent.kill()
            configure("audit", "late")
            agent = holdfast.start()
    for name in lines:
        everything.wait_for(lines[name][-1])
        assert [line for line in everything.lines if line.startswith(name)] == lines[name]
    audit.wait_for(lines["audit"][-1])
    assert audit.lines == lines["audit"] and audit.cat.log == everything.cat.log == ""


def test_what_was_deleted_unread_is_named_and_fails(holdfast, http):
    lines = noise(0, 8000)
    holdfast.configure(spool={"max_size": "16MiB"}, inputs=[log_input(holdfast, lines[:1])],
                       outputs=[http.output()])
    holdfast.start()
    follower = Follower(holdfast)
    follower.wait_for(lines[0])
    first = segments(holdfast.spool)[0]
    with follower.cat.frozen():
        append(holdfast.folder / "app.log", lines[1:])
        wait_for_output(holdfast, delivered=len(lines))
        wait_until(lambda: not first.exists(), "the deletion")
    append(holdfast.folder / "app.log", ["8000 last"])
    follower.wait_for("8000 last")
    follower.cat.stop(expect=1)
    named = [seq for first, last in re.findall(r"(\d+) to (\d+) were deleted", follower.cat.log)
             for seq in range(int(first), int(last) + 1)]
    shown = [int(line.split()[0]) + 1 for line in follower.lines]
    assert named and sorted(named + shown) == list(range(1, 8002))


@pytest.mark.parametrize("later", [0, 30])
def test_a_restored_spool_ends_it(holdfast, later):
    backup = holdfast.folder / "backup"
    archive(holdfast, log_input(holdfast, numbered(0, 5)))
    shutil.copytree(holdfast.spool, backup)
    archive(holdfast, log_input(holdfast, numbered(5, 10)))
    follower = Follower(holdfast)
    follower.wait_for("line 9")
    with follower.cat.frozen():
        shutil.rmtree(holdfast.spool)
        backup.rename(holdfast.spool)
        if later:
            archive(holdfast, log_input(holdfast, numbered(100, 100 + later), "other"))
    follower.cat.wait(expect=1)
    assert "no longer has event 10" in follower.cat.log and follower.lines == numbered(0, 10)


def test_an_idle_one_ends_at_an_interruption_or_with_its_reader(holdfast):
    archive(holdfast, log_input(holdfast, ["one"]))
    cats = [holdfast.spawn("cat", "-c", holdfast.config, "--follow", stdout=subprocess.PIPE)
            for _ in range(2)]
    for cat in cats:
        assert b"one" in cat.process.stdout.readline()
    cats[0].process.send_signal(signal.SIGINT)
    cats[0].wait()
    for cat in cats:
        cat.process.stdout.close()
        cat.wait()
