"""A signing device logs ten lines a second for a month offline, is killed each day, and spends the
last third of that time booted in 1970. It then reaches a centre over a link that keeps dropping,
and the centre fills a locked bucket. `make month` runs this.

Time passes in steps, with each step's lines written at once. So the spool commits less often than
at a real trickle, and `make bench BENCH='offline trickle'` has the size and wear of that."""
import collections
import datetime
import itertools
import json
import os
import random
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from bench import corpus
from harness.admin import command, get
from harness.classes import by_name
from harness.clocks import Machine
from harness.holdfast import Agent
from harness.ports import free_port
from harness.proxy import Fault, FaultProxy
from harness.relay import Fleet, wait_for_device
from harness.s3 import Bucket, decompress
from harness.s3_server import S3Server
from harness.seaweedfs import WEED, SeaweedFS
from harness.waiting import wait_until

FOREIGN = shlex.split(os.environ["FOREIGN_HOLDFAST"])
DAYS = int(os.environ.get("DAYS", 30))
CORPUS = os.environ.get("CORPUS")
QUOTA = 512 << 20
STEP_SECONDS = 600
STEP_LINES = 10 * STEP_SECONDS
DAY_STEPS = 86400 // STEP_SECONDS
ALARM_STEPS = 6
BOOT_STEP = DAYS * DAY_STEPS * 2 // 3
CLASSES = {"alarm": {"priority": 1, "reserve": "4MiB"}}
SLOW_RATE = 16 << 10
PATIENCE = 900  # seconds without progress


def show(name, figure):
    print(f"{time.strftime('%H:%M:%S')}  {name:42} {figure}", file=sys.__stdout__, flush=True)


def mebibytes(count):
    return f"{count / (1 << 20):,.1f} MiB"


def steps():
    """The text of each step. The corpus repeats, so a step's number is in its first line."""
    lines = corpus.read(Path(CORPUS)) if CORPUS else corpus.generate(100_000)
    source = itertools.cycle(lines)
    for step in range(DAYS * DAY_STEPS):
        yield b"step %d: %s\n" % (step, b"\n".join(itertools.islice(source, STEP_LINES)))


def wait_for_count(count, target, what, pause=0.02):
    """However long it takes, while the count grows."""
    last, deadline = -1, 0
    while (now := count()) < target:
        if now > last:
            last, deadline = now, time.monotonic() + PATIENCE
        assert time.monotonic() < deadline, f"{what} stays at {now:,} of {target:,}"
        time.sleep(pause)


class Node:
    """An agent that is asked over HTTP, which is cheap enough to do at each step."""

    def __init__(self, fleet, name, identity):
        self.holdfast = fleet.add(name)
        self.monitor = f"127.0.0.1:{free_port()}"
        self.holdfast.run("keygen", "--sign", "sign.key")
        tls = fleet.folder / "tls"
        self.ssl = {"certificate_authorities": [tls / "ca.pem"],
                    "certificate": tls / f"{identity}.pem", "key": tls / f"{identity}.key"}

    def configure(self, **sections):
        self.holdfast.configure(
            spool={"max_size": QUOTA, "flush_interval": "1s", "signing_key": "sign.key",
                   "classes": CLASSES}, monitoring={"host": self.monitor}, **sections)

    def status(self):
        return json.loads(get(self.monitor, "/status")[1])

    def stored(self):
        """How many events of each class it has ever committed."""
        return {name: entry["end_seq"] - 1
                for name, entry in by_name(self.status()["spool"]).items()}

    def wait_until_sent(self):
        output = self.status()["outputs"][0]
        wait_for_count(lambda: self.status()["outputs"][0]["delivered"], output["owed"],
                       "what is delivered", pause=1)


class Device(Node):
    def __init__(self, fleet, link):
        super().__init__(fleet, "device", "device-pump")
        self.machine = Machine(self.holdfast, os.environ["FOREIGN_CC"])
        self.began = time.time() - DAYS * 86400
        self.machine.boot(self.began)
        self.clock_error = 0
        self.log = self.holdfast.folder / "app.log"
        self.alarm_log = self.holdfast.folder / "alarms.log"
        self.alarms = []
        self.times = []  # the true time at each step
        self.configure(
            inputs=[{"type": "filestream", "id": "app", "paths": [f"{self.log}*"]},
                    {"type": "filestream", "id": "alarms", "paths": [self.alarm_log],
                     "class": "alarm"}],
            outputs=[{"type": "holdfast", "hosts": [link.address], "ssl": self.ssl}])

    def start(self):
        """The emulator itself keeps the real clock."""
        node = self.holdfast
        guest = ",".join(f"{name}={self.machine.env[name]}" for name in ("LD_PRELOAD", "MACHINE"))
        self.agent = Agent([*FOREIGN, "run", "-c", node.config],
                           node.folder / f"agent-{len(node.agents)}.err", cwd=node.folder,
                           env={**node.env, "QEMU_SET_ENV": guest})
        node.agents.append(self.agent)
        wait_until(lambda: " is running" in self.agent.log, lambda: self.agent.log, PATIENCE)

    def write(self, path, text):
        with path.open("ab") as file:
            file.write(text)
        os.utime(path, (self.machine.now(),) * 2)

    def raise_alarm(self):
        self.alarms.append(b"ALARM %d: the pressure is out of range\n" % len(self.alarms))
        self.write(self.alarm_log, self.alarms[-1])

    def boot_in_1970(self):
        self.agent.kill()
        self.clock_error = -self.machine.now()
        self.machine.boot(STEP_SECONDS)
        self.clock_error += STEP_SECONDS
        self.start()

    def live_a_month(self, chance):
        """Returns the bytes that it logged."""
        logged = 0
        for step, text in enumerate(steps()):
            day, of_day = divmod(step, DAY_STEPS)
            if of_day == 0:
                kill_at = chance.randrange(DAY_STEPS)
                if day:
                    self.log.rename(f"{self.log}.1")
                    show(f"day {day}: spool", mebibytes(self.status()["spool"]["used_bytes"]))
            if step == BOOT_STEP:
                self.boot_in_1970()
            self.times.append(self.machine.now() - self.clock_error)
            self.write(self.log, text)
            logged += len(text)
            if step % ALARM_STEPS == 0:
                self.raise_alarm()
            if of_day == kill_at:
                time.sleep(chance.uniform(0, 0.1))  # the moment of the blow
                self.agent.kill()
                self.start()
            self.wait_until_stored((step + 1) * STEP_LINES)
            self.machine.skip(round(self.began + self.clock_error + (step + 1) * STEP_SECONDS
                                    - self.machine.now()))
        return logged

    def wait_until_stored(self, count):
        def stored():
            status = self.status()
            assert not status["spool"]["full"], status["spool"]
            self.machine.skip(1)  # flush_interval
            return by_name(status["spool"])["default"]["end_seq"] - 1
        wait_for_count(stored, count, "what is stored")


class Link(FaultProxy):
    """Down until it is started, and then slow enough to see what comes first."""

    def __init__(self, centre_port, chance):
        super().__init__(collections.namedtuple("Upstream", "port")(centre_port), self._fault)
        self.chance = chance
        self.is_slow = True

    def _fault(self):
        if self.is_slow:
            return Fault(reset_after=self.chance.randrange(3000, 200_000), rate=SLOW_RATE)
        return Fault(reset_after=int(1000 * 20_000 ** self.chance.random()))  # up to 20 MB


def open_bucket(fleet):
    if not os.path.exists(WEED):
        show("bucket", "the stand-in, since WEED names no SeaweedFS")
        return fleet.enter_context(S3Server()).bucket
    (fleet.folder / "seaweedfs").mkdir()
    server = fleet.enter_context(SeaweedFS(fleet.folder / "seaweedfs"))
    server.wait_until_ready()
    show("bucket", "SeaweedFS")
    return Bucket(server.address, "logs").create()


def deliver(device, link, centre, total):
    def arrived():
        return centre.stored()["default"]

    def alarms_are_there():
        stored = centre.stored()
        assert stored["alarm"] == len(device.alarms) or not stored["default"], stored
        return stored["alarm"] == len(device.alarms)

    link.start()
    wait_until(lambda: link.bytes_sent, "the device to connect", PATIENCE)
    began = time.monotonic()
    wait_until(alarms_are_there, "the alarms", PATIENCE)
    show(f"all {len(device.alarms)} alarms, before any other line",
         f"{time.monotonic() - began:.1f} s at {SLOW_RATE >> 10} KiB/s")
    link.is_slow = False

    wait_for_count(arrived, total // 2, "what has arrived", pause=1)
    before, raised = arrived(), time.monotonic()
    device.raise_alarm()
    wait_for_count(lambda: centre.stored()["alarm"], len(device.alarms), "the alarms")
    after = arrived()
    show("an alarm raised halfway", f"{time.monotonic() - raised:.1f} s, {after - before:,} lines "
         f"later and {total - after:,} before the last")
    assert after < total
    device.wait_until_sent()
    show("on the wire, with TLS and repeats", f"{mebibytes(link.bytes_sent)}, "
         f"{link.faults} cuts, {time.monotonic() - began:.0f} s")
    assert link.faults > DAYS


def objects(bucket, class_name):
    """Their contents, in the order of the events' numbers. No object is without a manifest."""
    named = sorted((json.loads(bucket.get(key).splitlines()[0])["object"]
                    for key in bucket.keys(f"/{class_name}/manifests/")),
                   key=lambda entry: entry["first_seq"])
    keys = [f"site/{class_name}/{entry['key']}" for entry in named]
    assert sorted(keys) == bucket.keys(f"/{class_name}/events/")
    return (decompress(bucket.get(key)) for key in keys)


def text_of(body):
    """The messages of an object as lines. Parsing each event would take ten times as long."""
    found = re.findall(rb'"message":"([^"\\]*+(?:\\.[^"\\]*+)*+)"', body)
    assert len(found) == body.count(b"\n")
    return json.loads(b'"%s\\n"' % b"\\n".join(found)).encode()


def check_times(device, body):
    for found in re.finditer(rb'"message":"step (\d+): ', body):
        start = body.rfind(b"\n", 0, found.start()) + 1
        event, step = json.loads(body[start:body.index(b"\n", start)]), int(found[1])
        stamp = datetime.datetime.fromisoformat(event["@timestamp"]).timestamp()
        assert -2 < stamp - device.times[step] < STEP_SECONDS, (event, device.times[step])
        assert ("clock_corrected" in event["log"].get("flags", [])) == (step >= BOOT_STEP), event
        assert event["device"]["id"] == "pump"


def check_bucket(device, bucket):
    """Each line is there once, unchanged and in order, with the time at which it was written."""
    assert len(bucket.versions()) == len(bucket.keys())
    assert b"".join(map(text_of, objects(bucket, "alarm"))) == b"".join(device.alarms)
    written, expected, count = steps(), b"", 0
    for body in objects(bucket, "default"):
        text = text_of(body)
        while len(expected) < len(text):
            expected += next(written, b"the end of the month\n")
        is_same = expected.startswith(text)
        assert is_same, f"the object after line {count:,} differs"
        expected, count = expected[len(text):], count + text.count(b"\n")
        check_times(device, body)
    assert count == DAYS * DAY_STEPS * STEP_LINES
    show("in the bucket, each once and in order", f"{count:,} lines, {len(device.alarms)} alarms")
    key, version = bucket.versions()[0]
    assert bucket.ask("DELETE", key, {"versionId": version})[0] == 403


def verify(node, *arguments, env=None):
    """It may take longer than `run` allows."""
    checker = node.holdfast.spawn("verify", "--strict", "--public-key", "sign.key.pub", *arguments,
                                  env=env, stdout=subprocess.PIPE)
    said = checker.process.communicate()[0].decode()
    assert checker.process.returncode == 0, said + checker.log
    return said.splitlines()[0]


def test_a_month_offline(tmp_path):
    chance, port, total = random.Random(1), free_port(), DAYS * DAY_STEPS * STEP_LINES
    with Fleet(tmp_path) as fleet:
        link = Link(port, chance)
        fleet.callback(link.stop)
        centre, device = Node(fleet, "centre", "centre-127.0.0.1"), Device(fleet, link)
        for words in [], ["--centre", "127.0.0.1"], ["--device", "pump"]:
            centre.holdfast.run("keygen", "--authority", tmp_path / "tls", *words)

        device.start()
        logged = device.live_a_month(chance)
        used = device.status()["spool"]["used_bytes"]
        show(f"logged in {DAYS} days, from {CORPUS or 'a generator'}",
             f"{total:,} lines, {mebibytes(logged)}, {len(device.holdfast.agents) - 1} kills")
        show("spool", f"{mebibytes(used)} of {mebibytes(QUOTA)}, {logged / used:.1f} bytes in one")
        assert sum(path.stat().st_blocks * 512 for path in device.holdfast.spool.iterdir()) <= QUOTA
        show("verify --strict of the spool", verify(device, "--spool", "spool"))

        bucket = open_bucket(fleet)
        centre.configure(
            inputs=[{"type": "holdfast", "host": f"127.0.0.1:{port}", "ssl": centre.ssl}],
            outputs=[bucket.output(object_lock={"mode": "compliance", "retain": "400d"},
                                   **{"batch.max_wait": None, "backoff": None})])
        centre.holdfast.start()
        device.machine.set_clock(device.machine.now() - device.clock_error)
        deliver(device, link, centre, total)
        device.agent.stop()
        wait_for_device(centre.holdfast, "pump", complete=True, gaps=0)
        centre.wait_until_sent()
        command(centre.holdfast, "flush")

        check_bucket(device, bucket)
        show("verify --strict of the bucket", verify(centre, bucket.url, env=bucket.env))
        assert device.holdfast.status()["gaps"] == centre.status()["gaps"] == []
