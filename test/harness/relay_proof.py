"""Three devices, a relay and a centre under mutual TLS, which are killed, cut off and reloaded."""
import random
import time

from harness.admin import log_input
from harness.certificates import Authority
from harness.disks import ext4
from harness.holdfast import append, messages
from harness.proxy import Fault, FaultProxy
from harness.relay import HOLES, received, uplink, wait_for_device
from harness.waiting import wait_until

DEVICES = ["dev-1", "dev-2", "dev-3"]
CLASSES = {"alarm": {"priority": 1}, "debug": {"priority": 9}}
LOGS = ["alarm", "default", "debug"]


class Proof:
    """The relay does not know the class `debug`. Lines that begin with `local` are stored on their
    device and not sent, so its numbers have holes."""

    def __init__(self, fleet, seed, centre_outputs=(), has_disks=False):
        self.chance = random.Random(seed)
        self.written = {(device, log): [] for device in DEVICES for log in LOGS}
        self.is_rough = True
        self.disks = {}
        authority = Authority(fleet.folder)

        def spool(name, classes):
            settings = {"retain": "1d", "flush_interval": "10ms", "classes": classes}
            if has_disks:
                folder = fleet.folder / f"{name}-disk"
                folder.mkdir()
                self.disks[name] = fleet.enter_context(ext4(folder, 100 << 20))
                settings.update(path=self.disks[name].path / "spool", max_size="64MiB")
            return settings

        def output(name, to):
            proxy = fleet.enter_context(FaultProxy(to, self._fault))
            return uplink(proxy, ssl=authority.trust(authority.issue(name, None)), timeout="2s",
                          bulk_max_size=200)

        listening = authority.trust(authority.issue())
        self.centre = fleet.receiver(spool=spool("centre", CLASSES), ssl=listening, relays=["hub"],
                                     sections={"outputs": list(centre_outputs)})
        hub = fleet.receiver("hub", spool("hub", {"alarm": CLASSES["alarm"]}), ssl=listening,
                             sections={"outputs": [output("hub", self.centre)]})
        self.nodes = {"centre": self.centre, "hub": hub}
        for name in DEVICES:
            settings = spool(name, CLASSES)
            node = self.nodes[name] = fleet.add(name)
            node.configure(
                spool=settings, outputs=[output(name, hub)],
                inputs=[log_input(node, name=log, **{"class": log}) for log in LOGS],
                routes=HOLES)
        self.running = {name: node.start() for name, node in self.nodes.items()}

    def _fault(self):
        if not self.is_rough:
            return Fault()
        return Fault(reset_after=self.chance.choice([None, 1500, 3000, 6000, 20_000]))

    def _write(self, chance):
        device, log = chance.choice(list(self.written))
        kept, lines = self.written[device, log], []
        for _ in range(chance.choice([1, 3, 30, 600])):
            if chance.random() < 0.2:
                lines.append("local")
            kept.append(f"{device} {log} {len(kept)} {chance.getrandbits(64):x}")
            lines.append(kept[-1])
        append(self.nodes[device].folder / f"{log}.log", lines)

    def _disturb(self, chance):
        name = chance.choice([*self.nodes, "hub", "centre"])
        action, agent = chance.choice(["kill", "kill", "stop", "reload"]), self.running[name]
        if action == "reload":
            agent.reload()
            return
        if action == "kill" and name in self.disks:
            self.disks[name].cut_power(agent)
        else:
            getattr(agent, action)()
        self.running[name] = self.nodes[name].start()

    def run(self, steps):
        chance = random.Random(self.chance.random())
        for _ in range(steps):
            for _ in range(6):
                self._write(chance)
            time.sleep(chance.uniform(0, 0.15))  # the moment of the blow
            self._disturb(chance)
        self.is_rough = False
        self.count = sum(map(len, self.written.values()))
        wait_until(lambda: len(received(self.centre)) >= self.count, f"{self.count} events", 90)

    def check(self):
        for name in [*DEVICES, "hub"]:
            wait_until(lambda: self.nodes[name].output_status("up")["waiting"] == 0, name)
        ids = {event["message"]: event["event"]["id"]
               for name in DEVICES for event in self.nodes[name].stored() if "message" in event}
        for log in LOGS:
            events = received(self.centre, "--class", log)
            assert [e for e in events if e["event"]["id"] != ids[e["message"]]] == []
            for device in DEVICES:
                assert messages(e for e in events
                                if e["device"]["id"] == device) == self.written[device, log]
        assert len(received(self.centre)) == self.count
        for name in DEVICES:
            wait_for_device(self.centre, name, via="hub", complete=True)
        for node in self.nodes.values():
            assert node.status()["gaps"] == []
            assert not any(alarm in agent.log for agent in node.agents
                           for alarm in ("has lost", "two senders", "a copy"))
