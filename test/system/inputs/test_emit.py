"""`holdfast emit`, and the input that it talks to."""
import os
import pwd
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.admin import command, deaf_output
from harness.holdfast import BINARY, Holdfast, messages, numbered
from harness.waiting import wait_until

NO_AGENT, NO_ROOM = 69, 75


def emit(holdfast, *arguments, **options):
    patience = [] if "--timeout" in arguments else ["--timeout", "1m"]
    return command(holdfast, "emit", *patience, *arguments, **options)


@pytest.fixture
def agent(holdfast):
    holdfast.configure(spool={"flush_interval": "1h", "max_size": "16MiB",
                              "classes": {"audit": {"priority": 1}}},
                       outputs=[deaf_output()])
    return holdfast.start()


def test_an_event_is_on_disk_when_emit_ends_whatever_the_flush_interval(holdfast, agent):
    assert holdfast.status()["inputs"] == []
    emit(holdfast, "two\nlines")
    emit(holdfast, "--json", "--tag", "pay", "--class", "audit",
         '{"message": "paid", "cents": 9007199254740993, "@timestamp": "2026-03-01T00:00:00Z"}')
    assert holdfast.status()["inputs"][0]["stored"] == 2
    agent.kill()
    assert messages(holdfast.stored("--tag", "emit")) == ["two\nlines"]
    [paid] = holdfast.stored("--tag", "pay", "--class", "audit")
    assert (paid["message"], paid["cents"]) == ("paid", 9007199254740993)
    assert paid["@timestamp"].startswith("2026-03-01")


def test_lines_as_people_save_them(holdfast, agent):
    emit(holdfast, stdin="\ufeffa\r\n\r\n b \n\nc")
    emit(holdfast, "--json", stdin='\ufeff{"message": "d"}\r\n  \r\n{"message": "e"}')
    emit(holdfast, stdin="")
    assert messages(holdfast.stored()) == ["a", " b ", "c", "d", "e"]


@pytest.mark.parametrize("line, reason", [("{", "not JSON"), ("[1]", "not an object"),
                                          ("x" * 3_000_000, "longer than")],
                         ids=["broken", "list", "long"])
def test_it_stops_at_a_line_that_cannot_be_stored_and_names_it(holdfast, agent, line, reason):
    good = [f'{{"message": "{text}"}}' for text in numbered(0, 9000)]
    failed = emit(holdfast, "--json", stdin="\n".join([*good, "", line, "{}"]), expect=1)
    assert "line 9002 and later ones are not stored" in failed.stderr and reason in failed.stderr
    assert messages(holdfast.stored()) == numbered(0, 9000)


def test_an_unknown_class_is_refused(holdfast, agent):
    assert "audit" in emit(holdfast, "--class", "audti", "a", expect=1).stderr
    assert holdfast.stored() == []


def test_an_event_that_is_not_kept_is_no_success(holdfast):
    holdfast.configure(
        inputs=[{"type": "emit", "processors": [{"drop_event": {"when.equals.message": "b"}}]}],
        routes=[{"match": "emit", "to": ["out"]}], outputs=[deaf_output()])
    holdfast.start()
    assert "1 event not kept" in emit(holdfast, stdin="a\nb\nc\n", expect=1).stderr
    assert "no route matches" in emit(holdfast, "--tag", "other", "d", expect=1).stderr
    assert messages(holdfast.stored()) == ["a", "c"]


@pytest.mark.parametrize("end", ["stop", "kill", "never ran", "suspend"])
def test_an_absent_agent_has_its_own_status(holdfast, end):
    holdfast.configure(outputs=[deaf_output()])
    if end == "suspend":
        holdfast.start().process.send_signal(signal.SIGSTOP)
    elif end != "never ran":
        getattr(holdfast.start(), end)()
    assert "nothing is stored" in emit(holdfast, "--timeout", "200ms", "a", expect=NO_AGENT).stderr


@pytest.mark.parametrize("name", ["default", "small"])
def test_a_full_spool_has_its_own_status_and_the_rest_can_follow(holdfast, http, name):
    noise = random.Random(1)
    lines = [noise.randbytes(300).hex() for _ in range(20000)]
    spool = {"max_size": "4MiB", "classes": {"small": {"max_size": "50%"}}}
    holdfast.configure(spool=spool, outputs=[deaf_output()])
    agent = holdfast.start()
    failed = emit(holdfast, "--class", name, "--timeout", "3s", stdin="\n".join(lines),
                  expect=NO_ROOM)
    assert "no room" in failed.stderr
    first = int(re.search(r"lines? (\d+)", failed.stderr)[1])

    holdfast.configure(spool=spool, outputs=[http.output(id="out")])
    agent.process.send_signal(signal.SIGHUP)
    emit(holdfast, "--class", name, stdin="\n".join(lines[first - 1:]))
    wait_until(lambda: lines[-1] in http.messages[-1:], "the lines")
    assert list(dict.fromkeys(http.messages)) == lines
    assert "may or may not" in failed.stderr or len(http.messages) == len(lines)


def test_a_pipe_is_stored_as_it_comes_and_outlasts_reloads_and_restarts(holdfast, agent):
    client = holdfast.spawn("emit", "-c", holdfast.config, "--timeout", "0s",
                            stdin=subprocess.PIPE, bufsize=0)
    client.process.stdin.write(b"a\nunfin")
    wait_until(lambda: messages(holdfast.stored()) == ["a"], "the lines")
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_log("reloaded")
    client.process.stdin.write(b"ished\n")
    wait_until(lambda: messages(holdfast.stored()) == ["a", "unfinished"], "the lines")

    holdfast.configure(name="renamed", spool={"flush_interval": "1h", "max_size": "16MiB"},
                       outputs=[deaf_output()])
    agent.process.send_signal(signal.SIGHUP)
    wait_until(lambda: agent.log.count("reloaded") == 2, "the input's new start")
    client.process.stdin.write(b"b\n")
    wait_until(lambda: messages(holdfast.stored())[2:] == ["b"], "the line")
    agent.stop()
    client.process.stdin.write(b"late\n")
    holdfast.start()
    client.process.stdin.close()
    assert client.process.wait(60) == 0
    assert messages(holdfast.stored()) == ["a", "unfinished", "b", "late"]


def test_a_pipe_gives_up_on_an_agent_that_stays_away(holdfast, agent):
    client = holdfast.spawn("emit", "-c", holdfast.config, "--timeout", "3s",
                            stdin=subprocess.PIPE, bufsize=0)
    client.process.stdin.write(b"a\n")
    wait_until(lambda: messages(holdfast.stored()) == ["a"], "the line")
    agent.stop()
    client.process.stdin.write(b"late\n")
    assert client.process.wait(60) == NO_AGENT and "line 2 and later" in client.log


def test_a_byte_order_mark_is_passed_over_or_named(holdfast, agent):
    emit(holdfast, "--json", '\ufeff{"message": "a"}')
    client = holdfast.spawn("emit", "-c", holdfast.config, stdin=subprocess.PIPE, bufsize=0)
    client.process.stdin.write("b\n".encode("utf-16"))
    assert client.process.wait(60) == 1 and "UTF-16" in client.log
    assert messages(holdfast.stored()) == ["a"]


def test_what_is_no_client_is_turned_away(holdfast, agent):
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(str(holdfast.spool / "emit.sock"))
        stranger.sendall(b"a line of text\n")
        agent.wait_for_log("it is not `holdfast emit`")
    emit(holdfast, "a")
    assert messages(holdfast.stored()) == ["a"]


@pytest.mark.skipif(os.geteuid() != 0, reason="becoming another user needs root")
def test_a_listed_user_may_emit_and_nothing_else():
    with tempfile.TemporaryDirectory() as folder, Holdfast(Path(folder)) as holdfast:
        path = holdfast.folder / "emit.sock"
        holdfast.configure(inputs=[{"type": "emit", "socket": path, "users": ["nobody"]}],
                           outputs=[deaf_output()])
        holdfast.start()
        binary = shutil.copy(BINARY, folder)
        os.chmod(folder, 0o755)

        def run_as(name, *arguments):
            user = pwd.getpwnam(name)
            return subprocess.run([binary, *arguments], user=user.pw_uid, group=user.pw_gid,
                                  extra_groups=[], capture_output=True, text=True, timeout=100)
        assert run_as("nobody", "emit", "--timeout", "1m", "--socket", path, "a").returncode == 0
        assert "not among the `users`" in run_as("daemon", "emit", "--socket", path, "b").stderr
        assert "give --socket" in run_as("nobody", "emit", "--spool", holdfast.spool, "c").stderr
        assert "Permission denied" in run_as("nobody", "cat", "--spool", holdfast.spool).stderr
        emit(holdfast, "d")
        assert messages(holdfast.stored()) == ["a", "d"]


@pytest.mark.parametrize("settings, reason", [
    ({"users": ["nobody"]}, "add a `socket`"),
    ({"socket": "e.sock", "users": ["no-such-user"]}, "has no user"),
    ({"socket": "missing/e.sock"}, "cannot listen")])
def test_a_socket_that_cannot_work_is_refused(holdfast, settings, reason):
    holdfast.configure(inputs=[{"type": "emit", **settings}], outputs=[deaf_output()])
    failed = command(holdfast, "run", expect=None)
    assert failed.returncode != 0 and reason in failed.stderr
