"""A bucket as its owner uses it, on any S3 server on loopback. It shares no code with Holdfast."""
import base64
import contextlib
import hashlib
import hmac
import http.client
import json
import time
import xml.etree.ElementTree as ElementTree
from urllib.parse import quote

import zstandard

from harness.holdfast import json_lines

ACCESS_KEY = "AKIDEXAMPLE0001"
SECRET_KEY = "wJalr/Example+Secret/Key0001"
REGION = "eu-west-1"


def canonical_query(query):
    return "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))


def signature(secret, region, method, path, query, headers):
    """Signature Version 4. `headers` are the signed ones, by their names in lower case."""
    names = sorted(headers)
    request = "\n".join([method, quote(path), canonical_query(query),
                         *(f"{name}:{headers[name]}" for name in names), "", ";".join(names),
                         headers["x-amz-content-sha256"]])
    scope = [headers["x-amz-date"][:8], region, "s3", "aws4_request"]
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], "/".join(scope),
                      hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{secret}".encode()
    for part in (*scope, text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def content_md5(body):
    return base64.b64encode(hashlib.md5(body).digest()).decode()


def decompress(body):
    return zstandard.ZstdDecompressor().decompressobj().decompress(body)


class Bucket:
    def __init__(self, address, name):
        self.address = address
        self.name = name
        self.url = f"s3://{name}/site"
        self.env = {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_REGION": REGION,
                    "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}

    def output(self, **settings):
        output = {"type": "s3", "id": "out", "url": self.url, "region": REGION,
                  "endpoint": f"http://{self.address}", "access_key_id": ACCESS_KEY,
                  "secret_access_key": SECRET_KEY, "batch.max_wait": "0s",
                  "backoff": {"init": "20ms", "max": "100ms"}, **settings}
        return {name: value for name, value in output.items() if value is not None}

    def ask(self, method, key="", query=None, body=b"", headers=None):
        """The status, body and headers of the reply."""
        path = f"/{self.name}/{key}" if key else f"/{self.name}"
        query = query or {}
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.address, "x-amz-date": now, "content-md5": content_md5(body),
                   "x-amz-content-sha256": hashlib.sha256(body).hexdigest(), **(headers or {})}
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{now[:8]}/{REGION}/s3/aws4_request, "
            f"SignedHeaders={';'.join(sorted(headers))}, "
            f"Signature={signature(SECRET_KEY, REGION, method, path, query, headers)}")
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, f"{quote(path)}?{canonical_query(query)}", body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read(), reply.headers

    def must(self, *request, **options):
        status, body, _ = self.ask(*request, **options)
        assert status < 300, body
        return body

    def create(self, can_lock=True):
        self.must("PUT", headers={"x-amz-bucket-object-lock-enabled": "true"} if can_lock else {})
        return self

    def get(self, key):
        return self.must("GET", key)

    def put(self, key, body):
        self.must("PUT", key, body=body)

    def hide(self, key):
        """In a bucket with versions this adds a delete marker."""
        self.must("DELETE", key)

    def versions(self, prefix=""):
        """The key and id of each version and delete marker."""
        query, found = {"versions": "", "prefix": prefix}, []
        while True:
            page = ElementTree.fromstring(self.must("GET", query=query))
            found += [(entry.findtext("{*}Key"), entry.findtext("{*}VersionId"))
                      for entry in page if entry.find("{*}Key") is not None]
            if page.findtext("{*}IsTruncated") != "true":
                return found
            query["key-marker"] = page.findtext("{*}NextKeyMarker")
            query["version-id-marker"] = page.findtext("{*}NextVersionIdMarker")

    def destroy(self, key):
        """Removes every version, as only a lock in compliance mode prevents."""
        for _, version in self.versions(key):
            self.must("DELETE", key, {"versionId": version},
                      headers={"x-amz-bypass-governance-retention": "true"})

    def keys(self, part=""):
        return sorted({key for key, _ in self.versions() if part in key})

    def manifests(self):
        return [json.loads(self.get(key).splitlines()[0]) for key in self.keys("/manifests/")]

    def events(self):
        """Of every object, as an SQL engine finds them."""
        return [event for key in self.keys("/events/")
                for event in json_lines(decompress(self.get(key)))]
