"""What an operator meets whose shell is not the agent's, and whose destination is down."""
import signal
import threading

import pytest

from harness.admin import archive, command, deaf_output, log_input, wait_for_output
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until

CONFIGURATIONS = {
    "native": """
spool.path: ${DATA}/holdfast
inputs: [{type: filestream, paths: ["${LOGS}"]}]
outputs: [{type: http, url: "http://127.0.0.1:1", username: me, password: "${file:/absent}"}]
""", "filebeat": """
path.data: ${DATA}
filebeat.inputs: [{type: filestream, id: app, paths: ["${LOGS}"]}]
output.elasticsearch: {hosts: ["127.0.0.1:1"], username: me, password: "${ES_PASSWORD}"}
"""}


@pytest.mark.parametrize("kind", CONFIGURATIONS)
def test_commands_need_only_the_variables_that_place_the_spool(holdfast, kind):
    holdfast.spool = holdfast.folder / "holdfast"
    archive(holdfast, log_input(holdfast, ["one"]))
    holdfast.config.write_text(CONFIGURATIONS[kind])
    assert command(holdfast, "cat", "--raw", env={"DATA": str(holdfast.folder)}).stdout == "one\n"
    assert "DATA is not set" in command(holdfast, "status", expect=2).stderr


def test_check_names_each_key_that_cannot_be_read(holdfast):
    holdfast.configure(spool={"retain": "1d", "signing_key": "a.key", "encryption_keys": ["b.key"]})
    said = command(holdfast, "check", expect=2).stderr
    assert "a.key" in said and "b.key" in said


def test_an_outage_is_told_once_and_giving_up_is_no_recovery(holdfast):
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], outputs=[
        {"type": "http", "id": "out", "url": f"http://127.0.0.1:{free_port()}",
         "backoff": {"init": "1ms", "max": "5ms"}}])
    agent = holdfast.start()
    wait_until(lambda: holdfast.output_status("out")["retries"] > 50, "many attempts")
    command(holdfast, "cursor", "drop", "out")
    agent.stop()
    assert agent.log.count("will be sent again") == 1 and " ms" not in agent.log
    assert "delivering again" not in agent.log


def test_a_change_of_the_file_during_a_reload_is_not_missed(holdfast, http):
    may_answer = threading.Event()
    http.respond = lambda request: may_answer.wait(30) and Reply()

    def configure(*outputs):
        holdfast.configure(inputs=[log_input(holdfast)], outputs=outputs, shutdown_timeout="30s",
                           reload={"enabled": True, "period": "1s"})
    configure(http.output())
    log_input(holdfast, ["one"])
    agent = holdfast.start()
    wait_until(lambda: http.requests, "a request")
    configure(http.output(timeout="50s"))
    agent.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "state" not in holdfast.output_status("out"), "the reload to begin")
    configure(http.output(timeout="50s"), http.output(id="late"))
    may_answer.set()
    wait_until(lambda: len(holdfast.status()["outputs"]) == 2, "the second reload")
    wait_for_output(holdfast, delivered=1)


def test_a_drain_is_not_done_while_a_removed_output_or_a_replay_waits(holdfast, http):
    def run_to(output, *flags, expect):
        holdfast.configure(spool={"retain": "1d"}, inputs=[log_input(holdfast)], outputs=[output])
        return command(holdfast, "run", *flags, expect=expect).stderr

    archive(holdfast, log_input(holdfast, ["one"]))
    log_input(holdfast, ["two"])
    holdfast.configure(spool={"retain": "1d"}, inputs=[log_input(holdfast)],
                       outputs=[deaf_output("old")])
    agent = holdfast.start()
    wait_for_output(holdfast, "old", waiting=1)
    agent.stop()
    assert "cursor move" in run_to(http.output(), "--once", expect=75)
    command(holdfast, "cursor", "drop", "old")
    command(holdfast, "replay", "--output", "out", "--to-seq", 1)
    assert "replay is unfinished" in run_to(deaf_output(), "--drain", "--timeout=50ms", expect=75)
    run_to(http.output(), "--drain", expect=0)
    assert "one" in http.messages


@pytest.mark.parametrize("pattern, folder", [
    ("logs/*", "logs"), ("**/events", "./logs//new/"), ("logs/events.*", "logs"),
    ("logs/*", "link")])
def test_an_output_may_not_write_where_an_input_reads(holdfast, pattern, folder):
    (holdfast.folder / "logs").mkdir()
    (holdfast.folder / "link").symlink_to("logs")

    def check(expect, input_settings={}, **sections):
        holdfast.configure(inputs=[{"type": "filestream", "paths": [pattern], **input_settings}],
                           outputs=[{"type": "file", "path": folder, "filename": "events"}],
                           **sections)
        return command(holdfast, "check", expect=expect).stderr

    assert "input filestream would read back" in check(2)
    assert "unless the routes" in check(0, routes=[{"match": "other", "to": ["file"]}])
    assert check(0, {"prospector.scanner.exclude_files": ["/events"]}) == ""


def test_ship_does_not_read_what_it_writes(holdfast):
    log_input(holdfast, ["one"])
    refusal = holdfast.run("ship", "*.log", "--to", f"file://{holdfast.folder}/all.log", expect=2)
    assert "would read back" in refusal.stderr
    with open(holdfast.folder / "all.log", "w") as printed:
        ship = holdfast.spawn("ship", "*.log", stdout=printed)
        ship.wait(expect=2)
    assert "standard output is one of the files" in ship.log
