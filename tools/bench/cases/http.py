"""Plain lines over HTTP with gzip, and as bulk requests to a stand-in for Elasticsearch"""
from operator import itemgetter
from typing import Any

from bench import corpus, jobs, shipper
from bench.context import Bench
from bench.race import Entrant, race
from bench.sinks import HttpSink


def _race(bench: Bench, title: str, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    lines = corpus.repeat(bench.lines, bench.scaled(600_000))
    path = corpus.write(bench.folder / "plain.log", lines)
    where = "url" if ours["type"] == "http" else "hosts"
    entrants = [Entrant("Holdfast", lambda sink: shipper.racing_holdfast(bench, {
        "inputs": [jobs.file_input(path)], "outputs": [{**ours, where: f"http://{sink.address}"}],
    }), itemgetter("message"))]
    if bench.fluent_bit:
        entrants.append(Entrant("Fluent Bit", lambda sink: shipper.fluent_bit(bench, {
            "inputs": [shipper.fluent_bit_tail(path)],
            "outputs": [jobs.fluent_bit_output(sink, **theirs)],
        }), itemgetter("log")))
    print(title)
    race(bench, entrants, jobs.texts(lines), sink_type=HttpSink)


def run(bench: Bench) -> None:
    _race(bench, "JSON lines with gzip, each at its default level",
          {"type": "http", "compression": "gzip"},
          {"name": "http", "format": "json_lines", "compress": "gzip"})
    _race(bench, "Bulk requests, uncompressed", {"type": "elasticsearch", "compression_level": 0},
          {"name": "es", "suppress_type_name": True, "buffer_size": False})
