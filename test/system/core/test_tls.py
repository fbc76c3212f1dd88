"""The ssl settings, which must mean the same on a stream, under libcurl and on a listener."""
import base64
import contextlib
import hashlib
import http.client
import os
import socket
import ssl
import subprocess

import pytest

from harness.certificates import Authority
from harness.holdfast import BINARY, numbered
from harness.outputs import deliver, lines_input, mistake, probe
from harness.ports import free_port
from harness.receivers import HttpReceiver, TcpReceiver

LINES = numbered(0, 10)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture(params=[TcpReceiver, HttpReceiver])
def kind(request):
    return request.param


def openssl(*arguments, stdin=None):
    return subprocess.run(["openssl", *arguments], input=stdin, check=True,
                          capture_output=True).stdout


def pin(certificate):
    key = openssl("pkey", "-pubin", "-outform", "DER",
                  stdin=openssl("x509", "-in", certificate, "-pubkey", "-noout"))
    return base64.b64encode(hashlib.sha256(key).digest()).decode()


def test_events_arrive_with_both_sides_proved(holdfast, authority, kind):
    lines = numbered(0, 10000)
    with kind(authority.server_context(require_client=True)) as receiver:
        deliver(holdfast, receiver.output(ssl=authority.trust(authority.issue("device"))),
                lines_input(holdfast, lines))
        receiver.wait_for(len(lines))
    assert receiver.messages == lines


def test_nothing_is_delivered_to_a_server_that_refuses_us(holdfast, authority, kind):
    with kind(authority.server_context(require_client=True)) as receiver:
        output = receiver.output(ssl=authority.trust())
        probe(holdfast, output, expect=1)
        holdfast.configure(inputs=[lines_input(holdfast, LINES)], outputs=[output])
        holdfast.once("--timeout", "500ms", expect=75)
    assert holdfast.output_status("out")["waiting"] == len(LINES)


def test_only_listed_or_system_authorities_are_trusted(holdfast, authority, kind):
    system = {"SSL_CERT_FILE": str(authority.certificate)}
    other = Authority(holdfast.folder, "other")
    with kind(authority.server_context()) as receiver:
        default = receiver.output(ssl={"enabled": True})
        assert "local issuer" in probe(holdfast, default, expect=1)
        probe(holdfast, default, env=system)
        probe(holdfast, receiver.output(ssl=other.trust()), expect=1, env=system)
        probe(holdfast, receiver.output(ssl={"verification_mode": "none"}))


@pytest.mark.parametrize("common_name, names, passing", [
    ("server", "DNS:elsewhere", {"certificate"}),
    ("localhost", "", {"certificate", "full"}),
    ("server", "DNS:localhost", {"certificate", "full", "strict"}),
])
def test_what_each_mode_asks_of_the_name(holdfast, authority, kind, common_name, names, passing):
    with kind(authority.server_context(authority.issue(common_name, names))) as receiver:
        for mode in "certificate", "full", "strict":
            output = receiver.output(ssl={**authority.trust(), "verification_mode": mode},
                                     hosts=[f"localhost:{receiver.port}"])
            output.pop("url", None)
            probe(holdfast, output, expect=0 if mode in passing else 1)


def test_an_address_must_be_in_the_certificate(holdfast, authority, kind):
    with kind(authority.server_context(authority.issue(names="IP:127.0.0.2"))) as receiver:
        probe(holdfast, receiver.output(ssl=authority.trust()), expect=1)


def test_pins_and_fingerprints(holdfast, authority, kind):
    other = Authority(holdfast.folder, "other")
    server = authority.issue()
    # The server also presents an authority that did not sign its certificate.
    with open(server.certificate, "a") as chain:
        chain.write(authority.certificate.read_text() + other.certificate.read_text())
    with kind(authority.server_context(server)) as receiver:
        for owner, status in (authority, 0), (other, 1):
            printed = openssl("x509", "-in", owner.certificate, "-noout", "-fingerprint", "-sha256")
            fingerprint = printed.decode().strip().split("=")[1]
            probe(holdfast, receiver.output(ssl={"ca_trusted_fingerprint": fingerprint}), status)
            pinned = {**authority.trust(), "ca_sha256": [pin(owner.certificate)]}
            said = probe(holdfast, receiver.output(ssl=pinned), status)
        assert "ca_sha256" in said


def test_versions_suites_and_curves_are_held_to(holdfast, authority, kind):
    context = authority.server_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256")
    with kind(context) as receiver:
        for settings, status in [
                ({"supported_protocols": ["TLSv1.3"]}, 1),
                ({"cipher_suites": ["ECDHE-ECDSA-AES-256-GCM-SHA384"]}, 1),
                ({"curve_types": ["P-384"]}, 1),
                ({"supported_protocols": ["TLSv1.2"], "curve_types": ["P-256"],
                  "cipher_suites": ["ECDHE-ECDSA-AES-128-GCM-SHA256"]}, 0)]:
            probe(holdfast, receiver.output(ssl={**authority.trust(), **settings}), status)


def test_pem_as_text_as_windows_saves_it_and_under_a_passphrase(holdfast, authority, kind):
    device = authority.issue("device")
    saved = holdfast.folder / "saved.pem"
    saved.write_bytes(b"\xef\xbb\xbf" + authority.certificate.read_bytes().replace(b"\n", b"\r\n"))
    key = openssl("pkey", "-in", device.key, "-aes128", "-passout", "pass:s3cret").decode()
    settings = {"certificate_authorities": [saved], "certificate": device.certificate.read_text(),
                "key": key}
    with kind(authority.server_context(require_client=True)) as receiver:
        assert "ssl.key_passphrase" in mistake(holdfast, receiver.output(ssl=settings))
        deliver(holdfast, receiver.output(ssl={**settings, "key_passphrase": "s3cret"}),
                lines_input(holdfast, LINES))
        receiver.wait_for(len(LINES))
    printed = holdfast.run("check", "-c", holdfast.config, "--print").stdout
    assert "s3cret" not in printed and "PRIVATE KEY" not in printed


@pytest.mark.parametrize("place", ["tcp", "http", "kafka", "beats", "redis", "monitoring"])
def test_check_names_bad_files(holdfast, authority, full_build, place):
    def check(settings, expect):
        address, source = "127.0.0.1:9", lines_input(holdfast)
        sections = {"inputs": [source], "outputs": [{"type": "console"}]}
        if place == "monitoring":
            sections[place] = {"host": address, "ssl": settings}
        elif place in ("beats", "redis"):
            key = "host" if place == "beats" else "hosts"
            sections["inputs"].append({"type": place, key: address, "ssl": settings})
        else:
            sections["outputs"].append({"type": place, "hosts": [address], "ssl": settings,
                                        **({"topic": "logs"} if place == "kafka" else {})})
        holdfast.configure(**sections)
        result = holdfast.run("check", "-c", holdfast.config, expect=expect)
        assert ("is valid" in result.stdout) == (expect == 0)
        return result.stderr

    device, expired = authority.issue("device"), holdfast.folder / "expired.crt"
    subprocess.run(["openssl", "x509", "-in", device.certificate, "-key", device.key, "-days", "-1",
                    "-out", expired], check=True, capture_output=True)
    good = authority.trust(device)
    check(good, 0)
    check({**good, "enabled": False, "key": "absent.pem"}, 0)
    for settings, words in [
            ({"certificate_authorities": ["absent.pem"]}, "absent.pem"),
            ({"certificate_authorities": [device.key]}, "holds no certificate in PEM form"),
            ({"certificate": "absent.pem"}, "ssl.certificate: "),
            ({"certificate": expired}, "has expired"),
            ({"key": "absent.pem"}, "ssl.key: cannot read"),
            ({"key": device.certificate}, "not a private key"),
            ({"key": authority.own.key}, "mismatch"),
            ({"cipher_suites": ["NO-SUCH"]}, "ssl.cipher_suites")]:
        said = check({**good, **settings}, 2)
        assert words in said and "holdfast.yml:" in said


def test_check_says_what_it_may_not_read(holdfast, authority, tcp):
    device = authority.issue("device")
    device.key.chmod(0)
    holdfast.configure(inputs=[lines_input(holdfast)], outputs=[tcp.output(ssl=device.settings())])
    as_anyone = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    result = subprocess.run([*as_anyone, BINARY, "check", "-c", holdfast.config], env=holdfast.env,
                            capture_output=True, text=True)
    assert result.returncode == 1 and "run as the agent's user" in result.stderr


@pytest.mark.parametrize("settings, words", [
    ({"certificate": "a.pem"}, "must be given together"),
    ({"supported_protocols": ["TLSv1.1"]}, "use TLSv1.2 or TLSv1.3"),
    ({"curve_types": ["P256"]}, 'did you mean "P-256"'),
    ({"ca_sha256": ["abc"]}, "in Base64"),
    ({"ca_trusted_fingerprint": "abc"}, "64 hex digits"),
])
def test_mistakes_are_named(holdfast, tcp, settings, words):
    assert words in mistake(holdfast, tcp.output(ssl=settings))


def test_a_certificate_renewed_on_disk_is_used_at_the_next_connect(holdfast, authority, kind):
    device = Authority(holdfast.folder, "other").issue("device")
    with kind(authority.server_context(require_client=True)) as receiver:
        holdfast.configure(inputs=[lines_input(holdfast, LINES)],
                           outputs=[receiver.output(ssl=authority.trust(device))])
        agent = holdfast.start()
        agent.wait_for_log("output out: ")
        renewed = authority.issue("device")
        renewed.key.replace(device.key)
        renewed.certificate.replace(device.certificate)
        receiver.wait_for_messages(LINES)
        agent.stop()


def start_listener(holdfast, tcp, settings):
    port = free_port()
    holdfast.configure(inputs=[{"type": "http", "id": "in", "host": f"127.0.0.1:{port}",
                                "ssl": settings}], outputs=[tcp.output()])
    return holdfast.start(), port


def post(port, context, body=b'{"message": "hi"}\n'):
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", port, context=context,
                                                        timeout=30)) as connection:
        connection.request("POST", "/", body, {"Content-Type": "application/x-ndjson"})
        return connection.getresponse().status


def test_a_listener_with_authorities_wants_their_certificates(holdfast, tcp, authority):
    agent, port = start_listener(holdfast, tcp, authority.trust(authority.issue()))
    for identity in None, Authority(holdfast.folder, "other").issue("device"):
        with pytest.raises(OSError):
            post(port, authority.client_context(identity))
    with socket.create_connection(("127.0.0.1", port)) as plain:
        plain.sendall(b"POST / HTTP/1.1\r\n\r\n")
    body = b'{"message": "hi"}\n' * 20000
    assert post(port, authority.client_context(authority.issue("device")), body) == 200
    tcp.wait_for(20000)
    agent.stop()
    assert len(tcp.events) == 20000


def test_a_listener_lives_through_a_renewal_in_two_steps(holdfast, tcp, authority):
    server = authority.issue()
    agent, port = start_listener(holdfast, tcp, server.settings())
    successor = Authority(holdfast.folder, "successor")
    renewed = successor.issue()
    renewed.key.replace(server.key)
    assert post(port, authority.client_context()) == 200
    renewed.certificate.replace(server.certificate)
    assert post(port, successor.client_context()) == 200
    agent.stop()
    assert "stay in use" in agent.log
