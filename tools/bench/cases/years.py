"""Seven years of simulated segments against a tenth of that, and the cost of a run from cron"""
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Any

from bench import corpus, jobs, shipper
from bench.context import Bench, megabytes, show, wait_until

SEGMENTS = 64_000  # of 8 MiB: 500 GiB
COMMITS = 200


def _archive(bench: Bench, folder: Path) -> Any:
    return next(each for each in shipper.holdfast_status(bench, folder)["spool"]["classes"]
                if each["name"] == "archive")


def _write(agent: shipper.Shipper, data: bytes) -> None:
    assert agent.process.stdin
    agent.process.stdin.write(data)
    agent.process.stdin.flush()


def _old_spool(bench: Bench, segments: int) -> None:
    folder = bench.new_folder()
    subprocess.run([bench.holdfast.with_name("simulate_years"), folder / "spool", str(segments)],
                   check=True)
    config = {"spool": {"max_size": "1024GiB", "flush_interval": "5ms",
                        "classes": {"archive": {"priority": 5, "retain": "2557d"}}},
              "inputs": [{"type": "stdin", "class": "archive"}]}
    name = f"{segments:,} segments"

    def start_up() -> float:
        with shipper.holdfast(bench, config, folder, stdin=subprocess.PIPE) as agent:
            agent.wait_for_log("is running")
            return time.monotonic() - agent.started
    show(f"{name}: start-up", f"{median(start_up() for _ in range(bench.rounds)) * 1000:.0f} ms")

    with shipper.holdfast(bench, config, folder, stdin=subprocess.PIPE) as agent:
        agent.wait_for_log("is running")
        cpu, written = agent.cpu_seconds(), agent.disk_bytes_written()
        for line in bench.lines[:COMMITS]:
            _write(agent, line + b"\n")
            time.sleep(0.03)
        show(f"{name}: a commit", f"{(agent.cpu_seconds() - cpu) / COMMITS * 1000:.2f} CPU ms, "
             f"{(agent.disk_bytes_written() - written) / COMMITS / 1000:.0f} KB")
        show(f"{name}: memory", megabytes(agent.memory()))

        lines = corpus.repeat(bench.lines, bench.scaled(3_000_000))
        before, cpu = _archive(bench, folder), agent.cpu_seconds()
        _write(agent, b"\n".join(lines) + b"\n")
        wait_until(lambda: _archive(bench, folder)["end_seq"] >= before["end_seq"] + len(lines),
                   "the flood")
        rolls = max(1, _archive(bench, folder)["segments"] - before["segments"])
        show(f"{name}: filling and rolling one more",
             f"{(agent.cpu_seconds() - cpu) / rolls * 1000:.0f} CPU ms")


def _cron(bench: Bench, runs: int) -> None:
    folder = bench.new_folder()
    subprocess.run([bench.holdfast, "keygen", "--sign", folder / "sign.key"],
                   stdout=subprocess.DEVNULL, check=True)
    config = {"spool": {"retain": "7d", "signing_key": folder / "sign.key"},
              "inputs": [jobs.file_input(folder / "app.log")]}
    for line in corpus.repeat(bench.lines, runs):
        with (folder / "app.log").open("ab") as log:
            log.write(line + b"\n")
        with shipper.holdfast(bench, config, folder, ("--once",)) as agent:
            if agent.process.wait() != 0:
                agent.check()
    size = sum(entry.stat().st_blocks * 512 for entry in os.scandir(folder / "spool")
               if entry.name != "reserve")
    show(f"{runs:,} signed runs of one line: a run takes", f"{size / runs / 1024:.1f} KiB")


def run(bench: Bench) -> None:
    for segments in (SEGMENTS // 10, SEGMENTS):
        _old_spool(bench, bench.scaled(segments))
    _cron(bench, bench.scaled(256))
