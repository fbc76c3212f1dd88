"""One agent through many rounds of rotation, outage and drain: nothing is lost or repeated, and
what the agent holds does not grow. A few rounds normally, five minutes' worth under TORTURE=1."""
import contextlib
import itertools
import os
import random
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.holdfast import append, has_sanitizer
from harness.receivers import Reply
from harness.tailing import compress, open_paths
from harness.waiting import wait_until

MIB = 1024 * 1024
QUOTA = 4 * MIB
LINES_PER_FILE = 1000
FILES_PER_ROUND = 5  # together more than the quota, so that intake has to wait
FEWEST_ROUNDS = 6
SECONDS = 300 if os.environ.get("TORTURE") else 0


class Usage(NamedTuple):
    memory: int
    mappings: int
    descriptors: int


def usage_of(agent):
    """Descriptors of logs are left out: how many are open depends on timers."""
    process = Path(f"/proc/{agent.process.pid}")
    resident_pages = int((process / "statm").read_text().split()[1])
    return Usage(resident_pages * os.sysconf("SC_PAGE_SIZE"),
                 len((process / "maps").read_text().splitlines()),
                 sum("app.log" not in path for path in open_paths(agent)))


def median(usages):
    return Usage(*map(statistics.median, zip(*usages)))


def allocated(folder):
    total = 0
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


class Soak:
    def __init__(self, holdfast, http):
        self.holdfast = holdfast
        self.http = http
        self.draw = random.Random(0)
        self.logs = holdfast.folder / "logs"
        self.logs.mkdir()
        self.numbers = itertools.count()
        self.generations = itertools.count(10_000_000)
        holdfast.configure(
            spool={"max_size": QUOTA}, outputs=[http.output()],
            inputs=[{"type": "filestream", "id": "in", "paths": [self.logs / "app.log*"]}])
        self.agent = holdfast.start()

    def write_and_rotate(self):
        lines = [f"{next(self.numbers)} {self.draw.randbytes(900).hex()}"
                 for _ in range(LINES_PER_FILE)]
        rotated = self.logs / f"app.log-{next(self.generations)}"
        append(self.logs / "app.log", lines)
        (self.logs / "app.log").rename(rotated)
        if self.draw.random() < 0.2:
            compress(rotated)
        return lines

    def begin_outage(self):
        status = self.draw.choice([None, 401, 503])
        self.http.respond = lambda request: Reply(status or 503)
        if status is None:
            self.http.stop()

    def end_outage(self):
        self.http.respond = lambda request: Reply()
        if not self.http.server:
            self.http.start()

    def round(self):
        self.begin_outage()
        lines = [line for _ in range(FILES_PER_ROUND) for line in self.write_and_rotate()]
        wait_until(lambda: self.holdfast.status()["spool"]["full"], "a full spool")
        assert allocated(self.holdfast.spool) <= QUOTA
        self.end_outage()
        self.http.wait_for(len(lines))
        wait_until(lambda: self.holdfast.output_status("out")["waiting"] == 0, "the drain")
        assert sorted(self.http.messages) == sorted(lines)

        self.http.events.clear()
        self.http.requests.clear()
        for path in self.logs.iterdir():
            path.unlink()
        return usage_of(self.agent)

    def wait_until_files_are_forgotten(self):
        def held():
            status = self.holdfast.status()["inputs"][0]
            return status["open_files"], status["saved_positions"]
        wait_until(lambda: held() == (0, 0), lambda: f"no open files and positions: {held()}")


@pytest.mark.torture
def test_memory_and_descriptors_stay_flat(holdfast, http):
    soak = Soak(holdfast, http)
    end = time.monotonic() + SECONDS
    usages = []
    while len(usages) < FEWEST_ROUNDS or time.monotonic() < end:
        usages.append(soak.round())

    # The first third is for buffers and threads to reach their size.
    third = len(usages) // 3
    middle, last = median(usages[third:-third]), median(usages[-third:])
    print(f"{len(usages)} rounds, {next(soak.numbers)} lines; medians of the middle third: "
          f"{middle}, of the last: {last}")
    assert last.descriptors <= middle.descriptors + 2
    if not has_sanitizer():  # they keep freed memory for a while
        assert last.mappings <= middle.mappings + 8
        assert last.memory <= middle.memory + (2 if SECONDS else 6) * MIB
    if SECONDS:
        soak.wait_until_files_are_forgotten()
    soak.agent.stop()
    assert holdfast.status()["gaps"] == []
