"""The first three promises, under kills."""
import json
import os
import random
import shutil
import threading
import time

import pytest

from harness.admin import command, deaf_output
from harness.feeding import tail_into
from harness.holdfast import append, messages, numbered
from harness.receivers import Reply
from harness.waiting import wait_until

KILLS = 1000 if os.environ.get("TORTURE") == "1" else 50


class RotatingWriter(threading.Thread):
    def __init__(self, path):
        super().__init__(daemon=True)
        self.path = path
        self.written = 0
        self.is_done = threading.Event()

    def run(self):
        while not self.is_done.wait(0.005):
            append(self.path, numbered(self.written, self.written + 5))
            self.written += 5
            if self.written % 500 == 0:
                self.path.rename(f"{self.path}.{self.written // 500}")


@pytest.mark.torture
@pytest.mark.timeout(60 + 2 * KILLS)
def test_kills_lose_nothing_and_keep_order_and_ids(holdfast, http):
    moments, failures = random.Random(1), random.Random(2)
    http.respond = lambda request: Reply(503 if failures.random() < 0.2 else 200)
    writer = RotatingWriter(holdfast.folder / "app.log")
    holdfast.configure(
        inputs=[{"type": "filestream", "id": "app", "paths": [f"{writer.path}*"]}],
        outputs=[http.output()], spool={"retain": "1d", "flush_interval": "10ms"})
    writer.start()
    for _ in range(KILLS):
        # Some kills come during start-up, the rest at work.
        is_early = moments.random() < 0.2
        agent = holdfast.spawn("run", "-c", holdfast.config) if is_early else holdfast.start()
        time.sleep(moments.uniform(0, 0.03 if is_early else 0.1))
        agent.kill()
    writer.is_done.set()
    writer.join()
    delivered_among_kills = len(http.events)
    holdfast.once()

    lines = numbered(0, writer.written)
    assert messages(holdfast.stored()) == lines
    assert http.first_deliveries == lines
    assert delivered_among_kills > 0
    pairs = {(event["message"], event["event"]["id"]) for event in http.events}
    assert len(pairs) == len({event_id for _, event_id in pairs}) == len(lines)


def kill_while_it_delivers(holdfast, http, accepted):
    """Kills the agent once this many more events have arrived, and the spool has had its say."""
    wanted = len(http.events) + accepted
    http.respond = lambda request: Reply(503 if len(http.events) >= wanted else 200)
    agent = holdfast.start()
    http.wait_for(wanted)
    saved = holdfast.folder / "saved"

    def cursor_is_saved():
        with agent.frozen():
            shutil.rmtree(saved, ignore_errors=True)
            shutil.copytree(holdfast.spool, saved, ignore=shutil.ignore_patterns("*.sock"))
        [entry] = json.loads(holdfast.run("status", "--json", "--spool", saved).stdout)["outputs"]
        return entry["delivered"] + sum(replay["delivered"] for replay in entry["replays"]) > (
            wanted - 1000)
    wait_until(cursor_is_saved, "a commit of the cursor")
    agent.kill()


@pytest.mark.parametrize("is_replay", [False, True], ids=["backlog", "replay"])
def test_repeats_are_bounded_by_events_whatever_the_flush_interval(holdfast, http, is_replay):
    lines = numbered(0, 20000)
    spool = {"retain": "1d", "flush_interval": "1h"}
    tail_into(holdfast, lines, deaf_output(), spool=spool,
              **({"routes": [{"match": "**", "to": []}]} if is_replay else {}))
    holdfast.once("--timeout", "1s", expect=None)
    tail_into(holdfast, [], http.output(), spool=spool)
    if is_replay:
        command(holdfast, "replay", "--output", "out")
    for _ in range(3):
        kill_while_it_delivers(holdfast, http, 4000)
    http.respond = lambda request: Reply()
    command(holdfast, "run", "--drain")
    assert http.first_deliveries == lines
    assert len(http.events) < len(lines) + 3 * 1000
