"""A stand-in for a lone Kafka 4 broker whose topics have one partition. Unlike librdkafka's mock,
it drops an idempotent producer's repeats and judges timestamps. It reads gzip or no compression."""
import collections
import gzip
import io
import itertools
import json
import socketserver
import struct
import threading
import time
from dataclasses import dataclass

from harness.receivers import Receiver

PRODUCE, FETCH, METADATA, API_VERSIONS, INIT_PRODUCER_ID = 0, 1, 3, 18, 22
NEWEST_VERSIONS = {PRODUCE: 3, FETCH: 4, METADATA: 2, API_VERSIONS: 0, INIT_PRODUCER_ID: 0}
UNKNOWN_TOPIC, MESSAGE_TOO_LARGE, NOT_ENOUGH_REPLICAS, INVALID_TIMESTAMP = 3, 10, 19, 32
UNSUPPORTED_VERSION, OUT_OF_ORDER_SEQUENCE, INVALID_RECORD = 35, 45, 87
HOUR_MS = 3600 * 1000
RETENTION_MS = 7 * 24 * HOUR_MS
REMEMBERED_BATCHES = 5


@dataclass
class Record:
    topic: str
    time_ms: int
    value: bytes


class _Reader(io.BytesIO):
    def take(self, layout):
        return struct.unpack(">" + layout, self.read(struct.calcsize(">" + layout)))

    def count(self):
        return self.take("i")[0]

    def text(self):
        return self.read(max(self.take("h")[0], 0)).decode()

    def varint(self):
        number = 0
        for shift in itertools.count(0, 7):
            [byte] = self.read(1)
            number |= (byte & 0x7f) << shift
            if byte < 0x80:
                return (number >> 1) ^ -(number & 1)


def _text(text):
    return struct.pack(">h", len(text)) + text.encode()


def _array(items):
    return struct.pack(">i", len(items)) + b"".join(items)


def _read_batch(topic, data):
    """The producer with its epoch, the first sequence number, and the records."""
    batch = _Reader(data)
    attributes, first_ms, producer, epoch, sequence, count = batch.take("21xh4xq8xqhii")
    body = _Reader(gzip.decompress(batch.read()) if attributes & 7 else batch.read())
    records = []
    for _ in range(count):
        record = _Reader(body.read(body.varint())[1:])
        time_ms, _, key_length = first_ms + record.varint(), record.varint(), record.varint()
        record.read(max(key_length, 0))
        records.append(Record(topic, time_ms, record.read(record.varint())))
    return (producer, epoch), sequence, records


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        broker = self.server.receiver
        while len(head := self.rfile.read(4)) == 4:
            size = int.from_bytes(head, "big")
            request = _Reader(self.rfile.read(size))
            if len(request.getvalue()) < size:
                return
            key, version, number = request.take("hhi")
            request.text()
            reply = broker.answer(key, version, request)
            fate = broker.reply_fate() if key == PRODUCE else "sent"
            if fate == "silence":
                self.rfile.read()
            if fate != "sent":
                return
            self.wfile.write(struct.pack(">ii", len(reply) + 4, number) + reply)


class Kafka(Receiver):
    """Set `refusal` to a function from a batch's Records to an error code, or 0.
    Set `reply_fate` to a function that says what follows the storing of a request:
    "sent", "hangup" or "silence"."""
    handler = _Handler

    def __init__(self, tls=None):
        super().__init__(tls)
        self.refusal = lambda records: 0
        self.reply_fate = lambda: "sent"
        self.clock_error_ms = 0
        self.missing_topics = set()
        self.records = []
        self._producer_ids = itertools.count(1)
        self._batches = collections.defaultdict(list)  # the sequence numbers of each, as a range
        self._lock = threading.Lock()

    def output(self, **settings):
        return {"type": "kafka", "id": "out", "hosts": [self.address], "topic": "logs",
                "backoff": {"init": "20ms", "max": "100ms"}, **settings}

    def answer(self, key, version, request):
        if key == API_VERSIONS:
            return struct.pack(">h", UNSUPPORTED_VERSION if version else 0) + _array(
                [struct.pack(">hhh", api, 0, newest) for api, newest in NEWEST_VERSIONS.items()])
        if key == INIT_PRODUCER_ID:
            return struct.pack(">ihqh", 0, 0, next(self._producer_ids), 0)
        if key == METADATA:
            return self._describe([request.text() for _ in range(request.count())])
        request.text()
        request.take("hi")
        return _array([self._produce(request) for _ in range(request.count())]) + bytes(4)

    def _describe(self, topics):
        node = struct.pack(">i", 1)
        partition = struct.pack(">hi", 0, 0) + node + _array([node]) * 2
        return (_array([node + _text("127.0.0.1") + struct.pack(">ih", self.port, -1)])
                + _text("stand-in") + node
                + _array([struct.pack(">h", UNKNOWN_TOPIC * (name in self.missing_topics))
                          + _text(name) + b"\0"
                          + _array([partition] * (name not in self.missing_topics))
                          for name in topics]))

    def _produce(self, request):
        topic = request.text()
        assert request.take("ii") == (1, 0)
        with self._lock:
            error = self._append(topic, *_read_batch(topic, request.read(request.count())))
        return _text(topic) + _array([struct.pack(">ihqq", 0, error, 0, -1)])

    def _append(self, topic, producer, sequence, records):
        now_ms = time.time() * 1000 + self.clock_error_ms
        if any(record.time_ms > now_ms + HOUR_MS for record in records):
            return INVALID_TIMESTAMP
        if error := self.refusal(records):
            return error
        if sequence >= 0:
            batches, numbers = self._batches[topic, producer], (sequence, sequence + len(records))
            if numbers in batches[-REMEMBERED_BATCHES:]:
                return 0
            if sequence != (batches[-1][1] if batches else 0):
                return OUT_OF_ORDER_SEQUENCE
            batches.append(numbers)
        # A broker expires whole segments, by their newest record. Here each is its own.
        kept = [record for record in records if record.time_ms > now_ms - RETENTION_MS]
        self.records += kept
        self.events += [json.loads(record.value) for record in kept]
        return 0
