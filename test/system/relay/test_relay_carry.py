"""`export --pending` and `import`."""
import json
import random
import re
import shlex
import shutil

import pytest

from harness.admin import command, log_input, wait_for_output
from harness.holdfast import ROOT, append, json_lines, messages, numbered
from harness.ports import free_port
from harness.relay import (RawSender, configure_device, input_status, lines_of, received,
                           uplink, wait_for_lines, writer_of)
from harness.waiting import wait_until


def collect(device):
    """Reads the log into the spool while there is no link."""
    agent = device.start()
    lines = device.log.read_bytes().count(b"\n")
    earlier = getattr(device, "collected", 0)
    wait_until(lambda: device.status()["inputs"][0]["read"] == lines - earlier, "the lines")
    device.collected = lines
    agent.stop()


def export(device, *selection, name="backlog.tar.zst"):
    path = device.folder / name
    device.printed = device.run("export", "-c", device.config, "--out", path,
                                *(selection or ["--pending", "up"])).stdout
    return path


def backlog(fleet, centre, lines, **options):
    device = fleet.device("pump", centre, lines, **options)
    collect(device)
    return device, export(device)


def bring(centre, path, *arguments, **options):
    return centre.run("import", "-c", centre.config, path, *arguments, **options)


def records(centre):
    return [record for record in json_lines(centre.run("audit", "-c", centre.config,
                                                       "--json").stdout)
            if record["action"] == "import"]


def every_other_line():
    return {"spool": {"retain": "1d"}, "routes": [
        {"match": "**", "when": {"regexp": {"message": "[02468]$"}}, "to": ["up"]}]}


@pytest.mark.parametrize("is_running", [False, True])
def test_an_import_stores_what_a_connection_would(fleet, is_running):
    classes = {"classes": {"alarm": {"priority": 5}}}
    by_link, by_hand = (fleet.receiver(name, spool=classes, fields={"via": "fleet"})
                        for name in ("by-link", "by-hand"))
    lines = ["plain", "ALARM", "é\t\"", "last"]
    device = fleet.device("pump", by_link, lines, spool=classes, routes=[
        {"match": "**", "when": {"contains": {"message": "ALARM"}}, "class": "alarm", "to": ["up"]},
        {"match": "**", "to": ["up"]}])
    with open(device.log, "ab") as log:
        log.write(b"\xff\xfe not text\n")
    collect(device)
    if is_running:
        by_hand.start()
    assert "Imported 5 events from pump; 0 had" in bring(by_hand, export(device)).stdout
    by_link.start()
    device.once()
    for selection in (["--class", "alarm"], ["--class", "default", "--tag", "app"]):
        assert received(by_hand, *selection) == received(by_link, *selection) != []
    begun, done = records(by_hand)
    assert begun["state"] == "begun" and begun["user"]
    assert (done["state"], done["device"], done["events"]) == ("done", "pump", 5)


def test_a_stopped_centre_delivers_an_import_at_its_next_start(fleet):
    centre = fleet.receiver(sections={"outputs": [{"type": "console", "id": "out"}]})
    assert "line" not in bring(centre, backlog(fleet, centre, numbered(0, 3))[1]).stdout
    assert centre.status()["agent"] is None
    printed = json_lines(centre.run("run", "-c", centre.config, "--drain").stdout)
    assert messages(event for event in printed if "device" in event) == numbered(0, 3)


def test_nothing_is_stored_twice_though_routes_leave_holes(fleet):
    centre = fleet.receiver()
    device, first = backlog(fleet, centre, numbered(0, 3000), **every_other_line())
    assert "Imported 1,500 events" in bring(centre, first).stdout
    assert "Imported 0 events from pump; 1,500 had" in bring(centre, first).stdout
    append(device.log, numbered(3000, 3010))
    collect(device)
    second = export(device, name="second.tar.zst")
    centre.start()
    device.once()
    assert input_status(centre)["repeats"] == 0
    assert "Imported 0 events from pump; 1,505 had" in bring(centre, second).stdout
    assert "Imported 0 events from pump; 1,500 had" in bring(centre, first).stdout
    assert lines_of(centre, "pump") == numbered(0, 3010)[::2]


def test_nothing_is_stored_twice_though_there_are_more_ranges_than_a_stream_holds(fleet):
    """Times that alternate break a selection up as hundreds of restarts would, and sooner."""
    centre = fleet.receiver()
    lines = [json.dumps({"@timestamp": f"{2021 if number % 4 == 2 else 2020}-01-01T00:00:00Z",
                         "message": f"line {number}"}) for number in range(2400)]
    device, path = backlog(fleet, centre, lines, **every_other_line(), processors=[
        {"decode_json_fields": {"fields": ["message"], "target": "", "overwrite_keys": True}}])
    assert "Imported 600 events" in bring(centre, path, "--since", "2020-06-01").stdout
    assert "Imported 0 events" in bring(centre, path, "--since", "2020-06-01").stdout
    centre.start()
    device.once()
    assert sorted(lines_of(centre, "pump")) == sorted(numbered(0, 2400)[::2])


def test_an_export_by_a_filter_is_stored_once_and_hides_nothing(fleet):
    centre = fleet.receiver()
    device, _ = backlog(fleet, centre, numbered(0, 2000))
    even = export(device, "--grep", "[02468]$", name="even.tar.zst")
    assert "Imported 1,000 events" in bring(centre, even).stdout
    assert "Imported 0 events" in bring(centre, even).stdout
    bring(centre, export(device, "--grep", "[13579]$", name="odd.tar.zst"))
    assert sorted(lines_of(centre, "pump")) == sorted(numbered(0, 2000))


@pytest.mark.parametrize("victim", ["import", "centre", "stand-in"])
def test_a_kill_and_a_returning_link_store_each_line_once(fleet, victim):
    lines = numbered(0, 40000)
    centre = fleet.receiver()
    device, path = backlog(fleet, centre, lines)
    agent = centre.start()
    if victim == "stand-in":
        agent.stop()
    importer = centre.spawn("import", "-c", centre.config, path)
    wait_until(lambda: centre.status()["spool"]["end_seq"] > 1, "the first events")
    (agent if victim == "centre" else importer).process.kill()
    importer.process.wait()
    wait_until(lambda: victim == "import" or centre.status()["agent"] is None, "the end")
    if importer.process.returncode == 0:
        assert lines_of(centre, "pump") == lines
    if victim != "import":
        wait_until(lambda: centre.run("run", "-c", centre.config, "--drain",
                                      expect=None).returncode == 0, "the lock")
        centre.start()
    device.start()
    bring(centre, path)
    wait_until(lambda: device.output_status("up")["waiting"] == 0, "the device")
    assert lines_of(centre, "pump") == lines


def test_a_changed_or_foreign_archive_is_refused_whole(fleet):
    centre = fleet.receiver()
    key, other = fleet.folder / "sign.key", fleet.folder / "other.key"
    for path in (key, other):
        centre.run("keygen", "--sign", path)
    _, path = backlog(fleet, centre, numbered(0, 50), spool={"signing_key": key})
    assert "key" in bring(centre, path, "--public-key", f"{other}.pub", expect=1).stderr
    cut = fleet.folder / "cut"
    cut.write_bytes(path.read_bytes()[:-40])
    assert str(cut) in bring(centre, cut, expect=1).stderr
    assert not centre.spool.exists()
    bring(centre, path, "--public-key", f"{key}.pub")
    assert records(centre)[-1]["signer_checked"]


def test_a_full_spool_ends_the_import_and_a_larger_one_takes_the_rest(fleet):
    generator = random.Random(1)
    random_lines = [generator.randbytes(1000).hex() for _ in range(6000)]
    centre = fleet.receiver(spool={"max_size": "4MiB"})
    _, path = backlog(fleet, centre, random_lines)
    assert "no room" in bring(centre, path, "--timeout", "1s", expect=75).stderr
    assert 0 < len(lines_of(centre, "pump")) < len(random_lines)
    centre.config.write_text(centre.config.read_text().replace("4MiB", "64MiB"))
    bring(centre, path)
    assert lines_of(centre, "pump") == random_lines


def test_an_event_that_is_too_large_is_left_out_and_fails_the_import(fleet):
    centre = fleet.receiver(max_message_size="4KiB")
    _, path = backlog(fleet, centre, ["a", "b" * 5000, "c"])
    assert "1 event left out" in bring(centre, path, expect=1).stderr
    assert lines_of(centre, "pump") == ["a", "c"]


def test_the_printed_commands_free_only_what_was_exported(fleet):
    device, _ = backlog(fleet, fleet.receiver(), numbered(0, 5))
    append(device.log, ["later"])
    collect(device)
    for advice in re.findall("^ +holdfast (.*)", device.printed, re.M):
        device.run(*shlex.split(advice), "-c", device.config)
    assert device.cat("--pending", "up", "--class", "default", "--raw") == "later\n"


def test_a_clone_carries_the_originals_backlog_under_that_name(fleet):
    centre = fleet.receiver()
    original, path = backlog(fleet, centre, ["old"])
    clone = fleet.add("clone")
    shutil.copytree(original.spool, clone.spool)
    configure_device(clone, "clone", centre, ["new"])
    collect(clone)
    assert "several senders" in bring(centre, export(clone)).stdout
    assert "Imported 0 events" in bring(centre, path).stdout
    assert (lines_of(centre, "pump"), lines_of(centre, "clone")) == (["old"], ["new"])


def test_a_paused_clone_carries_its_own_events_under_its_own_name(fleet):
    centre = fleet.receiver()
    original, _ = backlog(fleet, centre, ["old"])
    command(original, "pause")
    clone = fleet.add("clone")
    shutil.copytree(original.spool, clone.spool)
    configure_device(clone, "clone", centre, ["new"])
    collect(clone)
    bring(centre, export(clone))
    assert (lines_of(centre, "pump"), lines_of(centre, "clone")) == (["old"], ["new"])


def test_an_output_that_has_not_run_under_its_new_id_exports_under_the_devices_name(fleet):
    centre = fleet.receiver()
    device = fleet.device("pump", centre, ["one"])
    collect(device)
    configure_device(device, "pump", centre, output={"id": "renamed"})
    command(device, "cursor", "move", "up", "renamed")
    bring(centre, export(device, "--pending", "renamed"))
    assert lines_of(centre, "pump") == ["one"]


def test_a_relays_archive_needs_trust_and_keeps_its_devices(fleet):
    centre = fleet.receiver()
    relay = fleet.receiver("relay", sections={"outputs": [uplink(centre)]})
    relay.start()
    fleet.device("pump", relay, numbered(0, 3)).start()
    wait_for_lines(relay, "pump", numbered(0, 3))
    path = export(relay)
    assert "give --relay" in bring(centre, path, expect=1).stderr
    bring(centre, path, "--relay")
    assert received(centre) == received(relay)


def test_mistakes_are_named(fleet):
    centre = fleet.receiver()
    device, path = backlog(fleet, centre, ["a"])
    for selection, status, complaint in ((["nope"], 1, "nope"), (["up", "--grep", "a"], 2, "only")):
        assert complaint in device.run("export", "-c", device.config, "--out", "x", "--pending",
                                       *selection, expect=status).stderr
    assert "there is none" in bring(device, path, expect=1).stderr
    assert 'no input "x"' in bring(centre, path, "--input", "x", expect=1).stderr
    centre.configure(spool={"retain": "1d"}, inputs=[
        {"type": "holdfast", "id": name, "host": f"127.0.0.1:{free_port()}"} for name in "ab"])
    assert "--input" in bring(centre, path, expect=1).stderr
    bring(centre, path, "--input", "b", "--device", "renamed")
    assert lines_of(centre, "renamed") == ["a"]


def test_a_bucket_comes_back_once_though_routes_leave_holes(fleet, s3):
    centre, device = fleet.receiver(), fleet.add("pump")
    device.configure(
        name="pump", spool={"retain": "1d"}, inputs=[log_input(device, numbered(0, 2000))],
        outputs=[s3.bucket.output(id="cold")],
        routes=[{"match": "**", "when": {"regexp": {"message": "[02468]$"}}, "to": ["cold"]}])
    device.once()
    assert "1,000 events from pump" in bring(centre, s3.bucket.url, env=s3.bucket.env).stdout
    assert "Imported 0 events" in bring(centre, s3.bucket.url, env=s3.bucket.env).stdout
    assert [event["event"]["id"] for event in received(centre)] == [
        event["event"]["id"] for event in device.stored("--grep", "line [0-9]*[02468]$")]
    device.run("replay", "-c", device.config, "--output", "cold", "--grep", "line 7$")
    device.once()
    bring(centre, s3.bucket.url, env=s3.bucket.env)
    assert lines_of(centre, "pump") == numbered(0, 2000)[::2] + ["line 7"]


def test_an_export_of_the_first_release_is_imported_once(fleet):
    centre, path = fleet.receiver(), ROOT / "test/fixtures/format-1/export.tar.zst"
    wanted = messages(json_lines(centre.run("cat", "--archive", path).stdout))
    for _ in range(2):
        bring(centre, path, "--device", "old")
        assert messages(e for e in centre.stored("--class", "default") if "device" in e) == wanted


def test_an_archive_with_more_ranges_than_are_remembered_fails_the_import(fleet):
    centre = fleet.receiver()
    lines = [json.dumps({"@timestamp": f"{2020 + number % 2}-01-01T00:00:00Z"})
             for number in range(6500)]
    _, path = backlog(fleet, centre, lines, processors=[
        {"decode_json_fields": {"fields": ["message"], "target": "", "overwrite_keys": True}}])
    result = bring(centre, path, "--since", "2020-06-01", expect=1)
    assert "Imported 3,250" in result.stdout and "repeats may go unnoticed" in result.stderr


def test_a_class_is_found_though_the_archives_receiver_did_not_define_it(fleet):
    first, second = fleet.receiver("first"), fleet.receiver("second")
    first.start()
    fleet.device("pump", first, ["plain", "ALARM"], spool={"classes": {"alarm": {"priority": 1}}},
                 routes=[{"match": "**", "when": {"contains": {"message": "ALARM"}},
                          "class": "alarm", "to": ["up"]}, {"match": "**", "to": ["up"]}]).once()
    path = export(first, "--since", "1h")
    assert "no class" in bring(second, path, "--relay", "--class", "alrm", expect=1).stderr
    bring(second, path, "--relay", "--class", "alarm")
    assert lines_of(second, "pump") == ["ALARM"]


@pytest.mark.parametrize("last", [
    b"a\xff\0", b'{"@timestamp": "2020-01-01T00:00:00.123456789+01:00", "message": 5}',
    b'{"@timestamp": "1970-01-01T00:00:01Z", "message": ""}'], ids=["bytes", "number", "early"])
def test_a_device_knows_its_own_events_after_an_import(fleet, last):
    centre = fleet.receiver()
    device = fleet.device("pump", centre, processors=[
        {"decode_json_fields": {"fields": ["message"], "target": "", "overwrite_keys": True}}])
    device.log.write_bytes(last + b"\n")
    collect(device)
    bring(centre, export(device))
    centre.start()
    assert "copy" not in device.once().stderr
    assert len(received(centre)) == 1


def outrun_by_a_copy(fleet, own=3):
    """A raw sender plays the copy. The device is paused, and has other events with its numbers."""
    centre = fleet.receiver()
    centre.start()
    device = fleet.device("pump", centre, ["before"])
    device.start()
    wait_for_output(device, "up", delivered=1)
    command(device, "pause", "up")
    with RawSender(centre) as copy:
        copy.greet("pump")
        copy.store(["copy 1", "copy 2"], 2, writer_of(received(centre)[0]))
    append(device.log, numbered(0, own))
    wait_for_output(device, "up", waiting=own)
    return centre, device


@pytest.mark.parametrize("own, is_running, complaint", [
    (3, False, "other events"), (1, True, "other events"), (1, False, "could not be compared")])
def test_a_file_from_a_copy_is_not_taken_for_repeats(fleet, own, is_running, complaint):
    centre, device = outrun_by_a_copy(fleet, own)
    path = export(device)
    if not is_running:
        centre.agents[-1].stop()
    for _ in range(2):
        said = bring(centre, path, expect=1).stderr
        assert complaint in said and said.endswith("--device with a name of its own\n")
    assert lines_of(centre, "pump") == ["before", "copy 1", "copy 2"]
    bring(centre, path, "--device", "twin")
    assert lines_of(centre, "twin") == numbered(0, own)


def test_a_copy_exports_its_events_under_their_new_ids(fleet):
    centre, device = outrun_by_a_copy(fleet)
    command(device, "resume")
    wait_for_output(device, "up", waiting=0)
    command(device, "pause", "up")
    append(device.log, ["carried"])
    wait_for_output(device, "up", waiting=1)
    bring(centre, export(device))
    command(device, "resume")
    wait_for_output(device, "up", waiting=0)
    assert lines_of(centre, "pump") == ["before", "copy 1", "copy 2", *numbered(0, 3), "carried"]
