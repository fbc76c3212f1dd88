"""A converted configuration against the real Fluentd, which FLUENTD names."""
import os
import pathlib

import pytest

from harness import fluentd_sample as sample
from harness.peers import is_listening, peer, wait_for_lines
from harness.waiting import wait_until


def all_listen(env):
    bound = pathlib.Path("/proc/net/udp").read_text()
    return (all(is_listening(int(env[f"{name}_PORT"])) for name in ("FORWARD", "HTTP", "TCP")) and
            all(f":{int(env[f'{name}_PORT']):04X} " in bound for name in ("SYSLOG", "UDP")))


@pytest.mark.skipif(not os.environ.get("FLUENTD"), reason="FLUENTD is not set")
def test_both_make_the_same_records(holdfast):
    env = sample.prepare(holdfast.folder)
    recorded = sample.RECORDS.read_text().splitlines()
    command = [os.environ["FLUENTD"], "--no-supervisor", "-qq", "-c", sample.CONFIG]
    with peer(command, holdfast.folder, env={**os.environ, **env}) as fluentd:
        wait_until(lambda: all_listen(env), "Fluentd to listen")
        sample.send(env)
        wait_for_lines(holdfast.folder / "peer.out", len(recorded))
        fluentd.stop()
    lines = (holdfast.folder / "peer.out").read_text().split("\n")[:-1]
    by_fluentd = sample.comparable(lines, env)
    assert sample.run_converted(holdfast, env, len(by_fluentd)) == by_fluentd
    assert recorded == by_fluentd
