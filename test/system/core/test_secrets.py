"""No secret leaves the agent as text, whoever puts it there."""
import base64
import html
import json
import urllib.parse
import urllib.request

import pytest

from harness.elasticsearch import Elasticsearch, failure
from harness.feeding import tail_into, wait_for_state
from harness.holdfast import append
from harness.outputs import dead_letters, probe
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until

TOKEN = "Zq7xK9mWp2Lr"


def secret_file(holdfast, text):
    path = holdfast.folder / "secret"
    path.write_text(text + "\n", encoding="utf-8")
    return "${file:%s}" % path


def all_that_is_said(holdfast, http, output, echo):
    """In an outage, and then about a dead letter. The receiver adds `echo(request)` to each."""
    port = free_port()
    http.respond = lambda request: Reply(401, b"echo " + echo(request).encode())
    log = tail_into(holdfast, ["good"], output, monitoring={"host": f"127.0.0.1:{port}"},
                    logging={"level": "debug"})
    agent = holdfast.start()
    assert "echo " in wait_for_state(holdfast, "retrying")["last_error"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    said = [direct.open(f"http://127.0.0.1:{port}/{page}").read().decode()
            for page in ("status", "metrics")]
    for command in ["status"], ["status", "--json"], ["check", "--connect", "--print"]:
        result = holdfast.run(*command, "-c", holdfast.config, expect=None)
        said += [result.stdout, result.stderr]
    http.respond = lambda request: (Reply(400, b"echo " + echo(request).encode())
                                    if b"poison" in request.body else Reply())
    append(log, ["poison", "later"])
    [letter] = wait_until(lambda: dead_letters(holdfast), "a dead letter")
    assert "echo " in letter
    agent.stop()
    return "\n".join([*said, letter, agent.log])


@pytest.mark.parametrize("settings, in_file", [
    ({"url": "http://ADDRESS/in/FILE"}, TOKEN),
    ({"url": "FILE"}, f"http://ADDRESS/hooks/{TOKEN}/in"),
    ({"url": None, "hosts": ["ADDRESS", "http://ADDRESS/"], "path": "/FILE"}, TOKEN),
    ({"url": f"http://ADDRESS/?a=1&key={TOKEN}"}, ""),
    ({"url": f"http://ann:{TOKEN}@ADDRESS/"}, ""),
    ({"url": f"http://{TOKEN}@ADDRESS/"}, ""),
    ({"proxy_url": f"http://ann:{TOKEN}@ADDRESS/"}, ""),
    ({"username": "ann", "password": TOKEN}, ""),
    ({"bearer_token": TOKEN}, ""),
    ({"headers": {"Authorization": f"Splunk {TOKEN}"}}, ""),
    ({"parameters": {"key": TOKEN}}, ""),
    ({"url": f"http://ADDRESS/services/T1/{TOKEN}"}, ""),
], ids=range(12))
def test_a_credential_that_is_echoed_is_masked_everywhere(holdfast, http, settings, in_file):
    def echo(request):
        header = request.headers["Authorization"] or request.headers["Proxy-Authorization"] or ""
        return f"{request.path} [{header.split(' ')[-1]}] {TOKEN}"
    reference = secret_file(holdfast, in_file.replace("ADDRESS", http.address))
    text = json.dumps(settings).replace("ADDRESS", http.address).replace("FILE", reference)
    said = all_that_is_said(holdfast, http, http.output(**json.loads(text)), echo)
    for form in TOKEN, *(base64.b64encode(pair.encode()).decode()
                         for pair in (f"ann:{TOKEN}", f"{TOKEN}:")):
        assert form not in said


@pytest.mark.parametrize("escape", [
    str, urllib.parse.quote_plus, html.escape, lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/").replace(
        "&", "\\u0026")], ids=range(5))
def test_a_secret_is_known_in_its_escaped_forms(holdfast, http, escape):
    password = "/Zq7 é\"x&K<9'%25\\\\+mW="
    http.respond = lambda request: Reply(401, f"not [{escape(password)}]!".encode())
    assert "not [********]!" in probe(holdfast, http.output(username="ann", password=password), 1)


@pytest.mark.parametrize("secrets, echoed, shown", [
    ([TOKEN], "." * 390 + TOKEN, "." * 390 + "********\n"),
    ([TOKEN], f"a{TOKEN}{TOKEN}z", "a****************z\n"),
    (["abcdefgh", "efghijkl"], "[abcdefghijkl]", "[********]\n"),
    (["pass"], "pass passes compass Bearer%20pass", "******** passes compass Bearer%20********\n"),
    (["ab"], "ab able", "HTTP 401: ******** able\n"),
], ids=["cut", "in a word", "overlapping", "short", "very short"])
def test_the_limits_of_masking(holdfast, http, secrets, echoed, shown):
    http.respond = lambda request: Reply(401, echoed.encode())
    headers = {f"X-Key-{number}": secret for number, secret in enumerate(secrets)}
    assert shown in probe(holdfast, http.output(headers=headers), 1)


def test_an_ordinary_word_in_a_header_or_query_stays(holdfast, http):
    http.respond = lambda request: Reply(
        401, f"application/json pier-4 true geoip {TOKEN} swordfish marlin herring".encode())
    output = http.output(url=http.url + "?refresh=true&pwd=marlin", parameters={"via": "geoip"},
                         headers={"Accept": "application/json", "X-Tenant": "pier-4",
                                  "X-Team": TOKEN, "X-Api-Key": "swordfish",
                                  "X-Other": secret_file(holdfast, "herring")})
    assert "application/json pier-4 true geoip" + " ********" * 4 in probe(holdfast, output, 1)


def test_status_and_the_log_name_a_host_without_its_path(holdfast, http):
    http.respond = lambda request: Reply(503)
    tail_into(holdfast, ["one"], http.output(url=None, hosts=[
        f"http://{http.address}/{path}" for path in ("marlin", "herring")]))
    agent = holdfast.start()
    status = wait_for_state(holdfast, "retrying")
    agent.stop()
    assert [host["host"] for host in status["hosts"]] == [f"http://{http.address}"] * 2
    assert f"http://{http.address}: HTTP 503" in agent.log
    assert "marlin" not in json.dumps(status) + agent.log


def test_an_id_or_a_state_that_equals_a_password_stays(holdfast, http):
    output = http.output(id="idle", username="ann", password="idle")
    tail_into(holdfast, [], output)
    agent = holdfast.start()
    wait_for_state(holdfast, "idle", "idle")
    agent.stop()


def test_the_reason_of_one_document_is_masked(holdfast):
    with Elasticsearch() as cluster:
        cluster.refusal = lambda document: failure(400, "parse_exception", f"with {TOKEN}")
        tail_into(holdfast, ["one"], cluster.output(api_key=f"id:{TOKEN}"))
        log = holdfast.once().stderr
    [letter] = dead_letters(holdfast)
    assert "with ********" in letter and TOKEN not in log
