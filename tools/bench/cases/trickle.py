"""Ten lines a second, then none: disk writes, delay and memory"""
import itertools
import time

from bench import jobs, shipper
from bench.context import Bench, megabytes, show
from bench.sinks import TimingSink

RATE = 10
SETTLING_SECONDS = 5


def run(bench: Bench) -> None:
    seconds = bench.scaled(240)  # long enough for small blocks to be joined into a final one
    path = bench.folder / "trickle.log"
    path.touch()
    sink = TimingSink()
    config = {"inputs": [jobs.file_input(path)], "outputs": [jobs.tcp_output(sink.address)]}
    with sink, shipper.holdfast(bench, config) as agent, path.open("ab", buffering=0) as file:
        agent.wait_for_log("is running")
        time.sleep(SETTLING_SECONDS)
        before, started, written = agent.disk_bytes_written(), time.monotonic(), []
        for number, line in zip(range(seconds * RATE), itertools.cycle(bench.lines)):
            time.sleep(max(0, started + number / RATE - time.monotonic()))
            written.append(time.monotonic())
            file.write(line + b"\n")
        sink.wait_for(len(written), agent)
        show(f"written to disk at {RATE} lines a second",
             f"{(agent.disk_bytes_written() - before) / seconds / 1000:.1f} KB/s")
        delays = sorted(arrival - write for write, arrival in zip(written, sink.arrivals))
        show("from write to delivery, 99th percentile",
             f"{delays[len(delays) * 99 // 100] * 1000:.0f} ms")
        show("peak memory", megabytes(agent.peak_memory()))

        time.sleep(2 * SETTLING_SECONDS)
        before = agent.disk_bytes_written()
        time.sleep(seconds / 12)
        show(f"written to disk in {seconds / 12:.0f} idle seconds",
             f"{agent.disk_bytes_written() - before} bytes")
