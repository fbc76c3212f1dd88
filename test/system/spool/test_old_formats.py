"""Every build opens the spools and archives that earlier releases wrote, in test/fixtures."""
import itertools
import json
import os
import re
import shutil
import subprocess
import tarfile
import time

import pytest

from harness.admin import acknowledge, command
from harness.clocks import Clock
from harness.disks import ext4
from harness.formats import (HEARTBEAT, OPTIONAL_SOURCES, PUBLIC_KEYS, configure, exact_lines,
                             slow_log)
from harness.holdfast import ROOT, has_sanitizer, json_lines, messages
from harness.waiting import wait_until

FORMATS = sorted((ROOT / "test" / "fixtures").glob("format-*"))
# These depend on the day, or on how a build spends the quota.
ESTIMATES = ("full_at", "backlog_full_at", "unconfirmed_leap_seconds", "used_bytes",
             "dead_letter_bytes")

either_ending = pytest.mark.parametrize("ending", ["stopped", "killed"])


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def fixture(request):
    return request.param


def unpack(holdfast, http, fixture, ending, **settings):
    """Puts a spool in the test's folder, and returns what its writer said about it."""
    with tarfile.open(fixture / "spools.tar.xz") as tar:
        for member in tar:
            if member.isfile() and member.name.startswith(f"{ending}/"):
                path = holdfast.folder / member.name.removeprefix(f"{ending}/")
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(tar.extractfile(member).read())
                path.chmod(0o600)
    configure(holdfast, [http.output(id=name, url=http.url + name, budget="1GB/day")
                         for name in ("live", "behind")], **settings)
    return json.loads((holdfast.folder / "expected.json").read_text())


def as_far_as_known(found, known):
    """Leaves out the members that were added to a document after the fixture was written."""
    if isinstance(found, dict) and isinstance(known, dict):
        return {key: as_far_as_known(found[key], known[key]) for key in found if key in known}
    if isinstance(found, list) and isinstance(known, list) and len(found) == len(known):
        return list(map(as_far_as_known, found, known))
    return found


def as_sent(events):
    """Outputs are not told an event's class."""
    return [{key: value for key, value in event.items() if key != "@metadata"} for event in events]


def by_id(events):
    return sorted(as_sent(events), key=lambda event: event["event"]["id"])


def by_writer(events):
    """Order holds within a class, and each class has writers of its own."""
    writers = {}
    for event in as_sent(events):
        writers.setdefault(event["event"]["id"].split("-")[0], []).append(event)
    return writers


def read_since(holdfast, expected):
    """The messages that inputs have added to the fixture's spool."""
    added = holdfast.stored("--from-seq", expected["status"]["spool"]["end_seq"])
    return sorted(event.get("message", "") for event in added if "holdfast" not in event)


def test_the_present_format_has_a_fixture(holdfast, http):
    configure(holdfast, [http.output()], spool={"signing_key": None, "encryption_keys": []})
    holdfast.run("run", "-c", holdfast.config, "--drain")
    present = int.from_bytes((holdfast.spool / "newest").read_bytes()[8:16], "little")
    assert f"format-{present}" in [folder.name for folder in FORMATS]


@either_ending
def test_a_spool_reads_as_it_did(holdfast, http, fixture, ending):
    expected = unpack(holdfast, http, fixture, ending)
    # Its writer recorded a loss, which nobody has acknowledged. All else holds.
    fault, verdict, _ = command(holdfast, "verify", *PUBLIC_KEYS, expect=1).stdout.splitlines()
    assert fault.startswith("not acknowledged") and verdict == "FAILED: 1 fault."
    for question, answer in expected["answers"].items():
        (name, *flags), known = question.split(), exact_lines(answer)
        found = (exact_lines(holdfast.cat(*flags)) if name == "cat" else
                 as_far_as_known(exact_lines(command(holdfast, name, *flags).stdout), known))
        assert known and known == found, question
    assert "\nnot UTF-8: \udcff\udcfe\n" in holdfast.cat("--raw")

    expected["status"].pop("diagnosis", None)  # it is prose, and follows the date
    for name in ESTIMATES:
        expected["status"]["spool"].pop(name, None)
    assert as_far_as_known(holdfast.status(), expected["status"]) == expected["status"]
    count = len(exact_lines(expected["answers"]["cat"]))
    assert f"OK: {count} events" in acknowledge(holdfast, *PUBLIC_KEYS)


@either_ending
def test_an_agent_goes_on_where_it_was(holdfast, http, fixture, ending):
    expected = unpack(holdfast, http, fixture, ending)
    said = {question: json_lines(answer) for question, answer in expected["answers"].items()}
    holdfast.once()
    assert read_since(holdfast, expected) == ["unread", "unread too"]

    stored = holdfast.stored()
    old, new = stored[:len(said["cat"])], stored[len(said["cat"]):]
    sent = {path: [event for request in http.requests if request.path == path
                   for event in request.events] for path in ("/live", "/behind")}
    assert old == said["cat"]
    assert by_writer(sent["/behind"]) == by_writer(said["cat --pending behind"] + new)
    replayed = said["cat --tag pier.typed"]
    assert by_id(sent["/live"]) == by_id(said["cat --pending live"] + replayed + new)
    gaps = expected["status"]["gaps"]
    assert as_far_as_known(holdfast.status()["gaps"], gaps) == gaps

    command(holdfast, "replay", "--output", "live", "--dead")
    command(holdfast, "replay", "--output", "behind", "--grep", "every type")
    configure(holdfast, [http.output(id="live"), {
        "type": "console", "id": "behind", "codec.format.string": "%{[@metadata][berth]}"}])
    assert command(holdfast, "run", "--drain").stdout == "north\n"
    assert messages(http.events[-2:]) == messages(said["cat --dead"])
    assert holdfast.stored("--dead") == []

    (holdfast.folder / "head.json").write_text(json.dumps(expected["status"]))
    verdict = acknowledge(holdfast, *PUBLIC_KEYS, "--head", "head.json")
    assert "1 head matched" in verdict and "Not signed yet" not in verdict


def put_on(disk, holdfast):
    shutil.rmtree(disk.path / "spool", ignore_errors=True)
    shutil.copytree(holdfast.folder / "spool", disk.path / "spool")
    subprocess.run(["sync", "--file-system", disk.path], check=True)


def assert_whole(holdfast, expected):
    """It has its events, gaps and signatures, and the two lines that were unread, once."""
    known = json_lines(expected["answers"]["cat"])
    assert [event for event in holdfast.stored() if event in known] == known
    assert read_since(holdfast, expected) == ["unread", "unread too"]
    assert len(holdfast.status()["gaps"]) == len(expected["status"]["gaps"])
    assert "Not signed yet" not in acknowledge(holdfast, *PUBLIC_KEYS)


@pytest.mark.torture
@pytest.mark.timeout(900)
@either_ending
@pytest.mark.parametrize("kind", ["write", "sync"])
def test_the_power_may_fail_at_any_step_of_the_first_run(holdfast, http, fail_nth, ending, kind):
    with ext4(holdfast.folder, 16 << 20) as disk:
        expected = unpack(holdfast, http, FORMATS[0], ending, spool={"path": disk.path / "spool"})
        for n in itertools.count(1, 1 if os.environ.get("TORTURE") else 4):
            put_on(disk, holdfast)
            result = holdfast.once(expect=None, env={
                **fail_nth, "FAIL_FOLDER": str(disk.path), "FAIL_NTH": f"{kind} {n} 0"})
            disk.cut_power()
            holdfast.once()
            assert_whole(holdfast, expected)
            if "fault injected" not in result.stderr:
                break
    assert n > 5


@either_ending
def test_a_spool_opens_and_drains_on_a_full_disk(holdfast, http, fixture, ending):
    with ext4(holdfast.folder, 16 << 20) as disk:
        expected = unpack(holdfast, http, fixture, ending, spool={"path": disk.path / "spool"})
        put_on(disk, holdfast)
        filler = disk.fill()
        command(holdfast, "run", "--drain")
        assert [output["waiting"] for output in holdfast.status()["outputs"]] == [0, 0]
        assert len(http.events) >= len(json_lines(expected["answers"]["cat --pending behind"]))
        filler.unlink()
        holdfast.once()
        assert_whole(holdfast, expected)


def test_the_journal_and_the_slow_log_go_on_where_they_were(holdfast, http, fixture, full_build):
    expected = unpack(holdfast, http, fixture, "killed", inputs=OPTIONAL_SOURCES)
    with slow_log(holdfast.folder, 3):
        holdfast.once()
    assert read_since(holdfast, expected) == ["GET key-2", "entry 2"]


def test_the_sums_of_its_day_go_on(holdfast, http, fixture):
    if has_sanitizer(["tsan"]):
        pytest.skip("ThreadSanitizer's own writes count as the agent's")
    expected = unpack(holdfast, http, fixture, "killed", inputs=[HEARTBEAT])
    [pulse] = [event for event in json_lines(expected["answers"]["cat"])
               if event.get("message") == "heartbeat"]
    http.stop()
    clock = Clock(holdfast)
    clock.set(round((expected["written_at"] - time.time()) / 86400, 4))
    holdfast.start(env=clock.env)
    assert holdfast.output_status("live")["budget"]["used_bytes"] > 300_000

    [later] = wait_until(lambda: [event for event in holdfast.stored("--grep", "^heartbeat")
                                  if event != pulse], "a heartbeat")
    before, after = (event["holdfast"]["status"]["agent"] for event in (pulse, later))
    assert (after["disk_written_bytes_today"] - after["disk_written_bytes"]
            > before["disk_written_bytes_today"])


def test_a_first_start_twenty_years_ahead_erases_nothing(holdfast, http, fixture):
    expected = unpack(holdfast, http, fixture, "stopped")
    clock = Clock(holdfast)
    clock.set(7305)
    assert "--confirm-clock" in holdfast.once(env=clock.env).stderr
    holdfast.once(env=clock.env)
    kept = {event["event"]["id"] for event in holdfast.stored()}
    assert kept >= {event["event"]["id"] for event in json_lines(expected["answers"]["cat"])}


def test_an_archive_passes(holdfast, http, fixture):
    expected = unpack(holdfast, http, fixture, "stopped")
    verdict = holdfast.run("verify", PUBLIC_KEYS[0], fixture / "export.tar.zst").stdout
    count = len(json_lines(expected["answers"]["cat"]))
    assert re.search(f"intact: {count} events.*signed by the given key", verdict, re.S)
