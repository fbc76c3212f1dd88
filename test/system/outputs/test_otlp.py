"""The otlp output against a stand-in. test/interop has Fluent Bit as the receiver."""
import struct

import pytest

from harness.converting import classic, install
from harness.holdfast import append, numbered
from harness.outputs import dead_letters, deliver, in_turn, lines_input, records_input
from harness.protobuf import any_value, fields, pairs
from harness.receivers import HttpReceiver, Reply

LINES = numbered(0, 6)


def sized(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


class Collector(HttpReceiver):
    def __init__(self):
        super().__init__()
        self.respond = self.serve
        self.records = []

    def output(self, **settings):
        return super().output(type="otlp", **settings)

    def serve(self, request):
        assert request.path == "/v1/logs"
        assert request.headers["Content-Type"] == "application/x-protobuf"
        for group in map(fields, fields(request.body)[1]):
            resource = pairs(fields(group[1][0])[1])
            self.records += [{**record, "resource": resource, "attributes": pairs(record[6]),
                              "message": any_value(record[5][0]) if record[5] else None}
                             for record in map(fields, fields(group[2][0])[2])]
        return Reply(keeps_events=False)

    @property
    def messages(self):
        return [record["message"] for record in self.records]


@pytest.fixture
def collector():
    with Collector() as instance:
        yield instance


def test_lines_of_any_length_and_bytes_become_records(holdfast, collector):
    lines = ["x" * length for length in (1, 125, 126, 127, 128, 16383, 16384)]
    path = lines_input(holdfast, lines)["paths"][0]
    with open(path, "ab") as file:
        file.write(b"caf\xe9\n")
    holdfast.run("ship", path, "--to", f"otlp://{collector.address}")
    assert collector.messages == lines + ["caf\ufffd"]
    first = collector.records[0]
    assert first["resource"]["service.name"] == "holdfast"
    assert first["attributes"]["log.file.path"] == str(path)
    assert "event.id" in first["attributes"]


def test_fields_keep_their_types(holdfast, collector):
    kept = {"int": -7, "real": 1.5, "yes": True, "nothing": None, "list": [1, {"a": "b"}],
            "empty": {}}
    record = {"@timestamp": "2026-01-02T03:04:05.000000006Z", "message": "m", **kept,
              "huge": 2**64 + 1, "log": {"level": "WARN"}, "trace": {"id": "ab" * 16},
              "span": {"id": "not sixteen hex!"}}
    deliver(holdfast, collector.output(resource={"service.name": "pump", "site": 4}),
            records_input(holdfast, [record]))
    [got] = collector.records
    assert {**kept, "huge": str(2**64 + 1)}.items() <= got["attributes"].items()
    assert got[1] == [struct.pack("<Q", 1767323045000000006)]
    assert (got[2], got[3], got[9], got.get(10)) == ([13], [b"WARN"], [b"\xab" * 16], None)
    assert {"service.name": "pump", "site": 4}.items() <= got["resource"].items()


def test_a_syslog_severity_stands_in_for_the_level(holdfast, collector):
    records = [{"log": {"syslog": {"severity": {"code": code}}}} for code in (3, 8, -1)]
    deliver(holdfast, collector.output(), records_input(holdfast, records))
    assert [record.get(2) for record in collector.records] == [[17], None, None]


def test_awkward_shapes_lose_nothing(holdfast, collector):
    deep = "bottom"
    for _ in range(60):
        deep = [deep]
    records = [{"a.b": 1, "a": {"b": 2}, "host": {"name": "one"}},
               {"deep": deep, "host": {"name": "two"}}]
    deliver(holdfast, collector.output(), records_input(holdfast, records))
    clash, nested = collector.records
    assert (clash["attributes"]["a.b"], clash["attributes"]["a"]) == (1, {"b": 2})
    assert "'" + "[" * 36 + '"bottom"' in str(nested["attributes"]["deep"])
    assert [record["resource"]["host.name"] for record in collector.records] == ["one", "two"]


@pytest.mark.parametrize("reply, words", [
    (Reply(200, b"<html>Log in</html>", keeps_events=False), "captive portal"),
    (Reply(200, b"hi", keeps_events=False), "not the expected reply"),
    (Reply(503, b"\x08\x0e" + sized(2, b"queue is full")), "HTTP 503: queue is full"),
])
def test_other_replies_are_no_delivery(holdfast, collector, reply, words):
    collector.respond = in_turn(reply, then=collector.serve)
    log = deliver(holdfast, collector.output(), lines_input(holdfast, LINES)).stderr
    assert collector.messages == LINES and words in log


@pytest.mark.parametrize("rejected, letters", [(0, 0), (1, len(LINES))])
def test_a_partial_success_is_not_sent_again_and_not_lost(holdfast, collector, rejected, letters):
    partial = sized(1, bytes([8, rejected]) + sized(2, b"too many attributes"))
    collector.respond = lambda request: Reply(200, partial, keeps_events=False)
    log = deliver(holdfast, collector.output(), lines_input(holdfast, LINES)).stderr
    assert len(collector.requests) == 1 and "too many attributes" in log
    assert len(dead_letters(holdfast)) == letters


def test_fluent_bits_output_sends_the_line_as_the_body_or_else_the_record(holdfast, collector):
    host, port = collector.address.split(":")
    install(holdfast, classic("INPUT; Name tail; Path app.log; Read_from_Head On; Parser json",
                              f"OUTPUT; Name opentelemetry; Match *; Host {host}; Port {port}"))
    append(holdfast.folder / "app.log", ["plain", '{"message": "m", "a": 1}', '{"a": "b"}'])
    holdfast.once()
    assert collector.messages == ["plain", "m", {"a": "b"}]
    assert [record["attributes"] for record in collector.records] == [{}] * 3
