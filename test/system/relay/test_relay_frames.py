"""A large piece is compressed once on its way, whatever its sender or a processor does."""
import ctypes
import itertools
import random

import pytest
import zstandard

from harness.holdfast import messages
from harness.relay import (ANSWER, PIECE, REFUSAL, RawSender, Reader, piece, received, sized,
                           uplink, wait_for_lines)
from harness.waiting import wait_until

WRITER = b"0123456789"
DRAW = random.Random(1)
LINES = [f"secret={DRAW.randrange(10**9)} " + "padding " * 60 for _ in range(400)]
XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.argtypes, XXH3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64

# Holdfast makes no frame with a checksum for a spool, so this one can be told from its own.
compress = zstandard.ZstdCompressor(level=3, write_checksum=True).compress
MESSAGES = compress(sized("".join(LINES)))


def columns(first=1):
    """The plain bytes of a piece, cut where its frames should be."""
    plain = piece(LINES, first, WRITER)
    head = Reader(plain)
    head.number(), head.sized(), head.sized(), head.take(10)
    for _ in range(4):
        head.number()
    head.sized()
    return [plain[:-len(head.data)], *(sized(head.sized()) for _ in range(3))]


def checked(frames):
    body = b"".join(frames)
    return body + XXH3(body, len(body)).to_bytes(8, "little")[:4]


def offer(to, *bodies):
    with RawSender(to) as sender:
        sender.greet("dev")
        for body in bodies:
            sender.send(PIECE, body)
        return {sender.read() for _ in bodies}


def store(to, *pieces):
    assert offer(to, *map(checked, pieces)) == {(ANSWER, b"\0")}


def holds(node, frame):
    return any(frame in path.read_bytes() for path in node.spool.glob("*.seg"))


def send_until_kept(hub, centre):
    firsts = itertools.count(1, len(LINES))

    def has_arrived():
        """Shipments start small, and grow while there is a backlog."""
        store(hub, *(map(compress, columns(next(firsts))) for _ in range(10)))
        return holds(centre, MESSAGES)
    wait_until(has_arrived, "the frame at the centre")
    wait_for_lines(centre, "dev", LINES * (next(firsts) // len(LINES)))


def test_a_frame_goes_through_a_relay_as_it_came(fleet):
    centre = fleet.receiver(relays=["hub"])
    hub = fleet.receiver("hub", sections={"outputs": [uplink(centre, compression_level=1)]})
    centre.start()
    hub.start()
    send_until_kept(hub, centre)


@pytest.mark.parametrize("processor, change", [
    ({"uppercase": {"values": ["message"]}}, str.upper),
    ({"replace": {"fields": [{"field": "message", "pattern": "secret", "replacement": "hidden"}]}},
     lambda line: line.replace("secret", "hidden"))], ids=["uppercase", "replace"])
def test_a_change_that_keeps_all_lengths_is_stored(fleet, processor, change):
    centre = fleet.receiver(processors=[processor])
    centre.start()
    store(centre, map(compress, columns()))
    assert messages(received(centre)) == [*map(change, LINES)]


def test_a_repeated_or_changed_piece_does_not_keep_its_frame(fleet):
    redact = {"redact": {"patterns": ["secret=[0-9]+"], "replacement": "gone"}}
    centre = fleet.receiver(processors=[redact])
    centre.start()
    store(centre, map(compress, columns()), map(compress, columns(101)))
    assert messages(received(centre)) == ["gone " + "padding " * 60] * 500
    assert not holds(centre, MESSAGES)


def test_frames_are_kept_but_sealed_in_encrypted_spools(fleet):
    centre = fleet.receiver(relays=["hub"])
    hub = fleet.receiver("hub", {"signing_key": "sign.key", "encryption_keys": ["seal.key"]},
                         {"outputs": [uplink(centre, compression_level=1)]})
    hub.run("keygen", "--sign", "sign.key", "--encrypt", "seal.key")
    centre.start()
    agent = hub.start()
    send_until_kept(hub, centre)
    agent.kill()
    assert not holds(hub, MESSAGES[1000:1032])
    assert received(hub) == received(centre)
    hub.run("verify", "-c", hub.config)


def cut_elsewhere(parts):
    return [*map(compress, [parts[0], parts[1] + parts[2], parts[3][:1], parts[3][1:]])]


def padded(parts):
    """With blocks that hold nothing, until it is larger than its contents."""
    frame = compress(parts[3])
    start = zstandard.frame_header_size(frame)
    return [*map(compress, parts[:3]), frame[:start] + bytes(3 * len(parts[3])) + frame[start:]]


def with_a_long_size(parts):
    size, contents = parts[3][:3], parts[3][3:]
    return [*map(compress, [*parts[:3], size[:2] + bytes([size[2] | 0x80, 0]) + contents])]


@pytest.mark.parametrize("make", [cut_elsewhere, padded, with_a_long_size])
def test_odd_frames_are_read_but_not_kept(fleet, make):
    centre = fleet.receiver()
    centre.start()
    frames = make(columns())
    store(centre, frames)
    assert messages(received(centre)) == LINES
    assert not holds(centre, frames[-1])


def test_bad_frames_are_refused_with_the_reason(fleet):
    centre = fleet.receiver()
    centre.start()
    frames = [*map(compress, columns())]
    earlier = zstandard.ZstdCompressionDict(columns()[3], zstandard.DICT_TYPE_RAWCONTENT)
    dependent = zstandard.ZstdCompressor(dict_data=earlier).compress(columns()[3])
    for body, reason in [(b"".join(frames) + bytes(4), b"check does not match"),
                         (frames[0][:4], b"check does not match"),
                         (checked(frames[:3]), b"neither one zstd frame nor 4"),
                         (checked(frames * 2), b"neither one zstd frame nor 4"),
                         (checked([*frames[:3], dependent]), b"is damaged"),
                         (checked([compress(bytes(6 << 20))] * 4), b"holds more than")]:
        (kind, text), = offer(centre, body)
        assert kind == REFUSAL and reason in text
    assert received(centre) == []
