"""A wall clock for the agent that a test can set."""
import glob
import mmap
import subprocess
import time
import uuid

import pytest

from harness.holdfast import ROOT


class Clock:
    """Give `env` to the agent. It can be set while the agent runs."""

    def __init__(self, holdfast):
        libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        if not libraries:
            pytest.skip("needs faketime")
        self.path = holdfast.folder / "clock"
        self.env = {"LD_PRELOAD": libraries[0], "FAKETIME_TIMESTAMP_FILE": str(self.path),
                    "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                    "NO_FAKE_STAT": "1",
                    "ASAN_OPTIONS": holdfast.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    def set(self, days):
        self._write(f"{days:+}d")

    def _write(self, offset):
        self.path.with_suffix(".new").write_text(f"{offset}\n")
        self.path.with_suffix(".new").rename(self.path)


class Uptime(Clock):
    """Moves every clock, as if the time had really passed."""

    def __init__(self, holdfast):
        super().__init__(holdfast)
        del self.env["FAKETIME_DONT_FAKE_MONOTONIC"]
        self.skip_to(0)

    def skip_to(self, seconds):
        self._write(f"+{seconds}")


def clock_at(moment):
    """The environment of a command whose clock starts at that time in UTC."""
    library = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")[0]
    return {"LD_PRELOAD": library, "FAKETIME": f"@{moment}", "TZ": "UTC",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1", "ASAN_OPTIONS": "verify_asan_link_order=0"}


class Machine:
    """A machine that can be booted, and whose time can be skipped. Give `env` to its programs."""

    def __init__(self, holdfast, compiler="cc"):
        self.folder = holdfast.folder / "machine"
        self.folder.mkdir()
        library = self.folder / "machine.so"
        subprocess.run([compiler, "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library,
                        ROOT / "test/faults/machine.c"], check=True)
        self.env = {"LD_PRELOAD": str(library), "MACHINE": str(self.folder),
                    "ASAN_OPTIONS": holdfast.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        with open(self.folder / "offsets", "w+b") as file:
            file.truncate(16)
            self._offsets = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.boot(time.time())

    def now(self):
        return time.time() + sum(self._offsets)

    def set_clock(self, moment):
        self._offsets[1] += round(moment - self.now())

    def skip(self, seconds):
        self._offsets[0] += seconds

    def boot(self, moment):
        """Nothing may run on it meanwhile."""
        (self.folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
        self._offsets[0] = 10 - int(time.monotonic())
        self.set_clock(moment)
