"""Days offline at ten lines a second, with the idle time skipped: what the spool takes"""
import os
import socket
import subprocess
from pathlib import Path

from bench import corpus, jobs, shipper
from bench.context import Bench, megabytes, show, wait_until

LINES_A_DAY = 864_000


def _allocated(path: Path) -> int:
    return path.stat().st_blocks * 512


def _first_seq(segment: Path) -> int:
    return int(segment.stem.split("-")[1])


def run(bench: Bench) -> None:
    lines = corpus.repeat(bench.lines, bench.scaled(3 * LINES_A_DAY))
    source = corpus.write(bench.folder / "source", lines)
    path = bench.folder / "app.log"
    path.touch()
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", bench.folder / "skip.so",
                    Path(__file__).parents[3] / "test/faults/fast_forward.c", "-lm"], check=True)
    env = {**os.environ, "LD_PRELOAD": str(bench.folder / "skip.so"), "FEED_FROM": str(source),
           "FEED_TO": str(path)}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = {"inputs": [jobs.file_input(path)],
                  "outputs": [jobs.tcp_output(f"127.0.0.1:{deaf.getsockname()[1]}")]}
        with shipper.holdfast(bench, config, env=env) as agent:
            def is_fed() -> bool:
                agent.check()
                return path.stat().st_size == source.stat().st_size
            wait_until(is_fed, "the last line", timeout=3600)
            wait_until(lambda: shipper.holdfast_status(bench, agent.folder)["outputs"][0]["waiting"]
                       == len(lines), "the backlog to be stored")
            show("peak memory", megabytes(agent.peak_memory()))
            sizes = {file: _allocated(file) for file in (agent.folder / "spool").iterdir()}

    show(f"{len(lines) / LINES_A_DAY:.1f} days: raw bytes per spool byte",
         f"{source.stat().st_size / sum(sizes.values()):.2f}")
    # What a longer outage adds: the newest two segments and the reserve are there only once.
    segments = sorted((file for file in sizes
                       if file.match("*.seg") or file.match("*-default.blocks")), key=_first_seq)
    if len(segments) > 2:
        raw = sum(len(line) + 1 for line in lines[:_first_seq(segments[-2]) - 1])
        show("the same without the newest two segments",
             f"{raw / sum(sizes[file] for file in segments[:-2]):.2f}")
