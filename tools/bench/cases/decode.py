"""JSON lines decoded, a field added, and one in ten filtered out"""
import json
from operator import itemgetter

from bench import corpus, jobs, shipper
from bench.context import Bench
from bench.race import Entrant, race


def run(bench: Bench) -> None:
    documents = corpus.as_json(bench.lines)
    lines = corpus.repeat(documents, bench.scaled(2_000_000))
    path = corpus.write(bench.folder / "json.log", lines)
    essence = itemgetter("site", "level", "request", "message")
    kept = {line: essence({**event, "site": "pier-4"}) for line in documents
            if (event := json.loads(line))["level"] != "debug"}

    entrants = [Entrant("Holdfast", lambda sink: shipper.racing_holdfast(bench, {
        "inputs": [jobs.file_input(path, parsers=[{"ndjson": {"target": ""}}])],
        "processors": [{"add_fields": {"target": "", "fields": {"site": "pier-4"}}},
                       {"drop_event": {"when": {"equals": {"level": "debug"}}}}],
        "outputs": [jobs.tcp_output(sink.address)],
    }), essence)]
    if bench.fluent_bit:
        entrants.append(Entrant("Fluent Bit", lambda sink: shipper.fluent_bit(bench, {
            "inputs": [shipper.fluent_bit_tail(path, parser="json")],
            "filters": [{"name": "record_modifier", "match": "*", "record": "site pier-4"},
                        {"name": "grep", "match": "*", "exclude": "level ^debug$"}],
            "outputs": [jobs.fluent_bit_output(sink)],
        }, parsers=({"name": "json", "format": "json"},)), essence))
    race(bench, entrants, [kept[line] for line in lines if line in kept], len(lines))
