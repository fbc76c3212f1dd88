"""A command that did less than it was asked says so and fails."""
import json
import os
import select
import signal
import socket
import subprocess

import pytest

from harness.admin import archive, command, deaf_output, log_input, refuse_poison, wait_for_output
from harness.holdfast import BINARY, numbered


def test_status_tells_a_removed_socket_from_a_dead_agent(holdfast):
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], outputs=[deaf_output()])
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=1)
    (holdfast.spool / "control.sock").unlink()
    for words in (["status"], ["cursor", "list"], ["cursor", "drop", "out"]):
        result = command(holdfast, *words, expect=1)
        assert "the agent runs" in result.stderr and "not running" not in result.stdout
    agent.kill()
    assert "not running" in command(holdfast, "status").stdout


@pytest.mark.parametrize("name", ["status", "pause"])
def test_a_command_that_meets_a_stopping_agent_goes_on_without_it(holdfast, http, name):
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], outputs=[http.output()])
    holdfast.once()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(holdfast.spool / "control.sock"))
        listener.listen()
        asker = holdfast.spawn(name, "-c", holdfast.config, stdout=subprocess.DEVNULL)
        assert select.select([listener], [], [], 30)[0]
    asker.wait()
    assert len(holdfast.status()["pauses"]) == (name == "pause")


def test_status_fails_if_the_agent_does_not_answer(holdfast):
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], outputs=[deaf_output()])
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=1)
    with agent.frozen():
        status = json.loads(command(holdfast, "status", "--json", expect=1).stdout)
    assert "does not answer" in status["agent_error"] and status["outputs"][0]["waiting"] == 1


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_no_command_passes_over_a_failed_write(holdfast, redirection):
    archive(holdfast, log_input(holdfast, numbered(0, 5)))
    configured = ["status", "status --watch", "cat", "audit", "verify", "check --print", "setup",
                  "try", "cursor list", "hold add --reason r", "retention", "repair",
                  "purge --dead", "export --out x"]
    for words in ["help", "--version", "keygen --encrypt key", "ship app.log",
                  *(f"{words} -c holdfast.yml" for words in configured)]:
        result = subprocess.run(["sh", "-c", f'"$0" {words} {redirection}', BINARY], text=True,
                                input="line\n", stderr=subprocess.PIPE, timeout=60,
                                cwd=holdfast.folder, env=holdfast.env)
        assert result.returncode == 1 and "standard output" in result.stderr, (words, result.stderr)


def test_a_closed_standard_input_is_not_an_empty_one(holdfast):
    assert "standard input" in holdfast.run("ship", expect=1, preexec_fn=lambda: os.close(0)).stderr


def test_ship_fails_if_a_recursive_pattern_matches_nothing(holdfast):
    (holdfast.folder / "a/b").mkdir(parents=True)
    assert "no such file" in holdfast.run("ship", "a/**/*.log", expect=1).stderr
    (holdfast.folder / "a/b/c.log").write_text("one\n")
    assert '"one"' in holdfast.run("ship", "a/**/*.{log,txt}").stdout


def test_ship_fails_if_an_event_was_refused(holdfast, http):
    http.respond = refuse_poison
    said = holdfast.run("ship", "--to", http.url, stdin="one\npoison\ntwo\n", expect=1).stderr
    assert "2 delivered, 0 waiting, 1 refused" in said
    holdfast.run("ship", "--to", http.url, stdin="three\n")


def test_once_fails_only_in_the_run_that_recorded_a_gap(holdfast):
    archive(holdfast, log_input(holdfast, ["a"]))
    for segment in holdfast.spool.glob("*.seg"):
        segment.write_bytes(b"")
    assert "a record of lost events" in holdfast.once(expect=1).stderr
    assert holdfast.once().returncode == 0


def test_once_fails_only_in_the_run_that_made_a_dead_letter(holdfast, http):
    holdfast.configure(inputs=[log_input(holdfast, ["one", "poison", "two"])],
                       outputs=[http.output()])
    accept, http.respond = http.respond, refuse_poison
    assert "this run made 1 dead letter;" in holdfast.once(expect=1).stderr
    assert holdfast.once().returncode == 0
    http.respond = accept
    command(holdfast, "replay", "--output", "out", "--dead")
    assert command(holdfast, "run", "--drain").returncode == 0
    assert http.messages[-1] == "poison"


@pytest.mark.parametrize("flags", [[], ["--dead"]])
def test_a_replay_is_refused_if_its_pattern_gives_up(holdfast, http, flags):
    http.respond = refuse_poison
    lines = ["poison: Failed password for invalid user test from 10.0.0.1 port 38926 ssh2 t1", "ok"]
    holdfast.configure(spool={"retain": "1d"}, inputs=[log_input(holdfast, lines)],
                       outputs=[http.output()])
    holdfast.once()
    result = command(holdfast, "replay", "--output", "out", "--grep", r"(\S+\s*)+timeout\d", *flags,
                     expect=1)
    assert "backtracks" in result.stderr and holdfast.output_status("out")["replays"] == []


def test_a_hangup_while_the_agent_starts_is_a_reload(holdfast):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()])
    os.mkfifo(holdfast.folder / "slow.yml")
    agent = holdfast.spawn("run", "-c", "slow.yml")
    with open(holdfast.folder / "slow.yml", "w") as pipe:  # waits for the agent to open it
        agent.process.send_signal(signal.SIGHUP)
        pipe.write(holdfast.config.read_text())
        holdfast.config.rename(holdfast.folder / "slow.yml")
    agent.wait_for_log("reloaded")
    agent.stop()


@pytest.mark.parametrize("value", ["x" * 1_000_000, "[" + "x," * 100_000 + "]"],
                         ids=["text", "list"])
@pytest.mark.parametrize("layout", [
    "inputs: [{type: stdin, tags: [%s]}]\noutputs: [{type: console}]",
    "filebeat.inputs: [{type: stdin, tags: [%s]}]\noutput.console.enabled: true",
], ids=["native", "filebeat"])
def test_variables_cannot_exhaust_memory(holdfast, value, layout):
    holdfast.config.write_text(f"large: {value}\n" + layout % ("'${large}'," * 5000))
    assert "larger than 32 MiB" in command(holdfast, "check", expect=2).stderr
