"""Asks the real binary for every name that users' configurations and scripts can depend on."""
import json
import re

import yaml

from harness.admin import (command, deaf_output, get, log_input, refuse_poison, unpack,
                           wait_for_output)
from harness.holdfast import ROOT, Holdfast, json_lines
from harness.ports import free_port
from harness.relay import GAP, Fleet, RawSender, devices, sized
from harness.runtimes import DockerContainer, containers_input
from harness.tailing import Tailing
from harness.waiting import wait_until

LIST = ROOT / "test/surface.txt"


def listed():
    return {line for line in LIST.read_text().splitlines() if not line.startswith("#")}


def _paths(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield prefix + key
            yield from _paths(member, f"{prefix}{key}.")


def _fields(document, value):
    return {f"json {document} {path}" for path in _paths(value)}


def _described(holdfast):
    topics = json.loads(holdfast.run("help", "--json").stdout)
    yield from _fields("help", topics)
    for topic in topics:
        name = f"{topic['kind']} {topic['name']}"
        dashes = "--" if topic["kind"] == "command" else ""
        yield name
        yield from (f"{name} {scheme}://" for scheme in topic.get("schemes", []))
        yield from (f"{name} {action}"
                    for action in re.findall(r"(?:^|\| )([a-z]+) ", topic.get("usage", "")))
        for setting in topic["settings"]:
            key = f"{name} {dashes}{setting['name']}"
            yield key
            yield from (f"{key}={choice}" for choice in setting["choices"])
    for module in re.findall(r"^  (\w+) ", holdfast.run("help", "modules").stdout, re.M):
        definition = yaml.safe_load(holdfast.run("help", module).stdout)
        for name, fileset in definition["filesets"].items():
            yield from (f"module {module} {name}.var.{key}" for key in fileset["var"])


def _start_busy_agent(holdfast, http, address):
    """Each list in its status has an item."""
    http.respond = refuse_poison
    DockerContainer(holdfast.folder, "web").write(["contained"])
    (holdfast.folder / "journal").mkdir()
    holdfast.run("keygen", "--sign", "sign.key")
    holdfast.configure(
        spool={"retain": "3650d", "signing_key": "sign.key"}, monitoring={"host": address},
        logging={"format": "json"},
        inputs=[log_input(holdfast, ["one", "poison", "two"], index="logs"),
                containers_input(holdfast.folder, kubernetes={
                    "api_server": f"http://127.0.0.1:{free_port()}", "token_file": "absent"}),
                {"type": "journald", "paths": [holdfast.folder / "journal"]},
                {"type": "redis", "hosts": [f"127.0.0.1:{free_port()}"]},
                *({"type": name, "host": f"127.0.0.1:{free_port()}"}
                  for name in ("tcp", "udp", "http", "holdfast"))],
        uplinks={"cell": {"bandwidth": "1MB/s", "budget": "1GB/day",
                          "reserve": {"default": "1MB"}}},
        outputs=[http.output(uplink="cell"), deaf_output("down")])
    agent = holdfast.start()
    wait_for_output(holdfast, delivered=3, dead_letters=1)
    command(holdfast, "cursor", "set", "down", 2)
    command(holdfast, "replay", "--output", "down", "--since", "1d", "--until", "2200-01-01",
            "--arrival-time", "--from-seq", 1, "--to-seq", 9, "--tag", "**", "--grep", ".",
            "--where", "a != 1")
    command(holdfast, "hold", "add", "--reason", "a case")
    command(holdfast, "pause", "down", "--until", "1h")
    command(holdfast, "resume", "down", "--class", "default")
    return agent


def _served(holdfast, address):
    for page in re.findall(r"/\w*", get(address, "/none")[1]):
        assert get(address, page)[0] == 200
        yield f"page {page}"
    metrics = get(address, "/metrics")[1]
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", metrics, re.M):
        yield f"metric {name} {kind}"
    for label in re.findall(r"{(\w+)=", metrics):
        yield f"label {label}"
    yield from _fields("status", wait_until(
        lambda: (status := holdfast.status())["spool"]["head"] and status, "a signed head"))


def _printed(holdfast):
    def lines(*arguments, **options):
        return json_lines(command(holdfast, *arguments, **options).stdout)

    yield from _fields("event", lines("cat", "--tag", "app"))
    yield from _fields("event", lines("cat", "--dead"))
    yield from _fields("try", lines("try", "--json", "--input", "app", stdin="hi\n"))
    yield from _fields("cursor", lines("cursor", "list", "--json"))
    yield from _fields("hold", lines("hold", "list", "--json"))
    for record in lines("audit", "--json"):
        yield from _fields(f"audit {record['action']}", record)
    command(holdfast, "export", "--out", "all.tar.zst")
    files = unpack(holdfast.folder / "all.tar.zst")
    yield from (f"archive {name}" for name in files)
    yield from _fields("manifest", json.loads(files["holdfast-export/manifest.json"]))


def _of_a_gap_in_a_file(holdfast):
    logs = Tailing(holdfast)
    agent = holdfast.start()
    logs.live.write_text("whole\nhalf")
    logs.wait_for(["whole"])
    agent.stop()
    logs.live.unlink()
    holdfast.once()
    yield from _fields("status", {"gaps": holdfast.status()["gaps"]})
    yield from _fields("audit gap", [
        record for record in json_lines(command(holdfast, "audit", "--json").stdout)
        if record["action"] == "gap"])


def _of_a_fleet(fleet):
    centre = fleet.receiver()
    centre.start()
    with RawSender(centre) as sender:
        sender.greet("dev")
        sender.report()
        sender.send(GAP, b"\0" + sized("default") + b"\1\1")
        sender.read()
    command(centre, "fetch", "dev", "--since", "1h")
    yield from _fields("fetch", json_lines(command(centre, "fetch", "--list", "--json").stdout))
    yield from _fields("devices", devices(centre)["dev"])


def offered(holdfast, http):
    address = f"127.0.0.1:{free_port()}"
    agent = _start_busy_agent(holdfast, http, address)
    names = {*_described(holdfast), *_served(holdfast, address)}
    agent.stop()
    (holdfast.folder / "gap").mkdir()
    with Holdfast(holdfast.folder / "gap") as other:
        names.update(_of_a_gap_in_a_file(other))
    with Fleet(holdfast.folder) as fleet:
        names.update(_of_a_fleet(fleet))
    return {*names, *_printed(holdfast), *_fields("log", json_lines(agent.log))}
