"""Logs that have been compressed with gzip."""
import gzip
import shutil
import subprocess

import pytest

from harness.holdfast import append, messages, numbered
from harness.tailing import Tailing, add_bytes, compress
from harness.waiting import wait_until


@pytest.fixture
def logs(holdfast):
    return Tailing(holdfast)


@pytest.mark.parametrize("pattern, settings", [("app.log", {}), ("app.log*", {"tail_files": True})])
def test_an_archive_that_was_passed_over_leaves_no_gap(logs, pattern, settings):
    logs.configure(pattern, **settings)
    logs.rotated(".1.gz").write_bytes(gzip.compress(b"old\n" * 1000))
    logs.finish()
    logs.rotated(".1.gz").unlink()
    assert logs.finish() == []


def test_an_archive_under_the_kubelets_temporary_name_is_not_a_log(logs):
    rotated = logs.rotated(".20260102-030405")
    append(rotated, numbered(0, 100))
    logs.finish()
    logs.rotated(".20260102-030405.tmp").write_bytes(gzip.compress(rotated.read_bytes()))
    logs.finish()
    logs.rotated(".20260102-030405.tmp").rename(f"{rotated}.gz")
    rotated.unlink()
    assert logs.finish() == numbered(0, 100)


def test_an_archive_beside_its_unread_original_is_not_sent_too(logs):
    append(logs.rotated(".1"), numbered(0, 500))
    subprocess.run(["gzip", "--keep", logs.rotated(".1")], check=True)
    logs.finish()
    logs.rotated(".1").unlink()
    assert logs.finish() == numbered(0, 500)


@pytest.mark.parametrize("pattern", ["app.log*", "app.log"])
def test_only_the_remainder_of_an_archive_is_sent(logs, holdfast, pattern):
    logs.configure(pattern)
    padded = [line.ljust(3000, ".") for line in numbered(0, 1000)]
    append(logs.live, padded)
    offset = logs.live.stat().st_size
    logs.finish()
    append(logs.live, ["remainder"])
    compress(logs.live, logs.rotated(".1.gz"))
    append(logs.live, ["new"])
    logs.finish()
    shutil.copy(logs.rotated(".1.gz"), logs.rotated(".2.gz"))
    logs.rotated(".1.gz").unlink()
    assert logs.finish() == padded + ["remainder", "new"]
    assert holdfast.stored("--grep", "remainder")[0]["log"]["offset"] == offset


@pytest.mark.parametrize("written", [1, 12, 4000])
def test_an_archive_that_is_being_written_is_waited_for(logs, holdfast, written):
    append(logs.live, numbered(0, 500))
    logs.finish()
    append(logs.live, numbered(500, 3000))
    archive = gzip.compress(logs.live.read_bytes())
    logs.live.unlink()
    add_bytes(logs.rotated(".1.gz"), archive[:written])
    agent = holdfast.start()
    logs.add(logs.live, ["new"])
    add_bytes(logs.rotated(".1.gz"), archive[written:])
    logs.wait_for(["line 2999"])
    agent.stop()
    assert [line for line in logs.finish() if line != "new"] == numbered(0, 3000)


def test_a_broken_archive_is_a_failure_after_what_it_holds(logs, holdfast):
    archive = gzip.compress("\n".join(numbered(0, 5000)).encode())
    logs.rotated(".1.gz").write_bytes(archive[:5000])
    assert "ends in the middle of its gzip data" in holdfast.once(expect=1).stderr
    stored = messages(holdfast.stored())
    assert len(stored) > 1000 and stored == numbered(0, len(stored))


def test_an_archive_is_read_after_the_last_one_was_deleted(logs, holdfast):
    """Only a few are inflated at once, and one that is gone must not keep its place among them."""
    agent = holdfast.start()
    for line in numbered(0, 3):
        (logs.folder / "new").write_bytes(gzip.compress(f"{line}\n".encode()))
        (logs.folder / "new").rename(logs.rotated(".1.gz"))
        logs.wait_for([line])
        logs.rotated(".1.gz").unlink()
        wait_until(lambda: not logs.status()["files"], "the archive to be forgotten")
    agent.stop()
    assert logs.finish() == numbered(0, 3)
