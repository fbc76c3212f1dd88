"""What becomes of the events that were read just before a stop."""
import json
import subprocess

import pytest

from harness.holdfast import append, numbered
from harness.waiting import wait_until


@pytest.mark.parametrize("kind", ["http", "tcp"])
def test_a_healthy_output_gets_them_once(holdfast, request, kind):
    receiver = request.getfixturevalue(kind)
    log = holdfast.folder / "app.log"
    holdfast.configure(spool={"flush_interval": "1h"}, shutdown_timeout="1m",
                       inputs=[{"type": "filestream", "id": "app", "paths": [log]}],
                       outputs=[receiver.output()])
    append(log, numbered(0, 10))
    agent = holdfast.start()
    wait_until(lambda: holdfast.status()["inputs"][0]["read"] == 10, "the lines to be read")
    agent.stop()
    receiver.wait_for(10)
    assert holdfast.output_status("out")["waiting"] == 0
    holdfast.once()
    assert receiver.messages == numbered(0, 10)


def test_ship_counts_them_as_waiting_if_the_output_is_down(holdfast, http):
    def read():
        result = holdfast.run("status", "--spool", holdfast.spool, "--json", expect=None)
        return result.returncode == 0 and [
            entry["read"] for entry in json.loads(result.stdout)["inputs"]]

    http.stop()
    ship = holdfast.spawn("ship", "--to", http.url, "--spool", holdfast.spool,
                          stdin=subprocess.PIPE)
    with ship.process.stdin as pipe:
        pipe.write(b"whole\nunterminated")
        pipe.flush()
        wait_until(lambda: read() == [1], "the first line to be read")
        ship.stop(expect=75)
    assert "2 read, 0 delivered, 2 waiting" in ship.log
