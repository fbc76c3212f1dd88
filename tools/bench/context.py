"""What every case is given."""
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable


@dataclass
class Bench:
    holdfast: Path
    fluent_bit: Path | None
    rsyslog: Path | None
    syslog_ng: Path | None  # the folder that its Debian package is unpacked in
    folder: Path  # removed after the case
    lines: list[bytes]  # the corpus, without line ends
    rounds: int
    scale: float

    def scaled(self, amount: int) -> int:
        return max(1, int(amount * self.scale))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def show(name: str, figure: str) -> None:
    print(f"{name:55} {figure}", flush=True)


def megabytes(count: float) -> str:
    return f"{count / 1e6:.1f} MB"


def wait_until(condition: Callable[[], object], what: str, timeout: float = 600) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.01)
