"""Ten lines a second, then none: disk writes, delay and memory"""
import itertools
import time
from typing import Any

from bench import jobs, shipper
from bench.context import Bench, megabytes, show
from bench.sinks import HttpSink, Sink, TimingSink

RATE = 10
SETTLING_SECONDS = 5


def _trickle(bench: Bench, sink: Sink, output: dict[str, Any]) -> list[float]:
    """Returns when each line was written."""
    seconds = bench.scaled(240)  # long enough for small blocks to be joined into a final one
    path, kind = bench.new_folder() / "trickle.log", output["type"]
    config = {"inputs": [jobs.file_input(path)], "outputs": [output]}
    with sink, path.open("ab", buffering=0) as file, shipper.holdfast(bench, config) as agent:
        agent.wait_for_log("is running")
        time.sleep(SETTLING_SECONDS)
        before, started, written = agent.disk_bytes_written(), time.monotonic(), []
        for number, line in zip(range(seconds * RATE), itertools.cycle(bench.lines)):
            time.sleep(max(0, started + number / RATE - time.monotonic()))
            written.append(time.monotonic())
            file.write(line + b"\n")
        sink.wait_for(len(written), agent)
        show(f"{kind}: written to disk at {RATE} lines a second",
             f"{(agent.disk_bytes_written() - before) / seconds / 1000:.1f} KB/s")
        show(f"{kind}: peak memory; now, without files' pages",
             f"{megabytes(agent.peak_memory())}; {megabytes(agent.private_memory())}")

        time.sleep(2 * SETTLING_SECONDS)
        before = agent.disk_bytes_written()
        time.sleep(seconds / 12)
        show(f"{kind}: written to disk in {seconds / 12:.0f} idle seconds",
             f"{agent.disk_bytes_written() - before} bytes")
    return written


def run(bench: Bench) -> None:
    tcp = TimingSink()
    written = _trickle(bench, tcp, jobs.tcp_output(tcp.address))
    delays = sorted(arrival - write for write, arrival in zip(written, tcp.arrivals))
    show("tcp: from write to delivery, 99th percentile",
         f"{delays[len(delays) * 99 // 100] * 1000:.0f} ms")
    http = HttpSink(keeps=False)
    _trickle(bench, http, jobs.http_output(http.address))
