"""The s3 output against the stand-in. test/interop has SeaweedFS."""
import itertools
import os
import random
import shutil
import time

import pytest

from harness.admin import command, dated_input, log_input, wait_for_output
from harness.buckets import assert_each_once, configure, replace, reword, verify
from harness.certificates import Authority
from harness.clocks import Clock
from harness.holdfast import Holdfast, append, messages, numbered
from harness.s3 import ACCESS_KEY, SECRET_KEY
from harness.s3_server import LOCK_MODE, HangUp, Refusal, S3Server, lock_end
from harness.waiting import wait_until

NO_KEYS = {"access_key_id": None, "secret_access_key": None}


def refuse_manifests(request):
    if request.method == "PUT" and "/manifests/" in request.key:
        raise Refusal(503, "SlowDown", "Please reduce your request rate.")


def allow_all(request):
    pass


def leave_an_object_without_manifest(holdfast, s3):
    s3.before = refuse_manifests
    agent = holdfast.start()
    agent.wait_for_log("store a manifest: HTTP 503 SlowDown")
    assert holdfast.output_status("out")["delivered"] == 0
    agent.kill()
    s3.before = allow_all


def test_objects_lie_under_their_events_days_with_manifests_that_chain(holdfast, s3):
    times = ["2026-03-01T23:59:59.999999Z", "2026-03-02T00:00:00Z", "2026-03-01T08:00:00Z"]
    configure(holdfast, s3.bucket, dated_input(holdfast, times), **{"batch.max_wait": None})
    holdfast.once()
    first, second = s3.bucket.manifests()
    assert s3.bucket.keys("/events/") == [
        f"site/default/events/2026/03/01/235959999-{first['writer']}-0000000001.jsonl.zst",
        f"site/default/events/2026/03/02/000000000-{first['writer']}-0000000002.jsonl.zst"]
    assert {"events": 2, "first_seq": 1, "last_seq": 3, "earliest": "2026-03-01T08:00:00.000Z",
            "latest": times[0]}.items() <= first["object"].items()
    assert (first["previous"], [link["number"] for link in second["previous"]]) == ([], [1])
    assert_each_once(holdfast, s3.bucket, times)


def test_events_gather_unless_told_otherwise(holdfast, s3):
    configure(holdfast, s3.bucket, **{"batch.max_wait": None})
    agent = holdfast.start()
    for count in (1, 2):
        append(holdfast.folder / "app.log", [f"line {count}"])
        wait_for_output(holdfast, waiting=count)
    assert not s3.requests
    agent.stop()
    assert len(s3.bucket.manifests()) == 1


def test_an_object_does_not_wait_for_the_spools_timer_or_for_room(holdfast, s3):
    lines = [os.urandom(100).hex() for _ in range(60000)]
    configure(holdfast, s3.bucket, log_input(holdfast, lines), timeout="1h",
              spool={"flush_interval": "1h", "max_size": "4MiB"}, **{"batch.max_wait": None})
    holdfast.once()
    assert_each_once(holdfast, s3.bucket, lines)


def test_each_class_has_its_prefix_and_its_lock(holdfast, s3):
    inputs = [log_input(holdfast, [name], name, **{"class": name})
              for name in ("audit", "debug", "default")]
    configure(holdfast, s3.bucket, *inputs,
              spool={"classes": {"audit": {"priority": 1}, "debug": {"priority": 9}}},
              object_lock={"mode": "compliance", "retain": "30d",
                           "classes": {"audit": "2557d", "debug": "0s"}})
    holdfast.once()
    for name, days in (("audit", 2557), ("default", 30), ("debug", None)):
        versions = [s3.latest(key) for key in s3.bucket.keys(f"site/{name}/")]
        assert len(versions) == 2
        for version in versions:
            assert version.headers.get(LOCK_MODE) == (days and "COMPLIANCE")
            assert not days or abs(lock_end(version) - time.time() - days * 86400) < 120
    assert_each_once(holdfast, s3.bucket, ["audit", "debug", "default"])
    assert holdfast.run("cat", "--raw", "--archive", s3.bucket.url, "--class", "audit",
                        env=s3.bucket.env).stdout == "audit\n"


@pytest.mark.parametrize("seed", range(3))
def test_no_event_is_in_two_objects_whatever_fails(holdfast, s3, seed):
    """Errors, lost requests, lost replies and kills, with batches of another size at each start."""
    draw = random.Random(seed)
    errors = [HangUp(), HangUp(), Refusal(500, "InternalError", ""), Refusal(503, "SlowDown", ""),
              Refusal(409, "ConditionalRequestConflict", ""), Refusal(400, "RequestTimeout", "")]
    times = (f"2026-03-0{draw.randint(1, 3)}T00:00:00.{number:06}Z" for number in itertools.count())
    lines = []

    def disturb(request):
        if draw.random() < (0.12 if request.method == "PUT" else 0.03):
            raise draw.choice(errors)
        if request.method == "PUT" and draw.random() < 0.08:
            holdfast.agents[-1].process.kill()
    s3.before = s3.after = disturb
    for _ in range(12):
        lines += (more := list(itertools.islice(times, 100)))
        configure(holdfast, s3.bucket, dated_input(holdfast, more), window=draw.randint(1, 3),
                  bulk_max_size=draw.randint(1, 40), backoff={"init": "1ms", "max": "5ms"})
        assert holdfast.spawn("run", "-c", holdfast.config, "--once").process.wait(60) in (0, -9)
    s3.before = s3.after = allow_all
    holdfast.once()
    assert_each_once(holdfast, s3.bucket, lines)


def test_batches_are_split_for_a_link_that_cuts_or_a_server_with_a_limit(holdfast, s3):
    lines = [os.urandom(50).hex() for _ in range(2000)]

    def limit(request):
        if len(request.body) > 50000:
            raise HangUp
        if len(request.body) > 15000:
            raise Refusal(400, "EntityTooLarge", "")
    s3.before = limit
    configure(holdfast, s3.bucket, log_input(holdfast, lines))
    holdfast.once()
    assert_each_once(holdfast, s3.bucket, lines)


def test_an_object_gets_its_manifest_even_if_its_events_were_skipped_since(holdfast, s3):
    configure(holdfast, s3.bucket, log_input(holdfast, numbered(1, 31)), bulk_max_size=10)
    leave_an_object_without_manifest(holdfast, s3)
    assert "has no manifest" in verify(holdfast, s3.bucket, expect=1)
    command(holdfast, "cursor", "set", "out", "21")
    holdfast.once()
    lines = [line for line in messages(s3.bucket.events()) if line.startswith("line")]
    assert lines == numbered(1, 11) + numbered(21, 31)
    [gap] = [gap for manifest in s3.bucket.manifests() for gap in manifest["gaps"]]
    assert (gap["last_seq"], gap["cause"]) == (20, "cursor")
    assert "in 1 gap on record" in verify(holdfast, s3.bucket)
    assert "lost events on record" in verify(holdfast, s3.bucket, "--strict", expect=1)
    result = holdfast.run("cat", "--archive", s3.bucket.url, env=s3.bucket.env, expect=1)
    assert result.stdout and f"a gap in events {gap['first_seq']} to 20" in result.stderr
    assert holdfast.run("cat", "--archive", s3.bucket.url, "--from-seq", 21,
                        env=s3.bucket.env).stdout


@pytest.mark.parametrize("order", ["skipped_and_moved", "passed_and_dropped"])
def test_the_gaps_of_a_renamed_output_are_in_the_manifests(holdfast, s3, order):
    def store(lines, output_id, expect=0):
        configure(holdfast, s3.bucket, log_input(holdfast, lines), id=output_id)
        holdfast.once(expect=expect)

    store(["stored"], "old")
    command(holdfast, "pause")
    store(["lost"], "old", expect=75)
    command(holdfast, "resume")
    if order == "skipped_and_moved":
        command(holdfast, "cursor", "set", "old", "3")
        configure(holdfast, s3.bucket, id="new")
        command(holdfast, "cursor", "move", "old", "new")
    else:
        store(["passing"], "new", expect=None)
        command(holdfast, "cursor", "drop", "old")
    store(["later"], "new")
    store(["last"], "new")
    assert "1 event lost in 1 gap on record" in verify(holdfast, s3.bucket, "--strict", expect=1)


def test_a_restored_spool_stores_nothing_twice(holdfast, s3):
    configure(holdfast, s3.bucket, log_input(holdfast, numbered(0, 50)), bulk_max_size=10)
    s3.stop()
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=50)
    agent.stop()
    s3.start()
    shutil.copytree(holdfast.spool, holdfast.folder / "backup")

    def restore(**settings):
        shutil.rmtree(holdfast.spool)
        shutil.copytree(holdfast.folder / "backup", holdfast.spool)
        configure(holdfast, s3.bucket, **settings)
    leave_an_object_without_manifest(holdfast, s3)
    restore(bulk_max_size=7)
    holdfast.once()
    assert_each_once(holdfast, s3.bucket, numbered(0, 50))

    # The same sequence numbers now go to other events.
    append(holdfast.folder / "app.log", ["before the restore"])
    holdfast.once()
    restore(bulk_max_size=23)
    (holdfast.folder / "app.log").write_text("after the restore\n")
    holdfast.once()
    assert_each_once(holdfast, s3.bucket,
                     [*numbered(0, 50), "before the restore", "after the restore"])


def test_devices_share_a_prefix_even_if_cloned_with_a_backlog(holdfast, s3, tmp_path):
    shared = log_input(holdfast, numbered(0, 300), "shared")
    configure(holdfast, s3.bucket, shared)
    s3.stop()
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=300)
    agent.stop()
    s3.start()
    shutil.copytree(holdfast.spool, tmp_path / "clone" / "spool")
    shutil.copy(tmp_path / "sign.key", tmp_path / "clone")
    with Holdfast(tmp_path / "clone") as clone:
        for device, start, size in ((holdfast, 300, 7), (clone, 400, 11)):
            configure(device, s3.bucket, log_input(device, numbered(start, start + 100)),
                      bulk_max_size=size)
        for agent in [device.spawn("run", "-c", device.config, "--once")
                      for device in (holdfast, clone)]:
            agent.wait()
    assert_each_once(holdfast, s3.bucket, numbered(0, 500))


def test_a_replay_adds_only_what_the_bucket_lacks(holdfast, s3):
    spool = {"retain": "1d"}
    holdfast.configure(spool=spool, inputs=[log_input(holdfast, numbered(0, 40))])
    holdfast.once()
    configure(holdfast, s3.bucket, log_input(holdfast, numbered(40, 60)), spool=spool,
              bulk_max_size=6)
    holdfast.start()
    wait_for_output(holdfast, delivered=20)
    for selection, expected in ((["--grep", "[05]$"], numbered(0, 40)[::5]), ([], numbered(0, 40)),
                                ([], numbered(0, 40))):
        command(holdfast, "replay", "--output", "out", *selection)
        wait_for_output(holdfast, replays=[])
        assert_each_once(holdfast, s3.bucket, expected + numbered(40, 60))


def test_a_strangers_object_is_not_signed_for_and_costs_no_event(holdfast, s3):
    configure(holdfast, s3.bucket, log_input(holdfast, numbered(0, 10)))
    leave_an_object_without_manifest(holdfast, s3)
    [key] = s3.bucket.keys()
    replace(s3.bucket, key, reword)
    assert f"somebody else has stored {key}" in holdfast.once().stderr
    assert set(numbered(0, 10)) < set(messages(s3.bucket.events()))
    assert f"{key}: it was added\nFAILED: 1 fault" in verify(holdfast, s3.bucket, expect=1)


@pytest.mark.parametrize("server_checks", [True, False])
@pytest.mark.parametrize("days", [3650, -3650])
def test_a_wrong_clock_locks_nothing_and_stops_nothing_once_right(holdfast, s3, server_checks,
                                                                  days):
    s3.checks_clock = server_checks
    clock = Clock(holdfast)
    clock.set(days)
    configure(holdfast, s3.bucket, log_input(holdfast, ["one"]))
    agent = holdfast.start(env=clock.env)
    agent.wait_for_log("ahead of the server's" if days > 0 else "behind the server's")
    assert not s3.objects
    clock.set(0)
    wait_for_output(holdfast, delivered=1)
    assert all(abs(lock_end(s3.latest(key)) - time.time() - 30 * 86400) < 120 for key in s3.keys)


def test_check_finds_a_bucket_that_cannot_lock_and_stores_nothing(holdfast, s3):
    configure(holdfast, s3.bucket, log_input(holdfast, ["one"]))
    command(holdfast, "check", "--connect")
    s3.can_lock = False
    result = command(holdfast, "check", "--connect", expect=1)
    assert "cannot lock objects" in result.stdout + result.stderr
    holdfast.start().wait_for_log("cannot lock objects")
    assert not s3.objects
    s3.can_lock = True
    wait_for_output(holdfast, delivered=1)


@pytest.mark.parametrize("settings, finding", [
    ({"url": "s3://other/site"}, "404 NoSuchBucket"),
    ({"region": "us-west-2"}, "expecting 'eu-west-1'"),
    ({"secret_access_key": "mistyped"}, "403 SignatureDoesNotMatch"),
    ({"secret_access_key": SECRET_KEY + "\n"}, "a space or a control character"),
    ({**NO_KEYS, "credentials_file": "absent"}, "no keys are given"),
])
def test_check_names_what_keeps_the_output_from_its_bucket(holdfast, s3, settings, finding):
    configure(holdfast, s3.bucket, object_lock=None, **settings)
    result = command(holdfast, "check", "--connect", expect=1)
    assert finding in result.stdout + result.stderr


def test_a_portal_that_says_200_has_stored_nothing(holdfast, s3):
    def portal(request):
        if request.method == "PUT":
            raise Refusal(200, "Welcome", "Please sign in")
    s3.before = portal
    configure(holdfast, s3.bucket, log_input(holdfast, ["one"]))
    holdfast.start().wait_for_log("store an object: HTTP 200")
    s3.before = allow_all
    wait_for_output(holdfast, delivered=1, dead=0)
    assert_each_once(holdfast, s3.bucket, ["one"])


def test_a_credentials_file_is_read_again_and_its_keys_are_never_shown(holdfast, s3):
    def issue(name):
        s3.identities[f"ASIA{name}"] = (f"Secret{name}", f"Token/{name}==")
        (holdfast.folder / "next").write_bytes(
            f"\ufeff[default]\r\naws_access_key_id = unused\r\n\r\n# comment\r\n[ logs ]\r\n"
            f"aws_access_key_id=ASIA{name}\r\n  AWS_Secret_Access_Key = Secret{name} ; new\r\n"
            f"aws_session_token = \"Token/{name}==\"\r\n[other]\r\naws_session_token=x".encode())
        (holdfast.folder / "next").rename(holdfast.folder / "credentials")
    issue("First1")
    configure(holdfast, s3.bucket, log_input(holdfast, ["one"]), **NO_KEYS,
              credentials_file="credentials", profile="logs")
    agent = holdfast.start()
    wait_for_output(holdfast, delivered=1)
    s3.identities["ASIAFirst1"] = ("SecretFirst1", "expired")
    append(holdfast.folder / "app.log", ["two"])
    agent.wait_for_log("ExpiredToken")
    shown = agent.log + str(holdfast.status())
    issue("Second2")
    wait_for_output(holdfast, delivered=2)
    assert "First1" not in shown and "Second2" not in agent.log


def test_the_variables_of_aws_are_enough_for_ship(holdfast, s3):
    s3.identities["ASIATEMP1"] = ("Secret1", "Token1")
    append(holdfast.folder / "app.log", ["one"])
    env = {**s3.bucket.env, "AWS_ACCESS_KEY_ID": "ASIATEMP1", "AWS_SECRET_ACCESS_KEY": "Secret1",
           "AWS_SESSION_TOKEN": "Token1"}
    url = "s3://logs/a b+é/"
    assert "not signed" in holdfast.run("ship", "app.log", "--to", url, env=env).stderr
    assert [key[:14] for key in s3.bucket.keys()] == ["a b+é/default/"] * 2
    assert "Anyone could have made 1 manifest" in holdfast.run("verify", url, env=env).stdout


def test_the_servers_certificate_is_verified(holdfast):
    authority = Authority(holdfast.folder)
    with S3Server(authority.server_context()) as s3:
        configure(holdfast, s3.bucket, log_input(holdfast, ["one"]),
                  endpoint=f"https://{s3.address}")
        result = command(holdfast, "check", "--connect", expect=1)
        assert "certificate" in result.stdout + result.stderr
        holdfast.once(env={"AWS_CA_BUNDLE": str(authority.certificate)})
        assert len(s3.keys) == 2


def test_an_encrypted_spool_needs_an_explicit_setting(holdfast, s3):
    holdfast.run("keygen", "--encrypt", "data.key")
    spool = {"encryption_keys": ["data.key"]}
    configure(holdfast, s3.bucket, log_input(holdfast, ["secret"]), spool=spool)
    assert "decrypt: true" in holdfast.once(expect=2).stderr
    configure(holdfast, s3.bucket, spool=spool, decrypt=True)
    holdfast.once()
    assert_each_once(holdfast, s3.bucket, ["secret"])
    shown = command(holdfast, "check", "--print").stdout
    assert "decrypt" in shown and SECRET_KEY not in shown and ACCESS_KEY not in shown


@pytest.mark.parametrize("settings, finding", [
    ({"url": "logs/site"}, "expected s3://BUCKET"),
    ({"url": "s3://logs/a/../b"}, "empty, . or .."),
    ({"endpoint": "127.0.0.1:9000"}, "must be a URL"),
    ({"secret_access_key": None}, "both access_key_id and secret_access_key"),
    ({"profile": "logs"}, "either keys"),
    ({"object_lock": {"retain": "1d"}}, "needs a mode"),
    ({"object_lock": {"mode": "compliance"}}, "needs `retain`"),
    ({"object_lock": {"mode": "compliance", "retain": "1d", "classes": {"defualt": "9d"}}},
     'did you mean "default"'),
])
def test_mistaken_settings_are_refused(holdfast, s3, settings, finding):
    configure(holdfast, s3.bucket, **settings)
    assert finding in command(holdfast, "check", expect=2).stderr


def test_two_outputs_cannot_share_a_prefix(holdfast, s3):
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[
        s3.bucket.output(), s3.bucket.output(id="twin", url=s3.bucket.url + "/")])
    assert "another output stores under" in command(holdfast, "check", expect=2).stderr


def test_a_stop_does_not_wait_for_a_silent_server(holdfast, s3):
    is_released = []
    s3.after = lambda request: request.method == "PUT" and wait_until(lambda: is_released, "", 100)
    configure(holdfast, s3.bucket, log_input(holdfast, ["one"]), timeout="10m")
    agent = holdfast.start()
    wait_until(lambda: s3.objects, "the upload")
    agent.stop()
    is_released.append(True)
    holdfast.once()
    assert_each_once(holdfast, s3.bucket, ["one"])
