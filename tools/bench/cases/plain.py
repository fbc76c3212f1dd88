"""Plain lines from a file to JSON lines over TCP"""
from operator import itemgetter

from bench import corpus, jobs, shipper
from bench.context import Bench
from bench.race import Entrant, race


def _race(bench: Bench, count: int, peers: list[Entrant]) -> None:
    lines = corpus.repeat(bench.lines, bench.scaled(count))
    path = corpus.write(bench.folder / "plain.log", lines)
    ours = Entrant("Holdfast", lambda sink: shipper.racing_holdfast(bench, {
        "inputs": [jobs.file_input(path)], "outputs": [jobs.tcp_output(sink.address)],
    }), itemgetter("message"))
    print(f"{len(lines):,} lines")
    race(bench, [ours, *peers], jobs.texts(lines))


def run(bench: Bench) -> None:
    path = bench.folder / "plain.log"
    fluent_bit = Entrant("Fluent Bit", lambda sink: shipper.fluent_bit(bench, {
        "inputs": [shipper.fluent_bit_tail(path)], "outputs": [jobs.fluent_bit_output(sink)],
    }), itemgetter("log"))
    rsyslog = Entrant("rsyslog", lambda sink: shipper.rsyslog(bench, path, sink.port),
                      itemgetter("message"))
    syslog_ng = Entrant("syslog-ng", lambda sink: shipper.syslog_ng(bench, path, sink.port),
                        itemgetter("message"))
    _race(bench, 2_400_000, [fluent_bit] if bench.fluent_bit else [])
    # Fewer lines for the slower ones.
    _race(bench, 480_000, [entrant for entrant, program in (
        (rsyslog, bench.rsyslog), (syslog_ng, bench.syslog_ng)) if program])
