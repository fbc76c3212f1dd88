"""Access logs through the nginx module, beside Fluent Bit with a pattern that finds less"""
from typing import Any

from bench import jobs, shipper
from bench.cases.pattern import rivals, write_requests
from bench.context import Bench
from bench.race import Entrant, race


def essence(event: Any) -> tuple[str, ...]:
    http = event["http"]
    return (event["source"]["ip"], http["request"]["method"], event["url"]["original"],
            str(http["response"]["status_code"]), str(http["response"]["body"]["bytes"]),
            http["request"]["referrer"], event["user_agent"]["original"])


def run(bench: Bench) -> None:
    path, expected = write_requests(bench)
    entrants = [Entrant("Holdfast", lambda sink: shipper.racing_holdfast(bench, {
        "modules": [{"module": "nginx", "access.var.paths": [path], "error.enabled": False}],
        "outputs": [jobs.tcp_output(sink.address)],
    }), essence)]
    race(bench, entrants + rivals(bench, path), expected)
