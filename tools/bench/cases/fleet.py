"""The relay protocol's work: a relay's CPU time, 2,000 connected devices, 10,000 known ones"""
import contextlib
import os
import resource
import socket
import ssl
import threading
import time
from statistics import median
from typing import Iterator

import zstandard

from bench import corpus, fleet, jobs, shipper
from bench.cases.relay import forward_batch, send_in_turn
from bench.context import Bench, free_port, megabytes, show, wait_until
from bench.shipper import Shipper
from bench.sinks import Sink

CONNECTED, KNOWN, ACTIVE = 2000, 10_000, 10
STARTS_IN_TEN_YEARS = 3650


def _holdfast_relay(bench: Bench, lines: list[bytes]) -> float:
    path = corpus.write(bench.folder / "app.log", lines)
    with Sink(keeps=False) as sink:
        centre, port = fleet.centre(bench, sink, relays=["relay"])
        relay, port = fleet.receiver(bench, fleet.output(port), "relay")
        with centre, relay, fleet.device(bench, path, port):
            sink.wait_for(len(lines), relay)
            return len(lines) / relay.cpu_seconds()


def _fluent_bit_relay(bench: Bench, lines: list[bytes], **settings: str) -> float:
    """A Holdfast behind it counts what it passes on. Without workers it takes less CPU time."""
    texts = jobs.texts(lines)
    batches = [forward_batch(texts[start:start + 10_000]) for start in range(0, len(texts), 10_000)]
    near, far = free_port(), free_port()
    with Sink(keeps=False) as sink, shipper.holdfast(bench, {
            "inputs": [{"type": "forward", "host": f"127.0.0.1:{far}"}],
            "outputs": [jobs.tcp_output(sink.address)]}) as counter:
        counter.wait_for_log("is running")
        with shipper.fluent_bit(bench, {
                "inputs": [{"name": "forward", "listen": "127.0.0.1", "port": near}],
                "outputs": [jobs.fluent_bit_output(sink, "forward", port=far,
                                                   require_ack_response=True, workers=0,
                                                   **settings)]}) as relay:
            threading.Thread(target=send_in_turn, args=(near, batches), daemon=True).start()
            sink.wait_for(len(lines), relay)
            return len(lines) / relay.cpu_seconds()


def _relays(bench: Bench) -> None:
    """They take turns, so that a change in the machine's load meets all of them."""
    lines = corpus.repeat(bench.lines, bench.scaled(2_400_000))
    ways: dict[str, dict[str, str]] = {"uncompressed": {}, "gzip out": {"compress": "gzip"}}
    rounds = [[_holdfast_relay(bench, lines),
               *(_fluent_bit_relay(bench, lines, **settings)
                 for settings in ways.values() if bench.fluent_bit)] for _ in range(bench.rounds)]
    ours, *others = [median(laps[i] for laps in rounds) for i in range(len(rounds[0]))]
    show("Holdfast as a relay", f"{ours:,.0f} events/CPU s")
    for name, theirs in zip(ways, others):
        show(f"Fluent Bit, Forward in and out, {name}",
             f"{theirs:,.0f} events/CPU s; Holdfast is {ours / theirs:.1f} x")


def _number(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7f | 0x80]) + _number(number >> 7)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


class Device:
    """Speaks just enough of docs/relay-protocol.md."""

    def __init__(self, port: int, name: str, context: ssl.SSLContext | None = None) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        if context:
            self.socket = context.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.replies = self.socket.makefile("rb")
        self.unread = 1
        self.has_magic = False
        self.next = 1
        self.restart()
        self.socket.sendall(b"\xb7HFR\1" + _sized(b"\1\1" + _sized(name.encode()) + os.urandom(8)
                                                  + _sized(b"up") + _number(256 << 10) + b"\0"))

    def restart(self) -> None:
        self.writer = os.urandom(10)

    def send(self, lines: list[bytes]) -> None:
        count = _number(len(lines))
        columns = [b"\3" + count + b"\0\0" + _sized(b"app") + b"\7\0",
                   b"".join(_number(len(line) + 1 << 3) for line in lines), b"", b"".join(lines)]
        self.socket.sendall(b"\2" + _sized(zstandard.compress(
            b"\0\0" + _sized(b"default") + self.writer + count + _number(self.next * 2) + b"\0"
            + count + b"".join(map(_sized, columns)), 1)[4:]))
        self.next += len(lines)
        self.unread += 1

    def wait(self) -> None:
        """Reads the welcome, which is short here, and the answers."""
        if not self.has_magic:
            self.has_magic = bool(self.replies.read(4))
        while self.unread:
            kind, length = self.replies.read(2)
            body = self.replies.read(length)
            if kind != 33 and kind != 35 and (kind, body) != (34, b"\0"):
                raise SystemExit(f"the centre replied {kind}: {body!r}")
            self.unread -= kind != 35

    def close(self) -> None:
        self.replies.close()
        self.socket.close()


def _connected(bench: Bench) -> None:
    authority = fleet.Authority(bench)
    count, lines = bench.scaled(CONNECTED), bench.lines[:2000]
    with Sink(keeps=False) as sink, contextlib.ExitStack() as stack:
        centre, port = fleet.centre(bench, sink, **authority.settings("centre"))
        stack.enter_context(centre)
        devices = []
        for number in range(count):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(authority.certificate)
            context.load_cert_chain(authority.issue(f"edge-{number}"), authority.key)
            devices.append(stack.enter_context(contextlib.closing(Device(port, "", context))))
        for device in devices:
            device.send(lines)
        for device in devices:
            device.wait()
        sink.wait_for(count * len(lines), centre)
        show(f"{count:,} devices over mutual TLS, {len(lines):,} lines each",
             f"{megabytes(centre.peak_memory())} at the peak")


@contextlib.contextmanager
def _knowing(bench: Bench, count: int) -> Iterator[tuple[Shipper, int]]:
    with Sink(keeps=False) as sink:
        centre, port = fleet.centre(bench, sink)
        with centre:
            for start in range(0, count, 500):
                devices = [Device(port, f"edge-{n}") for n in range(start, min(start + 500, count))]
                for device in devices:
                    device.send(bench.lines[:1])
                for device in devices:
                    device.wait()
                    device.close()
            wait_until(lambda: sink.count >= count, "the first events")
            yield centre, port


def _commits(bench: Bench, known: int, starts: int) -> None:
    """A few devices send a line at a time, after so many starts of theirs."""
    rounds = bench.scaled(500)
    with _knowing(bench, known) as (centre, port):
        devices = [Device(port, f"edge-{number}") for number in range(ACTIVE)]
        for device in devices:
            for _ in range(starts):
                device.restart()
                device.send(bench.lines[:1])
            device.wait()
        time.sleep(2)
        cpu, disk = centre.cpu_seconds(), centre.disk_bytes_written()
        for number in range(rounds):
            devices[number % ACTIVE].send(bench.lines[number:number + 1])
            devices[number % ACTIVE].wait()
        show(f"a line from a device with {starts:,} starts, {known:,} known",
             f"{(centre.cpu_seconds() - cpu) / rounds * 1000:.2f} ms of CPU, "
             f"{(centre.disk_bytes_written() - disk) / rounds / 1000:.1f} KB written; "
             f"{megabytes(centre.peak_memory())} at the peak")
        for device in devices:
            device.close()


def run(bench: Bench) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    _relays(bench)
    _connected(bench)
    for known, starts in (ACTIVE, 1), (KNOWN, 1), (ACTIVE, STARTS_IN_TEN_YEARS):
        _commits(bench, known, starts)
