"""A program opens a configuration, publishes, hears of commits and closes."""
import errno
import json

import pytest

from harness.admin import deaf_output
from harness.holdfast import messages
from harness.library import FOREVER
from harness.waiting import wait_until

NEVER = {"flush_interval": "1h"}
CLASSES = {"alarm": {"priority": 1, "reserve": "1MiB"},
           "debug": {"priority": 9, "max_size": "2MiB"}}


def test_an_event_keeps_what_it_was_given(holdfast, host, http):
    holdfast.configure(spool={"classes": CLASSES, "retain": "1d"}, outputs=[http.output()],
                       inputs=[{"type": "program", "id": "app", "tags": ["mine"]}])
    host.open()
    host.publish('{"not": "parsed"}')
    host.publish("")
    host.publish('{"@timestamp":"2020-01-02T03:04:05Z","message":"m","n":{"a":1.50}}', how="j")
    host.publish("hot", tag="boiler.2", class_name="alarm", time_ns=1_500_000_000_123_456_789)
    host.call("close", FOREVER)
    host.finish()
    text, empty, parsed = holdfast.stored("--tag", "app")
    [alarm] = holdfast.stored("--class", "alarm", "--tag", "boiler.2")
    assert (text["message"], text["tags"], empty["message"]) == ('{"not": "parsed"}', ["mine"], "")
    assert (parsed["message"], parsed["n"]) == ("m", {"a": 1.5})
    assert parsed["@timestamp"].startswith("2020-01-02T03:04:05")
    assert alarm["@timestamp"] == "2017-07-14T02:40:00.123456789Z"
    assert len(http.events) == 4


def test_a_bad_event_is_refused_with_the_cause(holdfast, host):
    holdfast.configure(spool={"classes": CLASSES, "max_size": "8MiB"}, outputs=[deaf_output()])
    host.open()
    for event, code, cause in [
            (dict(data='{"a":', how="j"), errno.EINVAL, "not JSON"),
            (dict(data="[1]", how="j"), errno.EINVAL, "not an object"),
            (dict(data="x", class_name="alram"), errno.EINVAL, "alarm"),
            (dict(data="x", class_name="holdfast"), errno.EINVAL, "class"),
            (dict(data="x", tag="t" * 1025), errno.EINVAL, "1024"),
            (dict(data="x" * (8 << 20)), errno.EMSGSIZE, "the spool takes")]:
        host.publish(**event, expect=-code)
        assert cause in host.error
    host.publish("good")
    host.call("close", 0)
    assert host.count("confirmed") == 1
    host.finish()
    assert messages(holdfast.stored()) == ["good"]


@pytest.mark.parametrize("sections, cause", [
    ({"outputs": [{"type": "htpp"}]}, "holdfast.yml:2"),
    ({"inputs": [{"type": "program"}, {"type": "program", "id": "b"}]}, "only one input"),
    ({"inputs": [{"type": "program", "enabled": False}]}, "cannot be disabled"),
    ({"inputs": "text"}, "expected a list"),
    ({"reload": {"enabled": True}}, "does not reload")])
def test_a_bad_configuration_is_refused_with_the_cause(holdfast, host, sections, cause):
    holdfast.configure(spool={"retain": "1d"}, **sections)
    host.open(expect=-errno.EINVAL)
    assert cause in host.error
    host.finish()


@pytest.mark.parametrize("how", ["callback", "flush"])
def test_what_is_awaited_is_committed_at_once(holdfast, host, how):
    holdfast.configure(spool=NEVER, outputs=[deaf_output()])
    host.open()
    host.publish("awaited", how="q" * (how == "flush"))
    if how == "flush":
        host.call("flush", FOREVER)
    else:
        wait_until(lambda: host.count("confirmed"), "the callback")
    host.publish("not awaited", how="q")
    wait_until(lambda: holdfast.status()["inputs"][0]["read"] == 2, "the second event")
    host.kill()
    assert messages(holdfast.stored()) == ["awaited"]


def test_with_default_settings_an_event_arrives_unasked(holdfast, host, http):
    holdfast.config.write_text(json.dumps(
        {"spool.path": "spool", "outputs": [{"type": "http", "url": http.url}]}))
    host.open(types="none")
    host.publish("hi", how="q")
    http.wait_for_messages(["hi"])
    host.call("close", 0)
    host.finish()


def test_a_close_waits_for_an_output_no_longer_than_asked(holdfast, host):
    holdfast.configure(spool=NEVER, outputs=[deaf_output()])
    host.open()
    host.publish("waits", how="q")
    host.call("close", 100)
    host.finish()
    assert holdfast.output_status("out")["waiting"] == 1


def test_a_callback_may_publish_and_never_waits(holdfast, host):
    holdfast.configure(spool=NEVER, outputs=[deaf_output()])
    host.open()
    host.publish("first", how="r")
    host.wait_for_line(f"reentered 0 {-errno.ETIMEDOUT} {-errno.EDEADLK}")
    host.call("close", 0)
    host.finish()
    assert messages(holdfast.stored()) == ["first", "from a callback"]


def fill(holdfast, host, class_name):
    def is_full():
        host.call("start", class_name, 0, 100)
        host.call("join", expect=-errno.EAGAIN)
        return any(entry["name"] == class_name and entry["full"]
                   for entry in holdfast.status()["spool"]["classes"])
    wait_until(is_full, "a full class")


def test_a_full_class_pushes_back_on_itself_alone(holdfast, host, http):
    http.stop()
    holdfast.configure(spool={"classes": CLASSES, "max_size": "16MiB"}, outputs=[http.output()])
    host.open()
    fill(holdfast, host, "debug")
    host.call("flush", 50, expect=-errno.ETIMEDOUT)
    host.publish("fire", class_name="alarm", how="r")
    host.wait_for_line("reentered")
    assert messages(holdfast.stored("--class", "alarm")) == ["fire"]

    http.start()
    host.call("flush", FOREVER)
    host.call("close", FOREVER)
    assert len({event["event"]["id"] for event in http.events}) == host.count("confirmed") + 2
    assert host.count("cancelled") == 0
    host.finish()


def test_a_stop_frees_a_waiting_thread_and_a_close_tells_of_the_loss(holdfast, host):
    holdfast.configure(spool={"classes": CLASSES, "max_size": "16MiB"}, outputs=[deaf_output()],
                       shutdown_timeout="100ms")
    host.open()
    fill(holdfast, host, "debug")
    host.call("start", "debug", 0, FOREVER)
    host.call("stop")
    host.call("join", expect=-errno.ESHUTDOWN)
    host.call("close", 0, expect=-errno.ENOSPC)
    assert host.error == f"the spool is full; events not stored: {host.count('cancelled')}"
    assert len(holdfast.stored("--class", "debug")) == host.count("confirmed") > 0
    host.finish()
