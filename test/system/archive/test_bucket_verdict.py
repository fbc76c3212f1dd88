"""`verify` and `cat --archive` on a bucket, against the stand-in."""
import datetime
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness.admin import command, dated_input, log_input, wait_for_output
from harness.buckets import (CHANGES, configure, read_back, replace, reword, store_two_runs,
                             verify)
from harness.holdfast import ROOT, append, messages, numbered
from harness.ports import free_port
from harness.s3_server import HangUp, Refusal, lock_end
from harness.waiting import wait_until


@pytest.mark.parametrize("change", CHANGES)
def test_verify_names_what_was_done_to_a_bucket(holdfast, s3, change):
    finding, make_change = CHANGES[change]
    keys = store_two_runs(holdfast, s3.bucket)
    assert "intact: 60 events in 6 objects" in verify(holdfast, s3.bucket, "--strict")
    make_change(s3.bucket, *keys)
    assert finding in verify(holdfast, s3.bucket, expect=1)


def test_the_agent_does_not_cover_up_a_removed_end(holdfast, s3):
    objects, manifests = store_two_runs(holdfast, s3.bucket)
    s3.bucket.destroy(objects[5])
    s3.bucket.destroy(manifests[5])
    append(holdfast.folder / "app.log", ["later"])
    holdfast.once()
    assert f"{manifests[5]}: it is missing" in verify(holdfast, s3.bucket, expect=1)


def test_another_key_does_not_pass(holdfast, s3):
    store_two_runs(holdfast, s3.bucket)
    assert "Give --public-key" in holdfast.run("verify", s3.bucket.url, env=s3.bucket.env).stdout
    for key in holdfast.folder.glob("sign.key*"):
        key.unlink()
    holdfast.run("keygen", "--sign", "sign.key")
    assert "not one that was given" in verify(holdfast, s3.bucket, expect=1)


def test_the_manuals_commands_check_an_object_without_holdfast(holdfast, s3):
    objects, manifests = store_two_runs(holdfast, s3.bucket)
    [script] = re.findall(r"```sh\n(head -n 1 .*?)```", (ROOT / "docs/bucket.md").read_text(), re.S)

    def check(manifest, body):
        (holdfast.folder / "manifest.jsonl").write_bytes(manifest)
        (holdfast.folder / "object.jsonl.zst").write_bytes(body)
        return subprocess.run(["sh", "-ec", script], cwd=holdfast.folder).returncode
    manifest, body = s3.bucket.get(manifests[1]), s3.bucket.get(objects[1])
    assert check(manifest, body) == 0
    assert check(manifest, reword(body)) != 0
    assert check(manifest.replace(b"default", b"audit"), body) != 0


@pytest.mark.parametrize("remove", ["hide", "destroy"])
def test_what_has_outlived_its_lock_may_be_gone(holdfast, s3, remove):
    configure(holdfast, s3.bucket, log_input(holdfast, numbered(0, 4)), bulk_max_size=2,
              object_lock={"mode": "compliance", "retain": "1s"})
    holdfast.once()
    old = s3.bucket.keys()
    configure(holdfast, s3.bucket, log_input(holdfast, ["kept"]))
    holdfast.once()
    wait_until(lambda: all(lock_end(s3.latest(key)) < time.time() for key in old), "the locks' end")
    for key in old:
        getattr(s3.bucket, remove)(key)
        assert "Older objects are gone" in verify(holdfast, s3.bucket)
        assert "kept" in messages(read_back(holdfast, s3.bucket))
    assert "intact: 1 event in 1 object" in verify(holdfast, s3.bucket)


def test_a_short_lock_does_not_excuse_the_longer_ones_before_it(holdfast, s3):
    for retain in ("30d", "1s"):
        configure(holdfast, s3.bucket, log_input(holdfast, [retain]),
                  object_lock={"mode": "governance", "retain": retain})
        holdfast.once()
    old = s3.bucket.keys()
    configure(holdfast, s3.bucket, log_input(holdfast, ["kept"]))
    holdfast.once()
    wait_until(lambda: min(lock_end(s3.latest(key)) for key in old) < time.time(), "a lock's end")
    for key in old:
        s3.bucket.destroy(key)
    assert "it is missing" in verify(holdfast, s3.bucket, expect=1)


def test_listings_are_followed_from_page_to_page(holdfast, s3):
    objects, _ = store_two_runs(holdfast, s3.bucket)
    s3.page_size = 1
    assert "60 events" in verify(holdfast, s3.bucket)
    assert messages(read_back(holdfast, s3.bucket)) == numbered(0, 60)
    s3.bucket.hide(objects[5])
    assert "delete marker" in verify(holdfast, s3.bucket, expect=1)


def test_reading_outlasts_errors_that_pass_and_fails_on_others(holdfast, s3):
    store_two_runs(holdfast, s3.bucket)
    errors = [Refusal(503, "SlowDown", ""), None, HangUp(), None, Refusal(500, "InternalError", ""),
              None, Refusal(400, "RequestTimeout", ""), None, Refusal(200, "Portal", ""), None]

    def fail_in_turn(request):
        if errors and (error := errors.pop()):
            raise error
    s3.before = fail_in_turn
    assert "60 events" in verify(holdfast, s3.bucket) and not errors

    def refuse_objects(request):
        if request.key.endswith(".zst"):
            raise Refusal(403, "InvalidObjectState", "It is in cold storage")
    s3.before = refuse_objects
    assert "403 InvalidObjectState: It is in cold" in verify(holdfast, s3.bucket, expect=1)


def test_verify_beside_a_running_agent_finds_no_fault(holdfast, s3):
    configure(holdfast, s3.bucket, log_input(holdfast, numbered(0, 400)), bulk_max_size=4)
    s3.before = lambda request: request.method == "PUT" and time.sleep(0.01)
    holdfast.start()
    wait_until(s3.bucket.manifests, "a manifest")
    while "400 events" not in verify(holdfast, s3.bucket):
        pass


def test_a_time_range_reads_only_its_own_objects(holdfast, s3):
    times = [f"2026-03-{day:02}T{hour:02}:00:00Z" for day in range(1, 6) for hour in (0, 8, 16, 23)]
    configure(holdfast, s3.bucket, dated_input(holdfast, times), bulk_max_size=2)
    holdfast.once()
    s3.requests.clear()
    found = read_back(holdfast, s3.bucket, "--since", "2026-03-02T12:00", "--until", "2026-03-04")
    assert messages(found) == times[6:12]
    read = [key for _, key in s3.requests if key]
    assert [key[20:30] for key in read if key.endswith(".zst")] == [
        "2026/03/02", "2026/03/03", "2026/03/03"]
    assert len(read) == 3 + 4 + 2


def test_cat_shows_nothing_of_a_changed_object_and_fails(holdfast, s3):
    objects, _ = store_two_runs(holdfast, s3.bucket)
    replace(s3.bucket, objects[1], reword)
    result = holdfast.run("cat", "--raw", "--archive", s3.bucket.url, env=s3.bucket.env, expect=1)
    assert result.stdout.splitlines() == numbered(0, 10) + numbered(20, 60)
    assert f"{objects[1]}: it was changed" in result.stderr
    assert "holds no archive" in holdfast.run("cat", "--archive", "s3://logs/other", expect=1,
                                              env=s3.bucket.env).stderr


@pytest.mark.parametrize("change, left", [
    ("object removed", 50), ("last object removed", 50), ("object hidden", 50),
    ("first pair removed", 50), ("end of a run removed", 50), ("whole run removed", 30),
    ("last pair hidden", 50)])
def test_cat_counts_what_there_is_and_names_what_is_missing(holdfast, s3, change, left):
    keys = store_two_runs(holdfast, s3.bucket)
    CHANGES[change][1](s3.bucket, *keys)
    result = holdfast.run("cat", "--count", "--archive", s3.bucket.url, env=s3.bucket.env, expect=1)
    assert int(result.stdout) == left and result.stderr.count(": it is missing") == 1


def test_a_missing_object_fails_only_the_selections_that_it_is_in(holdfast, s3):
    times = [f"2026-03-0{day}T08:00:00Z" for day in (1, 2, 3)]
    configure(holdfast, s3.bucket, dated_input(holdfast, times))
    holdfast.once()
    [gone] = [key for key in s3.bucket.keys() if "2026/03/02" in key]
    s3.bucket.destroy(gone)
    assert messages(read_back(holdfast, s3.bucket, "--since", "2026-03-03")) == times[2:]
    assert messages(read_back(holdfast, s3.bucket, "--to-seq", 1)) == times[:1]
    result = holdfast.run("cat", "--archive", s3.bucket.url, "--since", "2026-03-02", "--until",
                          "2026-03-03", env=s3.bucket.env, expect=1)
    assert f"{gone}: it is missing" in result.stderr


def test_a_range_of_time_fails_for_a_removed_end_of_a_run(holdfast, s3):
    for days in (1, 2), (3, 4):
        configure(holdfast, s3.bucket,
                  dated_input(holdfast, [f"2026-03-0{day}T08:00:00Z" for day in days]))
        holdfast.once()
    [gone] = [key for key in s3.bucket.keys() if "2026/03/02" in key]
    manifest = f"site/default/manifests/{gone.split('-')[-2]}/0000000002.jsonl"
    s3.bucket.destroy(gone)
    s3.bucket.destroy(manifest)
    result = holdfast.run("cat", "--archive", s3.bucket.url, "--since", "2026-03-02", "--until",
                          "2026-03-03", env=s3.bucket.env, expect=1)
    assert f"{manifest}: it is missing" in result.stderr


def test_a_range_of_time_fails_for_a_gap_that_a_later_day_records(holdfast, s3):
    configure(holdfast, s3.bucket, dated_input(holdfast, ["2026-03-01T08:00:00Z"]))
    holdfast.start()
    wait_for_output(holdfast, "out", delivered=1)
    command(holdfast, "pause")
    dated_input(holdfast, [f"2026-03-0{day}T08:00:00Z" for day in (2, 3)])
    wait_for_output(holdfast, "out", waiting=2)
    command(holdfast, "cursor", "set", "out", 3)
    command(holdfast, "resume")
    wait_for_output(holdfast, "out", waiting=0)
    result = holdfast.run("cat", "--archive", s3.bucket.url, "--since", "2026-03-02", "--until",
                          "2026-03-03", env=s3.bucket.env, expect=1)
    assert "it records a gap in events 2 to 2" in result.stderr


def test_cat_without_the_right_to_list_versions_shows_all_and_fails(holdfast, s3):
    store_two_runs(holdfast, s3.bucket)

    def refuse_versions(request):
        if "versions" in request.query:
            raise Refusal(403, "AccessDenied", "Access Denied")
    s3.before = refuse_versions
    result = holdfast.run("cat", "--count", "--archive", s3.bucket.url, env=s3.bucket.env, expect=1)
    assert result.stdout == "60\n" and "could not be looked for" in result.stderr


def test_import_takes_what_there_is_and_names_what_is_missing(holdfast, s3):
    objects, _ = store_two_runs(holdfast, s3.bucket)
    s3.bucket.destroy(objects[1])
    holdfast.configure(spool={"path": "second", "retain": "1d"}, outputs=[],
                       inputs=[{"type": "holdfast", "host": f"127.0.0.1:{free_port()}"}])
    result = holdfast.run("import", "-c", holdfast.config, "--public-key", "sign.key.pub",
                          s3.bucket.url, env=s3.bucket.env, expect=1)
    assert "Imported 50 events" in result.stdout, result.stderr
    assert f"{objects[1]}: it is missing" in result.stderr


def test_a_class_that_an_archive_does_not_know_is_refused(holdfast, s3):
    configure(holdfast, s3.bucket, log_input(holdfast, ["one"], **{"class": "alarms"}),
              spool={"retain": "1d", "classes": {"alarms": {"priority": 1}}})
    holdfast.once()
    holdfast.run("export", "-c", holdfast.config, "--out", "all.tar.zst")
    for place in (s3.bucket.url, "all.tar.zst"):
        def count(*flags, expect=0):
            return holdfast.run("cat", "--count", "--archive", place, "--class", *flags,
                                env=s3.bucket.env, expect=expect)
        assert count("alarms").stdout == "1\n"
        assert count("alarms", "--grep", "two").stdout == count("default").stdout == "0\n"
        refused = count("alrams", expect=1)
        assert 'knows no class "alrams"' in refused.stderr and not refused.stdout


def test_events_come_back_as_they_were_stored(holdfast, s3):
    deep = json.loads("[" * 98 + "]" * 98)
    documents = [{"event": {"id": "own"}, "n": 1.50}, {"event": "text", "message": {"a": None}},
                 {"@metadata": {"index": "x"}, "@timestamp": "1969-12-31T23:59:59.000000001Z"},
                 {"event": {}, "holdfast_id": "theirs"}, {"deep": deep}]
    structured = log_input(holdfast, map(json.dumps, documents), "json", tag="app.json",
                           parsers=[{"ndjson": {"target": "", "overwrite_keys": True}}],
                           processors=[{"rename": {"fields": [{"from": "deep", "to": "a.b.c.d"}],
                                                   "ignore_missing": True}}])
    (holdfast.folder / "app.log").write_bytes(b"caf\xe9 \x00 \xff\nplain\n")
    configure(holdfast, s3.bucket, log_input(holdfast), structured, spool={"retain": "1d"})
    holdfast.once()
    holdfast.run("export", "-c", holdfast.config, "--out", "all.tar.zst")
    for flags in ([], ["--raw"], ["--tag", "app.json"], ["--from-seq", 2, "--to-seq", 4]):
        stored = holdfast.run("cat", "-c", holdfast.config, *flags).stdout.splitlines()
        for place in (s3.bucket.url, "all.tar.zst"):
            found = holdfast.run("cat", "--archive", place, *flags, env=s3.bucket.env).stdout
            assert stored and sorted(found.splitlines()) == sorted(stored)


@pytest.mark.torture
@pytest.mark.timeout(1800)
def test_the_cost_of_verify_follows_the_number_of_objects(holdfast, s3):
    """Four objects a day. The long form has one year and ten, and with -s prints their cost."""
    start, stored = datetime.datetime(2010, 1, 1), 0
    for days in (365, 3650) if os.environ.get("TORTURE") else (5, 50):
        times = [(start + datetime.timedelta(hours=6 * number)).isoformat() + "Z"
                 for number in range(stored, days * 4)]
        stored = days * 4
        configure(holdfast, s3.bucket, dated_input(holdfast, times), bulk_max_size=1)
        assert holdfast.spawn("run", "-c", holdfast.config, "--once").process.wait() == 0
        s3.requests.clear()
        check = holdfast.spawn("verify", "--public-key", "sign.key.pub", s3.bucket.url,
                               env=s3.bucket.env).process
        peak = 0
        while not os.waitid(os.P_PID, check.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max([peak, *map(int, re.findall(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{check.pid}/status").read_text()))])
            time.sleep(0.02)
        _, status, usage = os.wait4(check.pid, 0)
        assert status == 0
        assert len(s3.requests) <= 2 * stored + 1.1 * days + 10
        print(f"{stored} objects: {len(s3.requests)} requests, "
              f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {peak} KiB")
