"""`make image`, as Debian's tools for images read it, and the binary among its files alone."""
import hashlib
import json
import os
import sqlite3
import subprocess

import pytest

from harness.certificates import Authority
from harness.holdfast import ROOT, json_lines, messages
from harness.receivers import HttpReceiver

ARCHIVE = ROOT / "build/holdfast-image.tar"
NAME = "example.org/holdfast:test"

pytestmark = pytest.mark.timeout(900)


def output_of(*command, expect=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == expect, result.stdout + result.stderr
    return result.stderr if expect else result.stdout


def make_image():
    output_of("make", "image", f"IMAGE={NAME}", cwd=ROOT,
              env={name: value for name, value in os.environ.items() if "MAKE" not in name})
    return hashlib.sha256(ARCHIVE.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def digest():
    return make_image()


@pytest.fixture
def root(digest, tmp_path):
    output_of("skopeo", "--insecure-policy", "copy", f"oci-archive:{ARCHIVE}:{NAME}",
              f"oci:{tmp_path}/layout:copy")
    output_of("umoci", "unpack", "--rootless", "--image", tmp_path / "layout:copy",
              tmp_path / "bundle")
    (tmp_path / "bundle/rootfs/proc").mkdir()  # a runtime provides these two
    (tmp_path / "bundle/rootfs/etc/hosts").write_text("127.0.0.1 localhost\n")
    return tmp_path / "bundle/rootfs"


def run_in(root, *arguments, **options):
    """The image's own command, with further arguments or, if they begin with a command, others."""
    entrypoint, *default = json.loads((root / "../config.json").read_text())["process"]["args"]
    arguments = [*default, *arguments] if arguments[0].startswith("-") else arguments
    return output_of("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc",
                     f"--root={root}", entrypoint, *arguments, env={"PATH": os.defpath},
                     **options)


def configure(root, inputs=(), outputs=(), **sections):
    (root / "etc/holdfast/holdfast.yml").write_text(json.dumps({
        "spool": {"path": "/var/lib/holdfast"}, "outputs": [{"type": "console"}, *outputs],
        "inputs": list(inputs), **sections}))


def test_it_is_the_same_each_time_and_fit_for_docker_load(digest):
    assert make_image() == digest
    seen = json.loads(output_of("skopeo", "inspect", f"docker-archive:{ARCHIVE}:{NAME}"))
    assert seen["Os"] == "linux" and len(seen["Layers"]) == 2


def test_it_ships_a_line_that_needs_a_charset_a_zone_a_locale_and_lua(root):
    (root / "tmp/a.log").write_bytes("2024-07-01 12:00 привет\n".encode("koi8-r"))
    configure(root, [{"type": "filestream", "paths": ["/tmp/a.log"], "encoding": "koi8-r"}],
              processors=[
                  {"grok": {"patterns": "^(?<time>.{16}) (?<message>.*)"}},
                  {"timestamp": {"field": "time", "layouts": ["%Y-%m-%d %H:%M"],
                                 "timezone": "Europe/Berlin"}},
                  {"uppercase": {"values": ["message"]}},
                  {"lua": {"call": "f", "code": "function f(t, s, r) r.n = 1 return 2, s, r end"}}])
    [event] = json_lines(run_in(root, "--once"))
    assert (event["@timestamp"], event["message"], event["n"]) == (
        "2024-07-01T10:00:00.000Z", "ПРИВЕТ", 1)
    assert run_in(root, "--once") == ""


def test_it_has_every_optional_library_and_names_one_that_is_taken_away(root):
    configure(root, [{"type": "journald"}, {"type": "redis", "hosts": ["127.0.0.1"]}],
              [{"type": "kafka", "hosts": ["127.0.0.1"], "topic": "t"}])
    assert "is valid" in run_in(root, "check")
    sqlite3.connect(root / "tmp/tail.db").execute("CREATE TABLE other (a)").connection.close()
    assert "no such table" in run_in(root, "import-registry", "/tmp/tail.db", expect=1)
    for library in list(root.glob("usr/lib/*/libsqlite3.*")):
        library.unlink()
    assert "the package libsqlite3-0" in run_in(root, "import-registry", "/tmp/tail.db", expect=1)


def test_scanners_find_the_packages_and_only_debians_authorities_are_trusted(root):
    packages = output_of("dpkg-query", f"--admindir={root}/var/lib/dpkg", "--show",
                         "--showformat=${Package} ").split()
    assert {"libc6", "libssl3", "librdkafka1", "tzdata", "ca-certificates"} <= set(packages)
    assert all((root / "usr/share/doc" / name / "copyright").is_file() for name in packages)
    assert "Debian" in (root / "usr/lib/os-release").read_text()
    assert os.listdir(root / "usr/bin") == ["holdfast"]
    bundle = (root / "etc/ssl/certs/ca-certificates.crt").read_text()
    assert bundle.count("BEGIN CERTIFICATE") == len(
        os.listdir("/usr/share/ca-certificates/mozilla"))


def test_tls_verifies_against_the_images_bundle(root, tmp_path):
    authority = Authority(tmp_path)
    with open(root / "etc/ssl/certs/ca-certificates.crt", "a") as bundle:
        bundle.write(authority.certificate.read_text())
    with HttpReceiver(authority.server_context()) as http:
        run_in(root, "ship", "-", "--spool", "/tmp/spool", "--to",
               http.url.replace("127.0.0.1", "localhost"), input="hi\n", timeout=60)
    assert messages(http.events) == ["hi"]
