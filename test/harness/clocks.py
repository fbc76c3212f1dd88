"""A wall clock for the agent that a test can set."""
import glob

import pytest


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
