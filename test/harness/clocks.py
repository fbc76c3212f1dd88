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
        self.path.with_suffix(".new").write_text(f"{days:+}d\n")
        self.path.with_suffix(".new").rename(self.path)


def clock_at(moment):
    """The environment of a command whose clock starts at that time in UTC."""
    library = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")[0]
    return {"LD_PRELOAD": library, "FAKETIME": f"@{moment}", "TZ": "UTC",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1", "ASAN_OPTIONS": "verify_asan_link_order=0"}
