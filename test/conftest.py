import subprocess

import pytest

from harness.holdfast import ROOT, Holdfast, has_sanitizer
from harness.kubernetes import ApiServer
from harness.receivers import HttpReceiver, TcpReceiver
from harness.s3_server import S3Server


def pytest_addoption(parser):
    parser.addoption("--first-cases", action="store_true",
                     help="of a test with several cases, run only the first")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--first-cases"):
        firsts = {}
        for item in items:
            firsts.setdefault((item.path, item.originalname), item)
        items[:] = firsts.values()


@pytest.fixture
def holdfast(tmp_path):
    """The real binary, with a configuration and a spool in the test's own folder."""
    with Holdfast(tmp_path) as instance:
        yield instance


@pytest.fixture
def http():
    with HttpReceiver() as receiver:
        yield receiver


@pytest.fixture
def tcp():
    with TcpReceiver() as receiver:
        yield receiver


@pytest.fixture
def s3():
    with S3Server() as server:
        yield server


@pytest.fixture
def full_build(holdfast):
    """Skips where Kafka, Redis or the journal was left out."""
    if any(holdfast.run("help", name, expect=None).returncode
           for name in ("kafka", "redis", "journald")):
        pytest.skip("needs a build with every optional library")


@pytest.fixture
def fail_nth(tmp_path):
    """The environment that preloads the faults."""
    if has_sanitizer():
        pytest.skip("a sanitizer must be the first to replace the allocator")
    library = tmp_path / "fail_nth.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library,
                    ROOT / "test/faults/fail_nth.c"], check=True)
    return {"LD_PRELOAD": str(library), "FAIL_FOLDER": str(tmp_path / "spool")}


@pytest.fixture
def api(tmp_path):
    """A stand-in for the API server of Kubernetes."""
    with ApiServer(tmp_path) as server:
        yield server
