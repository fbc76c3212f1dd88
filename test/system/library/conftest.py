import functools

import pytest

from harness.library import Host, build_host


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return build_host(tmp_path_factory.mktemp("host"))


@pytest.fixture
def start_host(holdfast, program):
    return functools.partial(Host, holdfast, program)


@pytest.fixture
def host(start_host):
    return start_host()
