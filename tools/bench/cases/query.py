"""Searching and counting retained logs, and how much of the spool a time range reads"""
import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from bench import corpus, jobs, shipper
from bench.context import Bench, megabytes, show

HOURS = 20
BYTES_AN_HOUR = 50_000_000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    bytes_read: int


def _store(bench: Bench, lines: list[bytes], **settings: Any) -> Path:
    """Stores the lines once for each hour, and returns the spool."""
    path = bench.new_folder() / "app.log"
    hour = b"\n".join(lines) + b"\n"
    with path.open("wb") as file:
        for number in range(HOURS):
            file.write(hour.replace(b"<hour>", b"01T%02d:" % number))
    config = {"spool": {"retain": "3650d", "max_size": "64GiB"},
              "inputs": [jobs.file_input(path, **settings)]}
    with shipper.holdfast(bench, config, flags=("--once",)) as agent:
        if agent.process.wait() != 0:
            agent.check()
    path.unlink()
    return agent.folder / "spool"


def _cat(bench: Bench, spool: Path, flags: tuple[str, ...], expected: int) -> Cost:
    started = time.monotonic()
    with subprocess.Popen([bench.holdfast, "cat", "--spool", spool, "--json", *flags],
                          stdout=subprocess.PIPE) as cat:
        assert cat.stdout
        counted = sum(json.loads(line)["count"] for line in cat.stdout)
        os.waitid(os.P_PID, cat.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.monotonic() - started
        process = Path(f"/proc/{cat.pid}")
        cpu_ns = int((process / "schedstat").read_text().split()[0])
        bytes_read = int((process / "io").read_text().split()[1])
    if cat.returncode != 0 or counted != expected:
        raise SystemExit(f"cat {' '.join(flags)} counted {counted}, not {expected}")
    return Cost(seconds, cpu_ns / 1e9, bytes_read)


def _measure(bench: Bench, spool: Path, expected: int, *flags: str) -> None:
    costs = [_cat(bench, spool, flags, expected) for _ in range(bench.rounds)]
    seconds, cpu_seconds, bytes_read = (median(column) for column in zip(*costs))
    show("  " + " ".join(flags).removeprefix("--count "),
         f"{seconds:.2f} s, {cpu_seconds:.2f} s of CPU, {megabytes(bytes_read)} read")


def _an_hour_of(bench: Bench, name: str, lines: list[bytes]) -> list[bytes]:
    average = sum(map(len, lines)) / len(lines) + 1
    hour = corpus.repeat(lines, int(bench.scaled(BYTES_AN_HOUR) / average))
    show(name, f"{megabytes(HOURS * len(hour) * average)} in {HOURS * len(hour):,} events")
    return hour


def _plain(bench: Bench) -> None:
    hour = _an_hour_of(bench, "Plain lines", bench.lines)
    spool = _store(bench, hour, fields={"site": "pier-4"})
    everything = HOURS * len(hour)
    _measure(bench, spool, everything, "--count")
    _measure(bench, spool, everything, "--count", "--where", "fields.site = pier-4")
    _measure(bench, spool, 0, "--count", "--where", "log.level = error")
    _measure(bench, spool, HOURS * sum(b"ERROR" in line for line in hour),
             "--count", "--where", "message ~ ERROR")
    _measure(bench, spool, everything, "--count-by", "log.file.path")


def _parsed(bench: Bench) -> None:
    hour = _an_hour_of(bench, "Parsed JSON", [b'{"@timestamp":"2026-01-<hour>00:00Z",' + line[1:]
                                              for line in corpus.as_json(bench.lines)])
    spool = _store(bench, hour,
                   parsers=[{"ndjson": {"target": "", "overwrite_keys": True}}])
    everything = HOURS * len(hour)
    _measure(bench, spool, everything, "--count")
    _measure(bench, spool, HOURS * sum(b'"path":"/login"' in line for line in hour),
             "--count", "--where", "http.path = /login")
    _measure(bench, spool, 0, "--count", "--where", "http.status >= 500")
    _measure(bench, spool, everything, "--count-by", "level")
    _measure(bench, spool, len(hour), "--count", "--since", "2026-01-01T10:00",
             "--until", "2026-01-01T11:00")


def run(bench: Bench) -> None:
    _plain(bench)
    _parsed(bench)
