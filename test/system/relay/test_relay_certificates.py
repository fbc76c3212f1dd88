"""The certificates that `keygen` makes, held against the agent and against `openssl verify`."""
import re
import subprocess

import pytest

from harness.holdfast import numbered
from harness.relay import lines_of, wait_for_lines
from harness.waiting import wait_until


@pytest.fixture
def keygen(fleet):
    admin = fleet.add("admin")

    def run(*arguments, **options):
        return admin.run("keygen", "--authority", run.folder, *arguments, **options)
    run.folder = admin.folder / "tls"
    run()
    run("--centre", "localhost", "--centre", "127.0.0.1", "--centre", "::1")
    return run


def ssl(keygen, stem, **more):
    return {"certificate_authorities": [keygen.folder / "ca.pem"], **more,
            "certificate": keygen.folder / f"{stem}.pem", "key": keygen.folder / f"{stem}.key"}


def verifies(keygen, stem, *options):
    return subprocess.run(["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem", *options,
                           f"{stem}.pem"], cwd=keygen.folder, capture_output=True).returncode == 0


def test_a_device_sends_under_its_certified_name_until_it_is_revoked(fleet, keygen):
    fingerprint = re.search("ssl.revoked: (.*)", keygen("--device", "pump-1").stdout)[1]
    centre = fleet.receiver(ssl=ssl(keygen, "centre-localhost"))
    agent = centre.start()
    device = fleet.device("other", centre, numbered(0, 3),
                          output={"ssl": ssl(keygen, "device-pump-1")})
    device.start()
    wait_for_lines(centre, "pump-1", numbered(0, 3))
    centre.listen(ssl=ssl(keygen, "centre-localhost", revoked=[fingerprint]))
    agent.reload()
    device.log.write_text(device.log.read_text() + "late\n")
    agent.wait_for_log("revoked")
    assert lines_of(centre, "pump-1") == numbered(0, 3)


def test_a_device_cannot_pose_as_the_centre(fleet, keygen):
    keygen("--device", "localhost", "--device", "pump-1")
    false_centre = fleet.receiver(ssl=ssl(keygen, "device-localhost"))
    false_centre.start()
    device = fleet.device("pump-1", false_centre, ["secret"], output={
        "ssl": ssl(keygen, "device-pump-1", verification_mode="certificate")})
    device.start()
    wait_until(lambda: "purpose" in (device.output_status("up")["last_error"] or ""), "a refusal")
    assert lines_of(false_centre, "pump-1") == []


def test_each_certificate_has_one_role_at_any_date(keygen):
    keygen("--device", "a")
    keygen("--device", "brief", "--valid-for", "30d")
    for time in ("1", "4000000000"):
        assert verifies(keygen, "device-a", "-purpose", "sslclient", "-attime", time)
        assert verifies(keygen, "centre-localhost", "-purpose", "sslserver", "-attime", time,
                        "-verify_ip", "::1", "-verify_hostname", "localhost")
    assert not verifies(keygen, "device-a", "-purpose", "sslserver")
    assert not verifies(keygen, "centre-localhost", "-purpose", "sslclient")
    assert verifies(keygen, "device-brief")
    assert not verifies(keygen, "device-brief", "-attime", "4000000000")
    subprocess.run("openssl req -new -newkey ed25519 -nodes -keyout b.key -subj /CN=b | openssl "
                   "x509 -req -CA device-a.pem -CAkey device-a.key -out b.pem",
                   shell=True, check=True, cwd=keygen.folder, capture_output=True)
    assert not verifies(keygen, "b", "-no-CApath", "-untrusted", "device-a.pem")


def test_keys_are_private_and_nothing_is_overwritten(keygen):
    keygen("--device", "a")
    before = {path: path.read_bytes() for path in keygen.folder.iterdir()}
    assert [path.stat().st_mode & 0o777 for path in keygen.folder.glob("*.key")] == [0o600] * 3
    for arguments in ([], ["--centre", "localhost"], ["--device", "new", "--device", "a"]):
        assert "never overwritten" in keygen(*arguments, expect=1).stderr
    assert {path: path.read_bytes() for path in keygen.folder.iterdir()} == before


def test_bad_names_are_refused(keygen):
    for flag, names in {"--device": ["../a", "a/b", "a b", ".a", "é", "a" * 65],
                        "--centre": ["a:7044", "a,DNS:b", "*.a", "a..b", "10.0.0.256"]}.items():
        for name in names:
            assert f"{flag} takes" in keygen(flag, name, expect=2).stderr
    assert "twice" in keygen("--device", "a", "--device", "a", expect=2).stderr
    assert len(list(keygen.folder.iterdir())) == 4


def test_a_faulty_authority_is_named(keygen):
    for suffix, complaint in (("key", "does not belong"), ("pem", "not that of an authority")):
        (keygen.folder / f"centre-localhost.{suffix}").replace(keygen.folder / f"ca.{suffix}")
        assert complaint in keygen("--device", "a", expect=1).stderr
    (keygen.folder / "ca.key").write_text("")
    assert "its key cannot be read" in keygen("--device", "a", expect=1).stderr
    (keygen.folder / "ca.pem").unlink()
    assert "has no ca.pem" in keygen("--device", "a", expect=1).stderr
