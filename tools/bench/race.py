"""Gives each shipper the same job in turn, and compares what it cost them."""
import shutil
import time
from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import Any, Callable

from bench.context import Bench, megabytes
from bench.shipper import Shipper
from bench.sinks import Sink


@dataclass
class Entrant:
    name: str
    start: Callable[[Sink], Shipper]
    essence: Callable[[Any], object]  # of a delivered event, as in `expected`


@dataclass
class Lap:
    events_per_cpu_second: float
    wall_seconds: float
    peak_memory: int
    bench_cpu_seconds: float  # of the receiver and any sender, which share the machine


def _lap(entrant: Entrant, sink: Sink, expected: list[Any], events_read: int) -> Lap:
    with sink, entrant.start(sink) as shipper:
        before = time.process_time()
        sink.wait_for(len(expected), shipper)
        lap = Lap(events_read / shipper.cpu_seconds(), sink.last_arrival - shipper.started,
                  shipper.peak_memory(), time.process_time() - before)
    shutil.rmtree(shipper.folder)
    if sink.count != len(expected):
        raise SystemExit(f"{entrant.name} sent {sink.count:,} events for {len(expected):,}")
    if sink.keeps:
        arrived = list(map(entrant.essence, sink.events()))
        # Only Holdfast promises the order.
        if arrived != expected and (entrant.name == "Holdfast" or
                                    Counter(arrived) != Counter(expected)):
            raise SystemExit(f"{entrant.name} did not deliver what was written")
    return lap


def race(bench: Bench, entrants: list[Entrant], expected: list[Any], events_read: int = 0,
         sink_type: type[Sink] = Sink) -> None:
    """An untimed round checks every event, and the others their number. Holdfast comes first."""
    events_read = events_read or len(expected)
    for entrant in entrants:
        _lap(entrant, sink_type(keeps=True), expected, events_read)
    laps: dict[str, list[Lap]] = {entrant.name: [] for entrant in entrants}
    for _ in range(bench.rounds):
        for entrant in entrants:
            laps[entrant.name].append(_lap(entrant, sink_type(keeps=False), expected, events_read))

    speeds = {name: median(lap.events_per_cpu_second for lap in own) for name, own in laps.items()}
    walls = {name: median(lap.wall_seconds for lap in own) for name, own in laps.items()}
    ours = entrants[0].name
    print(f"{'':12}{'events/CPU s':>14}{'wall':>10}{'peak memory':>14}"
          f"{'Holdfast by CPU':>18}{'by wall':>10}{'CPU of the bench':>19}")
    for name, own in laps.items():
        print(f"{name:12}{speeds[name]:14,.0f}{walls[name]:8.2f} s"
              f"{megabytes(max(lap.peak_memory for lap in own)):>14}"
              f"{speeds[ours] / speeds[name]:16.1f} x{walls[name] / walls[ours]:8.1f} x"
              f"{median(lap.bench_cpu_seconds for lap in own):17.2f} s", flush=True)
