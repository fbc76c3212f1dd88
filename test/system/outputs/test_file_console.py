"""The file and console outputs."""
import json
import os
import select
import subprocess

import pytest

from harness.feeding import dead_letters, tail_into, wait_for_state
from harness.holdfast import BINARY, append, json_lines, messages, numbered
from harness.waiting import wait_until


def file_output(folder, **settings):
    return {"type": "file", "id": "out", "path": folder, "filename": "events",
            "backoff": {"init": "20ms", "max": "100ms"}, **settings}


def written(*paths):
    return [line for path in paths if path.exists()
            for line in messages(json_lines(path.read_bytes()))]


def oldest_first(folder):
    return sorted(folder.glob("events.*")) + [folder / "events"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "new" / "folder"


def test_files_rotate_at_a_line_and_are_all_kept(holdfast, folder):
    lines = numbered(0, 500) + ["x" * 9000] + numbered(500, 600)
    tail_into(holdfast, lines, file_output(folder, rotate_every_kb=8, permissions="0664"))
    holdfast.once()
    files = oldest_first(folder)
    assert written(*files) == lines
    assert len(files) > 10 and files[0].name == "events.000001"
    assert [written(path) for path in files if path.stat().st_size > 8192] == [["x" * 9000]]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o664}


def test_only_its_own_oldest_files_are_deleted(holdfast, folder):
    folder.mkdir(parents=True)
    strangers = [folder / name for name in ("events.1", "events.20260101", "events.000001.gz")]
    for path in strangers:
        path.touch()
    tail_into(holdfast, numbered(0, 500), file_output(folder, rotate_every_kb=8, number_of_files=3))
    holdfast.once()
    own = [path for path in oldest_first(folder) if path not in strangers]
    assert len(own) == 3 and all(path.exists() for path in strangers)
    assert written(*own) == numbered(500 - len(written(*own)), 500)


@pytest.mark.parametrize("rotates, files", [(False, 1), (True, 2)])
def test_a_restart_appends_unless_told_to_rotate(holdfast, folder, rotates, files):
    log = tail_into(holdfast, ["one"], file_output(folder, rotate_on_startup=rotates))
    holdfast.once()
    append(log, ["two"])
    holdfast.once()
    assert written(*oldest_first(folder)) == ["one", "two"]
    assert len(oldest_first(folder)) == files


@pytest.mark.parametrize("tail, kept", [
    (b'{"@timestamp":"2026-01-01T00:00:00.000Z","message":"' + b"x" * 40000, b""),
    (b'{"@tim', b""), (b"\0" * 5000, b""), (b"someone's notes", b"someone's notes\n"),
    (b'{"@timestamp":"2026","a":{"b":1}', b""),
    (b'{"@timestamp":"2026","a":{"b":1}}', b'{"@timestamp":"2026","a":{"b":1}}\n')],
    ids=["long", "short", "zeroes", "foreign", "inner brace", "whole but for the newline"])
def test_a_torn_last_line_is_mended(holdfast, folder, tail, kept):
    folder.mkdir(parents=True)
    (folder / "events").write_bytes(b"whole\n" + tail)
    tail_into(holdfast, ["next"], file_output(folder, codec={"format.string": "%{[message]}"}))
    holdfast.once()
    assert (folder / "events").read_bytes() == b"whole\n" + kept + b"next\n"


@pytest.mark.parametrize("call, error, words", [("fdatasync", "EIO", "Input/output error"),
                                                ("write", "ENOSPC", "No space left")])
def test_a_failed_write_or_sync_is_not_a_delivery(holdfast, folder, call, error, words):
    tail_into(holdfast, numbered(0, 100), file_output(folder))
    result = subprocess.run(
        ["strace", "-f", "-o", os.devnull, "-P", folder / "events",
         "-e", f"inject={call}:error={error}",
         BINARY, "run", "-c", holdfast.config, "--once", "--timeout", "2s"],
        env={**holdfast.env, "ASAN_OPTIONS": "detect_leaks=0"}, capture_output=True, text=True)
    assert result.returncode == 75 and words in result.stderr, result.stderr
    assert written(folder / "events") == []
    holdfast.once()
    assert written(folder / "events") == numbered(0, 100)


def test_a_file_that_is_moved_away_is_made_again(holdfast, folder):
    log = tail_into(holdfast, ["one"], file_output(folder))
    holdfast.start()
    wait_until(lambda: written(folder / "events") == ["one"], "the first line")
    (folder / "events").rename(folder / "moved")
    append(log, ["two"])
    wait_until(lambda: written(folder / "events") == ["two"], "the second line")


def test_a_path_that_cannot_be_written_is_waited_for(holdfast, folder):
    folder.mkdir(parents=True)
    os.mkfifo(folder / "events")
    tail_into(holdfast, ["one"], file_output(folder))
    holdfast.start()
    assert "not a regular file" in wait_for_state(holdfast, "retrying")["last_error"]
    (folder / "events").unlink()
    wait_until(lambda: written(folder / "events") == ["one"], "the line")


def test_a_url_names_one_file(holdfast, folder):
    holdfast.run("ship", "--to", f"file://{folder}/my%20events.json", stdin="one\ntwo\n")
    assert written(folder / "my events.json") == ["one", "two"]


@pytest.mark.parametrize("settings, words", [({"permissions": "0999"}, "octal mode"),
                                             ({"filename": "a/b"}, "without a folder")])
def test_mistakes_in_settings_are_named(holdfast, folder, settings, words):
    tail_into(holdfast, [], file_output(folder, **settings))
    assert words in holdfast.run("check", "-c", holdfast.config, expect=2).stderr


def test_an_event_that_does_not_fit_the_format_is_a_dead_letter(holdfast, folder):
    marking = [{"add_fields": {"target": "", "fields": {"who": "me"},
                               "when.contains.message": "fits"}}]
    tail_into(holdfast, ["fits", "lacks", "fits too"],
              file_output(folder, codec={"format.string": "%{[who]}: %{[message]}"}),
              processors=marking)
    holdfast.once()
    assert (folder / "events").read_text() == "me: fits\nme: fits too\n"
    assert dead_letters(holdfast) == ["lacks"]


def test_pretty_is_the_same_json_indented(holdfast):
    tail_into(holdfast, ['a "{b}", [c]: \\'], {"type": "console", "id": "out", "pretty": True})
    text = holdfast.once().stdout
    assert json.loads(text)["message"] == 'a "{b}", [c]: \\'
    assert text == json.dumps(json.loads(text), indent=2) + "\n"


def test_a_format_sends_no_commands_to_a_terminal(holdfast):
    tail_into(holdfast, ["grüße\t\x1b[2J\x07"],
              {"type": "console", "id": "out", "codec": {"format.string": "%{[message]}"}})
    screen, device = os.openpty()
    holdfast.spawn("run", "-c", holdfast.config, "--once", stdout=device).wait()
    shown = b""
    while not shown.endswith(b"\n"):
        assert select.select([screen], [], [], 30)[0], shown
        shown += os.read(screen, 100)
    os.close(device)
    os.close(screen)
    assert shown.decode() == "grüße\t\\x1b[2J\\x07\r\n"


def test_a_closed_pipe_ends_ship_and_the_rest_is_kept(holdfast):
    log = holdfast.folder / "app.log"
    append(log, numbered(0, 20000))
    ship = holdfast.spawn("ship", log, stdout=subprocess.PIPE)
    assert json.loads(ship.process.stdout.readline())["message"] == "line 0"
    ship.process.stdout.close()
    ship.wait(expect=1)
    assert "standard output: Broken pipe" in ship.log
    assert messages(json_lines(holdfast.run("ship", log).stdout)) == numbered(0, 20000)


def test_a_reader_that_stalls_holds_up_nothing_else(holdfast, http):
    tail_into(holdfast, numbered(0, 5000), {"type": "console", "id": "screen"}, http.output(),
              shutdown_timeout="100ms")
    agent = holdfast.start(stdout=subprocess.PIPE)
    http.wait_for(5000)
    assert holdfast.output_status("screen")["in_flight"] > 0
    agent.stop()
    with agent.process.stdout as pipe:
        shown = messages(json_lines(pipe.read()))
    assert shown and shown == numbered(0, len(shown))


def test_many_stalled_outputs_do_not_stop_the_spool(holdfast, http):
    screens = [{"type": "console", "id": f"screen{n}"} for n in range(6)]
    log = tail_into(holdfast, numbered(0, 5000), *screens, http.output(), shutdown_timeout="100ms")
    agent = holdfast.start(stdout=subprocess.PIPE)
    http.wait_for(5000)
    append(log, ["more"])
    http.wait_for_messages(["more"])
    agent.kill()
    agent.process.stdout.close()
