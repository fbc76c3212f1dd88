import json
import re
import signal
import subprocess

from harness.admin import command, deaf_output, log_input, wait_for_output
from harness.holdfast import append, numbered
from harness.receivers import Reply
from harness.terminal import Terminal
from harness.waiting import wait_until


def test_status_is_live_while_the_agent_runs_and_from_the_disk_after(holdfast, http):
    http.respond = lambda request: Reply(401, b"bad \x1b[2J token")
    holdfast.configure(inputs=[log_input(holdfast, numbered(0, 1200))], outputs=[http.output()])
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=1200, state="retrying")

    assert holdfast.status()["agent"]["pid"] == agent.process.pid
    text = command(holdfast, "status").stdout
    assert re.search(r"^out +\w+ +1,200 ", text, re.M), text
    assert re.search(r"^Output out is failing.*401.*\nSince: .*\nError: .*token", text, re.M), text
    assert re.search(r"^100% .*/app\.log$", text, re.M), text
    assert "\x1b" not in text

    agent.kill()
    assert holdfast.status()["agent"] is None
    assert holdfast.output_status("out")["waiting"] == 1200
    assert "not running" in holdfast.run("status", "--spool", holdfast.spool).stdout


def test_watch_fits_the_terminal_and_draws_the_rate(holdfast, tcp):
    source = log_input(holdfast, ["first"], "a-name-that-is-long-" * 4)
    holdfast.configure(inputs=[source], outputs=[tcp.output(), deaf_output("down")])
    holdfast.start()
    wait_for_output(holdfast, delivered=1)
    with Terminal(columns=80, rows=14) as terminal:
        holdfast.spawn("status", "-c", holdfast.config, "--watch", stdout=terminal.device)
        terminal.wait_for("EVENTS/S")
        append(source["paths"][0], numbered(0, 500))
        wait_until(lambda: re.search(r"\nout .*█", terminal.text), lambda: terminal.text)
        terminal.wait_for("Output down is failing")
    for frame in terminal.received.decode().split("\033[H"):
        lines = re.sub(r"\033\[[KJ]", "", frame).splitlines()
        assert len(lines) <= 14 and all(len(line) < 80 for line in lines), frame


def test_watch_as_json_ends_with_its_reader(holdfast, tcp):
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], outputs=[tcp.output()])
    holdfast.once()
    watch = holdfast.spawn("status", "-c", holdfast.config, "--watch", "--json",
                           stdout=subprocess.PIPE)
    with watch.process.stdout as lines:
        assert json.loads(lines.readline())["outputs"][0]["delivered"] == 1
    watch.wait(expect=1)


def test_a_refused_reload_shows_until_one_succeeds(holdfast):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()])
    agent = holdfast.start()
    valid = holdfast.config.read_text()
    holdfast.config.write_text(valid + "shutdown_timeout: soon\n")
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_log("reload refused")
    shown = holdfast.status()["agent"]
    assert "shutdown_timeout" in shown["reload_error"] and shown["reload_error_at"]
    assert "reload was refused" in command(holdfast, "status").stdout

    holdfast.config.write_text(valid)
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_log("reloaded")
    shown = holdfast.status()["agent"]
    assert shown["reload_error"] is shown["reload_error_at"] is None
