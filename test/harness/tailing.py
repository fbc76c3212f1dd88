"""A folder of logs, and an agent that ships them to a file."""
import gzip
import os
from pathlib import Path

from harness.holdfast import append, json_lines, messages
from harness.waiting import wait_until

BANNER = [f"# banner {number} {'=' * 60}" for number in range(60)]


def flags(event):
    return event.get("log", {}).get("flags", [])


def write(path, lines):
    """Truncates in place."""
    path.write_text("".join(line + "\n" for line in lines))


def add_bytes(path, data):
    with open(path, "ab") as file:
        file.write(data)


def compress(path, to=None):
    Path(to or f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    path.unlink()


def rotate(path):
    """Renames a log and its rotated files as logrotate does."""
    rotated = {int(older.name[len(path.name):].split(".")[1]): older
               for older in path.parent.glob(f"{path.name}.[0-9]*")}
    for number, older in sorted(rotated.items(), reverse=True):
        older.rename(f"{path}.{number + 1}{'.gz' if older.suffix == '.gz' else ''}")
    path.rename(f"{path}.1")


def open_paths(agent):
    paths = []
    for link in Path(f"/proc/{agent.process.pid}/fd").iterdir():
        try:
            paths.append(os.readlink(link))
        except FileNotFoundError:
            pass
    return paths


class Tailing:
    """What has entered the spool is what counts: there, a repeat is the input's doing."""

    def __init__(self, holdfast):
        self.holdfast = holdfast
        self.folder = holdfast.folder / "logs"
        self.folder.mkdir()
        self.live = self.folder / "app.log"
        self.configure()

    def rotated(self, ending):
        return self.folder / f"app.log{ending}"

    def configure(self, *patterns, spool=None, output=None, beside=(), logging=None,
                  **settings):
        paths = [self.folder / pattern for pattern in patterns or ["app.log*"]]
        self.holdfast.configure(
            logging=logging or {},
            spool={"retain": "1h", "flush_interval": "10ms", **(spool or {})},
            inputs=[{"type": "filestream", "id": "in", "paths": paths, **settings}, *beside],
            outputs=[output or {"type": "file", "id": "out", "filename": "events",
                                "path": self.holdfast.folder / "out"}])

    def sent(self):
        """Quick to ask for, but after a kill it may hold repeats."""
        data = b"".join(path.read_bytes() for path in (self.holdfast.folder / "out").glob("*"))
        return json_lines(data[:data.rfind(b"\n") + 1])

    def wait_for(self, lines):
        def missing():
            return set(lines) - set(messages(self.sent()))
        wait_until(lambda: not missing(), lambda: f"these lines: {sorted(missing())[:10]}")

    def add(self, path, lines):
        """Appends lines, and waits until they have been shipped."""
        append(path, lines)
        self.wait_for(lines)

    def finish(self, **options):
        """Reads whatever is left, and returns every message that was ever stored."""
        self.holdfast.once(**options)
        return messages(self.holdfast.stored())

    def status(self):
        return self.holdfast.status()["inputs"][0]

    def wait_until_read(self, path, offset=None):
        def is_read():
            wanted = path.stat().st_size if offset is None else offset
            return any((file["path"], file["offset"]) == (str(path), wanted)
                       for file in self.status()["files"])
        wait_until(is_read, f"the end of {path}")

    def wait_until_seen(self, path):
        def is_seen():
            return any((file["path"], file["size"]) == (str(path), path.stat().st_size)
                       for file in self.status()["files"])
        wait_until(is_seen, f"the size of {path}")

    def gaps(self):
        return [event["holdfast"]["gap"] for event in self.holdfast.stored() if "holdfast" in event]
