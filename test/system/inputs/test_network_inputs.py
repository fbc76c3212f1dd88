"""What every network input promises: acknowledgements, back-pressure, limits and TLS."""
import concurrent.futures
import contextlib
import resource
import signal
import socket
import ssl

import msgpack
import pytest

from harness.certificates import Authority
from harness.holdfast import messages, numbered
from harness.senders import (CLIENTS, BeatsClient, Client, ForwardClient, HttpClient, Listening,
                             beats_window, noise)
from harness.waiting import wait_until

STREAMS = ["beats", "forward", "relp"]
SMALL_SPOOL = {"max_size": "4MiB"}
SLOW_COMMITS = {"flush_interval": "1h"}


@pytest.mark.parametrize("protocol", CLIENTS)
def test_a_kill_right_after_the_acknowledgement_loses_nothing(holdfast, http, protocol):
    http.stop()
    server = Listening(holdfast, http, protocol, spool=SLOW_COMMITS)
    for start in range(0, 300, 100):
        with CLIENTS[protocol](server.port) as client:
            client.deliver(numbered(start, start + 100))
            server.agent.kill()
        server.agent = holdfast.start()
    assert messages(holdfast.stored()) == numbered(0, 300)


@pytest.mark.parametrize("protocol", STREAMS)
def test_a_full_spool_holds_the_sender_until_delivery_makes_room(holdfast, http, protocol):
    http.stop()
    server = Listening(holdfast, http, protocol, spool=SMALL_SPOOL)
    batches = [noise(batch, 400) for batch in range(8)]
    acknowledged = []

    def send_all():
        with CLIENTS[protocol](server.port) as client:
            for lines in batches:
                client.deliver(lines)
                acknowledged.extend(lines)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        sending = pool.submit(send_all)
        server.agent.wait_for_log("is full")
        assert len(acknowledged) <= 2000
        http.start()
        sending.result()
    http.wait_for(3200)
    assert http.messages == sum(batches, [])


def test_a_beat_that_is_kept_waiting_gets_keepalives(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "beats", spool=SMALL_SPOOL)
    with BeatsClient(server.port) as client:
        client.send(noise(0, 3000))
        assert client.read_ack() == 0
        http.start()
        client.await_ack()
    http.wait_for(3000)
    assert http.messages == noise(0, 3000)


def test_http_asks_for_a_retry_while_the_spool_is_full(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "http", spool=SMALL_SPOOL)
    with HttpClient(server.port) as first, HttpClient(server.port) as second:
        first.send(noise(0, 3000))
        server.agent.wait_for_log("is full")
        second.send(["turned away"])
        response = second.read()
        assert (response.status, response.headers["Retry-After"]) == (503, "1")
        http.start()
        first.await_ack()
        second.deliver(["taken"])
    http.wait_for(3001)
    assert http.messages == noise(0, 3000) + ["taken"]


@pytest.mark.parametrize("protocol", STREAMS)
def test_bad_and_slow_clients_cost_only_their_own_connections(holdfast, http, protocol):
    server = Listening(holdfast, http, protocol)
    with CLIENTS[protocol](server.port) as slow, CLIENTS[protocol](server.port) as good:
        data = slow.encode(["slow"])
        slow.write(data[:-1])
        with CLIENTS[protocol](server.port) as bad:
            bad.write(bad.encode(["before the garbage"]) + b"GET / HTTP/1.1\r\n\r\n")
            bad.await_ack()
            assert bad.until_closed() == b""
        good.deliver(["good"])
        slow.write(data[-1:])
        slow.await_ack()
    http.wait_for(3)
    assert http.messages == ["before the garbage", "good", "slow"]
    assert "closed a connection from 127.0.0.1: not " in server.agent.log
    assert server.status()["connections"]["failures"] == 1
    server.agent.stop()


@pytest.mark.parametrize("protocol", STREAMS)
def test_a_long_message_is_refused_from_its_first_bytes(holdfast, http, protocol):
    server = Listening(holdfast, http, protocol, max_message_size="4KiB")
    with CLIENTS[protocol](server.port) as client:
        client.write(client.encode(noise(0, 1, size=8000))[:64])
        assert client.until_closed() == b""
    server.agent.wait_for_log("max_message_size")


@pytest.mark.parametrize("protocol", ["beats", "forward"])
def test_an_event_longer_than_the_whole_spool_passes_in_pieces(holdfast, http, protocol):
    http.stop()
    server = Listening(holdfast, http, protocol, spool=SMALL_SPOOL)
    text = "\né".join(noise(0, 2500))
    with CLIENTS[protocol](server.port) as client:
        client.send(["before", text, "after"])
        server.agent.wait_for_log("is full")
        http.start()
        client.await_ack()
    wait_until(lambda: http.messages[-1:] == ["after"], "the last event")
    before, *pieces, after = http.events
    assert (before["message"], "".join(messages(pieces))) == ("before", text)
    assert [piece["log"]["flags"] for piece in pieces] == (
        [["split"]] + [["split", "continued"]] * (len(pieces) - 1))
    assert "log" not in after


@pytest.mark.parametrize("protocol", ["beats", "forward"])
def test_a_stop_between_pieces_acknowledges_nothing(holdfast, http, protocol):
    http.stop()
    server = Listening(holdfast, http, protocol, spool=SMALL_SPOOL)
    with CLIENTS[protocol](server.port) as client:
        client.send(["".join(noise(0, 2500))])
        server.agent.wait_for_log("is full")
        server.agent.process.terminate()
        with pytest.raises(ConnectionError):
            client.await_ack()
    server.agent.process.wait(60)


def test_a_silent_client_is_closed_and_makes_way(holdfast, http):
    server = Listening(holdfast, http, "beats", max_connections=1, timeout="500ms")
    with server.agent.frozen():
        silent, queued = BeatsClient(server.port), BeatsClient(server.port)
        queued.send(["my turn"])
    with silent, queued:
        queued.await_ack()
        assert silent.until_closed() == b""
    assert "max_connections" in server.agent.log
    assert server.status()["connections"]["failures"] == 0


def test_a_client_that_closes_its_side_still_gets_its_acknowledgement(holdfast, http):
    server = Listening(holdfast, http, "beats")
    with BeatsClient(server.port) as client:
        client.write(beats_window([{"message": "last"}]))
        client.socket.shutdown(socket.SHUT_WR)
        assert client.until_closed().endswith(b"2A\0\0\0\1")


def test_stalled_long_messages_do_not_starve_other_senders(holdfast, http):
    server = Listening(holdfast, http, "forward")
    unfinished = msgpack.packb(["app", 0, {"message": "x" * 19_000_000}])[:9_000_000]
    with contextlib.ExitStack() as stack:
        for total in len(unfinished), 2 * len(unfinished):
            stack.enter_context(Client(server.port)).write(unfinished)
            wait_until(lambda: server.status()["connections"]["buffered_bytes"] == total,
                       "all of it to be read")
        with ForwardClient(server.port) as client:
            client.deliver(["short"])
            client.deliver(noise(0, 200))
    assert "stalled in a long message" in server.agent.log


def test_a_crowd_of_stalled_senders_is_not_waited_for_one_by_one(holdfast, http):
    server = Listening(holdfast, http, "forward")
    unfinished = msgpack.packb(["app", 0, {"message": "x" * 200_000}])[:100_000]
    with contextlib.ExitStack() as stack:
        good = stack.enter_context(ForwardClient(server.port))
        good.deliver(["known"])
        for _ in range(200):
            stack.enter_context(Client(server.port)).write(unfinished)
        # One by one, it would take minutes to close so many.
        wait_until(lambda: server.status()["connections"]["failures"] > 30, "a crowd to be closed")
        for batch in range(3):
            good.deliver(noise(batch, 100))


@pytest.mark.parametrize("protocol", ["beats", "forward"])
def test_a_thousand_senders_at_once(holdfast, http, protocol):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    server = Listening(holdfast, http, protocol)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(CLIENTS[protocol](server.port)) for _ in range(1000)]
        for number, client in enumerate(clients):
            client.send(numbered(number * 5, number * 5 + 5))
        for client in clients:
            client.await_ack()
        assert server.status()["connections"]["open"] == 1000
        http.wait_for(5000)
        server.agent.stop()
    assert sorted(http.messages) == sorted(numbered(0, 5000))


def test_a_crowd_of_long_posts_waits_for_its_turn_and_not_for_stalled_ones(holdfast, http):
    server = Listening(holdfast, http, "http")
    with contextlib.ExitStack() as stack:
        stalled, *clients = [stack.enter_context(HttpClient(server.port)) for _ in range(41)]
        stalled.write(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\nfew")
        clients[0].deliver(noise(0, 10))
        with concurrent.futures.ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(lambda client: client.deliver(noise(1, 1, size=150_000)), clients))
        http.wait_for(50)
        for client in clients:
            client.write(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 3000000\r\n\r\n")
        server.agent.stop()
    assert http.messages == noise(0, 10) + noise(1, 1, size=150_000) * 40


@pytest.mark.parametrize("protocol", CLIENTS)
def test_tls_admits_only_clients_with_a_trusted_certificate(holdfast, http, tmp_path, protocol):
    authority = Authority(tmp_path)
    server = Listening(holdfast, http, protocol, ssl={
        **authority.trust(authority.issue()), "client_authentication": "required"})
    for identity in None, Authority(tmp_path, "other").issue("stranger"):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            with CLIENTS[protocol](server.port, authority.client_context(identity)) as client:
                client.deliver(["unwelcome"])
    known = authority.client_context(authority.issue("client"))
    with CLIENTS[protocol](server.port, known) as client:
        client.deliver(noise(0, 100))
    http.wait_for(100)
    assert http.messages == noise(0, 100)
    server.agent.stop()


def test_stalled_handshakes_do_not_keep_their_turns(holdfast, http, tmp_path):
    authority = Authority(tmp_path)
    server = Listening(holdfast, http, "beats", ssl=authority.issue().settings())
    with contextlib.ExitStack() as stack:
        for batch in range(2):
            for _ in range(200):
                stack.enter_context(Client(server.port)).write(b"\x16\x03\x01")
            if batch == 0:
                with BeatsClient(server.port, authority.client_context()) as client:
                    client.deliver(["through"])
        server.agent.stop()


def test_tls_to_a_plain_port_is_named_as_the_cause(holdfast, http):
    server = Listening(holdfast, http, "tcp")
    with pytest.raises(OSError):
        Client(server.port, ssl.create_default_context())
    server.agent.wait_for_log("it speaks TLS")
    server.agent.stop()
    assert http.events == holdfast.stored() == []


@pytest.mark.parametrize("protocol", ["syslog", "tcp"])
def test_a_stop_takes_what_senders_without_acknowledgements_have_written(holdfast, http, protocol):
    http.stop()
    server = Listening(holdfast, http, protocol, spool=SLOW_COMMITS)
    with Client(server.port) as client:
        wait_until(lambda: server.status()["connections"]["open"] == 1, "the connection")
        with server.agent.frozen():
            client.write("".join(line + "\n" for line in numbered(0, 20_000)).encode())
            server.agent.process.terminate()
        server.agent.wait()
    assert messages(holdfast.stored()) == numbered(0, 20_000)


@pytest.mark.parametrize("protocol", CLIENTS)
def test_a_reload_keeps_connections_unless_the_input_changes(holdfast, http, protocol):
    server = Listening(holdfast, http, protocol)
    section = {"type": protocol, "id": "in", "host": server.address}

    def reload(inputs, **sections):
        reloads = server.agent.log.count("reloaded")
        holdfast.configure(inputs=inputs, outputs=[http.output()], **sections)
        server.agent.process.send_signal(signal.SIGHUP)
        wait_until(lambda: server.agent.log.count("reloaded") > reloads, "the reload")

    with CLIENTS[protocol](server.port) as client:
        client.deliver(["first"])
        reload([section], processors=[{"add_tags": {"tags": ["new"]}}])
        client.deliver(["same connection"])
        reload([{**section, "timeout": "1m"}])
        client.until_closed()
    with CLIENTS[protocol](server.port) as client:
        client.deliver(["same port"])
    http.wait_for(3)
    assert http.messages == ["first", "same connection", "same port"]
    server.agent.stop()


@pytest.mark.parametrize("protocol", [*CLIENTS, "syslog", "tcp"])
def test_a_port_that_is_taken_fails_the_start(holdfast, http, protocol):
    holdfast.configure(inputs=[{"type": protocol, "id": "in", "host": http.address}],
                       outputs=[http.output()])
    result = holdfast.run("run", "-c", holdfast.config, expect=1)
    assert http.address in result.stderr and "in use" in result.stderr
