import gzip
import hashlib
import socket
import struct

import msgpack
import zstandard

from harness.holdfast import messages
from harness.senders import ForwardClient, Listening

TIME = "2023-11-14T22:13:20.500Z"


def event_time(seconds=1700000000, nanos=500_000_000):
    return msgpack.ExtType(0, struct.pack(">II", seconds, nanos))


def entry(text):
    return [event_time(), {"message": text}]


def packed(*texts):
    return b"".join(msgpack.packb(entry(text)) for text in texts)


def test_every_mode_is_read_and_acknowledged(holdfast, http):
    server = Listening(holdfast, http, "forward")
    modes = [
        ([*entry("a")], {}),
        ([[entry("b"), entry("c")]], {}),
        ([packed("d", "e")], {"compressed": "text"}),
        ([gzip.compress(packed("f")) + gzip.compress(packed("g"))], {"compressed": "gzip"}),
        ([zstandard.compress(packed("h"))], {"compressed": "zstd"}),
        ([[]], {}),
    ]
    with ForwardClient(server.port) as client:
        for number, (body, options) in enumerate(modes):
            client.write(msgpack.packb(["app", *body, {"chunk": f"{number}\n", **options}]))
            assert client.read() == {"ack": f"{number}\n"}
        client.write(msgpack.packb(None) + msgpack.packb(["app", *entry("i")])
                     + msgpack.packb(["app", packed("j"), None], use_bin_type=False))
    http.wait_for(10)
    assert "".join(http.messages) == "abcdefghij"
    assert {event["@timestamp"] for event in http.events} == {TIME}


def test_the_senders_tag_is_the_events_tag(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "forward")
    with ForwardClient(server.port) as client:
        client.write(b"".join(msgpack.packb([tag, *entry(tag)]) for tag in ["a.x", "b", "a.y"]))
        client.deliver(["last"])
    assert messages(holdfast.stored("--tag", "a.*")) == ["a.x", "a.y"]


def test_fluent_bits_metadata_and_group_markers(holdfast, http):
    server = Listening(holdfast, http, "forward", processors=[
        {"copy_fields": {"fields": [{"from": "@metadata.fluent.k", "to": "k"}]}}])
    with ForwardClient(server.port) as client:
        client.write(msgpack.packb(["app", [
            [[event_time(2**32 - 1, 0), {}], {"resource": {}}],
            [[event_time(), {"k": 1}], {"log": "in a group"}],
            [[event_time(2**32 - 2, 0), {}], {}]], {"fluent_signal": 0}]))
        client.write(msgpack.packb(["app", *entry("single"), {"metadata": {"k": 2}}]))
    http.wait_for(2)
    assert [(event["@timestamp"], event["k"]) for event in http.events] == [(TIME, 1), (TIME, 2)]


def test_times_and_records_as_libraries_send_them(holdfast, http):
    server = Listening(holdfast, http, "forward")
    with ForwardClient(server.port) as client:
        client.write(msgpack.packb(["app", [
            [1700000000, "not a map"], [1700000000.5, {1: b"bytes"}], [1700000000500, {}],
            [0, {"n": 2**64 - 1}]]]))
    http.wait_for(4)
    text, keyed, in_ms, now = http.events
    assert (text["@timestamp"], text["message"]) == ("2023-11-14T22:13:20.000Z", "not a map")
    assert (keyed["@timestamp"], keyed["1"], in_ms["@timestamp"]) == (TIME, "bytes", TIME)
    assert now["@timestamp"] > TIME and now["n"] == 2**64 - 1


def test_a_message_with_a_bad_part_is_refused_whole(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "forward", max_inflated_size="64KiB")
    deep = {}
    for _ in range(100):
        deep = {"in": deep}
    for body, options, cause in [
            ([entry("good"), [0, deep]], {}, "deeper than 100"),
            ([entry("good"), "no pair"], {}, "not an array of a time and a record"),
            ([entry("good"), ["noon", {}]], {}, "neither seconds nor"),
            (packed("good", "cut")[:-1], {}, "cut short"),
            (gzip.compress(packed("x" * 100_000)), {"compressed": "gzip"}, "max_inflated_size"),
            (packed("good"), {"compressed": "lz4"}, "not gzip, zstd or text"),
            (packed("good"), {"fluent_signal": 1}, "only logs")]:
        with ForwardClient(server.port) as client:
            client.write(msgpack.packb(["app", body, {"chunk": "c", **options}]))
            assert client.until_closed() == b""
        assert cause in server.status()["connections"]["last_error"]
    server.agent.stop()
    assert holdfast.stored() == []


def test_a_long_record_is_refused_only_if_it_has_no_text_to_cut(holdfast, http):
    server = Listening(holdfast, http, "forward", spool={"max_size": "4MiB"})
    with ForwardClient(server.port) as client:
        client.write(msgpack.packb(["app", [entry("good"), [0, {"list": ["x" * 1000] * 600}]]]))
        assert client.until_closed() == b""
    server.agent.wait_for_log("no one long text to cut")
    with ForwardClient(server.port) as client:
        client.write(msgpack.packb(["app", event_time(), {"n": 1, "log": "x" * 600_000}]))
    http.wait_for(3)
    assert "".join(event["log"] for event in http.events) == "x" * 600_000
    assert [(event["@timestamp"], event["n"], event["tags"][0]) for event in http.events] == [
        (TIME, 1, "split")] * 3


def test_messages_in_json_are_acknowledged_in_json(holdfast, http):
    server = Listening(holdfast, http, "forward", max_message_size="1KiB")
    with ForwardClient(server.port) as client:
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in rb'["app", 1700000000.5, {"message": "]\"\\"}]' + b"\r\n":
            client.write(bytes([byte]))
        client.write(b'["app", [[1700000000.5, {"message": "b"}]]]'
                     b'["app", [[1700000000.5, {"message": "c"}]], {"chunk": "id"}]{}')
        assert client.until_closed() == b'{"ack":"id"}'
    for data, cause in (b"[" * 2000, "max_message_size"), (b'["app", 0, {]]', "not JSON"):
        with ForwardClient(server.port) as client:
            client.write(data)
            assert client.until_closed() == b""
        assert cause in server.status()["connections"]["last_error"]
    http.wait_for(3)
    assert http.messages == [']"\\', "b", "c"]
    assert {event["@timestamp"] for event in http.events} == {TIME}


def test_a_heartbeat_over_udp_is_answered(holdfast, http):
    server = Listening(holdfast, http, "forward", udp_heartbeat=True)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        for datagram in b"other", b"\0":
            client.sendto(datagram, ("127.0.0.1", server.port))
        assert client.recv(16) == b"\0"
    server.agent.stop()


def digest(*parts):
    return hashlib.sha512(b"".join(parts)).hexdigest()


def shake_hands(client, key, password):
    _, options = client.read()
    client.write(msgpack.packb(["PING", "me", "salt", digest(b"saltme", options["nonce"], key),
                                "ann", digest(options["auth"], b"ann", password)]))
    return client.read(), options["nonce"]


def test_only_a_sender_with_the_key_and_the_password_is_heard(holdfast, http):
    server = Listening(holdfast, http, "forward", shared_key="s3cret", self_hostname="relay",
                       username="ann", password="w0rd")
    for key, password, cause in (b"guess", b"w0rd", "key"), (b"s3cret", b"guess", "password"):
        with ForwardClient(server.port) as client:
            pong, _ = shake_hands(client, key, password)
            assert pong[:2] == ["PONG", False] and cause in pong[2]
            assert client.until_closed() == b""
    with ForwardClient(server.port) as client:
        client.send(["no handshake"])
        assert (client.read()[0], client.read()[:2]) == ("HELO", ["PONG", False])
    with ForwardClient(server.port) as client:
        client.write(b'["app", 0, {"message": "no handshake, in JSON"}]')
        assert (client.read()[0], client.read()[:2]) == ("HELO", ["PONG", False])
    with ForwardClient(server.port) as client:
        pong, nonce = shake_hands(client, b"s3cret", b"w0rd")
        assert pong == ["PONG", True, "", "relay", digest(b"saltrelay", nonce, b"s3cret")]
        client.deliver(["welcome"])
    http.wait_for(1)
    assert http.messages == ["welcome"]
    printed = holdfast.run("check", "-c", holdfast.config, "--print").stdout
    assert "s3cret" not in server.agent.log + printed
