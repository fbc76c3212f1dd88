"""Cursors, replays and dead letters, through the agent's socket and in its absence."""
import contextlib
import getpass
import json
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.admin import (archive, audit, command, deaf_output, log_input, refuse_poison,
                           wait_for_output)
from harness.holdfast import BINARY, append, json_lines, messages, numbered
from harness.receivers import Reply
from harness.waiting import wait_until

live_or_not = pytest.mark.parametrize("is_live", [True, False], ids=["live", "stopped"])


def queue(holdfast, lines, output_id="out"):
    """Leaves the lines waiting for an output, with no agent running."""
    holdfast.configure(inputs=[log_input(holdfast, lines)], outputs=[deaf_output(output_id)])
    agent = holdfast.start()
    wait_for_output(holdfast, output_id, waiting=len(lines))
    agent.stop()


def ask(holdfast, request):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(holdfast.spool / "control.sock"))
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return json.load(client.makefile())


@live_or_not
def test_a_renamed_output_keeps_its_backlog_until_it_is_moved(holdfast, http, is_live):
    queue(holdfast, numbered(0, 50), "old")
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[http.output(id="new")])
    agent = holdfast.start()
    wait_for_output(holdfast, "old", waiting=50, configured=False)
    assert "holdfast cursor move old" in command(holdfast, "status").stdout
    assert "not configured" in command(holdfast, "cursor", "list").stdout
    if not is_live:
        agent.stop()
    assert http.events == []

    assert "Moved 50 events" in command(holdfast, "cursor", "move", "old", "new").stdout
    if not is_live:
        holdfast.start()
    wait_for_output(holdfast, "new", delivered=50, waiting=0)
    assert http.messages == numbered(0, 50)
    cursors = json_lines(command(holdfast, "cursor", "list", "--json").stdout)
    assert [cursor["id"] for cursor in cursors] == ["new"]
    [record] = audit(holdfast, "cursor_move")
    assert record["user"].endswith(getpass.getuser())


def test_a_backlog_is_moved_to_an_output_that_has_read_past_it(holdfast, http):
    """The cursor of `new` stays where it is, as its own first event is the oldest of all."""
    http.respond = lambda request: Reply(503)
    inputs = [log_input(holdfast, ["own"], "own", tag="own"), log_input(holdfast, tag="app")]
    routes = [{"match": "own", "to": ["new"]}, {"match": "app", "to": ["old"]}]
    holdfast.configure(inputs=inputs, routes=routes,
                       outputs=[deaf_output("old"), http.output(id="new")])
    agent = holdfast.start()
    wait_until(lambda: http.requests, "a first attempt")
    append(holdfast.folder / "app.log", numbered(0, 1000))
    wait_for_output(holdfast, "old", waiting=1000)
    append(holdfast.folder / "own.log", ["own again"])
    wait_until(lambda: b"own again" in http.requests[-1].body, "reading past the backlog")

    holdfast.configure(inputs=inputs, outputs=[http.output(id="new")])
    agent.process.send_signal(signal.SIGHUP)
    wait_for_output(holdfast, "old", configured=False)
    assert "Moved 1,000 events" in command(holdfast, "cursor", "move", "old", "new").stdout
    http.respond = lambda request: Reply()
    wait_for_output(holdfast, "new", waiting=0, delivered=1002)
    assert sorted(http.first_deliveries) == sorted(["own", "own again", *numbered(0, 1000)])


@live_or_not
def test_a_backlog_is_moved_between_two_configured_outputs(holdfast, http, is_live):
    holdfast.configure(spool={"flush_interval": "1s"},
                       inputs=[log_input(holdfast, numbered(0, 500))],
                       routes=[{"match": "**", "to": ["old"]}],
                       outputs=[deaf_output("old"), http.output(id="new")])
    agent = holdfast.start()
    wait_for_output(holdfast, "old", waiting=500)
    if not is_live:
        agent.stop()
    assert "Moved 500 events" in command(holdfast, "cursor", "move", "old", "new").stdout
    if not is_live:
        agent = holdfast.start()
    append(holdfast.folder / "app.log", ["later"])
    wait_for_output(holdfast, "new", delivered=500, waiting=0)
    wait_for_output(holdfast, "old", owed=1, waiting=1, configured=True)

    agent.kill()
    holdfast.start()
    assert "Moved 1 event" in command(holdfast, "cursor", "move", "old", "new").stdout
    wait_for_output(holdfast, "new", delivered=501, waiting=0)
    assert http.first_deliveries == numbered(0, 500) + ["later"]


def test_a_configured_output_keeps_its_dead_letters_when_its_backlog_moves(holdfast, http):
    http.respond = refuse_poison
    holdfast.configure(inputs=[log_input(holdfast, ["poison", "good"])],
                       routes=[{"match": "**", "to": ["old"]}],
                       outputs=[http.output(id="old"), http.output(id="new")])
    holdfast.start()
    wait_for_output(holdfast, "old", dead_letters=1, waiting=0)
    command(holdfast, "cursor", "move", "old", "new")
    assert [entry["dead_letters"] for entry in holdfast.status()["outputs"]] == [1, 0]


def test_idle_clients_do_not_lock_out_status(holdfast):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()])
    holdfast.start()
    with contextlib.ExitStack() as stack:
        for number in range(40):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(holdfast.spool / "control.sock"))
            client.send(b"{" * (number % 2))
        assert holdfast.status()["agent"]


def test_a_typo_leaves_the_backlog_untouched(holdfast):
    queue(holdfast, numbered(0, 5))
    before = {path: path.read_bytes() for path in holdfast.spool.iterdir()}
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output(hsots="x")])
    command(holdfast, "run", expect=2)
    assert {path: path.read_bytes() for path in holdfast.spool.iterdir()} == before

    for words in ("cursor drop ouy", "cursor set ouy end", "cursor move ouy out",
                  "replay --output ouy", "purge --dead --output ouy"):
        assert "ouy" in command(holdfast, *words.split(), expect=1).stderr
    assert holdfast.output_status("out")["waiting"] == 5


@live_or_not
def test_a_backlog_is_not_moved_to_a_mistyped_id(holdfast, http, is_live):
    queue(holdfast, numbered(0, 5), "old")
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[http.output(id="central")])
    if is_live:
        holdfast.start()
    refused = command(holdfast, "cursor", "move", "old", "centrel", expect=1)
    assert 'did you mean "central"' in refused.stderr
    assert holdfast.output_status("old")["waiting"] == 5

    command(holdfast, "cursor", "move", "old", "central")
    if not is_live:
        holdfast.once()
    http.wait_for_messages(numbered(0, 5))


def test_a_move_to_an_id_that_cannot_be_checked_warns(holdfast):
    queue(holdfast, numbered(0, 5), "old")
    assert '"new" yet' in holdfast.run("cursor", "move", "old", "new", "--spool", "spool").stderr
    assert holdfast.output_status("new")["waiting"] == 5


def test_a_change_that_was_answered_survives_a_kill(holdfast):
    queue(holdfast, numbered(0, 50), "old")
    holdfast.configure(spool={"flush_interval": "1h"}, inputs=[log_input(holdfast)],
                       outputs=[deaf_output("new")])
    agent = holdfast.start()
    assert "Gave up 50 events" in command(holdfast, "cursor", "drop", "old").stdout
    agent.kill()
    status = holdfast.status()
    assert [entry["id"] for entry in status["outputs"]] == ["new"]
    assert [(gap["count"], gap["output"]) for gap in status["gaps"]] == [(50, "old")]
    assert " cursor " in command(holdfast, "status").stdout


def test_setting_a_cursor_skips_with_a_gap_and_rewinds(holdfast, http):
    queue(holdfast, numbered(1, 11))
    command(holdfast, "cursor", "set", "out", 8)
    holdfast.configure(spool={"retain": "1d"}, inputs=[log_input(holdfast)],
                       outputs=[http.output()])
    holdfast.start()
    wait_for_output(holdfast, waiting=0, gap=7)
    assert [text for text in http.messages if text.startswith("line")] == numbered(8, 11)

    command(holdfast, "cursor", "set", "out", "start")
    http.wait_for_messages(numbered(1, 11))
    entry = wait_for_output(holdfast, waiting=0)
    assert entry["owed"] == entry["delivered"] + entry["dead"] + entry["gap"]
    command(holdfast, "cursor", "set", "out", 1000, expect=1)
    command(holdfast, "cursor", "set", "out", "later", expect=2)


def test_a_replay_runs_beside_live_traffic_and_survives_a_kill(holdfast, http):
    archive(holdfast, log_input(holdfast, numbered(0, 100)))
    wanted = holdfast.stored("--grep", "7$")
    holdfast.configure(spool={"retain": "30d"}, inputs=[log_input(holdfast)],
                       outputs=[http.output()])
    http.respond = lambda request: Reply(503)
    agent = holdfast.start()
    command(holdfast, "replay", "--output", "out", "--grep", "7$")
    wait_until(lambda: http.requests, "a first attempt")
    assert "out: replay 1" in command(holdfast, "status").stdout
    agent.kill()

    http.respond = lambda request: Reply()
    append(holdfast.folder / "app.log", ["live 7"])
    holdfast.start()
    wait_for_output(holdfast, replays=[], delivered=1)
    assert [event for event in http.events if event["message"] != "live 7"] == wanted
    assert len(audit(holdfast, "replay")) == 1


def test_a_cancelled_replay_sends_nothing(holdfast, http):
    holdfast.configure(spool={"retain": "30d"}, inputs=[log_input(holdfast, ["one"])],
                       outputs=[http.output()])
    holdfast.once()
    assert "when the agent next runs" in command(holdfast, "replay", "--output", "out").stdout
    command(holdfast, "replay", "--cancel", 1)
    command(holdfast, "replay", "--cancel", 1, expect=1)
    command(holdfast, "replay", expect=2)
    holdfast.once()
    assert http.messages == ["one"]


@live_or_not
def test_dropping_a_cursor_frees_a_full_spool(holdfast, is_live):
    lines = [os.urandom(500).hex() for _ in range(10000)]
    holdfast.configure(spool={"max_size": "4MiB"}, inputs=[log_input(holdfast, lines)],
                       outputs=[deaf_output()])
    agent = holdfast.start()
    wait_until(lambda: holdfast.status()["spool"]["full"], "a full spool")
    if not is_live:
        agent.stop()
    assert "Intake is paused" in command(holdfast, "status").stdout
    command(holdfast, "cursor", "drop", "out")
    dropped_to = holdfast.output_status("out")["cursor"]
    if not is_live:
        holdfast.start()
    wait_until(lambda: holdfast.status()["spool"]["end_seq"] > dropped_to + 1000, "more intake")


@live_or_not
def test_dead_letters_are_listed_replayed_and_purged(holdfast, http, is_live):
    http.respond = refuse_poison
    holdfast.configure(inputs=[log_input(holdfast, ["poison a", "good", "poison b", "last"])],
                       outputs=[http.output()])
    agent = holdfast.start()
    wait_for_output(holdfast, dead_letters=2, waiting=0)
    wait_until(lambda: len(holdfast.stored("--dead")) == 2, "the dead letters on disk")
    letters = holdfast.stored("--dead")
    assert messages(letters) == ["poison a", "poison b"]
    assert letters[0]["dead_letter"]["output"] == "out"
    assert "no poison here" in letters[0]["dead_letter"]["reason"]
    assert "out: 2 dead letters" in command(holdfast, "status").stdout

    http.respond = lambda request: Reply()
    if not is_live:
        agent.stop()
    command(holdfast, "replay", "--output", "out", "--dead", "--grep", " a")
    if not is_live:
        command(holdfast, "run", "--drain")
    wait_for_output(holdfast, dead_letters=1)
    assert http.events[-1]["event"] == letters[0]["event"]

    command(holdfast, "purge", expect=2)
    assert "Removed 1 dead letter." in command(holdfast, "purge", "--dead").stdout
    assert holdfast.stored("--dead") == []


def test_the_socket_is_private_and_works_under_a_long_path(holdfast):
    holdfast.spool = holdfast.folder / ("deep" * 30) / "spool"
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()])
    agent = holdfast.start()
    assert stat.S_IMODE((holdfast.spool / "control.sock").stat().st_mode) == 0o600
    assert holdfast.status()["agent"]["pid"] == agent.process.pid
    agent.stop()
    assert not (holdfast.spool / "control.sock").exists()


def test_a_bad_request_is_refused_and_changes_nothing(holdfast):
    holdfast.spool = holdfast.folder / "s"
    queue(holdfast, numbered(0, 5))
    holdfast.start()
    for request, cause in [
        (b"", "JSON object"),
        (b"[" * 5000, "JSON object"),
        (b" " * 70000, "64 KiB"),
        (b'{"command":"dance"}', "no command"),
        (b'{"command":"cursor_set","output":"out"}', "seq"),
        (b'{"command":"cursor_set","output":"out","seq":-1}', "seq"),
        (b'{"command":"purge","output":7}', "output"),
        (b'{"command":"replay","output":"out","selection":{"since":"soon"}}', "since"),
    ]:
        assert cause in ask(holdfast, request)["error"]
    assert holdfast.output_status("out")["waiting"] == 5


def test_commands_at_once_take_turns_without_an_agent(holdfast):
    archive(holdfast, log_input(holdfast, ["one"]))
    for adding in [holdfast.spawn("hold", "add", "--reason", number, "--spool", holdfast.spool)
                   for number in range(4)]:
        adding.wait()
    assert len(holdfast.status()["spool"]["holds"]) == 4


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_no_files_of_its_own_in_the_agents_spool(holdfast):
    owner = pwd.getpwnam("nobody")
    archive(holdfast, log_input(holdfast, ["one"]))
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        spool = Path(shutil.copytree(holdfast.spool, f"{folder}/spool"))
        for path in [spool, *spool.iterdir()]:
            os.chown(path, owner.pw_uid, owner.pw_gid)
        # The leak check cannot inspect a process that has changed its user.
        holdfast.run("hold", "add", "--reason", "inquiry", "--spool", spool,
                     env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert {path.owner() for path in spool.iterdir()} == {"nobody"}
        [hold] = json_lines(holdfast.run("hold", "list", "--json", "--spool", spool).stdout)
    assert hold["user"].endswith("root")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_user_is_refused_even_if_the_modes_let_them_in(holdfast):
    stranger = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as folder:
        holdfast.spool = Path(folder) / "spool"
        queue(holdfast, numbered(0, 5))
        holdfast.start()
        binary = shutil.copy(BINARY, folder)
        os.chmod(folder, 0o755)

        def drop():
            result = subprocess.run([binary, "cursor", "drop", "out", "--spool", holdfast.spool],
                                    user=stranger.pw_uid, group=stranger.pw_gid, extra_groups=[],
                                    capture_output=True, text=True, timeout=100)
            assert result.returncode == 1
            return result.stderr
        assert "Permission denied" in drop()
        holdfast.spool.chmod(0o777)
        (holdfast.spool / "control.sock").chmod(0o777)
        assert "only the agent's own user and root" in drop()
        assert holdfast.output_status("out")["waiting"] == 5
