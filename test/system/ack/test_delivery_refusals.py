"""What the consumer loop makes of a destination's answers."""
import itertools
import random
import time

import pytest

from harness.admin import command, log_input, wait_for_output
from harness.feeding import (dead_letters, refuse_poison, tail_into, wait_for_requests,
                             wait_for_state)
from harness.holdfast import append, numbered
from harness.receivers import Reply
from harness.waiting import wait_until

NEVER_AGAIN = {"init": "1h", "max": "1h"}


def refuse_large(request):
    return Reply(413 if len(request.body) > 20000 else 200)


def test_faults_of_the_destination_keep_everything(holdfast, http):
    lines = numbered(0, 500)
    statuses = itertools.chain([401, 403, 404, 408, 500, 502], itertools.repeat(503))
    http.respond = lambda request: Reply(next(statuses))
    http.stop()
    tail_into(holdfast, lines, http.output())
    agent = holdfast.start()
    assert "onnect" in wait_for_state(holdfast, "retrying")["last_error"]

    http.start()
    wait_for_requests(http, 10)
    entry = holdfast.output_status("out")
    assert "503" in entry["last_error"]
    assert entry["failing_since"] and entry["retries"] >= 9 and entry["drain_seconds"] is None

    http.respond = lambda request: Reply()
    entry = wait_for_state(holdfast, "idle")
    assert entry["failing_since"] is None and entry["last_delivery_at"]
    assert entry["events_per_second"] > 0 and entry["sent_bytes"] > 500 * 100
    agent.stop()
    assert http.messages == lines
    assert dead_letters(holdfast) == []


def test_an_outage_that_flaps_is_logged_once(holdfast, http):
    statuses = itertools.cycle([503, 503, 200])
    http.respond = lambda request: Reply(next(statuses))
    tail_into(holdfast, numbered(0, 10),
              http.output(bulk_max_size=1, backoff={"init": "1ms", "max": "2ms"}))
    agent = holdfast.start()
    http.wait_for(10)
    agent.stop()
    assert agent.log.count("will be sent again") == 1
    assert agent.log.count("delivering again") == 1


@pytest.mark.parametrize("places", [[0], [700], [998], [3, 4, 5, 500], range(100, 120),
                                    range(100, 400)],
                         ids=["first", "middle", "next to last", "several", "run", "long run"])
def test_bad_events_become_dead_letters_without_any_wait(holdfast, http, places):
    lines = [f"poison {n}" if n in places else f"line {n}" for n in range(1000)]
    http.respond = refuse_poison
    tail_into(holdfast, lines, http.output(backoff=NEVER_AGAIN))
    holdfast.once()
    good = [line for line in lines if "poison" not in line]
    assert sorted(http.messages) == sorted(good)
    assert len(places) > 8 or http.messages == good
    letters = holdfast.stored("--dead")
    assert [letter["message"] for letter in letters] == [f"poison {n}" for n in places]
    assert "cannot parse that" in letters[0]["dead_letter"]["reason"]


def test_a_good_event_far_beyond_the_window_is_found(holdfast, http):
    lines = [f"poison {n} " + "x" * 4000 for n in range(150)] + ["good"]
    http.respond = refuse_poison
    tail_into(holdfast, lines, http.output(bulk_max_size=2, backoff=NEVER_AGAIN))
    holdfast.once()
    assert http.first_deliveries == ["good"]
    assert dead_letters(holdfast) == lines[:-1]


@pytest.mark.parametrize("bad, after, arrivals", [
    (20, ["good"], 2), (17, ["good", "poison"], 2), (400, numbered(0, 3), 3)])
def test_a_run_of_bad_events_repeats_few_good_ones(holdfast, http, bad, after, arrivals):
    lines = [f"poison {n}" for n in range(bad)]
    http.respond = refuse_poison
    tail_into(holdfast, lines + after, http.output(backoff=NEVER_AGAIN))
    holdfast.start()
    wait_until(lambda: dead_letters(holdfast) == lines, "the whole run as dead letters")
    assert set(http.messages) == set(after) - {"poison"} and len(http.messages) == arrivals


@pytest.mark.parametrize("count", [1, 2, 100])
def test_the_end_of_the_input_settles_a_bad_last_event(holdfast, http, count):
    http.respond = refuse_poison
    tail_into(holdfast, numbered(0, count) + ["poison"], http.output())
    holdfast.once()
    assert http.messages == numbered(0, count)
    assert dead_letters(holdfast) == ["poison"]


@pytest.mark.parametrize("before, batch", [([], 1), (["poison"], 3)])
def test_a_destination_that_breaks_at_the_last_event_keeps_it(holdfast, http, before, batch):
    http.respond = lambda request: Reply(400) if http.events else refuse_poison(request)
    tail_into(holdfast, before + ["line 0", "line 1"], http.output(bulk_max_size=batch))
    agent = holdfast.spawn("run", "-c", holdfast.config, "--once")
    agent.wait_for_log("until an interrupt or --timeout")
    http.respond = refuse_poison
    agent.wait(expect=len(before))
    assert http.messages == ["line 0", "line 1"]


def test_a_bad_last_event_waits_for_a_later_one(holdfast, http):
    http.respond = refuse_poison
    log = tail_into(holdfast, ["before", "poison"], http.output())
    agent = holdfast.start()
    agent.wait_for_log("only if it accepts a later one")
    assert dead_letters(holdfast) == []
    append(log, ["after"])
    wait_for_state(holdfast, "idle")
    agent.stop()
    assert http.messages == ["before", "after"]
    assert dead_letters(holdfast) == ["poison"]


@pytest.mark.parametrize("status", [400, 413])
def test_a_destination_that_refuses_everything_is_waited_for(holdfast, http, status):
    lines = [line + " x" * 750 for line in numbered(0, 1000)]
    http.respond = lambda request: Reply(status)
    tail_into(holdfast, lines, http.output())
    agent = holdfast.start()
    agent.wait_for_log("refused events are kept")
    wait_for_requests(http, len(http.requests) + 6)
    assert holdfast.output_status("out")["state"] == "retrying"
    assert len(http.requests) < 500

    http.respond = lambda request: Reply()
    wait_for_state(holdfast, "idle")
    agent.stop()
    assert sorted(http.messages) == sorted(lines)
    assert dead_letters(holdfast) == []


@pytest.mark.parametrize("refusals", [3, 9, 14, 21, 26, 33])
def test_recovery_at_any_step_of_the_search_makes_no_dead_letter(holdfast, http, refusals):
    lines = numbered(0, 200)
    http.respond = lambda request: Reply(400 if len(http.requests) <= refusals else 200)
    tail_into(holdfast, lines, http.output())
    holdfast.once()
    assert sorted(http.messages) == sorted(lines)
    assert dead_letters(holdfast) == []


@pytest.mark.parametrize("status", [400, 502])
def test_a_host_that_is_up_for_one_request_makes_no_dead_letter(holdfast, http, status):
    lines, quick = numbered(0, 200), {"init": "1ms", "max": "2ms"}

    def respond(request):
        """The moment goes to a later event than the first."""
        if len(http.requests) > 400 or (len(http.requests) > 60 and not http.events
                                        and b'"line 0"' not in request.body):
            return Reply()
        return Reply(status)
    http.respond = respond
    tail_into(holdfast, lines, http.output(backoff=quick))
    holdfast.once()
    assert set(http.messages) == set(lines) and dead_letters(holdfast) == []


def test_a_balancer_with_a_backend_that_refuses_everything_makes_no_dead_letter(holdfast, http):
    lines, dice = numbered(0, 2000), random.Random(1)
    http.respond = lambda request: Reply(400) if dice.random() < 0.4 else refuse_poison(request)
    tail_into(holdfast, lines[:1000] + ["poison"] + lines[1000:], http.output(bulk_max_size=20))
    holdfast.once()
    assert set(http.messages) == set(lines) and dead_letters(holdfast) == ["poison"]


def test_the_size_that_works_is_remembered(holdfast, http):
    lines = numbered(0, 3000)
    http.respond = refuse_large
    tail_into(holdfast, lines, http.output(backoff=NEVER_AGAIN))
    holdfast.once()
    assert http.messages == lines
    assert sum(len(request.body) > 20000 for request in http.requests) <= 7


def test_only_a_lone_oversized_event_is_a_dead_letter(holdfast, http):
    lines = numbered(0, 50) + ["x" * 30000] + numbered(50, 2000) + ["y" * 30000]
    http.respond = refuse_large
    tail_into(holdfast, lines, http.output(backoff=NEVER_AGAIN))
    holdfast.once()
    assert http.messages == numbered(0, 2000)
    assert dead_letters(holdfast) == ["x" * 30000, "y" * 30000]
    assert len(http.requests) < 100


def test_retry_after_pauses_the_whole_output(holdfast, http):
    times = []

    def respond(request):
        times.append(time.monotonic())
        return Reply(429, headers={"Retry-After": 1}) if len(times) == 2 else Reply()
    http.respond = respond
    tail_into(holdfast, numbered(0, 40), http.output(bulk_max_size=10))
    holdfast.once()
    assert http.messages == numbered(0, 40)
    assert times[2] - times[1] >= 0.99


def test_the_cursor_does_not_pass_a_hole(holdfast, http):
    http.respond = lambda request: Reply(
        429, headers={"Retry-After": 3600}) if b'"line 10"' in request.body else Reply()
    tail_into(holdfast, numbered(0, 30), http.output(bulk_max_size=10, window=3))
    agent = holdfast.start()
    http.wait_for(20)
    agent.stop()
    http.respond = lambda request: Reply()
    http.events.clear()
    holdfast.once()
    assert sorted(http.messages) == numbered(10, 30)


@pytest.mark.parametrize("page", [
    Reply(302, headers={"Location": "/login"}),
    Reply(200, b"<html>Please sign in</html>", {"Content-Type": "text/html"}, keeps_events=False)],
    ids=["redirect", "page"])
def test_a_captive_portal_is_waited_out(holdfast, http, page):
    http.respond = lambda request: page if len(http.requests) <= 3 else Reply()
    tail_into(holdfast, numbered(0, 100), http.output())
    holdfast.once()
    assert http.messages == numbered(0, 100)


def large_among_small():
    return [line for n in range(24)
            for line in (random.Random(n).randbytes(50000).hex(), f"line {n}")]


def test_full_dead_letters_hold_the_output_until_purged(holdfast, http):
    http.respond = refuse_large
    tail_into(holdfast, large_among_small(), http.output(backoff=NEVER_AGAIN),
              spool={"max_size": "4MiB"})
    agent = holdfast.start()
    agent.wait_for_log("no room for another dead letter")
    assert len(http.events) == len(dead_letters(holdfast)) < 24

    def purged_until_delivered():
        holdfast.run("purge", "-c", holdfast.config, "--dead")
        return http.messages == numbered(0, 24)
    wait_until(purged_until_delivered, "the events behind the dead letters")


def test_full_dead_letters_give_way_under_drop_oldest(holdfast, http):
    http.respond = refuse_large
    tail_into(holdfast, large_among_small(), http.output(backoff=NEVER_AGAIN),
              spool={"max_size": "4MiB", "when_full": "drop_oldest"})
    holdfast.once()
    assert [line for line in http.messages if line.startswith("line")] == numbered(0, 24)
    assert len(dead_letters(holdfast)) < 24 and holdfast.status()["gaps"]


def test_dead_letters_are_replayed_under_their_ids(holdfast, http):
    http.respond = refuse_poison
    tail_into(holdfast, ["poison 1", "poison 2", "line"], http.output())
    agent = holdfast.start()
    wait_until(lambda: len(dead_letters(holdfast)) == 2, "two dead letters")
    ids = [letter["event"]["id"] for letter in holdfast.stored("--dead")]

    http.respond = lambda request: Reply(400 if b"poison 2" in request.body else 200)
    holdfast.run("replay", "-c", holdfast.config, "--output", "out", "--dead")
    http.wait_for(2)
    wait_for_state(holdfast, "idle")
    agent.stop()
    assert http.messages == ["line", "poison 1"]
    assert http.events[1]["event"]["id"] == ids[0]
    assert dead_letters(holdfast) == ["poison 2"]


@pytest.mark.parametrize("committed", [0, 2])
def test_a_replay_takes_the_letters_that_await_their_commit(holdfast, http, committed):
    """The status counts them already."""
    letters = [f"poison {number}" for number in range(committed + 2)]
    http.respond = refuse_poison
    tail_into(holdfast, letters[:committed] + ["line"], http.output())
    holdfast.once()
    http.stop()
    agent = holdfast.start()
    append(holdfast.folder / "app.log", letters[committed:] + ["last"])
    wait_for_output(holdfast, waiting=3)
    agent.stop()

    holdfast.configure(spool={"flush_interval": "1m"}, outputs=[http.output()],
                       inputs=[log_input(holdfast, name="idle")])
    holdfast.start()
    wait_for_output(holdfast, state="retrying")  # the commit of the start must not take them
    http.start()
    wait_for_output(holdfast, dead_letters=len(letters), waiting=0)
    assert dead_letters(holdfast) == letters[:committed]
    http.respond = lambda request: Reply()
    command(holdfast, "replay", "--output", "out", "--dead")
    wait_for_output(holdfast, dead_letters=0, replays=[])
    assert http.messages == ["line", "last"] + letters
    assert dead_letters(holdfast) == []
