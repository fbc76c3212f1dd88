"""Which id a relay with trust_ids passes on."""
import pytest

from harness.admin import wait_for_output
from harness.elasticsearch import Elasticsearch
from harness.holdfast import Holdfast, numbered
from harness.outputs import deliver, records_input
from harness.ports import free_port


def start_relay(relay, protocol, output, **sections):
    """Returns the output of a sender to it."""
    address = f"127.0.0.1:{free_port()}"
    relay.configure(inputs=[{"type": protocol, "host": address, "trust_ids": True}],
                    outputs=[output], **sections)
    relay.start()
    return {"type": "logstash" if protocol == "beats" else protocol, "hosts": [address]}


@pytest.fixture
def relays(tmp_path):
    for name in "first", "second":
        (tmp_path / name).mkdir()
    with Holdfast(tmp_path / "first") as first, Holdfast(tmp_path / "second") as second:
        yield first, second


@pytest.mark.parametrize("protocol", ["forward", "http", "beats"])
def test_the_senders_id_outranks_an_applications(holdfast, relays, protocol):
    own = [{"event": {"id": "a"}}, {"event": {"id": 7}}, {"event": "login"}, {"event.id": "a"}, {}]
    records = [{"message": line, **own[n % len(own)]} for n, line in enumerate(numbered(0, 30))]
    with Elasticsearch() as cluster:
        output = start_relay(relays[0], protocol, cluster.output())
        holdfast.configure(inputs=[records_input(holdfast, records)], outputs=[output],
                           spool={"retain": "1d"})
        holdfast.once()
        wait_for_output(relays[0], waiting=0, delivered=30)
    assert cluster.each("_id") == {
        event["message"]: event.get("holdfast_id") or event["event"]["id"]
        for event in holdfast.stored()}
    assert len(cluster.documents) == 30


def test_pieces_of_one_event_pass_a_second_relay(holdfast, relays):
    records = [{"message": "m", "body": "x" * 600_000, "event": {"id": "a"}}]
    with Elasticsearch() as cluster:
        output = start_relay(relays[0], "forward", cluster.output())
        output = start_relay(relays[1], "forward", output, spool={"max_size": "4MiB"})
        deliver(holdfast, output, records_input(holdfast, records))
        wait_for_output(relays[0], waiting=0, delivered=3)
    assert "".join(piece["body"] for piece in cluster.documents.values()) == records[0]["body"]
