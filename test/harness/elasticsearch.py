"""A stand-in for Elasticsearch 9.2, as far as the output uses it."""
import json
from fnmatch import fnmatch
from urllib.parse import parse_qs, urlsplit

from harness.holdfast import json_lines, messages
from harness.receivers import HttpReceiver, Reply


def answer(document, status=200):
    return Reply(status, json.dumps(document, separators=(",", ":")).encode(), keeps_events=False)


def failure(status, kind, reason="because"):
    return {"status": status, "error": {"type": kind, "reason": reason}}


class Elasticsearch(HttpReceiver):
    """`faults` gives the results that a message meets before it is stored. Set `refusal` to a
    function from a document to the failure that it meets every time, or None.
    A data stream named logs-*-* has a failure store."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.respond = self.serve
        self.faults = {}
        self.refusal = lambda document: None
        self.attempts = []
        self.documents = {}
        self.failure_store = []
        self.templates = {}

    def output(self, **settings):
        return super().output(type="elasticsearch", **settings)

    def create(self, action, document):
        self.attempts.append(document["message"])
        waiting = self.faults.get(document["message"])
        fault = waiting.pop(0) if waiting else self.refusal(document)
        if fault is None and action["_id"] in self.documents:
            fault = failure(409, "version_conflict_engine_exception")
        if fault is None:
            self.documents[action["_id"]] = {**document, **action}
            return {"result": "created", "status": 201}
        if fnmatch(action["_index"], "logs-*-*") and fault.get("status") not in (409, 429):
            self.failure_store.append(document)
            return {"result": "created", "failure_store": "used", "status": 201}
        return fault

    def bulk(self, body, query):
        assert body.endswith(b"\n")
        wanted = parse_qs(query).get("filter_path", ["*"])[0].split(",")
        lines = json_lines(body)
        results = [self.create(action["create"], document)
                   for action, document in zip(lines[::2], lines[1::2])]
        return answer({"items": [
            {"create": {key: value for key, value in result.items()
                        if any(fnmatch(f"items.create.{key}", path) for path in wanted)}}
            for result in results]})

    def serve(self, request):
        _, _, path, query, _ = urlsplit(request.path)
        if path.endswith("/_bulk"):
            return self.bulk(request.body, query)
        if request.method == "PUT":
            self.templates[path] = json.loads(request.body)
            return answer({"acknowledged": True})
        if path == "/":
            return answer({"version": {"number": "9.2.0"}})
        return answer({"index_templates": [{}]}) if path in self.templates else answer({}, 404)

    def each(self, key):
        return {document["message"]: document.get(key) for document in self.documents.values()}

    @property
    def messages(self):
        return messages(list(self.documents.values()))
