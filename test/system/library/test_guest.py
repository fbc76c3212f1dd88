"""An agent inside a program leaves the process, and other agents, alone."""
import contextlib
import errno
import itertools
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.admin import deaf_output, log_input
from harness.holdfast import ROOT, Holdfast, append, messages, numbered
from harness.library import FOREVER, LIBRARY
from harness.ports import free_port
from harness.waiting import wait_until

TORTURE = bool(os.environ.get("TORTURE"))


def test_only_the_header_is_exported():
    header = (ROOT / "library/holdfast.h").read_text()
    declared = re.findall(r"^\w[\w ]* \*?(holdfast_\w+)\(", header, re.M)
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", LIBRARY], text=True).split()
    assert sorted(exported) == sorted(["HOLDFAST_1", *(f"{name}@@HOLDFAST_1" for name in declared)])
    assert b"[libholdfast.so.1]" in subprocess.check_output(["readelf", "-d", LIBRARY])


def test_two_agents_take_events_from_many_threads(holdfast, host, http, tcp):
    (holdfast.folder / "other").mkdir()
    other = Holdfast(holdfast.folder / "other")
    holdfast.configure(inputs=[log_input(holdfast)], outputs=[http.output()],
                       logging={"level": "error"})
    other.configure(inputs=[log_input(other)], outputs=[tcp.output()])
    host.open()
    host.open(agent=1, expect=-errno.EBUSY)
    host.open(other.config, agent=1)
    for thread in range(6):
        host.call("start", "default", 2000, FOREVER, agent=thread % 2)
    append(holdfast.folder / "app.log", numbered(0, 3000))
    append(other.folder / "app.log", numbered(3000, 6000))
    host.call("join")
    http.wait_for(9000)
    host.call("close", FOREVER)
    append(other.folder / "app.log", ["line last"])
    tcp.wait_for(9001)
    host.call("close", FOREVER, agent=1)
    assert host.count("confirmed") == 12000
    host.finish()

    for receiver, threads, lines in ((http, (0, 2, 4), numbered(0, 3000)),
                                     (tcp, (1, 3, 5), numbered(3000, 6000) + ["line last"])):
        arrived = {word: list(group) for word, group in itertools.groupby(
            sorted(receiver.first_deliveries, key=lambda text: text.split()[0]),
            key=lambda text: text.split()[0])}
        assert arrived == {"line": lines,
                           **{str(t): [f"{t} {n} " for n in range(2000)] for t in threads}}
    assert host.lines("log 0 ") == [] and "2 stopped" in host.lines("log 1 ")


def test_relative_paths_do_not_follow_the_working_directory(holdfast, host):
    (holdfast.folder / "elsewhere").mkdir()
    holdfast.configure(spool={"path": "own", "max_size": "4MiB"}, inputs=[], outputs=[
        {"type": "file", "path": "out", "rotate_every_kb": 1024}])
    host.open()
    host.call("chdir", "elsewhere")
    for _ in range(100):
        host.publish(os.urandom(30000).hex())
    host.call("close", FOREVER)
    host.finish()
    assert list((holdfast.folder / "elsewhere").iterdir()) == []
    assert sum(path.read_text().count("\n") for path in (holdfast.folder / "out").iterdir()) == 100


def process_state(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    # The C library takes two signals above 31 for itself with the first thread.
    masks = [int(mask, 16) & 0x7fffffff
             for mask in re.findall(r"^Sig(?:Blk|Ign|Cgt):\t(\w+)", status, re.M)]
    return (masks, re.search("^Umask.*", status, re.M)[0], os.readlink(f"/proc/{pid}/cwd"),
            Path(f"/proc/{pid}/limits").read_text())


def descriptors(pid):
    flags = {}
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            flags[int(info.name)] = int(re.search(r"flags:\t(\d+)", info.read_text())[1], 8)
    return flags


def test_the_process_stays_as_it_was(holdfast, start_host, http, tcp):
    holdfast.configure(
        inputs=[log_input(holdfast, ["hi"]), {"type": "tcp", "host": f"127.0.0.1:{free_port()}"}],
        monitoring={"host": f"127.0.0.1:{free_port()}"},
        outputs=[http.output(), tcp.output(id="tcp"), {"type": "file", "path": "out"}])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager:
        manager.bind(f"\0{holdfast.folder}")
        limits = 200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        host = start_host(env={"NOTIFY_SOCKET": f"@{holdfast.folder}", "WATCHDOG_USEC": "3000"},
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits))
        pid, left_open = host.process.pid, []
        host.call("join")
        before, inherited = process_state(pid), descriptors(pid)
        for life in (1, 2):
            host.open(types="none")
            host.publish("hi")
            http.wait_for(life + 1)
            assert process_state(pid) == before
            passed_on = [fd for fd, flags in descriptors(pid).items()
                         if fd not in inherited and not flags & os.O_CLOEXEC]
            assert len(passed_on) <= 2  # libcurl's own pair, by which it can be woken
            host.call("close", FOREVER)
            left_open.append(len(descriptors(pid)))
        # libuv keeps one pipe for the process. A look-up's thread may close its own a little later.
        wait_until(lambda: len(descriptors(pid)) <= len(inherited) + 2, lambda: left_open)
        with pytest.raises(BlockingIOError):
            manager.recv(100)
    host.finish()


def test_a_file_size_limit_is_an_error_and_no_signal(holdfast, start_host):
    holdfast.configure(outputs=[{"type": "file", "path": "out", "filename": "events"}])
    (holdfast.folder / "out").mkdir()
    with open(holdfast.folder / "out/events", "wb") as file:
        file.seek(8 << 20)
        file.write(b"\n")
    host = start_host(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20,) * 2))
    host.open()
    host.publish("hi")
    host.wait_for_line("File too large")
    host.call("close", 0)
    host.finish()


def test_a_decimal_comma_changes_no_number(holdfast, start_host, http):
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (holdfast.folder / "ascii").write_text(f"CHARMAP\n{characters}END CHARMAP\n")
    subprocess.run(["localedef", "-c", "--quiet", "-f", "./ascii", "./comma"], cwd=holdfast.folder,
                   input=b'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\n'
                         b'END LC_NUMERIC\n')
    holdfast.configure(outputs=[http.output()], processors=[
        {"convert": {"fields": [{"from": "message", "to": "n", "type": "double"}]}}])
    host = start_host(env={"LOCPATH": str(holdfast.folder), "LC_ALL": "", "LC_NUMERIC": "comma"})
    host.open()
    host.publish("1.5")
    host.call("close", FOREVER)
    host.call("comma", expect=1)
    assert http.events[0]["n"] == 1.5


def test_a_failed_spool_stops_the_agent_and_tells_the_program(holdfast, host):
    holdfast.configure(outputs=[deaf_output()])
    host.open()
    shutil.rmtree(holdfast.spool)
    wait_until(lambda: host.publish("lost?", expect=None) == -errno.EIO, "a failure")
    host.call("flush", FOREVER, expect=-errno.EIO)
    host.call("close", FOREVER, expect=-errno.EIO)
    assert str(holdfast.spool) in host.error and host.lines("log 0 0 ")
    host.open()
    host.call("close", 0)
    host.finish()


@pytest.mark.torture
def test_running_out_of_memory_stops_only_the_agent(holdfast, start_host, tcp, fail_nth):
    """Each time, the same process then opens the same spool and port again."""
    os.mkfifo(holdfast.folder / "sensor")
    holdfast.configure(
        spool={"retain": "1d"}, processors=[{"edit": {}}],
        inputs=[{"type": "tcp", "host": f"127.0.0.1:{free_port()}"},
                {"type": "bytes", "path": "sensor"}],
        outputs=[tcp.output(), {"type": "gate", "path": "holdfast.yml"}])
    stops = aborts = 0
    for n in itertools.count(1, 1 if TORTURE else 29):
        shutil.rmtree(holdfast.spool, ignore_errors=True)
        host = start_host(env={**fail_nth, "FAIL_NTH": f"memory {n} {errno.ENOMEM}"})
        results = []
        try:
            results.append(host.open(expect=None))
            if results == [0]:
                results += [host.publish('{"message":"a"}', how="j", expect=None),
                            host.call("flush", FOREVER, expect=None),
                            host.call("close", 5000, expect=None)]
        except ChildProcessError:
            assert host.process.returncode == -signal.SIGABRT, n  # by libuv, as the manual says
            holdfast.agents.remove(host)
            aborts += 1
            continue
        if "fault injected" not in host.log:
            break
        stops += -errno.ENOMEM in results
        wait_until(lambda: host.open(expect=None) == 0, lambda: f"{n}: {host.error}")
        host.call("close", 0)
        confirmed = host.count("confirmed")
        assert host.count("taken") == confirmed + host.count("cancelled"), n
        assert messages(holdfast.stored("--tag", "program"))[:confirmed] == ["a"] * confirmed, n
        host.kill()
    assert stops > 3 + aborts
