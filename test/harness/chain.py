"""A device, a relay and a bucket, with an account of each line that may and may not be missing."""
import base64
import collections
import json

from harness.admin import command, log_input
from harness.classes import by_name
from harness.clocks import Machine
from harness.holdfast import append, json_lines
from harness.ports import free_port
from harness.proxy import FaultProxy
from harness.relay import uplink
from harness.s3_server import S3Server

# Each log feeds a class of its name, so a line's number in its log is its number in the spool.
LOGS = ["alarm", "default", "debug", "trace"]
SMALL_PIECE = 1 << 16
AMPLE_BUDGET = "10GB/day"


class Node:
    """Its commands run by its machine's clock, whether or not its agent runs."""

    def __init__(self, chain, name, output_id):
        self.chain, self.name, self.output_id = chain, name, output_id
        self.holdfast = chain.fleet.add(name)
        self.machine = Machine(self.holdfast)
        self.holdfast.env.update(self.machine.env)
        self.agent = None
        self.quota, self.retain = "8MiB", "20d"
        self.has_shrunk = False  # so it may have been over its quota
        self.signing_keys, self.encryption_keys = [], []
        self.skipped = []  # the events that a cursor may have passed over
        self.skipped_to = collections.Counter()  # by class: a cursor was set to this at most
        self.add_key("--sign", self.signing_keys)

    def add_key(self, kind, keys):
        keys.insert(0, f"{kind[2:]}-{len(keys)}.key")
        self.chain.commands.add("keygen")
        self.holdfast.run("keygen", kind, keys[0])

    @property
    def public_keys(self):
        return [word for key in self.signing_keys
                for word in ("--public-key", self.holdfast.folder / f"{key}.pub")]

    def write_config(self, classes, **sections):
        classes = {"alarm": {"priority": 1, "retain": self.retain}, "manual": {"priority": 3},
                   "trace": {"priority": 2}, "debug": {"priority": 9}, **classes}
        self.holdfast.configure(name=self.name, **sections, spool={
            "max_size": self.quota, "flush_interval": "10ms", "classes": classes,
            "signing_key": self.signing_keys[0], "send_heads": True,
            **({"encryption_keys": self.encryption_keys} if self.encryption_keys else {})})

    def command(self, *words, expect=(0,), **options):
        self.chain.commands.add(words[0])
        result = command(self.holdfast, *words, expect=None, **options)
        print(f"  {self.name}:", *words, "->", result.returncode)
        assert result.returncode in expect, result.stderr + result.stdout[-2000:]
        assert result.returncode == 0 or result.stderr or result.stdout
        return result

    def documents(self, *words, **options):
        return json_lines(self.command(*words, **options).stdout)

    def status(self):
        status = json.loads(command(self.holdfast, "status", "--json").stdout)
        assert bool(status["agent"]) == bool(self.agent)
        for output in status["outputs"]:
            assert output["owed"] == sum(output[n] for n in ("delivered", "waiting", "dead", "gap"))
        return status

    def output(self):
        return next(entry for entry in self.status()["outputs"] if entry["id"] == self.output_id)

    def ends(self):
        return {name: entry["end_seq"] for name, entry in by_name(self.status()["spool"]).items()}

    def note_skipping(self, class_name):
        self.skipped += self.holdfast.stored("--pending", self.output_id, "--class", class_name)

    def start(self):
        if not self.agent:
            self.agent = self.holdfast.start()

    def end(self, how):
        if self.agent:
            getattr(self.agent, how)()
        self.agent = None

    def reconfigure(self):
        self.configure()
        if self.agent:
            self.agent.reload()


class Device(Node):
    def __init__(self, chain):
        super().__init__(chain, "pump", "up")
        self.more_inputs = []
        self.budget = AMPLE_BUDGET
        self.configure()

    def configure(self):
        inputs = [log_input(self.holdfast, name=log, **{"class": log}) for log in LOGS]
        self.write_config({"debug": {"priority": 9, "when_full": "drop_oldest"},
                           "trace": {"priority": 2, "send": "on_request", "max_size": "1MiB"}},
                          inputs=inputs + self.more_inputs,
                          uplinks={"cell": {"budget": self.budget}},
                          outputs=[uplink(self.chain.link, id=self.output_id, uplink="cell")])


class Relay(Node):
    def __init__(self, chain):
        super().__init__(chain, "hub", "out")
        self.port = free_port()
        self.piece_limit = SMALL_PIECE

    def configure(self):
        self.write_config(
            {}, inputs=[{"type": "holdfast", "id": "fleet", "host": f"127.0.0.1:{self.port}",
                         "max_message_size": self.piece_limit}],
            outputs=[self.chain.s3.bucket.output(
                id=self.output_id, decrypt=True,
                object_lock={"mode": "compliance", "retain": "400d"})])


def lines_in(events):
    """Without what agents say about themselves."""
    return [event["message"] for event in events if "holdfast" not in event]


def brief(lines):
    return f"{len(lines)}: {sorted(line[:24] for line in lines)[:20]}"


class Chain:
    def __init__(self, fleet, chance):
        self.fleet, self.chance = fleet, chance
        self.commands = set()
        self.written = collections.defaultdict(list)  # by source
        self.unconfirmed = set()  # by an `emit` that failed
        self.purged = 0
        self.s3 = fleet.enter_context(S3Server())
        self.relay = Relay(self)
        self.link = fleet.enter_context(FaultProxy(self.relay))
        self.device = Device(self)
        self.nodes = [self.relay, self.device]
        self.relay.configure()

    def new_lines(self, source, count, size=12):
        """Their sizes are after compression."""
        written = self.written[source]
        for _ in range(count):
            filling = base64.b64encode(self.chance.randbytes(size)).decode()
            written.append(f"{source} {len(written) + 1} {filling}")
        return written[len(written) - count:]

    def write(self, log, count, size=12):
        append(self.device.holdfast.folder / f"{log}.log", self.new_lines(log, count, size))

    def recorded_gaps(self, events):
        """The numbers in each node's gaps, by class. A step must explain each gap."""
        numbers = collections.defaultdict(set)
        for event in events:
            if gap := event.get("holdfast", {}).get("gap"):
                node = self.device if "device" in event else self.relay
                name = gap.get("class", "default")
                if gap["cause"] == "cursor":
                    assert gap["last_seq"] < node.skipped_to[name], event
                else:
                    assert (node, name, gap["cause"]) == (self.device, "debug", "drop_oldest"), gap
                numbers[node, name].update(range(gap["first_seq"], gap["last_seq"] + 1))
        return numbers

    def check(self):
        events = self.s3.bucket.events()
        found = collections.Counter(lines_in(events))
        written = {line for lines in self.written.values() for line in lines}
        assert not (twice := [line for line in found if found[line] > 1]), brief(twice)
        assert not (unknown := found.keys() - written), brief(unknown)
        assert len({event["event"]["id"] for event in events}) == len(events)
        assert len(self.s3.bucket.versions()) == len(self.s3.bucket.keys())

        missing = written - found.keys() - self.unconfirmed
        gaps = self.recorded_gaps(events + self.relay.skipped)
        for log in LOGS:
            lost = {self.written[log][number - 1] for number in gaps[self.device, log]}
            missing -= lost if log == "debug" else lost & set(lines_in(self.device.skipped))
        if self.device.has_shrunk:  # a class that is sent on request then drops its oldest
            kept_from = by_name(self.device.status()["spool"])["trace"]["first_seq"]
            missing -= set(self.written["trace"][:kept_from - 1])
        at_relay = missing & set(lines_in(self.relay.skipped))
        assert len(at_relay) <= sum(len(gaps[self.relay, log]) for log in LOGS), brief(at_relay)

        dead = set(lines_in(self.device.holdfast.stored("--dead")))
        assert all(len(line) > SMALL_PIECE for line in dead), brief(dead)
        missing -= at_relay | dead
        assert len(missing) <= self.purged, brief(missing)
        assert all(len(line) > SMALL_PIECE for line in missing), brief(missing)
        print(f"{len(written)} lines, {len(found)} in the bucket, {len(dead)} dead letters")
        return found
