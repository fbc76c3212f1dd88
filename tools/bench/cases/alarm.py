"""How long an alarm takes on a link of 8 KiB/s, behind a backlog of 100 MB of debug lines."""
import socket
import statistics
import time
from typing import Any

from bench import corpus, jobs, shipper
from bench.context import Bench, show, wait_until
from bench.sinks import HttpSink, Sink

RATE = 8 * 1024
BACKLOG_BYTES = 100_000_000
FLUSH_SECONDS = 1
ALARMS = 6
MARK = b"~alarm~"


class SlowSocket(socket.socket):
    """Reads at the link's rate."""

    def recv(self, size: int, flags: int = 0) -> bytes:
        data = super().recv(min(size, RATE // 20), flags)
        time.sleep(len(data) / RATE)
        return data

    def recv_into(self, buffer: Any, size: int = 0, flags: int = 0) -> int:
        data = self.recv(size or len(buffer), flags)
        buffer[:len(data)] = data
        return len(data)


class AlarmSink(HttpSink):
    """With a small buffer, what it has not read waits at the sender, as on a slow link."""

    def __init__(self, kind: str, is_slow: bool) -> None:
        super().__init__()
        self.kind, self.is_slow = kind, is_slow
        self._server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)

    def read(self, connection: socket.socket, stream: list[bytes]) -> None:
        with (SlowSocket if self.is_slow else socket.socket)(fileno=connection.detach()) as link:
            (HttpSink if self.kind == "http" else Sink).read(self, link, stream)

    def received(self) -> bytes:
        return b"".join(data for stream in self.streams for data in stream)


def measure(bench: Bench, kind: str, is_configured: bool) -> None:
    folder = bench.new_folder()
    sink = AlarmSink(kind, is_slow=not is_configured)
    place: Any = {"url": f"http://{sink.address}/"} if kind == "http" else {"hosts": [sink.address]}
    with sink:
        with shipper.holdfast(bench, {
                "spool": {"flush_interval": f"{FLUSH_SECONDS}s",
                          "classes": {"alarm": {"priority": 1}, "debug": {"priority": 9}}},
                "inputs": [jobs.file_input(path, id=path.stem, **{"class": path.stem})
                           for path in (bench.folder / "debug.log", folder / "alarm.log")],
                "uplinks": {"cell": {"bandwidth": RATE} if is_configured else {}},
                "outputs": [{"type": kind, "uplink": "cell", **place}]}, folder) as agent:
            sink.wait_for(1, agent)
            began, delays = time.monotonic(), []
            for number in range(ALARMS):
                time.sleep(2 + number / ALARMS)
                written = time.monotonic()
                with (folder / "alarm.log").open("ab") as log:
                    log.write(MARK + b"\n")
                wait_until(lambda: sink.received().count(MARK) > number, "the alarm")
                delays.append(time.monotonic() - written)
            use = len(sink.received()) / (time.monotonic() - began) / RATE
    show(f"{kind}, {'`bandwidth` set' if is_configured else 'speed unknown'}",
         f"median {statistics.median(delays):.1f} s, longest {max(delays):.1f} s "
         f"(limit {FLUSH_SECONDS + 3} s); events fill {use:.0%} of the link")


def run(bench: Bench) -> None:
    line_bytes = sum(map(len, bench.lines)) // len(bench.lines) + 1
    corpus.write(bench.folder / "debug.log",
                 corpus.repeat(bench.lines, bench.scaled(BACKLOG_BYTES) // line_bytes))
    for kind in "http", "tcp":
        for is_configured in True, False:
            measure(bench, kind, is_configured)
