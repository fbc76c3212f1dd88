"""Outputs give up on silence in any phase, and never on a transfer that moves."""
import contextlib
import socket
import time

import pytest

from harness.certificates import Authority
from harness.outputs import lines_input, probe
from harness.proxy import Fault, FaultProxy
from harness.receivers import HttpReceiver, TcpReceiver
from harness.waiting import wait_until


@contextlib.contextmanager
def narrow_server():
    """A listening socket whose small buffer leaves an upload waiting on the sender's side."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        server.settimeout(30)
        yield server, f"127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize("kind, is_secure, size, words", [
    ("http", True, 10, "no progress for 300ms while connecting"),
    ("http", False, 500_000, "no progress for 300ms while sending"),
    ("http", False, 10, "no progress for 300ms while waiting for the reply"),
    ("tcp", True, 10, "the TLS handshake made no progress"),
    ("tcp", False, 500_000, "the peer took no data"),
])
def test_silence_in_any_phase_meets_a_deadline(holdfast, kind, is_secure, size, words):
    with narrow_server() as (_, address):
        output = {"type": kind, "id": "out", "timeout": "300ms", "hosts": [address],
                  "ssl": {"enabled": is_secure}}
        holdfast.configure(inputs=[lines_input(holdfast, ["x" * size])], outputs=[output],
                           shutdown_timeout="100ms")
        agent = holdfast.start()
        agent.wait_for_log(words)
        agent.stop()
    assert holdfast.output_status("out")["waiting"] == 1


def test_a_trickle_into_a_dead_connection_is_not_progress(holdfast):
    with narrow_server() as (_, address):
        holdfast.configure(inputs=[lines_input(holdfast, ["x" * 10_000])], shutdown_timeout="100ms",
                           outputs=[{"type": "tcp", "id": "out", "timeout": "1s",
                                     "hosts": [address]}])
        agent = holdfast.start()
        wait_until(lambda: lines_input(holdfast, ["more"]) and "took no data" in agent.log,
                   "the deadline")
        agent.stop()


@pytest.mark.parametrize("kind", ["http", "tcp"])
def test_a_slow_but_steady_reader_outlasts_the_timeout(holdfast, kind):
    with narrow_server() as (server, address):
        output = {"type": kind, "id": "out", "timeout": "1s", "hosts": [address]}
        holdfast.configure(inputs=[lines_input(holdfast, ["x" * 150_000])], outputs=[output])
        agent = holdfast.spawn("run", "-c", holdfast.config, "--once")
        with server.accept()[0] as connection:
            received = b""
            while not received.endswith(b"}\n"):
                piece = connection.recv(2000)
                assert piece, agent.log
                received += piece
                time.sleep(0.025)  # the pace of the link
            if kind == "http":
                connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            assert connection.recv(1) == b""
        agent.wait()
    assert "timed out" not in agent.log


@pytest.mark.parametrize("kind", [HttpReceiver, TcpReceiver])
def test_a_slow_but_steady_handshake_outlasts_the_timeout(holdfast, kind):
    authority = Authority(holdfast.folder)
    with kind(authority.server_context()) as receiver, \
            FaultProxy(receiver, lambda: Fault(reply_rate=600)) as proxy:
        output = receiver.output(hosts=[proxy.address], ssl=authority.trust(), timeout="1s")
        output.pop("url", None)
        probe(holdfast, output)
