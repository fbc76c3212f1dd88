"""A bandwidth and a budget that outputs share."""
import time

import pytest

from harness.admin import command, get, log_input, wait_for_output
from harness.clocks import clock_at
from harness.disks import contents, noise
from harness.feeding import tail_into, wait_for_requests, wait_for_state
from harness.holdfast import append
from harness.ports import free_port
from harness.proxy import FaultProxy
from harness.receivers import HttpReceiver, Reply, TcpReceiver
from harness.waiting import wait_until


def used(holdfast, output_id="out"):
    return holdfast.output_status(output_id)["budget"]["used_bytes"]


def run_until_spent(holdfast, moment, output_id="out"):
    agent = holdfast.start(env=clock_at(moment))
    budget = wait_for_state(holdfast, "budget_spent", output_id)["budget"]
    agent.stop()
    assert "events wait until" in agent.log
    return budget


@pytest.mark.parametrize("kind", [HttpReceiver, TcpReceiver])
def test_outputs_share_a_bandwidth_and_take_turns(holdfast, kind):
    lines = noise(0, 200)
    with kind() as first, kind() as second, kind() as third:
        receivers = [first, second, third]
        tail_into(holdfast, lines,
                  *[receiver.output(id=f"out{n}", uplink="cell", batch={"max_bytes": "10KB"})
                    for n, receiver in enumerate(receivers)],
                  uplinks={"cell": {"bandwidth": "200KB/s"}})
        started = time.monotonic()
        holdfast.start()
        counts = wait_until(lambda: max(seen := [len(each.events) for each in receivers]) >= 170
                            and seen, "most of one output's events")
        assert min(counts) >= 60
        for receiver in receivers:
            receiver.wait_for_messages(lines)
        assert time.monotonic() - started > 3


def test_outputs_share_a_budget_that_outlives_their_names(holdfast, http):
    address = f"127.0.0.1:{free_port()}"
    with FaultProxy(http) as proxy:
        def configure(lines, *ids):
            tail_into(holdfast, lines,
                      *[http.output(id=name, url=proxy.url, uplink="cell") for name in ids],
                      uplinks={"cell": {"budget": "100KB/month", "bandwidth": "1MB/s"}},
                      monitoring={"host": address})

        configure(noise(0, 100), "a", "b")
        agent = holdfast.start()
        for name in "ab":
            assert wait_for_state(holdfast, "budget_spent", name)["uplink"] == "cell"
        [uplink] = holdfast.status()["uplinks"]
        spent = uplink["budget"]["used_bytes"]
        assert 95_000 < proxy.bytes_sent <= spent < 102_000
        metrics = get(address, "/metrics")[1]
        assert f'holdfast_uplink_budget_used_bytes{{uplink="cell"}} {spent}\n' in metrics
        assert 'holdfast_uplink_bandwidth_bytes_per_second{uplink="cell"} 1000000\n' in metrics
        assert command(holdfast, "status").stdout.count("month's budget of 97.7 KiB used") == 1
        assert agent.log.count("uplink cell: the budget of 97.7 KiB a month is spent") == 1
        agent.kill()

        configure(noise(100, 110), "renamed")
        holdfast.start()
        budget = wait_for_state(holdfast, "budget_spent", "renamed")["budget"]
    assert budget | {"runs_out_at": None} == uplink["budget"] | {"runs_out_at": None}


def test_reloads_add_change_and_remove_an_uplink(holdfast, http):
    lines = noise(0, 150)
    tail_into(holdfast, lines, http.output(budget="30KB/month"))
    agent = holdfast.start()
    own = wait_for_state(holdfast, "budget_spent")["budget"]["used_bytes"]

    tail_into(holdfast, [], http.output(uplink="cell"), uplinks={"cell": {"budget": "30KB/month"}})
    agent.reload()
    assert wait_for_state(holdfast, "budget_spent")["budget"]["used_bytes"] == own

    tail_into(holdfast, [], http.output(uplink="cell"), uplinks={"cell": {"budget": "90KB/month"}})
    agent.reload()
    wait_until(lambda: used(holdfast) > 85_000, "the larger budget to be used")
    spent = wait_for_state(holdfast, "budget_spent")["budget"]["used_bytes"]

    tail_into(holdfast, [], http.output(uplink="cell"),
              uplinks={"cell": {"budget": "90KB/month",
                                "renews_on": time.gmtime().tm_mday % 28 + 1}})
    agent.reload()
    assert wait_for_state(holdfast, "budget_spent")["budget"]["used_bytes"] == spent

    tail_into(holdfast, [], http.output())
    agent.reload()
    http.wait_for_messages(lines)
    assert holdfast.status()["uplinks"] == []
    assert http.messages == lines


def test_a_budget_renews_on_its_billing_day(holdfast, http):
    tail_into(holdfast, noise(0, 100), http.output(uplink="cell"),
              uplinks={"cell": {"budget": "20KB/month", "renews_on": 31}})
    counts = []
    for moment, renewal in [("2031-01-31 00:00:01", "2031-02-28"),
                            ("2031-02-27 23:00:00", "2031-02-28"),
                            ("2031-02-28 00:00:01", "2031-03-31")]:
        assert run_until_spent(holdfast, moment)["renews_at"].startswith(renewal)
        counts.append(len(http.events))
    assert 0 < counts[0] == counts[1] < counts[2]


@pytest.mark.parametrize("wrong", ["2036-06-01 12:00:00", "1970-01-01 00:01:00"])
def test_one_start_with_a_wrong_clock_neither_renews_nor_stops_a_budget(holdfast, http, wrong):
    log = tail_into(holdfast, noise(0, 10), http.output(budget="40KB/month"))
    holdfast.once(env=clock_at("2027-01-10 12:00:00"))
    append(log, noise(10, 200))
    run_until_spent(holdfast, wrong)
    run_until_spent(holdfast, "2027-01-11 12:00:00")
    in_january = len(http.events)
    assert 10 < in_january < 40
    run_until_spent(holdfast, "2027-02-01 00:00:01")
    assert len(http.events) > in_january + 20


@pytest.mark.parametrize("kind", [HttpReceiver, TcpReceiver])
def test_a_single_run_ends_at_a_spent_budget_so_that_the_next_can_send_an_alarm(holdfast, kind):
    with kind() as receiver:
        holdfast.configure(
            spool={"classes": {"alarm": {"priority": 1}}},
            inputs=[log_input(holdfast, noise(0, 100)),
                    log_input(holdfast, [], "alarm", **{"class": "alarm"})],
            uplinks={"cell": {"budget": "60KB/month", "reserve": {"alarm": "30KB"}}},
            outputs=[receiver.output(uplink="cell")])
        assert "is spent but for its reserve" in holdfast.once(expect=75).stderr
        append(holdfast.folder / "alarm.log", ["fire"])
        holdfast.once(expect=75)
        receiver.wait_for_messages(["fire"])
    assert len(receiver.messages) == holdfast.output_status("out")["delivered"] > 10


def test_a_reserve_is_left_for_its_class_and_higher_ones(holdfast, http):
    names = ["panic", "alarm", "equal", "debug"]
    holdfast.configure(
        spool={"classes": {"panic": {"priority": 0}, "alarm": {"priority": 1},
                           "equal": {"priority": 1}, "debug": {"priority": 9}}},
        inputs=[log_input(holdfast, noise(0, 100) * (name == "debug"), name, **{"class": name})
                for name in names],
        uplinks={"cell": {"budget": "60KB/day", "reserve": {"alarm": "30KB"}}},
        outputs=[http.output(uplink="cell")])
    agent = holdfast.start()
    assert 27_000 < wait_for_state(holdfast, "budget_spent")["budget"]["used_bytes"] < 31_000
    assert "is spent but for its reserve" in agent.log
    for name in "equal", "alarm", "panic":
        append(holdfast.folder / f"{name}.log", [name * 500])
    http.wait_for_messages(["alarm" * 500, "panic" * 500])
    command(holdfast, "flush", "--class", "equal", expect=75)
    assert "equal" * 500 not in http.messages
    assert "the last 29.3 KiB are for the class alarm" in command(holdfast, "status").stdout


@pytest.mark.parametrize("reply", [503, 500, 400])
def test_failures_are_counted_and_cannot_eat_the_budget(holdfast, http, reply):
    """At backoff.max alone there would be hundreds of attempts a second."""
    http.respond = lambda request: Reply(reply)
    quick = {"init": "1ms", "max": "1ms"}
    with FaultProxy(http) as proxy, HttpReceiver() as unmetered:
        unmetered.respond = http.respond
        tail_into(holdfast, ["alone"], http.output(url=proxy.url, budget="50MB/day", backoff=quick),
                  unmetered.output(id="unmetered", backoff=quick))
        holdfast.start()
        wait_for_requests(unmetered, 300)
        assert 5 < len(http.requests) < 40
        assert proxy.bytes_sent <= used(holdfast)
        http.respond = lambda request: Reply()
        command(holdfast, "flush", "out")


def test_offline_with_a_budget_nothing_is_written(holdfast, http):
    http.respond = lambda request: Reply(503)
    tail_into(holdfast, ["alone"],
              http.output(budget="1000GB/day", backoff={"init": "5ms", "max": "5ms"}))
    agent = holdfast.start()
    wait_for_requests(http, 50)
    before = contents(holdfast.spool)
    wait_for_requests(http, 150)
    assert contents(holdfast.spool) == before

    counted = used(holdfast)
    agent.stop()
    http.stop()
    holdfast.start()
    assert wait_for_output(holdfast, waiting=1)["budget"]["used_bytes"] >= counted > 50_000


@pytest.mark.parametrize("uplinks, settings, message", [
    ({"cell": {}}, {"uplink": "cel"}, 'unknown uplink "cel"; did you mean "cell"'),
    (None, {"uplink": "cell"}, 'unknown uplink "cell"'),
    ({"cell": {}}, {"uplink": "cell", "budget": "1MB/day"}, "set this on the uplink"),
    (["cell"], {}, "expected names with settings"),
    ({"a/b": {}}, {}, "letters, digits"),
    ({"cell": {"budget": "1MB/day", "renews_on": 3}}, {}, "for a monthly budget"),
    ({"cell": {"budget": "1MB/month", "renews_on": 32}}, {}, "31"),
    ({"cell": {"reserve": {"default": "1MB"}}}, {}, "set `budget` too"),
    ({"cell": {"budget": "1MB/day", "reserve": "1KB"}}, {}, "expected classes with sizes"),
    ({"cell": {"budget": "1MB/day", "reserve": {"alarm": "1KB"}}}, {}, 'class "alarm"'),
    ({"cell": {"budget": "1MB/day", "reserve": {"default": "1MB"}}}, {}, "must leave some"),
    (None, {"budget": "50MB"}, "such as 50MB/day"),
])
def test_mistakes_are_named(holdfast, http, uplinks, settings, message):
    tail_into(holdfast, [], http.output(**settings), uplinks=uplinks)
    assert message in command(holdfast, "check", expect=2).stderr
