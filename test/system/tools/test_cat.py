import json
import re
import select
import subprocess
import time

import pytest

from harness.admin import (archive, command, dated_input, deaf_output, log_input, refuse_poison,
                           wait_for_output)
from harness.disks import noise, segments
from harness.holdfast import BINARY, messages, numbered
from harness.terminal import Terminal
from harness.waiting import wait_until

TIMES = ["2020-02-29T23:59:59Z", "2020-03-01T00:00:00Z", "2020-03-01T12:00:00Z",
         "2020-03-02T00:00:00Z"]


def test_times_select_from_since_up_to_until(holdfast):
    archive(holdfast, dated_input(holdfast, TIMES))

    def selected(*flags):
        return messages(holdfast.stored(*flags))
    assert selected("--since", "2020-03-01", "--until", "2 Mar 2020") == TIMES[1:3]
    assert selected("--since", "2020-03-01 14:00 +02:00") == TIMES[2:]
    assert selected("--since", "1h") == []
    assert selected("--since", "1h", "--arrival-time") == TIMES
    in_tokyo = command(holdfast, "cat", "--raw", "--until", "2020-03-01", env={"TZ": "Asia/Tokyo"})
    assert in_tokyo.stdout.split() == TIMES[:1]


def test_sequence_tag_and_pattern_all_narrow(holdfast):
    archive(holdfast, log_input(holdfast, numbered(1, 21), "web", tag="app.web"))
    archive(holdfast, log_input(holdfast, numbered(21, 31), "db", tag="sys.db"))
    assert messages(holdfast.stored("--from-seq", 19, "--to-seq", 22)) == numbered(19, 23)
    assert messages(holdfast.stored("--tag", "sys.*")) == numbered(21, 31)
    assert messages(holdfast.stored("--tag", "app.**", "--grep", "5$", "--from-seq", 6)) == [
        "line 15"]


@pytest.mark.parametrize("flags, cause", [
    (["--since", "01/03/2020"], "day and month"),
    (["--since", "2020-03-01", "--until", "2020-03-01"], "next day"),
    (["--from-seq", "ten"], "not a sequence number"),
    (["--grep", "("], "--grep"),
    (["--dead", "--pending", "out"], "exclude each other"),
])
def test_a_doubtful_selection_is_refused(holdfast, flags, cause):
    assert cause in holdfast.run("cat", "--spool", holdfast.spool, *flags, expect=2).stderr


def test_pending_is_what_one_output_is_still_owed(holdfast, tcp):
    holdfast.configure(inputs=[log_input(holdfast, numbered(0, 5))],
                       outputs=[tcp.output(), deaf_output("down")])
    holdfast.start()
    wait_for_output(holdfast, delivered=5)
    assert messages(holdfast.stored("--pending", "down")) == numbered(0, 5)
    assert "nowhere" in command(holdfast, "cat", "--pending", "nowhere", expect=1).stderr


def test_raw_bytes_reach_a_pipe_but_not_a_terminal(holdfast):
    line = b"\x1b]0;title\x07 \xc2\x9b2J \xe9\tend"
    (holdfast.folder / "app.log").write_bytes(line + b"\n")
    archive(holdfast, log_input(holdfast))
    piped = command(holdfast, "cat", "--raw").stdout
    assert piped.encode(errors="surrogateescape") == line + b"\n"

    for flags in (["--raw"], []):
        with Terminal() as terminal:
            holdfast.spawn("cat", "-c", holdfast.config, *flags, stdout=terminal.device).wait()
            shown = terminal.wait_for("\n")
        assert not set(shown) & set("\x1b\x07\x9b")
    assert json.loads(shown)["message"] == line.decode(errors="replace")


def test_a_reader_may_leave_but_a_full_disk_is_a_failure(holdfast):
    archive(holdfast, log_input(holdfast, numbered(0, 20000)))
    reading = holdfast.spawn("cat", "-c", holdfast.config, stdout=subprocess.PIPE)
    reading.process.stdout.close()
    reading.wait()
    assert reading.log == ""
    with open("/dev/full", "wb") as full:
        writing = holdfast.spawn("cat", "-c", holdfast.config, stdout=full)
        writing.wait(expect=1)
    assert "No space left" in writing.log


@pytest.mark.parametrize("words", ["cat", "status", "audit", "cursor drop out", "purge --dead"])
def test_a_mistyped_spool_is_named_and_not_made(holdfast, words):
    assert "spol" in holdfast.run(*words.split(), "--spool", "spol", expect=1).stderr
    assert not (holdfast.folder / "spol").exists()


def test_a_long_read_shows_progress_on_a_terminal_and_clears_it(holdfast):
    archive(holdfast, log_input(holdfast, [f"{number:01000}" for number in range(1000)]))
    with Terminal() as slow, Terminal() as errors:
        reading = subprocess.Popen([BINARY, "cat", "--spool", holdfast.spool],
                                   stdout=slow.device, stderr=errors.device)
        wait_until(lambda: select.select([slow.screen], [], [], 0)[0], "the first event")
        time.sleep(0.4)  # what makes it long: nobody reads the terminal
        while reading.poll() is None:
            slow.read()
        assert re.search(r"█+░+ +\d+%  reading.*\r\033\[K$", errors.wait_for("\r\033[K"), re.S)


def test_events_deleted_under_a_slow_reader_are_a_failure(holdfast, http):
    lines = noise(0, 8000)
    http.stop()
    holdfast.configure(spool={"max_size": "16MiB"}, inputs=[log_input(holdfast, lines)],
                       outputs=[http.output()])
    holdfast.start()
    wait_for_output(holdfast, waiting=len(lines))
    second = segments(holdfast.spool)[1]
    cat = holdfast.spawn("cat", "--raw", "-c", holdfast.config, stdout=subprocess.PIPE)
    with cat.process.stdout as pipe:
        printed = [pipe.readline()]
        http.start()
        wait_until(lambda: not second.exists(), "the deletion")
        printed += pipe.readlines()
    cat.wait(expect=1)
    assert f"deleted the events from {len(printed) + 1} on" in cat.log


def test_dead_letters_purged_under_a_slow_reader_are_a_failure(holdfast, http):
    lines = [line for poison in noise(0, 40, size=20000) for line in (f"poison {poison}", "good")]
    http.respond = refuse_poison
    holdfast.configure(inputs=[log_input(holdfast, lines)], outputs=[http.output()])
    holdfast.once()
    cat = holdfast.spawn("cat", "--dead", "-c", holdfast.config, stdout=subprocess.PIPE)
    with cat.process.stdout as pipe:
        pipe.readline()
        command(holdfast, "purge", "--dead")
        assert len(pipe.readlines()) < 39
    cat.wait(expect=1)
    assert "some dead letters are left out" in cat.log


@pytest.mark.parametrize("words", ["cat", "export --out out.tar.zst"])
def test_a_pattern_that_gives_up_selects_nothing_and_fails(holdfast, words):
    archive(holdfast, log_input(holdfast, [
        "sshd[24200]: Failed password for invalid user test from 10.0.0.1 port 38926 ssh2 t1"]))
    result = command(holdfast, *words.split(), "--grep", r"(\S+\s*)+timeout\d", expect=1)
    assert result.stdout == "" and "whether event 1 matches" in result.stderr
    assert not (holdfast.folder / "out.tar.zst").exists()
