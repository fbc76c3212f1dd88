"""Memory with many outputs that fail, and with one line of control bytes to several"""
import contextlib
import socket
import time
from typing import Any

from bench import corpus, jobs, shipper
from bench.context import Bench, megabytes, show, wait_until
from bench.sinks import HttpSink, Sink

OUTPUTS = 64
FAILING_SECONDS = 10
LONG_LINE = 10 * 1024 * 1024


def _output(kind: str, address: str) -> dict[str, Any]:
    return jobs.http_output(address) if kind == "http" else jobs.tcp_output(address)


def _with_ids(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"id": f"out{number}", **output} for number, output in enumerate(outputs)]


def _fail(bench: Bench, kind: str, hangs: bool) -> None:
    lines = corpus.repeat(bench.lines, bench.scaled(240_000))
    folder = bench.new_folder()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if hangs:
            deaf.listen(4 * OUTPUTS)
        config = {"inputs": [jobs.file_input(corpus.write(folder / "app.log", lines))],
                  "outputs": _with_ids([_output(kind, f"127.0.0.1:{deaf.getsockname()[1]}")]
                                       * OUTPUTS)}
        with shipper.holdfast(bench, config, folder) as agent:
            agent.wait_for_log("is running")
            wait_until(lambda: shipper.holdfast_status(bench, folder)["outputs"][0]["waiting"]
                       == len(lines), "the backlog to be stored")
            time.sleep(FAILING_SECONDS)
            show(f"{OUTPUTS} {kind} outputs that {'hang' if hangs else 'are refused'}: peak memory",
                 megabytes(agent.peak_memory()))


def _send_long_line(bench: Bench, kind: str, count: int) -> None:
    folder = bench.new_folder()
    path = corpus.write(folder / "app.log", [b"\1" * (LONG_LINE - 1)])
    with contextlib.ExitStack() as stack:
        sinks = [stack.enter_context((HttpSink if kind == "http" else Sink)(keeps=False))
                 for _ in range(count)]
        config = {"inputs": [jobs.file_input(path)],
                  "outputs": _with_ids([_output(kind, sink.address) for sink in sinks])}
        with shipper.holdfast(bench, config, folder) as agent:
            for sink in sinks:
                sink.wait_for(1, agent)
            show(f"10 MiB of control bytes to {count} {kind}: peak memory",
                 megabytes(agent.peak_memory()))


def run(bench: Bench) -> None:
    for kind in ("tcp", "http"):
        for hangs in (False, True):
            _fail(bench, kind, hangs)
        for count in (1, 4):
            _send_long_line(bench, kind, count)
