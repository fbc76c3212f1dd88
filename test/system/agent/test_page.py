"""What the agent serves for its page. test/interop/test_page_in_browser.py looks at the page."""
import re
import socket
from contextlib import closing
from http.client import HTTPSConnection
from urllib.parse import quote

import pytest

from harness.admin import command, deaf_output, log_input, wait_for_output
from harness.certificates import Authority
from harness.clocks import Uptime
from harness.holdfast import ROOT, numbered
from harness.monitored import MARKUP, ask_as, get_json, start_centre, wait_for_problem
from harness.ports import free_port
from harness.receivers import Reply

SCRAPED = ["/metrics", "/healthz"]
OTHERS = ["/", "/status", "/page/main.js", "/page/status", "/page/history", "/page/devices"]


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


def start(holdfast, **monitoring):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()], monitoring=monitoring)
    return holdfast.start()


def test_the_page_is_small_whole_and_under_a_strict_policy(holdfast, address):
    start(holdfast, host=address)
    size = 0
    for file in (ROOT / "agent/status/page").glob("*"):
        if file.suffix not in (".html", ".js", ".css", ".svg"):
            continue
        reply = ask_as(address, address, "/" if file.suffix == ".html" else f"/page/{file.name}")
        assert reply.body == file.read_bytes()
        assert not re.search(rb"https?://(?!www.w3.org/2000/svg)", reply.body)
        size += len(reply.body)
    assert 0 < size < 100_000
    for path in SCRAPED + OTHERS + ["/page/none"]:
        headers = ask_as(address, address, path).headers
        policy = dict(part.split(" ", 1) for part in headers["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert policy.pop("require-trusted-types-for") == "'script'"
        assert set(policy.values()) == {"'none'", "'self'"}
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Cache-Control"] == "no-store"
        assert "Access-Control-Allow-Origin" not in headers


def test_on_loopback_a_strange_host_is_refused_everything(holdfast, address):
    start(holdfast, host=address, allowed_hosts=["Proxy.example"])
    for path in SCRAPED + OTHERS:
        for host in (address, "localhost:8080", "LOCALHOST", "[::1]:5066", "192.0.2.7", None,
                     socket.gethostname(), "proxy.example:443"):
            assert ask_as(host, address, path).status == 200, (host, path)
        for host in ("site.example", "site.example:5066", "127.0.0.1.site.example", "",
                     "localhost.site.example", "a.proxy.example", "unix:localhost", "a" * 300):
            reply = ask_as(host, address, path)
            assert reply.status == 403 and b"monitoring.allowed_hosts" in reply.body, (host, path)


def test_beyond_loopback_scrapers_may_use_any_name(holdfast, address):
    start(holdfast, host=address.replace("127.0.0.1", "0.0.0.0"))
    for path in SCRAPED + OTHERS:
        assert ask_as(address, address, path).status == 200
        assert ask_as("holdfast.logs.svc", address, path).status == (
            200 if path in SCRAPED else 403)


def test_with_tls_the_certificate_vouches_for_the_name(holdfast, address):
    authority = Authority(holdfast.folder)
    start(holdfast, host=address, ssl=authority.trust(authority.issue()))
    context = authority.client_context(authority.issue("operator"))
    with closing(HTTPSConnection(address, timeout=30, context=context)) as connection:
        connection.request("GET", "/status", headers={"Host": "agent.example"})
        assert connection.getresponse().status == 200


@pytest.mark.parametrize("name", ["logs.example:5066", "http://logs.example", "*.example"])
def test_an_allowed_host_that_could_never_match_is_refused(holdfast, address, name):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[deaf_output()],
                       monitoring={"host": address, "allowed_hosts": [name]})
    assert "without a scheme or a port" in command(holdfast, "check", expect=2).stderr


def test_the_page_is_sent_no_reply_and_no_list_of_files(holdfast, http, address):
    http.respond = lambda request: Reply(503, request.body)
    holdfast.configure(inputs=[log_input(holdfast, ["private"])], outputs=[http.output()],
                       monitoring={"host": address})
    holdfast.start()
    assert "private" in wait_for_problem(holdfast, "HTTP 503")["error"]
    sent = ask_as(address, address, "/page/status").body
    assert b"HTTP 503" in sent and b"private" not in sent and b"app.log" not in sent


def test_the_agent_keeps_an_hour_whoever_looks(holdfast, http, address):
    clock = Uptime(holdfast)

    def ship(first, end):
        log_input(holdfast, numbered(first, end))
        wait_for_output(holdfast, delivered=end)

    holdfast.configure(inputs=[log_input(holdfast)], outputs=[http.output(), deaf_output("down")],
                       monitoring={"host": address})
    agent = holdfast.start(env=clock.env)
    ship(0, 30)
    clock.skip_to(1800)
    agent.reload()
    ship(30, 37)
    clock.skip_to(3000)
    hour = get_json(address, "/page/history")
    out, down = hour["outputs"]
    assert hour["step_ms"] == 10_000 and 300 < len(hour["stored"]) < 320
    for counts in hour["stored"], out["delivered"]:
        assert [sum(counts[:20]), sum(counts[180:200]), sum(counts)] == [30, 7, 37]
    assert set(down["waiting"][20:180]) == {30} and set(down["waiting"][200:]) == {37}
    assert sum(down["delivered"]) == 0

    for seconds, stored in (4000, 7), (100_000, 0):
        clock.skip_to(seconds)
        hour = get_json(address, "/page/history")
        assert len(hour["stored"]) == 361 and sum(hour["stored"]) == stored
    assert set(hour["outputs"][1]["waiting"]) == {37}


def test_devices_come_in_pages_with_the_silent_and_the_gappy_first(holdfast, address):
    start_centre(holdfast, address, 146)

    def names(search=""):
        found, after = [], ""
        while after is not None:
            page = get_json(address, f"/page/devices?search={quote(search)}&after={quote(after)}")
            assert page["before"] == len(found) and len(page["devices"]) <= 25
            found += [device["id"] for device in page["devices"]]
            after = page["next"]
        assert page["matches"] == len(found)
        return found

    pumps = [f"pump-{number:05}" for number in range(146)]
    assert [name for name in names() if name != "hub"] == ["valve-2", "valve-1", MARKUP, *pumps]
    assert names("PUMP-000") == pumps[:100]
    assert names("src=x on") == [MARKUP]
    assert names("none") == []
