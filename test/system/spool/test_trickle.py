"""Ten lines a second, with the idle time skipped: what that costs in writes and in room."""
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness.admin import command, deaf_output, log_input, wait_for_output
from harness.blocks import EVENTS, PAGE, final_blocks
from harness.disks import segments
from harness.holdfast import ROOT, append, has_sanitizer, messages
from harness.waiting import wait_until


def sentences(count):
    draw = random.Random(1)
    words = [draw.randbytes(draw.randrange(2, 5)).hex() for _ in range(60)]
    return [" ".join(draw.choices(words, k=draw.randrange(10, 30))) for _ in range(count)]


@pytest.fixture
def trickle(holdfast):
    """Feeds the lines to an agent that is offline, and returns it once they are stored."""
    if has_sanitizer():
        pytest.skip("a sanitizer must be the first to see threads start")
    library, source, log = (holdfast.folder / name for name in ("skip.so", "source", "app.log"))
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library,
                    ROOT / "test/faults/fast_forward.c", "-lm"], check=True)

    def feed(lines, **spool):
        append(source, lines)
        holdfast.configure(spool={"flush_interval": "1s", **spool}, inputs=[log_input(holdfast)],
                           outputs=[deaf_output(backoff={})])
        agent = holdfast.start(env={"LD_PRELOAD": str(library), "FEED_FROM": str(source),
                                    "FEED_TO": str(log)})
        wait_until(lambda: log.stat().st_size == source.stat().st_size, "the last line", 200)
        wait_for_output(holdfast, waiting=len(lines))
        return agent
    return feed


def test_a_commit_writes_under_three_pages_beside_the_meta_page(holdfast, trickle):
    lines = sentences(2500)
    agent = trickle(lines)
    written = int(re.search(r"wchar: (\d+)", Path(f"/proc/{agent.process.pid}/io").read_text())[1])
    agent.kill()
    [data] = [segment.read_bytes() for segment in segments(holdfast.spool)]
    commits = max(struct.unpack("<I", found)[0]
                  for found in re.findall(b"\xb7HFB.{20}(.{4})", data, re.S))
    assert (written - sum(map(len, lines))) / commits < 3.2 * PAGE
    assert messages(holdfast.stored()) == lines


def test_it_is_kept_in_less_room_than_a_flood(holdfast, trickle):
    lines = sentences(16_000)
    holdfast.run("keygen", "--sign", "sign.key")
    trickle(lines, retain="88m", signing_key="sign.key").kill()  # an eighth to a segment
    assert messages(holdfast.stored()) == lines
    assert "OK" in command(holdfast, "verify", "--public-key", "sign.key.pub").stdout
    [copy] = holdfast.spool.glob("*-default.blocks")
    count = max(block.last_seq for block in final_blocks(copy.read_bytes(), EVENTS))

    flood = holdfast.folder / "flood"
    holdfast.configure(spool={"path": flood, "retain": "1d", "flush_interval": "1h"},
                       inputs=[log_input(holdfast, lines[:count], name="flood")])
    holdfast.once()
    flood_size = sum(block.end - block.start for segment in segments(flood)
                     for block in final_blocks(segment.read_bytes(), EVENTS))
    assert copy.stat().st_size < 0.9 * flood_size
