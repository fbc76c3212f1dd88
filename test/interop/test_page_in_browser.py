"""The page in Chromium. With SCREENSHOTS naming a folder, each view is saved there."""
import os
from pathlib import Path

import pytest

from harness.admin import command, deaf_output, log_input, wait_for_output
from harness.browser import Browser, Tab
from harness.clocks import Uptime
from harness.disks import noise
from harness.holdfast import numbered
from harness.monitored import MARKUP, start_centre, wait_for_problem
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as shared:
        yield shared


@pytest.fixture
def tab(browser):
    with Tab(browser) as opened:
        yield opened


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


def check_views(tab, address, name):
    """What must hold of every page, at both widths and in both themes."""
    backgrounds = set()
    for width, theme in (360, "dark"), (360, "light"), (1200, "dark"), (1200, "light"):
        tab.set_screen(width, theme)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        if folder := os.environ.get("SCREENSHOTS"):
            Path(folder, f"{name}-{width}-{theme}.png").write_bytes(tab.screenshot())
    assert len(backgrounds) == 2
    assert not any(word in tab.text() for word in ("undefined", "NaN", "null", "Infinity"))
    assert tab.texts("main img") == [] and tab.complaints() == []
    assert {event["request"]["url"].split("/")[2]
            for event in tab.events("Network.requestWillBeSent")} == {address}


def test_a_healthy_agent(holdfast, http, tab, address):
    holdfast.configure(
        name="pump-17", monitoring={"host": address}, spool={"classes": {"alarm": {"priority": 1}}},
        inputs=[log_input(holdfast, numbered(0, 1200)),
                log_input(holdfast, ["fire"], "alarms", **{"class": "alarm"})],
        outputs=[http.output(budget="1GB/month")])
    holdfast.start()
    wait_for_output(holdfast, delivered=1201)
    tab.open(f"http://{address}/")
    tab.wait_for("h1", "Everything is arriving.")
    assert "pump-17" in tab.evaluate("document.title")
    assert tab.texts("#flow strong") == ["app", "alarms", "alarm", "default", "out"]
    assert tab.evaluate("document.querySelectorAll('#wires path').length") == 4
    assert "1,201 delivered · 0 waiting" in tab.text("#flow")
    assert tab.texts("#rates .y-axis span")[0] != "0.2", "the chart lacks the time before the page"
    assert "Budget of output out" in tab.text("#room") and tab.texts("#devices") == []
    check_views(tab, address, "healthy")

    tab.evaluate("getSelection().selectAllChildren(document.querySelector('#flow strong'))")
    log_input(holdfast, ["more"])
    tab.wait_for("#flow", "1,202 delivered")
    assert tab.evaluate("getSelection().toString()") == "app"


def test_a_failing_agent_says_what_status_says_and_quotes_no_event(holdfast, http, tab, address):
    http.respond = lambda request: Reply(400, request.body) if b"4111" in request.body else Reply()
    holdfast.configure(
        name=MARKUP, monitoring={"host": address, "stall_timeout": "1ms"},
        inputs=[log_input(holdfast, ["card 4111", "fine"])],
        outputs=[http.output(url=f"http://me:hunter2@{http.address}/"), deaf_output("down")])
    holdfast.start()
    wait_for_output(holdfast, dead_letters=1, waiting=0)
    http.respond = lambda request: Reply(401, f"{MARKUP} hunter2 card 4111".encode())
    log_input(holdfast, ["card 4111 again"])
    command(holdfast, "cursor", "set", "down", 2)
    command(holdfast, "hold", "add", "--reason", MARKUP, "--since", "2026-03-01")
    wait_for_output(holdfast, waiting=2)  # with the event about the gap
    assert "4111" in wait_for_problem(holdfast, "HTTP 401")["error"]

    tab.open(f"http://{address}/")
    tab.wait_for("h1", "Events are not arriving.")
    problems = holdfast.status()["diagnosis"]["problems"]
    assert len(tab.texts("#problems li")) == len(problems) == 4
    for shown, problem in zip(tab.texts("#problems li"), problems):
        assert problem["remedy"].replace("`", "") in shown
        assert problem["message"].split(", ")[-1] in shown
        assert not problem["since"] or problem["since"][:16].replace("T", " ") in shown
    dead, gap, hold = tab.texts("#losses tbody tr")
    assert dead == "HTTP 400 Bad Request out 1"
    assert gap.startswith("Skipped by a command") and gap.endswith("down, class default 1 event")
    assert hold.startswith(f"1: {MARKUP} Events from 2026-03-01") and tab.text("#name") == MARKUP
    assert tab.text("#backlog .legend") == "For out 2 For down 3"
    everything = tab.evaluate("document.documentElement.outerHTML")
    assert "card 4111" not in everything and "hunter2" not in everything
    check_views(tab, address, "failing")


def test_a_files_name_stays_text(holdfast, http, tab, address):
    path = holdfast.folder / f"{MARKUP}\u202e.log"
    path.write_text("whole\nhalf")
    holdfast.configure(inputs=[{"type": "filestream", "paths": [holdfast.folder / "*.log"]}],
                       outputs=[http.output()], monitoring={"host": address})
    agent = holdfast.start()
    wait_for_output(holdfast, delivered=1)
    agent.stop()
    path.unlink()
    holdfast.start()
    tab.open(f"http://{address}/")
    tab.wait_for("#losses", f"/{MARKUP}\ufffd.log at least 4 B")
    assert tab.texts("main img") == [] and tab.complaints() == []


def test_a_full_agent(holdfast, http, tab, address):
    holdfast.configure(spool={"max_size": "4MiB"}, monitoring={"host": address},
                       inputs=[log_input(holdfast, noise(0, 12_000))],
                       uplinks={"cell": {"budget": "100KB/month"}},
                       outputs=[http.output(uplink="cell")])
    holdfast.start()
    wait_for_problem(holdfast, "The spool is full, and output out has spent its budget.")
    tab.open(f"http://{address}/")
    tab.wait_for("#problems", "The spool is full, and output out has spent its budget.")
    assert tab.texts("#room .badge") == ["full", "spent"]
    renewal = holdfast.status()["uplinks"][0]["budget"]["renews_at"]
    assert f"Renews {renewal[:10]}" in tab.text("#room")
    check_views(tab, address, "full")


def test_a_fleet_by_keyboard(holdfast, tab, address):
    start_centre(holdfast, address, 10_000)
    tab.open(f"http://{address}/")
    tab.wait_for("#device-range", "1 to 25 of 10,00")
    silent, gappy, marked = tab.texts("#device-rows tbody tr")[:3]
    assert silent.startswith("valve-2 silent hasty") and gappy.startswith("valve-1 1 gap fleet")
    assert marked.startswith(MARKUP)
    assert tab.evaluate("document.querySelectorAll('*').length") < 1000
    check_views(tab, address, "fleet")

    def move_to(element_id):
        wait_until(lambda: tab.press("Tab") or tab.evaluate("document.activeElement.id")
                   == element_id, f"the focus on {element_id}")

    move_to("search")
    tab.type("PUMP-099")
    tab.wait_for("#device-range", "1 to 25 of 100")
    move_to("next")
    tab.press("Enter")
    tab.wait_for("#device-range", "26 to 50 of 100")
    assert tab.texts("#device-rows tbody tr")[-1].startswith("pump-09949")
    assert tab.evaluate("document.activeElement.id") == "next"
    assert max(event["encodedDataLength"] for event in tab.events("Network.loadingFinished")) < 2e4


def test_the_page_tells_when_the_agent_hangs_or_stops_and_when_it_is_back(holdfast, tab, address):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()],
                       monitoring={"host": address})
    agent = holdfast.start()
    tab.open(f"http://{address}/")
    tab.wait_for("h1", "Everything is arriving.")
    with agent.frozen():
        tab.wait_for("h1", "The agent does not answer.")
        assert "Since" in tab.text("#problems") and tab.texts(".stale")
        check_views(tab, address, "silent")
    tab.wait_for("h1", "Everything is arriving.")
    assert not tab.texts(".stale")
    agent.stop()
    tab.wait_for("h1", "The agent does not answer.")
    holdfast.start()
    tab.wait_for("h1", "Everything is arriving.")


def test_the_charts_can_be_read_by_keyboard(holdfast, tab, address):
    clock = Uptime(holdfast)
    holdfast.configure(inputs=[log_input(holdfast, numbered(0, 5))], outputs=[deaf_output()],
                       monitoring={"host": address})
    holdfast.start(env=clock.env)
    wait_for_output(holdfast, waiting=5)
    clock.skip_to(1800)
    log_input(holdfast, numbered(5, 605))
    wait_for_output(holdfast, waiting=605)
    tab.open(f"http://{address}/")
    tab.wait_for("#backlog", "−1h −45m −30m −15m now For out 605")
    for key in "Tab", "Tab", "ArrowLeft", "ArrowLeft":
        tab.press(key)
    assert tab.text("#backlog figcaption") == "Events waiting 2m ago"
    assert tab.text("#backlog .legend") == "For out 5"
