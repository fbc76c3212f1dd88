"""Four files in four classes, and in none: speed, and the disk writes of a trickle"""
import itertools
import time
from pathlib import Path
from statistics import median
from typing import Any

from bench import corpus, jobs, shipper
from bench.context import Bench, show
from bench.sinks import Sink

CLASSES = {"alarm": {"priority": 1}, "audit": {"priority": 2},
           "default": {}, "debug": {"priority": 9, "when_full": "drop_oldest"}}
RATE = 10


def _start(bench: Bench, paths: list[Path], sink: Sink, has_classes: bool) -> shipper.Shipper:
    inputs = [jobs.file_input(path, id=name, **({"class": name} if has_classes else {}))
              for name, path in zip(CLASSES, paths)]
    spool: dict[str, Any] = {"classes": CLASSES} if has_classes else {}
    return shipper.holdfast(bench, {"spool": spool, "inputs": inputs,
                                    "outputs": [jobs.tcp_output(sink.address)]})


def _speed(bench: Bench, paths: list[Path], count: int, has_classes: bool) -> float:
    with Sink(keeps=False) as sink, _start(bench, paths, sink, has_classes) as agent:
        sink.wait_for(count, agent)
        speed = count / agent.cpu_seconds()
    if sink.count != count:
        raise SystemExit(f"{sink.count:,} events arrived for {count:,}")
    return speed


def _trickle(bench: Bench) -> list[float]:
    """Bytes written a second, without classes and with. Both agents read the same files."""
    seconds = bench.scaled(240)
    paths = [corpus.write(bench.folder / f"slow-{name}.log", bench.lines[:1]) for name in CLASSES]
    with (Sink(keeps=False) as sink, _start(bench, paths, sink, False) as plain,
          _start(bench, paths, sink, True) as classed):
        sink.wait_for(2 * len(paths), classed)
        before = [agent.disk_bytes_written() for agent in (plain, classed)]
        started = time.monotonic()
        for number, line in zip(range(seconds * RATE), itertools.cycle(bench.lines)):
            time.sleep(max(0, started + number / RATE - time.monotonic()))
            with paths[number % len(paths)].open("ab") as file:
                file.write(line + b"\n")
        sink.wait_for(2 * (len(paths) + seconds * RATE), classed)
        return [(agent.disk_bytes_written() - earlier) / seconds
                for agent, earlier in zip((plain, classed), before)]


def run(bench: Bench) -> None:
    lines = corpus.repeat(bench.lines, bench.scaled(600_000))
    paths = [corpus.write(bench.folder / f"{name}.log", lines) for name in CLASSES]
    laps = [[_speed(bench, paths, len(paths) * len(lines), has_classes)
             for has_classes in (False, True)] for _ in range(bench.rounds)]
    plain, classed = median(lap[0] for lap in laps), median(lap[1] for lap in laps)
    show("events per CPU second, without classes and with four",
         f"{plain:,.0f}, {classed:,.0f}: {classed / plain - 1:+.0%}")
    plain, classed = _trickle(bench)
    show(f"written to disk at {RATE} lines a second",
         f"{plain / 1000:.1f} KB/s, {classed / 1000:.1f} KB/s: {classed / plain - 1:+.0%}")
