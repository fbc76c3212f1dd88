"""Access logs parsed into fields by one pattern, with their times"""
import re
from operator import itemgetter
from pathlib import Path
from typing import Any

from bench import corpus, jobs, shipper
from bench.context import Bench
from bench.race import Entrant, race

PATTERN = (r'^(?<client>[^ ]*) [^ ]* (?<user>[^ ]*) \[(?<time>[^\]]*)\] "(?<method>\S+) '
           r'(?<path>[^ ]*) [^"]*" (?<code>[^ ]*) (?<size>[^ ]*) "(?<referer>[^"]*)" '
           r'"(?<agent>[^"]*)"$')
essence = itemgetter("client", "method", "path", "code", "size", "referer", "agent")


def write_requests(bench: Bench) -> tuple[Path, list[Any]]:
    """The log, and the essence of each of its lines."""
    requests = corpus.access_log()
    lines = corpus.repeat(requests, bench.scaled(600_000))
    parsed = {line: essence(match.groupdict()) for line in requests
              if (match := re.match(PATTERN.replace("(?<", "(?P<"), line.decode()))}
    return corpus.write(bench.folder / "access.log", lines), [parsed[line] for line in lines]


def rivals(bench: Bench, path: Path) -> list[Entrant]:
    if not bench.fluent_bit:
        return []
    return [Entrant("Fluent Bit", lambda sink: shipper.fluent_bit(bench, {
        "inputs": [shipper.fluent_bit_tail(path, parser="access")],
        "outputs": [jobs.fluent_bit_output(sink)],
    }, parsers=({"name": "access", "format": "regex", "regex": PATTERN, "time_key": "time",
                 "time_format": "%d/%b/%Y:%H:%M:%S %z"},)), essence)]


def run(bench: Bench) -> None:
    path, expected = write_requests(bench)
    entrants = [Entrant("Holdfast", lambda sink: shipper.racing_holdfast(bench, {
        "inputs": [jobs.file_input(path)],
        "processors": [{"grok": {"patterns": [PATTERN]}},
                       {"timestamp": {"field": "time", "layouts": ["%d/%b/%Y:%H:%M:%S %z"]}},
                       {"drop_fields": {"fields": ["message", "time"]}}],
        "outputs": [jobs.tcp_output(sink.address)],
    }), essence)]
    race(bench, entrants + rivals(bench, path), expected)
