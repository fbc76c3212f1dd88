"""What the centre knows of its devices, and what it says when one falls silent."""
import json
import shutil
import time

import pytest

from harness.admin import command, get, log_input, wait_for_output
from harness.clocks import Clock
from harness.disks import noise
from harness.holdfast import append, numbered
from harness.ports import free_port
from harness.relay import (RawSender, configure_device, devices, input_status, uplink,
                           wait_for_device, wait_for_lines)
from harness.waiting import wait_until

HOLES = [{"match": "**", "when": {"regexp": {"message": "^local"}}, "to": []},
         {"match": "**", "to": ["up"]}]


def notices(centre, name="dev"):
    told = (event["holdfast"]["device"] for event in centre.stored("--tag", "holdfast.device"))
    return [notice["state"] for notice in told if notice["id"] == name]


def wait_for_notices(centre, expected, name="dev"):
    wait_until(lambda: len(notices(centre, name)) >= len(expected), f"{expected} of {name}")
    assert notices(centre, name) == expected


def say_hello(centre, name, **report):
    with RawSender(centre) as sender:
        sender.greet(name)
        sender.report(**report)


def test_routing_leaves_a_device_complete_and_a_skipped_event_does_not(fleet):
    centre = fleet.receiver()
    whole = fleet.device("whole", centre, ["one", "local", "two"], routes=HOLES)
    lossy = fleet.device("lossy", centre, numbered(0, 5))
    lossy.once("--timeout", "300ms", expect=75)
    command(lossy, "cursor", "set", "up", 3)
    running = centre.start()
    whole.once()
    lossy.once()
    wait_for_device(centre, "whole", events=2, waiting=0, gaps=0, complete=True, silent=False)
    gapped = wait_for_device(centre, "lossy", waiting=0, gaps=1, complete=False)
    assert gapped["classes"][0] == {"name": "default", "cursor": 6, "waiting": 0, "lost": 2,
                                    "complete": False, "gaps": [{"first_seq": 1, "last_seq": 2}]}
    assert input_status(centre)["devices_with_gaps"] == 1
    before = devices(centre)
    running.stop()
    assert devices(centre) == before
    rows = command(centre, "devices").stdout.splitlines()
    assert rows[1].endswith("has gaps") and rows[2].endswith("complete")
    assert devices(centre, "--silent", "1h") == {}
    assert devices(centre, "--silent", "1ms") == before
    assert "no device" in command(centre, "devices", "hole", expect=1).stderr
    assert "no input of type holdfast" in command(whole, "devices", expect=1).stderr


def test_a_backlog_that_arises_on_a_slow_link_is_reported(fleet):
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("dev", centre, output={"bandwidth": "8KiB/s"})
    device.start()
    wait_for_device(centre, "dev", waiting=0)
    append(device.log, noise(0, 5000, 200))
    wait_until(lambda: devices(centre)["dev"]["waiting"], "a report of the backlog")


@pytest.mark.parametrize("settle, gaps", [(["move", "up", "new"], 0), (["drop", "up"], 1)])
def test_what_waits_under_an_outputs_old_id_is_reported(fleet, settle, gaps):
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("dev", centre, ["first"])
    running = device.start()
    wait_for_lines(centre, "dev", ["first"])
    command(device, "pause", "up")
    append(device.log, numbered(0, 100))
    wait_for_output(device, "up", waiting=100)
    configure_device(device, "dev", centre, output={"id": "new"})
    running.reload()
    command(device, "resume")
    wait_for_device(centre, "dev", waiting=100)
    command(device, "cursor", *settle)
    command(device, "resume")
    wait_for_device(centre, "dev", waiting=0, gaps=gaps)


def test_what_waits_for_another_centre_is_not_reported(fleet):
    centre, other = fleet.receiver(), fleet.receiver("other")
    centre.start()
    running = other.start()
    device = fleet.device("dev", other, ["first"])
    device.once()
    running.stop()
    append(device.log, ["second"])
    running = device.start()
    wait_for_output(device, "up", waiting=1)
    configure_device(device, "dev", centre, output={"id": "new"})
    running.reload()
    wait_for_device(centre, "dev", waiting=0, complete=True)


def test_a_file_that_was_gone_unread_is_a_gap(fleet):
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("dev", centre)
    device.log.write_text("whole\nhalf")
    running = device.start()
    wait_for_lines(centre, "dev", ["whole"])
    running.stop()
    device.log.unlink()
    device.once()
    wait_for_device(centre, "dev", gaps=1, complete=False)


def test_the_json_is_a_head_that_finds_a_rollback(fleet):
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("dev", centre, ["one"], spool={"signing_key": "key", "retain": "1d"})
    device.run("keygen", "--sign", "key")
    device.once()
    shutil.copytree(device.spool, device.folder / "backup")
    append(device.log, ["two"])
    device.once()
    head = device.status()["spool"]["head"]
    device.once()
    wait_until(lambda: devices(centre)["dev"]["head"]["link"] >= head["link"], "the head")
    (device.folder / "head").write_text(command(centre, "devices", "dev", "--json").stdout)
    assert "1 head matched" in command(device, "verify", "--head", "head").stdout
    command(device, "verify", "--head", "head", "--spool", "backup", expect=1)


def test_silence_and_return_are_each_told_once_across_restarts(fleet):
    centre = fleet.receiver(expect_every="1s")
    running = centre.start()
    say_hello(centre, "dev")
    wait_for_notices(centre, ["silent"])
    running.stop()
    centre.start()
    assert devices(centre)["dev"]["silent"] and input_status(centre)["silent_devices"] == 1
    say_hello(centre, "later")
    wait_for_notices(centre, ["silent"], "later")
    say_hello(centre, "dev")
    wait_for_notices(centre, ["silent", "returned", "silent"])


def test_the_centres_own_absence_and_its_clock_raise_no_alarm(fleet):
    centre = fleet.receiver(expect_every="3s")
    clock = Clock(centre)
    clock.set(0)
    running = centre.start(env=clock.env)
    fleet.device("dev", centre).start()
    wait_for_device(centre, "dev")
    running.stop()
    clock.set(2)
    running = centre.start(env=clock.env)
    clock.set(4)
    centre.listen(expect_every="3s", max_devices=9)
    running.reload()
    with running.frozen():
        time.sleep(3.2)
    say_hello(centre, "gone")
    wait_for_notices(centre, ["silent"], "gone")
    assert notices(centre) == []
    assert list(devices(centre, "--silent", "1h")) == ["gone"]


def test_two_senders_with_one_name_make_an_event(fleet):
    centre = fleet.receiver(expect_every="20s")
    centre.start()
    fleet.device("dev", centre).start()
    wait_for_device(centre, "dev", shared_name=False)
    twin = fleet.add("twin")
    configure_device(twin, "dev", centre)
    twin.start()
    wait_for_notices(centre, ["shared_name"])
    assert "shared name" in command(centre, "devices").stdout


def test_a_name_cannot_reverse_or_break_its_row(fleet):
    centre = fleet.receiver()
    centre.start()
    controls = "\u061c\u200e\u200f\u2028\u2029\u202a\u202e\u2066\u2069"
    letters = "\u05d0\u200d\u2027\u202f"
    say_hello(centre, letters + controls)
    assert list(devices(centre)) == [letters + controls]
    for flags, escaped in ([], "\\xe2\\x80\\xae"), (["--json"], "\\u202e"):
        shown = command(centre, "devices", *flags).stdout
        assert letters in shown and escaped in shown and not set(shown) & set(controls)


def test_rows_of_one_name_tell_their_inputs(fleet):
    centre = fleet.receiver()
    agent = centre.start()
    say_hello(centre, "dev")
    say_hello(centre, "other")
    agent.stop()
    centre.listen(id="renamed")
    centre.start()
    say_hello(centre, "dev")
    rows = command(centre, "devices").stdout.splitlines()[1:]
    assert [row.split("  ")[-1] for row in rows] == [
        "complete, at input fleet", "complete, at input renamed", "complete"]


def test_what_a_device_says_stays_text(fleet):
    address = f"127.0.0.1:{free_port()}"
    centre = fleet.receiver(sections={"monitoring": {"host": address}})
    centre.start()
    name = 'a"} 1 \\ %s'
    say_hello(centre, name, head=json.dumps({"time": "\x1b[2J"}))
    say_hello(centre, "headless", head="[[")
    assert devices(centre)[name]["complete"] and devices(centre)["headless"]["head"] is None
    for flags in ([], ["--json"]):
        assert "\x1b" not in command(centre, "devices", *flags).stdout
    assert 'holdfast_device_silent{input="fleet",device="a\\"} 1 \\\\ %s"} 0\n' \
        in get(address, "/metrics")[1]
    assert "headless" not in get(address, "/status")[1]


def test_an_unlisted_relay_is_not_taken_for_a_restored_device(fleet):
    centre = fleet.receiver()
    relay = fleet.receiver("relay", sections={"outputs": [uplink(centre)]})
    running = centre.start()
    relay.start()
    fleet.device("a", relay, numbered(0, 5)).once()
    fleet.device("b", relay, numbered(5, 10)).once()
    wait_for_lines(centre, "relay", numbered(0, 10))
    running.stop()
    assert "is not among `relays`" in running.log and "numbers again" not in running.log


def test_a_device_behind_a_relay_is_watched_by_both(fleet):
    centre = fleet.receiver(relays=["relay"], expect_every="1s")
    relay = fleet.receiver("relay", sections={"outputs": [uplink(centre)]}, expect_every="2s")
    centre.start()
    relay.start()
    fleet.device("dev", relay, ["one"]).once()
    wait_for_notices(centre, ["silent", "silent"])
    assert {event.get("device", {}).get("id")
            for event in centre.stored("--where", "holdfast.device.id = dev")} == {"relay", None}
    assert "complete, silent, via relay" in command(centre, "devices", "dev").stdout


def test_commands_know_the_input_before_its_first_commit(fleet):
    centre = fleet.receiver(spool={"flush_interval": "1h"})
    centre.configure(spool={"flush_interval": "1h", "retain": "1d"}, name="centre",
                     inputs=[log_input(centre)])
    running = centre.start()
    command(centre, "flush")
    centre.listen()
    running.reload()
    assert "No device has sent" in command(centre, "devices").stdout
    assert "Nothing has been fetched" in command(centre, "fetch", "--list").stdout
