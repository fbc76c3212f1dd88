"""What `verify` makes of each change in the threat model of docs/compliance.md, and of lawful ones.
Changes that need the format's encoders are in test/unit/test_spool_forgery.c."""
import hashlib
import itertools
import json
import os
import random
import shutil
import time

import pytest
import yaml

from harness.admin import acknowledge, audit, command, log_input
from harness.blocks import EVENTS, RECORD, final_blocks
from harness.clocks import Clock
from harness.disks import contents, noise
from harness.holdfast import Holdfast, append, numbered
from harness.waiting import wait_until

TORTURE = bool(os.environ.get("TORTURE"))
CLASSES = ["default", "kept"]


def configure(holdfast, outputs=(), retain="2557d", **spool):
    """default.log and kept.log feed the classes of their names."""
    holdfast.configure(
        spool={"max_size": "64MiB", "retain": retain, "signing_key": "sign.key",
               "classes": {"kept": {"retain": retain}}, **spool},
        inputs=[log_input(holdfast, name=name, **{"class": name}) for name in CLASSES],
        outputs=outputs)


def store(holdfast, lines):
    for name in CLASSES:
        append(holdfast.folder / f"{name}.log", lines)
    holdfast.once()


def keep_head(holdfast):
    (holdfast.folder / "head.json").write_text(json.dumps(holdfast.status()))


def verify(holdfast, *flags, expect=0):
    return command(holdfast, "verify", *flags, expect=expect).stdout


def restore(holdfast):
    shutil.rmtree(holdfast.spool)
    shutil.copytree(holdfast.folder / "backup", holdfast.spool)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Three segments of events in each class, a backup, and after it a hold and a head."""
    with Holdfast(tmp_path_factory.mktemp("original")) as holdfast:
        for name in ("sign.key", "other.key"):
            holdfast.run("keygen", "--sign", name)
        configure(holdfast)
        for start in (0, 600, 1200):
            store(holdfast, noise(start, start + 600))
        shutil.copytree(holdfast.spool, holdfast.folder / "backup")
        command(holdfast, "hold", "add", "--since", "2026-01-01", "--reason", "case 7")
        keep_head(holdfast)
        return holdfast.folder


@pytest.fixture
def signed(holdfast, original):
    shutil.copytree(original, holdfast.folder, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("*.log"))
    configure(holdfast)
    return holdfast


def files_of(holdfast, name):
    return sorted(holdfast.spool.glob("*.seg" if name == "default" else f"*-{name}.blocks"))


def in_blocks(change):
    def tamper(holdfast, name):
        path = files_of(holdfast, name)[1]
        data = bytearray(path.read_bytes())
        block, following, *_ = final_blocks(data, EVENTS)
        change(data, block, following)
        path.write_bytes(data)
    return tamper


def rehash(data, block):
    data[block.end - 32:block.end] = hashlib.sha256(data[block.start:block.end - 32]).digest()


@in_blocks
def change_a_block(data, block, _):
    data[block.end - 100] ^= 1
    rehash(data, block)


@in_blocks
def remove_a_block(data, block, _):
    data[block.start:block.end] = bytes(block.end - block.start)


@in_blocks
def insert_a_block(data, block, _):
    data += data[block.start:block.end]


@in_blocks
def reorder_blocks(data, block, following):
    data[block.start:following.end] = (data[following.start:following.end]
                                       + data[block.end:following.start]
                                       + data[block.start:block.end])


def remove_a_segment(holdfast, name):
    files_of(holdfast, name)[1].unlink()


def remove_all_segments_but_the_newest(holdfast, name):
    for path in files_of(holdfast, name)[:-1]:
        path.unlink()


def remove_the_newest_segment(holdfast, name):
    files_of(holdfast, name)[-1].unlink()


def remove_the_newest_segment_and_the_marker(holdfast, name):
    remove_the_newest_segment(holdfast, name)
    (holdfast.spool / "newest").unlink()


def remove_a_segment_and_the_catalog(holdfast, name):
    remove_a_segment(holdfast, name)
    (holdfast.spool / "catalog").unlink()


def swap_segments(holdfast, name):
    first, second, *_ = files_of(holdfast, name)
    one, other = first.read_bytes(), second.read_bytes()
    first.write_bytes(other)
    second.write_bytes(one)


def remove_the_audit_chain(holdfast, _):
    for path in files_of(holdfast, "holdfast-audit"):
        path.unlink()


def remove_a_record(holdfast, _):
    path = files_of(holdfast, "holdfast-audit")[-1]
    data = bytearray(path.read_bytes())
    block = next(final_blocks(data, RECORD))
    data[block.start:block.end] = bytes(block.end - block.start)
    path.write_bytes(data)


def with_key(key):
    """Holdfast itself is the forger's tool: it adds an event, releases the hold and repairs."""
    def tamper(holdfast, name):
        configure(holdfast, signing_key=key)
        append(holdfast.folder / f"{name}.log", ["forged"])
        holdfast.once()
        command(holdfast, "hold", "release", 1)
        command(holdfast, "repair")
        configure(holdfast)
    return tamper


def write_a_new_history(holdfast, name):
    shutil.rmtree(holdfast.spool)
    configure(holdfast, signing_key=None)
    append(holdfast.folder / f"{name}.log", ["forged"])
    holdfast.once()
    configure(holdfast)


def restore_a_backup(holdfast, _):
    restore(holdfast)


def cut_off_the_end(holdfast, name):
    before = contents(holdfast.spool)
    append(holdfast.folder / f"{name}.log", ["the last word"])
    holdfast.once()
    keep_head(holdfast)
    for path in holdfast.spool.iterdir():
        if path.name in before:
            path.write_bytes(before[path.name])
        else:
            path.unlink()


def empty_the_folder(holdfast, _):
    shutil.rmtree(holdfast.spool)
    holdfast.spool.mkdir()


SHOWN_BY_THE_KEY = {
    "change a block": change_a_block,
    "remove a block": remove_a_block,
    "insert a block": insert_a_block,
    "reorder blocks": reorder_blocks,
    "remove a segment": remove_a_segment,
    "remove all segments but the newest": remove_all_segments_but_the_newest,
    "remove the newest segment": remove_the_newest_segment,
    "remove it and the marker": remove_the_newest_segment_and_the_marker,
    "remove a segment and the catalog": remove_a_segment_and_the_catalog,
    "swap segments": swap_segments,
    "remove the audit chain": remove_the_audit_chain,
    "remove a record": remove_a_record,
    "go on without a key": with_key(None),
    "go on with another key": with_key("other.key"),
    "write a new history": write_a_new_history,
}
SHOWN_BY_A_HEAD = {
    "restore a backup": restore_a_backup,
    "cut off the end": cut_off_the_end,
    "empty the folder": empty_the_folder,
}


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize("change", [*SHOWN_BY_THE_KEY, *SHOWN_BY_A_HEAD])
def test_a_change_fails_before_and_after_the_agent_has_run_again(signed, change, name):
    flags = ["--head", "head.json"] if change in SHOWN_BY_A_HEAD else []
    verify(signed, "--strict", "--head", "head.json")
    {**SHOWN_BY_THE_KEY, **SHOWN_BY_A_HEAD}[change](signed, name)
    verify(signed, *flags, expect=1)
    for start in (0, 10):
        store(signed, numbered(start, start + 10))
        assert "FAILED" in verify(signed, *flags, expect=1)


@pytest.mark.parametrize("tamper", [change_a_block, remove_a_block, insert_a_block],
                         ids=["change", "remove", "insert"])
@pytest.mark.parametrize("name", CLASSES)
def test_expiry_does_not_remove_the_traces(holdfast, tamper, name):
    holdfast.run("keygen", "--sign", "sign.key")
    configure(holdfast, retain="10d")
    for start in (0, 600, 1200):
        store(holdfast, noise(start, start + 600))
    tamper(holdfast, name)
    clock = Clock(holdfast)
    clock.set(11)
    holdfast.once(env=clock.env)
    assert holdfast.stored("--to-seq", 1800, "--class", name) == []
    acknowledge(holdfast)


@pytest.mark.parametrize("name", CLASSES)
def test_nor_does_the_merging_of_small_segments(holdfast, name):
    holdfast.run("keygen", "--sign", "sign.key")
    configure(holdfast)
    for start in range(10):
        store(holdfast, numbered(start, start + 1))
        if start == 1:
            append(files_of(holdfast, name)[0], ["inserted"])
    assert "has changed since it was closed" in verify(holdfast, expect=1)


@pytest.mark.parametrize("name", CLASSES)
def test_a_person_acknowledges_a_loss_but_not_for_strict(signed, name):
    remove_a_segment(signed, name)
    signed.once()
    assert "as lost: events 601 to 1200" in acknowledge(signed, "--head", "head.json")
    strict = verify(signed, "--strict", expect=1)
    assert "events 601 to 1200" in strict and "repair" not in strict

    files_of(signed, name)[0].unlink()
    signed.once()
    assert verify(signed, expect=1).count("not acknowledged") == 1


def test_a_person_acknowledges_a_restore_and_no_later_one(signed):
    restore(signed)
    store(signed, numbered(0, 10))
    command(signed, "repair")
    assert "`holdfast repair --head FILE`" in verify(signed, "--head", "head.json", expect=1)
    assert "the history of 1 head" in command(signed, "repair", "--head", "head.json").stdout
    assert audit(signed, "restore")[0]["user"]
    assert "given up" in verify(signed, "--head", "head.json")
    assert "restored" in verify(signed, "--strict", expect=1)

    shutil.rmtree(signed.folder / "backup")
    shutil.copytree(signed.spool, signed.folder / "backup")
    store(signed, numbered(10, 20))
    keep_head(signed)
    restore(signed)
    verify(signed, "--head", "head.json", expect=1)


@pytest.mark.parametrize("key, fault", [("sign.key", "is of another spool"),
                                        ("other.key", "is not signed by a given key")])
def test_repair_is_not_advised_for_the_head_of_another_machine(signed, key, fault):
    configure(signed, path=signed.folder / "elsewhere", signing_key=key)
    store(signed, numbered(0, 10))
    keep_head(signed)
    configure(signed)
    verdict = verify(signed, "--head", "head.json", expect=1)
    assert fault in verdict and "repair" not in verdict
    if key == "other.key":
        assert fault[3:] in command(signed, "repair", "--head", "head.json", expect=1).stderr


@pytest.mark.parametrize("member, value, status", [("link", None, 2), ("hash", "", 2),
                                                   ("end_seq", 7, 1), ("spool", "0" * 16, 1)])
def test_a_changed_head_is_not_passed_over(signed, member, value, status):
    head = signed.status()["spool"]["head"]
    append(signed.folder / "head.json", ["", json.dumps({**head, member: value})])
    verify(signed, "--head", "head.json", expect=status)


def test_heads_that_cannot_be_compared_vouch_for_nothing(holdfast):
    holdfast.run("keygen", "--sign", "sign.key")
    configure(holdfast, retain="10d")
    store(holdfast, noise(0, 600))
    keep_head(holdfast)
    for start in (600, 1200):
        store(holdfast, noise(start, start + 600))
    clock = Clock(holdfast)
    clock.set(11)
    holdfast.once(env=clock.env)
    assert "give a later one" in verify(holdfast, "--head", "head.json", expect=1)
    with open(holdfast.folder / "head.json", "a") as heads:
        json.dump(holdfast.status(), heads)
    assert "1 head matched" in verify(holdfast, "--head", "head.json")


def test_signing_that_begins_with_a_reload_does_not_vouch_for_older_events(holdfast):
    holdfast.run("keygen", "--sign", "sign.key")
    configure(holdfast, signing_key=None)
    store(holdfast, ["unsigned"])
    agent = holdfast.start()
    configure(holdfast)
    agent.reload()
    agent.stop()
    assert "signing is new" in verify(holdfast, expect=1)
    acknowledge(holdfast)


def test_the_configuration_names_the_key(signed):
    assert "valid signatures" in verify(signed)
    (signed.folder / "sign.key").unlink()
    assert "valid signatures" in verify(signed)
    (signed.folder / "sign.key.pub").unlink()
    assert "give --public-key" in command(signed, "verify", expect=2).stderr
    configure(signed, signing_key="other.key")
    verdict = verify(signed, expect=1)
    assert "--public-key" in verdict and "FAILED: 1 fault." in verdict and "repair" not in verdict


def test_a_stopped_spool_is_not_changed_without_its_key(signed):
    before = contents(signed.spool)
    refusal = signed.run("hold", "release", 1, "--spool", signed.spool, expect=1)
    assert "spool.signing_key" in refusal.stderr and contents(signed.spool) == before


def test_who_destroyed_the_archive_stays_on_record_and_leaves_with_the_heads(signed, http):
    def run_with(retain):
        configure(signed, [http.output()], retain, send_heads=True)
        signed.once()

    run_with("1s")
    verify(signed, "--min-retention", "2557d")
    command(signed, "hold", "release", 1)
    command(signed, "retention", "--confirm", "1s")
    wait_until(lambda: signed.once() and signed.status()["spool"]["first_seq"] > 1800, "expiry")
    run_with("2557d")

    verify(signed, "--strict", "--head", "head.json")
    verify(signed, "--min-retention", "2557d", "--class", "kept")
    assert "some were deleted after" in verify(signed, "--min-retention", "2557d", expect=1)
    sent = [event["holdfast"]["audit"] for event in http.events
            if "audit" in event.get("holdfast", {})]
    assert len({record["number"] for record in sent}) == len(sent)
    for action in ("hold_add", "hold_release", "retention"):
        assert [record for record in sent if record["action"] == action] == audit(signed, action)

    listing = command(signed, "audit").stdout
    user = audit(signed, "hold_release")[0]["user"]
    assert f"{user} retain: 1s, previous retain: 2557d" in " ".join(listing.split())
    assert "expire (agent) events 1 to 600" in " ".join(listing.split())
    assert not any(word in listing for word in ("hash", "_ms", " sign "))
    assert "end hash" in command(signed, "audit", "--all").stdout


def test_a_kill_between_a_new_catalog_and_the_deletions_that_it_counts_on(holdfast, fail_nth):
    holdfast.run("keygen", "--sign", "sign.key")
    configure(holdfast, retain="10d")
    for start in (0, 600, 1200):
        store(holdfast, noise(start, start + 600))
    append(holdfast.spool / "catalog", ["torn, and so to be written anew"])
    shutil.copytree(holdfast.spool, holdfast.folder / "backup")
    clock = Clock(holdfast)
    clock.set(11)
    env = {**clock.env, **fail_nth,
           "LD_PRELOAD": f"{fail_nth['LD_PRELOAD']} {clock.env['LD_PRELOAD']}"}
    for n in itertools.count(1):
        restore(holdfast)
        result = holdfast.once(env={**env, "FAIL_NTH": f"sync {n} 0"}, expect=None)
        verify(holdfast, "--strict")
        if "fault injected" not in result.stderr:
            break
    assert n > 3 and audit(holdfast, "expire")


@pytest.mark.torture
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", range(4 if TORTURE else 1))
def test_lawful_expiry_kills_and_reloads_give_no_false_failure(holdfast, http, seed):
    chance = random.Random(seed)
    holdfast.run("keygen", "--sign", "sign.key")
    configure(holdfast, [http.output()], "1s", max_size="8MiB", send_heads=True,
              flush_interval="5ms")
    holdfast.once()
    heads = holdfast.folder / "heads.jsonl"
    agent = holdfast.start()

    def reload():
        config = yaml.safe_load(holdfast.config.read_text())
        config["spool"]["classes"]["kept"]["priority"] = chance.randint(1, 9)
        holdfast.config.write_text(yaml.safe_dump(config))
        agent.reload()

    def hold():
        command(holdfast, "hold", "add", "--since", "2026-01-01", "--reason", "a while")
        command(holdfast, "hold", "release", audit(holdfast, "hold_add")[-1]["id"])

    def check():
        append(heads, [json.dumps(holdfast.status()["spool"]["head"])])
        verify(holdfast, "--strict", "--min-retention", "1s", "--head", heads)

    for turn in range(150 if TORTURE else 20):
        for name in CLASSES:
            count = chance.choice([0, 1, 5, 300])
            append(holdfast.folder / f"{name}.log", noise(turn * 1000, turn * 1000 + count))
        time.sleep(chance.uniform(0, 0.2))  # the moment of what follows
        step = chance.choice([reload, hold, check, agent.kill, agent.kill, agent.stop])
        step()
        check()
        if agent.process.returncode is not None:
            chance.choice([hold, check])()
            agent = holdfast.start()
    wait_until(lambda: {record.get("class") for record in audit(holdfast, "expire")}
               >= {None, "kept"}, "expiry in both classes")
    agent.stop()
    append(heads, [json.dumps(event) for event in http.events if "holdfast" in event])
    check()
