"""A log that is replaced by a copy of itself gives only its new lines."""
import os
import shutil
import subprocess

import pytest

from harness.holdfast import append, numbered
from harness.tailing import Tailing, add_bytes, write


@pytest.fixture
def logs(holdfast):
    return Tailing(holdfast)


def replace_by_rename(name):
    def replace(path, lines):
        write(path.with_name(name), lines)
        path.with_name(name).rename(path)
    return replace


def replace_by_unlink(path, lines):
    path.unlink()
    write(path, lines)


@pytest.mark.parametrize("count", [10, 500])
@pytest.mark.parametrize("replace", [
    replace_by_rename(".app.log.Xq3bZr"), replace_by_rename("app.log.tmp"), replace_by_unlink,
    write])
def test_a_log_that_is_replaced_by_a_longer_copy(logs, holdfast, replace, count):
    logs.configure("*.log*")
    agent = holdfast.start()
    logs.add(logs.live, numbered(0, count))
    for times in (2, 3, 4):
        replace(logs.live, numbered(0, count * times))
        logs.wait_until_seen(logs.live)
    logs.wait_for(numbered(0, count * 4))
    agent.stop()
    replace(logs.live, numbered(0, count * 5))
    assert logs.finish() == numbered(0, count * 5)


@pytest.mark.parametrize("count", [10, 500])
@pytest.mark.parametrize("ending", ["~", ".bak"])
def test_a_longer_copy_goes_on_from_a_log_that_is_kept_as_a_backup(logs, holdfast, ending, count):
    def replace(times):
        logs.live.rename(logs.rotated(ending))
        write(logs.live, numbered(0, count * times))
    agent = holdfast.start()
    logs.add(logs.live, numbered(0, count))
    for times in (2, 3):
        with agent.frozen():
            replace(times)
        logs.wait_for(numbered(0, count * times))
    agent.stop()
    replace(4)
    assert logs.finish() == numbered(0, count * 4)


@pytest.mark.parametrize("name", ["app.log.tmp", ".app.log.xq3bzr"])
def test_a_longer_copy_that_is_seen_while_it_is_written(logs, holdfast, name):
    logs.configure("*.log*", logging={"level": "debug"})
    agent = holdfast.start()
    logs.add(logs.live, numbered(0, 500))
    append(logs.folder / name, numbered(0, 600))
    logs.wait_until_seen(logs.folder / name)
    (logs.folder / name).rename(logs.live)
    logs.wait_for(["line 599"])
    write(logs.live, numbered(0, 20))
    agent.wait_for_log("app.log holds something else now")
    logs.add(logs.live, numbered(20, 700))
    agent.stop()
    assert logs.finish() == numbered(0, 700)


def test_a_short_log_that_is_made_anew_with_the_same_words_is_sent_again(logs):
    for _ in range(2):
        logs.live.unlink(missing_ok=True)
        write(logs.live, ["backup done"])
        if subprocess.check_output(["stat", "--format=%W", logs.live]) == b"0\n":
            pytest.skip("this file system keeps no birth times")
        stored = logs.finish()
    assert stored == ["backup done"] * 2


def copy_and_truncate(logs, ending):
    shutil.copy(logs.live, logs.rotated(ending))
    os.truncate(logs.live, 0)


@pytest.mark.parametrize("count", [10, 500])
def test_a_file_that_is_replaced_before_it_is_seen_stays_a_copy(logs, holdfast, count):
    """Also once its replacement has been rotated out of the way."""
    agent = holdfast.start()
    logs.add(logs.live, ["first"])
    with agent.frozen():
        copy_and_truncate(logs, ".2")
        append(logs.live, numbered(0, count))
        replace_by_rename("new")(logs.live, numbered(0, count + 5))
    logs.wait_for(numbered(0, count + 5))
    with agent.frozen():
        copy_and_truncate(logs, ".1")
    logs.add(logs.live, ["last"])
    agent.stop()
    assert logs.finish() == ["first", *numbered(0, count + 5), "last"]


@pytest.mark.parametrize("count", [10, 500])
def test_a_writer_may_go_on_with_a_file_that_was_replaced(logs, holdfast, count):
    agent = holdfast.start()
    with open(logs.live, "ab", buffering=0) as writer:
        logs.add(logs.live, numbered(0, count))
        replace_by_rename("new")(logs.live, numbered(0, count + 5))
        logs.wait_for(numbered(0, count + 5))
        writer.write(b"late\n")
    agent.stop()
    assert logs.finish() == numbered(0, count + 5) + ["late"]


def test_half_a_line_is_finished_by_the_copy_of_a_replacement(logs, holdfast):
    agent = holdfast.start()
    add_bytes(logs.live, b"first\nhal")
    logs.wait_for(["first"])
    replace_by_rename("new")(logs.live, ["first", "half", "more"])
    logs.wait_until_seen(logs.live)
    with agent.frozen():
        copy_and_truncate(logs, ".1")
        agent.process.terminate()
    agent.wait()
    assert logs.finish() == ["first", "half", "more"]


def test_a_short_log_that_is_restored_with_its_time_is_not_sent_again(logs, holdfast):
    agent = holdfast.start()
    logs.add(logs.live, ["first"])
    shutil.copy(logs.live, logs.folder / "new")
    os.utime(logs.folder / "new", (1e9, 1e9))
    (logs.folder / "new").rename(logs.live)
    logs.wait_until_read(logs.live)
    agent.stop()
    assert logs.finish() == ["first"]
