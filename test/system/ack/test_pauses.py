"""`pause`, `resume` and `flush`."""
import time

import pytest

from harness.admin import audit, command, deaf_output, get, log_input, wait_for_output
from harness.clocks import Clock, clock_at
from harness.disks import noise
from harness.feeding import refuse_poison, tail_into, wait_for_requests, wait_for_state
from harness.holdfast import append, numbered
from harness.ports import free_port
from harness.receivers import HttpReceiver, Reply, TcpReceiver
from harness.waiting import wait_until

CLASSES = {"alarm": {"priority": 1}, "debug": {"priority": 9}}


def open_connections(receiver):
    return sum(connection.fileno() >= 0 for connection in receiver.connections)


@pytest.mark.parametrize("kind", [HttpReceiver, TcpReceiver])
def test_a_pause_survives_a_kill_and_a_reload_and_loses_nothing(holdfast, kind):
    with kind() as receiver:
        log = tail_into(holdfast, numbered(0, 10), receiver.output(overlap="1h"))
        agent = holdfast.start()
        receiver.wait_for(10)
        assert command(holdfast, "pause").stdout == "Paused every output until `holdfast resume`.\n"
        wait_until(lambda: not open_connections(receiver), "the connection to close")
        wait_until(lambda: holdfast.stored("--pending", "out") == [], "the cursor to be saved")
        agent.kill()

        append(log, numbered(10, 20))
        agent = holdfast.start()
        wait_for_output(holdfast, state="paused", paused=True, waiting=10)
        tail_into(holdfast, numbered(20, 30), receiver.output(overlap="1h", timeout="20s"))
        agent.reload()
        wait_for_output(holdfast, state="paused", waiting=20)
        assert "Every output is paused" in command(holdfast, "status").stdout
        assert len(receiver.connections) == 1

        assert command(holdfast, "resume").stdout == "Resumed every output.\n"
        receiver.wait_for(30)
        assert receiver.messages == numbered(0, 30)
    assert "no pause" in command(holdfast, "resume").stdout
    assert [len(audit(holdfast, action)) for action in ("pause", "resume")] == [1, 1]


def test_a_pause_gives_up_a_batch_that_gets_no_answer(holdfast, http):
    http.respond = lambda request: wait_until(lambda: len(http.requests) > 1, "more") and Reply()
    tail_into(holdfast, ["slow"], http.output(timeout="1h", backoff={"init": "1h"}))
    holdfast.start()
    wait_for_requests(http, 1)
    command(holdfast, "pause", "out")
    wait_for_output(holdfast, in_flight=0, waiting=1, failing_since=None)
    command(holdfast, "resume", "out")
    wait_for_output(holdfast, state="idle", delivered=1)


def test_without_an_agent(holdfast, http):
    with HttpReceiver() as other:
        log = tail_into(holdfast, ["first"], http.output(), other.output(id="other"))
        holdfast.once()
        command(holdfast, "flush")
        command(holdfast, "pause", "out")
        assert [pause["output"] for pause in holdfast.status()["pauses"]] == ["out"]
        append(log, ["second"])
        assert "1 event waits" in holdfast.once(expect=75).stderr
        assert (http.messages, other.messages) == (["first"], ["first", "second"])
        command(holdfast, "resume")
        assert "no agent is running" in command(holdfast, "flush", expect=75).stderr
        holdfast.once()
    assert http.messages == ["first", "second"]


def test_a_class_is_paused_or_resumed_alone(holdfast, http):
    holdfast.configure(spool={"classes": CLASSES}, outputs=[http.output()],
                       inputs=[log_input(holdfast, [], name, **{"class": name})
                               for name in CLASSES])
    agent = holdfast.start()
    for commands in [["pause", "--class", "debug"]], [["pause"], ["resume", "--class", "alarm"]]:
        http.events.clear()
        for words in commands:
            command(holdfast, *words)
        for name in "debug", "alarm":
            append(holdfast.folder / f"{name}.log", [name])
        http.wait_for(1)
        wait_for_output(holdfast, state="paused", paused=False, waiting=1)
        command(holdfast, "flush", "--class", "alarm")
        assert "it is paused" in command(holdfast, "flush", expect=75).stderr
        agent.stop()
        assert http.messages == ["alarm"]
        agent = holdfast.start()
        command(holdfast, "resume")
        http.wait_for(2)
        assert holdfast.status()["pauses"] == []


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("commands", [[["pause", "out", "--class", "debug"]],
                                      [["pause", "out"], ["resume", "out", "--class", "alarm"]],
                                      [["pause"], ["resume", "out", "--class", "alarm"]]])
def test_cursor_move_hands_pauses_on(holdfast, http, commands, is_running):
    def configure(output):
        holdfast.configure(spool={"classes": CLASSES}, outputs=[output], inputs=inputs)

    inputs = [log_input(holdfast, [name], name, **{"class": name}) for name in CLASSES]
    configure(deaf_output())
    holdfast.once("--timeout", "1s", expect=75)
    for words in commands:
        command(holdfast, *words)
    configure(http.output(id="renamed"))
    if is_running:
        holdfast.start()
    command(holdfast, "cursor", "move", "out", "renamed")
    if not is_running:
        holdfast.start()
    wait_for_output(holdfast, "renamed", state="paused", waiting=1)
    assert http.messages == ["alarm"]
    assert {pause["output"] for pause in holdfast.status()["pauses"]} - {None} == {"renamed"}
    command(holdfast, "resume", "renamed")
    http.wait_for_messages(["alarm", "debug"])


def test_moving_one_class_hands_on_the_pause_of_that_class_alone(holdfast, http):
    holdfast.configure(spool={"classes": CLASSES}, inputs=[log_input(holdfast)],
                       outputs=[http.output(), http.output(id="other")])
    holdfast.once()
    command(holdfast, "pause", "out")
    command(holdfast, "cursor", "move", "out", "other", "--class", "debug")
    assert [(pause["output"], pause["class"]) for pause in holdfast.status()["pauses"]] == [
        ("out", None), ("other", "debug")]


def test_a_pause_ends_by_itself_whatever_the_clock_does(holdfast, http):
    clock = Clock(holdfast)
    clock.set(0)
    log = tail_into(holdfast, [], http.output())
    agent = holdfast.start(env=clock.env)
    command(holdfast, "pause", "--until", "1h")
    clock.set(3650)
    append(log, ["kept"])
    wait_for_output(holdfast, state="paused", waiting=1)
    agent.stop()

    agent = holdfast.start(env=clock.env)
    wait_for_output(holdfast, state="paused", waiting=1)
    started = time.monotonic()
    command(holdfast, "pause", "--until", "1s")
    clock.set(-3650)
    http.wait_for(1)
    assert time.monotonic() - started >= 1
    agent.wait_for_log("the pause of every output has ended")
    assert holdfast.status()["pauses"] == []


def test_what_a_pause_refuses(holdfast, http):
    tail_into(holdfast, [], http.output())
    holdfast.once()
    for words, status, message in [
            (["pause", "ot"], 1, 'no output "ot"'), (["resume", "ot"], 1, 'no output "ot"'),
            (["pause", ""], 1, 'no output ""'), (["flush", "ot"], 1, 'no output "ot"'),
            (["pause", "--class", "x"], 1, '"x"'), (["flush", "--class", "x"], 1, '"x"'),
            (["pause", "--until", "2020-01-01"], 2, "in the past"),
            (["pause", "--until", "30"], 2, "ambiguous"),
            (["pause", "--until", "2y"], 2, "a year")]:
        assert message in command(holdfast, *words, expect=status).stderr
    assert "by a clock that shows 1970" in command(
        holdfast, "pause", "--until", "2031-03-05", expect=2,
        env=clock_at("1970-01-01 00:01:00")).stderr
    assert holdfast.status()["pauses"] == []
    assert "for 2h" in command(holdfast, "pause", "--until", "2031-03-05 14:00:30",
                               env=clock_at("2031-03-05 12:00:00")).stdout


def test_a_paused_output_is_healthy_until_the_spool_is_full(holdfast, http):
    address = f"127.0.0.1:{free_port()}"
    log = tail_into(holdfast, [], http.output(), spool={"max_size": "4MiB"},
                    monitoring={"host": address, "stall_timeout": "1ms"})
    agent = holdfast.start()
    command(holdfast, "pause")
    append(log, ["first"])
    wait_for_output(holdfast, waiting=1)
    wait_until(lambda: holdfast.status()["agent"]["uptime_seconds"], "a stall to be possible")
    assert get(address, "/healthz") == (200, "ok\n")
    assert 'holdfast_output_paused{output="out"} 1\n' in get(address, "/metrics")[1]
    lines = noise(0, 10000)
    append(log, lines)
    agent.wait_for_log("full")
    assert get(address, "/healthz") == (503, "The spool is full, and output out is paused.\n")
    command(holdfast, "resume")
    http.wait_for(10001)
    assert http.messages == ["first"] + lines


def test_a_paused_output_holds_no_room_for_what_it_is_not_owed(holdfast, http):
    with HttpReceiver() as other:
        log = tail_into(holdfast, [], http.output(), other.output(id="other"),
                        routes=[{"match": "**", "to": ["other"]}], spool={"max_size": "4MiB"})
        holdfast.start()
        command(holdfast, "pause", "out")
        append(log, noise(0, 10000))
        other.wait_for(10000)
    assert not http.connections


@pytest.mark.parametrize("kind", [HttpReceiver, TcpReceiver])
def test_flush_waits_for_no_commit_batch_or_backoff(holdfast, kind):
    def wait_until_read(count):
        wait_until(lambda: holdfast.status()["inputs"][0]["read"] == count, "the lines to be read")

    with kind() as receiver:
        receiver.stop()
        log = tail_into(holdfast, ["first"],
                        receiver.output(batch={"max_wait": "1h"}, backoff={"init": "1h"},
                                        overlap="50ms"),
                        spool={"flush_interval": "1m"})
        holdfast.start()
        wait_until_read(1)
        late = command(holdfast, "flush", "--timeout", "500ms", expect=75).stderr
        assert "output out is still owed 1 event" in late and "onnect" in late
        receiver.start()
        append(log, ["second"])
        wait_until_read(2)
        assert command(holdfast, "flush", "out").stdout == "All that was read is delivered.\n"
        assert receiver.messages == ["first", "second"]


def test_flush_fails_if_an_event_becomes_a_dead_letter(holdfast, http):
    http.respond = refuse_poison
    tail_into(holdfast, ["poison", "good"], http.output(batch={"max_wait": "1h"}))
    holdfast.start()
    wait_for_state(holdfast, "gathering")
    assert "1 event went to dead letters" in command(holdfast, "flush", expect=1).stderr
