"""What an event is like after the relay protocol, and that it is stored once."""
import json

import pytest

from harness.admin import command, log_input, wait_for_output
from harness.certificates import Authority
from harness.holdfast import append, messages, numbered
from harness.proxy import Fault, FaultProxy
from harness.relay import (configure_device, input_status, lines_of, received, uplink,
                           wait_for_lines)
from harness.waiting import wait_until

KEEP = {"retain": "1d"}
NDJSON = [{"ndjson": {"target": "", "overwrite_keys": True}}]


def test_an_event_is_the_same_after_two_hops(fleet):
    centre = fleet.receiver(relays=["hub"])
    hub = fleet.receiver("hub", sections={"outputs": [uplink(centre)]})
    device = fleet.add("dev")
    records = [{"n": 1.50, "deep": {"a": [1, None, True]}}, {"event": {"id": "own"}},
               {"message": "m", "@timestamp": "2001-02-03T04:05:06.123456789Z"}]
    inputs = [log_input(device, ["plain", ""], tag="a.plain", fields={"site": 4}),
              log_input(device, map(json.dumps, records), "json", parsers=NDJSON)]
    with open(device.folder / "app.log", "ab") as file:
        file.write(b"not \xff UTF-8\n")
    device.configure(name="dev", spool=KEEP, inputs=inputs, outputs=[uplink(hub)])
    centre.start()
    hub.start()
    device.once()
    expected = [{**event, "device": {"id": "dev"}} for event in device.stored()]
    wait_until(lambda: len(received(centre)) == len(expected), "all events")
    assert received(centre) == received(hub) == expected
    assert b"not \xff UTF-8\n" in command(centre, "cat", "--raw", "--tag", "a.plain").stdout.encode(
        errors="surrogateescape")


def test_no_part_of_an_event_that_a_relay_splits_is_taken_for_a_repeat(fleet):
    code = "function f(t, s, r) return 2, s, {r, {message = 'more', device = {id = 'x'}}} end"
    centre = fleet.receiver(relays=["hub"])
    hub = fleet.receiver("hub", sections={"outputs": [uplink(centre)],
                                          "processors": [{"lua": {"call": "f", "code": code}}]})
    centre.start()
    hub.start()
    fleet.device("dev", hub, ["a", "b"]).once()
    wait_until(lambda: len(received(centre)) == 4, "all parts")
    assert messages(received(centre)) == ["a", "more", "b", "more"]
    assert len({event["event"]["id"] for event in received(centre)}) == 4
    assert {event["device"]["id"] for event in received(hub) + received(centre)} == {"dev"}


def test_the_receivers_own_fields_are_added(fleet):
    centre = fleet.receiver(fields={"zone": "north"}, tags=["relayed"])
    centre.start()
    fleet.device("dev", centre, ["a"], tags=["edge"], fields={"zone": "own", "x": 1}).once()
    event, = received(centre)
    assert (event["tags"], event["fields"], event["host"]) == (
        ["edge", "relayed"], {"zone": "own", "x": 1}, {"name": "dev"})


@pytest.mark.parametrize("scheme", ["holdfast", "holdfasts"])
def test_ship(fleet, tmp_path, scheme):
    authority = Authority(tmp_path)
    centre = fleet.receiver(**({"ssl": authority.issue().settings()} if scheme[-1] == "s" else {}))
    centre.start()
    sender = fleet.add("sender")
    append(sender.folder / "a.log", numbered(0, 3000))
    sender.run("ship", "a.log", "--to", f"{scheme}://{centre.address}",
               env={"SSL_CERT_FILE": str(authority.certificate)})
    assert messages(received(centre)) == numbered(0, 3000)


def test_checking_the_connection_leaves_no_device(fleet):
    centre = fleet.receiver()
    centre.start()
    command(fleet.device("dev", centre), "check", "--connect")
    assert input_status(centre)["known_devices"] == 0


def test_cuts_and_lost_answers_repeat_nothing(fleet):
    centre = fleet.receiver()
    centre.start()
    lines = [f"{n} {n * 2654435761 % 2**32:x}" for n in range(30_000)]
    with FaultProxy(centre, lambda: Fault(reset_after=40_000)) as proxy:
        fleet.device("dev", proxy, lines, output={"bulk_max_size": 500}).once()
        assert proxy.faults >= 3
    assert lines_of(centre, "dev") == lines


def test_a_replay_is_stored_once_however_often_the_output_was_renamed(fleet):
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("dev", centre, numbered(0, 10), spool=KEEP)
    agent = device.start()
    wait_for_output(device, "up", delivered=10)
    for count, (old, new) in enumerate([("up", "second"), ("second", "third")], 1):
        device.config.write_text(device.config.read_text().replace(f"id: {old}", f"id: {new}"))
        agent.reload()
        append(device.log, numbered(10 * count, 10 * count + 10))
        wait_for_output(device, new, delivered=10)
        command(device, "cursor", "set", new, "start")
        wait_for_output(device, new, waiting=0)
    command(device, "replay", "--output", "third", "--from-seq", "1")
    wait_for_output(device, "third", replays=[])
    assert lines_of(centre, "dev") == numbered(0, 30)


def test_a_replay_is_stored_once(fleet):
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("dev", centre, numbered(0, 50), spool=KEEP)
    device.once()
    append(device.log, numbered(50, 60))
    device.start()
    wait_for_output(device, "up", delivered=60)
    command(device, "replay", "--output", "up", "--from-seq", "1")
    wait_for_output(device, "up", replays=[])
    assert input_status(centre)["repeats"] >= 10
    assert lines_of(centre, "dev") == numbered(0, 60)


def test_two_paths_store_an_event_once(fleet):
    centre = fleet.receiver(relays=["hub"])
    hub = fleet.receiver("hub", sections={"outputs": [uplink(centre)]})
    centre.start()
    hub.start()
    fleet.device("dev", hub, numbered(0, 100),
                 outputs=[uplink(hub), uplink(centre, id="direct")]).once()
    wait_for_output(hub, "up", delivered=100)
    assert lines_of(centre, "dev") == numbered(0, 100)


def test_failover(fleet):
    first, second = fleet.receiver("first"), fleet.receiver("second")
    running = first.start()
    second.start()
    device = fleet.device("dev", first, numbered(0, 10), spool=KEEP,
                          output={"hosts": [first.address, second.address]})
    device.start()
    wait_for_output(device, "up", delivered=10)
    running.stop()
    append(device.log, numbered(10, 20))
    wait_for_lines(second, "dev", numbered(10, 20))


def test_an_event_too_large_for_the_receiver_is_a_dead_letter(fleet):
    centre = fleet.receiver(max_message_size="8KiB")
    centre.start()
    lines = [*numbered(0, 2000), "x" * 9000, "last"]
    device = fleet.device("dev", centre, lines)
    assert "larger than the receiver's limit of 8" in device.once(expect=1).stderr
    assert messages(device.stored("--dead")) == [lines[-2]]
    assert lines_of(centre, "dev") == lines[:-2] + ["last"]


def test_two_senders_with_one_name_are_stored_and_reported(fleet):
    centre = fleet.receiver()
    running = centre.start()
    first = fleet.device("dev", centre, ["first"])
    first.start().kill()
    first.start()
    wait_for_lines(centre, "dev", ["first"])
    assert input_status(centre)["shared_names"] == 0
    second = fleet.add("other")
    configure_device(second, "dev", centre, ["second"])
    second.start()
    wait_for_lines(centre, "dev", ["first", "second"])
    running.wait_for_log("two senders have the name dev")
    assert input_status(centre)["shared_names"] == 1
