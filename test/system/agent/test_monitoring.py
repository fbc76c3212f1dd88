import json
import socket
import time
from contextlib import closing
from http.client import HTTPSConnection

import pytest

from harness.admin import command, deaf_output, get, log_input, refuse_poison, wait_for_output
from harness.certificates import Authority
from harness.clocks import Clock
from harness.disks import noise
from harness.holdfast import numbered
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


def metrics(address):
    samples = (line.rsplit(" ", 1) for line in get(address, "/metrics")[1].splitlines()
               if not line.startswith("#"))
    return {name.removeprefix("holdfast_"): float(value) for name, value in samples}


def test_the_counters_add_up(holdfast, http, address):
    http.respond = refuse_poison
    lines = numbered(0, 50) + ["poison"] + ["noise"] * 9 + numbered(50, 90)
    holdfast.configure(inputs=[log_input(holdfast, lines)], monitoring={"host": address},
                       processors=[{"drop_event": {"when.equals.message": "noise"}}],
                       outputs=[http.output(), deaf_output("down")])
    holdfast.start()
    wait_for_output(holdfast, delivered=90, waiting=0)
    command(holdfast, "cursor", "set", "down", 21)

    figures = metrics(address)
    assert [figures[f'input_{name}_events_total{{input="app"}}']
            for name in ("read", "filtered", "stored")] == [100, 9, 91]
    for output, dead, gap in (("out", 1, 0), ("down", 0, 20)):
        owed, *parts = (figures[f'output_{name}{{output="{output}"}}'] for name in (
            "owed_events_total", "delivered_events_total", "waiting_events", "dead_events_total",
            "gap_events_total"))
        assert owed == sum(parts) >= 91 and parts[2:] == [dead, gap]
    assert json.loads(get(address, "/status")[1])["inputs"][0]["read"] == 100


def test_health_follows_delivery(holdfast, http, address):
    http.respond = lambda request: Reply(503)
    holdfast.configure(inputs=[log_input(holdfast)],
                       outputs=[http.output(), deaf_output("tap", required=False)],
                       monitoring={"host": address, "stall_timeout": "200ms"})
    holdfast.start()
    assert get(address, "/healthz") == (200, "ok\n")

    log_input(holdfast, ["one"])
    wait_until(lambda: get(address, "/healthz")[0] == 503, "a stall")
    [fault] = get(address, "/healthz")[1].splitlines()
    assert fault.startswith("Output out has delivered nothing")

    http.respond = lambda request: Reply()
    wait_for_output(holdfast, delivered=1)
    assert get(address, "/healthz")[0] == 200
    assert get(address, "/healthz", "HEAD") == (200, "")
    assert get(address, "/healthz", "POST")[0] == 405
    assert get(address, "/none")[0] == 404


def test_an_old_backlog_that_moves_is_healthy(holdfast, http, address):
    http.respond = lambda request: Reply(503)
    holdfast.configure(inputs=[log_input(holdfast, numbered(0, 2000))],
                       outputs=[http.output(bulk_max_size=1)],
                       monitoring={"host": address, "stall_timeout": "1s"})
    holdfast.start()
    wait_until(lambda: get(address, "/healthz")[0] == 503, "a stall")
    http.respond = lambda request: time.sleep(0.1) or Reply()
    wait_until(lambda: get(address, "/healthz")[0] == 200, "health")
    assert holdfast.output_status("out")["waiting"] > 0


def test_a_spent_budget_is_healthy_until_intake_pauses(holdfast, http, address):
    holdfast.configure(spool={"max_size": "4MiB"}, inputs=[log_input(holdfast, noise(0, 100))],
                       outputs=[http.output(budget="10KB/month")], monitoring={"host": address})
    holdfast.start()
    wait_for_output(holdfast, state="budget_spent")
    assert get(address, "/healthz")[0] == 200
    log_input(holdfast, noise(100, 12_000))
    wait_until(lambda: get(address, "/healthz") == (
        503, "The spool is full, and output out has spent its budget.\n"), "a pause")


def test_settings_without_a_host_are_refused(holdfast):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()],
                       monitoring={"stall_timeout": "1m"})
    assert "monitoring.host" in command(holdfast, "check", expect=2).stderr


def test_status_keeps_credentials_out(holdfast, http, address):
    http.respond = lambda request: Reply(401)
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], monitoring={"host": address},
                       outputs=[http.output(url=f"http://me:hunter2@{http.address}/?k=hunter2")])
    holdfast.start()
    wait_for_output(holdfast, state="retrying")
    page = get(address, "/status")[1]
    assert "401" in page and "hunter2" not in page


def test_a_port_in_use_is_named(holdfast):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()],
                           monitoring={"host": f"127.0.0.1:{taken.getsockname()[1]}"})
        assert "in use" in command(holdfast, "run", expect=1).stderr


def test_the_pages_can_require_a_client_certificate(holdfast, address):
    authority = Authority(holdfast.folder)
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()],
                       monitoring={"host": address, "ssl": authority.trust(authority.issue())})
    holdfast.start()

    def health(identity):
        with closing(HTTPSConnection(address, timeout=30,
                                     context=authority.client_context(identity))) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().read()
    for stranger in (None, Authority(holdfast.folder, "other").issue("scraper")):
        with pytest.raises(OSError):
            health(stranger)
    assert health(authority.issue("scraper")) == b"ok\n"


def test_heartbeats_carry_the_figures_and_sum_writes_across_restarts(holdfast, http):
    holdfast.configure(inputs=[log_input(holdfast, numbered(0, 5)),
                               {"type": "heartbeat", "id": "beat", "period": "100ms"}],
                       outputs=[http.output()])

    def beats(agent):
        figures = [event["holdfast"]["status"] for event in list(http.events)
                   if event["message"] == "heartbeat"]
        return [beat for beat in figures if beat["agent"]["pid"] == agent.process.pid]

    def written(beat):
        return sum(beat["agent"][f"disk_written_bytes_{day}"] for day in ("today", "yesterday"))

    first = holdfast.start()
    wait_until(lambda: any(beat["outputs"][0]["delivered"] > 5 for beat in beats(first)), "beats")
    first.stop()
    last = beats(first)[-1]
    assert last["inputs"][0]["read"] == 5 and "files" not in last["inputs"][0]
    if last["agent"]["disk_written_bytes"] == 0:
        pytest.skip("the kernel counts no writes to this file system")

    second = holdfast.start()
    wait_until(lambda: beats(second), "a beat after the restart")
    assert written(beats(second)[0]) >= written(last) > 0


def test_the_days_writes_roll_over_with_the_date(holdfast, http):
    clock = Clock(holdfast)
    clock.set(0)
    holdfast.configure(inputs=[{"type": "heartbeat", "period": "100ms"}], outputs=[http.output()])
    holdfast.start(env=clock.env)

    def days():
        beats = {}
        for event in list(http.events):
            beats.setdefault(event["@timestamp"][:10], []).append(
                event["holdfast"]["status"]["agent"])
        return list(beats.values())

    for passed, offset in enumerate((0, 1, 3)):
        clock.set(offset)
        wait_until(lambda: len(days()) > passed and len(days()[passed]) > 2, "a day's beats")
    first, second, after_a_break = days()[:3]
    if first[-1]["disk_written_bytes"] == 0:
        pytest.skip("the kernel counts no writes to this file system")
    assert second[1]["disk_written_bytes_yesterday"] >= first[-2]["disk_written_bytes_today"] > 0
    assert (second[1]["disk_written_bytes_yesterday"] + second[1]["disk_written_bytes_today"]
            <= second[1]["disk_written_bytes"])
    assert after_a_break[1]["disk_written_bytes_yesterday"] == 0
