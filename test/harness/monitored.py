"""Agents that serve their monitoring pages."""
import contextlib
import json
import os
from http.client import HTTPConnection
from types import SimpleNamespace

from harness.admin import get
from harness.ports import free_port
from harness.relay import ANSWER, GAP, PIECE, RawSender, packed, piece, sized
from harness.waiting import wait_until

MARKUP = "<img src=x onerror=alert(1)>"


def get_json(address, path):
    status, text = get(address, path)
    assert status == 200, text
    return json.loads(text)


def ask_as(host, address, path):
    """The reply, read whole, to a request with this Host header, or with none."""
    with contextlib.closing(HTTPConnection(address, timeout=30)) as connection:
        connection.putrequest("GET", path, skip_host=True)
        if host is not None:
            connection.putheader("Host", host)
        connection.endheaders()
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply


def wait_for_problem(holdfast, text):
    """Returns the first whose message has the text."""
    def problems():
        return holdfast.status()["diagnosis"]["problems"]
    return wait_until(lambda: next((one for one in problems() if text in one["message"]), None),
                      lambda: f"{text!r} in {problems()}")


def start_centre(holdfast, address, count):
    """It knows `count` devices named pump-NNNNN and a healthy one named MARKUP; and, last by name,
    "valve-1", which has a gap, and "valve-2", which is silent."""
    patient, hasty = (SimpleNamespace(port=free_port()) for _ in range(2))
    holdfast.configure(name="centre", spool={"retain": "1d"}, monitoring={"host": address}, inputs=[
        {"type": "holdfast", "id": "fleet", "host": f":{patient.port}", "relays": ["hub"]},
        {"type": "holdfast", "id": "hasty", "host": f":{hasty.port}", "expect_every": "1s"}])
    agent = holdfast.start()
    for name, receiver in ("valve-2", hasty), (MARKUP, patient), ("valve-1", patient):
        with RawSender(receiver) as sender:
            sender.greet(name)
            sender.report()
            if name == "valve-1":
                sender.send(GAP, b"\0" + sized("default") + b"\1\1")
                sender.read()
    with RawSender(patient) as hub:
        hub.greet("hub")
        writer = os.urandom(10)
        for start in range(0, count, 500):
            numbers = range(start, min(start + 500, count))
            for number in numbers:
                hub.send(PIECE, packed(piece(["hi"], number + 1, writer,
                                             source=(f"pump-{number:05}", os.urandom(10), 1))))
            assert all(hub.read()[0] == ANSWER for _ in numbers)
    assert wait_for_problem(holdfast, "no longer hears from 1 device")["since"]
    return agent
