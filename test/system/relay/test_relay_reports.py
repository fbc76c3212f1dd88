"""What the centre knows of devices behind a relay, of gaps that are filled, and of retired ones."""
import pytest

from harness.admin import audit, command, wait_for_output
from harness.holdfast import numbered
from harness.relay import (HOLES, RawSender, devices, input_status, lines_of, uplink,
                           wait_for_device)
from harness.waiting import wait_until


def relay(fleet, name, to, **settings):
    node = fleet.receiver(name, sections={"outputs": [uplink(to)]}, **settings)
    node.start()
    return node


def state(centre, name):
    return command(centre, "devices", name).stdout.splitlines()[1]


def test_reports_cross_two_relays(fleet):
    centre = fleet.receiver(relays=["far"])
    centre.start()
    near = relay(fleet, "near", relay(fleet, "far", centre, relays=["near"]))
    device = fleet.device("dev", near, numbered(0, 5), spool={"signing_key": "key"})
    device.run("keygen", "--sign", "key")
    device.once()
    known = wait_for_device(centre, "dev", waiting=0, complete=True, silent=False, via="near")
    assert known["version"] and known["head"] == devices(near)["dev"]["head"] is not None
    refusal = command(centre, "fetch", "dev", "--since", "1h", expect=1).stderr
    assert "through the relay near: run `holdfast fetch` there" in refusal


def test_a_device_is_not_complete_while_its_relay_holds_or_has_lost_events(fleet):
    centre = fleet.receiver(relays=["hub"])
    centre.start()
    hub = relay(fleet, "hub", centre)
    command(hub, "pause", "up", "--class", "default")
    fleet.device("dev", hub, numbered(0, 5)).once()
    wait_for_device(centre, "dev", waiting=0, relay_waiting=5, events=0)
    assert "complete so far, via hub" in state(centre, "dev")
    command(hub, "cursor", "drop", "up")
    wait_for_device(centre, "dev", gaps=0, relay_gaps=1, complete=False)
    assert "relay has gaps" in state(centre, "dev")


def test_a_quiet_device_behind_a_relay_is_told_from_a_silent_one(fleet):
    centre = fleet.receiver(relays=["hub"], expect_every="1s")
    centre.start()
    hub = relay(fleet, "hub", centre, expect_every="2s")
    fleet.device("quiet", hub).start()
    wait_for_device(centre, "quiet", silent=False)
    gone = fleet.device("gone", hub)
    gone.once()
    wait_for_device(centre, "gone", silent=True)
    assert not devices(centre)["quiet"]["silent"]

    command(centre, "devices", "gone", "--forget")
    hub.agents[-1].stop()
    hub.start()
    fleet.device("later", hub).once()
    wait_for_device(centre, "later")
    assert "gone" not in devices(centre)
    gone.start()
    wait_for_device(centre, "gone", silent=False)


def test_a_relay_tells_of_more_devices_than_go_at_once(fleet):
    centre = fleet.receiver(relays=["hub"])
    hub = relay(fleet, "hub", centre)
    for number in range(300):
        with RawSender(hub) as sender:
            sender.greet(f"dev-{number}")
            sender.report()
    centre.start()
    wait_until(lambda: input_status(centre)["known_devices"] == 301, "all of them")


def test_a_relay_that_is_not_listed_tells_only_of_itself(fleet):
    centre = fleet.receiver()
    centre.start()
    hub = relay(fleet, "hub", centre)
    fleet.device("dev", hub, ["one"]).once()
    wait_for_device(centre, "hub", events=1)
    assert list(devices(centre)) == ["hub"]


@pytest.mark.parametrize("way", ["replay", "relayed replay", "import"])
def test_a_gap_that_is_filled_is_none(fleet, way):
    centre = fleet.receiver(relays=["hub"])
    centre.start()
    to = relay(fleet, "hub", centre) if way == "relayed replay" else centre
    device = fleet.device("dev", to, spool={"retain": "1d"}, routes=HOLES)
    device.start()
    command(device, "pause", "up", "--class", "default")
    device.log.write_text("local\none\nlocal\ntwo\nthree\nlocal\n")
    wait_for_output(device, "up", waiting=3)
    command(device, "export", "--pending", "up", "--out", "all.tar.zst")
    command(device, "cursor", "set", "up", 7)
    command(device, "resume")
    wait_for_device(centre, "dev", gaps=1, complete=False)
    if way == "import":
        command(centre, "import", device.folder / "all.tar.zst", "--class", "default")
    else:
        command(device, "replay", "--output", "up", "--grep", "^one|^three")
        wait_until(lambda: lines_of(centre, "dev") == ["one", "three"], "a part")
        assert devices(centre)["dev"]["gaps"] == 1
        command(device, "replay", "--output", "up", "--grep", "^two")
    filled = wait_for_device(centre, "dev", gaps=0, complete=True)["classes"][0]
    assert (filled["gaps"], filled["complete"], filled["lost"]) == ([], True, 3)


def test_the_numbers_of_an_earlier_spool_fill_no_gap(fleet):
    centre = fleet.receiver()
    running = centre.start()
    fleet.device("dev", centre, numbered(0, 10)).once()
    running.stop()
    anew = fleet.device("anew", centre, numbered(10, 15))
    anew.config.write_text(anew.config.read_text().replace("name: anew", "name: dev"))
    running = anew.start()
    wait_for_output(anew, "up", waiting=5)
    command(anew, "cursor", "set", "up", 3)
    centre.start()
    wait_for_device(centre, "dev", waiting=0, gaps=1)


@pytest.mark.parametrize("is_running", [False, True])
def test_a_retired_device_is_forgotten_and_repeats_nothing_if_it_returns(fleet, is_running):
    centre = fleet.receiver(expect_every="500ms", max_devices=1)
    running = centre.start()
    device = fleet.device("dev", centre, ["one"], spool={"retain": "1d"})
    device.once()
    wait_for_device(centre, "dev", silent=True)
    if not is_running:
        running.stop()
    command(centre, "devices", "--forget", expect=2)
    command(centre, "devices", "dev", "--forget")
    if not is_running:
        centre.start()
    assert devices(centre) == {} and audit(centre, "forget")[0]["device"] == "dev"
    assert (input_status(centre)["known_devices"], input_status(centre)["silent_devices"]) == (0, 0)
    fleet.device("successor", centre, ["two"]).once()
    command(device, "replay", "--output", "up", "--since", "1h")
    assert "has lost" not in device.once().stderr
    wait_for_device(centre, "dev", events=1)
