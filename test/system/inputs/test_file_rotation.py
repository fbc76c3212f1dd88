"""A log's position follows its content through whatever rotation does to it."""
import errno
import gzip
import os
import shutil
import subprocess
import time

import pytest

from harness.holdfast import append, messages, numbered
from harness.tailing import BANNER, Tailing, add_bytes, compress, open_paths, rotate, write
from harness.waiting import wait_until

either_glob = pytest.mark.parametrize("pattern", ["app.log*", "app.log"])


@pytest.fixture
def logs(holdfast):
    return Tailing(holdfast)


@pytest.mark.parametrize("pattern, older, newer", [
    ("app.log*", "app.log.2", "app.log.1"), ("app.log", "app.log.2", "app.log.1"),
    ("app.log*", "app.log.1", "app.log.2"), ("*.log", "app-2026-01-01.log", "app-2026-01-02.log"),
    ("**", "old/app.log.2", "old/app.log.1")])
def test_renamed_twice_while_down(logs, pattern, older, newer):
    logs.configure(pattern, buffer_size=100)
    (logs.folder / "old").mkdir()
    append(logs.live, numbered(0, 10))
    logs.finish()
    append(logs.live, numbered(10, 100))
    logs.live.rename(logs.folder / older)
    append(logs.folder / newer, numbered(100, 200))
    os.utime(logs.folder / newer, (time.time() + 1,) * 2)
    append(logs.live, numbered(200, 300))
    assert logs.finish() == numbered(0, 300)


def test_renamed_to_any_name_in_its_folder_while_down(logs):
    logs.configure("*.log")
    append(logs.live, ["read"])
    append(logs.folder / "notes.txt", ["never matched"])
    logs.finish()
    append(logs.live, ["unread"])
    moved = logs.live.rename(logs.folder / "saved.old")
    append(logs.live, ["new"])
    logs.finish()
    append(moved, ["late"])
    assert logs.finish() == ["read", "unread", "new", "late"]


@pytest.mark.parametrize("first, middle", [(None, 100), (None, 946684800), (3600, None)])
@pytest.mark.parametrize("keeps_oldest", [True, False])
def test_no_file_is_skipped_for_its_time(logs, first, middle, keeps_oldest):
    logs.configure("app.log")
    append(logs.rotated(".1"), ["from before"])
    append(logs.live, numbered(0, 100))
    if first:
        os.utime(logs.live, (time.time() + first,) * 2)
    logs.finish()
    for start in (100, 200, 300):
        rotate(logs.live)
        append(logs.live, numbered(start, start + 100))
    for ending in (".1", ".2") if middle else ():
        os.utime(logs.rotated(ending), (middle, middle))
    os.utime(logs.rotated(".4"), (time.time() + 7200,) * 2)
    if not keeps_oldest:
        logs.rotated(".3").unlink()
    assert logs.finish() == numbered(0, 400)


@pytest.mark.parametrize("settings, first", [({}, 0), ({"tail_files": True}, 10)])
def test_where_a_log_starts_is_saved_at_once(logs, holdfast, settings, first):
    logs.configure("app.log", spool={"flush_interval": "1h"}, **settings)
    append(logs.live, numbered(0, 10))
    for start in range(10, 50, 10):
        agent = holdfast.start()
        wait_until(lambda: any(holdfast.spool.glob("*.seg")), "the first commit")
        append(logs.live, numbered(start, start + 10))
        rotate(logs.live)
        agent.kill()
    assert logs.finish() == numbered(first, 50)


def test_a_log_that_came_and_went_since_the_first_start(logs):
    logs.configure("app.log")
    append(logs.rotated(".1"), ["from before"])
    logs.finish()
    for line in numbered(0, 3):
        append(logs.live, [line])
        rotate(logs.live)
    assert logs.finish() == numbered(0, 3)


def test_a_log_that_began_while_down_is_followed_after_an_edit_of_paths(logs):
    logs.configure("*.log")
    logs.finish()
    append(logs.rotated(".1"), ["rotated"])
    append(logs.folder / "other.txt.1", ["from before"])
    logs.configure("*.log", "*.txt")
    assert logs.finish() == ["rotated"]


@pytest.mark.parametrize("lines", [["backup started", "backup ok"], BANNER])
def test_every_run_of_a_job_that_always_says_the_same_is_sent(logs, lines):
    logs.configure("app.log")
    write(logs.live, lines)
    logs.finish()
    for _ in range(3):
        rotate(logs.live)
        write(logs.live, lines)
    assert logs.finish() == lines * 4


def test_copies_that_keep_the_extension(logs):
    logs.configure("*.log")
    append(logs.live, numbered(0, 50))
    for count in (1, 2, 3):
        logs.finish()
        for number in range(count - 1, 0, -1):
            (logs.folder / f"app.{number}.log").rename(logs.folder / f"app.{number + 1}.log")
        shutil.copy(logs.live, logs.folder / "app.1.log")
        write(logs.live, numbered(count * 50, count * 50 + 50))
    assert logs.finish() == numbered(0, 200)


def test_a_rotation_out_of_sight_while_down_gets_a_warning(logs, holdfast):
    append(logs.live, numbered(0, 500))
    logs.finish()
    logs.live.rename(holdfast.folder / "elsewhere")
    append(logs.live, ["new"])
    assert "no copy was found" in holdfast.once().stderr


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("opening, count, ending", [
    ([], 50, ".1"), ([], 3, ".1.gz"), (BANNER[:20], 3, "-20260102.gz"), (BANNER[:20], 3, "")])
def test_hundreds_of_logs_are_copied_to_another_folder(logs, holdfast, opening, count, ending,
                                                       is_running):
    def lines(path, start):
        return [f"{path.name} {line}" for line in numbered(start, start + count)]
    logs.configure("**/*.log*")
    (logs.folder / "old").mkdir()
    paths = [logs.folder / f"app{number}.log" for number in range(300)]
    for path in paths:
        append(path, opening + lines(path, 0))
    logs.finish()
    agent = holdfast.start() if is_running else None
    for path in paths:
        append(path, lines(path, count))
        pack = gzip.compress if ending.endswith(".gz") else bytes
        (logs.folder / "old" / f"{path.name}{ending}").write_bytes(pack(path.read_bytes()))
        write(path, opening + lines(path, 2 * count))
    expected = [line for path in paths for start in range(3) for line in lines(path, start * count)]
    if agent:
        logs.wait_for(expected)
        agent.stop()
    assert sorted(logs.finish()) == sorted(expected + opening * 2 * len(paths))


def test_a_copy_that_lacks_the_latest_lines_is_known_after_a_restart(logs, holdfast):
    agent = holdfast.start()
    logs.add(logs.live, numbered(0, 500))
    shutil.copy(logs.live, logs.rotated(".1"))
    logs.wait_until_seen(logs.rotated(".1"))
    for line in numbered(500, 520):
        logs.add(logs.live, [line])
    agent.kill()
    write(logs.live, ["new"])
    assert logs.finish() == numbered(0, 520) + ["new"]


def test_a_power_cut_that_takes_the_end_of_a_log_repeats_little(logs, holdfast):
    agent = holdfast.start()
    logs.add(logs.live, numbered(0, 1000))
    logs.add(logs.live, numbered(1000, 1010))
    agent.kill()
    write(logs.live, numbered(0, 1002) + ["after the boot"] * 20)
    assert logs.finish() == numbered(0, 1010) + numbered(1000, 1002) + ["after the boot"] * 20


def test_rotated_files_from_before_are_not_read_unless_they_match(logs):
    logs.configure("app.log")
    append(logs.live, numbered(0, 5))
    append(logs.rotated(".1"), ["old"])
    logs.finish()
    compress(logs.rotated(".1"), logs.rotated(".2.gz"))
    os.utime(logs.rotated(".2.gz"), (1e9, 1e9))
    logs.live.rename(logs.rotated(".1"))
    append(logs.live, numbered(5, 10))
    assert logs.finish() == numbered(0, 10)


@either_glob
@pytest.mark.parametrize("count", [3, 500])
def test_copied_truncated_and_grown_past_the_offset(logs, pattern, count):
    logs.configure(pattern)
    append(logs.live, numbered(0, count))
    logs.finish()
    append(logs.live, numbered(count, 600))
    shutil.copy(logs.live, logs.rotated(".1"))
    write(logs.live, numbered(600, 2000))
    assert logs.finish() == numbered(0, 2000)


def test_a_copy_that_is_seen_before_the_truncation_is_not_a_new_log(logs, holdfast):
    agent = holdfast.start()
    logs.add(logs.live, numbered(0, 500))
    shutil.copy(logs.live, logs.rotated(".1"))
    wait_until(lambda: len(logs.status()["files"]) == 2, "the copy to be seen")
    logs.add(logs.live, ["written after the copy"])
    write(logs.live, ["new"])
    logs.wait_for(["new"])
    agent.stop()
    assert logs.finish() == numbered(0, 500) + ["written after the copy", "new"]


@pytest.mark.parametrize("unread, new", [
    ("half a line", []), ("half a line", ["new"]), ("", ["new"])])
def test_a_copy_that_one_scan_misses_still_goes_first(logs, holdfast, fail_nth, unread, new):
    """As when it is renamed between the listing of its folder and the look at it."""
    logs.configure("app.log")
    add_bytes(logs.live, b"first\n" + unread[:4].encode())
    agent = holdfast.start(env={**fail_nth, "FAIL_FOLDER": str(logs.rotated(".1")),
                                "FAIL_NTH": f"stat 1 {errno.ENOENT}"})
    logs.wait_for(["first"])
    old = ["first", *filter(None, [unread]), "last"]
    with agent.frozen():
        write(logs.rotated(".1"), old)
        write(logs.live, new)
    logs.wait_for(["last", *new])
    assert "fault injected" in agent.log
    assert messages(logs.sent()) == old + new


@pytest.mark.parametrize("opening", [[], BANNER])
def test_same_inode_with_new_content_of_the_same_size(logs, opening):
    write(logs.live, opening + numbered(100, 200))
    before = logs.live.stat()
    logs.finish()
    write(logs.live, opening + numbered(200, 300))
    os.utime(logs.live, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert logs.finish() == opening + numbered(100, 200) + opening + numbered(200, 300)


def test_new_inodes_with_the_same_content(logs):
    logs.configure("*.log")
    for name in ("a", "b"):
        write(logs.folder / f"{name}.log", ["same"])
    logs.finish()
    moved = logs.folder.rename(logs.folder.with_name("before"))
    shutil.copytree(moved, logs.folder)
    append(logs.folder / "b.log", ["more"])
    assert logs.finish() == ["same", "same", "more"]


def test_a_tiny_file_keeps_its_identity_as_it_grows(logs, holdfast):
    agent = holdfast.start()
    logs.add(logs.live, ["twenty bytes in all"])
    agent.stop()
    append(logs.live, numbered(0, 10))
    logs.finish()
    logs.live.rename(logs.rotated(".1"))
    append(logs.rotated(".1"), numbered(10, 1000))
    assert logs.finish() == ["twenty bytes in all"] + numbered(0, 1000)


def test_two_live_files_with_one_banner(logs, holdfast):
    logs.configure("*.log")
    first, second = logs.folder / "a.log", logs.folder / "b.log"
    agent = holdfast.start()
    logs.add(first, BANNER)
    append(second, BANNER)
    wait_until(lambda: len(logs.status()["files"]) == 2, "the second file to be seen")
    logs.add(first, ["a"])
    logs.add(second, ["b"])
    agent.stop()
    logs.finish()
    for path in (first, second):
        assert [event["message"] for event in holdfast.stored()
                if event["log"]["file"]["path"] == str(path)] == BANNER + [path.stem]


@pytest.mark.parametrize("lines", [["done"], BANNER])
def test_a_new_log_is_not_taken_for_a_deleted_one_with_the_same_words(logs, lines):
    logs.configure("*.log")
    write(logs.folder / "job-1.log", lines)
    logs.finish()
    write(logs.folder / "job-2.log", lines)
    (logs.folder / "job-1.log").unlink()
    assert logs.finish() == lines * 2


@pytest.mark.parametrize("patterns", [["current"], ["current", "real/*"]])
def test_the_target_of_a_link_rotates(logs, holdfast, patterns):
    logs.configure(*patterns)
    (logs.folder / "real").mkdir()
    target = logs.folder / "real" / "0.log"
    (logs.folder / "current").symlink_to("real/0.log")
    agent = holdfast.start()
    logs.add(target, numbered(0, 10))
    append(target, numbered(10, 20))
    target.rename(f"{target}.20260102-030405")
    logs.add(target, numbered(20, 30))
    agent.stop()
    append(target, numbered(30, 40))
    (logs.folder / "current").unlink()
    (logs.folder / "current").symlink_to("real/1.log")
    append(logs.folder / "current", numbered(40, 50))
    assert sorted(logs.finish()) == sorted(numbered(0, 50))


def test_a_stop_takes_the_last_of_a_deleted_file(logs, holdfast):
    agent = holdfast.start()
    with open(logs.live, "ab", buffering=0) as writer:
        writer.write(b"first\n")
        logs.wait_for(["first"])
        with agent.frozen():
            logs.live.unlink()
            writer.write(b"last\nhalf")
        agent.stop()
    assert logs.finish() == ["first", "last", "half"]


def test_fast_rotation_beside_a_quiet_file_while_the_spool_is_full(logs, holdfast, tcp):
    tcp.stop()
    logs.configure("*.log", spool={"max_size": "4MiB", "retain": 0}, output=tcp.output())
    agent = holdfast.start()
    busy = [f"{number} {os.urandom(5000).hex()}" for number in range(1200)]
    for start in range(0, len(busy), 100):
        append(logs.live, busy[start:start + 100])
        wait_until(lambda: str(logs.live) in open_paths(agent), "the file to be opened")
        logs.live.unlink()
    append(logs.folder / "quiet.log", ["quiet"])
    wait_until(lambda: str(logs.folder / "quiet.log") in open_paths(agent), "the quiet file")
    tcp.start()
    tcp.wait_for(len(busy) + 1)
    assert [line for line in tcp.messages if line != "quiet"] == busy
    assert tcp.messages.index("quiet") < len(busy) - 100
    wait_until(lambda: not any("app.log" in path for path in open_paths(agent)),
               "the deleted files to be closed")


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("pattern, directives", [
    ("app.log*", "create"),
    ("app.log*", "copytruncate"),
    ("app.log*", "create\ncompress"),
    ("app.log*", "create\ncompress\ndelaycompress"),
    ("app.log*", "copytruncate\ncompress"),
    ("app.log", "create\ncompress\ndelaycompress"),
    ("app.log", "copytruncate\ncompress"),
])
def test_logrotate(logs, holdfast, pattern, directives, is_running):
    logs.configure(pattern)
    rules = holdfast.folder / "logrotate.conf"
    rules.write_text(f"{logs.live} {{\nrotate 9\n{directives}\n}}\n")
    rules.chmod(0o644)
    logs.folder.chmod(0o755)
    agent = holdfast.start()
    logs.add(logs.live, numbered(0, 200))
    if not is_running:
        agent.stop()
    for start in range(200, 1000, 200):
        append(logs.live, numbered(start, start + 200))
        subprocess.run([shutil.which("logrotate", path="/usr/sbin:/sbin"), "--force", "--state",
                        holdfast.folder / "logrotate.state", rules], check=True)
    append(logs.live, ["line 1000"])
    if is_running:
        logs.wait_for(["line 1000"])
        agent.stop()
        assert sorted(logs.finish()) == sorted(numbered(0, 1001))
    else:
        assert logs.finish() == numbered(0, 1001)


@pytest.mark.parametrize("follow, between", [(True, ["between"]), (False, [])])
def test_follow_rotated_decides_on_a_file_that_came_and_went(logs, follow, between):
    logs.configure("app.log", follow_rotated=follow)
    append(logs.live, ["first"])
    logs.finish()
    logs.live.rename(logs.rotated(".2"))
    append(logs.rotated(".1"), ["between"])
    append(logs.live, ["new"])
    assert logs.finish() == ["first", *between, "new"]


@pytest.mark.parametrize("follow", [True, False])
def test_follow_rotated_and_the_unread_end_of_a_renamed_file(logs, follow):
    logs.configure("app.log", follow_rotated=follow)
    append(logs.live, ["read"])
    logs.finish()
    append(logs.live, ["unread"])
    logs.live.rename(logs.rotated(".1"))
    append(logs.live, ["new"])
    assert logs.finish() == (["read", "unread", "new"] if follow else ["read", "new"])


@either_glob
@pytest.mark.parametrize("closes", [True, False])
def test_close_on_rename_frees_the_file_and_loses_nothing(logs, holdfast, pattern, closes):
    logs.configure(pattern, close={"on_state_change": {"renamed": closes}})
    agent = holdfast.start()
    logs.add(logs.live, ["read"])
    append(logs.live, ["last"])
    moved = logs.live.rename(logs.rotated(".1"))
    logs.add(logs.live, ["new"])
    logs.add(logs.live, ["newer"])
    wait_until(lambda: (str(moved) in open_paths(agent)) != closes, "the setting to show")
    assert str(logs.live) in open_paths(agent)
    logs.add(moved, ["late"])
    agent.stop()
    assert logs.finish() == ["read", "last", "new", "newer", "late"]
