"""The command line, and `ship`, which needs no configuration."""
import json
import os
import pty
import re
import signal
import subprocess

import pytest

from harness.holdfast import BINARY, append, json_lines, messages, numbered
from harness.receivers import Reply
from harness.waiting import wait_until


def test_version_and_help(holdfast):
    assert re.fullmatch(r"holdfast \d+\.\d+\.\d+\n", holdfast.run("--version").stdout)
    assert "Usage: holdfast COMMAND" in holdfast.run(expect=2).stdout
    assert holdfast.run("ship", "--help").stdout == holdfast.run("help", "ship").stdout
    section = holdfast.run("help", "monitoring").stdout
    assert "monitoring.host" in section and "spool.path" not in section
    for topic in json.loads(holdfast.run("help", "--json").stdout):
        if topic["kind"] == "output":
            text = holdfast.run("help", topic["name"]).stdout
            assert all(f"\n  {setting['name']}  (" in text for setting in topic["settings"])


@pytest.mark.parametrize("arguments, message", [
    (["shpi"], 'did you mean "ship"?'),
    (["ship", "--folow"], 'did you mean "--follow"?'),
    (["ship", "--to"], "--to needs"),
    (["ship", "--to", "htp://127.0.0.1/"], 'did you mean "http"?'),
    (["ship", "--to", "127.0.0.1:80"], "--to takes a URL"),
    (["ship", "--timeout", "soon"], '"soon" is not a duration'),
    (["ship", "."], "is a folder"),
    (["run", "stray"], 'unexpected "stray"'),
    (["run", "--once", "--drain"], "give one of them"),
    (["-c", "holdfast.yml", "run"], "a command comes before its flags"),
    (["ship", "--timeout", "0"], "must be at least"),
    (["help", "filestraem"], 'did you mean "filestream"?'),
])
def test_bad_usage_is_explained(holdfast, arguments, message):
    assert message in holdfast.run(*arguments, expect=2).stderr
    assert not (holdfast.folder / "state").exists()


def test_standard_input_goes_to_standard_output(holdfast):
    result = holdfast.run("ship", stdin=b"one\r\ncaf\xe9\nunfinished")
    assert messages(json_lines(result.stdout)) == ["one", "caf\ufffd", "unfinished"]
    warning, summary = result.stderr.splitlines()
    assert "not UTF-8" in warning
    assert re.fullmatch(rf"3 read, 3 delivered, 0 waiting in \S+; spool {holdfast.folder}"
                        r"/state/holdfast/\w+", summary)


def test_a_second_run_sends_only_what_is_new(holdfast, http):
    log = holdfast.folder / "odd [name]*${HOME}.log"
    append(log, numbered(0, 5))
    holdfast.run("ship", log.name, "--to", http.url)
    assert holdfast.run("ship", log.name, "--to", http.url).stderr.startswith("0 read, 0 deliv")
    append(log, numbered(5, 8))
    holdfast.run("ship", "odd*", "--to", http.url)
    assert http.messages == numbered(0, 8)
    assert http.events[1]["log"] == {"offset": 7, "file": {"path": str(log)}}
    holdfast.run("ship", log, "--to", http.url, "--from-start")
    assert http.messages == numbered(0, 8) * 2


def test_shipping_other_files_forgets_nothing(holdfast, http):
    append(holdfast.folder / "a.log", ["a"])
    append(holdfast.folder / "b.log", ["b"])
    for name in ["a.log", "b.log", "a.log"]:
        holdfast.run("ship", name, "--to", http.url)
    assert http.messages == ["a", "b"]


def test_a_backlog_outlives_its_file_and_a_wrong_url(holdfast, http):
    log = holdfast.folder / "a.log"
    append(log, numbered(0, 100))
    http.respond = lambda request: Reply(200 if request.path == "/right" else 404)
    agent = holdfast.spawn("ship", log, "--spool", "spool", "--to", http.url + "wrong")
    wait_until(lambda: http.requests, "a request")
    agent.process.send_signal(signal.SIGINT)
    agent.wait(75)
    assert "100 read, 0 delivered, 100 waiting" in agent.log
    log.unlink()
    result = holdfast.run("ship", log, "--spool", "spool", "--to", http.url + "right", expect=1)
    assert "a.log: no such file" in result.stderr
    assert http.messages == numbered(0, 100)


def test_a_dead_destination_holds_up_no_other(holdfast, http, tcp):
    append(holdfast.folder / "a.log", numbered(0, 100))
    to_http, to_tcp = ["--to", http.url], ["--to", f"tcp://{tcp.address}"]
    http.stop()
    agent = holdfast.spawn("ship", "a.log", *to_http, *to_tcp)
    tcp.wait_for(100)
    agent.stop(75)
    holdfast.run("ship", "a.log", *to_tcp, *to_http, "--timeout", "100ms", expect=75)
    http.start()
    holdfast.run("ship", "a.log", *to_tcp, *to_http)
    assert http.messages == tcp.messages == numbered(0, 100)


def test_follow_keeps_reading(holdfast, tcp):
    agent = holdfast.spawn("ship", "later.log", "--follow", "--to", f"tcp://{tcp.address}")
    agent.wait_for_log("watching for it")
    append(holdfast.folder / "later.log", ["hi"])
    tcp.wait_for(1)
    agent.stop()
    assert tcp.messages == ["hi"]


def test_a_terminal_gets_a_progress_bar(holdfast, http):
    append(holdfast.folder / "a.log", numbered(0, 100))
    http.respond = lambda request: Reply(503)
    ours, theirs = pty.openpty()
    with subprocess.Popen([BINARY, "ship", "a.log", "--to", http.url], stderr=theirs,
                          cwd=holdfast.folder, env={**holdfast.env, "TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        try:
            while b"0 delivered, 100 waiting" not in screen:
                screen += os.read(ours, 4096)
            assert b"0%" in screen
            http.respond = lambda request: Reply()
            while b"100 read, 100 delivered" not in screen:
                screen += os.read(ours, 4096)
            assert process.wait() == 0
        finally:
            process.kill()
            os.close(ours)
