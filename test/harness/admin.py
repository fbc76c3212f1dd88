"""Spools with something in them, for the commands that read and manage one."""
import io
import json
import tarfile
import urllib.error
import urllib.request

import zstandard

from harness.holdfast import append, json_lines
from harness.ports import free_port
from harness.receivers import Reply
from harness.waiting import wait_until


def log_input(holdfast, lines=(), name="app", **settings):
    """An input for <name>.log, to which the lines are added."""
    path = holdfast.folder / f"{name}.log"
    append(path, lines)
    return {"type": "filestream", "id": name, "paths": [path], **settings}


def dated_input(holdfast, times, name="app", **settings):
    """One event for each time, which is also its message."""
    lines = [json.dumps({"@timestamp": time, "message": time}) for time in times]
    return log_input(holdfast, lines, name, **settings,
                     parsers=[{"ndjson": {"target": "", "overwrite_keys": True}}])


def archive(holdfast, *inputs, **spool):
    """Reads the inputs into a spool that retains them."""
    holdfast.configure(spool={"retain": "30d", **spool}, inputs=inputs)
    holdfast.once()


def deaf_output(output_id="out", **settings):
    return {"type": "tcp", "id": output_id, "hosts": [f"127.0.0.1:{free_port()}"],
            "backoff": {"init": "20ms", "max": "100ms"}, **settings}


def refuse_poison(request):
    return Reply(400, b"no poison here") if b"poison" in request.body else Reply()


def command(holdfast, *arguments, **options):
    return holdfast.run(*arguments, "-c", holdfast.config, **options)


def wait_for_output(holdfast, output_id="out", **expected):
    """Returns the output's entry in the status once it has these values."""
    def matching():
        entry = holdfast.output_status(output_id)
        return expected.items() <= entry.items() and entry
    return wait_until(matching, lambda: f"{expected} in {holdfast.output_status(output_id)}")


def audit(holdfast, action):
    return [record for record in json_lines(command(holdfast, "audit", "--json").stdout)
            if record["action"] == action]


def acknowledge(holdfast, *flags):
    """What the agent has put on record fails `verify` until a person runs `repair`."""
    *faults, _, advice = command(holdfast, "verify", *flags, expect=1).stdout.splitlines()
    assert all(fault.startswith("not acknowledged") for fault in faults), faults
    assert "holdfast repair" in advice
    assert command(holdfast, "repair").stdout.count("Acknowledged, from") == len(faults)
    return command(holdfast, "verify", *flags).stdout


def get(address, path, method="GET"):
    """The status and text of one of the agent's monitoring pages."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(urllib.request.Request(f"http://{address}{path}", method=method),
                            timeout=30)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.read().decode()


def unpack(path):
    """The files of an exported archive, by name."""
    plain = zstandard.ZstdDecompressor().decompressobj().decompress(path.read_bytes())
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}
