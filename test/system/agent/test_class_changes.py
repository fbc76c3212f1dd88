"""Reloads that change classes, and the commands and figures that know them."""
import re

import pytest

from harness.admin import command, deaf_output, get, log_input, refuse_poison, unpack
from harness.classes import by_name, class_status, configure, of_class, wait_for_class, write
from harness.disks import noise
from harness.holdfast import append, json_lines, messages, numbered
from harness.ports import free_port
from harness.waiting import wait_until

CLASSES = {"alarm": {"priority": 1, "retain": "30d"}, "debug": {"priority": 9, "retain": "1d"}}


def configure_one(holdfast, output, classes, class_name, *more_inputs):
    holdfast.configure(spool={"classes": classes}, outputs=[output],
                       inputs=[log_input(holdfast, **{"class": class_name}), *more_inputs])


@pytest.mark.parametrize("restarts", [False, True])
def test_what_a_removed_class_holds_is_still_delivered(holdfast, http, restarts):
    http.stop()
    configure_one(holdfast, http.output(), None, "default")
    agent = holdfast.start()
    for classes, name in (({"old": {"priority": 3}}, "old"), ({"new": {"priority": 1}}, "new")):
        configure_one(holdfast, http.output(), classes, name)
        agent.reload()
        append(holdfast.folder / "app.log", [f"in {name}"])
        wait_for_class(holdfast, name, waiting=1)
    if restarts:
        agent.kill()
        holdfast.start()
    assert not class_status(holdfast, "old")["configured"]
    assert re.search(r"^old .* removed$", command(holdfast, "status").stdout, re.M)
    http.start()
    http.wait_for(2)
    assert http.messages == ["in new", "in old"]


def test_a_reload_changes_priorities_and_limits(holdfast, http):
    http.stop()
    configure(holdfast, {"a": {"priority": 1}, "b": {"priority": 2, "max_size": "1MiB"}},
              [http.output()])
    first, second = write(holdfast, "a", ["one"]), write(holdfast, "b", noise(0, 4000))
    agent = holdfast.start()
    wait_for_class(holdfast, "b", full=True)
    configure(holdfast, {"a": {"priority": 3}, "b": {"priority": 2}}, [http.output()])
    agent.reload()
    wait_for_class(holdfast, "b", waiting=4000, full=False)
    http.start()
    http.wait_for(4001)
    assert http.messages == second + first


def test_a_refused_reload_changes_no_class(holdfast, tcp):
    output = deaf_output()
    configure_one(holdfast, output, {"audit": {"retain": "1d"}}, "audit")
    agent = holdfast.start()
    listener = {"type": "tcp", "host": f"127.0.0.1:{free_port()}"}
    configure_one(holdfast, output, {"audit": {"retain": "1d"}}, "audit", listener)
    agent.reload()
    before = holdfast.status()["spool"]["classes"]
    # A listener that moves is started last, when the outputs and routes have changed.
    configure_one(holdfast, output, {"new": {}, "audit": {"retain": "9d", "priority": 1}}, "new",
                  {**listener, "host": tcp.address})
    agent.reload("reload refused")
    append(holdfast.folder / "app.log", ["after"])
    wait_for_class(holdfast, "audit", waiting=1, retain_ms=86_400_000, priority=5)
    assert list(by_name(holdfast.status()["spool"])) == [entry["name"] for entry in before]


def test_a_shorter_retention_waits_for_its_confirmation(holdfast):
    configure(holdfast, CLASSES, [], {"retain": "7d"})
    alarms, debug = (write(holdfast, name, numbered(0, 3)) for name in CLASSES)
    agent = holdfast.start()
    wait_until(lambda: len(holdfast.stored()) == 6, "the events")
    configure(holdfast, {**CLASSES, "debug": {"retain": "1s"}}, [], {"retain": "7d"})
    agent.reload()
    advice = "holdfast retention --class debug --confirm 1s"
    shown = command(holdfast, "retention").stdout
    assert advice in shown and "of class alarm are kept for 30d" in shown
    assert advice in " ".join(command(holdfast, "status").stdout.split())
    assert "alarm" not in command(holdfast, "retention", "--class", "debug").stdout
    command(holdfast, "retention", "--confirm", "1s", expect=1)
    command(holdfast, "retention", "--class", "alarm", "--confirm", "1s", expect=1)
    assert messages(holdfast.stored("--class", "debug")) == debug
    command(holdfast, *advice.split()[1:])
    wait_until(lambda: messages(holdfast.stored()) == alarms, "the debug lines to expire")


@pytest.fixture(params=["running", "stopped"])
def backlog(holdfast, http, request):
    """Three events wait in each class."""
    http.stop()
    configure(holdfast, CLASSES, [http.output(), deaf_output("other")], {"retain": "1d"},
              routes=[{"match": "**", "to": ["out"]}])
    lines = {name: write(holdfast, name, numbered(0, 3)) for name in (*CLASSES, "default")}
    agent = holdfast.start()
    for name in lines:
        wait_for_class(holdfast, name, waiting=3)
    if request.param == "stopped":
        agent.stop()
    return lines


def waiting(holdfast, output_id="out"):
    classes = by_name(holdfast.output_status(output_id))
    return [classes[name]["waiting"] for name in ("alarm", "default", "debug")]


def test_a_cursor_is_set_in_one_class_or_in_all(holdfast, backlog):
    command(holdfast, "cursor", "set", "out", 2)
    assert waiting(holdfast) == [3, 2, 3]
    said = command(holdfast, "cursor", "set", "out", 3, "--class", "debug").stdout
    assert said == "The cursor of out is at 3, with 1 event of class debug waiting.\n"
    assert waiting(holdfast) == [3, 2, 1]
    assert re.search(r"^out, class debug +3 +1 ", command(holdfast, "cursor", "list").stdout, re.M)
    listed = json_lines(command(holdfast, "cursor", "list", "--json", "--class", "debug").stdout)
    assert (listed[0]["id"], listed[0]["cursor"]) == ("out", 3)
    command(holdfast, "cursor", "set", "out", "end")
    assert waiting(holdfast) == [0, 0, 0]
    command(holdfast, "cursor", "set", "out", "start")
    assert waiting(holdfast) == [3, 3, 3]


def test_one_classes_backlog_is_moved_or_dropped(holdfast, backlog):
    command(holdfast, "cursor", "move", "out", "other", "--class", "alarm")
    command(holdfast, "cursor", "drop", "out", "--class", "debug")
    assert (waiting(holdfast), waiting(holdfast, "other")) == ([0, 3, 0], [3, 0, 0])
    assert [(gap["class"], gap["count"]) for gap in holdfast.status()["gaps"]] == [("debug", 3)]
    assert "out, of class debug" in command(holdfast, "status").stdout


def test_an_unknown_class_fails_every_command(holdfast, backlog):
    for words in ("cursor list", "cursor set out end", "cursor move out other", "cursor drop out",
                  "purge --dead", "retention", "retention --confirm 1d", "replay --output out",
                  "cat", "export --out all.tar.zst"):
        said = command(holdfast, *words.split(), "--class", "debog", expect=None)
        assert said.returncode and "debug" in said.stderr, words
    assert waiting(holdfast) == [3, 3, 3]


def test_cat_and_export_select_by_class(holdfast, backlog):
    assert sorted(messages(holdfast.stored())) == sorted(sum(backlog.values(), []))
    assert messages(holdfast.stored("--from-seq", 3)) == backlog["default"][2:]
    assert messages(holdfast.stored("--class", "alarm", "--to-seq", 1)) == backlog["alarm"][:1]
    assert len({event["event"]["id"] for event in holdfast.stored()}) == 9
    command(holdfast, "export", "--class", "debug", "--out", "debug.tar.zst")
    exported = b"".join(unpack(holdfast.folder / "debug.tar.zst").values())
    assert b"debug line 2" in exported and b"alarm line" not in exported
    holdfast.run("verify", "debug.tar.zst")


def test_replays_and_dead_letters_go_by_class(holdfast, http):
    http.respond = refuse_poison
    configure(holdfast, CLASSES, [http.output()])
    lines = {name: write(holdfast, name, ["one", "poison", "two"]) for name in CLASSES}
    holdfast.start()
    for name in CLASSES:
        wait_for_class(holdfast, name, delivered=2, dead=1)
    command(holdfast, "replay", "--output", "out", "--class", "debug", "--grep", "two")
    http.wait_for(5)
    assert http.messages[4:] == lines["debug"][2:]
    assert command(holdfast, "purge", "--dead", "--class", "debug").stdout == (
        "Removed 1 dead letter.\n")
    assert messages(holdfast.stored("--dead")) == ["alarm poison"]
    done = wait_until(lambda: [line for line in command(holdfast, "audit").stdout.splitlines()
                               if "replay_done" in line], "the replay's end")
    assert done[0].count('class: "debug"') == 1


def test_damage_in_one_class_costs_no_other(holdfast):
    configure(holdfast, CLASSES, [], {"retain": "1d"})
    lines = {name: write(holdfast, name, noise(0, 2000)) for name in CLASSES}
    holdfast.once()
    with open(max(holdfast.spool.glob("*-debug.blocks"), key=lambda path: path.stat().st_size),
              "r+b") as segment:
        segment.seek(20_000)
        segment.write(bytes(100))
    failed = command(holdfast, "verify", expect=1)
    assert "debug" in failed.stdout + failed.stderr
    assert messages(holdfast.stored("--class", "alarm")) == lines["alarm"]
    command(holdfast, "repair", expect=None)
    [gap] = holdfast.status()["gaps"]
    assert gap["class"] == "debug"
    assert of_class(messages(holdfast.stored()), "debug") == (
        lines["debug"][:gap["first_seq"] - 1] + lines["debug"][gap["last_seq"]:])


def test_status_metrics_and_health_name_a_full_class(holdfast):
    address = f"127.0.0.1:{free_port()}"
    configure(holdfast, {"alarm": {"priority": 1, "reserve": "1%"},
                         "audit": {"retain": "1d", "max_size": "2MiB"}}, [deaf_output()],
              {"max_size": "100MiB"}, monitoring={"host": address},
              routes=[{"match": "audit", "to": []}, {"match": "**", "to": ["out"]}])
    write(holdfast, "alarm", ["one"])
    holdfast.start()
    wait_for_class(holdfast, "alarm", waiting=1)
    assert get(address, "/healthz") == (200, "ok\n")
    write(holdfast, "audit", noise(0, 8000))
    wait_until(lambda: get(address, "/healthz") == (
        503, "Class audit is full, and delivery cannot make room.\n"), "a fault")
    wait_until(lambda: "Class audit is full" in command(holdfast, "status").stdout, "a note")
    assert {'holdfast_class_full{class="alarm"} 0',
            'holdfast_class_max_bytes{class="audit"} 2097152',
            'holdfast_output_class_waiting_events{output="out",class="alarm"} 1'} <= set(
        get(address, "/metrics")[1].splitlines())
    shown = command(holdfast, "status").stdout
    assert re.search(r"^alarm +1 .* 1.0 MiB +100.0 MiB +- +block$", shown, re.M)
    assert re.search(r"^  alarm +1 ", shown, re.M)


def test_without_classes_status_does_not_speak_of_them(holdfast, http):
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], outputs=[http.output()])
    holdfast.once()
    for words in (["status"], ["cursor", "list"], ["retention"]):
        shown = command(holdfast, *words).stdout.replace(str(holdfast.spool), "")
        assert "class" not in shown.lower() and "default" not in shown
