"""Restored backups and cloned images, at either end."""
import re
import shutil

import pytest

from harness.admin import command, wait_for_output
from harness.certificates import Authority
from harness.disks import noise
from harness.holdfast import append, messages, numbered
from harness.relay import (HOLES, PING, PONG, RawSender, configure_device, devices, input_status,
                           lines_of, received, wait_for_device, wait_for_lines, writer_of)
from harness.waiting import wait_until

KEEP = {"retain": "1d"}


def back_up(node):
    shutil.copytree(node.spool, node.folder / "backup")


def restore(node):
    shutil.rmtree(node.spool)
    shutil.copytree(node.folder / "backup", node.spool)


def test_a_restored_device_repeats_nothing_and_loses_nothing(fleet):
    centre = fleet.receiver()
    device = fleet.device("dev", centre, numbered(0, 100))
    agent = device.start()
    wait_for_output(device, "up", waiting=100)
    agent.stop()
    back_up(device)
    running = centre.start()
    append(device.log, numbered(100, 150))
    device.once()
    restore(device)
    device.log.unlink()
    append(device.log, ["new 1", "new 2"])
    device.once()
    assert lines_of(centre, "dev") == numbered(0, 150) + ["new 1", "new 2"]
    running.wait_for_log("dev uses sequence numbers again")


def test_a_backup_of_a_live_spool_sends_its_backlog_again(fleet):
    """Nothing tells it from a copy that ran on and was killed."""
    centre = fleet.receiver()
    device = fleet.device("dev", centre, ["old"])
    agent = device.start()
    wait_for_output(device, "up", waiting=1)
    with agent.frozen():
        shutil.copytree(device.spool, device.folder / "backup",
                        ignore=shutil.ignore_patterns("*.sock"))
    centre.start()
    append(device.log, ["later"])
    wait_for_lines(centre, "dev", ["old", "later"])
    agent.stop()
    restore(device)
    device.log.unlink()
    assert "this spool is a backup or a copy" in device.once().stderr
    assert lines_of(centre, "dev") == ["old", "later", "old"]


@pytest.mark.parametrize("ahead, is_connected", [(1, True), (1, False), (3, False)])
def test_copies_of_a_running_machine_are_both_stored(fleet, ahead, is_connected):
    """A raw sender plays the copy: it has the device's writer, and goes on with its numbers."""
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("dev", centre, ["before"], spool=KEEP)
    agent = device.start()
    wait_for_lines(centre, "dev", ["before"])
    writer = writer_of(received(centre)[0])
    theirs, own = [f"copy {number}" for number in range(ahead)], ["own 1", "own 2"]
    if not is_connected:
        wait_for_output(device, "up", waiting=0)
        centre.agents[-1].stop()
        command(device, "pause", "up")
        centre.start()
    with RawSender(centre) as copy:
        copy.greet("dev")
        copy.store(theirs, 2, writer)
        append(device.log, own)
        wait_until(lambda: messages(device.stored())[-1] == own[-1], "the lines")
        command(device, "resume")
        wait_for_lines(centre, "dev", ["before", *theirs, *own])
        assert copy.read()[0] == PING
        copy.send(PONG, b"")
        wait_for_device(centre, "dev", shared_name=True)
    agent.wait_for_log("a copy of this running machine")
    agent.stop()
    command(device, "cursor", "set", "up", 2)
    assert "copy" not in device.once().stderr
    assert len({event["event"]["id"] for event in received(centre)}) == 3 + ahead
    assert lines_of(centre, "dev") == ["before", *theirs, *own]


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("name, output", [("dev", "up"), ("dev", "other"), ("clone", "up")])
def test_a_running_copy_is_recognised_after_a_restart(fleet, ending, name, output):
    centre = fleet.receiver()
    device = fleet.device("dev", centre, ["own"], output={"id": output})
    agent = device.start()
    wait_for_output(device, output, waiting=1)
    getattr(agent, ending)()
    centre.start()
    with RawSender(centre) as copy:
        copy.greet("dev")
        copy.store(["a", "b"], 1, writer_of(device.stored()[0]))
    configure_device(device, name, centre, output={"id": output})
    assert "running machine" in device.once().stderr
    assert lines_of(centre, "dev") == ["a", "b", "own"]
    assert len({event["event"]["id"] for event in received(centre)}) == 3


def through_two_relays(fleet, *pieces, restarts=False):
    """Each piece is a relay's name, the device's first number, and lines. Returns the ids."""
    centre = fleet.receiver(relays=["east", "west"])
    centre.start()
    for number, (relay, first, lines) in enumerate(pieces):
        if restarts:
            centre.agents[-1].stop()
            centre.start()
        with RawSender(centre) as sender:
            sender.greet(relay)
            sender.store(lines, 1, bytes([number + 1] * 10), source=("dev", b"d" * 10, first))
    return centre, [event["event"]["id"] for event in received(centre)]


@pytest.mark.parametrize("restarts, second", [(True, "bcd"), (False, "b")])
def test_what_two_relays_bring_alike_is_stored_once(fleet, restarts, second):
    centre, _ = through_two_relays(fleet, ("east", 1, list("abc")), ("west", 2, list(second)),
                                   ("east", 4, ["d"]), restarts=restarts)
    assert lines_of(centre, "dev") == list("abcd")
    assert not devices(centre)["dev"]["shared_name"]


def test_copies_behind_two_relays_are_both_stored_under_different_ids(fleet):
    centre, ids = through_two_relays(fleet, ("east", 1, list("abc")), ("west", 2, list("XYZW")),
                                     ("east", 4, ["d"]), restarts=True)
    assert lines_of(centre, "dev") == list("abcXYZWd") and len(set(ids)) == 8
    assert devices(centre)["dev"]["shared_name"]


def test_a_copy_that_stays_behind_the_other_is_found_out(fleet):
    centre, ids = through_two_relays(fleet, ("east", 1, list("abc")), ("west", 1, ["W"]),
                                     ("east", 4, list("def")), ("west", 2, list("XYZ")))
    assert lines_of(centre, "dev") == list("abcWdefXYZ") and len(set(ids)) == 10
    assert devices(centre)["dev"]["shared_name"]


def test_what_two_relays_bring_is_stored_again_unless_it_can_be_compared(fleet):
    centre, ids = through_two_relays(fleet, ("east", 1, list("abc")), ("west", 2, ["X"]),
                                     restarts=True)
    assert lines_of(centre, "dev") == list("abcX") and ids[1] == ids[3]
    centre.agents[-1].wait_for_log("cannot be compared")


def test_a_copy_behind_a_relay_is_recognised_by_one_that_connects(fleet):
    centre = fleet.receiver(relays=["hub"])
    device = fleet.device("dev", centre, ["own 1", "own 2"])
    agent = device.start()
    wait_for_output(device, "up", waiting=2)
    agent.stop()
    centre.start()
    with RawSender(centre) as hub:
        hub.greet("hub")
        hub.store(["a"], 1, b"h" * 10, source=("dev", writer_of(device.stored()[0]), 1))
    device.once()
    assert lines_of(centre, "dev") == ["a", "own 1", "own 2"]


def outlive_a_backup(fleet, lines, spool, **sections):
    """The centre is restored to when it had the first 100 of a device's lines."""
    centre = fleet.receiver()
    running = centre.start()
    device = fleet.device("dev", centre, lines[:100], spool=spool, **sections)
    device.once()
    running.stop()
    back_up(centre)
    running = centre.start()
    for more in lines[100:200], lines[200:]:
        append(device.log, more)
        device.once()
    running.stop()
    restore(centre)
    return centre, device


@pytest.mark.parametrize("more", [0, 50])
def test_a_restored_centre_gets_again_what_the_device_has(fleet, more):
    centre, device = outlive_a_backup(fleet, numbered(0, 300), KEEP)
    centre.start()
    append(device.log, numbered(300, 300 + more))
    assert "has lost events that it acknowledged" in device.once().stderr
    assert lines_of(centre, "dev") == numbered(0, 300 + more)
    assert "has lost" not in device.once().stderr
    assert input_status(centre)["repeats"] == 0


def test_what_a_restored_centre_lacks_may_begin_with_holes(fleet):
    lines = numbered(0, 100) + ["local"] * 150 + numbered(100, 150)
    centre, device = outlive_a_backup(fleet, lines, KEEP, routes=HOLES)
    centre.start()
    device.once("--timeout", "20s")
    assert lines_of(centre, "dev") == numbered(0, 150)


def test_what_the_device_no_longer_has_is_told_at_both_ends(fleet):
    lines = noise(0, 3000)
    centre, device = outlive_a_backup(fleet, lines, {"max_size": "4MiB"})
    running = centre.start()
    last = int(re.search(r"from 101 to (\d+) of class default", device.once().stderr)[1])
    running.wait_for_log(f"dev has lost events of class default, from 101 to {last}")
    assert lines_of(centre, "dev") == lines[:100] + lines[last:]
    assert "has lost" not in device.once().stderr


def test_a_restored_relay_repeats_nothing_at_the_centre(fleet):
    centre = fleet.receiver(relays=["hub"])
    hub = fleet.receiver("hub", sections={"outputs": [
        {"type": "holdfast", "id": "up", "hosts": [centre.address]}]})
    centre.start()
    hub.start().stop()
    back_up(hub)
    running = hub.start()
    lines = [line for number in range(600) for line in (f"line {number}", "local")]
    device = fleet.device("dev", hub, lines, spool=KEEP, routes=HOLES)
    device.once()
    wait_for_lines(centre, "dev", numbered(0, 600))
    running.stop()
    restore(hub)
    hub.start()
    append(device.log, ["last"])
    device.once()
    wait_for_lines(centre, "dev", numbered(0, 600) + ["last"])
    assert input_status(centre)["repeats"] == 600


def test_another_centre_is_not_taken_for_a_restored_one(fleet):
    first, second = fleet.receiver("first"), fleet.receiver("second")
    first.start()
    second.start()
    device = fleet.device("dev", first, ["a"], spool=KEEP)
    device.once()
    for to, line in (second, "b"), (first, "c"):
        configure_device(device, "dev", to, [line], spool=KEEP)
        assert "has lost" not in device.once().stderr
    assert (lines_of(first, "dev"), lines_of(second, "dev")) == (["a", "c"], ["b"])


def clone_of(fleet, centre, name, settings=lambda name: {}):
    """An image is taken of a device with a backlog. Returns the original and a clone."""
    original = fleet.device("original", centre, numbered(0, 100), output=settings("original"))
    agent = original.start()
    wait_for_output(original, "up", waiting=100)
    agent.stop()
    clone = fleet.add("clone")
    shutil.copytree(original.spool, clone.spool)
    configure_device(clone, name, centre, ["of the clone"], output=settings(name))
    append(original.log, ["of the original"])
    centre.start()
    return original, clone


@pytest.mark.parametrize("name", ["clone", "original"])
def test_a_clones_backlog_is_the_originals(fleet, name):
    centre = fleet.receiver()
    original, clone = clone_of(fleet, centre, name)
    clone.once()
    original.once()
    own = ["of the clone"]
    assert lines_of(centre, "clone") == (own if name == "clone" else [])
    assert lines_of(centre, "original") == (
        numbered(0, 100) + (own if name == "original" else []) + ["of the original"])


def test_a_certified_clone_keeps_the_backlog_as_dead_letters(fleet, tmp_path):
    authority = Authority(tmp_path)
    centre = fleet.receiver(ssl=authority.trust(authority.issue()))
    original, clone = clone_of(fleet, centre, "clone",
                               lambda name: {"ssl": authority.trust(authority.issue(name, None))})
    assert "stored under another name, original" in clone.once(expect=1).stderr
    original.once()
    assert lines_of(centre, "clone") == ["of the clone"]
    assert lines_of(centre, "original") == numbered(0, 100) + ["of the original"]
    assert sorted(messages(clone.stored("--dead"))) == sorted(numbered(0, 100))

    assert not devices(centre)["clone"]["complete"]
    command(clone, "replay", "--output", "up", "--dead")
    clone.once()
    assert devices(centre)["clone"]["complete"]
    assert sorted(lines_of(centre, "clone")) == sorted(["of the clone"] + numbered(0, 100))
