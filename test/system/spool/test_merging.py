"""Each start opens a segment. Those that are kept are merged, and the chain stays whole."""
import errno
import fcntl
import itertools
import shutil

import pytest

from harness.admin import command, log_input
from harness.disks import allocated, segments
from harness.holdfast import append, json_lines, messages, numbered


@pytest.fixture
def cron(holdfast, http):
    """Runs the agent once for each line, signed and with a period."""
    holdfast.run("keygen", "--sign", "sign.key")
    holdfast.configure(spool={"retain": "7d", "signing_key": "sign.key"},
                       inputs=[log_input(holdfast, [])], outputs=[http.output()])

    def run(lines):
        for line in lines:
            append(holdfast.folder / "app.log", [line])
            holdfast.once()
    return run


def merged(holdfast):
    return sorted(holdfast.spool.glob("*-default.blocks"))


def assert_whole(holdfast, lines):
    assert messages(holdfast.stored()) == lines
    assert holdfast.status()["gaps"] == []
    assert "OK" in command(holdfast, "verify", "--public-key", "sign.key.pub").stdout


def test_a_run_costs_less_than_a_page(holdfast, http, cron):
    cron(numbered(0, 12))
    before = allocated(holdfast.spool)
    cron(numbered(12, 48))
    assert allocated(holdfast.spool) - before < 36 * 4096
    assert_whole(holdfast, numbered(0, 48))
    command(holdfast, "replay", "--output", "out")
    holdfast.once()
    assert http.messages == numbered(0, 48) * 2


def test_nothing_is_merged_under_a_reader(holdfast, cron):
    cron(numbered(0, 1))
    with open(holdfast.spool / "newest") as marker:
        fcntl.flock(marker, fcntl.LOCK_SH)
        cron(numbered(1, 9))
        assert len(segments(holdfast.spool)) == 9
    cron(numbered(9, 10))
    assert len(segments(holdfast.spool)) < 4
    assert_whole(holdfast, numbered(0, 10))


def test_a_lost_catalog_is_made_again(holdfast, cron):
    cron(numbered(0, 9))
    assert merged(holdfast)
    (holdfast.spool / "catalog").unlink()
    assert "`catalog` is damaged or missing" in command(holdfast, "verify", expect=1).stdout
    command(holdfast, "repair")
    cron(numbered(9, 10))
    assert_whole(holdfast, numbered(0, 10))


def test_damage_to_a_merged_file_costs_one_run(holdfast, cron):
    cron(numbered(0, 9))
    [path] = merged(holdfast)
    path.write_bytes(bytes(20) + path.read_bytes()[20:])
    command(holdfast, "verify", expect=1)
    command(holdfast, "repair")
    assert messages(holdfast.stored("--from-seq", 2, "--to-seq", 9)) == numbered(1, 9)
    assert [(gap["first_seq"], gap["count"]) for gap in holdfast.status()["gaps"]] == [(1, 1)]


@pytest.mark.parametrize("runs", [2, 9])
def test_merged_files_outlive_every_other_segment(holdfast, cron, runs):
    cron(numbered(0, runs))
    for path in segments(holdfast.spool):
        path.unlink()
    kept = messages(json_lines(command(holdfast, "cat", expect=1).stdout))
    assert kept == numbered(0, len(kept)) and bool(kept) == (runs == 9)
    holdfast.once()
    command(holdfast, "repair")
    assert messages(holdfast.stored())[:len(kept)] == kept
    command(holdfast, "verify")


def test_a_class_known_only_from_its_files_keeps_them(holdfast, http):
    holdfast.configure(spool={"classes": {"audit": {"priority": 2, "retain": "2557d"}}},
                       inputs=[log_input(holdfast, ["kept"], **{"class": "audit"})],
                       outputs=[http.output()])
    holdfast.once()
    for path in segments(holdfast.spool):
        path.unlink()
    holdfast.configure(inputs=[log_input(holdfast, name="other")], outputs=[http.output()])
    holdfast.once()
    [audit] = [each for each in holdfast.status()["spool"]["classes"] if each["name"] == "audit"]
    assert audit["retain_ms"] > 2557 * 86400_000 and audit["first_seq"] == 1


@pytest.mark.parametrize("kind, failure", [("sync", 0), ("write", 0), ("space", errno.ENOSPC)])
def test_each_step_of_a_merge_may_fail(holdfast, cron, fail_nth, kind, failure):
    cron(numbered(0, 5))
    assert not merged(holdfast)
    start = shutil.copytree(holdfast.spool, holdfast.folder / "start")
    append(holdfast.folder / "app.log", numbered(5, 6))
    for n in itertools.count(1):
        shutil.rmtree(holdfast.spool)
        shutil.copytree(start, holdfast.spool)
        result = holdfast.once(env={**fail_nth, "FAIL_NTH": f"{kind} {n} {failure}"}, expect=None)
        if "fault injected" not in result.stderr:
            break
        holdfast.once()
        assert_whole(holdfast, numbered(0, 6))
        assert len(merged(holdfast)) <= 1
    assert n > 2 and merged(holdfast)
