"""10,000 files with 100 active, and how the cost grows with files, rotations and line length."""
import resource
import shutil
import signal
import time
from pathlib import Path
from typing import Any

from bench import corpus, jobs, shipper
from bench.context import Bench, megabytes, show
from bench.sinks import Sink

ACTIVE_FILES = 100
ACTIVE_SECONDS = 10
QUIET_SECONDS = 20


def start(bench: Bench, logs: Path, sink: Sink, pattern: str = "*.log",
          **options: Any) -> shipper.Shipper:
    return shipper.holdfast(bench, {"inputs": [jobs.file_input(logs / pattern)],
                                    "outputs": [jobs.tcp_output(sink.address)]}, **options)


def make_files(bench: Bench, count: int, lines_each: int) -> Path:
    logs = bench.new_folder()
    for number in range(count):
        first = number * lines_each % (len(bench.lines) - lines_each)
        corpus.write(logs / f"{number}.log", bench.lines[first:first + lines_each])
    return logs


def follow(bench: Bench, count: int, descriptors: int) -> None:
    def limit_descriptors() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    name = f"{count:,} files, {descriptors:,} descriptors"
    logs = make_files(bench, count, 10)
    expected = count * 10
    with Sink(keeps=False) as sink, start(bench, logs, sink, preexec_fn=limit_descriptors) as agent:
        sink.wait_for(expected, agent)
        show(f"{name}: first reading", f"{agent.cpu_seconds():.2f} CPU s")

        time.sleep(2)
        cpu, written = agent.cpu_seconds(), agent.disk_bytes_written()
        for second in range(ACTIVE_SECONDS):
            for number in range(min(ACTIVE_FILES, count)):
                with (logs / f"{number}.log").open("ab") as file:
                    file.write(bench.lines[second * ACTIVE_FILES + number] + b"\n")
                expected += 1
            time.sleep(1)
        sink.wait_for(expected, agent)
        show(f"{name}: {ACTIVE_FILES} active",
             f"{(agent.cpu_seconds() - cpu) / ACTIVE_SECONDS:.2%} of a core, "
             f"{(agent.disk_bytes_written() - written) / ACTIVE_SECONDS / 1e3:.0f} KB/s to disk")

        cpu = agent.cpu_seconds()
        time.sleep(QUIET_SECONDS)
        show(f"{name}: quiet", f"{(agent.cpu_seconds() - cpu) / QUIET_SECONDS:.2%} of a core")
        show(f"{name}: peak memory", megabytes(agent.peak_memory()))
        if sink.count != expected:
            raise SystemExit(f"{sink.count:,} events came, not {expected:,}")


def rotate(bench: Bench, count: int, banner: list[bytes]) -> None:
    """By copytruncate into another folder, where only its content tells which log a copy is."""
    def lines(number: int, part: int) -> list[bytes]:
        return [b"%d %d " % (number, part) + line for line in bench.lines[number % 1000:][:10]]

    logs = bench.new_folder()
    (logs / "old").mkdir()
    for number in range(count):
        corpus.write(logs / f"{number}.log", banner + lines(number, 0))
    expected = count * (len(banner) + 10)
    with Sink(keeps=False) as sink, start(bench, logs, sink, pattern="**/*.log*") as agent:
        sink.wait_for(expected, agent)
        agent.process.send_signal(signal.SIGSTOP)
        cpu = agent.cpu_seconds()
        for number in range(count):
            shutil.copy(logs / f"{number}.log", logs / "old" / f"{number}.log.1")
            corpus.write(logs / f"{number}.log", banner + lines(number, 1))
        agent.process.send_signal(signal.SIGCONT)
        sink.wait_for(2 * expected, agent)
        show(f"{count:,} logs{' with one banner' if banner else ''} rotate at once",
             f"{agent.cpu_seconds() - cpu:.2f} CPU s")
        time.sleep(2)
        if sink.count != 2 * expected:
            raise SystemExit(f"{sink.count:,} events came, not {2 * expected:,}")


def read_long_lines(bench: Bench, length: int, count: int) -> None:
    logs = bench.new_folder()
    text = b" ".join(corpus.repeat(bench.lines, length // 20))
    corpus.write(logs / "long.log", [text[number:number + length] for number in range(count)])
    with Sink(keeps=False) as sink, start(bench, logs, sink) as agent:
        sink.wait_for(count, agent)
        show(f"{count} lines of {length:,} bytes",
             f"{agent.cpu_seconds():.2f} CPU s, {megabytes(agent.peak_memory())}")


def run(bench: Bench) -> None:
    most_descriptors = min(65_536, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    follow(bench, bench.scaled(1000), 1024)
    follow(bench, bench.scaled(10_000), 1024)
    follow(bench, bench.scaled(10_000), most_descriptors)
    for banner in ([b"#" * 1100] * count for count in (0, 1)):
        rotate(bench, bench.scaled(1000), banner)
        rotate(bench, bench.scaled(10_000), banner)
    for length in (80_000, 800_000, 8_000_000):
        read_long_lines(bench, length, bench.scaled(30))
