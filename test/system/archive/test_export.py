import io
import json
import random
import re
import resource
import shutil
import signal
import stat
import subprocess
import tarfile

import pytest
import zstandard

from harness.admin import archive, command, dated_input, log_input, unpack
from harness.blocks import damage_events
from harness.disks import segments
from harness.holdfast import BINARY, ROOT, has_sanitizer, json_lines, messages, numbered
from harness.waiting import wait_until

EVENTS = "holdfast-export/events-000001.jsonl"


@pytest.fixture
def exported(holdfast):
    holdfast.run("keygen", "--sign", "sign.key")
    archive(holdfast, log_input(holdfast, numbered(1, 101)), signing_key="sign.key")
    command(holdfast, "export", "--from-seq", 11, "--to-seq", 20, "--out", "week.tar.zst")
    return holdfast.folder / "week.tar.zst"


def pack(files):
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, contents in files:
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return zstandard.compress(plain.getvalue())


def manifest_of(path):
    return json.loads(unpack(path)["holdfast-export/manifest.json"])


def verify(holdfast, path, expect=0):
    return holdfast.run("verify", "--public-key", "sign.key.pub", path, expect=expect)


def test_the_manuals_commands_check_an_archive_without_holdfast(holdfast, exported):
    manual = (ROOT / "docs" / "compliance.md").read_text()
    [script] = re.findall(r"```sh\n(zstd -dc .*?)```", manual, re.S)

    def check():
        return subprocess.run(["sh", "-ec", script], cwd=holdfast.folder, capture_output=True)
    assert check().returncode == 0
    events = json_lines((holdfast.folder / EVENTS).read_bytes())
    for event in events:
        assert event.pop("@metadata") == {"class": "default", "tag": "app",
                                          "id": event["event"]["id"]}
    assert events == holdfast.stored("--from-seq", 11, "--to-seq", 20) and len(events) == 10

    exported.write_bytes(pack({**unpack(exported), EVENTS: b"{}\n"}.items()))
    assert check().returncode != 0


def test_the_manifest_states_the_selection_and_the_counts(holdfast, exported):
    manifest = manifest_of(exported)
    assert manifest["selection"] == {"from_seq": 11, "to_seq": 20}
    assert (manifest["events"], manifest["gaps"], manifest["unreadable"]) == (10, [], [])
    assert (manifest["faults"], manifest["spool"]["unsigned_events"]) == ([], 0)
    assert stat.S_IMODE(exported.stat().st_mode) == 0o600
    assert "intact: 10 events" in verify(holdfast, exported).stdout
    assert "--public-key" in holdfast.run("verify", "--strict", exported).stdout
    assert "--spool" in verify(holdfast, holdfast.spool, expect=1).stderr
    assert "exists" in command(holdfast, "export", "--out", exported, expect=1).stderr


def test_verify_names_what_was_done_to_an_archive(holdfast, exported):
    whole, files = exported.read_bytes(), unpack(exported)

    def without(*names):
        return pack(item for item in files.items() if not item[0].endswith(names))
    for data, finding in [
        (pack({**files, EVENTS: files[EVENTS].replace(b"line 12", b"line 21")}.items()),
         "events-000001.jsonl was changed"),
        (pack({**files, "holdfast-export/manifest.json": b"{}"}.items()), "manifest.json was ch"),
        (pack([("holdfast-export/manifest.json", b'{"format": 3}')]), "use a newer holdfast"),
        (pack({**files, "holdfast-export/SHA256SUMS": b""}.items()), "signature"),
        (pack({**files, "holdfast-export/events-2.jsonl": b""}.items()), "2.jsonl was added"),
        (pack([*files.items(), (EVENTS, b"")]), "twice"),
        (without("jsonl"), "events-000001.jsonl is missing"),
        (without(".sig", ".pub"), "not signed"),
        (whole + pack([(EVENTS, b"")]), "after its end"),
        (whole[:-1], "cut short"),
        (b"", "cut short"),
        (b"just some text", "no tar.zst"),
    ]:
        exported.write_bytes(data)
        assert finding in verify(holdfast, exported, expect=1).stderr

    exported.write_bytes(pack(reversed(files.items())))
    verify(holdfast, exported)


def test_another_key_does_not_pass_and_openssl_may_make_one(holdfast, exported):
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", "other.key"],
                   cwd=holdfast.folder, check=True)
    command(holdfast, "export", "--signing-key", "other.key", "--out", "other.tar.zst")
    assert "not one that was given" in verify(holdfast, "other.tar.zst", expect=1).stderr
    assert manifest_of(holdfast.folder / "other.tar.zst")["spool"]["unsigned_events"] == 100


def test_the_configured_key_must_have_signed_the_spool_last(holdfast, exported):
    holdfast.run("keygen", "--sign", "next.key")
    holdfast.configure(spool={"retain": "30d", "signing_key": "next.key"},
                       inputs=[log_input(holdfast)])
    assert "nothing in the spool is signed" in command(
        holdfast, "export", "--out", "early.tar.zst", expect=1).stderr
    holdfast.once()
    command(holdfast, "export", "--out", "next.tar.zst")


def test_a_large_export_comes_in_parts(holdfast):
    lines = [f"{number} " + "x" * 5000 for number in range(4000)]
    archive(holdfast, log_input(holdfast, lines))
    assert "not signed" in command(holdfast, "export", "--out", "all.tar.zst").stderr
    assert "intact: 4,000 events" in holdfast.run("verify", "all.tar.zst").stdout
    files = unpack(holdfast.folder / "all.tar.zst")
    parts = [json_lines(files[name]) for name in sorted(files) if name.endswith(".jsonl")]
    assert len(parts) == 2 and messages(parts[0] + parts[1]) == lines


def test_damage_is_stated_before_and_after_a_repair(holdfast):
    draw = random.Random(1)
    lines = [f"{number} {draw.getrandbits(64)}" for number in range(60000)]
    archive(holdfast, log_input(holdfast, lines))
    block = damage_events(segments(holdfast.spool)[0])

    assert "damaged" in command(holdfast, "cat", expect=1).stderr
    command(holdfast, "export", "--out", "before.tar.zst", expect=1)
    before = manifest_of(holdfast.folder / "before.tar.zst")
    assert "was damaged" in holdfast.run("verify", "before.tar.zst", expect=1).stderr
    [lost] = before["unreadable"]
    assert (lost["first_seq"], lost["last_seq"]) == (block.first_seq, block.last_seq)
    assert before["events"] + lost["last_seq"] - lost["first_seq"] + 1 == len(lines)

    command(holdfast, "repair", expect=None)
    command(holdfast, "export", "--out", "after.tar.zst")
    [gap] = manifest_of(holdfast.folder / "after.tar.zst")["gaps"]
    after = manifest_of(holdfast.folder / "after.tar.zst")
    assert (gap["first_seq"], after["lost"], after["complete"]) == (block.first_seq, [lost], [])
    holdfast.run("verify", "after.tar.zst")
    assert "lost events" in holdfast.run("verify", "--strict", "after.tar.zst", expect=1).stdout
    count = ("cat", "--archive", "after.tar.zst", "--count")
    partial = holdfast.run(*count, expect=1)
    assert f"events {block.first_seq} to {block.last_seq} were lost" in partial.stderr
    assert int(partial.stdout) == after["events"]
    rest = holdfast.run(*count, "--from-seq", str(block.last_seq + 1))
    assert int(rest.stdout) == len(lines) - block.last_seq


def test_an_archive_states_for_which_times_it_is_complete(holdfast):
    old, new = ["2026-03-02T00:00:00.000Z", "2026-03-05T00:00:00.000Z"], "2026-03-20T00:00:00.000Z"
    spool = {"retain": "1s", "classes": {"audit": {"priority": 1, "retain": "30d"}}}
    audit = dated_input(holdfast, old, "audit", **{"class": "audit"})
    holdfast.configure(spool=spool, inputs=[dated_input(holdfast, old), audit])
    agent = holdfast.start()
    wait_until(lambda: holdfast.status()["spool"]["first_seq"] == 3, "the events to expire")
    agent.stop()
    archive(holdfast, dated_input(holdfast, [new]), audit, classes=spool["classes"])

    def export(*selection):
        path = holdfast.folder / f"{len(list(holdfast.folder.glob('*.zst')))}.tar.zst"
        printed = command(holdfast, "export", *selection, "--out", path).stdout
        verdict = holdfast.run("verify", path).stdout
        assert printed.split("\n", 1)[1] in verdict
        return manifest_of(path), verdict

    manifest, verdict = export("--since", "2026-03-01", "--until", "2026-04-01")
    assert manifest["deleted"] == [{"class": "default", "first_seq": 1, "last_seq": 2,
                                    "earliest": old[0], "latest": old[1]}]
    assert [tuple(period.values()) for period in manifest["complete"]] == [
        ("default", "2026-03-01T00:00:00.000Z", old[0]),
        ("default", "2026-03-05T00:00:00.000000001Z", "2026-04-01T00:00:00.000Z"),
        ("audit", "2026-03-01T00:00:00.000Z", "2026-04-01T00:00:00.000Z")]
    assert (manifest["events"], manifest["filtered_by"]) == (3, [])

    _, verdict = export("--since", "2026-03-03", "--until", "2026-03-04", "--class", "default")
    assert f"complete for no time.\nDeleted: events 1 to 2, from {old[0]} to {old[1]}" in verdict

    manifest, verdict = export("--since", "2026-03-10", "--grep", "nothing")
    assert (manifest["deleted"], manifest["filtered_by"]) == ([], ["grep"])
    assert manifest["complete"][0]["until"] == manifest["created_at"]
    assert "Complete but for the filters" in verdict


def test_export_holds_the_spool_against_a_head(holdfast, exported):
    shutil.copytree(holdfast.spool, holdfast.folder / "backup")
    archive(holdfast, log_input(holdfast, ["later"]), signing_key="sign.key")
    (holdfast.folder / "head.json").write_text(json.dumps(holdfast.status()))
    command(holdfast, "export", "--head", "head.json", "--out", "whole.tar.zst")
    assert manifest_of(holdfast.folder / "whole.tar.zst")["spool"]["heads_matched"] == 1

    shutil.rmtree(holdfast.spool)
    (holdfast.folder / "backup").rename(holdfast.spool)
    command(holdfast, "export", "--head", "head.json", "--out", "cut.tar.zst", expect=1)
    assert "was cut off" in verify(holdfast, "cut.tar.zst", expect=1).stderr
    assert manifest_of(holdfast.folder / "cut.tar.zst")["complete"] == []


def test_a_head_of_an_earlier_key_needs_that_key(holdfast, exported):
    (holdfast.folder / "head.json").write_text(json.dumps(holdfast.status()))
    holdfast.run("keygen", "--sign", "next.key")
    archive(holdfast, log_input(holdfast, ["later"]), signing_key="next.key")
    assert "not signed by a given key" in command(
        holdfast, "export", "--head", "head.json", "--out", "a.tar.zst", expect=1).stderr
    command(holdfast, "export", "--head", "head.json", "--public-key", "sign.key.pub",
            "--public-key", "next.key.pub", "--out", "b.tar.zst")
    assert manifest_of(holdfast.folder / "b.tar.zst")["spool"]["heads_matched"] == 1


def traced_export(holdfast, *arguments):
    return subprocess.run(
        ["strace", "-y", "-e", "trace=read,pread64", BINARY, "export", "-c", holdfast.config,
         *arguments, "--out", "x.tar.zst"],
        cwd=holdfast.folder, capture_output=True, text=True, env={"ASAN_OPTIONS": "detect_leaks=0"})


def test_export_passes_over_signed_segments_of_earlier_runs(holdfast):
    holdfast.run("keygen", "--sign", "sign.key")
    for day in range(1, 9):
        line = json.dumps({"@timestamp": f"2026-03-{day:02}T00:00:00Z", "message": "a"})
        archive(holdfast, {**dated_input(holdfast, []), **log_input(holdfast, [line])},
                signing_key="sign.key")
    (holdfast.folder / "head.json").write_text(json.dumps(holdfast.status()))
    trace = traced_export(holdfast, "--since", "2026-03-08", "--head", "head.json")
    assert "Wrote 1 event" in trace.stdout and trace.returncode == 0
    merged = [*holdfast.spool.glob("*-default.blocks")]
    assert merged and not any(path.name in trace.stderr for path in merged)


@pytest.mark.parametrize("spool, selection, events, most_read", [
    ({}, ["--since", "2026-03-03", "--until", "2026-03-04"], 350, 2),
    ({"signing_key": "sign.key"}, ["--since", "2026-03-03", "--until", "2026-03-04"], 350, 2),
    ({"signing_key": "sign.key"}, ["--class", "default"], 0, 0),
])
def test_export_reads_only_the_segments_that_it_needs(holdfast, spool, selection, events,
                                                      most_read):
    holdfast.run("keygen", "--sign", "sign.key")
    lines = [json.dumps({"@timestamp": f"2026-03-{day:02}T00:00:00Z",
                         "message": random.randbytes(1000).hex()})
             for day in range(1, 13) for _ in range(350)]
    source = {**dated_input(holdfast, []), **log_input(holdfast, lines), "class": "old"}
    archive(holdfast, source, **spool, max_size="16MiB",
            classes={"old": {"priority": 1, "retain": "30d", "max_size": "6MiB"}})
    trace = traced_export(holdfast, *selection)
    assert f"Wrote {events} event" in trace.stdout and trace.returncode == 0
    closed = sorted(holdfast.spool.glob("*-old.blocks"))[:-1]
    assert len(closed) > most_read  # how many there are depends on when the commits came
    assert sum(path.name in trace.stderr for path in closed) <= most_read


def test_an_archive_of_format_1_is_read_back(holdfast):
    path = ROOT / "test/fixtures/format-1/export.tar.zst"
    assert "does not say for which times" in holdfast.run("verify", path).stdout
    assert holdfast.run("cat", "--archive", path).stdout.encode() == unpack(path)[EVENTS]


def test_an_export_that_cannot_be_written_leaves_nothing(holdfast, exported):
    failed = command(holdfast, "export", "--out", "big.tar.zst", expect=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)))
    assert "export to big.tar.zst: write: File too large" in failed.stderr
    assert not list(holdfast.folder.glob("big*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_export_leaves_nothing(holdfast, number):
    if has_sanitizer(["tsan"]):
        pytest.skip("ThreadSanitizer runs signal handlers late")
    archive(holdfast, log_input(holdfast, ["secret"]))
    result = subprocess.run(
        ["strace", "-e", f"inject=fsync:signal={number.name}", "-e", "trace=fsync", BINARY,
         "export", "--spool", "spool", "--out", "x.tar.zst"], cwd=holdfast.folder, timeout=100,
        capture_output=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert result.returncode == -number, result.stderr
    assert not list(holdfast.folder.glob("x.tar*"))


def test_an_encrypted_spool_needs_the_flag_and_the_key(holdfast):
    holdfast.run("keygen", "--encrypt", "data.key")
    archive(holdfast, log_input(holdfast, ["secret"]), encryption_keys=["data.key"])
    assert "--decrypt" in command(holdfast, "export", "--out", "x.tar.zst", expect=2).stderr
    keyless = holdfast.run("export", "--spool", holdfast.spool, "--decrypt", "--out", "x.tar.zst",
                           expect=1)
    assert "encryption_keys; give -c" in keyless.stderr
    for words in (["cat"], ["hold", "add", "--reason", "inquiry"]):
        assert "give -c" in holdfast.run(*words, "--spool", holdfast.spool, expect=1).stderr
    assert not list(holdfast.folder.glob("x.tar*"))
    assert "encrypted" in holdfast.run("status", "--spool", holdfast.spool).stdout

    command(holdfast, "export", "--decrypt", "--out", "x.tar.zst")
    assert messages(json_lines(unpack(holdfast.folder / "x.tar.zst")[EVENTS])) == ["secret"]

    (holdfast.folder / "data.key").unlink()
    for words in ("audit", "status", "verify", "retention", "hold list", "cursor list"):
        command(holdfast, *words.split())


def test_keys_are_private_and_never_overwritten(holdfast):
    holdfast.run("keygen", expect=2)
    holdfast.run("keygen", "--sign", "sign.key", "--encrypt", "data.key")
    keys = {path: path.read_bytes() for path in holdfast.folder.glob("*.key")}
    assert [stat.S_IMODE(path.stat().st_mode) for path in keys] == [0o600, 0o600]
    for flag, name in (("--sign", "sign.key"), ("--encrypt", "data.key")):
        assert "never overwritten" in holdfast.run("keygen", flag, name, expect=1).stderr
    assert {path: path.read_bytes() for path in keys} == keys

    (holdfast.folder / "sign.key").chmod(0o644)
    holdfast.configure(spool={"retain": "1d", "signing_key": "sign.key"},
                       inputs=[log_input(holdfast)])
    assert "every user can read the key sign.key" in holdfast.once().stderr
