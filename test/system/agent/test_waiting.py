"""Nothing waits for anything else. How long things take is for the benchmark of that name."""
import contextlib
import gzip
import os
import resource
import signal
import socket
import subprocess

import pytest

from harness.holdfast import BINARY, ROOT, append, has_sanitizer, messages, numbered
from harness.ports import free_port
from harness.senders import BeatsClient, Client, HttpClient
from harness.waiting import wait_until

SLOW = r"^(\w+\s?)+$"
GROK = [{"grok": {"field": "message", "patterns": [SLOW]}}]
WELL_BEFORE_THE_STALL_ENDS = 20


def hard_lines(count):
    """The pattern gives up on each."""
    return [f"{number:05}{'a' * 30}!" for number in range(count)]


def tail(path, **settings):
    path.touch()
    return {"type": "filestream", "id": path.stem, "paths": [path], **settings}


def limit(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def stop_soon(process):
    process.terminate()
    assert process.wait(timeout=WELL_BEFORE_THE_STALL_ENDS) == 0


def read_by(holdfast, input_id):
    return next(entry["read"] for entry in holdfast.status()["inputs"] if entry["id"] == input_id)


@pytest.fixture
def stalls(holdfast, tmp_path):
    """The environment that preloads test/faults/stall.c."""
    library = tmp_path / "stall.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library,
                    ROOT / "test/faults/stall.c"], check=True)
    return {"LD_PRELOAD": str(library), "STALL_FOLDER": str(tmp_path),
            "ASAN_OPTIONS": holdfast.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}


@pytest.mark.parametrize("kind", ["tcp", "http", "kafka"])
def test_slow_names_hold_up_no_other_output_and_no_stop(holdfast, tcp, stalls, request, kind):
    if kind == "kafka":
        request.getfixturevalue("full_build")
    names = [f"host{number}.slow.invalid" for number in range(5)]
    slow = [{"type": kind, "id": name, "hosts": [f"{name}:9"],
             **({"topic": "logs"} if kind == "kafka" else {})} for name in names]
    log = holdfast.folder / "app.log"
    holdfast.configure(inputs=[tail(log)], outputs=[*slow, tcp.output()], shutdown_timeout="100ms")
    agent = holdfast.start(env=stalls)
    append(log, ["first"])
    wait_until(lambda: all((holdfast.folder / name).exists() for name in names), "the look-ups")
    append(log, ["second"])
    tcp.wait_for_messages(["first", "second"], timeout=WELL_BEFORE_THE_STALL_ENDS)
    stop_soon(agent.process)
    assert holdfast.output_status(names[0])["waiting"] == 2


def test_a_slow_name_to_listen_on_holds_up_only_its_own_reload(holdfast, tcp, stalls):
    log, port = holdfast.folder / "app.log", free_port()

    def configure(host):
        holdfast.configure(inputs=[tail(log), {"type": "tcp", "host": f"{host}:{port}"}],
                           outputs=[tcp.output()])

    def reload_slowly(host):
        configure(host)
        agent.process.send_signal(signal.SIGHUP)
        wait_until((holdfast.folder / host).exists, "the look-up")

    configure("127.0.0.1")
    agent = holdfast.start(env=stalls)
    reload_slowly("one.slow.invalid")
    append(log, ["first"])
    tcp.wait_for_messages(["first"], timeout=WELL_BEFORE_THE_STALL_ENDS)
    configure("localhost")
    agent.reload()
    with Client(port) as client:
        client.write(b"second\n")
    tcp.wait_for_messages(["first", "second"])
    reload_slowly("two.slow.invalid")
    stop_soon(agent.process)


def test_a_start_that_waits_for_a_name_answers_and_stops(holdfast, tcp, stalls):
    holdfast.configure(monitoring={"host": "one.slow.invalid:9"}, outputs=[tcp.output()])
    agent = holdfast.spawn("run", "-c", holdfast.config, env=stalls)
    wait_until((holdfast.folder / "one.slow.invalid").exists, "the look-up")
    assert holdfast.status()["agent"]["pid"] == agent.process.pid
    stop_soon(agent.process)


def test_a_reload_that_is_undone_listens_on_the_old_name_again(holdfast, tcp):
    port = free_port()
    holdfast.configure(inputs=[{"type": "tcp", "host": f"localhost:{port}"}],
                       outputs=[tcp.output()])
    agent = holdfast.start()
    holdfast.configure(inputs=[{"type": "tcp", "host": f"localhost:{tcp.port}"}],
                       outputs=[tcp.output()])
    agent.reload("reload refused")
    wait_until(lambda: holdfast.status()["inputs"], "the old input")
    with Client(port) as client:
        client.write(b"line\n")
    tcp.wait_for_messages(["line"])


def test_a_stop_finishes_a_short_read_of_standard_input(holdfast, tcp):
    lines, source = hard_lines(5000), holdfast.folder / "lines"
    append(source, lines)
    holdfast.configure(inputs=[{"type": "stdin", "id": "slow", "processors": GROK}],
                       outputs=[tcp.output()], spool={"retain": "1h"})
    with open(source, "rb", buffering=0) as file:
        agent = holdfast.start(stdin=file)
        wait_until(lambda: read_by(holdfast, "slow"), "the first step")
        agent.stop()
        taken = file.tell()
    assert taken < 128 * 1024
    assert messages(holdfast.stored()) == source.read_text()[:taken].split()


def test_a_hung_sync_holds_up_no_reload_and_no_stop(holdfast, tcp, stalls):
    log = holdfast.folder / "app.log"

    def configure(folder):
        holdfast.configure(inputs=[tail(log)], shutdown_timeout="100ms", outputs=[
            {"type": "file", "id": "mount", "path": folder, "filename": "hung"}, tcp.output()])

    def await_sync():
        wait_until((holdfast.folder / "fdatasync").exists, "the sync")
        (holdfast.folder / "fdatasync").unlink()

    configure(holdfast.folder / "old")
    agent = holdfast.start(env=stalls)
    append(log, ["first"])
    await_sync()
    configure(holdfast.folder / "new")
    agent.process.send_signal(signal.SIGHUP)
    await_sync()
    append(log, ["second"])
    tcp.wait_for_messages(["first", "second"], timeout=WELL_BEFORE_THE_STALL_ENDS)
    stop_soon(agent.process)
    assert agent.log.count("a write has not returned") == 2
    assert holdfast.output_status("mount")["waiting"] == 2


def test_a_change_is_made_under_a_number_if_the_name_of_its_user_is_slow(holdfast, tcp, stalls):
    holdfast.configure(inputs=[tail(holdfast.folder / "app.log")], outputs=[tcp.output()])
    agent = holdfast.start(env=stalls)
    holdfast.run("hold", "add", "-c", holdfast.config, "--reason", "test")
    assert f"uid {os.getuid()}" in holdfast.run("audit", "-c", holdfast.config).stdout
    stop_soon(agent.process)


def test_a_scan_of_many_steps_finds_every_file(holdfast, tcp):
    logs, staged = holdfast.folder / "logs", holdfast.folder / "staged"
    staged.mkdir()
    for number in range(3000):
        append(staged / f"app{number}.log", [f"line {number}"])
    holdfast.configure(inputs=[{"type": "filestream", "id": "many", "paths": [logs / "**/*.log"]}],
                       outputs=[tcp.output()])
    agent = holdfast.start()
    staged.rename(logs)
    wait_until(lambda: read_by(holdfast, "many") == 3000, "all files")
    tcp.wait_for(3000)
    agent.stop()
    assert sorted(tcp.messages) == sorted(numbered(0, 3000))


@contextlib.contextmanager
def agent_with_unread_log(holdfast, tcp):
    """The input complains of each path that is a folder."""
    folders = [holdfast.folder / f"{number}{'d' * 240}" for number in range(2000)]
    for folder in folders:
        folder.mkdir()
    append(holdfast.folder / "app.log", ["line"])
    holdfast.configure(outputs=[tcp.output()], inputs=[
        {"type": "filestream", "paths": [*folders, holdfast.folder / "app.log"]}])
    with subprocess.Popen([BINARY, "run", "-c", holdfast.config], stderr=subprocess.PIPE,
                          env=holdfast.env) as process:
        try:
            tcp.wait_for_messages(["line"])
            yield process
        finally:
            process.kill()


def test_an_unread_log_holds_up_no_stop(holdfast, tcp):
    with agent_with_unread_log(holdfast, tcp) as process:
        assert holdfast.status()["agent"]["log_lines_dropped"] > 0
        stop_soon(process)


def test_the_log_says_how_many_lines_it_dropped(holdfast, tcp):
    with agent_with_unread_log(holdfast, tcp) as process:
        dropped = holdfast.status()["agent"]["log_lines_dropped"]
        assert dropped > 0
        told = 0
        while told < dropped:
            told += int(process.stderr.readline().partition(b"log lines dropped: ")[2] or 0)
        assert told == holdfast.status()["agent"]["log_lines_dropped"]


def test_idle_clients_leave_descriptors_for_everything_else(holdfast, tcp):
    crowded, other = free_port(), free_port()
    logs = holdfast.folder / "logs"
    logs.mkdir()
    holdfast.configure(outputs=[tcp.output()], inputs=[
        {"type": "syslog", "id": "crowded", "protocol.tcp.host": f"127.0.0.1:{crowded}"},
        {"type": "tcp", "id": "other", "host": f"127.0.0.1:{other}"},
        {"type": "filestream", "id": "files", "paths": [logs / "*"]}])
    agent = holdfast.start(preexec_fn=limit(resource.RLIMIT_NOFILE, 128))
    with contextlib.ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(socket.create_connection(("127.0.0.1", crowded)))
        agent.wait_for_log("ulimit -n")
        for number in range(150):
            append(logs / f"app{number}.log", [f"line {number}"])
        stack.enter_context(Client(other)).write(b"line 150\n")
        tcp.wait_for(151)
        assert read_by(holdfast, "files") == 150
    agent.stop()
    assert sorted(tcp.messages) == sorted(numbered(0, 151))
    assert "Too many open files" not in agent.log


def test_under_any_limit_on_descriptors_it_works_or_names_the_limit(holdfast, tcp):
    log = holdfast.folder / "app.log"
    holdfast.configure(inputs=[tail(log)], outputs=[tcp.output()])
    append(log, ["line"])
    for most in 5, 32:
        refusal = holdfast.once(expect=1, preexec_fn=limit(resource.RLIMIT_NOFILE, most)).stderr
    needed = int(refusal.split("needs at least ")[1].split(";")[0])
    holdfast.once(preexec_fn=limit(resource.RLIMIT_NOFILE, needed))
    tcp.wait_for_messages(["line"])


def test_under_any_limit_on_memory_it_works_or_says_why_not(holdfast, tcp):
    if has_sanitizer():
        pytest.skip("a sanitizer reserves terabytes")
    log = holdfast.folder / "app.log"
    holdfast.configure(inputs=[tail(log)], outputs=[tcp.output()])
    append(log, ["line"])
    for megabytes in range(30, 200, 2):
        result = holdfast.once(expect=None, preexec_fn=limit(resource.RLIMIT_AS, megabytes << 20))
        if result.returncode == 0:
            break
        if result.returncode != 127:  # the dynamic loader's
            assert result.returncode == 1 and "memory" in result.stderr, result.stderr
    tcp.wait_for_messages(["line"])


@pytest.mark.parametrize("settings", [
    {"exclude_lines": [SLOW]},
    {"parsers": [{"multiline": {"pattern": SLOW, "match": "after", "negate": True}}]},
    {"processors": GROK},
    {"processors": [{"drop_event": {"when": {"regexp": {"message": SLOW}}}}]},
], ids=["exclude_lines", "multiline", "grok", "condition"])
def test_a_slow_pattern_holds_up_no_other_input(holdfast, tcp, settings):
    slow, healthy = holdfast.folder / "slow.log", holdfast.folder / "healthy.log"
    append(slow, hard_lines(50_000))
    holdfast.configure(inputs=[tail(slow, **settings), tail(healthy)], outputs=[tcp.output()])
    agent = holdfast.start()
    append(healthy, ["healthy"])
    wait_until(lambda: "healthy" in tcp.messages, "the healthy line")
    assert read_by(holdfast, "slow") < 5000  # less than one read brings
    assert holdfast.status()["agent"]["longest_turn_seconds"] > 0
    stop_soon(agent.process)


@pytest.mark.parametrize("form", ["text", "utf-16", "gzip"])
def test_a_slow_file_is_stored_once_and_in_order_across_kills(holdfast, tcp, form):
    lines = [line for hard in hard_lines(150) for line in (hard, "dropped", f"-{hard}")]
    data = "".join(line + "\n" for line in lines).encode("utf-16" if form == "utf-16" else "utf-8")
    path = holdfast.folder / ("slow.log.gz" if form == "gzip" else "slow.log")
    path.write_bytes(gzip.compress(data) if form == "gzip" else data)
    encoding = {"encoding": "utf-16"} if form == "utf-16" else {}
    holdfast.configure(inputs=[tail(path, exclude_lines=[SLOW], **encoding)],
                       outputs=[tcp.output()], spool={"retain": "1h"})
    agent = holdfast.start()
    tcp.wait_for(1)
    agent.kill()
    holdfast.once()
    assert messages(holdfast.stored()) == [line for line in lines if line != "dropped"]


@pytest.mark.parametrize("kind", ["tcp", "beats", "http", "udp", "stdin"])
def test_a_slow_sender_is_read_in_steps_and_in_order(holdfast, tcp, kind):
    port, lines = free_port(), hard_lines(100)
    text = "".join(line + "\n" for line in lines).encode()
    address = {} if kind == "stdin" else {"host": f"127.0.0.1:{port}"}
    holdfast.configure(inputs=[{"type": kind, "id": "slow", "processors": GROK * 2, **address}],
                       outputs=[tcp.output()])
    agent = holdfast.start(stdin=subprocess.PIPE)
    with contextlib.ExitStack() as stack:
        with agent.frozen():
            if kind == "stdin":
                os.write(agent.process.stdin.fileno(), text)
            elif kind == "udp":
                sender = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                for line in lines:
                    sender.sendto(line.encode(), ("127.0.0.1", port))
            elif kind == "tcp":
                stack.enter_context(Client(port)).write(text)
            else:
                stack.enter_context({"beats": BeatsClient, "http": HttpClient}[kind](port)).send(
                    lines)
        assert 0 < wait_until(lambda: read_by(holdfast, "slow"), "the first step") < len(lines)
        tcp.wait_for_messages(lines)
    agent.stop()
    agent.process.stdin.close()
