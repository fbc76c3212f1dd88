"""What every listener shares, and the HTTP server on top of it, through the http input."""
import contextlib
import http.client
import socket

import pytest

from harness.ports import free_port

EVENT = b'{"message": "hi"}\n'
HEAD = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-ndjson\r\n"
REQUEST = HEAD + b"Content-Length: %d\r\n\r\n" % len(EVENT) + EVENT


@pytest.fixture
def listen(holdfast, tcp):
    def start(**settings):
        port = free_port()
        holdfast.configure(inputs=[{"type": "http", "id": "in", "host": f":{port}", **settings}],
                           outputs=[tcp.output()])
        agent = holdfast.start()
        return agent, lambda: closers.enter_context(
            socket.create_connection(("127.0.0.1", port), timeout=30))
    with contextlib.ExitStack() as closers:
        yield start


def status(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    reply.read()
    return reply.status


def test_requests_sent_together_before_a_half_close_are_all_answered(listen, tcp):
    agent, connect = listen()
    client = connect()
    client.sendall(REQUEST * 5)
    client.shutdown(socket.SHUT_WR)
    with client.makefile("rb") as replies:
        assert replies.read().count(b"HTTP/1.1 200") == 5
    tcp.wait_for(5)
    agent.stop()


def test_a_body_in_chunks_after_100_continue(listen, tcp):
    agent, connect = listen()
    client = connect()
    client.sendall(HEAD + b"Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n")
    assert client.recv(1000).startswith(b"HTTP/1.1 100")
    client.sendall(b"".join(b"1\r\n%c\r\n" % byte for byte in EVENT) + b"0\r\n\r\n")
    assert status(client) == 200
    tcp.wait_for(1)
    agent.stop()


def test_a_client_that_uploads_too_much_before_reading_gets_its_413(listen, tcp):
    agent, connect = listen()
    body = b"x" * (20 << 20)
    for framed in (b"Content-Length: %d\r\n\r\n%s" % (len(body), body),
                   b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)):
        client = connect()
        client.sendall(HEAD + framed)
        assert status(client) == 413
    agent.stop()
    assert not tcp.events


def test_stalled_uploads_give_way_to_others(listen):
    agent, connect = listen()
    blank = b" " * (8 << 20)
    stalled = [connect() for _ in range(6)]
    for client in stalled:
        client.sendall(HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(blank) + 1, blank))
    newcomer = connect()
    newcomer.sendall(REQUEST)
    assert status(newcomer) == 200
    for client in stalled:
        client.sendall(b"\n")
    assert 503 in [status(client) for client in stalled]
    agent.stop()


def test_at_the_limit_a_client_waits_until_an_idle_one_is_dropped(listen):
    agent, connect = listen(max_connections=1, timeout="1s")
    idle, waiting = connect(), connect()
    waiting.sendall(REQUEST)
    assert status(waiting) == 200
    idle.setblocking(False)
    assert idle.recv(1) == b""
    agent.stop()
    assert "max_connections is reached" in agent.log


def test_a_stop_waits_for_no_client(listen):
    agent, connect = listen()
    silent, halfway, kept, gone = connect(), connect(), connect(), connect()
    halfway.sendall(REQUEST[:-5])
    gone.sendall(REQUEST)
    gone.close()
    kept.sendall(REQUEST)
    assert status(kept) == 200
    agent.stop()
    assert silent.recv(1) == kept.recv(1) == b""


def test_a_unix_socket_is_taken_over_from_the_dead_and_removed_at_a_stop(holdfast, listen):
    path = holdfast.folder / "in.sock"
    listen(host=f"unix:{path}")[0].kill()
    agent, _ = listen(host=f"unix:{path}")
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(REQUEST)
        assert status(client) == 200
    agent.stop()
    assert not path.exists()


def test_a_file_in_the_place_of_a_unix_socket_is_left_alone(holdfast, tcp):
    path = holdfast.folder / "precious"
    path.write_text("kept")
    holdfast.configure(inputs=[{"type": "http", "id": "in", "host": f"unix:{path}"}],
                       outputs=[tcp.output()])
    assert "cannot listen on" in holdfast.run("run", "-c", holdfast.config, expect=1).stderr
    assert path.read_text() == "kept"
