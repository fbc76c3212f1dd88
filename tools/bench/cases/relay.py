"""As a relay: Forward and Beats in, JSON lines over TCP out; then a thousand senders at once"""
import contextlib
import json
import resource
import selectors
import socket
import struct
import threading
import zlib
from dataclasses import dataclass
from operator import itemgetter
from typing import Callable

from bench import corpus, jobs, shipper
from bench.context import Bench, free_port, megabytes, show, wait_until
from bench.race import Entrant, race
from bench.shipper import Shipper
from bench.sinks import Sink

SENDERS = 1000


@dataclass
class Batch:
    data: bytes
    ack: bytes


def _text(text: bytes) -> bytes:
    return b"\xdb" + struct.pack(">I", len(text)) + text


def forward_batch(lines: list[str]) -> Batch:
    """PackedForward, with each line under `log`, as Fluent Bit's tail input names it."""
    entry = b"\x92\xd7\x00" + struct.pack(">II", 1767323045, 678_000_000) + b"\x81\xa3log"
    entries = b"".join(entry + _text(line.encode()) for line in lines)
    return Batch(b"\x93\xa3app" + _text(entries) + b"\x81\xa5chunk\xa2id", b"\xa2id")


def _beats(lines: list[str]) -> Batch:
    """One compressed window, with the fields that Filebeat gives a line."""
    frames = b"".join(
        b"2J" + struct.pack(">II", number, len(event)) + event
        for number, line in enumerate(lines, 1)
        for event in [json.dumps({
            "@timestamp": "2026-01-02T03:04:05.678Z", "message": line,
            "@metadata": {"beat": "filebeat", "type": "_doc", "version": "9.1.0"},
            "log": {"offset": number * 140, "file": {"path": "/var/log/app.log"}},
            "input": {"type": "filestream"}, "host": {"name": "edge-1"},
        }, separators=(",", ":")).encode()])
    packed = zlib.compress(frames, 3)
    count = struct.pack(">I", len(lines))
    return Batch(b"2W" + count + b"2C" + struct.pack(">I", len(packed)) + packed, b"2A" + count)


def _connect(port: int) -> socket.socket:
    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0
    wait_until(is_listening, "the shipper to listen")
    return socket.create_connection(("127.0.0.1", port))


def send_in_turn(port: int, batches: list[Batch]) -> None:
    with _connect(port) as connection:
        for batch in batches:
            connection.sendall(batch.data)
            while (reply := connection.recv(64)) and not reply.endswith(batch.ack):
                pass


def _holdfast(bench: Bench, input_type: str, port: int, sink: Sink) -> Shipper:
    return shipper.racing_holdfast(bench, {
        "inputs": [{"type": input_type, "host": f"127.0.0.1:{port}"}],
        "outputs": [jobs.tcp_output(sink.address)]})


def _entrant(name: str, key: str, batches: list[Batch],
             start: Callable[[int, Sink], Shipper]) -> Entrant:
    def start_and_feed(sink: Sink) -> Shipper:
        port = free_port()
        threading.Thread(target=send_in_turn, args=(port, batches), daemon=True).start()
        return start(port, sink)
    return Entrant(name, start_and_feed, itemgetter(key))


def _race(bench: Bench, lines: list[str], size: int) -> None:
    pieces = [lines[start:start + size] for start in range(0, len(lines), size)]
    forward = list(map(forward_batch, pieces))
    entrants = [_entrant("Holdfast", "log", forward,
                         lambda port, sink: _holdfast(bench, "forward", port, sink))]
    if bench.fluent_bit:
        entrants.append(_entrant("Fluent Bit", "log", forward, lambda port, sink: (
            shipper.fluent_bit(bench, {
                "inputs": [{"name": "forward", "listen": "127.0.0.1", "port": port}],
                "outputs": [jobs.fluent_bit_output(sink)]}))))
    print(f"Forward, one sender, which waits for an acknowledgement every {size:,} events")
    race(bench, entrants, lines)
    print("Beats, the same")
    race(bench, [_entrant("Holdfast", "message", list(map(_beats, pieces)),
                          lambda port, sink: _holdfast(bench, "beats", port, sink))], lines)


def _send_all_at_once(connections: list[socket.socket], data: bytes) -> None:
    with selectors.DefaultSelector() as selector:
        for connection in connections:
            connection.setblocking(False)
            selector.register(connection, selectors.EVENT_WRITE, memoryview(data))
        by_number = {connection.fileno(): connection for connection in connections}
        while selector.get_map():
            for key, _ in selector.select():
                if rest := key.data[by_number[key.fd].send(key.data):]:
                    selector.modify(key.fileobj, selectors.EVENT_WRITE, rest)
                else:
                    selector.unregister(key.fileobj)


def _crowd(bench: Bench, input_type: str, batch: Batch, count: int) -> None:
    """Each sender writes two batches without waiting."""
    port = free_port()
    with contextlib.ExitStack() as stack:
        sink = stack.enter_context(Sink(keeps=False))
        agent = stack.enter_context(_holdfast(bench, input_type, port, sink))
        _send_all_at_once([stack.enter_context(_connect(port)) for _ in range(SENDERS)],
                          batch.data * 2)
        sink.wait_for(SENDERS * count * 2, agent)
        show(f"{SENDERS:,} {input_type} senders, {count} events a batch",
             f"{sink.count / agent.cpu_seconds():,.0f} events/CPU s, "
             f"{megabytes(agent.peak_memory())} at the peak")


def run(bench: Bench) -> None:
    lines = jobs.texts(corpus.repeat(bench.lines, bench.scaled(600_000)))
    for size in 1000, 10_000:
        _race(bench, lines, size)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    batch = lines[:500]
    _crowd(bench, "forward", forward_batch(batch), len(batch))
    _crowd(bench, "beats", _beats(batch), len(batch))
