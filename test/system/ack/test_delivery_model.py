"""Each type of output against a destination that misbehaves, while an operator reloads, replays,
pauses, moves cursors, reorders the classes and kills the agent. Every event must end up stored or
as exactly one dead letter."""
import json
import os
import random
import re
import signal
import time

import pytest

from harness.admin import command, log_input, wait_for_output
from harness.elasticsearch import Elasticsearch, failure
from harness.feeding import dead_letters
from harness.holdfast import append
from harness.kafka import INVALID_RECORD, MESSAGE_TOO_LARGE, NOT_ENOUGH_REPLICAS, Kafka
from harness.loki import Loki
from harness.receivers import CUT_IN_ITS_HEADERS, HttpReceiver, Reply
from harness.stream_receivers import RECEIVERS, JsonLinesReceiver
from harness.waiting import wait_until

IS_LONG = os.environ.get("TORTURE") == "1"
SEEDS, STEPS = (range(2), 150) if IS_LONG else ([0], 24)
NAME = re.compile(r"(?:good|refused|crashing|long)-\d+;")
LONG = 10_000
CLASSES = ["default", "first", "second"]  # one for each input


class Destination:
    """What a stand-in is to do. A subclass connects it to one, and lists its kinds of bad event."""
    settings = {}

    def __init__(self, receiver, seed):
        self.receiver = receiver
        self.dice = random.Random(seed)
        self.mood = "fine"
        self.is_fixed = False  # it takes the bad events too

    def is_bad(self, kind, text):
        return not self.is_fixed and f"{kind}-" in text

    def fault(self):
        """What befalls one request, whatever it holds."""
        if self.mood == "flaky":
            return self.dice.choice([None] * 6 + ["busy", "failing", "cut", "lost reply"])
        return self.mood

    @property
    def stored(self):
        return {NAME.match(text)[0] for text in self.receiver.messages if NAME.match(text or "")}


class Http(Destination):
    kinds = ["refused", "crashing", "long"]

    def __init__(self, receiver, seed):
        super().__init__(receiver, seed)
        self.serve, receiver.respond = receiver.respond, self.respond

    def refusal(self, text):
        statuses = {"refused": 400, "crashing": 500, "long": 413}
        return next((Reply(statuses[kind]) for kind in statuses if self.is_bad(kind, text)), None)

    def respond(self, request):
        fault = self.fault()
        reply = {"busy": Reply(429), "failing": Reply(502), "refusing": Reply(400),
                 "cut": CUT_IN_ITS_HEADERS}.get(fault)
        reply = reply or self.refusal(request.body.decode("latin-1")) or self.serve(request)
        if fault == "lost reply":
            return Reply(reply.status, keeps_events=reply.keeps_events, raw=b"")
        if fault == "closing":
            return Reply(reply.status, reply.body, {"Connection": "close"}, reply.keeps_events)
        return reply


class Bulk(Http):
    settings = {"index": "logs"}

    def __init__(self, receiver, seed):
        super().__init__(receiver, seed)
        receiver.refusal = self.item_fault

    def refusal(self, text):
        return Reply(413) if self.is_bad("long", text) else None

    def item_fault(self, document):
        if self.is_bad("refused", document["message"]):
            return failure(400, "document_parsing_exception")
        if self.is_bad("crashing", document["message"]):
            return failure(500, "find_match")
        return failure(429, "es_rejected_execution_exception") if self.fault() == "busy" else None


class FailureStore(Bulk):
    settings = {"index": "logs-app-default"}


class Streams(Http):
    settings = {"line": "%{message}"}

    def __init__(self, receiver, seed):
        super().__init__(receiver, seed)
        receiver.is_limited = lambda labels: self.mood == "closing" and labels["tag"] == "app0"


class Otlp(Http):
    settings = {"type": "otlp"}

    def __init__(self, receiver, seed):
        super().__init__(receiver, seed)
        self.serve = self.keep_names

    def keep_names(self, request):
        self.receiver.events += [{"message": name}
                                 for name in NAME.findall(request.body.decode("latin-1"))]
        return Reply(keeps_events=False)


class Broker(Destination):
    kinds = ["refused", "long"]
    settings = {"timeout": "2s"}

    def __init__(self, receiver, seed):
        super().__init__(receiver, seed)
        receiver.refusal = self.refusal
        receiver.reply_fate = lambda: "hangup" if self.fault() in ("cut", "lost reply") else "sent"

    def refusal(self, records):
        text, fault = "".join(record.value.decode() for record in records), self.fault()
        if fault in ("busy", "failing"):
            return NOT_ENOUGH_REPLICAS
        if fault == "refusing" or self.is_bad("refused", text):
            return INVALID_RECORD
        return MESSAGE_TOO_LARGE if self.is_bad("long", text) else 0


class Stream(Destination):
    kinds = ["crashing", "long"]

    def __init__(self, receiver, seed):
        super().__init__(receiver, seed)
        receiver.chokes_on = lambda event: any(self.is_bad(kind, event["message"])
                                               for kind in self.kinds)
        receiver.answer = self.answer

    def answer(self, events, reply):
        fault = self.fault() if self.dice.randrange(50) < len(events) or self.mood != "flaky" \
            else None
        self.receiver.denies_keepalive = fault == "closing"
        if fault == "lost reply":
            self.receiver.events += events
        return reply if fault in (None, "fine", "closing") else None


class Unacknowledged(Stream):
    """Finding a bad event takes some twenty overlaps, which test_delivery_failures.py affords."""
    kinds = []
    settings = {"bulk_max_size": 2000}


TYPES = {"http": (Http, HttpReceiver), "otlp": (Otlp, HttpReceiver), "loki": (Streams, Loki),
         "elasticsearch": (Bulk, Elasticsearch), "failure store": (FailureStore, Elasticsearch),
         "kafka": (Broker, Kafka), "tcp": (Unacknowledged, JsonLinesReceiver),
         **{name: (Unacknowledged if name == "syslog" else Stream, receiver)
            for name, receiver in RECEIVERS.items()}}


class Operator:
    def __init__(self, holdfast, destination, seed):
        self.holdfast, self.destination, self.dice = holdfast, destination, random.Random(seed)
        self.names = []
        self.output_id = "out"
        self.renamed_at = 0  # how many events there were then
        self.start()

    def start(self):
        self.flush_interval = self.dice.choice(["10ms", "100ms", "1s"])
        self.configure()
        self.agent = self.holdfast.start()

    def configure(self):
        output = self.destination.receiver.output(**{
            "id": self.output_id, "bulk_max_size": self.dice.choice([7, 60, 2000]),
            "backoff": {"init": "5ms", "max": "20ms"}, **self.destination.settings})
        self.holdfast.configure(
            inputs=[log_input(self.holdfast, name=f"app{n}", **{"class": name})
                    for n, name in enumerate(CLASSES)],
            outputs=[output],
            spool={"retain": "1d", "flush_interval": self.flush_interval,
                   "classes": {name: {"priority": self.dice.choice([1, 5, 9])}
                               for name in CLASSES[1:]}},
            shutdown_timeout="200ms")

    def add(self, kinds):
        names = [f"{kind}-{len(self.names) + n};" for n, kind in enumerate(kinds)]
        self.names += names
        append(self.holdfast.folder / f"app{self.dice.randrange(len(CLASSES))}.log",
               [name.ljust(LONG * name.startswith("long"), "x") for name in names])

    def write(self):
        kinds = ["good"] * self.dice.choice([1, 10, 100])
        for kind in self.destination.kinds:
            place = self.dice.randrange(len(kinds) + 1)
            kinds[place:place] = [kind] * self.dice.choice([0, 0, 0, 1, 2])
        self.add(kinds)

    def change_mood(self):
        self.destination.mood = self.dice.choice(
            ["fine", "fine", "flaky", "flaky", "closing", "busy", "failing", "refusing"])

    def restart_destination(self):
        self.destination.receiver.stop()
        self.destination.receiver.start()

    def kill(self):
        self.agent.kill()
        self.start()

    def reload(self):
        before = self.agent.log.count("reloaded")
        self.configure()
        self.agent.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.agent.log.count("reloaded") > before, lambda: self.agent.log)

    def rename_output(self):
        old, self.output_id = self.output_id, f"out{self.dice.getrandbits(32)}"
        self.reload()
        command(self.holdfast, "cursor", "move", old, self.output_id)
        self.renamed_at = len(self.names)

    def pause(self):
        scope = self.dice.choice([[], ["--class", self.dice.choice(CLASSES)]])
        command(self.holdfast, "pause", *scope, "--until", f"{self.dice.randrange(50, 500)}ms")

    def rewind(self):
        back = max(self.entry()["cursor"] - self.dice.randrange(1, 50), 1)
        command(self.holdfast, "cursor", "set", self.output_id, back)

    def replay_letters(self):
        command(self.holdfast, "replay", "--output", self.output_id, "--dead", expect=None)

    def replay_events(self):
        command(self.holdfast, "replay", "--output", self.output_id, "--grep",
                f"^(good-.*{self.dice.randrange(10)}|.*-.*00);")

    def entry(self):
        entry = self.holdfast.output_status(self.output_id)
        assert entry["owed"] == entry["delivered"] + entry["waiting"] + entry["dead"] + entry["gap"]
        return entry

    def settle(self):
        """A bad event needs good ones after it, so they keep coming until it is settled."""
        self.destination.mood = "fine"
        wanted = set(self.names)

        def is_settled():
            letters = {NAME.match(text)[0] for text in dead_letters(self.holdfast)}
            if wanted <= letters | self.destination.stored:
                entry = self.entry()
                if entry["waiting"] == 0 and not entry["replays"]:
                    return set(self.names) <= letters | self.destination.stored
                if entry["state"] != "retrying":
                    return False
            self.add(["good"] * 20)
            time.sleep(0.2)
        wait_until(is_settled, lambda: json.dumps(self.entry()), timeout=900 if IS_LONG else 60)


@pytest.mark.torture
@pytest.mark.timeout(1800 if IS_LONG else 120)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", TYPES)
def test_every_event_is_stored_or_is_one_dead_letter(holdfast, request, kind, seed):
    if kind == "kafka":
        request.getfixturevalue("full_build")
    behaviour, stand_in = TYPES[kind]
    with stand_in() as receiver:
        destination = behaviour(receiver, seed)
        operator = Operator(holdfast, destination, f"{kind} {seed}")
        actions = [operator.change_mood] * 5 + [
            operator.kill, operator.reload, operator.rename_output, operator.rewind,
            operator.replay_letters, operator.replay_events, operator.restart_destination,
            operator.pause]
        for step in range(STEPS):
            if step % len(actions) == 0:
                operator.dice.shuffle(actions)
            operator.write()
            time.sleep(operator.dice.uniform(0, 0.15))
            actions[step % len(actions)]()
            operator.entry()
        operator.settle()

        letters = [NAME.match(text)[0] for text in dead_letters(holdfast)]
        good = {name for name in operator.names if name.startswith("good")}
        assert len(set(letters)) == len(letters)
        assert destination.stored <= good
        assert destination.stored | set(letters) == set(operator.names)
        assert good.isdisjoint(letters)
        entry = operator.entry()
        assert (entry["dead_letters"], entry["gap"]) == (len(letters), 0)
        assert entry["delivered"] + entry["dead"] >= len(operator.names) - operator.renamed_at

        destination.is_fixed = True
        operator.replay_letters()
        wait_for_output(holdfast, operator.output_id, dead_letters=0, replays=[])
        operator.agent.stop()
        assert destination.stored == set(operator.names)
    holdfast.run("verify", "-c", holdfast.config)
