"""A TCP proxy on loopback that misbehaves as bad links do."""
import contextlib
import select
import socket
import socketserver
import struct
import time
from dataclasses import dataclass

from harness.receivers import Receiver


@dataclass
class Fault:
    """What happens to one connection. Byte counts are of what the client sends."""
    reset_after: int = None
    stall_after: int = None  # then nothing moves, and the connection stays open
    rate: int = None  # bytes a second
    reply_rate: int = None  # the same, of what the client receives
    swallows_replies: bool = False


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server.receiver
        fault = proxy.plan()
        if fault.rate:
            # Left to grow, the buffer confirms megabytes that a slow link would not have carried.
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        with socket.create_connection(("127.0.0.1", proxy.upstream.port)) as upstream:
            for side in self.request, upstream:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.relay(proxy, fault, upstream)

    def relay(self, proxy, fault, upstream):
        client = self.request
        limit = min(n for n in (fault.reset_after, fault.stall_after, 1 << 62) if n is not None)
        piece = max(fault.rate // 20, 1) if fault.rate else 65536
        reply_piece = max(fault.reply_rate // 20, 1) if fault.reply_rate else 65536
        passed = 0
        while passed < limit:
            source = select.select([upstream, client], [], [])[0][0]
            data = source.recv(min(piece, limit - passed) if source is client else reply_piece)
            if not data:
                return
            if source is client:
                passed += len(data)
                proxy.note_sent(data)
                upstream.sendall(data)
                time.sleep(len(data) / fault.rate if fault.rate else 0)
            elif not fault.swallows_replies:
                client.sendall(data)
                time.sleep(len(data) / fault.reply_rate if fault.reply_rate else 0)
        proxy.faults += 1
        if limit == fault.stall_after:
            self.wait_for_hangup()
        with contextlib.suppress(OSError):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def wait_for_hangup(self):
        poller = select.poll()
        poller.register(self.request, select.POLLRDHUP)
        poller.poll()


class FaultProxy(Receiver):
    """Stands before a receiver. Set `plan` to a function that gives each connection's Fault."""
    handler = _Relay

    def __init__(self, upstream, plan=Fault):
        super().__init__()
        self.upstream = upstream
        self.plan = plan
        self.url = f"http://{self.address}/"
        self.bytes_sent = 0
        self.faults = 0

    def note_sent(self, data):
        self.bytes_sent += len(data)
