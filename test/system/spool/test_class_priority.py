"""No class can stop, delay or evict one of higher priority."""
import contextlib
import threading

import pytest

from harness.admin import command, deaf_output, log_input
from harness.classes import by_name, class_status, configure, of_class, wait_for_class, write
from harness.clocks import Clock
from harness.disks import allocated, contents, noise, tmpfs
from harness.holdfast import append, messages, numbered
from harness.receivers import Reply
from harness.waiting import wait_until

MIB = 1 << 20
ALARM = {"priority": 1}
DROPS = {"priority": 9, "when_full": "drop_oldest"}
BLOCKS = {"priority": 9}
RETAINS = {**DROPS, "retain": "7d"}
DEFAULT_TIMERS = {"flush_interval": None}
KEYS = {"signing_key": "sign.key", "encryption_keys": ["data.key"]}


def wait_for_flood(holdfast, debug, count, class_name="debug"):
    """Until the class has taken all that it will."""
    wait_for_class(holdfast, class_name, **({"end_seq": count + 1} if debug is DROPS
                                            else {"full": True}))


def gap_classes(holdfast):
    return {gap["class"] for gap in holdfast.status()["gaps"]}


@pytest.mark.parametrize("limit", ["quota", "disk"])
@pytest.mark.parametrize("debug", [DROPS, BLOCKS, RETAINS], ids=["drops", "blocks", "retains"])
def test_a_flood_neither_evicts_nor_stops_alarms(holdfast, http, debug, limit):
    http.stop()
    with tmpfs(holdfast.folder, "10m") if limit == "disk" else contextlib.nullcontext() as disk:
        spool = {"path": disk.path / "spool"} if disk else {"max_size": "8MiB"}
        configure(holdfast, {"alarm": ALARM, "debug": debug}, [http.output()],
                  {**spool, **DEFAULT_TIMERS})
        agent = holdfast.start()
        alarms = write(holdfast, "alarm", numbered(0, 10))
        wait_for_class(holdfast, "alarm", waiting=10)
        flood = write(holdfast, "debug", noise(0, 30_000))
        wait_for_flood(holdfast, debug, len(flood))
        alarms += write(holdfast, "alarm", noise(0, 500))
        others = write(holdfast, "default", numbered(0, 10))
        wait_for_class(holdfast, "alarm", waiting=len(alarms))
        wait_for_class(holdfast, "default", waiting=len(others))
        assert disk or allocated(holdfast.spool) <= 8 * MIB

        http.start()
        http.wait_for_messages(alarms + others + (flood[:10] if debug is RETAINS else flood[-1:]))
        assert http.messages[:len(alarms)] == alarms
        assert gap_classes(holdfast) == ({"debug"} if debug is DROPS else set())
        lost = class_status(holdfast, "debug")["gap"]
        agent.stop()
        arrived = of_class(http.first_deliveries, "debug")
        assert arrived == flood[lost:lost + len(arrived)]
        command(holdfast, "verify")


def test_reserves_larger_than_the_disk_leave_room_for_the_lowest_class(holdfast, http):
    with tmpfs(holdfast.folder, "10m") as disk:
        configure(holdfast, {"alarm": {**ALARM, "reserve": "40%"}, "debug": BLOCKS},
                  [http.output()], {"path": disk.path / "spool"})
        flood = write(holdfast, "debug", noise(0, 10_000))
        holdfast.once("--timeout", "60s")
        assert http.messages == flood


def test_alarms_take_the_room_of_the_lowest_class_first(holdfast):
    configure(holdfast, {"alarm": ALARM, "info": {**DROPS, "priority": 7}, "debug": DROPS},
              [deaf_output()], {"max_size": "16MiB"})
    holdfast.start()
    write(holdfast, "info", noise(0, 3000))
    wait_for_class(holdfast, "info", waiting=3000)
    write(holdfast, "debug", noise(0, 30_000))
    wait_for_class(holdfast, "debug", end_seq=30_001)
    before = class_status(holdfast, "debug")["gap"]
    write(holdfast, "alarm", noise(0, 10_000))
    wait_for_class(holdfast, "alarm", waiting=10_000)
    assert class_status(holdfast, "debug")["gap"] > before
    assert gap_classes(holdfast) == {"debug"}


def test_a_class_stays_within_its_own_limit(holdfast):
    configure(holdfast, {"debug": {**DROPS, "max_size": "1MiB"},
                         "audit": {"priority": 2, "max_size": "2MiB"}}, [deaf_output()])
    holdfast.start()
    for name in ("debug", "audit", "default"):
        write(holdfast, name, noise(0, 10_000))
    wait_for_class(holdfast, "debug", end_seq=10_001)
    wait_for_class(holdfast, "audit", full=True)
    wait_for_class(holdfast, "default", waiting=10_000)
    assert MIB / 4 < class_status(holdfast, "debug")["used_bytes"] <= MIB
    assert MIB < class_status(holdfast, "audit")["used_bytes"] <= 2 * MIB


def test_an_alarm_behind_a_flood_in_the_same_file_is_stored(holdfast):
    source = log_input(holdfast, [*noise(0, 30_000), "ALARM"], **{"class": "debug"})
    holdfast.configure(
        spool={"max_size": "8MiB", "classes": {"alarm": ALARM, "debug": DROPS}, **DEFAULT_TIMERS},
        inputs=[source], outputs=[deaf_output()],
        routes=[{"match": "**", "when.equals.message": "ALARM", "class": "alarm", "to": ["out"]},
                {"match": "**", "to": ["out"]}])
    assert command(holdfast, "check").stderr == ""
    holdfast.start()
    wait_for_class(holdfast, "alarm", waiting=1)
    assert messages(holdfast.stored("--class", "alarm")) == ["ALARM"]


def test_an_input_whose_tag_avoids_a_full_class_goes_on(holdfast):
    holdfast.configure(
        spool={"max_size": "8MiB", "classes": {"debug": BLOCKS}}, outputs=[deaf_output()],
        inputs=[log_input(holdfast, noise(0, 20_000), "flood"), log_input(holdfast)],
        routes=[{"match": "flood", "class": "debug", "to": ["out"]},
                {"match": "**", "to": ["out"]}])
    holdfast.start()
    wait_for_class(holdfast, "debug", full=True)
    append(holdfast.folder / "app.log", ["late"])
    wait_for_class(holdfast, "default", waiting=1)


def test_an_alarm_waits_only_for_the_batch_in_flight(holdfast, http):
    may_reply = threading.Event()
    http.respond = lambda request: may_reply.wait(60) and Reply()
    configure(holdfast, {"alarm": ALARM, "debug": BLOCKS},
              [http.output(bulk_max_size=100, window=1)], DEFAULT_TIMERS)
    flood = write(holdfast, "debug", numbered(0, 5000))
    holdfast.start()
    wait_until(lambda: http.requests, "a batch in flight")
    alarm = write(holdfast, "alarm", ["now"])
    wait_for_class(holdfast, "alarm", waiting=1)
    may_reply.set()
    http.wait_for(5001)
    first = len(http.requests[0].events)
    assert http.messages == flood[:first] + alarm + flood[first:]


def test_the_gaps_of_one_output_do_not_fill_the_spool_for_another(holdfast):
    holdfast.configure(
        spool={"max_size": "8MiB"},
        inputs=[log_input(holdfast, noise(0, 60_000), "flood"), log_input(holdfast)],
        routes=[{"match": "flood", "to": ["spare"]}, {"match": "**", "to": ["out"]}],
        outputs=[deaf_output("spare", required=False), deaf_output()])
    holdfast.start()
    wait_for_class(holdfast, "default", end_seq=60_001)
    append(holdfast.folder / "app.log", ["late"])
    wait_for_class(holdfast, "default", waiting=1)


@pytest.mark.parametrize("keys", [{}, KEYS], ids=["plain", "keys"])
def test_kills_and_reloads_in_a_flood_cost_no_alarm(holdfast, http, keys):
    holdfast.run("keygen", "--sign", "sign.key", "--encrypt", "data.key")
    http.stop()
    classes = [("alarm", ALARM), ("audit", {"priority": 2, "retain": "1d"}), ("debug", DROPS)]
    written = {name: [] for name, _ in classes}

    def turn_classes():
        classes.append(classes.pop(0))
        configure(holdfast, dict(classes), [http.output()], {"max_size": "8MiB", **keys})

    for turn in range(6):
        turn_classes()
        agent = holdfast.start()
        for name, count in (("debug", 5000), ("alarm", 50), ("audit", 50)):
            written[name] += write(holdfast, name, noise(turn * count, (turn + 1) * count))
        turn_classes()
        agent.reload()
        wait_until(lambda: class_status(holdfast, "debug")["end_seq"] > turn * 5000 + 1000, "lines")
        agent.kill()
        assert allocated(holdfast.spool) <= 8 * MIB
    holdfast.start()
    wait_for_class(holdfast, "debug", end_seq=30_001)
    for name in ("alarm", "audit"):
        wait_for_class(holdfast, name, waiting=300)
        assert messages(holdfast.stored("--class", name)) == written[name]
    assert not keys or not any(b"audit.log" in data for data in contents(holdfast.spool).values())
    http.start()
    http.wait_for_messages(written["debug"][-1:])
    assert http.messages[:600] == written["alarm"] + written["audit"]
    lost = class_status(holdfast, "debug")["gap"]
    assert lost and of_class(http.messages, "debug") == written["debug"][lost:]
    command(holdfast, "verify", *(["--public-key", "sign.key.pub"] if keys else []))


def test_each_class_expires_in_its_own_time(holdfast):
    clock = Clock(holdfast)
    configure(holdfast, {"audit": {"retain": "25d"}, "debug": {"retain": "2d"}}, [],
              {"retain": "10d"})
    lines = {name: write(holdfast, name, numbered(0, 20)) for name in ("debug", "default", "audit")}
    for day, expired in ((0, None), (4, "debug"), (13, "default"), (28, "audit")):
        clock.set(day)
        holdfast.once(env=clock.env)
        lines.pop(expired, None)
        assert sorted(messages(holdfast.stored())) == sorted(sum(lines.values(), []))
        command(holdfast, "verify")


def test_heartbeats_tell_of_a_full_class(holdfast, http):
    configure(holdfast, {"audit": {"priority": 2, "retain": "1d"}}, [http.output()],
              {"max_size": "8MiB"}, inputs=[{"type": "heartbeat", "period": "100ms"}],
              routes=[{"match": "audit", "to": []}, {"match": "**", "to": ["out"]}])
    write(holdfast, "audit", noise(0, 20_000))
    holdfast.start()
    wait_until(lambda: sum(by_name(event["holdfast"]["status"]["spool"])["audit"]["full"]
                           for event in list(http.events)) > 5, "heartbeats from a full spool")
    assert set(messages(holdfast.stored("--class", "holdfast"))) == {"heartbeat"}
