"""The loki output against a stand-in."""
import json
import threading

import pytest

from harness.holdfast import messages, numbered
from harness.loki import Loki
from harness.outputs import dead_letters, deliver, in_turn, lines_input, mistake, records_input
from harness.receivers import Reply
from harness.waiting import wait_until

LINES = numbered(0, 6)


@pytest.fixture
def loki():
    with Loki() as instance:
        yield instance


def test_a_line_is_the_event_as_json(holdfast, loki):
    holdfast.run("ship", lines_input(holdfast, LINES)["paths"][0], "--to", f"loki://{loki.address}")
    assert loki.messages == LINES
    labels, _, line = loki.entries[0]
    assert labels.keys() == {"job", "host", "tag"}
    assert labels["host"] == json.loads(line)["host"]["name"]


def test_a_line_may_be_keys_and_values(holdfast, loki):
    record = {"message": 'say "a b"', "n": 1, "none": None, "list": [1, 2], "sum": "a=b"}
    output = loki.output(line_format="key_value", record={"exclude": ["host", "log"]})
    deliver(holdfast, output, records_input(holdfast, [record]))
    assert loki.entries[0][2] == r'n=1 none= list=[1,2] sum="a=b" message="say \"a b\""'


def test_labels_lines_and_tenants(holdfast, loki):
    same = {"@timestamp": "2026-01-02T03:04:05.000000006Z", "message": "same", "app": 'a"\n'}
    output = loki.output(labels={"app": "%{app}"}, line="%{message}", tenant_id="pier")
    deliver(holdfast, output, records_input(holdfast, [same, same, {"other": 1}]))
    first, second, bare = loki.entries
    for labels, time_ns, line, _ in first, second:
        assert (labels, line) == ({"app": 'a"\n'}, "same")
        assert 0 <= int(time_ns) - 1767323045000000006 < 1000
    assert first[3]["event_id"] != second[3]["event_id"]
    assert bare[0] == {"job": "holdfast"} and json.loads(bare[2])["other"] == 1
    assert loki.requests[0].headers["X-Scope-OrgID"] == "pier"


@pytest.mark.parametrize("fraction, count, span_ns", [
    ("", 3000, 10**6), (".123", 3000, 10**6), (".123456", 1000, 1000), (".123456789", 1000, 1000)])
def test_equal_lines_stay_apart_and_repeats_fall_together(holdfast, loki, fraction, count, span_ns):
    def store_and_fail(request):
        loki.respond = loki.serve
        loki.serve(request)
        return Reply(502)
    loki.respond = store_and_fail
    same = {"@timestamp": f"2026-01-02T03:04:05{fraction}Z", "message": "same"}
    deliver(holdfast, loki.output(line="%{message}"), records_input(holdfast, [same] * count))
    assert loki.messages == ["same"] * count
    time_ns = int("1767323045" + fraction[1:].ljust(9, "0"))
    assert all(0 <= int(entry[1]) - time_ns < span_ns for entry in loki.entries)


def test_trusted_ids_of_two_senders_stay_apart_and_their_repeats_fall_together(holdfast, loki):
    records = [{"@timestamp": "2026-01-02T03:04:05Z", "message": "same",
                "event": {"id": f"{writer}-{n}"}} for writer in ("aa", "bb") for n in range(50)]
    deliver(holdfast, loki.output(line="%{message}"),
            records_input(holdfast, records * 2, trust_ids=True))
    assert len(loki.entries) == len(records)


def interleaved(streams, each):
    return [{"app": str(app), "message": f"{app} {n}"} for n in range(each)
            for app in range(streams)]


@pytest.mark.parametrize("streams, limited", [(2, "0"), (2, "1"), (100, "7")])
def test_a_stream_over_its_rate_waits_and_the_others_do_not(holdfast, loki, streams, limited):
    records = interleaved(streams, 10)
    loki.is_limited = lambda labels: labels["app"] == limited
    one_batch = {"bulk_max_size": len(records), "batch.max_wait": "1h"}
    holdfast.configure(inputs=[records_input(holdfast, records)],
                       outputs=[loki.output(labels={"app": "%{app}"}, **one_batch)])
    agent = holdfast.start()
    agent.wait_for_log("Per stream rate limit")
    wait_until(lambda: len(loki.entries) == len(records) - 10, "the other streams")
    loki.is_limited = lambda labels: False
    wait_until(lambda: len(loki.entries) == len(records), "the limited stream")
    agent.stop()
    assert sorted(loki.messages, key=lambda text: int(text.split()[0])) == [
        f"{app} {n}" for app in range(streams) for n in range(10)]
    assert not dead_letters(holdfast)


def test_refusals_in_several_streams_are_each_a_dead_letter(holdfast, loki):
    loki.longest_line = 1000
    bad = [{"app": "0", "message": "behind", "@timestamp": "2020-01-01T00:00:00Z"},
           {"app": "1", "message": "long", "padding": "x" * 1000}]
    good = interleaved(20, 3)
    deliver(holdfast, loki.output(labels={"app": "%{app}"}),
            records_input(holdfast, good[:20] + bad + good[20:]))
    assert sorted(loki.messages) == sorted(messages(good))
    assert sorted(messages(holdfast.stored("--dead"))) == ["behind", "long"]


def test_an_outage_ends_the_pushing_and_a_stop_does_not_wait_for_it(holdfast, loki):
    is_over = threading.Event()
    loki.respond = in_turn(*[Reply(503)] * 8, then=lambda request: is_over.wait(60) and Reply(503))
    holdfast.configure(inputs=[records_input(holdfast, interleaved(200, 1))],
                       outputs=[loki.output(labels={"app": "%{app}"})], shutdown_timeout="10ms")
    agent = holdfast.start()
    agent.wait_for_log("HTTP 503")
    wait_until(lambda: len(loki.requests) > 8, "the second attempt")
    agent.stop()
    is_over.set()
    assert len(loki.requests) <= 16


@pytest.mark.parametrize("reply", [
    Reply(260, b"ingestion blocked", keeps_events=False), Reply(200, keeps_events=False),
    Reply(429, b"rate limit exceeded"), Reply(400, b"entry has timestamp too new")])
def test_only_204_is_a_delivery(holdfast, loki, reply):
    loki.respond = in_turn(reply, then=loki.serve)
    deliver(holdfast, loki.output(), lines_input(holdfast, LINES))
    assert sorted(loki.messages) == LINES


def test_entries_that_are_too_old_are_dead_letters_even_if_all_are(holdfast, loki):
    loki.respond = lambda request: Reply(400, b"entry for stream '{}' has timestamp too old: 2020")
    deliver(holdfast, loki.output(), lines_input(holdfast, LINES))
    letters = dead_letters(holdfast)
    assert len(letters) == len(LINES) and "too old" in letters[0]


TOO_OLD = ("entry for stream '{}' has timestamp too old: 2020-01-01T00:00:00Z, "
           "oldest acceptable timestamp is: 2021-01-01T01:00:00+01:00")
BEHIND = ("entry with timestamp 2020-01-01 00:00:00 +0000 UTC ignored, reason: 'entry too far "
          "behind, oldest acceptable timestamp is: 2021-01-01T00:00:00Z',\n"
          "user 'fake', total ignored: %d out of %d for stream: {}\n")


@pytest.mark.parametrize("reply, fresh, requests", [
    (TOO_OLD, 0, 1), (TOO_OLD + "\n", 1, 2), (BEHIND % (50, 50), 0, 1)])
def test_old_entries_are_settled_without_splitting(holdfast, loki, reply, fresh, requests):
    loki.respond = in_turn(Reply(400, reply.encode()), then=loki.serve)
    records = [{"@timestamp": "2020-12-31T23:59:59Z", "message": "old"}] * 50
    records += [{"@timestamp": "2021-01-01T00:00:00Z", "message": "fresh"}] * fresh
    deliver(holdfast, loki.output(), records_input(holdfast, records))
    assert (len(dead_letters(holdfast)), len(loki.requests)) == (50, requests)
    assert loki.messages == ["fresh"] * fresh


@pytest.mark.parametrize("reply", [
    BEHIND % (1, 6), "stream '{tag=\"%s\"}' has timestamp too new" % TOO_OLD.replace("21", "99")])
def test_a_reply_that_leaves_doubt_condemns_no_batch(holdfast, loki, reply):
    loki.respond = in_turn(Reply(400, reply.encode()), then=loki.serve)
    deliver(holdfast, loki.output(), lines_input(holdfast, LINES))
    assert loki.messages == LINES


@pytest.mark.parametrize("settings, words", [
    ({"labels": {"my-app": "x"}}, "letters, digits and _"),
    ({"labels": {"__name__": "x"}}, "neither a digit nor __"),
    ({"labels": {"app": "%{open"}}, "labels.app"),
    ({"tenant_id": "a\r\nX-B: 1"}, "line break"),
])
def test_mistakes_are_named(holdfast, loki, settings, words):
    assert words in mistake(holdfast, loki.output(**settings))
