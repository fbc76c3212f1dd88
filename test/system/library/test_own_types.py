"""A program's own inputs, processors and outputs, in an agent of its own and under the command."""
import errno
import json
import os

import pytest

from harness.admin import deaf_output, wait_for_output
from harness.holdfast import messages
from harness.library import FOREVER
from harness.waiting import wait_until


def sent(host):
    return [json.loads(line.split(" ", 2)[2]) for line in host.lines("sent ")]


def run_shipper(start_host, holdfast, *arguments, expect=0):
    shipper = start_host(*arguments, *(() if arguments[0] == "help" else ("-c", holdfast.config)))
    shipper.wait(expect)
    return shipper


@pytest.fixture
def sensor(holdfast):
    os.mkfifo(holdfast.folder / "sensor")
    with open(holdfast.folder / "sensor", "r+b", buffering=0) as pipe:
        yield pipe


@pytest.mark.parametrize("fault, cause", [
    ("twice", "given twice"), ("both", "exactly one"), ("name", "a to z"), ("size", "sizeof")])
def test_a_faulty_type_is_refused(holdfast, host, fault, cause):
    holdfast.configure()
    host.open(types=fault, expect=-errno.EINVAL)
    assert cause in host.error
    host.finish()


def test_settings_are_parsed_explained_and_masked(holdfast, host, start_host):
    holdfast.configure(processors=[{"edit": {"refuse": True, "count": 7, "token": "hunter22"}}])
    host.open(expect=-errno.EINVAL)
    assert host.error.endswith("edit: refused with 7 2048 120000 ********")
    assert host.lines("released") == []

    holdfast.configure(inputs=[{"type": "bytes", "puase": "1s"}])
    assert '"pause"' in run_shipper(start_host, holdfast, "check", expect=2).log
    explained = run_shipper(start_host, holdfast, "help", "bytes").printed
    assert "Reads bytes." in explained and "      A file." in explained


def test_types_belong_to_one_agent(holdfast, host):
    holdfast.configure(processors=[{"edit": {}}], outputs=[deaf_output()])
    host.open()
    host.open(agent=1, types="none", expect=-errno.EINVAL)
    assert "edit" in host.error


@pytest.mark.parametrize("name", ["edit", "uppercase"], ids=["new name", "built-in name"])
def test_a_processor_changes_drops_and_fails(holdfast, host, http, name):
    holdfast.configure(processors=[{name: {"when": {"not": {"equals": {"message": "skip"}}}}}],
                       outputs=[http.output()])
    host.open()
    for message in "keep", "drop", "fail", "skip":
        host.publish(json.dumps({"message": message, "user": {"id": 7}}), how="j")
    host.call("close", FOREVER)
    assert host.count("confirmed") == 4
    host.finish()
    kept, failed, skipped = http.events
    assert (kept["seen"], kept["was"]) == ([1, *[-errno.EINVAL] * 3], {"user": '{"id":7}'})
    assert "user" not in kept and "seen" not in failed and "seen" not in skipped
    assert (failed["user"], failed["tags"]) == ({"id": 7}, [f"_{name}_failure"])
    assert host.lines("prepared ") == host.lines("released ") == [name]


def test_an_output_is_retried_and_makes_dead_letters(holdfast, host):
    holdfast.configure(outputs=[{"type": "gate", "id": "out", "path": "gate", "token": "hunter22",
                                 "backoff": {"init": "10ms", "max": "20ms"}}])
    host.open()
    for message in "one", "poison", "two":
        host.publish(message, tag="door")
    host.wait_for_line("no way in with ********")
    (holdfast.folder / "gate").touch()
    wait_for_output(holdfast, delivered=2, dead_letters=1)
    host.call("close", 0)
    host.finish()
    assert messages(sent(host)) == ["one", "two"] and sent(host)[1]["event"]["id"].endswith("-3")
    assert len(host.lines(f"sent door {-errno.EINVAL} ")) == 2
    assert "it is poison" in holdfast.cat("--dead")


def test_a_hung_output_holds_up_nothing_but_a_close(holdfast, host, start_host, http):
    os.mkfifo(holdfast.folder / "gate")
    holdfast.configure(outputs=[{"type": "gate", "path": "gate"}, http.output()],
                       shutdown_timeout="10ms")
    host.open()
    host.publish("one")
    http.wait_for_messages(["one"])
    host.send("close", 0)
    host.wait_for_line("has not returned")
    assert host.results.empty() and host.lines("released") == []
    with open(holdfast.folder / "gate", "w"):
        assert host.result() == 0
    assert messages(sent(host)) == ["one"] and host.lines("released ") == ["gate"]
    host.finish()

    run_shipper(start_host, holdfast, "run", "--drain", "--timeout", "200ms", expect=75)


def test_an_input_goes_on_from_its_position(holdfast, host, sensor):
    holdfast.configure(inputs=[{"type": "bytes", "path": "sensor"}], outputs=[deaf_output()])
    for written, stored in (b"ab", 2), (b"c.d", 4), (b"", 4):
        host.open()
        sensor.write(written)
        wait_until(lambda: len(holdfast.stored()) == stored, "the events")
        host.call("close", 0)
    host.finish()
    assert host.lines("position ") == ["none", "b", "d"]
    assert messages(holdfast.stored()) == list("abcd")


def test_a_failed_input_is_reported(holdfast, host, start_host):
    (holdfast.folder / "sensor").write_text("a.!")
    holdfast.configure(inputs=[{"type": "bytes", "path": "sensor"}],
                       outputs=[{"type": "gate", "path": "sensor"}])
    shipper = run_shipper(start_host, holdfast, "run", "--once", expect=1)
    assert "input bytes: the sensor broke" in shipper.log and messages(sent(shipper)) == ["a"]

    host.open()
    host.wait_for_line("the sensor broke")
    diagnosis = json.loads(holdfast.run("status", "--spool", holdfast.spool, "--json").stdout)[
        "diagnosis"]
    [problem] = diagnosis["problems"]
    assert diagnosis["level"] == "warning" and "Input bytes has failed" in problem["message"]
    assert problem["error"] == "the sensor broke" and problem["since"]
    host.publish("still taken")
    host.call("close", 0, expect=-errno.EIO)
    assert host.count("confirmed") == 1 and host.lines("position ") == ["."]
    host.finish()


def test_a_shipper_reloads(holdfast, start_host, sensor):
    def configure(count):
        holdfast.configure(inputs=[{"type": "bytes", "path": "sensor", "count": count}],
                           outputs=[{"type": "gate", "path": "holdfast.yml", "count": count}])
    configure(1)
    shipper = start_host("run", "-c", holdfast.config)
    sensor.write(b"a")
    shipper.wait_for_line('"a"')
    configure(2)
    shipper.reload()
    sensor.write(b"b")
    shipper.wait_for_line('"b"')
    shipper.stop()
    assert shipper.lines("position ") == ["none", "a"]
    assert sorted(shipper.lines("prepared ")) == sorted(shipper.lines("released "))


def test_check_tries_an_output(holdfast, start_host):
    holdfast.configure(outputs=[{"type": "gate", "path": "gate"}])
    refused = run_shipper(start_host, holdfast, "check", "--connect", expect=1)
    assert "no way in" in "".join(refused.printed) + refused.log
    (holdfast.folder / "gate").touch()
    assert sent(run_shipper(start_host, holdfast, "check", "--connect")) == []
