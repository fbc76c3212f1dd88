import pytest

from harness.relay import Fleet


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as made:
        yield made
