import json
import struct

import pytest

from harness.senders import BeatsClient, Listening, beats_compressed, beats_events, beats_window
from harness.stream_receivers import BeatsReceiver


def window_of(count):
    return b"2W" + struct.pack(">I", count)


def test_events_follow_the_rules_of_logstash(holdfast, http):
    server = Listening(holdfast, http, "beats", tags=["relay"])
    with BeatsClient(server.port) as client:
        client.write(beats_window([
            {"@timestamp": "2025-01-02T03:04:05.678Z", "@metadata": {"beat": "filebeat"},
             "message": "whole", "host": {"name": "edge"}, "tags": ["own"], "n": 2**53 + 1},
            {"@timestamp": "yesterday", "message": "bad time"},
            b'{"cut": ']))
        http.wait_for(3)
    whole, bad_time, cut = http.events
    del whole["event"]
    assert whole == {"@timestamp": "2025-01-02T03:04:05.678Z", "message": "whole",
                     "host": {"name": "edge"}, "tags": ["relay", "own"], "n": 2**53 + 1}
    assert bad_time["_@timestamp"] == "yesterday" and "_timestampparsefailure" in bad_time["tags"]
    assert cut["message"] == '{"cut": ' and "_jsonparsefailure" in cut["tags"]


def test_pipelined_windows_of_any_form_are_acknowledged_in_order(holdfast, http):
    server = Listening(holdfast, http, "beats")
    two = [{"message": "a"}, {"message": "b"}]
    numbered_on = b"2J" + struct.pack(">II", 41, 15) + b'{"message":"c"}'
    with BeatsClient(server.port) as client:
        client.write(beats_window(two, compress=False) + window_of(0) + window_of(3)
                     + beats_compressed(beats_events(two)) + beats_compressed(numbered_on)
                     + beats_window(two[:1]))
        assert [number for number in iter(client.read_ack, 1) if number] == [2, 41]
    http.wait_for(6)
    assert "".join(http.messages) == "ababca"


def test_broken_windows_are_refused_with_their_cause(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "beats", max_inflated_size="64KiB")
    event = beats_events([{}])
    for data, cause in [
            (b"1W\0\0\0\1", "version 1"),
            (event, "more events than the window announced"),
            (window_of(1) + beats_compressed(event * 2), "more events than the window announced"),
            (window_of(1) + window_of(1), "before the last one is complete"),
            (window_of(1) + beats_compressed(event[:-1]), "ends inside an event"),
            (window_of(1) + beats_compressed(beats_compressed(event)), "where an event belongs"),
            (window_of(1) + b"2C\0\0\0\4junk", "bad zlib data"),
            (beats_window([{"message": "x" * 100_000}]), "max_inflated_size")]:
        with BeatsClient(server.port) as client:
            client.write(data)
            assert client.until_closed() == b""
        assert cause in server.status()["connections"]["last_error"]
    server.agent.stop()
    assert holdfast.stored() == []


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_senders_id_is_passed_on_only_if_the_input_trusts_it(holdfast, is_trusted):
    with BeatsReceiver() as receiver:
        server = Listening(holdfast, receiver, "beats", trust_ids=is_trusted)
        with BeatsClient(server.port) as client:
            client.write(beats_window([{"message": "a", "@metadata": {"_id": "theirs"}}]))
            receiver.wait_for(1)
    assert (receiver.events[0]["@metadata"]["_id"] == "theirs") == is_trusted


def test_pieces_keep_the_fields_and_get_ids_of_their_own(holdfast):
    long = {"n": 1, "log": {"offset": 7}, "event": {"id": "theirs"}, "body": "x" * 600_000}
    wide = {"list": ["x" * 1000] * 600}
    with BeatsReceiver() as receiver:
        server = Listening(holdfast, receiver, "beats", spool={"max_size": "4MiB"}, trust_ids=True)
        with BeatsClient(server.port) as client:
            client.write(beats_window([long, wide], compress=False))
            receiver.wait_for(6)
    cut, as_text = receiver.events[:3], receiver.events[3:]
    assert [(piece["n"], piece["log"]["offset"], piece["@metadata"]["_id"]) for piece in cut] == [
        (1, 7, "theirs"), (1, 7, "theirs#2"), (1, 7, "theirs#3")]
    assert "".join(piece["body"] for piece in cut) == long["body"]
    assert json.loads("".join(piece["message"] for piece in as_text)) == wide
