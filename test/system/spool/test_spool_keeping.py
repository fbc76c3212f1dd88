"""Expiry and clocks, signatures, and encryption."""
import json
import shutil

import pytest

from harness.admin import acknowledge, archive, audit, command, log_input, refuse_poison
from harness.clocks import Clock
from harness.disks import contents, noise, segments
from harness.holdfast import append, messages, numbered
from harness.waiting import wait_until


def make_key(holdfast, kind, name):
    holdfast.run("keygen", f"--{kind}", name)
    return holdfast.folder / name


def test_events_expire_on_a_quiet_machine_and_the_chain_still_holds(holdfast):
    key = make_key(holdfast, "sign", "sign.key")
    holdfast.configure(spool={"retain": "1s", "signing_key": key},
                       inputs=[log_input(holdfast, numbered(0, 10))])
    agent = holdfast.start()
    record = wait_until(lambda: audit(holdfast, "expire"), "the expiry")[0]
    assert (record["first_seq"], record["last_seq"], len(record["end_hash"])) == (1, 10, 64)
    assert holdfast.stored() == []
    agent.stop()
    verified = command(holdfast, "verify", "--public-key", f"{key}.pub")
    assert "deleted: events 1 to 10" in verified.stdout


def test_audit_lists_an_expiry_without_events_only_when_asked_for_all(holdfast):
    key = make_key(holdfast, "sign", "sign.key")
    holdfast.configure(spool={"retain": "1s", "signing_key": key},
                       inputs=[log_input(holdfast, ["one"])])
    agent = holdfast.start()
    wait_until(lambda: audit(holdfast, "expire"), "the first expiry")
    agent.stop()
    holdfast.once()
    append(holdfast.folder / "app.log", ["two"])
    agent = holdfast.start()
    wait_until(lambda: {2, None} <= {entry.get("last_seq") for entry in audit(holdfast, "expire")},
               "expiries with and without events")
    agent.stop()

    def rows(*flags):
        return [line for line in command(holdfast, "audit", *flags).stdout.splitlines()
                if " expire " in line]
    assert rows() and all("events" in row for row in rows())
    assert len(rows("--all")) == len(audit(holdfast, "expire")) > len(rows())


@pytest.mark.parametrize("before, after", [(0, 400), (-19000, 0), (0, -400)])
def test_a_jump_of_the_clock_expires_nothing(holdfast, before, after):
    clock = Clock(holdfast)
    clock.set(before)
    holdfast.configure(spool={"retain": "30d"}, inputs=[log_input(holdfast, numbered(0, 10))])
    holdfast.once(env=clock.env)
    agent = holdfast.start(env=clock.env)
    clock.set(after)
    append(holdfast.folder / "app.log", numbered(10, 20))
    wait_until(lambda: len(holdfast.stored()) == 20, "the later lines")
    agent.stop()

    clock.set(max(before, after) + 29)
    holdfast.once(env=clock.env)
    assert messages(holdfast.stored())[:10] == numbered(0, 10)
    clock.set(max(before, after) + 31)
    holdfast.once(env=clock.env)
    assert holdfast.stored() == []


def test_a_kept_head_shows_a_cut_off_end_and_a_rewritten_history(holdfast, http):
    key = make_key(holdfast, "sign", "sign.key")
    log = holdfast.folder / "app.log"
    holdfast.configure(spool={"retain": "1d", "signing_key": key, "send_heads": True},
                       inputs=[log_input(holdfast, numbered(0, 10))], outputs=[http.output()])
    holdfast.once()
    earlier = shutil.copytree(holdfast.spool, holdfast.folder / "earlier")
    append(log, numbered(10, 20))
    holdfast.once()
    heads = holdfast.folder / "heads.json"
    heads.write_text("".join(json.dumps(event) + "\r\n" for event in http.events))
    verify = ("verify", "--public-key", f"{key}.pub", "--head", heads)
    assert "heads matched" in command(holdfast, *verify).stdout

    shutil.rmtree(holdfast.spool)
    earlier.rename(holdfast.spool)
    command(holdfast, *verify[:3])
    assert "cut off" in command(holdfast, *verify, expect=1).stdout
    log.write_text("something else\n")
    holdfast.once()
    assert "rewritten" in command(holdfast, *verify, expect=1).stdout


def test_signatures_need_the_right_keys(holdfast):
    old, new = make_key(holdfast, "sign", "old.key"), make_key(holdfast, "sign", "new.key")
    archive(holdfast, log_input(holdfast, numbered(0, 10)))
    unsigned = command(holdfast, "verify", "--public-key", f"{old}.pub", expect=1)
    assert "nothing in the spool is signed" in unsigned.stdout
    archive(holdfast, log_input(holdfast, numbered(10, 20)), signing_key=old)
    assert "10 events that no signature covers" in command(holdfast, "verify", expect=1).stdout
    acknowledge(holdfast)
    archive(holdfast, log_input(holdfast, numbered(20, 30)), signing_key=new)
    refused = command(holdfast, "verify", "--public-key", f"{new}.pub", expect=1)
    assert audit(holdfast, "keys")[0]["signing_key"] in refused.stdout
    assert "repair" not in refused.stdout
    command(holdfast, "verify", "--public-key", f"{old}.pub", "--public-key", f"{new}.pub")


def test_segments_cannot_be_swapped_or_slipped_in(holdfast):
    archive(holdfast, log_input(holdfast, noise(0, 3000)), max_size="4MiB")
    first, second = segments(holdfast.spool)[:2]
    stray = shutil.copy(first, holdfast.spool / "0000000100000000-1.seg")
    assert "no part of this spool" in command(holdfast, "verify", expect=1).stdout
    stray.unlink()
    one, other = first.read_bytes(), second.read_bytes()
    first.write_bytes(other)
    second.write_bytes(one)
    assert f"{first.name}: events 1 to" in command(holdfast, "verify", expect=1).stdout


def test_encryption_covers_events_letters_and_positions_and_keys_rotate(holdfast, http):
    old, new = make_key(holdfast, "encrypt", "old.key"), make_key(holdfast, "encrypt", "new.key")
    http.respond = refuse_poison
    lines = ["sesame", "poison ivy", "rosebud"]

    def configure(*keys, more=()):
        holdfast.configure(spool={"retain": "1d", "encryption_keys": keys},
                           inputs=[log_input(holdfast, more, name="classified", id="hush")],
                           outputs=[http.output()])

    configure(old, more=lines)
    holdfast.once()
    before = contents(holdfast.spool)
    for word in (b"sesame", b"poison", b"classified", b"hush"):
        assert word not in b"".join(before.values())

    for keys in ((), (new,)):
        configure(*keys)
        assert audit(holdfast, "keys")[0]["encryption_key"] in holdfast.once(expect=1).stderr
        assert "encrypted" in command(holdfast, "cat", expect=1).stderr
        command(holdfast, "verify")
        assert contents(holdfast.spool) == before

    configure(new, old, more=["xyzzy"])
    holdfast.once()
    assert messages(holdfast.stored()) == lines + ["xyzzy"]
    assert messages(holdfast.stored("--dead")) == ["poison ivy"]
    configure(new)
    assert messages(holdfast.stored("--from-seq", 4)) == ["xyzzy"]


def test_an_old_key_may_go_once_its_events_are_delivered(holdfast, http):
    old, new = make_key(holdfast, "encrypt", "old.key"), make_key(holdfast, "encrypt", "new.key")
    for number, keys in enumerate(([old], [new, old], [new])):
        holdfast.configure(spool={"encryption_keys": keys}, outputs=[http.output()],
                           inputs=[log_input(holdfast, numbered(number, number + 1))])
        holdfast.once()
    assert http.messages == numbered(0, 3)


def test_the_end_of_a_backlog_does_not_wait_out_the_flush_interval(holdfast):
    lines = noise(0, 4321)
    holdfast.configure(spool={"retain": "1d", "flush_interval": "24h"},
                       inputs=[log_input(holdfast, lines)])
    holdfast.start()
    wait_until(lambda: messages(holdfast.stored()) == lines, "the last commit")
