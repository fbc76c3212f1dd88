import gzip
import json
import zlib
from http.client import HTTPConnection

import zstandard

from harness.senders import Listening

JSON = {"Content-Type": "application/json"}


def request(server, body, headers=None, method="POST", path="/"):
    connection = HTTPConnection(server.address, timeout=30)
    connection.request(method, path, body, headers or {})
    with connection.getresponse() as response:
        reply = response.read()
    connection.close()
    return response.status, json.loads(reply) if reply.startswith(b"{") else reply


def test_every_form_of_the_same_events_gives_the_same_result(holdfast, http):
    server = Listening(holdfast, http, "http")
    events = [{"message": "é", "n": 2**53 + 1, "@timestamp": "2025-01-02T03:04:05.678Z"},
              {"message": "],", "n": 2, "@timestamp": "2025-01-02T03:04:06.000Z"}]
    lines = "".join(json.dumps(event) + "\n" for event in events).encode()
    forms = [
        (lines, {"Content-Type": "application/x-ndjson"}),
        (lines, JSON),
        (lines, {}),
        (b"\xef\xbb\xbf" + lines.replace(b"\n", b"\r\n\r\n"), JSON),
        (json.dumps(events, indent=2), JSON),
        (json.dumps(events), {"Content-Type": "application/x-www-form-urlencoded"}),
        ("".join(json.dumps(event, indent=2) for event in events), JSON),
        (gzip.compress(lines), {"Content-Encoding": "gzip"}),
        (zlib.compress(lines), {"Content-Encoding": "deflate"}),
        (zstandard.compress(lines), {"Content-Encoding": "zstd"}),
        (iter([lines[:9], lines[9:]]), {}),
    ]
    for body, headers in forms:
        assert request(server, body, headers) == (200, {"accepted": 2})
    http.wait_for(2 * len(forms))
    assert [{key: event[key] for key in events[0]} for event in http.events] == events * len(forms)


def test_text_and_broken_json_are_kept_as_messages(holdfast, http):
    server = Listening(holdfast, http, "http")
    assert request(server, '{"a": 1}\n  two', {"Content-Type": "text/plain"})[0] == 200
    assert request(server, '[INFO] three\n{"four": ') == (200, {"accepted": 2, "unparsed": 1})
    assert request(server, "", JSON) == (200, {"accepted": 0})
    http.wait_for(4)
    assert [(event["message"], event.get("tags")) for event in http.events] == [
        ('{"a": 1}', None), ("  two", None), ("[INFO] three", None),
        ('{"four": ', ["_jsonparsefailure"])]


def test_a_target_takes_the_object(holdfast, http):
    server = Listening(holdfast, http, "http", target="json")
    assert request(server, '{"message": "m", "host": 1}\ntext') == (200, {"accepted": 2})
    http.wait_for(2)
    nested, text = http.events
    assert nested["json"] == {"message": "m", "host": 1} and "message" not in nested
    assert text["message"] == "text" and "json" not in text


def test_a_field_takes_the_path(holdfast, http):
    server = Listening(holdfast, http, "http", path_field="url.path")
    assert request(server, '{"a": 1}\ntext', path="/app/caf%C3%A9?x=1")[0] == 200
    assert request(server, "text", path="/other")[0] == 200
    http.wait_for(3)
    assert [event["url"]["path"] for event in http.events] == ["/app/café", "/app/café", "/other"]


def test_a_refusal_names_its_cause_and_stores_nothing(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "http", spool={"max_size": "4MiB"}, path="/",
                       max_message_size="1MiB", max_inflated_size="1MiB")
    zipped = {"Content-Encoding": "gzip"}
    for arguments, status, cause in [
            ((None, {}, "POST", "/other"), 404, "path"),
            ((None, {}, "GET"), 405, "POST"),
            ((None, {"Content-Encoding": "br"}), 415, "Content-Encoding"),
            ((b"\x92\x00\x80", {"Content-Type": "application/msgpack"}), 415, "send JSON"),
            ((b"junk", zipped), 400, "gzip"),
            (('[{"a": 1}, {', JSON), 400, "not a whole JSON"),
            (("a".encode("utf-16"), {}), 400, "UTF-16"),
            ((gzip.compress(b"a\n" * 600_000), zipped), 413, "limit of 1"),
            (("fits\n" + "x" * 600_000, {}), 413, "that the spool takes")]:
        got, reply = request(server, *arguments)
        assert got == status and cause in reply["error"]
    assert request(server, None, {"Content-Length": "2000000"})[0] == 413
    assert server.status()["requests"]["accepted"] == 0
    server.agent.stop()
    assert holdfast.stored() == []


def test_a_token_is_required_once_set(holdfast, http):
    server = Listening(holdfast, http, "http", bearer_token="s3cret")
    for given in None, "Bearer s3cre", "Bearer s3cret2", "Basic s3cret":
        assert request(server, "unwelcome", given and {"Authorization": given})[0] == 401
    assert request(server, "welcome", {"Authorization": "bearer s3cret"})[0] == 200
    http.wait_for(1)
    assert http.messages == ["welcome"]
    assert "s3cre" not in server.agent.log + json.dumps(server.status())
