"""Who a sender is, what it may say, and what bad input gets."""
import hashlib
import ssl

import pytest

from harness.certificates import Authority
from harness.holdfast import append, messages
from harness.proxy import Fault, FaultProxy
from harness.relay import (ANSWER, GAP, LIFE, PIECE, REFUSAL, RawSender, input_status, lines_of,
                           packed, piece, received, sized, wait_for_lines)

WRITER = b"0123456789"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def centre(fleet, authority):
    node = fleet.receiver(ssl=authority.trust(authority.issue()), relays=["hub"])
    node.running = node.start()
    return node


@pytest.fixture
def connect(fleet, centre, authority):
    return lambda name: fleet.enter_context(
        RawSender(centre, authority.client_context(authority.issue(name, None))))


def greeted(connect, name):
    sender = connect(name)
    sender.greet(name)
    return sender


def test_a_certificate_outranks_a_name(centre, connect):
    greeted(connect, "a").store(["of a"], 1, WRITER)
    other = connect("b")
    assert other.greet("a") == ("b", [])
    other.store(["of b"], 1, WRITER)
    assert (lines_of(centre, "a"), lines_of(centre, "b")) == (["of a"], ["of b"])
    assert connect("a").greet("b") == ("a", [(WRITER, 1, 2)])


def test_only_a_listed_relay_speaks_for_others(centre, connect):
    greeted(connect, "b").store(["claimed"], 1, b"b" * 10, source=("a", WRITER, 1))
    greeted(connect, "hub").store(["passed on"], 1, b"h" * 10, source=("a", WRITER, 2))
    greeted(connect, "a").store(["one", "passed on", "three"], 1, WRITER)
    assert lines_of(centre, "b") == ["claimed"]
    assert lines_of(centre, "a") == ["passed on", "one", "three"]
    centre.running.wait_for_log("b passes on the events of other devices")


@pytest.mark.parametrize("kind, body, reason", [
    (PIECE, packed(piece(["x"], 1, WRITER, device="a")), b"only the name in its"),
    (LIFE, sized("a") + b"\0\0\0", b"not among the receiver's `relays`"),
    (GAP, sized("a") + sized("default") + b"\1\1", b"not among the receiver's `relays`"),
], ids=["piece", "life", "gap"])
def test_a_device_cannot_name_another(centre, connect, kind, body, reason):
    sender = greeted(connect, "b")
    sender.send(kind, body)
    reply = sender.read()
    assert reply[0] == REFUSAL and reason in reply[1]
    assert input_status(centre)["known_devices"] == 1


@pytest.mark.parametrize("fields", [
    {"device": {"id": "a"}}, {"device.id": "a"}, {"device": "a"}, {"device": {"id": {"x": "a"}}},
    {"device": {"id": "b"}, "device.id": "a"},
    [("device", {"id": "b"}), ("device", {"id": "a"})],
    {"device": [("id", "b"), ("id", "a")]},
    {"device": {"id": "b"}, "n": b"\x04" + sized('1,"device":{"id":"a"}')},
])
def test_fields_cannot_forge_the_device(centre, connect, fields):
    greeted(connect, "b").store(["x"], 1, WRITER, fields=fields)
    event, = received(centre)
    assert event["device"] == {"id": "b"} and "device.id" not in event
    assert "a" in str(event.get("_conflicts") or event["n"])


def test_a_decoded_message_cannot_forge_the_device(fleet):
    centre = fleet.receiver(processors=[{"decode_json_fields": {
        "fields": ["message"], "target": "", "overwrite_keys": True}}])
    centre.start()
    fleet.device("dev", centre, ['{"device":{"id":"boss","kind":"pump"}}']).once()
    assert received(centre)[0]["device"] == {"id": "dev", "kind": "pump"}


def test_a_reload_shuts_out_one_certificate(fleet, centre, authority):
    devices, identities = {}, {name: authority.issue(name, None) for name in ("kept", "stolen")}
    for name, identity in identities.items():
        devices[name] = fleet.device(name, centre, ["before"],
                                     output={"ssl": authority.trust(identity)})
        devices[name].running = devices[name].start()
        wait_for_lines(centre, name, ["before"])
    der = ssl.PEM_cert_to_DER_cert(identities["stolen"].certificate.read_text())
    centre.listen(ssl={**authority.trust(authority.issue()),
                       "revoked": [hashlib.sha256(der).hexdigest()]})
    centre.running.reload()
    for device in devices.values():
        append(device.log, ["after"])
    wait_for_lines(centre, "kept", ["before", "after"])
    devices["stolen"].running.wait_for_log("revoked")
    assert lines_of(centre, "stolen") == ["before"]


def test_a_session_is_resumed_after_a_cut(fleet, centre, authority):
    sizes = []

    def plan():
        sizes.append(device.output_status("up")["received_bytes"])
        return Fault(reset_after=4000)

    lines = [hashlib.sha256(bytes([n])).hexdigest() for n in range(250)]
    with FaultProxy(centre, plan) as proxy:
        device = fleet.device("name", proxy, lines, output={
            "bulk_max_size": 20, "ssl": authority.trust(authority.issue("certified", None))})
        device.start()
        wait_for_lines(centre, "certified", lines)
    assert sizes[2] - sizes[1] < (sizes[1] - sizes[0]) / 2


def test_optional_certificates_are_refused(fleet, authority):
    centre = fleet.receiver(ssl={**authority.trust(authority.issue()),
                                 "client_authentication": "optional"})
    assert "take any device's name" in centre.run("check", "-c", centre.config, expect=2).stderr


GOOD = piece(["x"], 1, WRITER)


@pytest.mark.parametrize("kind, body, reason", [
    (PIECE, b"\x08 no zstd", b"not a zstd frame"),
    (PIECE, packed(bytes(30 << 20)), b"holds more than"),
    (PIECE, packed(GOOD[:-1]), b"malformed"),
    (PIECE, packed(piece(["x"], 1, WRITER, class_name="../x")), b"malformed"),
    (PIECE, packed(piece(["x"], 1, WRITER, skipped=2)), b"malformed"),
    (99, b"", b"type 99"),
], ids=range(6))
def test_bad_frames_are_refused_with_the_reason(centre, connect, kind, body, reason):
    sender = greeted(connect, "a")
    sender.send(200, b"of a later release")
    sender.store(["kept"], 5, WRITER)
    sender.send(kind, body)
    reply = sender.read()
    assert reply[0] == REFUSAL and reason in reply[1]
    assert messages(received(centre)) == ["kept"]


def test_versions(connect):
    assert b"versions 2 to 3" in connect("a").hello("a", versions=(2, 3))[1]
    assert connect("a").hello("a", versions=(1, 9))[1][:1] == b"\1"


def test_names_and_their_number_are_limited(fleet):
    centre = fleet.receiver(max_devices=1)
    centre.start()
    assert b"control characters" in fleet.enter_context(RawSender(centre)).hello("a\x1b[2J")[1]
    replies = []
    for name in "a", "b":
        with RawSender(centre) as sender:
            sender.greet(name)
            replies.append(sender.offer(GOOD))
    assert replies[0][0] == ANSWER and b"max_devices" in replies[1][1]


def test_a_mistaken_peer_is_named(fleet, centre, authority):
    plain = fleet.device("plain", centre, ["x"]).start()
    centre.running.wait_for_log("seems not to use TLS")
    plain.stop()
    other = fleet.receiver("other")
    running = other.start()
    with RawSender(other) as sender:
        sender.socket.sendall(b"GET / HTTP/1.1\r\n\r\n")
        running.wait_for_log("does not speak Holdfast's relay protocol")


def test_ranges_stay_bounded_over_many_restarts(centre, connect):
    sender = greeted(connect, "a")
    for start in range(300):
        sender.send(PIECE, packed(piece(["x"], start + 1, b"%10d" % start)))
    assert [sender.read() for _ in range(300)] == [(ANSWER, b"\0")] * 300
    centre.running.kill()
    centre.start()
    assert connect("a").greet("a")[1] == [(b"%10d" % n, n + 1, n + 2) for n in range(44, 300)]
