"""The syslog, relp, tcp and udp inputs."""
import itertools
import re
import socket
import stat
import time

import pytest

from harness.certificates import Authority
from harness.holdfast import messages, numbered
from harness.ports import free_port
from harness.senders import Client, Listening, RelpClient, noise, relp_frame
from harness.waiting import wait_until

RFC3164 = b"<34>Jul  2 2024 03:04:05 box su[123]: old style"
RFC5424 = b'<165>1 2025-01-02T03:04:05.678Z box app 7 ID9 [x@1 k="v"] two\nlines'


def send_datagrams(address, *datagrams):
    is_path = isinstance(address, str)
    with socket.socket(socket.AF_UNIX if is_path else socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, address if is_path else ("127.0.0.1", address))


def counted(message):
    return b"%d %s" % (len(message), message)


def test_one_port_takes_datagrams_and_streams_with_either_framing(holdfast, http):
    server = Listening(holdfast, http, "syslog", timezone="Europe/Berlin")
    send_datagrams(server.port, RFC3164 + b"\n\0")
    http.wait_for(1)
    with Client(server.port) as client:
        client.write(counted(RFC5424) + RFC3164 + b"\r\n\n<13>nul\0<13>unterminated")
        source = "127.0.0.1:%d" % client.socket.getsockname()[1]
    http.wait_for(5)
    assert http.messages == ["old style", "two\nlines", "old style", "nul", "unterminated"]
    old, new = http.events[:2]
    assert old["@timestamp"] == "2024-07-02T01:04:05.000Z"
    assert old["log"]["syslog"] == {
        "priority": 34, "facility": {"code": 4, "name": "auth"},
        "severity": {"code": 2, "name": "crit"}, "hostname": "box", "appname": "su",
        "procid": "123"}
    assert new["@timestamp"] == "2025-01-02T03:04:05.678Z"
    assert new["log"]["syslog"]["structured_data"] == {"x@1": {"k": "v"}}
    assert new["log"]["source"] == {"address": source}
    server.agent.stop()


def test_a_counted_frame_that_is_cut_short_is_kept_and_flagged(holdfast, http):
    server = Listening(holdfast, http, "syslog", protocol="tcp", max_message_size="1KiB")
    with Client(server.port) as client:
        client.write(b"<13>fits\n2000 <13>too long")
        assert client.until_closed() == b""
    with Client(server.port) as client:
        client.write(b"900 <13>cut")
    http.wait_for(2)
    assert [(event["message"], event["log"].get("flags")) for event in http.events] == [
        ("fits", None), ("cut", ["truncated"])]
    assert "longer than 1" in server.agent.log


def test_syslog_over_tls(holdfast, http, tmp_path):
    authority = Authority(tmp_path)
    server = Listening(holdfast, http, "syslog", ssl=authority.issue().settings())
    with Client(server.port, authority.client_context()) as client:
        client.write(counted(RFC5424))
        http.wait_for_messages(["two\nlines"])
    assert "datagrams" not in server.status()


def test_unix_sockets_and_filebeats_nested_settings(holdfast, http, tmp_path):
    port = free_port()
    holdfast.configure(outputs=[http.output()], inputs=[
        {"type": "syslog", "id": "datagrams", "host": f"unix:{tmp_path}/d", "public": True},
        {"type": "syslog", "id": "stream", "host": f"unix:{tmp_path}/s", "protocol": "tcp"},
        {"type": "syslog", "id": "nested", "protocol.udp.host": f"127.0.0.1:{port}"}])
    agent = holdfast.start()
    send_datagrams(str(tmp_path / "d"), b"<13>app: a")
    send_datagrams(port, b"<13>app: b")
    with socket.socket(socket.AF_UNIX) as stream:
        stream.connect(str(tmp_path / "s"))
        stream.sendall(b"<13>app: c\0")
    http.wait_for_messages("abc")
    assert stat.S_IMODE((tmp_path / "d").stat().st_mode) == 0o666
    agent.stop()
    assert not (tmp_path / "d").exists()


@pytest.mark.parametrize("settings, cause", [
    ({"protocol": "sctp"}, "expected udp or tcp"),
    ({"protocol.tcp.host": ":9514", "timeout": "1s"}, "under tcp too"),
    ({"protocol": "udp", "ssl": {"certificate": "a", "key": "b"}}, "TLS needs protocol: tcp"),
    ({"public": True}, "Unix socket only"),
])
def test_settings_that_contradict_each_other_are_refused(holdfast, http, settings, cause):
    holdfast.configure(inputs=[{"type": "syslog", "id": "in", **settings}], outputs=[http.output()])
    assert cause in holdfast.run("check", "-c", holdfast.config, expect=2).stderr


def test_try_shows_what_syslog_lines_become(holdfast, http):
    holdfast.configure(inputs=[{"type": "syslog", "id": "in"}], outputs=[http.output()])
    shown = holdfast.run("try", "-c", holdfast.config, "--input", "in", stdin=RFC3164).stdout
    assert '"appname":"su"' in shown


def test_a_long_datagram_is_flagged_and_counted(holdfast, http):
    server = Listening(holdfast, http, "udp", max_message_size=8)
    send_datagrams(server.port, b"a\nb\n", b"123456789")
    http.wait_for(2)
    assert [(event["message"], event["log"].get("flags")) for event in http.events] == [
        ("a\nb", None), ("12345678", ["truncated"])]
    assert server.status()["datagrams"] == {"received": 2, "dropped": 0, "truncated": 1}


def test_every_datagram_is_stored_or_counted_as_dropped(holdfast, http):
    server = Listening(holdfast, http, "udp", read_buffer="16KiB")
    with server.agent.frozen():
        send_datagrams(server.port, *(line.encode() for line in numbered(0, 1000)))

    def settled_counts():
        counts = server.status()["datagrams"]
        return counts["received"] + counts["dropped"] == 1000 and counts
    counts = wait_until(settled_counts, "all to be counted")
    http.wait_for(counts["received"])
    assert counts["dropped"] > 0 and len(http.events) == counts["received"]
    assert "the kernel dropped datagrams" in server.agent.log


def test_a_stop_takes_the_datagrams_that_the_kernel_holds(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "udp")
    with server.agent.frozen():
        send_datagrams(server.port, *(line.encode() for line in numbered(0, 100)))
        server.agent.process.terminate()
    server.agent.wait()
    assert messages(holdfast.stored()) == numbered(0, 100)


def test_with_a_full_spool_every_datagram_is_stored_or_logged_as_dropped(holdfast, http):
    http.stop()
    server = Listening(holdfast, http, "udp", spool={"max_size": "4MiB"}, read_buffer="200KiB")
    batches = itertools.count()

    def is_full():
        send_datagrams(server.port, *(line.encode() for line in noise(next(batches), 50)))
        return "is full" in server.agent.log
    wait_until(is_full, "the spool to fill")
    wait_until(lambda: is_full() and server.status()["datagrams"]["dropped"], "an overflow")
    full_at = time.monotonic()
    wait_until(lambda: is_full() and time.monotonic() > full_at + 1.5, "it to stay full")
    server.agent.stop()
    dropped = re.search(r"dropped since its start: ([\d,]+)", server.agent.log)[1]
    assert len(holdfast.stored()) + int(dropped.replace(",", "")) == next(batches) * 50


def test_tcp_joins_lines_for_each_connection_apart(holdfast, http):
    server = Listening(holdfast, http, "tcp", multiline={"pattern": "^ ", "timeout": 0})
    with Client(server.port) as first:
        first.write(b"\xef\xbb\xbfone\r\n o")
        with Client(server.port) as second:
            second.write(b"two\n two\n")
        http.wait_for(1)
        first.write(b"ne\r\nunterminated")
    http.wait_for(3)
    assert http.messages == ["two\n two", "one\n one", "unterminated"]
    server.agent.stop()


def test_tcp_sends_an_open_event_when_its_time_is_up(holdfast, http):
    server = Listening(holdfast, http, "tcp", multiline={"pattern": "^ ", "timeout": "50ms"})
    with Client(server.port) as client:
        client.write(b"one\n one\n")
        http.wait_for_messages(["one\n one"])


def test_relp_answers_each_command_in_order(holdfast, http):
    server = Listening(holdfast, http, "relp", spool={"max_size": "4MiB"})
    with RelpClient(server.port) as client:
        client.write(relp_frame(2, b"syslog", b"x" * 600_000) + relp_frame(3, b"syslog", RFC3164)
                     + relp_frame(4, b"dance") + relp_frame(5, b"close"))
        replies = [(number, command, data[:3]) for number, command, data in iter(client.read, None)]
    assert replies == [(2, b"rsp", b"500"), (3, b"rsp", b"200"), (4, b"rsp", b"500"),
                       (5, b"rsp", b""), (0, b"serverclose", b"")]
    http.wait_for(1)
    assert http.messages == ["old style"]
    assert "refused a message from 127.0.0.1" in server.agent.log


def test_relp_wants_an_open_session_and_announces_its_stop(holdfast, http):
    server = Listening(holdfast, http, "relp")
    with Client(server.port) as client:
        client.write(relp_frame(1, b"syslog", RFC3164))
        assert b" 500 " in client.until_closed()
    with RelpClient(server.port) as client:
        server.agent.stop()
        assert client.until_closed() == b"0 serverclose 0\n"
