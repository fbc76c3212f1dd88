"""Journal files, written by systemd-journal-remote."""
import struct
import subprocess

REMOTE = "/lib/systemd/systemd-journal-remote"


class Journal:
    def __init__(self, folder):
        self.folder = folder
        self.boot(1, 1_700_000_000)
        folder.mkdir()

    def boot(self, number, seconds):
        self.boot_id, self.started_us, self.uptime_us = f"{number:032x}", int(seconds * 1e6), 0

    def write(self, *entries, name="system"):
        """An entry is a message, or a list of field names and values."""
        export = b""
        for entry in entries:
            self.uptime_us += 1000
            export += (f"__REALTIME_TIMESTAMP={self.started_us + self.uptime_us}\n"
                       f"__MONOTONIC_TIMESTAMP={self.uptime_us}\n"
                       f"_BOOT_ID={self.boot_id}\n").encode()
            for field, text in [("MESSAGE", entry)] if isinstance(entry, str) else entry:
                value = text.encode()
                export += field.encode() + b"\n" + struct.pack("<Q", len(value)) + value + b"\n"
            export += b"\n"
        subprocess.run([REMOTE, "--split-mode=none", "-o", self.folder / f"{name}.journal", "-"],
                       input=export, check=True, capture_output=True)
