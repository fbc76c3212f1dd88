"""Failures that give no reason: when an event is at fault, and when the link or the host is."""
import itertools
import json
import random

import pytest

from harness.admin import command, log_input, wait_for_output
from harness.elasticsearch import Elasticsearch, failure
from harness.feeding import dead_letters, tail_into, wait_for_requests, wait_for_state
from harness.holdfast import append, numbered
from harness.kafka import Kafka
from harness.outputs import records_input
from harness.proxy import Fault, FaultProxy
from harness.receivers import Reply
from harness.stream_receivers import RECEIVERS, BeatsReceiver, JsonLinesReceiver
from harness.waiting import wait_until

QUICK = {"init": "2ms", "max": "10ms"}
ACKNOWLEDGED = ["logstash", "forward", "relp"]
LARGE = random.Random(1).randbytes(30000).hex()


def with_poison(count, places):
    return [f"poison {n}" if n in places else f"line {n}" for n in range(count)]


def assert_parted(holdfast, receiver, lines):
    bad = [line for line in lines if "poison" in line]
    assert sorted(dead_letters(holdfast)) == sorted(bad)
    assert set(receiver.messages) == set(lines) - set(bad)


def fail_at_poison(status):
    return lambda request: Reply(status if b"poison" in request.body else 200)


@pytest.mark.parametrize("places", [[0], [100], [998], [999], range(100, 250), range(3, 990, 23)],
                         ids=["first", "middle", "next to last", "last", "run", "many"])
def test_logstash_closes_at_a_key_with_brackets(holdfast, places):
    lines = with_poison(1000, places)
    records = [{"message": line, "ids[0]" if "poison" in line else "id": 1} for line in lines]
    with BeatsReceiver() as logstash:
        holdfast.configure(inputs=[records_input(holdfast, records)],
                           outputs=[logstash.output(backoff=QUICK)])
        holdfast.once()
    assert_parted(holdfast, logstash, lines)


@pytest.mark.parametrize("places", [[1599], range(0, 3000, 9)], ids=["one", "many"])
def test_an_ingest_pipeline_answers_500_for_an_item(holdfast, places):
    lines = with_poison(4000, places)
    mismatch = failure(500, "find_match", "Unable to find match for dissect pattern")
    with Elasticsearch() as cluster:
        cluster.refusal = lambda document: mismatch if "poison" in document["message"] else None
        tail_into(holdfast, lines, cluster.output(backoff=QUICK))
        holdfast.once()
    assert_parted(holdfast, cluster, lines)
    assert "find_match" in holdfast.stored("--dead")[0]["dead_letter"]["reason"]


def test_a_shard_that_is_down_makes_no_dead_letter(holdfast):
    lines = with_poison(100, range(0, 100, 5))
    down = failure(503, "unavailable_shards_exception")
    with Elasticsearch() as cluster:
        cluster.faults = {line: [down] * 30 for line in lines[::5]}
        tail_into(holdfast, lines, cluster.output(backoff=QUICK))
        holdfast.once()
    assert sorted(cluster.messages) == sorted(lines)


def test_one_event_names_a_forbidden_topic(holdfast, full_build):
    lines, not_authorized = with_poison(20, [7]), 29
    with Kafka() as broker:
        broker.refusal = lambda records: not_authorized * (records[0].topic == "poison")
        records = [{"message": line, "to": line.split()[0]} for line in lines]
        holdfast.configure(inputs=[records_input(holdfast, records)],
                           outputs=[broker.output(topic="%{to}", backoff=QUICK)])
        holdfast.once()
    assert_parted(holdfast, broker, lines)


@pytest.mark.parametrize("status", [403, 500, 502])
def test_an_http_error_for_one_event(holdfast, http, status):
    lines = with_poison(500, [77])
    http.respond = fail_at_poison(status)
    tail_into(holdfast, lines, http.output(backoff=QUICK))
    holdfast.once()
    assert http.messages == lines[:77] + lines[78:]
    assert dead_letters(holdfast) == ["poison 77"]


@pytest.mark.parametrize("loadbalance", [False, True])
def test_a_bad_event_with_two_hosts(holdfast, loadbalance):
    lines = numbered(0, 200) + ["poison" * 100] + numbered(200, 400)
    with BeatsReceiver() as one, BeatsReceiver() as other:
        one.longest = other.longest = 500
        other.events = one.events
        tail_into(holdfast, lines, one.output(hosts=[one.address, other.address], backoff=QUICK,
                                              loadbalance=loadbalance))
        holdfast.once()
    assert_parted(holdfast, one, lines)


def test_a_run_of_bad_events_after_the_first_is_found_without_waits(holdfast, http):
    http.respond = fail_at_poison(500)
    log = tail_into(holdfast, ["poison", "line"],
                    http.output(backoff={"init": "20ms", "max": "1h"}))
    holdfast.start()
    wait_for_output(holdfast, dead_letters=1)
    append(log, with_poison(200, range(50, 80)))
    wait_for_output(holdfast, dead_letters=31, waiting=0)


@pytest.mark.parametrize("kind", [*RECEIVERS.values(), JsonLinesReceiver])
def test_an_event_that_is_too_long_for_the_receiver(holdfast, kind):
    lines = numbered(0, 100) + ["poison" * 200_000] + numbered(100, 300)
    with kind() as receiver:
        receiver.longest = 65536
        tail_into(holdfast, lines, receiver.output(backoff=QUICK))
        agent = holdfast.start()
        wait_for_output(holdfast, dead_letters=1, waiting=0)
        agent.stop()
    assert_parted(holdfast, receiver, lines)


@pytest.mark.parametrize("place", [0, 5, 300, 599])
@pytest.mark.parametrize("cut", [lambda dice: 12000, lambda dice: dice.randrange(40000)],
                         ids=["fixed", "random"])
def test_a_flaky_link_makes_no_dead_letter_of_a_large_event(holdfast, http, cut, place):
    lines, dice = numbered(0, 600), random.Random(place)
    lines.insert(place, LARGE)
    with FaultProxy(http, lambda: Fault(reset_after=cut(dice))) as proxy:
        tail_into(holdfast, lines, http.output(url=proxy.url, backoff=QUICK))
        holdfast.start()
        http.wait_for_messages(numbered(0, 600))
        faults = proxy.faults
        wait_until(lambda: proxy.faults > faults + 40, "many more tries")
        proxy.plan = Fault
        http.wait_for_messages([LARGE])
    assert wait_for_output(holdfast, waiting=0)["dead_letters"] == 0


@pytest.mark.parametrize("statuses", [
    lambda dice: (500 if dice.random() < 0.6 else 200 for _ in itertools.count()),
    lambda dice: itertools.cycle([502, 502, 200]),
    lambda dice: itertools.chain([200] * 2, [502] * 100, itertools.repeat(200)),
    lambda dice: itertools.chain([200] * 2, [502] * 101, itertools.repeat(200)),
    lambda dice: itertools.chain(([502] * 61 + [200] * 2) * 4, itertools.repeat(200))],
    ids=["random", "two of three backends", "outage", "outage, one more", "crash loop"])
def test_a_host_that_fails_at_anything_makes_no_dead_letter(holdfast, http, statuses):
    lines, replies = numbered(0, 300), statuses(random.Random(1))
    http.respond = lambda request: Reply(next(replies))
    tail_into(holdfast, lines, http.output(backoff={"init": "1ms", "max": "2ms"},
                                           bulk_max_size=20))
    holdfast.once()
    assert set(http.messages) == set(lines) and dead_letters(holdfast) == []


def test_an_outage_is_met_with_backoff_and_a_short_one_keeps_order(holdfast, http):
    http.respond = lambda request: Reply(502 if 2 < len(http.requests) <= 10 else 200)
    tail_into(holdfast, numbered(0, 100), http.output(bulk_max_size=10))
    holdfast.once()
    assert http.messages == numbered(0, 100)

    http.respond = lambda request: Reply(502)
    http.requests.clear()
    tail_into(holdfast, numbered(100, 200), http.output(backoff={"init": "1h"}))
    agent = holdfast.start()
    wait_for_requests(http, 2)
    wait_for_state(holdfast, "retrying")
    agent.stop()
    assert len(http.requests) == 2


def test_a_replay_ends_although_its_letters_fail_again(holdfast, http):
    lines = with_poison(20, [3, 4, 9])
    http.respond = fail_at_poison(500)
    tail_into(holdfast, lines, http.output(backoff=QUICK))
    holdfast.once()
    holdfast.start()
    http.respond = lambda request: Reply(200 if b"poison 4" in request.body and
                                         len(request.events) == 1 else 500)
    command(holdfast, "replay", "--output", "out", "--dead")
    wait_for_output(holdfast, dead_letters=2, replays=[])
    assert http.messages[-1] == "poison 4"


@pytest.mark.parametrize("protocol", ACKNOWLEDGED)
def test_a_receiver_that_closes_after_each_acknowledgement(holdfast, protocol):
    lines = numbered(0, 400)
    with RECEIVERS[protocol]() as receiver:
        receiver.denies_keepalive = True
        holdfast.configure(
            inputs=[log_input(holdfast, lines[n::20], f"app{n}") for n in range(20)],
            outputs=[receiver.output(bulk_max_size=50, backoff={"init": "1h"})])
        assert "warning" not in holdfast.once().stderr
    assert sorted(receiver.messages) == sorted(lines)


def test_logstash_repeats_only_what_follows_a_partial_acknowledgement(holdfast):
    def take_three(events, reply):
        logstash.answer = lambda events, reply: reply
        logstash.events += events[:3]
        return b"2A\0\0\0\1" + b"2A\0\0\0\3" + json.dumps("garbage").encode()

    with BeatsReceiver() as logstash:
        logstash.answer = take_three
        tail_into(holdfast, numbered(0, 10), logstash.output())
        holdfast.once()
    assert logstash.messages == numbered(0, 10)
