"""Classes, routes and signs of life across the relay protocol."""
from harness.admin import command, log_input, wait_for_output
from harness.disks import noise
from harness.holdfast import append, numbered
from harness.proxy import Fault, FaultProxy
from harness.receivers import TcpReceiver
from harness.relay import (ANSWER, HOLES, LIFE, QUICK, RawSender, Reader, devices, input_status,
                           lines_of, piece, uplink, wait_for_device, wait_for_lines)
from harness.waiting import wait_until

CLASSES = {"alarm": {"priority": 1}, "debug": {"priority": 9}}
SMALL_DEBUG = {"max_size": "16MiB",
               "classes": {**CLASSES, "debug": {"priority": 9, "max_size": "2MiB"}}}


def classed_device(fleet, to, **lines):
    device = fleet.add("dev")
    device.configure(name="dev", spool={"classes": CLASSES}, outputs=[uplink(to)], inputs=[
        log_input(device, lines.get(name, ()), name, **{"class": name}) for name in CLASSES])
    return device


def test_a_full_debug_class_holds_up_no_alarm(fleet):
    with TcpReceiver() as behind:
        behind.stop()
        centre = fleet.receiver(spool={**SMALL_DEBUG, "retain": "0s"}, sections={"outputs": [
            {"type": "tcp", "id": "out", "hosts": [behind.address], **QUICK}]})
        centre.start()
        debug = noise(0, 8000)
        device = classed_device(fleet, centre, debug=debug)
        device.start()
        wait_until(lambda: centre.status()["spool"]["full"], "a full class")
        append(device.folder / "alarm.log", ["fire"])
        wait_until(lambda: lines_of(centre, "dev", "--class", "alarm") == ["fire"], "the alarm")
        wait_until(lambda: "no room for class debug" in str(device.output_status("up")), "a reason")
        assert input_status(centre)["connections"]["accepted"] == 1
        behind.start()
        wait_until(lambda: debug[-1] in behind.messages, "the rest")
        assert [line for line in behind.messages if line[0].isdigit()] == debug


def test_a_device_that_is_refused_does_not_pass_for_complete(fleet):
    centre = fleet.receiver(spool=SMALL_DEBUG)
    centre.start()
    device = classed_device(fleet, centre)
    device.start()
    wait_for_device(centre, "dev", waiting=0)
    append(device.folder / "debug.log", noise(0, 8000))
    wait_until(lambda: devices(centre)["dev"]["waiting"] > 0, "a report of the backlog")


def test_a_piece_does_not_overtake_a_refused_one(fleet):
    centre = fleet.receiver(spool=SMALL_DEBUG)
    centre.start()
    with RawSender(centre) as sender:
        sender.greet("dev")
        first = 1
        while sender.offer(piece(noise(first, first + 100), first, b"w" * 10,
                                 class_name="debug")) == (ANSWER, b"\0"):
            first += 100
        centre.config.write_text(centre.config.read_text().replace("2MiB", "8MiB"))
        centre.agents[-1].reload()
        wait_until(lambda: not centre.status()["spool"]["full"], "room")
        later = dict(lines=["x"], first=first + 100, writer=b"w" * 10, class_name="debug")
        assert sender.offer(piece(**later, follows=True)) == (ANSWER, b"\1")
        sender.store(**later)


def test_an_unknown_class_is_default_and_keeps_its_name(fleet):
    centre = fleet.receiver(spool={"classes": CLASSES}, relays=["hub"])
    hub = fleet.receiver("hub", sections={"outputs": [uplink(centre)]})
    centre.start()
    hub.start()
    classed_device(fleet, hub, alarm=["a"], debug=["d"]).once()
    wait_until(lambda: len(lines_of(centre, "dev")) == 2, "both")
    assert sorted(lines_of(hub, "dev", "--class", "default")) == ["a", "d"]
    assert [lines_of(centre, "dev", "--class", name) for name in CLASSES] == [["a"], ["d"]]


def test_routing_leaves_one_range_and_a_replay_fills_its_holes(fleet):
    centre = fleet.receiver()
    centre.start()
    local = [f"local {line}" for line in noise(0, 1000)]
    lines = [line for pair in zip(local, numbered(0, 1000)) for line in pair]
    device = fleet.device("dev", centre, lines, spool={"retain": "1d"}, routes=HOLES)
    device.start()
    wait_for_lines(centre, "dev", numbered(0, 1000))
    with RawSender(centre) as sender:
        assert [told[1:] for told in sender.greet("dev")[1]] == [(1, 2001)]
    command(device, "replay", "--output", "up", "--from-seq", "1")
    wait_for_output(device, "up", replays=[])
    assert lines_of(centre, "dev") == numbered(0, 1000) + local


def test_one_outputs_holes_hide_nothing_of_another(fleet):
    centre = fleet.receiver()
    centre.start()
    lines = ["a", "local 1", "b", "local 2", "c"]
    fleet.device("dev", centre, lines, outputs=[uplink(centre), uplink(centre, id="other")],
                 routes=[{**HOLES[0], "to": ["other"]}, HOLES[1]]).once()
    assert sorted(lines_of(centre, "dev")) == sorted(lines)


class Tap(FaultProxy):
    sent = b""

    def note_sent(self, data):
        self.sent += data

    def lives(self):
        """The waiting count of `default` in each sign of life so far."""
        frames, counts = Reader(self.sent[4:]), []
        while len(frames.data) > 200 or frames.data and frames.data[0] == LIFE:
            kind, body = frames.take(1)[0], Reader(frames.sized())
            if kind == LIFE and [body.sized() for _ in range(3)] and body.number():
                counts.append([body.sized(), body.number(), body.number()][2])
        return counts


def test_signs_of_life_do_not_wait_for_a_backlog(fleet):
    centre = fleet.receiver(expect_every="900ms")
    centre.start()
    with Tap(centre, lambda: Fault(rate=300_000)) as tap:
        device = fleet.device("dev", tap, noise(0, 4000))
        device.start()
        wait_until(lambda: len({n for n in tap.lives() if n}) >= 3, "news of the backlog")
        wait_for_output(device, "up", waiting=0)
        wait_until(lambda: tap.lives()[-3:] == [0, 0, 0], "signs of life from an idle device")


def test_an_idle_device_connects_and_comes_back(fleet):
    centre = fleet.receiver()
    device = fleet.device("dev", centre)
    device.once()
    device.start()
    for _ in range(2):
        running = centre.start()
        wait_until(lambda: input_status(centre)["connections"]["open"], "a connection")
        wait_until(lambda: input_status(centre)["known_devices"], "a sign of life")
        running.stop()
