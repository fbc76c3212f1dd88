"""Every command, mixed by a seed with reloads, kills, full spools and wrong clocks on a device and
a relay. In the end each line is in the bucket once, or is a recorded loss that a step explains."""
import collections
import json
import os
import random
import re
import subprocess
import time

import pytest

from harness.chain import AMPLE_BUDGET, LOGS, SMALL_PIECE, Chain, brief, lines_in
from harness.classes import by_name
from harness.holdfast import append, json_lines
from harness.proxy import Fault
from harness.s3_server import HangUp, Refusal
from harness.waiting import wait_until

TORTURE = bool(os.environ.get("TORTURE"))
SEEDS = range(int(os.environ.get("SEEDS", 20 if TORTURE else 1)))
ROUNDS = 3 if TORTURE else 1
DAY = 86400
BRIEFLY = ("--timeout", "200ms")
DONE_OR_WAITING = (0, 75)

EXCUSED = {
    "help": "prints text",
    "convert": "turns one file into another",
    "try": "runs the pipeline without a spool",
    "setup": "speaks only to Elasticsearch",
}

STEPS = []


def step(function):
    STEPS.append(function)
    return function


# What happens to the machines and the links


@step
def kill(chain, node, chance):
    node.end("kill")


@step
def stop(chain, node, chance):
    node.end("stop")


def some_time(chance):
    return chance.choice([chance.randrange(DAY), time.time(), time.time(), time.time() - 400 * DAY,
                          time.time() + 25 * DAY, time.time() + 7305 * DAY])


@step
def reboot(chain, node, chance):
    node.end("kill")
    node.machine.boot(some_time(chance))
    node.start()


@step
def set_the_clock(chain, node, chance):
    node.machine.set_clock(some_time(chance))


@step
def let_time_pass(chain, node, chance):
    node.machine.skip(chance.choice([60, 3600, 11 * DAY, 40 * DAY]))


@step
def break_the_link(chain, node, chance):
    draw = random.Random(chance.random())
    chain.link.plan = lambda: Fault(reset_after=draw.choice([0, 100, 3000, 100_000]))
    chain.link.stop()
    chain.link.start()


@step
def break_the_bucket(chain, node, chance):
    draw = random.Random(chance.random())

    def fail(request):
        if draw.random() < 0.3:
            raise draw.choice([HangUp(), Refusal(503, "SlowDown", "Reduce your request rate.")])
    chain.s3.before = chain.s3.after = fail


@step
def mend(chain, *_):
    chain.link.plan = Fault
    chain.link.stop()
    chain.link.start()
    chain.s3.before = chain.s3.after = lambda request: None
    chain.device.budget = AMPLE_BUDGET
    chain.device.reconfigure()
    for node in chain.nodes:
        node.machine.set_clock(time.time())
        node.command("resume")
        for hold in node.documents("hold", "list", "--json"):
            node.command("hold", "release", hold["id"])
        node.start()


@step
def fill_the_spools(chain, node, chance):
    """The device fills up too if it is the relay that sends nothing."""
    node.command("pause")
    chain.write("debug", 100, 20_000)
    chain.write("default", 500 if node is chain.device else 900, 20_000)
    chain.device.start()
    wait_until(lambda: chain.device.status()["spool"]["full"], "a full spool")


@step
def write_too_much_for_the_relay(chain, node, chance):
    chain.write(chance.choice(["default", "debug"]), 1, 3 * SMALL_PIECE)


# Changes of the configuration


@step
def reload(chain, node, chance):
    before, node.quota = node.quota, chance.choice(["7MiB", "8MiB", "9MiB"])
    if node.quota < before:
        node.has_shrunk = True
        node.end("stop")
    chain.relay.piece_limit = chance.choice([SMALL_PIECE, 1 << 20])
    for each in chain.nodes:
        each.reconfigure()
    node.command("check", "--connect", expect=(0, 1))


@step
def lower_the_budget(chain, _, chance):
    chain.device.budget = chance.choice(["100KB/day", "5MB/day", "5MB/month"])
    chain.device.reconfigure()


@step
def reload_a_mistake(chain, node, chance):
    node.start()
    append(node.holdfast.config, ["mistake: true"])
    node.command("check", expect=(2,))
    node.agent.reload("mistake")
    node.configure()


@step
def add_an_encryption_key(chain, node, chance):
    node.add_key("--encrypt", node.encryption_keys)
    node.reconfigure()


@step
def change_the_signing_key(chain, node, chance):
    """A kill before the new key has signed would be on record as a fault."""
    def signer():
        return node.status()["spool"].get("head", {}).get("key")

    node.start()
    old = wait_until(signer, "a head")
    node.add_key("--sign", node.signing_keys)
    node.reconfigure()
    wait_until(lambda: signer() != old, "a head with the new key")


@step
def rename_the_output(chain, node, chance):
    old, node.output_id = node.output_id, node.output_id + "x"
    node.reconfigure()
    node.command("cursor", "move", old, node.output_id)


@step
def shorten_the_retention(chain, node, chance):
    node.retain = f"{int(node.retain[:-1]) - 3}d"
    node.reconfigure()
    node.start()
    node.command("retention", "--class", "alarm", "--confirm", node.retain)


@step
def take_over_a_file(chain, _, chance):
    device, name = chain.device, f"old-{len(chain.device.more_inputs)}"
    log, positions = (device.holdfast.folder / f"{name}.{suffix}" for suffix in ("log", "pos"))
    append(log, [f"{name} was sent by Fluentd"])
    append(positions, [f"{log}\t{log.stat().st_size:016x}\t{log.stat().st_ino:016x}"])
    append(log, chain.new_lines("taken-over", 3))
    device.more_inputs.append({"type": "filestream", "id": name, "paths": [log], "class": "manual"})
    device.configure()
    if device.agent:
        device.command("import-registry", positions, expect=(1,))
    device.end(chance.choice(["stop", "kill"]))
    device.command("import-registry", positions)


# Commands that bring events


@step
def emit(chain, node, chance):
    lines = chain.new_lines("emitted", chance.choice([1, 50]))
    result = node.command("emit", "--class", "manual", *BRIEFLY, stdin="\n".join(lines) + "\n",
                          expect=(0, 69, 75) if node.agent else (69,))
    if result.returncode:
        chain.unconfirmed.update(lines)
    elif chance.random() < 0.5:
        node.end("kill")


def ship_all(chain, *flags):
    chain.commands.add("ship")
    return chain.device.holdfast.run("ship", "shipped.txt", "--to",
                                     f"holdfast://{chain.link.address}", *flags, expect=None)


@step
def ship(chain, node, chance):
    append(chain.device.holdfast.folder / "shipped.txt", chain.new_lines("shipped", 20))
    result = ship_all(chain, *BRIEFLY)
    assert result.returncode in (DONE_OR_WAITING if chain.relay.agent else (75,)), result.stderr


def export(node, *selection):
    path = node.holdfast.folder / "export.tar.zst"
    path.unlink(missing_ok=True)
    result = node.command("export", "--decrypt", "--out", path, *node.public_keys, *selection,
                          expect=(0, 1))
    if result.returncode:
        assert "before they could be read" in result.stderr and node.agent, result.stderr
        return None
    node.holdfast.run("verify", *node.public_keys, path)
    return path


@step
def carry_the_backlog(chain, _, chance):
    """What an import has confirmed, the device may skip, and yet none of it may be missing."""
    device, name = chain.device, chance.choice(["alarm", "default"])
    end = device.ends()[name]
    if path := export(device, "--pending", device.output_id):
        result = chain.relay.command("import", path, *device.public_keys, *BRIEFLY,
                                     expect=(0, 1, 75))
        assert result.returncode != 1 or re.search("large|not be compared", result.stderr), (
            result.stderr)
        if result.returncode == 0:
            set_cursor(device, name, end)


@step
def fetch(chain, _, chance):
    known = chain.relay.documents("devices", "--json")
    is_known = any(device["id"] == "pump" for device in known)
    chain.relay.command("fetch", "pump", "--class", chance.choice(["trace", "trace", "alarm"]),
                        "--grep", f"^\\w+ \\d*{chance.randrange(10)} ",
                        expect=(0,) if is_known else (0, 1))
    if is_known and chance.random() < 0.3:
        chain.relay.command("devices", "pump", "--forget")


# Commands that change what is sent or kept


@step
def pause(chain, node, chance):
    node.command("pause", *chance.choice([[], ["--class", chance.choice(LOGS)], ["--until", "1h"]]))


@step
def resume(chain, node, chance):
    node.command("resume", *chance.choice([[], ["--class", "alarm"]]))


def assert_sent(chain, node, ends):
    for name, place in by_name(node.output()).items():
        assert place["cursor"] >= ends[name] or not place["waiting"], (name, place, ends)


def losses(node):
    output = node.output()
    return output["dead"] + output["gap"]


@step
def flush(chain, node, chance):
    ends, lost = node.ends(), losses(node)
    code = node.command("flush", *BRIEFLY, expect=(0, 1, 75)).returncode
    assert code != 1 or losses(node) > lost
    if code == 0:
        assert_sent(chain, node, ends)


@step
def run_by_hand(chain, node, chance):
    node.end(chance.choice(["stop", "kill"]))
    how, lost = chance.choice(["--once", "--drain"]), losses(node)
    code = node.command("run", how, *BRIEFLY, expect=(0, 1, 75)).returncode
    assert (code == 1) == (losses(node) > lost) or code == 75
    if code == 0:
        assert node.output()["waiting"] == 0
        if (node, how) == (chain.device, "--once"):
            assert has_read_all(chain)


@step
def replay(chain, node, chance):
    selection = chance.choice([[], ["--class", "alarm"], ["--since", "1d"], ["--grep", "7 "]])
    said = node.command("replay", "--output", node.output_id, *selection).stdout
    if chance.random() < 0.3:
        node.command("replay", "--cancel", said.split()[1], expect=(0, 1))


@step
def replay_or_purge_dead_letters(chain, _, chance):
    device = chain.device
    words = [["replay", "--output", device.output_id], ["purge"]]
    for each in chance.sample(words, 2):
        said = device.command(*each, "--dead").stdout
        chain.purged += sum(map(int, re.findall(r"Removed (\d+)", said)))


def set_cursor(node, name, number):
    """It is refused if the agent has gone on meanwhile, and deleted that event."""
    node.skipped_to[name] = max(node.skipped_to[name], number)
    node.command("cursor", "set", node.output_id, number, "--class", name,
                 expect=(0, 1) if node.agent else (0,))


@step
def skip_events(chain, node, chance):
    name = chance.choice(["alarm", "default", "debug"])
    end = node.ends()[name]
    node.note_skipping(name)
    set_cursor(node, name, end)


@step
def drop_a_backlog(chain, node, chance):
    name = chance.choice(["alarm", "default", "debug"])
    node.end(chance.choice(["stop", "kill"]))
    node.skipped_to[name] = node.ends()[name]
    node.note_skipping(name)
    node.command("cursor", "drop", node.output_id, "--class", name)


@step
def rewind(chain, node, chance):
    node.command("cursor", "set", node.output_id, "start")
    node.command("cursor", "list")


@step
def hold(chain, node, chance):
    node.command("hold", "add", "--reason", "a case", *chance.choice(
        [[], ["--class", chance.choice(LOGS)], ["--since", "1h"], ["--tag", "debug"]]))


@step
def confirm_the_clock(chain, node, chance):
    is_set = node.machine.now() > 55 * 365 * DAY
    node.command("retention", "--confirm-clock", expect=(0,) if is_set else (1,))


# Commands that look, and commands that are cut short


@step
def inspect(chain, node, chance):
    node.command("status")
    numbers = [record["number"] for record in node.documents("audit", "--json")
               if record["action"] != "sign"]
    assert numbers == sorted(set(numbers))
    export(node, "--class", "alarm")


@step
def verify(chain, node, chance):
    node.command("verify", "--strict", *node.public_keys)
    assert "Nothing needed repair" in node.command("repair").stdout


@step
def interrupt_a_command(chain, node, chance):
    words = chance.choice([["repair"], ["hold", "add", "--reason", "cut short"], ["pause"],
                           ["replay", "--output", node.output_id], ["flush", *BRIEFLY]])
    running = node.holdfast.spawn(*words, "-c", node.holdfast.config, stdout=subprocess.DEVNULL)
    time.sleep(chance.uniform(0, 0.05))  # the moment of the blow
    if node.agent:
        node.end("kill")
    else:
        running.process.kill()
    assert running.process.wait(60) in (0, 1, 75, -9), running.log


def has_read_all(chain):
    ends = chain.device.ends()
    return all(ends[log] > len(chain.written[log]) for log in LOGS)


def is_idle(node):
    output = node.output()
    return output["waiting"] == 0 and not output["replays"]


def settle(chain):
    device, relay = chain.device, chain.relay

    def wait(condition):
        wait_until(condition, lambda: json.dumps([node.status() for node in chain.nodes]), 90)

    def has_fetched():
        return all(entry["state"] in ("done", "partial", "dropped")
                   for entry in json_lines(relay.holdfast.run(
                       "fetch", "--list", "--json", "-c", relay.holdfast.config).stdout))

    mend(chain)
    for log in LOGS:
        chain.write(log, 1)
    wait(lambda: has_read_all(chain) and is_idle(device))
    assert ship_all(chain).returncode == 0
    relay.command("fetch", "pump", "--class", "trace")
    wait(has_fetched)
    for node in device, relay:
        node.end("stop")
        assert node.command("run", "--once", expect=(0, 1))
        assert is_idle(node)


def verify_everything(chain, found):
    device, relay, bucket = chain.device, chain.relay, chain.s3.bucket
    heads = device.holdfast.folder / "head.json"
    heads.write_text(relay.command("devices", "pump", "--json").stdout)
    device.command("verify", "--strict", *device.public_keys, "--head", heads)
    relay.command("verify", "--strict", *relay.public_keys)
    has_gaps = relay.status()["spool"]["gap_count"] > 0
    verdict = relay.holdfast.run("verify", "--strict", *relay.public_keys, bucket.url,
                                 env=bucket.env, expect=int(has_gaps))
    assert "The archive is intact" in verdict.stdout
    chain.commands.add("cat")
    read_back = relay.holdfast.run("cat", "--archive", bucket.url, env=bucket.env, expect=None)
    differing = collections.Counter(lines_in(json_lines(read_back.stdout))).items() ^ found.items()
    assert not differing, brief([line for line, _ in differing])


@pytest.mark.torture
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", SEEDS)
def test_each_line_is_in_the_bucket_once_or_its_loss_is_explained(fleet, seed):
    chance = random.Random(seed)
    chain = Chain(fleet, chance)
    for node in chain.nodes:
        node.command("run", "--once", *BRIEFLY, expect=DONE_OR_WAITING)  # stores the classes
        node.start()
    for action in chance.sample(STEPS * ROUNDS + [mend] * ROUNDS, (len(STEPS) + 1) * ROUNDS):
        for log in chance.sample(LOGS, 2):
            chain.write(log, chance.choice([1, 3, 40]))
        for node in chain.nodes:
            if chance.random() < 0.4:
                node.start()
        node = chance.choice(chain.nodes)
        print(action.__name__, node.name, "running:", [each.name for each in chain.nodes
                                                       if each.agent])
        action(chain, node, chance)
    settle(chain)
    verify_everything(chain, chain.check())

    topics = json.loads(chain.device.holdfast.run("help", "--json").stdout)
    commands = {topic["name"] for topic in topics if topic["kind"] == "command"}
    assert commands - chain.commands == EXCUSED.keys()
