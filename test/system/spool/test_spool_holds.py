"""A hold keeps what it covers, and little else."""
import json

from harness.admin import archive, command, dated_input, deaf_output, log_input, wait_for_output
from harness.clocks import Clock
from harness.disks import noise, segments
from harness.holdfast import append, json_lines, messages
from harness.waiting import wait_until

WEEK = ("--since", "2010-03-01", "--until", "2010-03-08")


def hold(holdfast, *selection, **options):
    return command(holdfast, "hold", "add", "--reason", "a case", *selection, **options)


def run_later(holdfast, days=2):
    clock = Clock(holdfast)
    clock.set(days)
    return holdfast.once(env=clock.env)


def test_a_hold_on_a_week_without_events_does_not_stop_intake(holdfast, http):
    lines = [json.dumps({"@timestamp": "2000-01-01T00:00:00Z", "message": line} if i % 100 == 0
                        else {"message": line}) for i, line in enumerate(noise(0, 30_000))]
    holdfast.configure(spool={"max_size": "4MiB", "flush_interval": "1s"}, outputs=[http.output()],
                       inputs=[dated_input(holdfast, [])])
    holdfast.once()
    hold(holdfast, *WEEK)
    append(holdfast.folder / "app.log", lines)
    holdfast.once("--timeout", "60s")
    assert len(http.events) == len(lines)


def test_one_event_in_the_range_keeps_its_segment_until_the_release(holdfast):
    around = ["2000-01-01T00:00:00Z", "2020-01-01T00:00:00Z"]
    covered = [around[0], "2010-03-04T00:00:00Z", around[1]]
    archive(holdfast, dated_input(holdfast, covered), retain="1d")
    clock = Clock(holdfast)
    clock.set(1)
    hold(holdfast, *WEEK)
    dated_input(holdfast, around)
    holdfast.once(env=clock.env)
    for days in (3, 4):
        run_later(holdfast, days)
        assert messages(holdfast.stored()) == covered
    command(holdfast, "hold", "release", "1")
    run_later(holdfast, 5)
    assert holdfast.stored() == []


def test_a_hold_takes_a_class_and_a_tag(holdfast):
    names = ("web", "auth", "cron")
    holdfast.configure(
        spool={"retain": "1d", "classes": {name: {"retain": "1d"} for name in names}},
        inputs=[log_input(holdfast, [name], name, tag=f"app.{name}", **{"class": name})
                for name in names] + [log_input(holdfast, ["other"])])
    holdfast.once()
    assert "of class web" in hold(holdfast, "--class", "web").stdout
    hold(holdfast, "--tag", "*.auth")
    hold(holdfast, "--tag", "app.web", "--class", "cron")
    assert 'no class "wob"' in hold(holdfast, "--class", "wob", expect=1).stderr
    holds = json_lines(command(holdfast, "hold", "list", "--json").stdout)
    assert [(entry["class"], entry["tag"]) for entry in holds] == [
        ("web", None), (None, "*.auth"), ("cron", "app.web")]
    assert "*.auth" in command(holdfast, "hold", "list").stdout
    run_later(holdfast)
    assert sorted(messages(holdfast.stored())) == ["auth", "web"]


def test_a_hold_elsewhere_neither_blocks_a_class_nor_stores_what_goes_nowhere(holdfast):
    lines = noise(0, 25_000)
    holdfast.configure(
        spool={"max_size": "4MiB", "when_full": "drop_oldest", "flush_interval": "1s",
               "classes": {"audit": {"priority": 2}}},
        inputs=[log_input(holdfast, tag="app"), log_input(holdfast, name="idle", tag="idle"),
                log_input(holdfast, name="auth", tag="auth", **{"class": "audit"})],
        routes=[{"match": "app", "to": ["out"]}], outputs=[deaf_output()])
    agent = holdfast.start()
    hold(holdfast, "--class", "audit")
    for name in ("idle", "auth"):
        append(holdfast.folder / f"{name}.log", [name])
    append(holdfast.folder / "app.log", ["first"])
    wait_until(lambda: len(holdfast.stored()) >= 2, "the first lines")
    assert sorted(messages(holdfast.stored())) == ["auth", "first"]

    hold(holdfast, "--tag", "nothing.like.it")
    append(holdfast.folder / "app.log", lines)
    wait_until(lambda: holdfast.status()["spool"]["end_seq"] > len(lines) + 1, "all to be read")
    assert wait_for_output(holdfast)["gap"] > 0
    agent.kill()
    assert messages(holdfast.stored("--class", "audit")) == ["auth"]


def test_what_cannot_be_read_is_kept(holdfast):
    archive(holdfast, log_input(holdfast, noise(0, 200), tag="app"), retain="1d")
    [segment] = [path for path in segments(holdfast.spool) if path.stat().st_size > 40_000]
    hold(holdfast, "--tag", "other")
    data = bytearray(segment.read_bytes())
    data[len(data) // 2] ^= 1
    segment.write_bytes(data)
    assert "a hold may cover them" in run_later(holdfast).stderr
    assert segment.exists()


def test_short_runs_get_through_large_and_merged_segments(holdfast, http):
    http.stop()
    holdfast.configure(spool={"retain": "1h"}, inputs=[log_input(holdfast, tag="app")],
                       outputs=[http.output()])
    holdfast.once()
    hold(holdfast, "--tag", "other")
    for turn in range(12):
        append(holdfast.folder / "app.log", [f"{turn} " + "x" * 200] * (1 if turn else 200_000))
        agent = holdfast.start()
        wait_for_output(holdfast, waiting=200_000 + turn)
        agent.stop()
    command(holdfast, "cursor", "drop", "out")
    http.start()
    wait_until(lambda: run_later(holdfast) and not holdfast.stored("--tag", "app", "--from-seq",
               "199990"), "the segments to go")
