"""Receivers on loopback that do as little as they can while the clock runs."""
import contextlib
import gzip
import json
import socket
import socketserver
import threading
import time
from collections import deque
from typing import Any, Iterator

from bench.context import wait_until
from bench.shipper import Shipper


def count_lines(data: bytes) -> int:
    """`replace` searches with memchr, and is ten times as fast as `count`."""
    return len(data) - len(data.replace(b"\n", b""))


class Sink:
    """Counts JSON lines over TCP, and keeps them for checking afterwards if told to."""

    def __init__(self, keeps: bool = True) -> None:
        self.keeps = keeps
        self.count = 0
        self.last_arrival = 0.0
        self.streams: list[list[bytes]] = []
        self._lock = threading.Lock()
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve)
        self._server.daemon_threads = True
        self.port = self._server.server_address[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self) -> "Sink":
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, connection: socket.socket, *_: Any) -> Any:
        stream: list[bytes] = []
        self.streams.append(stream)
        with contextlib.suppress(OSError):
            self.read(connection, stream)

    def take(self, stream: list[bytes], data: bytes, count: int) -> None:
        if self.keeps:
            stream.append(data)
        with self._lock:
            self.count += count

    def read(self, connection: socket.socket, stream: list[bytes]) -> None:
        while data := connection.recv(1 << 18):
            self.last_arrival = time.monotonic()
            self.take(stream, data, count_lines(data))

    def has(self, count: int) -> bool:
        return self.count >= count

    def wait_for(self, count: int, shipper: Shipper) -> None:
        def have_come() -> bool:
            shipper.check()
            return self.has(count)
        wait_until(have_come, f"{count:,} events")

    def events(self) -> Iterator[Any]:
        for stream in self.streams:
            rest = b""
            for data in stream:
                *lines, rest = (rest + data).split(b"\n")
                yield from (json.loads(line.decode(errors="replace")) for line in lines)


class TimingSink(Sink):
    def __init__(self) -> None:
        super().__init__(keeps=False)
        self.arrivals: list[float] = []

    def take(self, stream: list[bytes], data: bytes, count: int) -> None:
        self.arrivals += [time.monotonic()] * count
        super().take(stream, data, count)


class HttpSink(Sink):
    """Takes posts of JSON lines, and answers as Elasticsearch does to those for _bulk.

    Inflating would take a third of a core from the shipper, so it waits until nothing comes."""

    QUIET_SECONDS = 0.5

    def __init__(self, keeps: bool = True) -> None:
        super().__init__(keeps)
        self._gzipped: deque[tuple[list[bytes], bytes]] = deque()

    def has(self, count: int) -> bool:
        while self._gzipped and time.monotonic() > self.last_arrival + self.QUIET_SECONDS:
            stream, body = self._gzipped.popleft()
            body = gzip.decompress(body)
            self.take(stream, body, count_lines(body))
        return super().has(count)

    def read(self, connection: socket.socket, stream: list[bytes]) -> None:
        reader = connection.makefile("rb")
        while request := reader.readline():
            headers = {}
            while line := reader.readline().strip():
                name, _, value = line.lower().partition(b":")
                headers[name] = value.strip()
            body = reader.read(int(headers.get(b"content-length", 0)))
            self.last_arrival = time.monotonic()
            reply = b'{"version":{"number":"8.15.0"}}'
            if headers.get(b"content-encoding") == b"gzip":
                self._gzipped.append((stream, body))
            elif b"_bulk" in request:
                count = count_lines(body) // 2
                documents = body.splitlines(keepends=True)[1::2] if self.keeps else []
                self.take(stream, b"".join(documents), count)
                items = b",".join([b'{"create":{"status":201}}'] * count)
                reply = b'{"errors":false,"items":[%s]}' % items
            else:
                self.take(stream, body, count_lines(body))
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                               b"Content-Length: %d\r\n\r\n%s" % (len(reply), reply))
