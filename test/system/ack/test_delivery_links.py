"""Delivery over links that are slow, broken, metered or several."""
import contextlib
import fcntl
import socket
import struct
import termios
import time

import pytest

from harness.clocks import clock_at
from harness.disks import noise
from harness.feeding import dead_letters, refuse_poison, tail_into, wait_for_state
from harness.holdfast import append, numbered
from harness.proxy import Fault, FaultProxy
from harness.receivers import HttpReceiver, Reply, TcpReceiver
from harness.waiting import wait_until

SO_RCVBUFFORCE = 33


def several_hosts(*receivers, **settings):
    output = receivers[0].output(hosts=[receiver.url for receiver in receivers], **settings)
    del output["url"]
    return output


def unread_bytes(connection):
    return struct.unpack("i", fcntl.ioctl(connection, termios.FIONREAD, bytes(4)))[0]


def test_everything_arrives_in_order_through_every_fault(holdfast, http):
    lines = numbered(0, 2000)
    faults = iter([Fault(stall_after=0), Fault(reset_after=0), Fault(stall_after=3000),
                   Fault(swallows_replies=True), Fault(reset_after=30000),
                   Fault(rate=200_000, reset_after=50000), Fault(stall_after=20000)])
    with FaultProxy(http, lambda: next(faults, Fault())) as proxy:
        tail_into(holdfast, lines, http.output(url=proxy.url, timeout="300ms"))
        holdfast.once()
    assert proxy.faults >= 5
    assert http.first_deliveries == lines
    assert len(http.messages) > len(lines)
    assert len({event["event"]["id"] for event in http.events}) == len(lines)


def test_batches_shrink_to_what_the_link_carries_and_grow_again(holdfast, http):
    with FaultProxy(http, lambda: Fault(reset_after=12000)) as proxy:
        log = tail_into(holdfast, numbered(0, 600),
                        http.output(url=proxy.url, backoff={"init": "2ms", "max": "10ms"}))
        holdfast.start()
        http.wait_for_messages(numbered(0, 600))
        proxy.plan = Fault
        append(log, numbered(600, 5000))
        http.wait_for_messages(numbered(0, 5000))
    assert http.first_deliveries == numbered(0, 5000)
    assert max(len(request.body) for request in http.requests) > 50000


def test_a_broken_tcp_connection_is_followed_by_an_overlap(holdfast, tcp):
    lines = numbered(0, 100)
    faults = iter([Fault(reset_after=5000)])
    with FaultProxy(tcp, lambda: next(faults, Fault())) as proxy:
        tail_into(holdfast, lines, tcp.output(hosts=[proxy.address], overlap="1m"))
        holdfast.start()
        tcp.wait_for_messages(lines)
    assert proxy.faults == 1


def test_what_a_hung_tcp_receiver_left_unread_is_sent_again(holdfast, tcp):
    lines = noise(0, 8000)
    faults = iter([Fault(stall_after=0)])
    with FaultProxy(tcp, lambda: next(faults, Fault())) as proxy:
        tail_into(holdfast, lines, tcp.output(hosts=[proxy.address], timeout="1500ms"))
        holdfast.once()
        tcp.wait_for_messages(lines)
    assert proxy.faults == 1


def test_the_overlap_covers_the_largest_socket_buffer(holdfast, tcp):
    lines = noise(0, 25000)
    tcp.stop()
    with socket.create_server(("127.0.0.1", tcp.port)) as hung:
        try:
            hung.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)  # Linux doubles it
        except PermissionError:
            pytest.skip("a 32 MiB socket buffer needs root")
        tail_into(holdfast, lines, tcp.output(overlap="1h"))
        holdfast.start()
        with hung.accept()[0] as connection:
            wait_until(lambda: unread_bytes(connection) > 24_000_000, "a filled buffer")
            hung.close()
            tcp.start()
    tcp.wait_for_messages(lines[-1:])
    assert len(tcp.first_deliveries) == len(lines)


def test_tcp_gets_ahead_on_a_connection_that_keeps_breaking(holdfast, tcp):
    lines = noise(0, 3000)
    with FaultProxy(tcp, lambda: Fault(rate=4_000_000, reset_after=2_500_000)) as proxy:
        tail_into(holdfast, lines, tcp.output(hosts=[proxy.address], overlap="200ms"))
        holdfast.start()
        tcp.wait_for_messages(lines[-1:])
    assert proxy.faults >= 1


def test_a_kill_repeats_what_tcp_might_have_lost_and_a_stop_does_not(holdfast, tcp):
    log = tail_into(holdfast, numbered(0, 100), tcp.output(overlap="1h"))
    agent = holdfast.start()
    tcp.wait_for(100)
    agent.kill()
    agent = holdfast.start()
    tcp.wait_for(200)
    agent.stop()
    append(log, ["last"])
    holdfast.once()
    tcp.wait_for_messages(["last"])
    assert tcp.messages == numbered(0, 100) * 2 + ["last"]
    assert holdfast.stored("--pending", "out") == []


def test_the_cursor_follows_a_tcp_connection_that_lasts(holdfast, tcp):
    tail_into(holdfast, numbered(0, 100), tcp.output(overlap="100ms"))
    holdfast.start()
    tcp.wait_for(100)
    wait_for_state(holdfast, "idle")
    wait_until(lambda: holdfast.stored("--pending", "out") == [], "the cursor to be saved")


def test_a_dead_required_output_pauses_intake_only_at_the_quota(holdfast, http):
    lines = noise(0, 10000)
    with HttpReceiver() as dead:
        dead.stop()
        tail_into(holdfast, lines, http.output(), dead.output(id="dead"),
                  spool={"max_size": "4MiB"})
        agent = holdfast.start()
        agent.wait_for_log("full")
        http.wait_for(1000)
        assert len(http.events) < len(lines)
        dead.start()
        for receiver in http, dead:
            receiver.wait_for(len(lines))
            assert receiver.messages == lines


def test_a_dead_optional_output_takes_a_gap(holdfast, http):
    lines = noise(0, 10000)
    with HttpReceiver() as dead:
        dead.stop()
        tail_into(holdfast, lines, http.output(), dead.output(id="dead", required=False),
                  spool={"max_size": "4MiB"})
        agent = holdfast.start()
        http.wait_for_messages(lines)
        dead.start()
        wait_for_state(holdfast, "idle", "dead")
        agent.stop()
    known = set(lines)
    arrived = [line for line in dead.messages if line in known]
    assert 0 < len(arrived) < len(lines) and arrived == lines[-len(arrived):]
    assert holdfast.status()["gaps"]


def test_failover_keeps_order_and_stays_with_the_host_that_works(holdfast, http):
    with HttpReceiver() as spare:
        http.respond = lambda request: Reply(503 if len(http.requests) == 4 else 200)
        tail_into(holdfast, numbered(0, 100),
                  several_hosts(http, spare, bulk_max_size=10, backoff={"init": "1h"}))
        assert f"{http.url.rstrip('/')}: HTTP 503" in holdfast.once().stderr
    assert (http.messages, spare.messages) == (numbered(0, 30), numbered(30, 100))


def test_load_balancing_uses_every_host_and_takes_one_back(holdfast):
    with contextlib.ExitStack() as stack:
        hosts = [stack.enter_context(HttpReceiver()) for _ in range(3)]
        hosts[0].stop()
        log = tail_into(holdfast, numbered(0, 200),
                        several_hosts(*hosts, bulk_max_size=10, loadbalance=True))
        holdfast.start()
        wait_until(lambda: len(hosts[1].events + hosts[2].events) == 200, "every event")
        assert hosts[1].events and hosts[2].events
        hosts[0].start()
        wait_until(lambda: append(log, ["more"] * 30) or hosts[0].events, "the host's return")


@pytest.mark.parametrize("loadbalance", [False, True])
def test_a_host_that_refuses_everything_makes_no_dead_letter(holdfast, http, loadbalance):
    lines = numbered(0, 30) + ["poison"] + numbered(30, 60)
    with HttpReceiver() as broken:
        broken.respond = lambda request: Reply(400)
        http.respond = refuse_poison
        tail_into(holdfast, lines, several_hosts(broken, http, loadbalance=loadbalance))
        holdfast.once()
    assert set(http.messages) == set(numbered(0, 60))
    assert dead_letters(holdfast) == ["poison"]


@pytest.mark.parametrize("loadbalance", [False, True])
def test_a_lone_refused_event_is_offered_to_the_other_host(holdfast, http, loadbalance):
    with HttpReceiver() as broken:
        broken.respond = lambda request: Reply(400)
        tail_into(holdfast, ["alone"], several_hosts(broken, http, loadbalance=loadbalance))
        holdfast.once()
    assert http.messages == ["alone"]


@pytest.mark.parametrize("kind", [HttpReceiver, TcpReceiver])
def test_bandwidth_delays_and_never_drops(holdfast, kind):
    lines = noise(0, 100)
    with kind() as receiver:
        tail_into(holdfast, lines, receiver.output(bandwidth="100KB/s", timeout="500ms"))
        started = time.monotonic()
        holdfast.once()
        assert time.monotonic() - started > 1
        receiver.wait_for(100)
    assert receiver.first_deliveries == lines


def test_retries_count_against_the_bandwidth(holdfast, http):
    http.respond = lambda request: Reply(503 if len(http.requests) <= 5 else 200)
    tail_into(holdfast, noise(0, 10), http.output(bandwidth="100KB/s", backoff={"init": "1ms"}))
    started = time.monotonic()
    holdfast.once()
    sent = sum(len(request.body) for request in http.requests)
    assert time.monotonic() - started > sent / 100_000 - 0.1


@pytest.mark.parametrize("period, same, later", [
    ("day", "2031-03-05 23:00:00", "2031-03-06 00:00:01"),
    ("month", "2031-03-31 23:00:00", "2031-04-01 00:00:01")])
def test_a_budget_outlasts_restarts_and_is_renewed(holdfast, http, period, same, later):
    lines = noise(0, 60)

    def run_until_spent(moment):
        agent = holdfast.start(env=clock_at(moment))
        budget = wait_for_state(holdfast, "budget_spent")["budget"]
        agent.stop()
        assert "events wait until" in agent.log
        del budget["runs_out_at"]  # an estimate, from the time that has passed
        return budget

    with FaultProxy(http) as proxy:
        tail_into(holdfast, lines, http.output(url=proxy.url, budget=f"50KB/{period}"))
        budget = run_until_spent("2031-03-05 12:00:00")
        assert 45000 < proxy.bytes_sent <= budget["used_bytes"] < 51000
        assert run_until_spent(same) == budget
        assert run_until_spent("1970-01-02 00:00:00") == {**budget, "renews_at": None}
        holdfast.once(env=clock_at(later))
    assert http.messages == lines


def test_events_gather_until_a_batch_is_full_or_the_end_comes(holdfast, http):
    log = tail_into(holdfast, numbered(0, 5),
                    http.output(bulk_max_size=10, batch={"max_wait": "1h"}))
    agent = holdfast.start()
    wait_for_state(holdfast, "gathering")
    append(log, numbered(5, 10))
    http.wait_for(10)
    append(log, ["last"])
    wait_for_state(holdfast, "gathering")
    agent.stop()
    holdfast.once()
    assert [len(request.events) for request in http.requests] == [10, 1]


def test_gathering_ends_in_time(holdfast, http):
    tail_into(holdfast, ["alone"], http.output(batch={"max_wait": "500ms"}))
    started = time.monotonic()
    holdfast.start()
    http.wait_for(1)
    assert time.monotonic() - started >= 0.5


def test_a_replay_runs_beside_live_events_and_survives_a_restart(holdfast, http):
    log = tail_into(holdfast, numbered(0, 300), http.output(bulk_max_size=10),
                    spool={"retain": "1d"})
    agent = holdfast.start()
    http.wait_for(300)
    originals = list(http.events)
    http.events.clear()
    http.respond = lambda request: Reply(503 if b'"line 150"' in request.body else 200)
    holdfast.run("replay", "-c", holdfast.config, "--output", "out", "--grep", r"line 1\d\d")
    http.wait_for(50)
    append(log, ["live"])
    http.wait_for_messages(["live"])
    agent.stop()

    http.respond = lambda request: Reply()
    holdfast.run("run", "-c", holdfast.config, "--drain")
    assert [event for event in http.events if event["message"] != "live"] == originals[100:200]


def test_a_cursor_set_back_sends_again(holdfast, http):
    tail_into(holdfast, numbered(0, 50), http.output(), spool={"retain": "1d"})
    holdfast.start()
    http.wait_for(50)
    wait_for_state(holdfast, "idle")
    holdfast.run("cursor", "set", "out", "start", "-c", holdfast.config)
    http.wait_for(100)
    assert http.events[:50] == http.events[50:]
