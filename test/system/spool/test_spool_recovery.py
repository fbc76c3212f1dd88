"""Damage, refusals, and copies of a spool."""
import contextlib
import re
import shutil
import struct
import subprocess
from http.client import HTTPConnection

import pytest

from harness.admin import acknowledge, audit, command, log_input, refuse_poison, wait_for_output
from harness.blocks import PAGE, damage_events, overwrite
from harness.disks import contents, noise, segments
from harness.holdfast import BINARY, append, json_lines, messages, numbered
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until


def queue(holdfast, http, lines, **spool):
    """Returns a running agent whose output is away, with the lines committed."""
    http.stop()
    holdfast.configure(spool={"max_size": "8MiB", **spool}, inputs=[log_input(holdfast, lines)],
                       outputs=[http.output()], name="device-7")
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=len(lines))
    return agent


def lines_outside(gap, lines):
    return lines[:gap["first_seq"] - 1] + lines[gap["last_seq"]:]


def gap_events(receiver):
    return [event["holdfast"]["gap"] for event in receiver.events if "holdfast" in event]


def shipped(receiver):
    return messages(event for event in receiver.events if "holdfast" not in event)


@pytest.mark.parametrize("while_running", [False, True])
def test_a_damaged_page_costs_its_block_and_is_announced(holdfast, http, while_running):
    lines = noise(0, 6000)
    queue(holdfast, http, lines).stop()  # an agent has what it just committed in memory too
    segment = segments(holdfast.spool)[-2]
    if while_running:
        agent = holdfast.start()
    block = damage_events(segment)
    assert "are damaged or missing" in command(holdfast, "verify", expect=1).stdout
    http.start()
    if not while_running:
        agent = holdfast.start()
    wait_until(lambda: gap_events(http), "the gap's event")
    output = wait_for_output(holdfast, waiting=0)
    agent.stop()

    (gap,) = holdfast.status()["gaps"]
    assert gap["cause"] == "damage" and 0 < gap["count"] == output["gap"] < 270
    assert (gap["first_seq"], gap["last_seq"]) == (block.first_seq, block.last_seq)
    assert shipped(http) == lines_outside(gap, lines)
    assert gap_events(http)[0].items() <= gap.items()
    assert {event["host"]["name"] for event in http.events} == {"device-7"}
    acknowledge(holdfast)


@pytest.mark.parametrize("harm", ["empty", "remove", "zero"])
def test_the_segment_that_is_being_written_may_be_destroyed(holdfast, http, harm):
    lines = noise(0, 400) + numbered(10, 20)  # more than the agent still has in memory
    agent = queue(holdfast, http, lines[:-10])
    newest = segments(holdfast.spool)[-1]
    if harm == "remove":
        newest.unlink()
    else:
        newest.write_bytes(bytes(newest.stat().st_size if harm == "zero" else 0))
    append(holdfast.folder / "app.log", numbered(10, 20))
    wait_until(lambda: holdfast.status()["spool"]["end_seq"] > len(lines), "the later lines")
    agent.stop()
    http.start()
    holdfast.once()
    [gap] = gap_events(http)
    assert gap["first_seq"] == 1 and 0 < gap["count"] <= 400
    assert shipped(http) == lines_outside(gap, lines)


def test_a_lost_end_is_read_again_under_new_numbers(holdfast, http):
    queue(holdfast, http, numbered(0, 10)).kill()
    segments(holdfast.spool)[-1].write_bytes(b"")
    http.start()
    holdfast.once()
    (gap,) = holdfast.status()["gaps"]
    assert (gap["cause"], gap["first_seq"], gap["count"]) == ("lost_end", 1, None)
    assert shipped(http) == numbered(0, 10) and len(gap_events(http)) == 1
    assert all(int(event["event"]["id"].split("-")[1]) > gap["last_seq"]
               for event in http.events if "holdfast" not in event)


def test_repair_records_what_verify_names(holdfast, http):
    lines = noise(0, 6000)
    queue(holdfast, http, lines).stop()
    lost = segments(holdfast.spool)[1]
    lost.unlink()
    first = int(lost.stem.split("-")[1])
    assert f"{lost.name}: events {first} to" in command(holdfast, "verify", expect=1).stdout
    assert "Dealt with" in command(holdfast, "repair").stdout
    assert f"as lost: events {first} to" in command(holdfast, "verify").stdout
    assert "Nothing needed" in command(holdfast, "repair").stdout
    assert audit(holdfast, "repair")[-1]["user"]
    http.start()
    holdfast.once()
    assert shipped(http) == lines_outside(gap_events(http)[0], lines)


def meta_page(order, word, version):
    """The layout of LMDB's meta page. Version 2, of LMDB 1.0, has one more word in the header."""
    extra = (version - 1) * struct.calcsize(word)
    return struct.Struct(f"{order}w{extra}x4H2I2w{'I2H5w' * 2}2w".replace("w", word))


def crash_after_two_commits(holdfast, http):
    """Returns the newest segment, and the number of its last commit."""
    agent = queue(holdfast, http, numbered(0, 10))
    append(holdfast.folder / "app.log", ["last"])
    wait_for_output(holdfast, waiting=11)  # `cat` shows a commit before its meta page is written
    agent.kill()
    newest = segments(holdfast.spool)[-1]
    data = newest.read_bytes()
    if struct.unpack_from("<2I16xI", data, 16) != (0xbeefc0de, 1, PAGE):
        pytest.skip("needs LMDB 0.9, 64-bit words and pages of 4 KiB")
    return newest, max(meta_page("<", "Q", 1).unpack_from(data, page)[-1] for page in (0, PAGE))


def wipe_commit(segment, commit):
    pattern = b"\xb7HFB.{20}" + re.escape(struct.pack("<I", commit))
    for header in re.finditer(pattern, segment.read_bytes(), re.S):
        overwrite(segment, header.start(), bytes(4))


@pytest.mark.parametrize("order, word, version", [
    ("<", "I", 1), (">", "Q", 1), ("<", "Q", 2), ("<", "I", 2), (">", "I", 2)])
def test_a_lost_commit_is_noticed_whatever_wrote_the_pages(holdfast, http, order, word, version):
    newest, last = crash_after_two_commits(holdfast, http)
    data = newest.read_bytes()
    for page in (0, PAGE):
        fields = [field & 0xffffffff for field in meta_page("<", "Q", 1).unpack_from(data, page)]
        fields[6] = version
        overwrite(newest, page, meta_page(order, word, version).pack(*fields).ljust(PAGE, b"\0"))
    command(holdfast, "verify")

    wipe_commit(newest, last)
    assert "the last commit is damaged or missing" in command(holdfast, "verify", expect=1).stdout


@pytest.mark.parametrize("is_commit_lost", [False, True])
@pytest.mark.parametrize("pages", [[0], [1], [0, 1]], ids=["latest", "earlier", "both"])
def test_damaged_meta_pages_hide_no_lost_commit(holdfast, http, pages, is_commit_lost):
    newest, last = crash_after_two_commits(holdfast, http)
    for age in pages:
        overwrite(newest, (last - age) % 2 * PAGE, bytes(PAGE))
    if is_commit_lost:
        wipe_commit(newest, last)
    http.start()
    holdfast.once()
    assert shipped(http) == numbered(0, 10) + ["last"]
    is_end_certain = pages == [0] and not is_commit_lost
    assert [gap["cause"] for gap in gap_events(http)] == ([] if is_end_certain else ["lost_end"])
    assert command(holdfast, "verify", expect=None).returncode == (not is_end_certain)


def test_a_second_agent_changes_nothing(holdfast, http):
    queue(holdfast, http, numbered(0, 10))
    before = contents(holdfast.spool)
    assert "in use" in holdfast.once(expect=1).stderr
    assert contents(holdfast.spool) == before


def test_nothing_is_written_without_cause(holdfast, http):
    holdfast.configure(inputs=[log_input(holdfast, numbered(0, 10))], outputs=[http.output()])
    holdfast.once()
    before = contents(holdfast.spool)
    holdfast.run("run", "-c", holdfast.config, "--drain")
    assert contents(holdfast.spool) == before
    assert holdfast.spool.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in holdfast.spool.iterdir()} == {0o600}


def test_segments_are_lmdb_files(holdfast, http):
    queue(holdfast, http, numbered(0, 10)).stop()
    copy = shutil.copy(segments(holdfast.spool)[-1], holdfast.folder)
    assert b"Entries: " in subprocess.run(["mdb_stat", "-n", copy], capture_output=True).stdout


def test_a_live_spool_is_backed_up_and_restored(holdfast, http):
    lines = noise(0, 4000, size=200)
    agent = queue(holdfast, http, lines[:100], retain="1d", flush_interval="5ms")
    backup = holdfast.folder / "backup"
    for start in range(100, len(lines), 300):
        append(holdfast.folder / "app.log", lines[start:start + 300])
        command(holdfast, "verify")

    def copy_is_sound():
        shutil.rmtree(backup, ignore_errors=True)
        subprocess.run(["cp", "-a", holdfast.spool, backup])
        return holdfast.run("verify", "--spool", backup, expect=None).returncode == 0
    wait_until(copy_is_sound, "a sound copy")
    agent.kill()
    copied = messages(json_lines(holdfast.run("cat", "--spool", backup).stdout))
    assert copied == lines[:len(copied)] and len(copied) >= 100

    shutil.rmtree(holdfast.spool)
    backup.rename(holdfast.spool)
    http.start()
    holdfast.once()
    assert http.messages == lines


def refuse_a_letter(holdfast, http, *outputs):
    """Returns a running agent, each of whose outputs has one dead letter."""
    http.respond = refuse_poison
    holdfast.configure(inputs=[log_input(holdfast, ["poison", "good"])],
                       outputs=[http.output(id=name) for name in outputs])
    agent = holdfast.start()
    for name in outputs:
        wait_for_output(holdfast, name, dead_letters=1, waiting=0)
    wait_until(lambda: len(holdfast.stored("--dead")) == len(outputs), "the letters on disk")
    http.respond = lambda request: Reply()
    return agent


def test_a_dead_letter_that_a_replay_finds_damaged_is_a_gap(holdfast, http):
    agent = refuse_a_letter(holdfast, http, "out")
    (letters,) = holdfast.spool.glob("*.dead")
    overwrite(letters, 160, b"damage")
    command(holdfast, "replay", "--output", "out", "--dead")
    wait_for_output(holdfast, replays=[], dead_letters=0)
    agent.stop()
    assert "poison" not in http.messages
    assert [(gap["cause"], gap["count"]) for gap in holdfast.status()["gaps"]] == [
        ("dead_letters", 1)]
    acknowledge(holdfast)


@pytest.mark.parametrize("replayed", ["old", "new"])
def test_dead_letters_do_not_change_hands_under_a_replay(holdfast, http, replayed):
    """The replay would remove them at its end, also those that it had passed unsent."""
    refuse_a_letter(holdfast, http, "old", "new").stop()
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[http.output(id="new")])
    command(holdfast, "replay", "--output", replayed, "--dead")
    assert "replay --cancel 1" in command(holdfast, "cursor", "move", "old", "new", expect=1).stderr
    command(holdfast, "replay", "--cancel", 1)
    command(holdfast, "cursor", "move", "old", "new")
    assert holdfast.output_status("new")["dead_letters"] == 2


def test_dead_letters_that_a_killed_agent_wrote_are_synced_before_they_count(holdfast, http):
    refuse_a_letter(holdfast, http, "out").kill()
    (letters,) = holdfast.spool.glob("*.dead")
    traced = subprocess.run(["strace", "-y", "-e", "trace=fsync", BINARY, "run", "--drain",
                             "-c", holdfast.config], capture_output=True, text=True, timeout=100)
    assert re.search(rf"{letters.name}>\) += 0", traced.stderr)


@pytest.mark.parametrize("fate", ["renamed", "replaced", "removed"])
def test_an_idle_agent_stops_when_its_spool_is_taken_away(holdfast, http, fate):
    holdfast.configure(spool={"flush_interval": "1s"}, inputs=[log_input(holdfast, ["one"])],
                       outputs=[http.output()])
    agent = holdfast.start()
    http.wait_for(1)
    moved = holdfast.spool.rename(holdfast.folder / "moved")
    if fate == "replaced":
        holdfast.spool.mkdir()
    elif fate == "removed":
        shutil.rmtree(moved)
    agent.wait(expect=1)
    assert "was moved or removed while in use" in agent.log
    assert not list(holdfast.spool.glob("*"))
    if fate != "removed":
        moved.rename(holdfast.spool)
        holdfast.once()
        command(holdfast, "verify")
        assert http.messages == ["one"]


def test_nothing_is_acknowledged_into_a_spool_that_was_renamed(holdfast):
    port = free_port()
    holdfast.configure(spool={"retain": "1d"},
                       inputs=[{"type": "http", "id": "in", "host": f"127.0.0.1:{port}"}])
    agent = holdfast.start()

    def post():
        with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            try:
                connection.request("POST", "/", "line")
                return connection.getresponse().status
            except ConnectionError:
                return None
    assert post() == 200
    holdfast.spool.rename(holdfast.folder / "moved")
    assert post() != 200
    agent.wait(expect=1)
