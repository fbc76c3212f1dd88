"""Everything that could hold the agent up, at once, beside a healthy input and output."""
import contextlib
import json
import os
import resource
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Callable

from bench import corpus, jobs, shipper
from bench.context import Bench, free_port, show, wait_until
from bench.sinks import Sink, TimingSink

SLOW = r"^(\w+\s?)+$"
HARD_LINES = (b"a" * 35 + b"!\n") * 20_000
MARK = b"~"  # the healthy line
DESCRIPTORS = 1024
FLUSH_SECONDS = 1
SHUTDOWN_SECONDS = 5
PROBE_SECONDS = 20
REFUSED_LINES = 600_000  # as dead letters, more than their share of the spool


class HealthySink(TimingSink):
    """Passes over the agent's own events about gaps, which every output gets."""

    def take(self, stream: list[bytes], data: bytes, count: int) -> None:
        super().take(stream, data, data.count(MARK))


def stalls(folder: Path) -> dict[str, str]:
    """Slow names, users and syncs are stand-ins, preloaded into the agent."""
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", folder / "stall.so",
                    Path(__file__).parents[3] / "test/faults/stall.c"], check=True)
    return {"LD_PRELOAD": str(folder / "stall.so"), "STALL_FOLDER": str(folder)}


def full_pipe() -> tuple[int, int]:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    return reader, writer


def make_config(bench: Bench, healthy: Sink, rest: Sink, syslog_port: int) -> dict[str, Any]:
    folder = bench.folder
    (folder / "many").mkdir()
    for number in range(bench.scaled(10_000)):
        corpus.write(folder / "many" / f"{number}.log", bench.lines[:1])
    corpus.write(folder / "bulk.log", corpus.repeat(bench.lines, bench.scaled(7_000_000)))
    corpus.write(folder / "refused.log", corpus.repeat(bench.lines, REFUSED_LINES))
    grok = [{"grok": {"field": "message", "patterns": [SLOW]}}]
    return {
        "spool": {"retain": "1d", "max_size": "1GiB", "when_full": "drop_oldest",
                  "flush_interval": f"{FLUSH_SECONDS}s"},
        "shutdown_timeout": f"{SHUTDOWN_SECONDS}s",
        "inputs": [
            jobs.file_input(folder / "healthy.log", id="healthy", tag="healthy"),
            jobs.file_input(folder / "bulk.log", id="bulk", tag="bulk"),
            jobs.file_input(folder / "many/*.log", id="many", tag="bulk"),
            jobs.file_input(folder / "refused.log", id="refused", tag="refused"),
            jobs.file_input(folder / "exclude.log", id="exclude", exclude_lines=[SLOW]),
            jobs.file_input(folder / "grok.log", id="grok", processors=grok),
            {"type": "syslog", "id": "syslog", "protocol.tcp.host": f"127.0.0.1:{syslog_port}",
             "processors": grok}],
        "outputs": [
            {**jobs.tcp_output(healthy.address), "id": "healthy"},
            {**jobs.tcp_output(rest.address), "id": "rest"},
            {**jobs.tcp_output("one.slow.invalid:9"), "id": "one"},
            {**jobs.tcp_output("two.slow.invalid:9"), "id": "two"},
            {"type": "http", "id": "three", "hosts": ["three.slow.invalid:9"]},
            {"type": "file", "id": "refusing", "path": folder, "codec.format.string": "%{[none]}"},
            {"type": "file", "id": "mount", "path": folder, "filename": "hung"}],
        "routes": [{"match": "healthy", "to": ["healthy"]}, {"match": "bulk", "to": ["rest"]},
                   {"match": "refused", "to": ["refusing"]},
                   {"match": "**", "to": ["one", "two", "three", "mount"]}]}


def probe(bench: Bench, sink: TimingSink, command: Callable[..., list[str | Path]]) -> None:
    """Writes a healthy line and asks for the status, ten times a second."""
    written: list[float] = []
    answers = []
    with (bench.folder / "healthy.log").open("ab", buffering=0) as file:
        while not written or time.monotonic() < written[0] + PROBE_SECONDS:
            with (bench.folder / "refused.log").open("ab") as refused:
                refused.write(b"\n".join(bench.lines[:2000]) + b"\n")
            written.append(time.monotonic())
            file.write(MARK + b"\n")
            status = subprocess.check_output(command("status", "--json"))
            answers.append(time.monotonic() - written[-1])
            time.sleep(0.1)
    wait_until(lambda: sink.count == len(written), "the healthy lines", timeout=20)
    delay = max(arrival - write for write, arrival in zip(written, sink.arrivals))
    show("slowest `status`, the whole command", f"{max(answers) * 1000:.0f} ms")
    show("slowest healthy line, beyond flush_interval", f"{(delay - FLUSH_SECONDS) * 1000:.0f} ms")
    show("longest turn of the loop",
         f"{json.loads(status)['agent']['longest_turn_seconds'] * 1000:.0f} ms")


def run(bench: Bench) -> None:
    def command(*words: str) -> list[str | Path]:
        return [bench.holdfast, *words, "-c", folder / "holdfast.yml"]

    def limit_descriptors() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
        os.dup2(unread, 2)

    folder, port = bench.folder, free_port()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    healthy, rest = HealthySink(), Sink(keeps=False)
    with contextlib.ExitStack() as stack:
        reader, unread = full_pipe()
        for descriptor in reader, unread:
            stack.callback(os.close, descriptor)
        for sink in healthy, rest:
            stack.enter_context(sink)
        agent = stack.enter_context(shipper.holdfast(
            bench, make_config(bench, healthy, rest, port), folder, env=stalls(folder),
            preexec_fn=limit_descriptors))
        rest.wait_for(bench.scaled(10_000) + bench.scaled(7_000_000), agent)
        wait_until(lambda: shipper.holdfast_status(bench, folder)["spool"]["gap_count"],
                   "dead letters to be dropped")

        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                   for _ in range(1100)]
        clients[0].setblocking(False)
        clients[0].send(HARD_LINES)
        for name in "exclude.log", "grok.log":
            (folder / name).write_bytes(HARD_LINES)
        commands = [
            stack.enter_context(subprocess.Popen(command(*words), stdout=subprocess.DEVNULL))
            for words in (["replay", "--output", "rest", "--grep", "no such text"], ["repair"])]
        probe(bench, healthy, command)
        for name in "one.slow.invalid", "three.slow.invalid", "fdatasync", "getpwuid_r":
            if not (folder / name).exists():
                raise SystemExit(f"{name} never stalled")
        show("exit status of `replay --grep` and `repair`",
             ", ".join(str(process.wait()) for process in commands))

        started = time.monotonic()
        agent.process.terminate()
        status = agent.process.wait()
        show("stop, beyond shutdown_timeout",
             f"{(time.monotonic() - started - SHUTDOWN_SECONDS) * 1000:.0f} ms, status {status}")
