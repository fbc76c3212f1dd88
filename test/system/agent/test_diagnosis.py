"""Whether everything is arriving, and the figures that the answer rests on."""
import json
import signal
from datetime import datetime, timezone

import pytest

from harness.admin import command, deaf_output, get, log_input, wait_for_output
from harness.clocks import Clock, clock_at
from harness.disks import noise, obey_permissions
from harness.holdfast import numbered
from harness.monitored import wait_for_problem
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until


def days_until(time, since=None):
    return (datetime.fromisoformat(time)
            - (since or datetime.now(timezone.utc))).total_seconds() / 86400


def test_an_outage_is_told_with_its_cause_its_start_and_a_remedy(holdfast, http):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[http.output()])
    agent = holdfast.start()
    well = {"level": "ok", "summary": "Everything is arriving.", "problems": []}
    assert holdfast.status()["diagnosis"] == well

    http.respond = lambda request: Reply(401, b"HTTP 400: too far behind")
    log_input(holdfast, numbered(0, 3))
    problem = wait_for_problem(holdfast, "with 3 events waiting: HTTP 401 Unauthorized.")
    assert problem["level"] == "warning" and "credentials" in problem["remedy"]
    assert problem["since"] == holdfast.output_status("out")["failing_since"]
    shown = command(holdfast, "status").stdout
    assert shown.startswith("Not everything is arriving.\n")
    assert all(problem[part] in shown for part in ("message", "remedy", "error"))

    http.respond = lambda request: Reply()
    wait_for_output(holdfast, delivered=3)
    assert holdfast.status()["diagnosis"] == well
    agent.stop()
    assert holdfast.status()["diagnosis"]["level"] == "fault"


@pytest.mark.parametrize("output, cause", [
    ({"type": "tcp", "hosts": ["ADDRESS"]}, "the connection is refused"),
    ({"type": "http", "url": "http://ADDRESS/"}, "no connection can be made"),
    ({"type": "http", "url": "https://PLAIN/"}, "TLS fails")], ids=["tcp", "http", "tls"])
def test_a_fault_of_the_network_is_named(holdfast, http, output, cause):
    text = json.dumps(output).replace("ADDRESS", f"127.0.0.1:{free_port()}")
    holdfast.configure(inputs=[log_input(holdfast, ["one"])],
                       outputs=[json.loads(text.replace("PLAIN", http.address))])
    holdfast.start()
    problem = wait_for_problem(holdfast, "is failing")
    assert problem["message"].endswith(f"{cause}."), problem


def test_health_does_not_repeat_a_reply(holdfast, http):
    address = f"127.0.0.1:{free_port()}"
    http.respond = lambda request: Reply(503, request.body)
    holdfast.configure(inputs=[log_input(holdfast, ["private"])], outputs=[http.output()],
                       monitoring={"host": address, "stall_timeout": "1ms"})
    holdfast.start()
    wait_until(lambda: "HTTP 503" in get(address, "/healthz")[1], "a stall")
    assert "private" in holdfast.output_status("out")["last_error"]
    assert "private" not in get(address, "/healthz")[1] + get(address, "/metrics")[1]


def test_dead_letters_are_counted_by_reason_through_restarts_replays_and_purges(holdfast, http):
    refusals = {b"old": Reply(400, b"entry too far behind"), b"odd": Reply(422, b"odd")}
    http.respond = lambda request: next(
        (reply for word, reply in refusals.items() if b'"%s"' % word in request.body), Reply())
    holdfast.run("keygen", "--encrypt", "spool.key")
    holdfast.configure(spool={"encryption_keys": ["spool.key"]}, outputs=[http.output()],
                       inputs=[log_input(holdfast, ["old", "fine", "odd", "old", "fine"])])

    def reasons():
        return {item["reason"]: item["count"]
                for item in holdfast.output_status("out")["dead_letter_reasons"]}

    agent = holdfast.start()
    wait_for_output(holdfast, dead_letters=3, waiting=0)
    counted = {"the event is too old for the destination": 2, "HTTP 422 Unprocessable Content": 1}
    assert reasons() == counted
    problem = wait_for_problem(holdfast, "3 dead letters")
    assert "replay --dead" in problem["remedy"]
    agent.stop()
    assert problem["since"] == holdfast.output_status("out")["dead_letters_since"] == min(
        letter["dead_letter"]["time"] for letter in holdfast.stored("--dead"))
    assert reasons() == {"not known without the key": 3}
    holdfast.start()
    assert reasons() == counted

    refusals = {b"old": Reply(400, b"no")}
    command(holdfast, "replay", "--dead", "--output", "out")
    log_input(holdfast, ["fine"])
    wait_until(lambda: reasons() == {"HTTP 400 Bad Request": 2}, reasons)
    command(holdfast, "purge", "--dead")
    assert reasons() == {} and holdfast.status()["diagnosis"]["level"] == "ok"


def test_an_event_that_an_output_cannot_encode_has_that_reason(holdfast, tcp):
    holdfast.configure(inputs=[log_input(holdfast, ["one"])],
                       outputs=[tcp.output(codec={"format": {"string": "%{[user]}"}})])
    holdfast.once()
    assert holdfast.output_status("out")["dead_letter_reasons"] == [
        {"reason": "the event lacks a field that the output needs", "count": 1}]


def test_a_pause_names_the_command_that_ends_it(holdfast):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()])
    holdfast.start()
    command(holdfast, "pause", "out", "--class", "default")
    remedy = wait_for_problem(holdfast, "Output out is paused for class default.")["remedy"]
    command(holdfast, *remedy.split("`")[1].split()[1:])
    assert holdfast.status()["diagnosis"]["problems"] == []


def test_an_outage_has_a_date_on_which_it_fills_the_spool(holdfast):
    clock = Clock(holdfast)
    clock.set(0)
    holdfast.configure(spool={"max_size": "8MiB"}, outputs=[deaf_output()],
                       inputs=[log_input(holdfast, noise(0, 2000))])
    holdfast.start(env=clock.env)
    wait_for_output(holdfast, waiting=2000, state="retrying")
    assert holdfast.status()["spool"]["backlog_full_at"] is None
    clock.set(1)
    wait_for_problem(holdfast, "the backlog fills the spool")
    foreseen = days_until(holdfast.status()["spool"]["backlog_full_at"])

    log_input(holdfast, noise(2000, 20_000))
    assert wait_for_problem(holdfast, "The spool is full.")["since"]
    assert 0.6 < foreseen / (holdfast.output_status("out")["waiting"] / 2000) < 1.4


@pytest.mark.parametrize("day, runs_out", [(19, True), (30, False)])
def test_a_budget_has_a_date_if_it_will_not_last(holdfast, http, day, runs_out):
    holdfast.configure(inputs=[log_input(holdfast, noise(0, 100))],
                       outputs=[http.output(uplink="cell")],
                       uplinks={"cell": {"budget": "500KB/month", "renews_on": 17}})
    holdfast.start(env=clock_at(f"2030-03-{day} 00:00:00"))
    budget = wait_for_output(holdfast, delivered=100)["budget"]
    if not runs_out:
        assert budget["runs_out_at"] is None
        return
    assert days_until(budget["runs_out_at"], datetime(2030, 3, 17, tzinfo=timezone.utc)) == (
        pytest.approx(2 * 500_000 / budget["used_bytes"], abs=0.01))
    assert wait_for_problem(holdfast, "uplink cell runs out on 2030-0")["level"] == "notice"


def test_a_source_that_cannot_be_read_is_a_warning(holdfast, full_build):
    server = f"127.0.0.1:{free_port()}"
    holdfast.configure(inputs=[{"type": "redis", "id": "slow", "hosts": [server]}],
                       outputs=[deaf_output()])
    holdfast.start()
    assert wait_for_problem(holdfast, f"Input slow cannot read {server}: the connection is refused")


@pytest.mark.parametrize("pattern, closed, named", [
    ("logs/*.log", "logs", "logs"), ("logs/a.log", "logs", "logs/a.log"),
    ("logs/*.log", "logs/a.log", "logs/a.log")], ids=["folder", "file in it", "file"])
def test_a_forbidden_path_is_a_warning_while_it_lasts(holdfast, http, pattern, closed, named):
    (holdfast.folder / "logs").mkdir()
    (holdfast.folder / "logs/a.log").write_text("one\n")
    (holdfast.folder / closed).chmod(0)
    holdfast.configure(outputs=[http.output()], inputs=[{
        "type": "filestream", "id": "app", "paths": [pattern],
        "prospector.scanner.check_interval": "20ms"}])
    holdfast.start(preexec_fn=obey_permissions)
    problem = wait_for_problem(holdfast, f"{holdfast.folder / named}: permission is denied")
    assert problem["level"] == "warning" and problem["since"]
    assert wait_for_problem(holdfast, "cannot read") == problem
    (holdfast.folder / closed).chmod(0o700)
    wait_for_output(holdfast, delivered=1)
    wait_until(lambda: holdfast.status()["diagnosis"]["level"] == "ok", "the warning's end")


def test_events_dropped_for_want_of_a_route_are_a_warning_until_a_reload(holdfast, http):
    def configure(match):
        holdfast.configure(routes=[{"match": match, "to": ["out"]}], outputs=[http.output()])

    configure("other")
    agent = holdfast.start()
    command(holdfast, "emit", "--timeout", "1m", "one", expect=1)
    assert wait_for_problem(holdfast, "has dropped 1 event")["level"] == "warning"
    configure("emit")
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_log("reloaded")
    assert holdfast.status()["diagnosis"]["level"] == "ok"


def test_a_forbidden_folder_of_containers_is_a_warning(holdfast):
    (holdfast.folder / "pods").mkdir(0)
    holdfast.configure(outputs=[deaf_output()], inputs=[
        {"type": "containers", "runtime": "kubernetes",
         "kubernetes.path": str(holdfast.folder / "pods")}])
    holdfast.start(preexec_fn=obey_permissions)
    assert wait_for_problem(holdfast, "pods: permission is denied")["since"]
