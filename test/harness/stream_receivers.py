"""Stand-in receivers for the logstash, forward, syslog, relp and tcp outputs.

Those with acknowledgements call `answer` with each unit's events and its proper reply. It
returns the bytes to write, or None to close the connection; events are kept only if the proper
reply ends those bytes. Each closes the connection at a message longer than `longest`."""
import gzip
import io
import itertools
import json
import re
import socketserver
import struct
import zlib

import msgpack
import zstandard

from harness.receivers import Receiver
from harness.senders import read_relp_frame, relp_frame


class StreamReceiver(Receiver):
    output_type = None

    def __init__(self, tls=None):
        super().__init__(tls)
        self.answer = lambda events, reply: reply
        self.units = []
        self.longest = 1 << 62
        self.denies_keepalive = False  # as Fluentd may: one reply, and the connection is closed

    def chokes_on(self, event):
        return len(str(event.get("message"))) > self.longest

    def output(self, **settings):
        return {"type": self.output_type, "id": "out", "hosts": [self.address],
                "backoff": {"init": "20ms", "max": "100ms"}, **settings}


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        receiver = self.server.receiver
        for events, reply in self.units():
            # Logstash passes on the events of a window one by one, up to the one that it fails at.
            taken = list(itertools.takewhile(lambda event: not receiver.chokes_on(event), events))
            if len(taken) < len(events):
                receiver.events.extend(taken)
                return
            answer = receiver.answer(events, reply)
            if answer is None:
                return
            if answer.endswith(reply):
                receiver.events.extend(events)
            self.wfile.write(answer)
            if receiver.denies_keepalive:
                return


class _BeatsHandler(_Handler):
    def read_events(self, source, count):
        events = []
        while len(events) < count:
            kind, number = struct.unpack(">2sI", source.read(6))
            self.server.receiver.units.append(kind)
            if kind == b"2C":
                return self.read_events(io.BytesIO(zlib.decompress(source.read(number))), count)
            assert (kind, number) == (b"2J", len(events) + 1)
            events.append(json.loads(source.read(*struct.unpack(">I", source.read(4)))))
        return events

    def units(self):
        while header := self.rfile.read(6):
            kind, count = struct.unpack(">2sI", header)
            assert kind == b"2W"
            yield self.read_events(self.rfile, count), b"2A" + header[2:]


class BeatsReceiver(StreamReceiver):
    handler = _BeatsHandler
    output_type = "logstash"

    def chokes_on(self, event):
        """Logstash takes a top-level key for a field reference, such as name or [name][inner]."""
        return super().chokes_on(event) or not all(
            re.fullmatch(r"[^][]*|(\[[^][]+\])+", key) for key in event)


class _ForwardHandler(_Handler):
    inflate = {None: bytes, "gzip": gzip.decompress, "zstd": zstandard.decompress}

    def units(self):
        unpacker = msgpack.Unpacker()
        while data := self.rfile.read1():
            unpacker.feed(data)
            for tag, packed, options in unpacker:
                self.server.receiver.units.append(options)
                entries = io.BytesIO(self.inflate[options.get("compressed")](packed))
                events = [{**record, "tag": tag, "time": struct.unpack(">II", time.data)}
                          for time, record in msgpack.Unpacker(entries)]
                assert len(events) == options["size"]
                wants_ack = "chunk" in options
                yield events, msgpack.packb({"ack": options["chunk"]}) if wants_ack else b""


class ForwardReceiver(StreamReceiver):
    handler = _ForwardHandler
    output_type = "forward"


def _syslog_event(data):
    *header, text = data.decode().split(" ", 7)
    return {"header": header, "message": text}


class _RelpHandler(_Handler):
    def units(self):
        while frame := read_relp_frame(self.rfile):
            number, command, data = frame
            self.server.receiver.units.append(command)
            if command == b"syslog":
                yield [_syslog_event(data)], relp_frame(number, b"rsp", b"200 OK")
            else:
                self.wfile.write(relp_frame(number, b"rsp", b"200 OK\n" + data))


class RelpReceiver(StreamReceiver):
    handler = _RelpHandler
    output_type = "relp"


class _SyslogHandler(_Handler):
    def units(self):
        while start := self.rfile.read(1):
            if start == b"<":
                yield [_syslog_event(start + self.rfile.readline()[:-1])], b""
                continue
            while start[-1:].isdigit() and (byte := self.rfile.read(1)):
                start += byte
            yield [_syslog_event(self.rfile.read(int(start)))], b""


class SyslogReceiver(StreamReceiver):
    handler = _SyslogHandler
    output_type = "syslog"


class _JsonLinesHandler(_Handler):
    def units(self):
        return (([json.loads(line)], b"") for line in self.rfile if line.endswith(b"\n"))


class JsonLinesReceiver(StreamReceiver):
    handler = _JsonLinesHandler
    output_type = "tcp"


RECEIVERS = {receiver.output_type: receiver
             for receiver in (BeatsReceiver, ForwardReceiver, RelpReceiver, SyslogReceiver)}
