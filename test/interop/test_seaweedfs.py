"""The bucket on SeaweedFS, which WEED names, and read by the DuckDB that DUCKDB names."""
import itertools
import json
import os
import random
import re
import subprocess
import time

import pytest

from harness.admin import command, dated_input, log_input, wait_for_output
from harness.buckets import (CHANGES, assert_each_once, configure, each, read_back,
                             store_two_runs, verify)
from harness.holdfast import ROOT, append, messages, numbered
from harness.s3 import Bucket
from harness.seaweedfs import WEED, SeaweedFS
from harness.waiting import wait_until

DUCKDB = os.environ.get("DUCKDB", "/nonexistent")
_names = (f"logs-{number}" for number in itertools.count())

pytestmark = pytest.mark.skipif(not os.path.exists(WEED), reason="WEED names no SeaweedFS")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with SeaweedFS(tmp_path_factory.mktemp("seaweedfs")) as started:
        started.wait_until_ready()
        yield started


@pytest.fixture
def bucket(server):
    return Bucket(server.address, next(_names)).create()


def test_the_server_takes_the_signature_and_holds_the_lock(holdfast, bucket):
    configure(holdfast, bucket, log_input(holdfast, ["one"]), url=f"{bucket.url}/a b+é=&",
              object_lock={"mode": "compliance", "retain": "1d"})
    command(holdfast, "check", "--connect")
    holdfast.once()
    assert_each_once(holdfast, bucket, ["one"])
    for key, version in bucket.versions():
        assert bucket.ask("DELETE", key, {"versionId": version},
                          headers={"x-amz-bypass-governance-retention": "true"})[0] == 403
    assert "SignatureDoesNotMatch" in verify(holdfast, bucket, expect=1,
                                             env={"AWS_SECRET_ACCESS_KEY": "mistyped"})


def test_a_bucket_that_cannot_lock_is_found_and_serves_without(holdfast, server):
    plain = Bucket(server.address, "plain").create(can_lock=False)
    configure(holdfast, plain, log_input(holdfast, ["one"]))
    result = command(holdfast, "check", "--connect", expect=1)
    assert "cannot lock objects" in result.stdout + result.stderr
    configure(holdfast, plain, object_lock=None)
    holdfast.once()
    assert_each_once(holdfast, plain, ["one"])


@pytest.mark.parametrize("change", CHANGES)
def test_verify_names_what_was_done(holdfast, bucket, change):
    finding, make_change = CHANGES[change]
    keys = store_two_runs(holdfast, bucket)
    assert "intact: 60 events in 6 objects" in verify(holdfast, bucket)
    make_change(bucket, *keys)
    assert finding in verify(holdfast, bucket, expect=1)


def test_what_a_life_cycle_rule_hides_after_its_lock_is_no_fault(holdfast, bucket):
    configure(holdfast, bucket, log_input(holdfast, ["old"]),
              object_lock={"mode": "compliance", "retain": "1s"})
    holdfast.once()
    old, ends = bucket.keys(), time.time() + 2
    configure(holdfast, bucket, log_input(holdfast, ["kept"]))
    holdfast.once()
    wait_until(lambda: time.time() > ends, "the locks' end")
    for key in old:
        bucket.hide(key)
    assert "intact: 1 event" in verify(holdfast, bucket)


@pytest.mark.timeout(600)
def test_more_than_a_page_of_objects(holdfast, bucket):
    times = [f"2026-03-01T00:00:00.{number:06}Z" for number in range(1050)]
    configure(holdfast, bucket, dated_input(holdfast, times), bulk_max_size=1)
    assert holdfast.spawn("run", "-c", holdfast.config, "--once").process.wait() == 0
    assert "1,050 events in 1,050 objects" in verify(holdfast, bucket)
    assert messages(read_back(holdfast, bucket)) == times
    keys = bucket.keys("0000001050.")
    each(bucket.hide, *keys)
    assert "FAILED: 2 faults" in verify(holdfast, bucket, expect=1)


def test_kills_and_a_restart_of_the_server_and_then_duckdb(holdfast, server, bucket):
    draw = random.Random(1)
    lines = []
    for turn in range(20):
        lines += (more := numbered(len(lines), len(lines) + 2000))
        configure(holdfast, bucket, log_input(holdfast, more), bulk_max_size=draw.randint(50, 400))
        agent = holdfast.start()
        if turn == 12:
            wait_for_output(holdfast, waiting=0)
            server.kill()
            append(holdfast.folder / "app.log", ["while it was away"])
            lines.append("while it was away")
            agent.wait_for_log("events are kept")
            server.start()
            server.wait_until_ready()
        time.sleep(draw.uniform(0.05, 0.2))
        agent.kill()
    holdfast.once()
    assert_each_once(holdfast, bucket, lines)
    assert messages(read_back(holdfast, bucket)) == lines

    if not os.path.exists(DUCKDB):
        pytest.skip("DUCKDB names no DuckDB")
    for key in bucket.keys():
        (holdfast.folder / key).parent.mkdir(parents=True, exist_ok=True)
        (holdfast.folder / key).write_bytes(bucket.get(key))
    [query] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/bucket.md").read_text(), re.S)
    result = subprocess.run([DUCKDB, "-json", "-cmd", "SET autoinstall_known_extensions=false",
                             "-c", query.replace("s3://logs/site-4", "site")],
                            cwd=holdfast.folder, capture_output=True, text=True)
    assert json.loads(result.stdout or "null") == [
        {"tag": "app", "events": len(lines), "ids": len(lines)}], result.stderr
