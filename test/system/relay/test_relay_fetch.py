"""Events that stay on a device until the centre asks for them."""
import shutil

import pytest

from harness.admin import audit, command, dated_input, log_input, wait_for_output
from harness.certificates import Authority
from harness.disks import noise
from harness.holdfast import append, json_lines, messages, numbered
from harness.receivers import TcpReceiver
from harness.relay import lines_of, uplink, wait_for_device, wait_for_lines
from harness.waiting import wait_until

HOURS = [f"2026-03-01T{hour:02}:30:00Z" for hour in range(6)]
THIRD_HOUR = ["--since", "2026-03-01T02:00", "--until", "2026-03-01T03:00"]


def configure(device, to, lines=(), debug=None, inputs=(), **sections):
    device.configure(**{
        "name": "dev", "outputs": [uplink(to)],
        "spool": {"max_size": "16MiB",
                  "classes": {"debug": {"priority": 9, "send": "on_request", **(debug or {})}}},
        "inputs": [log_input(device, lines, "debug", **{"class": "debug"}), *inputs], **sections})


def pair(fleet, *arguments, **options):
    """A running centre that knows the device, which has stored its lines and stopped."""
    centre, device = fleet.receiver(), fleet.add("dev")
    centre.start()
    configure(device, centre, *arguments, **options)
    device.once()
    wait_for_device(centre, "dev")
    return centre, device


def fetches(centre):
    return json_lines(command(centre, "fetch", "--list", "--json").stdout)


def wait_for_fetch(centre, state):
    return wait_until(lambda: (last := fetches(centre)[-1])["state"] == state and last,
                      lambda: f"{state} in {fetches(centre)}")


def test_an_hour_comes_when_it_is_asked_for_and_nothing_waits_till_then(fleet):
    centre, device = fleet.receiver(), fleet.add("dev")
    centre.start()
    configure(device, centre, inputs=[dated_input(device, HOURS, **{"class": "debug"}),
                                      log_input(device, ["usual"], "usual")])
    device.once()
    device.start()
    command(device, "flush")
    wait_for_output(device, "up", waiting=0, owed=1)
    wait_for_device(centre, "dev", complete=True, waiting=0, events=1)
    command(centre, "fetch", "dev", *THIRD_HOUR)
    assert wait_for_fetch(centre, "done")["events"] == 1
    assert lines_of(centre, "dev") == ["usual", HOURS[2]]
    command(centre, "fetch", "dev", "--class", "debug")
    assert wait_for_fetch(centre, "done")["events"] == len(HOURS)
    assert sorted(lines_of(centre, "dev")) == [*HOURS, "usual"]
    assert [record["request"] for record in audit(device, "fetch")] \
        == [record["request"] for record in audit(centre, "fetch")] \
        == [fetch["id"] for fetch in fetches(centre)]
    command(device, "verify")


def test_a_request_survives_both_ends_and_is_answered_once(fleet):
    lines = noise(0, 1500)
    centre, device = pair(fleet, lines)
    centre.agents[-1].stop()
    command(centre, "fetch", "dev", "--class", "debug")
    assert fetches(centre)[0]["state"] == "waiting"
    command(device, "pause", "up", "--class", "debug")
    centre.start()
    device.start()
    wait_for_fetch(centre, "sending")
    wait_until(lambda: audit(device, "fetch"), "the record")
    device.agents[-1].kill()
    centre.agents[-1].kill()
    centre.start()
    command(device, "resume")
    device.once()
    assert wait_for_fetch(centre, "done")["events"] == len(lines)
    assert lines_of(centre, "dev") == lines and len(audit(device, "fetch")) == 1


def test_one_run_takes_a_request_and_answers_it(fleet):
    centre, device = pair(fleet, ["one", "two"])
    command(centre, "fetch", "dev", "--grep", "two")
    device.once()
    assert wait_for_fetch(centre, "done")["events"] == 1


def test_only_what_is_routed_to_the_output_can_be_fetched(fleet):
    with TcpReceiver() as other:
        centre, device = fleet.receiver(), fleet.add("dev")
        centre.start()
        configure(device, centre, ["secret", "open"],
                  inputs=[log_input(device, ["secret too", "usual"], "usual")],
                  outputs=[uplink(centre), {"type": "tcp", "id": "own", "hosts": [other.address]}],
                  routes=[{"match": "**", "when": {"regexp": {"message": "^secret"}},
                           "to": ["own"]}, {"match": "**", "to": ["up"]}])
        device.start()
        wait_for_lines(centre, "dev", ["usual"])
        command(centre, "fetch", "dev", "--since", "1h")
        assert wait_for_fetch(centre, "done")["events"] == 2
        assert lines_of(centre, "dev") == ["usual", "open"]
        wait_until(lambda: other.messages == ["secret too"], "only the usual class")
        command(device, "replay", "--output", "own", "--class", "debug", "--grep", "secret")
        wait_until(lambda: other.messages == ["secret too", "secret"], "the replay")


def test_the_oldest_are_dropped_without_a_gap_and_a_fetch_says_so(fleet):
    centre, device = fleet.receiver(), fleet.add("dev")
    centre.start()
    options = dict(debug={"max_size": "1MiB"},
                   inputs=[dated_input(device, HOURS, **{"class": "debug"})])
    configure(device, centre, **options)
    device.once()
    lines = noise(0, 8000)
    append(device.folder / "debug.log", lines)
    assert "warning" not in device.once().stderr
    kept = messages(json_lines(command(device, "cat", "--class", "debug").stdout))
    assert 0 < len(kept) < len(lines) and kept == lines[-len(kept):]
    status = device.status()
    assert not status["gaps"] and not status["spool"]["full"]
    device.start()
    wait_for_device(centre, "dev", complete=True, waiting=0)
    command(centre, "fetch", "dev", *THIRD_HOUR)
    assert wait_for_fetch(centre, "dropped")["events"] == 0
    assert "no longer has" in command(centre, "fetch", "dev", "--list").stdout
    command(centre, "fetch", "dev", "--until", "2020-01-01")
    assert wait_for_fetch(centre, "done")["events"] == 0
    command(centre, "fetch", "dev", "--since", "1h")
    assert wait_for_fetch(centre, "partial")["events"] == len(lines_of(centre, "dev")) > 0


def test_they_outlast_many_starts_and_the_class_itself(fleet):
    centre, device = pair(fleet)
    for line in numbered(0, 12):
        append(device.folder / "debug.log", [line])
        device.once()
    device.configure(name="dev", outputs=[uplink(centre)], inputs=[log_input(device)])
    device.once()
    command(centre, "fetch", "dev", "--class", "debug")
    device.once()
    assert lines_of(centre, "dev") == numbered(0, 12)


def test_a_reload_changes_only_what_is_stored_after_it(fleet):
    centre, device = pair(fleet, ["kept"])
    command(device, "pause", "up")
    running = device.start()
    for send, line in (("always", "owed"), ("on_request", "kept too")):
        configure(device, centre, debug={"send": send})
        running.reload()
        append(device.folder / "debug.log", [line])
        wait_until(lambda: line in messages(device.stored()), line)
    command(device, "resume")
    command(device, "flush")
    assert lines_of(centre, "dev") == ["owed"]
    command(centre, "fetch", "dev", "--class", "debug")
    wait_for_lines(centre, "dev", ["owed", "kept", "kept too"])


@pytest.mark.parametrize("is_certified", [False, True])
def test_a_clone_does_not_pass_off_the_originals_events(fleet, tmp_path, is_certified):
    authority = Authority(tmp_path)

    def tls(*identity):
        return {"ssl": authority.trust(authority.issue(*identity))} if is_certified else {}

    centre, original, clone = fleet.receiver(**tls()), fleet.add("dev"), fleet.add("clone")
    centre.start()
    configure(original, centre, ["inherited"], outputs=[uplink(centre, **tls("dev", None))])
    original.once()
    shutil.copytree(original.spool, clone.spool)
    configure(clone, centre, ["own"], name="clone", outputs=[uplink(centre, **tls("clone", None))])
    clone.start()
    wait_until(lambda: "own" in messages(clone.stored()), "the clone's line")
    wait_for_device(centre, "clone")
    command(centre, "fetch", "clone", "--class", "debug")
    wait_for_fetch(centre, "done")
    assert lines_of(centre, "clone") == ["own"]
    assert lines_of(centre, "dev") == ([] if is_certified else ["inherited"])
    if is_certified:
        wait_until(lambda: messages(clone.stored("--dead")) == ["inherited"], "the dead letter")
        command(clone, "replay", "--output", "up", "--dead")
        wait_for_lines(centre, "clone", ["own", "inherited"])


def test_a_renamed_input_takes_a_request_only_once_it_knows_the_device(fleet):
    centre, device = pair(fleet, ["one"])
    request = ["fetch", "dev", "--class", "debug"]
    centre.listen(id="renamed")
    centre.agents[-1].reload()
    assert "no longer in use, such as fleet" in command(centre, *request, expect=1).stderr
    centre.agents[-1].stop()
    assert "no longer in use" in centre.run(*request, "-c", centre.config, expect=1).stderr
    assert fetches(centre) == []
    centre.start()
    device.start()
    wait_for_device(centre, "dev", input="renamed")
    command(centre, *request)
    wait_for_lines(centre, "dev", ["one"])


def test_requests_that_cannot_be_met_say_why(fleet):
    centre, device = pair(fleet, ["one"])
    command(centre, "fetch", "dev", expect=2)
    assert "no device" in command(centre, "fetch", "deb", "--since", "1h", expect=1).stderr
    for _ in range(4):
        command(centre, "fetch", "dev", "--since", "1h")
    assert "already" in command(centre, "fetch", "dev", "--since", "1h", expect=1).stderr
    for fetch in fetches(centre):
        command(centre, "fetch", "dev", "--cancel", fetch["id"])
    command(device, "pause", "up", "--class", "debug")
    device.start()
    command(centre, "fetch", "dev", "--class", "trace")
    assert "trace" in wait_for_fetch(centre, "refused")["reason"]
    command(centre, "fetch", "dev", "--class", "debug")
    wait_for_fetch(centre, "sending")
    command(device, "replay", "--cancel", device.output_status("up")["replays"][0]["id"])
    assert "cancelled on the device" in wait_for_fetch(centre, "refused")["reason"]
    assert lines_of(centre, "dev") == []
    configure(device, centre, debug={"priority": 1})
    assert "give the class a max_size" in command(device, "check", expect=2).stderr


def test_a_renamed_output_goes_on_with_a_fetch_and_takes_new_ones(fleet):
    centre, device = pair(fleet, ["one", "two"])
    command(device, "pause", "up", "--class", "debug")
    command(centre, "fetch", "dev", "--grep", "one")
    running = device.start()
    wait_for_fetch(centre, "sending")
    configure(device, centre, outputs=[uplink(centre, id="new")])
    running.reload()
    assert wait_for_fetch(centre, "done")["events"] == 1
    command(device, "cursor", "move", "up", "new")
    command(device, "resume")
    command(centre, "fetch", "dev", "--grep", "two")
    wait_for_lines(centre, "dev", ["one", "two"])


def test_a_moved_cursor_lets_a_fetch_have_what_was_for_ids_that_never_connected(fleet):
    centre, device = pair(fleet, ["one"])
    command(device, "pause")
    for old, new, line in ("up", "second", "two"), ("second", "third", "three"):
        configure(device, centre, outputs=[uplink(centre, id=new)])
        append(device.folder / "debug.log", [line])
        device.once(expect=None)
        command(device, "cursor", "move", old, new)
    command(device, "resume")
    command(centre, "fetch", "dev", "--class", "debug")
    device.start()
    wait_for_lines(centre, "dev", ["one", "two", "three"])


def test_another_centre_cannot_fetch_what_was_for_a_removed_output(fleet):
    _, device = pair(fleet, ["secret"])
    other = fleet.receiver("other")
    other.start()
    configure(device, other, outputs=[uplink(other, id="new")])
    device.start()
    wait_for_device(other, "dev")
    command(other, "fetch", "dev", "--class", "debug")
    assert wait_for_fetch(other, "done")["events"] == 0
