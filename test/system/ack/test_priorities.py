"""What matters is sent first."""
import socket
import socketserver
import time

import pytest

from harness.admin import command, deaf_output, log_input, wait_for_output
from harness.disks import noise
from harness.feeding import dead_letters, refuse_poison, wait_for_requests, wait_for_state
from harness.holdfast import append, json_lines, messages
from harness.proxy import Fault, FaultProxy
from harness.receivers import HttpReceiver, Reply, TcpReceiver
from harness.stream_receivers import RECEIVERS
from harness.waiting import wait_until

PRIORITIES = {"alarm": 1, "audit": 2, "web": 7, "mail": 7, "debug": 9}
RATE = 32 * 1024


def lines_of(name, count):
    return [f"{name} {line}" for line in noise(0, count, size=200)]


def configure(holdfast, *outputs, priorities=PRIORITIES, spool=None, **sections):
    holdfast.configure(
        spool={"classes": {name: {"priority": rank} for name, rank in priorities.items()},
               **(spool or {})},
        inputs=[log_input(holdfast, [], name, **{"class": name}) for name in priorities],
        outputs=list(outputs), **sections)


def write(holdfast, name, lines):
    append(holdfast.folder / f"{name}.log", lines)


def start_with_backlog(holdfast, **counts):
    """Returns the paused agent once it has stored so many events of each class."""
    agent = holdfast.start()
    command(holdfast, "pause")
    for name, count in counts.items():
        write(holdfast, name, lines_of(name, count))
    wait_until(lambda: sum(output["waiting"] for output in holdfast.status()["outputs"])
               == sum(counts.values()), "the backlog")
    return agent


def classes_of(receiver):
    return [message.split()[0] for message in receiver.messages]


def test_classes_go_by_priority_and_equals_take_turns(holdfast, http):
    configure(holdfast, http.output(bulk_max_size=2))
    start_with_backlog(holdfast, **dict.fromkeys(PRIORITIES, 6))
    command(holdfast, "resume")
    http.wait_for(30)
    batches = [request.events[0]["message"].split()[0] for request in http.requests]
    assert batches[:6] == ["alarm"] * 3 + ["audit"] * 3 and batches[12:] == ["debug"] * 3
    assert batches[6:12] in (["web", "mail"] * 3, ["mail", "web"] * 3)
    for name in PRIORITIES:
        assert [line for line in http.messages if line.startswith(name)] == lines_of(name, 6)


def test_a_reload_changes_the_order_and_adds_a_class(holdfast, http):
    output = http.output(bulk_max_size=2)
    configure(holdfast, output, priorities={"web": 3, "mail": 7})
    agent = start_with_backlog(holdfast, web=4, mail=4)
    write(holdfast, "alarm", ["alarm new"])
    configure(holdfast, output, priorities={"web": 8, "mail": 7, "alarm": 1})
    agent.reload()
    wait_for_output(holdfast, waiting=9)
    command(holdfast, "resume")
    http.wait_for(9)
    assert classes_of(http) == ["alarm"] + ["mail"] * 4 + ["web"] * 4


class _SlowLines(socketserver.BaseRequestHandler):
    def handle(self):
        rest = b""
        while data := self.request.recv(RATE // 20):
            whole, _, rest = (rest + data).rpartition(b"\n")
            self.server.receiver.events.extend(json_lines(whole))
            time.sleep(len(data) / RATE)


class SlowTcpReceiver(TcpReceiver):
    """Its buffer is small, so that what it has not read waits at the sender, as on a slow link."""
    handler = _SlowLines

    def start(self):
        super().start()
        self.server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)


def assert_alarm_overtakes(holdfast, receiver, backlog_receiver):
    """Counts the link's time by what it carries, which holds on a loaded machine too."""
    start_with_backlog(holdfast, debug=5000)
    command(holdfast, "resume")
    backlog_receiver.wait_for(200)
    write(holdfast, "alarm", ["alarm"])
    wait_until(lambda: holdfast.stored("--class", "alarm") or "alarm" in receiver.messages
               or any(entry["delivered"] for output in holdfast.status()["outputs"]
                      for entry in output["classes"] if entry["name"] == "alarm"), "its commit")
    before = len(backlog_receiver.events)
    receiver.wait_for_messages(["alarm"])
    smallest_event = 300
    assert (len(backlog_receiver.events) - before) * smallest_event < 3 * RATE


@pytest.mark.parametrize("link", ["configured", "unknown"])
@pytest.mark.parametrize("kind", ["http", "forward", "tcp"])
def test_an_alarm_overtakes_a_backlog_on_a_slow_link(holdfast, kind, link):
    is_configured = link == "configured"
    stand_in = {"http": HttpReceiver, "forward": RECEIVERS["forward"],
                "tcp": TcpReceiver if is_configured else SlowTcpReceiver}[kind]
    with stand_in() as receiver, FaultProxy(receiver, lambda: Fault(rate=RATE)) as proxy:
        slow = {"http": {"url": proxy.url}, "forward": {"hosts": [proxy.address]}, "tcp": {}}[kind]
        configure(holdfast, receiver.output(**({"bandwidth": RATE} if is_configured else slow)))
        assert_alarm_overtakes(holdfast, receiver, receiver)


def configure_two_on_one_uplink(holdfast, high, low):
    configure(holdfast, {**high, "id": "high", "uplink": "cell"}, {**low, "uplink": "cell"},
              uplinks={"cell": {"bandwidth": RATE}},
              routes=[{"match": "debug", "to": ["out"]}, {"match": "**", "to": ["high"]}])


def test_an_alarm_overtakes_another_output_on_its_uplink(holdfast, http, tcp):
    configure_two_on_one_uplink(holdfast, http.output(), tcp.output())
    assert_alarm_overtakes(holdfast, http, tcp)


def test_a_backlog_goes_before_a_lower_one_of_another_output(holdfast, http, tcp):
    configure_two_on_one_uplink(holdfast, http.output(), tcp.output())
    start_with_backlog(holdfast, debug=150, audit=150)
    command(holdfast, "resume")
    tcp.wait_for(30)
    assert len(http.events) == 150


@pytest.mark.parametrize("fault", ["down", "hung"])
def test_a_broken_output_does_not_hold_up_its_uplink(holdfast, http, tcp, fault):
    with FaultProxy(http, lambda: Fault(stall_after=0)) as proxy:
        broken = deaf_output() if fault == "down" else http.output(url=proxy.url, timeout="1h")
        configure_two_on_one_uplink(holdfast, broken, tcp.output())
        start_with_backlog(holdfast, debug=10, alarm=1)
        command(holdfast, "resume")
        tcp.wait_for(10)


def test_an_urgent_class_does_not_gather_and_others_do(holdfast, http):
    configure(holdfast, http.output(batch={"max_wait": "1h"}))
    holdfast.start()
    write(holdfast, "audit", ["audit"])
    wait_for_state(holdfast, "gathering")
    write(holdfast, "alarm", ["alarm"])
    wait_for_output(holdfast, state="gathering", delivered=1, waiting=1)
    assert http.messages == ["alarm"]


@pytest.mark.parametrize("status", [400, 429, 500])
def test_a_lower_class_that_fails_does_not_hold_up_a_higher_one(holdfast, http, status):
    http.respond = lambda request: Reply(status if b"poison" in request.body else 200)
    configure(holdfast, http.output(backoff={"init": "1h"}))
    holdfast.start()
    write(holdfast, "debug", ["poison"] * 20)
    wait_for_state(holdfast, "retrying")
    for number in range(3):
        write(holdfast, "audit", [f"audit {number}"])
        http.wait_for(number + 1)


def test_a_refused_alarm_does_not_wait_for_the_next_alarm(holdfast, http):
    http.respond = refuse_poison
    configure(holdfast, http.output())
    holdfast.start()
    write(holdfast, "alarm", ["poison"])
    wait_for_requests(http, 2)
    write(holdfast, "debug", ["good"])
    wait_until(lambda: dead_letters(holdfast) == ["poison"], "the dead letter")


def test_an_outage_that_follows_a_long_wait_makes_no_dead_letter(holdfast, http):
    """The debug event fails, waits while audit events are accepted, and meets the next outage."""
    http.respond = lambda request: Reply(200 if b"audit 0 " in request.body else 400)
    configure(holdfast, http.output(bulk_max_size=1))
    holdfast.start()
    write(holdfast, "debug", ["debug"])
    wait_for_requests(http, 2)
    write(holdfast, "audit", lines_of("audit", 3))
    http.wait_for(1)
    wait_for_requests(http, len(http.requests) + 15)
    assert holdfast.output_status("out")["dead"] == 0
    http.respond = lambda request: Reply()
    wait_for_output(holdfast, delivered=4)


def test_full_dead_letters_of_a_lower_class_do_not_hold_up_a_higher_one(holdfast, http):
    http.respond = lambda request: Reply(413 if b"debug" in request.body else 200)
    configure(holdfast, http.output(), spool={"max_size": "8MiB"},
              priorities={"alarm": 1, "debug": 9})
    agent = holdfast.start()
    for number, line in enumerate(noise(0, 60, size=70_000)):
        write(holdfast, "debug", [line])
        write(holdfast, "alarm", [f"alarm {number}"])
        http.wait_for(number + 1)
    agent.wait_for_log("no room for another dead letter")
    write(holdfast, "alarm", ["last"])
    http.wait_for_messages(["last"])


def test_a_stop_sends_the_last_alarm_despite_a_backlog(holdfast, http):
    configure(holdfast, http.output(bandwidth="20KB/s", bulk_max_size=5),
              spool={"flush_interval": "1m"}, shutdown_timeout="30s")
    write(holdfast, "debug", lines_of("debug", 5000))
    agent = holdfast.start()
    wait_until(lambda: sum(entry["read"] for entry in holdfast.status()["inputs"]) == 5000, "all")
    command(holdfast, "flush", "--timeout", "1ms", expect=75)
    http.wait_for(1)
    write(holdfast, "alarm", ["alarm"])
    wait_until(lambda: holdfast.status()["inputs"][0]["read"] == 1, "the alarm to be read")
    agent.stop()
    assert "alarm" in http.messages


def test_one_outputs_gaps_do_not_fill_the_spool_for_another(holdfast):
    """Both are offline. The notices of the gaps are owed to both, and must pin nothing."""
    holdfast.configure(
        spool={"max_size": "8MiB"},
        inputs=[log_input(holdfast, noise(0, 200_000, size=120), "flood"),
                log_input(holdfast, [], "alarm")],
        routes=[{"match": "flood", "to": ["bulk"]}, {"match": "alarm", "to": ["out"]}],
        outputs=[deaf_output("bulk", required=False), deaf_output()])
    holdfast.start()
    wait_until(lambda: holdfast.status()["inputs"][0]["stored"] == 200_000,
               lambda: f"the whole flood: {holdfast.status()}")
    write(holdfast, "alarm", ["alarm"])
    wait_until(lambda: "alarm" in messages(holdfast.stored("--pending", "out")), "the alarm")
    assert holdfast.output_status("bulk")["gap"] > 0
    assert holdfast.output_status("out")["gap"] == 0
