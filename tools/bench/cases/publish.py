"""Publishing through the library, from one thread and from four, into a spool without outputs"""
import json
import statistics
import subprocess
from pathlib import Path

from bench import corpus
from bench.context import Bench, show


def _publish(bench: Bench, lines: Path, threads: int, events: int, awaited: str) -> list[float]:
    """Seconds of wall time and of CPU time until all is on disk."""
    config = bench.new_folder() / "holdfast.yml"
    config.write_text(json.dumps({"spool": {"path": str(config.with_name("spool")),
                                            "retain": "1d"}}))
    printed = subprocess.check_output([bench.holdfast.with_name("publish"), config, lines,
                                       str(threads), str(events), awaited])
    stored = subprocess.check_output([bench.holdfast, "cat", "-c", config, "--count"])
    if int(stored) != events:
        raise SystemExit(f"{int(stored)} of {events} events were stored")
    return [float(word) for word in printed.split()]


def run(bench: Bench) -> None:
    lines = corpus.write(bench.folder / "lines.log", bench.lines)
    for awaited, title, quarter in (("last", "one flush at the end", 500_000),
                                    ("each", "a flush after each event", 1000)):
        events = 4 * bench.scaled(quarter)
        for threads in 1, 4:
            rounds = [_publish(bench, lines, threads, events, awaited) for _ in range(bench.rounds)]
            wall, cpu = (statistics.median(times[i] for times in rounds) for i in (0, 1))
            show(f"{threads} thread{'s' * (threads > 1)}, {title}",
                 f"{events / wall:,.0f} events/s, {events / cpu:,.0f} per CPU second")
