"""Starting, reloading and stopping the agent."""
import json
import signal
import socket
import threading

from harness.disks import noise
from harness.holdfast import append, json_lines, messages, numbered
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until


def files(holdfast, name="app"):
    return {"type": "filestream", "id": name, "paths": [holdfast.folder / f"{name}.log"]}


def test_a_stop_waits_for_the_acknowledgement_and_repeats_nothing(holdfast, http):
    may_answer = threading.Event()
    http.respond = lambda request: may_answer.wait(30) and Reply()
    holdfast.configure(inputs=[files(holdfast)], outputs=[http.output()], shutdown_timeout="30s")
    append(holdfast.folder / "app.log", numbered(0, 10))
    agent = holdfast.start()
    wait_until(lambda: http.requests, "a request")
    agent.process.terminate()
    wait_until(lambda: holdfast.status()["inputs"] == [], "the inputs to stop")
    may_answer.set()
    agent.wait()
    holdfast.once()
    assert http.messages == numbered(0, 10)


def test_a_stop_commits_what_the_flush_interval_had_not(holdfast, http):
    holdfast.configure(spool={"flush_interval": "1h"}, inputs=[files(holdfast)],
                       outputs=[http.output()])
    append(holdfast.folder / "app.log", numbered(0, 10))
    agent = holdfast.start()
    wait_until(lambda: holdfast.status()["inputs"][0]["read"] == 10, "the lines to be read")
    agent.stop()
    append(holdfast.folder / "app.log", ["not for --drain"])
    holdfast.run("run", "-c", holdfast.config, "--drain")
    assert http.messages == numbered(0, 10)


def test_reloads_under_load_lose_and_repeat_nothing(holdfast, http, tcp):
    def configure(generation):
        holdfast.configure(
            inputs=[{**files(holdfast), "tags": [str(generation // 2)]}],
            processors=[{"add_fields": {"fields": {"generation": generation}}}],
            outputs=[tcp.output(id="tap"), http.output(timeout=f"{30 + generation // 3}s")]
            [::1 if generation % 2 else -1])

    configure(0)
    agent = holdfast.start()
    for generation in range(1, 9):
        append(holdfast.folder / "app.log", numbered(generation * 500 - 500, generation * 500))
        configure(generation)
        agent.reload()
    append(holdfast.folder / "app.log", numbered(4000, 4001))
    http.wait_for(4001)
    tcp.wait_for(4001)
    agent.stop()
    assert http.messages == tcp.messages == numbered(0, 4001)
    assert http.events[-1]["fields"] == {"generation": 8} and http.events[-1]["tags"] == ["4"]


def test_a_bad_reload_leaves_the_old_configuration_running(holdfast, http, tcp):
    listener = {"type": "tcp", "host": f"127.0.0.1:{free_port()}"}
    good = {"inputs": [files(holdfast), listener], "outputs": [http.output()]}
    taken = {"type": "tcp", "host": tcp.address}
    holdfast.configure(**good)
    agent = holdfast.start()
    for number, (bad, reason) in enumerate([
        ({"outptus": []}, 'did you mean "outputs"'),
        ({"spool": {"max_size": "512MiB"}}, "only at a restart"),
        ({"inputs": [files(holdfast), taken], "outputs": [tcp.output(id="new")]}, "in use"),
    ]):
        holdfast.configure(**{**good, **bad})
        agent.reload("the old configuration goes on")
        assert reason in agent.log
        append(holdfast.folder / "app.log", numbered(number, number + 1))
        http.wait_for(number + 1)
    with socket.create_connection(("127.0.0.1", int(listener["host"].split(":")[1]))) as sender:
        sender.sendall(b"line 3\n")
    http.wait_for(4)
    agent.stop()
    assert http.messages == numbered(0, 4) and not tcp.events


def test_a_reload_gives_a_full_spool_more_room(holdfast):
    def configure(max_size, **more):
        holdfast.configure(spool={"max_size": max_size, "retain": "1d", **more},
                           inputs=[files(holdfast)])
    lines = noise(0, 10_000)
    append(holdfast.folder / "app.log", lines)
    configure("4MiB")
    agent = holdfast.start()
    agent.wait_for_log("spool is full")
    configure("16MiB", flush_interval="77ms")
    agent.reload("only at a restart")
    configure("16MiB")
    agent.reload()
    wait_until(lambda: holdfast.status()["spool"]["end_seq"] > len(lines), "the rest of the file")
    agent.stop()
    assert messages(holdfast.stored()) == lines
    assert holdfast.status()["spool"]["max_bytes"] == 16 << 20


def test_a_reload_changes_the_period_and_what_a_full_spool_does(holdfast, http):
    def configure(**spool):
        holdfast.configure(spool=spool, inputs=[files(holdfast)], outputs=[http.output()])

    def period_ms():
        return holdfast.status()["spool"]["retain_ms"]
    configure(retain="400d")
    agent = holdfast.start()
    configure(retain="1s")
    agent.reload()
    assert period_ms() == 400 * 86_400_000
    holdfast.run("retention", "-c", holdfast.config, "--confirm", "1s")
    assert period_ms() == 1000
    configure(retain="400d", when_full="drop_oldest")
    agent.reload()
    assert period_ms() == 400 * 86_400_000
    agent.stop()
    spool = holdfast.status()["spool"]
    [default] = [entry for entry in spool["classes"] if entry["name"] == "default"]
    assert (default["retain_ms"], default["when_full"]) == (400 * 86_400_000, "drop_oldest")


def test_a_new_included_file_is_picked_up(holdfast, http):
    (holdfast.folder / "conf.d").mkdir()
    holdfast.configure(outputs=[http.output()], include="conf.d/*.yml",
                       reload={"enabled": True, "period": "20ms"})
    agent = holdfast.start()
    append(holdfast.folder / "new.log", ["hi"])
    (holdfast.folder / "conf.d" / "new.yml").write_text(
        json.dumps({"inputs": [files(holdfast, "new")]}, default=str))
    http.wait_for_messages(["hi"])
    agent.stop()


def test_systemd_hears_of_each_step(holdfast, http):
    holdfast.configure(outputs=[http.output()])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(30)
        agent = holdfast.start(env={"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode(),
                                    "WATCHDOG_USEC": "600000"})

        def expect(*wanted):
            for message in wanted:
                while manager.recv(100) != message:
                    pass

        expect(b"READY=1", b"WATCHDOG=1")
        agent.process.send_signal(signal.SIGHUP)
        expect(b"RELOADING=1", b"READY=1")
        agent.process.terminate()
        expect(b"STOPPING=1")
        agent.wait()


def test_the_log_is_json_on_request_and_says_an_outage_once(holdfast, http):
    http.respond = lambda request: Reply(503, b"away\n\x1b[2J")
    holdfast.configure(inputs=[files(holdfast)], outputs=[http.output()],
                       logging={"format": "json"})
    append(holdfast.folder / "app.log", ["hi"])
    agent = holdfast.start()
    wait_until(lambda: len(http.requests) >= 10, "ten attempts")
    agent.stop()
    [warning] = [entry for entry in json_lines(agent.log) if entry["log.level"] == "warning"]
    assert "503" in warning["message"]
