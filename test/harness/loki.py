"""A stand-in for Loki 3.6 with one ingester. It follows pkg/distributor and pkg/ingester."""
import json
import threading
from datetime import datetime, timezone

from harness.receivers import HttpReceiver, Reply

HOUR_NS = 3600 * 10**9


def show_time(time_ns):
    return datetime.fromtimestamp(time_ns // 10**9, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def show_labels(labels):
    return "{%s}" % ", ".join(f"{name}={json.dumps(labels[name])}" for name in sorted(labels))


class Loki(HttpReceiver):
    """Set `is_limited` to a function that says whether a stream's labels are over its rate."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.respond = self.serve
        self.is_limited = lambda labels: False
        self.oldest_ns = 0
        self.longest_line = 256 * 1024
        self.entries = []  # labels, time, line, and perhaps metadata
        self._kept = set()
        self._newest_ns = {}
        self._lock = threading.Lock()

    def output(self, **settings):
        return super().output(type="loki", **settings)

    def serve(self, request):
        assert request.path == "/loki/api/v1/push"
        assert request.headers["Content-Type"] == "application/json"
        streams = json.loads(request.body)["streams"]
        if not streams:
            return Reply(422, b"error at least one valid stream is required for ingestion\n")
        faults, refusal = [], None
        with self._lock:
            for stream in streams:
                valid = self._validate(stream["stream"], stream["values"], faults)
                if valid:  # each stream's result replaces that of the one before
                    refusal = self._ingest(stream["stream"], valid)
        if faults and not refusal:
            prefix = "1 errors like: " if len(faults) > 1 else ""
            refusal = Reply(400, ("; ".join(prefix + fault for fault in faults) + "\n").encode())
        return refusal or Reply(204, keeps_events=False)

    def _validate(self, labels, entries, faults):
        name, valid = show_labels(labels), []
        for entry in entries:
            time_ns, length = int(entry[0]), len(entry[1].encode())
            if time_ns < self.oldest_ns:
                faults.append(f"entry for stream '{name}' has timestamp too old: "
                              f"{show_time(time_ns)}, oldest acceptable timestamp is: "
                              f"{show_time(self.oldest_ns)}")
            elif length > self.longest_line:
                faults.append(f"max entry size '{self.longest_line}' bytes exceeded for stream "
                              f"'{name}' while adding an entry with length '{length}' bytes")
            else:
                valid.append(entry)
        return valid

    def _ingest(self, labels, entries):
        name, is_limited, ignored = show_labels(labels), self.is_limited(labels), []
        for entry in entries:
            time_ns, newest_ns = int(entry[0]), self._newest_ns.get(name, 0)
            if is_limited:
                ignored.append((time_ns, "Per stream rate limit exceeded (limit: 3MB/sec) while "
                                f"attempting to ingest for stream '{name}'"))
            elif time_ns < newest_ns - HOUR_NS:
                ignored.append((time_ns, "entry too far behind, oldest acceptable timestamp is: "
                                + show_time(newest_ns - HOUR_NS)))
            elif (name, time_ns, entry[1]) not in self._kept:  # whatever its metadata
                self._kept.add((name, time_ns, entry[1]))
                self._newest_ns[name] = max(newest_ns, time_ns)
                self.entries.append((labels, *entry))
        if not ignored:
            return None
        text = "".join(f"entry with timestamp {show_time(time_ns)} ignored, reason: '{reason}',\n"
                       for time_ns, reason in ignored[:10])
        text += (f"user 'fake', total ignored: {len(ignored)} out of {len(entries)} "
                 f"for stream: {name}\n")
        return Reply(429 if is_limited else 400, text.encode())

    @property
    def messages(self):
        """Of lines that are JSON. A line of plain text has metadata, and is its own message."""
        return [line if metadata else json.loads(line)["message"]
                for _, _, line, *metadata in list(self.entries)]
