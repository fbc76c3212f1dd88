"""Random histories of logs and of the agent, against a model of what must be stored.

Each line that is written must enter the spool exactly once, unless its file was deleted unread:
then a gap must name that log. There may be no other gap."""
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.disks import noise
from harness.holdfast import append
from harness.tailing import BANNER, Tailing, add_bytes, compress

SEEDS, MANY = (range(200), 200) if os.environ.get("TORTURE") else (range(10), 20)


class Log:
    """One name, and what rotation has made of it."""

    def __init__(self, history, name):
        self.history = history
        self.draw = history.draw
        self.live = history.logs.folder / name
        self.rotated = []  # paths, the newest first
        self.written = []
        self.rest = b""  # of a line that has been begun
        self.append()

    def new_lines(self):
        count = self.draw.choice([1, 3, 40] + [400] * (self.history.count < MANY))
        lines = [f"{self.live.name} {len(self.written) + number} " + "x" * self.draw.randrange(80)
                 for number in range(count)]
        self.written += lines
        is_empty = not self.live.exists() or self.live.stat().st_size == 0
        data = "".join(line + "\n" for line in self.history.opening * is_empty + lines).encode()
        data, self.rest = self.rest + data, b""
        return data

    def append(self):
        add_bytes(self.live, self.new_lines())

    def begin_line(self):
        data = self.new_lines()
        add_bytes(self.live, data[:-4])
        self.rest = data[-4:]

    def end_line(self):
        add_bytes(self.live, self.rest)
        self.rest = b""

    def shift(self):
        """Makes room for a new rotated file, and returns its path."""
        self.end_line()
        for index, path in reversed(list(enumerate(self.rotated))):
            ending = ".gz" if path.suffix == ".gz" else ""
            self.rotated[index] = path.rename(
                path.with_name(f"{self.live.name}.{index + 2}{ending}"))
        self.rotated.insert(0, self.draw.choice(self.history.folders) / f"{self.live.name}.1")
        return self.rotated[0]

    def rename(self):
        self.live.rename(self.shift())
        self.live.touch()

    def copy_and_truncate(self):
        shutil.copy(self.live, self.shift())
        os.truncate(self.live, 0)

    def gzip(self):
        plain = [index for index, path in enumerate(self.rotated) if path.suffix != ".gz"]
        if plain:
            compress(self.rotated[plain[-1]])
            self.rotated[plain[-1]] = Path(f"{self.rotated[plain[-1]]}.gz")

    def move(self):
        """To another folder, by a rename or as between file systems."""
        if self.rotated and len(self.history.folders) > 1:
            index = self.draw.randrange(len(self.rotated))
            path = self.rotated[index]
            [folder] = set(self.history.folders) - {path.parent}
            self.rotated[index] = folder / path.name
            self.draw.choice([os.rename, shutil.copy])(path, self.rotated[index])
            path.unlink(missing_ok=True)

    def replace(self):
        """By a longer copy, as rsync does, or a script."""
        copy = self.live.with_name(self.draw.choice([".{}.Xq3bZr", "{}.tmp", "{}"])
                                   .format(self.live.name))
        copy.write_bytes(self.live.read_bytes() + self.new_lines())
        copy.rename(self.live)

    def set_time(self):
        os.utime(self.draw.choice([self.live, *self.rotated]),
                 (self.draw.choice([0, 946684800, 4102444800]),) * 2)


class History:
    def __init__(self, holdfast, seed, taken_address):
        self.draw = random.Random(seed)
        self.holdfast = holdfast
        self.logs = Tailing(holdfast)
        self.count = MANY if seed % 6 == 5 else 1 + seed % 5 // 2
        self.pattern = ["*.log", "*.log*", "**/*.log*"][seed % 3]
        self.folders = [self.logs.folder] + [self.logs.folder / "old"] * (seed % 3 == 2)
        (self.logs.folder / "old").mkdir()
        self.opening = BANNER[:20] if seed % 4 > 1 else []
        self.flush_interval = "1s" if seed % 2 else "10ms"
        self.taken_address = taken_address
        self.max_mib = 32
        self.filler = []
        self.is_full = False
        self.lost = {}  # line: the log that it was deleted from, perhaps unread
        self.may_be_killed = True
        self.configure()
        self.agent = holdfast.start()
        self.all = [Log(self, f"app{number}.log") for number in range(self.count)]
        self.catch_up()

    def configure(self, *beside):
        filler = {"type": "filestream", "id": "filler", "paths": [self.holdfast.folder / "filler"]}
        self.logs.configure(
            self.pattern, buffer_size="8KiB", tags=[self.draw.choice("ab")],
            beside=[filler, *beside], logging={"level": "debug"},
            spool={"max_size": f"{self.max_mib}MiB", "flush_interval": self.flush_interval})

    def reload(self):
        self.start()
        self.configure()
        self.agent.reload()

    def refused_reload(self):
        self.start()
        self.configure({"type": "tcp", "host": self.taken_address})
        self.agent.reload("the old configuration goes on")
        self.configure()

    def fill_spool(self):
        if not self.filler:
            self.filler = noise(0, 60_000)
            self.start()
            append(self.holdfast.folder / "filler", self.filler)
            self.agent.wait_for_log("spool is full")
            self.is_full = True

    def make_room(self):
        if self.is_full:
            self.is_full = False
            self.max_mib = 256
            self.reload()

    def catch_up(self):
        for log in self.all:
            log.end_line()
        self.make_room()
        self.start()
        self.logs.wait_for({line for log in self.all for line in log.written} - set(self.lost))

    def delete(self):
        if not self.is_full and any(log.rotated for log in self.all):
            self.catch_up()
            for log in self.all:
                if log.rotated:
                    log.rotated.pop().unlink()

    def delete_unread(self):
        """What is written and deleted behind the agent's back leaves no trace, so it has a look."""
        log = self.draw.choice(self.all)
        log.end_line()
        self.start()
        self.logs.wait_until_seen(log.live)
        self.lost.update(dict.fromkeys(log.live.read_text().splitlines(), log.live.name))
        log.live.unlink()
        log.live.touch()
        self.may_be_killed = False

    def start(self):
        self.agent = self.agent or self.holdfast.start()

    def stop(self):
        if self.agent:
            self.agent.stop()
        self.agent, self.may_be_killed = None, True

    def kill(self):
        if self.agent and self.may_be_killed:
            self.agent.kill()
            self.agent = None
        self.stop()

    def step(self):
        if self.draw.random() < 0.35:
            step = self.draw.choice([
                self.kill, self.kill, self.stop, self.start, self.start, self.start, self.reload,
                self.refused_reload, self.fill_spool, self.delete, self.delete_unread])
            print(step.__name__)
            step()
            return
        step = self.draw.choice([Log.append] * 4 + [
            Log.begin_line, Log.rename, Log.rename, Log.copy_and_truncate, Log.copy_and_truncate,
            Log.gzip, Log.gzip, Log.move, Log.replace, Log.set_time])
        print(step.__name__)
        for log in self.all:
            step(log)


@pytest.mark.torture
@pytest.mark.parametrize("seed", SEEDS)
def test_every_line_is_stored_once_or_lies_in_a_gap(holdfast, tcp, seed):
    history = History(holdfast, seed, tcp.address)
    for _ in range(50):
        history.step()
    for log in history.all:
        log.end_line()
    history.kill()
    history.max_mib = 256
    history.configure()
    print(holdfast.once().stderr)
    stored = Counter(line for line in history.logs.finish()
                     if line not in BANNER and not line.startswith("gap: "))
    written = Counter(history.filler + [line for log in history.all for line in log.written])
    missing = written - stored
    assert list(stored - written)[:5] == []
    assert [line for line in missing if line not in history.lost][:5] == []
    gaps = {Path(gap["path"]).name for gap in history.logs.gaps()}
    assert {history.lost[line] for line in missing} <= gaps <= set(history.lost.values())
    # pytest keeps each test's folder, which for the long form would add up to 25 GB.
    for folder in (holdfast.spool, holdfast.folder / "out"):
        shutil.rmtree(folder)
    (holdfast.folder / "filler").unlink(missing_ok=True)
