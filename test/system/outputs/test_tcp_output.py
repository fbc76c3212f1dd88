"""The tcp output, and how every output finds its host."""
import socket
import subprocess

import pytest

from harness.admin import wait_for_output
from harness.certificates import Authority
from harness.holdfast import BINARY, Agent, json_lines, messages, numbered
from harness.outputs import lines_input, mistake, probe
from harness.receivers import HttpReceiver, TcpReceiver
from harness.waiting import wait_until


def test_the_end_of_ship_flushes_and_closes_in_order(holdfast):
    lines = numbered(0, 30000)
    path = lines_input(holdfast, lines)["paths"][0]
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        agent = holdfast.spawn("ship", path, "--to", f"tcp://127.0.0.1:{server.getsockname()[1]}")
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            # Left unread at the close, a greeting would turn the close into a reset.
            connection.sendall(b"welcome\n")
            assert messages(json_lines(stream.read())) == lines
    agent.wait()


def test_a_unix_socket_is_a_host(holdfast):
    path = lines_input(holdfast, numbered(0, 10))["paths"][0]
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(holdfast.folder / "in.sock"))
        server.listen()
        agent = holdfast.spawn("ship", path, "--to", f"tcp://{holdfast.folder}/in.sock")
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            assert messages(json_lines(stream.read())) == numbered(0, 10)
    agent.wait()


def test_a_closure_is_noticed_while_idle(holdfast, tcp):
    holdfast.configure(inputs=[lines_input(holdfast, numbered(0, 10))],
                       outputs=[tcp.output(overlap="20ms")])
    agent = holdfast.start()
    tcp.wait_for(10)
    wait_for_output(holdfast, waiting=0)
    [connection] = tcp.connections
    with connection.dup() as ours:
        ours.shutdown(socket.SHUT_WR)
        assert ours.recv(1) == b""
    lines_input(holdfast, numbered(10, 20))
    tcp.wait_for(20)
    agent.stop()
    assert tcp.messages == numbered(0, 20)


def test_a_receiver_that_always_hangs_up_is_not_believed_and_gets_advice(holdfast):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        holdfast.configure(inputs=[lines_input(holdfast, ["line"])], shutdown_timeout="100ms",
                           outputs=[{"type": "tcp", "id": "out", "overlap": "1h",
                                     "hosts": [f"127.0.0.1:{server.getsockname()[1]}"],
                                     "backoff": {"init": "10ms"}}])
        agent = holdfast.start()
        for _ in range(3):
            with server.accept()[0] as connection, connection.makefile("rb") as stream:
                assert messages(json_lines(stream.readline())) == ["line"]
        agent.wait_for_log("set `overlap` below its idle time")
    agent.stop()
    assert holdfast.output_status("out")["waiting"] == 1


def test_check_connect_says_why_not(holdfast, tcp):
    probe(holdfast, tcp.output())
    tcp.stop()
    assert "Connection refused" in probe(holdfast, tcp.output(), expect=1)
    assert not tcp.events


@pytest.mark.parametrize("host, words", [
    ("127.0.0.1", "a port is needed"),
    ("127.0.0.1:70000", "from 1 to 65535"),
    ("tcp://127.0.0.1:5170", "not a URL"),
    ("two words:5170", "expected host:port"),
])
def test_bad_hosts_are_named(holdfast, tcp, host, words):
    assert words in mistake(holdfast, tcp.output(hosts=[host]))


def start_with_hosts(holdfast, entries, output):
    """Starts an agent that has these entries in a hosts file of its own, `hosts`."""
    hosts = holdfast.folder / "hosts"
    hosts.write_text(entries)
    with_own_hosts = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                      'mount --bind "$0" /etc/hosts && exec "$@"', hosts]
    if subprocess.run([*with_own_hosts, "true"]).returncode != 0:
        pytest.skip("needs a mount namespace, for a hosts file of its own")
    output.pop("url", None)
    holdfast.configure(inputs=[lines_input(holdfast, numbered(0, 10))], outputs=[output])
    agent = Agent([*with_own_hosts, BINARY, "run", "-c", holdfast.config],
                  holdfast.folder / "agent.err", env=holdfast.env)
    holdfast.agents.append(agent)
    return agent


@pytest.mark.parametrize("kind", ["tcp", "http"])
def test_a_name_is_looked_up_again_and_every_address_is_tried(holdfast, request, kind):
    receiver = request.getfixturevalue(kind)
    agent = start_with_hosts(holdfast, "127.0.0.2 receiver.test\n",
                             receiver.output(hosts=[f"receiver.test:{receiver.port}"]))
    agent.wait_for_log("connect to receiver.test")
    with open(holdfast.folder / "hosts", "a") as file:
        file.write("::1 receiver.test\n127.0.0.1 receiver.test\n")
    wait_until(lambda: receiver.messages == numbered(0, 10), lambda: agent.log)
    agent.stop()


@pytest.mark.parametrize("kind", ["tcp", "http"])
def test_a_silent_address_leaves_time_for_the_next(holdfast, kind):
    # The kernel ignores further clients of a listener whose queue is full.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as silent, \
            socket.create_connection(silent.getsockname()), \
            socket.create_server(("127.0.0.2", silent.getsockname()[1])) as server:
        server.settimeout(30)
        start_with_hosts(holdfast, "127.0.0.1 receiver.test\n127.0.0.2 receiver.test\n",
                         {"type": kind, "id": "out", "timeout": "2s",
                          "hosts": [f"receiver.test:{server.getsockname()[1]}"]})
        with server.accept()[0] as connection:
            assert connection.recv(1)


@pytest.mark.parametrize("kind", [TcpReceiver, HttpReceiver])
@pytest.mark.parametrize("host, name, is_proved", [
    ("in.logs.test.", "*.logs.test", True), ("in.logs.test", "i*.logs.test", False)])
def test_tls_takes_an_absolute_name_and_no_partial_wildcard(holdfast, kind, host, name, is_proved):
    authority = Authority(holdfast.folder)
    with kind(authority.server_context(authority.issue(names=f"DNS:{name}"))) as receiver:
        output = receiver.output(hosts=[f"{host}:{receiver.port}"], ssl=authority.trust())
        agent = start_with_hosts(holdfast, f"127.0.0.1 {host}\n", output)
        wait_until(lambda: receiver.events or "warn" in agent.log, "a delivery or a fault")
        assert bool(receiver.events) == is_proved, agent.log
