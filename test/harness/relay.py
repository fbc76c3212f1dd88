"""Holdfasts that send to each other, and a sender that is written from docs/relay-protocol.md."""
import contextlib
import os
import socket
import struct

import zstandard

from harness.admin import command, log_input
from harness.holdfast import Holdfast, json_lines, messages
from harness.ports import free_port
from harness.waiting import wait_until

QUICK = {"backoff": {"init": "20ms", "max": "100ms"}}
HOLES = [{"match": "**", "when": {"regexp": {"message": "^local"}}, "to": []},
         {"match": "**", "to": ["up"]}]
MAGIC = b"\xb7HFR"
HELLO, PIECE, LIFE, GAP, PONG = 1, 2, 3, 4, 5
WELCOME, ANSWER, WAIT, PING, REFUSAL = 33, 34, 35, 36, 38


class Fleet(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def add(self, folder_name):
        (self.folder / folder_name).mkdir()
        return self.enter_context(Holdfast(self.folder / folder_name))

    def receiver(self, name="centre", spool=None, sections=None, **settings):
        """One that keeps what it gets. It is configured, and not yet started."""
        node = self.add(name)
        node.port = free_port()
        node.address = f"127.0.0.1:{node.port}"
        node.listen = lambda **settings: node.configure(
            name=name, spool={"retain": "1d", **(spool or {})}, **(sections or {}),
            inputs=[{"type": "holdfast", "id": "fleet", "host": node.address, **settings}])
        node.listen(**settings)
        return node

    def device(self, name, to, lines=(), **options):
        node = self.add(name)
        configure_device(node, name, to, lines, **options)
        return node


def uplink(to, **settings):
    return {"type": "holdfast", "id": "up", "hosts": [to.address], **QUICK, **settings}


def configure_device(node, name, to, lines=(), output=None, **sections):
    node.log = node.folder / "app.log"
    inputs = [log_input(node, lines)]
    node.configure(**{"name": name, "inputs": inputs, "outputs": [uplink(to, **(output or {}))],
                      **sections})


def received(node, *selection):
    """The events of other devices, without those that agents make about themselves."""
    return [event for event in node.stored(*selection)
            if "device" in event and "holdfast" not in event]


def lines_of(node, device, *selection):
    return messages(event for event in received(node, *selection)
                    if event["device"]["id"] == device)


def writer_of(event):
    return bytes.fromhex(event["event"]["id"].split("-")[0])


def wait_for_lines(node, device, lines):
    wait_until(lambda: len(lines_of(node, device)) >= len(lines), f"{len(lines)} lines of {device}")
    assert lines_of(node, device) == lines


def input_status(node):
    return next(entry for entry in node.status()["inputs"] if entry["type"] == "holdfast")


def devices(node, *arguments):
    lines = json_lines(command(node, "devices", "--json", *arguments).stdout)
    return {device["id"]: device for device in lines}


def wait_for_device(node, name, **expected):
    def matching():
        device = devices(node).get(name, {})
        return device and expected.items() <= device.items() and device
    return wait_until(matching, lambda: f"{expected} in {devices(node)}")


def varint(number):
    out = b""
    while number >= 0x80:
        out += bytes([number & 0x7f | 0x80])
        number >>= 7
    return out + bytes([number])


def signed(number):
    return varint(number * 2 if number >= 0 else -number * 2 - 1)


def sized(data):
    data = data.encode() if isinstance(data, str) else data
    return varint(len(data)) + data


def value(item):
    """Bytes are a value that is already encoded, and a list of pairs may repeat a key."""
    if isinstance(item, bytes):
        return item
    if isinstance(item, str):
        return b"\x05" + sized(item)
    pairs = list(item.items()) if isinstance(item, dict) else item
    return b"\x07" + varint(len(pairs)) + b"".join(sized(k) + value(v) for k, v in pairs)


class Reader:
    def __init__(self, data):
        self.data = data

    def take(self, count):
        taken, self.data = self.data[:count], self.data[count:]
        return taken

    def number(self):
        byte = self.take(1)[0]
        return byte if byte < 0x80 else byte & 0x7f | self.number() << 7

    def sized(self):
        return self.take(self.number())


def piece(lines, first, writer, fields=None, class_name="default", source=None, device="",
          skipped=0, follows=False):
    """`source` is the (device, writer, first number) of relayed events."""
    run = varint(7 if source else 3) + varint(len(lines)) + b"\0\0" + sized("app")
    run += value(fields or {})
    if source:
        run += sized(source[0]) + sized(class_name) + source[1] + sized("up")
        run += signed(source[2]) + b"\0"
    numbers = b"".join(varint(len(line) + 1 << 3) for line in lines)
    return (varint(int(follows)) + sized(device) + sized(class_name) + writer + varint(len(lines))
            + signed(first) + varint(2 * skipped) + varint(len(lines))
            + sized(run) + sized(numbers) + sized(b"") + sized("".join(lines)))


def packed(plain):
    return zstandard.compress(plain)[4:]


class RawSender(contextlib.AbstractContextManager):
    def __init__(self, to, context=None):
        self.socket = socket.create_connection(("127.0.0.1", to.port), timeout=30)
        if context:
            self.socket = context.wrap_socket(self.socket, server_hostname="localhost")
        self.file = self.socket.makefile("rb")

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, kind, body):
        self.socket.sendall(bytes([kind]) + sized(body))

    def read(self):
        kind, length, shift = self.file.read(1)[0], 0, 0
        while (byte := self.file.read(1)[0]) >= 0x80:
            length, shift = length | (byte & 0x7f) << shift, shift + 7
        body = self.file.read(length | byte << shift)
        return self.read() if kind == WAIT else (kind, body)

    def hello(self, name, versions=(1, 1)):
        """Asks for all ranges of `default`, and returns the reply."""
        self.socket.sendall(MAGIC)
        self.send(HELLO, bytes(versions) + sized(name) + os.urandom(8) + sized("up") + b"\0\1\0"
                  + sized("default") + b"\0\0")
        assert self.file.read(4) == MAGIC
        return self.read()

    def greet(self, name):
        """Returns its name at the receiver, and its ranges there as (writer, first, end)."""
        kind, body = self.hello(name)
        assert kind == WELCOME, body
        welcome = Reader(body[struct.calcsize("B8s"):])
        device = welcome.sized().decode()
        for _ in range(4):
            welcome.number()
        rest, ranges = Reader(welcome.sized()), []
        while rest.data:
            _, writer, first, count, _ = (rest.sized(), rest.take(10), rest.number(),
                                          rest.number(), rest.number())
            rest.take(4)
            ranges.append((writer, first, first + count))
        return device, ranges

    def offer(self, plain):
        self.send(PIECE, packed(plain))
        return self.read()

    def store(self, *arguments, **options):
        assert self.offer(piece(*arguments, **options)) == (ANSWER, b"\0")

    def report(self, release="1.0", head=""):
        """A sign of life that has nothing waiting or lost."""
        self.send(LIFE, b"\0" + sized(release) + sized(head) + b"\1" + sized("default")
                  + b"\1\0\0\0")
        assert self.read() == (ANSWER, b"\0")
