"""The relay protocol's bytes under mutual TLS: a backlog, a trickle, a bad link"""
import contextlib
import time
from typing import Iterator

from bench import corpus, fleet
from bench.context import Bench, show, wait_until
from bench.link import Link
from bench.shipper import Shipper
from bench.sinks import Sink

LINE_EVERY = 3
RUNS, RUN_OF_LINES = 12, 12
SLOW_RATE, SLOW_DELAY, CUT_EVERY = 64_000 / 8, 0.3, 10
SLOW_COPIES = 3


@contextlib.contextmanager
def _linked(bench: Bench, lines: list[bytes], rate: float = 0,
            delay: float = 0) -> Iterator[tuple[Link, Sink, Shipper]]:
    authority = fleet.Authority(bench)
    path = corpus.write(bench.folder / "app.log", lines)
    with Sink(keeps=False) as sink:
        centre, port = fleet.centre(bench, sink, **authority.settings("centre"))
        with centre, Link(port, rate, delay) as link, \
                fleet.device(bench, path, link.port, **authority.settings("edge-1")) as device:
            yield link, sink, device


def _settled(link: Link) -> int:
    """The bytes so far, once they have stopped coming."""
    before = -1
    while link.bytes != before:
        before = link.bytes
        time.sleep(2.5)
    return before


def _size(lines: list[bytes]) -> int:
    return sum(map(len, lines)) + len(lines)


def _backlog(bench: Bench) -> int:
    with _linked(bench, bench.lines) as (link, sink, device):
        sink.wait_for(len(bench.lines), device)
        sent = _settled(link)
    show("a backlog: wire bytes for each raw byte", f"{sent / _size(bench.lines):.3f}")
    return sent


def _trickle(bench: Bench) -> None:
    """Runs of lines from all over the corpus, each of which begins without a history."""
    runs = bench.scaled(RUNS)
    lines = [line for run in range(runs) for start in [len(bench.lines) * run // runs]
             for line in bench.lines[start:start + RUN_OF_LINES]]
    with _linked(bench, []) as (link, sink, device), \
            (bench.folder / "app.log").open("ab", buffering=0) as file:
        wait_until(lambda: link.connections, "a connection")
        before = _settled(link)
        show("a first connection", f"{before:,} bytes")
        for line in lines:
            file.write(line + b"\n")
            time.sleep(LINE_EVERY)
        sink.wait_for(len(lines), device)
        sent, before = _settled(link) - before, link.bytes
        show(f"a line every {LINE_EVERY} s: wire bytes for each raw byte",
             f"{sent / _size(lines):.2f}, or {sent / len(lines):.0f} for each line")

        link.cut()
        wait_until(lambda: link.connections > 1, "another connection")
        show("a resumed connection", f"{_settled(link) - before:,} bytes")

        before, since = link.bytes, time.monotonic()
        wait_until(lambda: link.bytes > before, "a sign of life")
        idle = time.monotonic() - since
        show("an idle link", f"{_settled(link) - before} bytes every {idle / 60:.0f} minutes")


def _bad_link(bench: Bench, needed: int) -> None:
    """The corpus several times over, for a backlog of some minutes. `needed` is for one."""
    lines, needed = bench.lines * SLOW_COPIES, needed * SLOW_COPIES
    with _linked(bench, lines, SLOW_RATE, SLOW_DELAY) as (link, sink, device):
        wait_until(lambda: link.connections, "a connection")
        started = next_cut = time.monotonic()
        while sink.count < len(lines):
            device.check()
            time.sleep(0.02)
            if time.monotonic() >= next_cut + CUT_EVERY:
                next_cut += CUT_EVERY
                link.cut()
        seconds = sink.last_arrival - started
    if sink.count != len(lines):
        raise SystemExit(f"{sink.count:,} events arrived for {len(lines):,}")
    show(f"64 kbit/s, {SLOW_DELAY * 1000:.0f} ms each way, cut every {CUT_EVERY} s",
         f"{needed / seconds / SLOW_RATE:.0%} of the rate: {seconds:.0f} s for a backlog that "
         f"takes {needed:,} bytes on a good link, and took {link.bytes:,}")


def run(bench: Bench) -> None:
    _bad_link(bench, _backlog(bench))
    _trickle(bench)
