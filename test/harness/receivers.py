"""Receivers of JSON lines on loopback. They keep their port when stopped and started again."""
import contextlib
import gzip
import http.server
import socket
import socketserver
import threading
from dataclasses import dataclass, field

import zstandard

from harness.holdfast import json_lines, messages
from harness.ports import free_port
from harness.waiting import wait_until


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):  # a sender may be killed at any moment
            if self.receiver.tls:
                request = self.receiver.tls.wrap_socket(request, server_side=True)
            with request:
                self.receiver.connections.append(request)
                super().finish_request(request, client_address)


class Receiver:
    """`tls` is a server's ssl.SSLContext."""
    handler = None

    def __init__(self, tls=None):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.tls = tls
        self.events = []
        self.connections = []
        self.server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.server = _Server(("127.0.0.1", self.port), self.handler)
        self.server.receiver = self
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @property
    def messages(self):
        return messages(list(self.events))

    @property
    def first_deliveries(self):
        """The messages in the order in which each first arrived."""
        return list(dict.fromkeys(self.messages))

    def wait_for(self, count, timeout=30):
        """Waits for this many events, repeats included."""
        wait_until(lambda: len(self.events) >= count,
                   lambda: f"{count} events; {len(self.events)} came", timeout)

    def wait_for_messages(self, expected, timeout=30):
        wanted = set(expected)
        wait_until(lambda: len(self.events) >= len(wanted) and wanted <= set(self.messages),
                   lambda: f"these messages: {sorted(wanted - set(self.messages))[:10]}", timeout)


class _LineHandler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            if line.endswith(b"\n"):
                self.server.receiver.events.extend(json_lines(line))


class TcpReceiver(Receiver):
    handler = _LineHandler

    def output(self, **settings):
        return {"type": "tcp", "id": "out", "hosts": [self.address],
                "backoff": {"init": "20ms", "max": "100ms"}, **settings}


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes  # decompressed

    @property
    def events(self):
        return json_lines(self.body)


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    keeps_events: bool = True  # if the status is 2xx
    raw: bytes = None  # sent in place of a proper reply, and followed by a hangup


CUT_IN_ITS_HEADERS = Reply(keeps_events=False, raw=b"HTTP/1.1 200 OK\r\nContent-Type: text/ht")


class _HttpHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        receiver = self.server.receiver
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            self.close_connection = True
            return
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        elif self.headers.get("Content-Encoding") == "zstd":
            body = zstandard.ZstdDecompressor().decompressobj().decompress(body)
        request = Request(self.command, self.path, self.headers, body)
        receiver.requests.append(request)
        reply = receiver.respond(request)
        if 200 <= reply.status < 300 and reply.keeps_events:
            receiver.events.extend(request.events)
        if reply.raw is not None:
            self.wfile.write(reply.raw)
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def log_message(self, *_):
        pass


class HttpReceiver(Receiver):
    """Set `respond` to a function from Request to Reply."""
    handler = _HttpHandler

    def __init__(self, tls=None):
        super().__init__(tls)
        self.url = f"{'https' if tls else 'http'}://{self.address}/"
        self.requests = []
        self.respond = lambda request: Reply()

    def output(self, **settings):
        return {"type": "http", "id": "out", "url": self.url,
                "backoff": {"init": "20ms", "max": "100ms"}, **settings}
