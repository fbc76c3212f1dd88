"""Changes by someone who knows the format and can work out a hash, but has no signing key."""
import hashlib
import re

import pytest

from harness.admin import archive, audit, command, log_input
from harness.blocks import EVENTS, RECORD, final_blocks
from harness.disks import noise, segments


def change(data, block, _):
    data[block.end - 100] ^= 1
    data[block.end - 32:block.end] = hashlib.sha256(data[block.start:block.end - 32]).digest()


def remove(data, block, _):
    data[block.start:block.end] = bytes(block.end - block.start)


def insert(data, block, _):
    data += data[block.start:block.end]


def reorder(data, block, following):
    data[block.start:following.end] = (data[following.start:following.end]
                                       + data[block.end:following.start]
                                       + data[block.start:block.end])


@pytest.fixture
def segment(holdfast):
    holdfast.run("keygen", "--sign", "sign.key")
    archive(holdfast, log_input(holdfast, noise(0, 3000)), max_size="4MiB", signing_key="sign.key")
    return segments(holdfast.spool)[0]


@pytest.mark.parametrize("tamper", [change, remove, insert, reorder])
def test_verify_names_a_range_that_holds_the_block(holdfast, segment, tamper):
    data = bytearray(segment.read_bytes())
    block, following, *_ = final_blocks(data, EVENTS)
    tamper(data, block, following)
    segment.write_bytes(data)
    report = command(holdfast, "verify", "--public-key", "sign.key.pub", expect=1).stdout
    assert any(int(first) <= block.first_seq and block.last_seq <= int(last)
               for first, last in re.findall(r"events (\d+) to (\d+)", report)), report


def test_export_does_not_vouch_for_a_changed_spool(holdfast, segment):
    data = bytearray(segment.read_bytes())
    change(data, next(final_blocks(data, EVENTS)), None)
    segment.write_bytes(data)
    failed = command(holdfast, "export", "--to-seq", 3000, "--out", "x.tar.zst", expect=1)
    assert "the chain breaks" in failed.stderr
    assert "damaged or changed" in holdfast.run("verify", "x.tar.zst", expect=1).stderr


@pytest.mark.parametrize("loss", ["record", "oldest segment", "newest segment"])
def test_audit_says_when_records_may_be_missing(holdfast, segment, loss):
    if loss == "record":
        [chain] = holdfast.spool.glob("*-holdfast-audit.blocks")
        data = bytearray(chain.read_bytes())
        remove(data, next(final_blocks(data, RECORD)), None)
        chain.write_bytes(data)
    else:
        segments(holdfast.spool)[0 if loss == "oldest segment" else -1].unlink()
    assert "records may be left out" in command(holdfast, "audit", expect=1).stderr
    command(holdfast, "repair")
    assert audit(holdfast, "repair")
