"""The http output, and what all HTTP outputs share: requests, replies and proxies."""
import base64
import json
import threading

import pytest

from harness.admin import wait_for_output
from harness.holdfast import messages, numbered
from harness.outputs import dead_letters, deliver, in_turn, lines_input, mistake, probe
from harness.receivers import CUT_IN_ITS_HEADERS, HttpReceiver, Reply

LINES = numbered(0, 20)
PAGE = b"<!DOCTYPE html><html><body>Please log in</body></html>"
BASIC = "Basic " + base64.b64encode(b"ann:s3cret").decode()


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd"])
def test_lines_arrive_in_order_on_one_connection(holdfast, http, compression):
    lines = numbered(0, 5000)
    deliver(holdfast, http.output(compression=compression), lines_input(holdfast, lines))
    assert http.messages == lines
    assert len(http.requests) > 1 and len(http.connections) == 1
    headers = http.requests[0].headers
    assert headers["Content-Type"] == "application/x-ndjson"
    assert headers.get("Content-Encoding", "none") == compression
    assert "Expect" not in headers and "Transfer-Encoding" not in headers


def test_a_wider_window_sends_side_by_side(holdfast, http):
    together = threading.Barrier(2, timeout=30)

    def respond(request):
        if request.events[0]["message"] in ("line 10", "line 11"):
            together.wait()
        return Reply()
    http.respond = respond
    deliver(holdfast, http.output(window=4, bulk_max_size=1), lines_input(holdfast, LINES))
    assert sorted(http.messages) == sorted(LINES)


def test_the_body_can_be_an_array(holdfast, http):
    http.respond = lambda request: Reply(keeps_events=False)
    deliver(holdfast, http.output(format="json_array"), lines_input(holdfast, LINES))
    assert [m for r in http.requests for m in messages(json.loads(r.body))] == LINES
    assert http.requests[0].headers["Content-Type"] == "application/json"


def test_headers_and_parameters_are_sent_as_text(holdfast, http):
    output = http.output(url=http.url + "in?a=1", parameters={"q": "x&y=z #é"},
                         headers={"X-Site": "pier 4", "X-Empty": "", "content-type": "text/plain"})
    deliver(holdfast, output, lines_input(holdfast, LINES))
    request = http.requests[0]
    assert request.path.lower() == "/in?a=1&q=x%26y%3dz+%23%c3%a9"
    assert (request.headers["X-Site"], request.headers["X-Empty"]) == ("pier 4", "")
    assert request.headers.get_all("Content-Type") == ["text/plain"]


@pytest.mark.parametrize("settings, header", [
    ({"username": "ann", "password": "s3cret"}, BASIC),
    ({"url": "http://ann:s3cret@ADDRESS/"}, BASIC),
    ({"url": "ann:s3cret@ADDRESS/?key=s3cret"}, BASIC),
    ({"bearer_token": "s3cret\n"}, "Bearer s3cret"),
    ({"headers": {"Authorization": "Splunk s3cret"}}, "Splunk s3cret"),
    ({"parameters": {"key": "s3cret"}}, None),
], ids=range(6))
def test_credentials_are_sent_and_never_shown(holdfast, http, settings, header):
    settings = json.loads(json.dumps(settings).replace("ADDRESS", http.address))
    http.respond = in_turn(Reply(401), then=lambda request: Reply())
    log = deliver(holdfast, http.output(**settings), lines_input(holdfast, LINES)).stderr
    assert http.requests[-1].headers.get("Authorization") == header
    assert "HTTP 401" in log
    printed = holdfast.run("check", "-c", holdfast.config, "--print", "--connect").stdout
    assert "s3cret" not in log + printed + json.dumps(holdfast.status())


@pytest.mark.parametrize("settings, words", [
    ({"headers": {"X-A": "s3cret\r\nX-B: 2"}}, "cannot hold a line break"),
    ({"headers": {"X-A: 1\r\nX-B": "2"}}, "not a valid name"),
    ({"headers": {"Content-Length": "1"}}, "describes the body"),
    ({"headers": ["X-A: 1"]}, "expected keys with values"),
    ({"bearer_token": "s3cret\nX-B: 2"}, "cannot hold a line break"),
    ({"bearer_token": "s3cret", "username": "ann"}, "already gives the Authorization"),
    ({"password": "s3cret"}, "needs a username"),
    ({"url": "ftp://ann:s3cret@127.0.0.1/"}, "must start with http"),
    ({"url": "http://ann:s3cret@127.0.0.1/a b"}, "not a usable URL"),
    ({"url": None}, 'either "url" or "hosts"'),
    ({"ssl": {"verification_mode": "full"}}, "unencrypted"),
    ({"proxy_url": "ftp://ann:s3cret@127.0.0.1"}, "the scheme must be"),
    ({"expect": {"status": [302]}}, "from 200 to 299"),
])
def test_mistakes_are_named_without_their_secrets(holdfast, http, settings, words):
    message = mistake(holdfast, http.output(**settings))
    assert words in message and "s3cret" not in message


@pytest.mark.parametrize("reply, settings, words", [
    (Reply(200, PAGE, {"Content-Type": "text/html"}), {}, "captive portal"),
    (Reply(200, b"\xef\xbb\xbf" + PAGE), {}, "captive portal"),
    (Reply(200, b"Please log in", {"Content-Type": "text/html"}), {}, "captive portal"),
    (Reply(200), {"expect": {"status": 202}}, "not the expected reply"),
    (Reply(202, b"no"), {"expect": {"body": "^stored$"}}, "not the expected reply"),
    (Reply(200, b"x" * (17 << 20)), {}, "the reply is longer than"),
    (Reply(503, b"busy\x1b[2J"), {}, r"HTTP 503: busy\x1b[2J"),
])
def test_only_the_expected_reply_is_a_delivery(holdfast, http, reply, settings, words):
    reply.keeps_events = False
    http.respond = in_turn(reply, then=lambda request: Reply(202, b"stored"))
    log = deliver(holdfast, http.output(**settings), lines_input(holdfast, LINES)).stderr
    assert http.messages == LINES
    assert words in log


@pytest.mark.parametrize("whole", [
    b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK", b"HTTP/1.0 200 OK\nServer: old\n\n",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 Done\r\nServer: x\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nOK\r\n0\r\nSum: 1\r\n\r\n"])
def test_a_reply_that_is_cut_anywhere_is_no_delivery(holdfast, http, whole):
    cuts = [Reply(keeps_events=False, raw=whole[:length]) for length in range(len(whole) - 2)]
    http.respond = in_turn(CUT_IN_ITS_HEADERS, *cuts, then=lambda request: Reply(raw=whole))
    output = http.output(backoff={"init": "1ms", "max": "1ms"})
    log = deliver(holdfast, output, lines_input(holdfast, LINES[:1])).stderr
    assert http.messages == LINES[:1]
    assert "broke off in its headers" in log


@pytest.mark.parametrize("body, settings", [
    (b"OK", {}), (b'{"ok": true}', {}), (PAGE, {"expect": {"body": "log in"}})])
def test_replies_that_are_merely_called_html_can_be_deliveries(holdfast, http, body, settings):
    http.respond = lambda request: Reply(200, body, {"Content-Type": "text/html"})
    deliver(holdfast, http.output(**settings), lines_input(holdfast, LINES))
    assert http.messages == LINES


def test_a_redirect_is_not_followed(holdfast, http):
    with HttpReceiver() as portal:
        http.respond = in_turn(Reply(307, headers={"Location": portal.url}),
                               then=lambda request: Reply())
        log = deliver(holdfast, http.output(), lines_input(holdfast, LINES)).stderr
    assert http.messages == LINES and not portal.connections
    assert f"not followed, to {portal.url}" in log


@pytest.mark.parametrize("status", [400, 413, 422])
def test_statuses_that_blame_an_event(holdfast, http, status):
    http.respond = lambda request: Reply(status if b'"line 7"' in request.body else 200, b"why")
    deliver(holdfast, http.output(), lines_input(holdfast, LINES))
    assert sorted(http.messages) == sorted(set(LINES) - {"line 7"})
    [letter] = dead_letters(holdfast)
    assert f"HTTP {status}: why" in letter


def test_a_kept_connection_that_was_closed_costs_no_attempt(holdfast, http):
    holdfast.configure(inputs=[lines_input(holdfast, LINES[:10])], outputs=[http.output()])
    agent = holdfast.start()
    http.wait_for(10)
    wait_for_output(holdfast, waiting=0)
    http.stop()
    http.start()
    lines_input(holdfast, LINES[10:])
    http.wait_for(20)
    assert holdfast.output_status("out")["retries"] == 0
    agent.stop()


def test_a_proxy_is_used_when_named(holdfast, http):
    with HttpReceiver() as proxy:
        probe(holdfast, http.output(proxy_url=f"http://ann:s3cret@{proxy.address}"))
        [request] = proxy.requests
        assert (request.path, request.headers["Proxy-Authorization"]) == (http.url, BASIC)
        assert not http.requests


@pytest.mark.parametrize("host, settings, variables, is_proxied", [
    ("a.localhost", {}, "http_proxy=PROXY", True),
    ("a.localhost", {}, "HTTP_PROXY=PROXY http_proxy=ftp://127.0.0.1", True),
    ("a.localhost", {}, "HTTP_PROXY= http_proxy=PROXY", True),
    ("a.localhost", {}, "HTTPS_PROXY=PROXY ALL_PROXY=PROXY", False),
    ("a.localhost", {}, "HTTP_PROXY=PROXY NO_PROXY=other no_proxy=*", True),
    ("a.localhost", {}, "HTTP_PROXY=PROXY no_proxy=*.localhost", False),
    ("a.localhost", {}, "HTTP_PROXY=PROXY NO_PROXY=a.localhost:PORT", False),
    ("a.localhost", {"proxy_disable": True}, "HTTP_PROXY=PROXY", False),
    ("127.0.0.1", {}, "HTTP_PROXY=PROXY", False),
])
def test_the_proxy_of_the_environment(holdfast, http, host, settings, variables, is_proxied):
    with HttpReceiver() as proxy:
        variables = variables.replace("=PROXY", f"={proxy.address}").replace("PORT", str(http.port))
        probe(holdfast, http.output(url=f"http://{host}:{http.port}/", **settings),
              env=dict(pair.split("=") for pair in variables.split()))
        assert (len(proxy.requests), len(http.requests)) == (is_proxied, not is_proxied)


def test_https_has_a_proxy_of_its_own(holdfast, http):
    with HttpReceiver() as proxy:
        said = probe(holdfast, http.output(url=f"https://a.localhost:{http.port}/"), expect=1,
                     env={"HTTPS_PROXY": proxy.url, "HTTP_PROXY": "ftp://127.0.0.1"})
        assert "CONNECT" in said and proxy.connections and not http.connections


@pytest.mark.parametrize("proxy", ["ftp://ann:s3cret@127.0.0.1", "http://ann:s3cret@127.0.0.1:x"])
def test_a_bad_proxy_in_the_environment_keeps_its_password(holdfast, http, proxy):
    said = probe(holdfast, http.output(url=f"http://receiver.localhost:{http.port}/"), expect=1,
                 env={"http_proxy": proxy})
    assert "http_proxy" in said and "s3cret" not in said


def test_retry_after_beside_a_success_is_no_pause(holdfast, http):
    http.respond = lambda request: Reply(202, headers={"Retry-After": 3600})
    deliver(holdfast, http.output(bulk_max_size=10), lines_input(holdfast, LINES))
    assert http.messages == LINES


@pytest.mark.parametrize("reply, status", [
    (Reply(), 0), (Reply(400, b"empty body"), 0), (Reply(401), 1), (Reply(400, PAGE), 1)])
def test_check_connect_stores_nothing(holdfast, http, reply, status):
    http.respond = lambda request: reply
    probe(holdfast, http.output(), expect=status)
    assert [request.body for request in http.requests] == [b""]
