"""The logstash, forward, syslog and relp outputs, to stand-ins and to another Holdfast."""
import itertools
import json

import msgpack
import pytest

from harness.certificates import Authority
from harness.holdfast import Holdfast, append, messages, numbered
from harness.senders import ForwardClient, Listening, configure_tail, relp_frame
from harness.stream_receivers import (RECEIVERS, BeatsReceiver, ForwardReceiver, RelpReceiver,
                                      SyslogReceiver)

ACKNOWLEDGED = ["logstash", "forward", "relp"]
INPUT_FOR = {"logstash": "beats", "forward": "forward", "relp": "relp", "syslog": "syslog"}


def configure_json(holdfast, output, *records):
    configure_tail(holdfast, output, map(json.dumps, records),
                   parsers=[{"ndjson": {"overwrite_keys": True}}])


@pytest.fixture
def relay(tmp_path):
    (tmp_path / "relay").mkdir()
    with Holdfast(tmp_path / "relay") as instance:
        yield instance


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_ship_to_another_holdfast(holdfast, relay, http, protocol):
    server = Listening(relay, http, INPUT_FOR[protocol])
    lines = numbered(0, 5000) + ['é "quoted" \\ \t tab', "x" * 300_000]
    append(holdfast.folder / "app.log", lines)
    holdfast.run("ship", "app.log", "--to", f"{protocol}://{server.address}")
    http.wait_for(len(lines))
    assert http.messages == lines
    server.agent.stop()
    assert "closed a connection" not in server.agent.log


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_both_ends_prove_themselves_over_tls(holdfast, relay, http, tmp_path, protocol):
    authority = Authority(tmp_path)
    server = Listening(relay, http, INPUT_FOR[protocol], ssl={
        **authority.trust(authority.issue()), "client_authentication": "required"})
    untrusting = holdfast.spawn("ship", "--to", f"{protocol}+tls://{server.address}", __file__)
    untrusting.wait_for_log("certificate")
    configure_tail(holdfast, {"type": protocol, "id": "out", "hosts": [server.address],
                              "ssl": authority.trust(authority.issue("client"))}, numbered(0, 100))
    holdfast.run("check", "-c", holdfast.config, "--connect")
    holdfast.once()
    http.wait_for(100)
    assert http.messages == numbered(0, 100)


@pytest.mark.parametrize("protocol", ACKNOWLEDGED)
def test_a_relay_that_is_killed_again_and_again_loses_nothing(holdfast, relay, http, protocol):
    server = Listening(relay, http, INPUT_FOR[protocol])
    configure_tail(holdfast, {"type": protocol, "id": "out", "hosts": [server.address],
                              "bulk_max_size": 50, "backoff": {"init": "20ms", "max": "50ms"}},
                   numbered(0, 6000))
    sender = holdfast.spawn("run", "-c", holdfast.config, "--once")
    for count in 1, 2000, 4000:
        http.wait_for(count)
        server.agent.kill()
        server.agent = relay.start()
    sender.wait()
    http.wait_for_messages(numbered(0, 6000))
    assert http.first_deliveries == numbered(0, 6000)


@pytest.mark.parametrize("protocol", ACKNOWLEDGED)
def test_only_the_proper_acknowledgement_is_a_delivery(holdfast, protocol):
    wrong = {"logstash": b"2A\0\0\1\0", "forward": msgpack.packb({"ack": "other"}),
             "relp": relp_frame(99, b"rsp", b"200 OK")}[protocol]
    faults = iter([b"HTTP/1.1 200 OK\r\n\r\n", None, wrong, b""])
    with RECEIVERS[protocol]() as receiver:
        receiver.answer = lambda events, reply: next(faults, reply)
        configure_tail(holdfast, receiver.output(timeout="500ms"), ["only"])
        log = holdfast.once().stderr
    assert receiver.first_deliveries == ["only"] and len(receiver.connections) >= 5
    assert "bad reply" in log


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_an_event_over_the_receivers_limit_becomes_a_dead_letter(holdfast, protocol):
    with RECEIVERS[protocol]() as receiver:
        configure_tail(holdfast, receiver.output(max_message_bytes="1KiB"), ["a", "x" * 2000, "b"])
        holdfast.once(expect=None)
        receiver.wait_for(2)
        assert receiver.messages == ["a", "b"]
    assert "max_message_bytes" in holdfast.run("cat", "-c", holdfast.config, "--dead").stdout


@pytest.mark.parametrize("level, first_frame", [(0, b"2J"), (3, b"2C")])
def test_logstash_gets_version_and_metadata(holdfast, level, first_frame):
    with BeatsReceiver() as receiver:
        receiver.answer = lambda events, reply: b"2A\0\0\0\0" * 2 + reply
        configure_json(holdfast, receiver.output(compression_level=level, index="edge"),
                       {"message": "a"}, {"@version": "2", "@metadata": {"beat": "own"}})
        holdfast.once()
    plain, relayed = receiver.events
    assert receiver.units[0] == first_frame
    assert (plain["@version"], relayed["@version"]) == ("1", "2")
    assert plain["@metadata"] == {"_id": plain["event"]["id"], "beat": "edge", "type": "_doc",
                                  "version": holdfast.run("--version").stdout.split()[1]}
    assert relayed["@metadata"]["beat"] == "own"


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd"])
def test_forward_keeps_tag_time_and_types(holdfast, compression):
    record = {"message": "x" * 600, "big": 2**64 - 1, "real": 0.1, "list": [None, True, -5]}
    with ForwardReceiver() as receiver:
        configure_json(holdfast, receiver.output(compression=compression),
                       {"@timestamp": "2023-11-14T22:13:20.123456789Z", **record},
                       {"@timestamp": "1969-07-20T20:17:00Z"})
        holdfast.once()
    event, early = receiver.events
    assert {key: event[key] for key in record} == record
    assert (event["tag"], event["time"]) == ("app", (1700000000, 123456789))
    assert (early["time"], early["@timestamp"]) == ((0, 0), "1969-07-20T20:17:00.000Z")
    assert receiver.units[0].get("compressed", "none") == compression


def test_forward_relays_mixed_tags_in_order(holdfast):
    tags = list(itertools.islice(itertools.cycle("aab"), 300))
    with ForwardReceiver() as receiver:
        server = Listening(holdfast, receiver, "forward")
        with ForwardClient(server.port) as client:
            client.write(b"".join(msgpack.packb([tag, 1, {"message": line}])
                                  for tag, line in zip(tags, numbered(0, 300))))
        receiver.wait_for(300)
        server.agent.stop()
    assert [event["tag"] for event in receiver.events] == tags
    assert receiver.messages == numbered(0, 300)


def test_forward_without_acknowledgements(holdfast):
    with ForwardReceiver() as receiver:
        configure_tail(holdfast, receiver.output(require_ack=False), numbered(0, 10))
        holdfast.once()
        receiver.wait_for(10)
    assert receiver.messages == numbered(0, 10) and "chunk" not in receiver.units[0]


def test_forward_with_a_shared_key(holdfast, relay, http):
    login = {"shared_key": "right", "username": "ann", "password": "pw"}
    server = Listening(relay, http, "forward", **login)
    output = {"type": "forward", "id": "out", "hosts": [server.address]}
    configure_tail(holdfast, output, ["kept"])
    for settings, cause in [({}, "asks for a shared_key"),
                            ({**login, "shared_key": "other"}, "the shared key is wrong"),
                            ({**login, "password": "no"}, "password is wrong")]:
        configure_tail(holdfast, {**output, **settings}, [])
        agent = holdfast.start()
        agent.wait_for_log(cause)
        agent.stop()
    configure_tail(holdfast, {**output, **login}, [])
    holdfast.once()
    http.wait_for(1)
    assert http.messages == ["kept"]


@pytest.mark.parametrize("framing, text", [("rfc6587", "a\nb"), ("delimiter", "a#012b")])
def test_syslog_header_and_framing(holdfast, framing, text):
    with SyslogReceiver() as receiver:
        configure_json(holdfast, receiver.output(framing=framing, facility="local0"),
                       {"@timestamp": "2025-01-02T03:04:05.678Z", "message": "a\nb",
                        "log": {"level": "error"}, "host": {"name": "box"}}, {"no": "message"})
        holdfast.once()
        receiver.wait_for(2)
    first, second = receiver.events
    assert first == {"header": ["<131>1", "2025-01-02T03:04:05.678Z", "box", "app", "-", "-", "-"],
                     "message": text}
    assert json.loads(second["message"])["no"] == "message"


def test_relp_repeats_only_what_was_unanswered_and_sets_a_refused_event_aside(holdfast):
    hang_ups = iter([None])

    def answer(events, reply):
        if messages(events) == ["line 2"]:
            return reply.replace(b"200 OK", b"500 no")
        return next(hang_ups, reply) if messages(events) == ["line 9"] else reply

    with RelpReceiver() as receiver:
        receiver.answer = answer
        configure_tail(holdfast, receiver.output(), numbered(0, 10))
        holdfast.once(expect=None)
    assert receiver.messages == numbered(0, 2) + numbered(3, 10)
    assert receiver.units[-1] == b"close"
    assert "500 no" in holdfast.run("cat", "-c", holdfast.config, "--dead").stdout
