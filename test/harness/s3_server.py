"""A stand-in for S3 with one bucket, in memory. It follows Amazon's API reference, and answers as
SeaweedFS does where the tests of test/interop ask both. It checks signatures, the clock, both
checksums, If-None-Match and Object Lock, and keeps versions."""
import bisect
import calendar
import email.utils
import hashlib
import http.server
import re
import threading
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from harness.receivers import Receiver
from harness.s3 import (ACCESS_KEY, REGION, SECRET_KEY, Bucket, canonical_query, content_md5,
                        signature)

LOCK_MODE = "x-amz-object-lock-mode"
LOCK_DATE = "x-amz-object-lock-retain-until-date"


class Refusal(Exception):
    """The status, code and message of an error."""


class HangUp(Exception):
    """Ends the connection in place of a reply."""


@dataclass
class Request:
    method: str
    key: str
    query: dict
    headers: object
    body: bytes


@dataclass
class Version:
    id: str
    body: bytes  # None for a delete marker
    headers: dict


def element(name, text):
    return f"<{name}>{escape(str(text))}</{name}>"


def document(name, contents):
    return (f'<?xml version="1.0" encoding="UTF-8"?>\n<{name} '
            f'xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{contents}</{name}>').encode()


def lock_end(version):
    date = version.headers.get(LOCK_DATE)
    return calendar.timegm(time.strptime(date[:19], "%Y-%m-%dT%H:%M:%S")) if date else 0


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        server = self.server.receiver
        url = urlsplit(self.path)
        length = int(self.headers.get("content-length", 0))
        _, name, key = f"{unquote(url.path)}/".split("/", 2)
        request = Request(self.command, key[:-1], dict(parse_qsl(url.query, True)), self.headers,
                          self.rfile.read(length))
        try:
            if len(request.body) < length:
                raise HangUp
            assert url.query == canonical_query(request.query)
            server.authenticate(request, unquote(url.path))
            if name != server.bucket.name:
                raise Refusal(404, "NoSuchBucket", "The specified bucket does not exist")
            server.before(request)
            with server.lock:
                server.requests.append((request.method, request.key))
                status, headers, body = server.answer(request)
            server.after(request)
        except HangUp:
            self.close_connection = True
            return
        except Refusal as refusal:
            status, code, message = refusal.args
            headers = {}
            body = document("Error", element("Code", code) + element("Message", message))
        self.send_response(status)
        for header in {**headers, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_DELETE = serve


class S3Server(Receiver):
    """`before` and `after` see each request, and may raise a Refusal or HangUp."""
    handler = _Handler

    def __init__(self, tls=None):
        super().__init__(tls)
        self.bucket = Bucket(self.address, "logs")
        self.identities = {ACCESS_KEY: (SECRET_KEY, None)}  # the secret and the session token
        self.can_lock = True
        self.checks_clock = True
        self.page_size = 1000
        self.before = self.after = lambda request: None
        self.requests = []
        self.objects = {}  # the versions of each key, newest first
        self.keys = []  # in order
        self.lock = threading.Lock()

    def authenticate(self, request, path):
        given = re.fullmatch(r"AWS4-HMAC-SHA256 Credential=(.+)/\d+/(.+)/s3/aws4_request, ?"
                             r"SignedHeaders=(.+), ?Signature=(.+)",
                             request.headers.get("authorization", ""))
        if not given or given[1] not in self.identities:
            raise Refusal(403, "InvalidAccessKeyId", "The key does not exist in our records.")
        if given[2] != REGION:
            raise Refusal(400, "AuthorizationHeaderMalformed", f"expecting '{REGION}'")
        secret, token = self.identities[given[1]]
        signed = {name: request.headers.get(name) for name in given[3].split(";")}
        if any(name.lower().startswith("x-amz-") and name.lower() not in signed
               for name in request.headers):
            raise Refusal(403, "AccessDenied", "There were headers present that were not signed")
        if given[4] != signature(secret, REGION, request.method, path, request.query, signed):
            raise Refusal(403, "SignatureDoesNotMatch", "Check your key and signing method.")
        if signed.get("x-amz-security-token") != token:
            raise Refusal(400, "ExpiredToken", f"{signed.get('x-amz-security-token')} has expired")
        sent = calendar.timegm(time.strptime(signed["x-amz-date"], "%Y%m%dT%H%M%SZ"))
        if self.checks_clock and abs(sent - time.time()) > 900:
            raise Refusal(403, "RequestTimeTooSkewed", "The difference is too large.")
        if signed["x-amz-content-sha256"] != hashlib.sha256(request.body).hexdigest():
            raise Refusal(400, "XAmzContentSHA256Mismatch", "The hash does not match.")

    def answer(self, request):
        if request.key:
            return getattr(self, request.method.lower())(request)
        if "object-lock" not in request.query:
            return 200, {}, self.list(request.query)
        if not self.can_lock:
            raise Refusal(404, "ObjectLockConfigurationNotFoundError", "It does not exist.")
        return 200, {}, document("ObjectLockConfiguration", element("ObjectLockEnabled", "Enabled"))

    def add_version(self, key, body, headers):
        if key not in self.objects:
            bisect.insort(self.keys, key)
        headers["Last-Modified"] = email.utils.formatdate(usegmt=True)
        version = Version(f"v+{len(self.requests)}", body, headers)
        self.objects.setdefault(key, []).insert(0, version)

    def latest(self, key):
        return next((version for version in self.objects.get(key, [])[:1]
                     if version.body is not None), None)

    def put(self, request):
        kept = {name.lower(): value for name, value in request.headers.items()
                if name.lower().startswith(("x-amz-meta-", "x-amz-object-lock-"))}
        md5 = request.headers.get("content-md5")
        if md5 and md5 != content_md5(request.body):
            raise Refusal(400, "BadDigest", "The Content-MD5 does not match.")
        if (LOCK_MODE in kept) != (LOCK_DATE in kept) or LOCK_MODE in kept and not (
                md5 and self.can_lock and lock_end(Version("", b"", kept)) > time.time()):
            raise Refusal(400, "InvalidRequest", "This object cannot be locked.")
        if request.headers.get("if-none-match") == "*" and self.latest(request.key):
            raise Refusal(412, "PreconditionFailed", "At least one of them did not hold")
        self.add_version(request.key, request.body, kept)
        return 200, {"ETag": f'"{hashlib.md5(request.body).hexdigest()}"'}, b""

    def find(self, request):
        wanted = request.query.get("versionId")
        for version in self.objects.get(request.key, []):
            if version.id == wanted or version is self.latest(request.key) and not wanted:
                return version
        raise Refusal(404, "NoSuchVersion" if wanted else "NoSuchKey", "It does not exist.")

    def get(self, request):
        version = self.find(request)
        return 200, version.headers, version.body

    def delete(self, request):
        if "versionId" not in request.query:
            self.add_version(request.key, None, {})
            return 204, {}, b""
        version = self.find(request)
        if version.headers.get(LOCK_MODE) == "COMPLIANCE" and lock_end(version) > time.time():
            raise Refusal(403, "AccessDenied", "Access Denied")
        self.objects[request.key].remove(version)
        return 204, {}, b""

    def entries(self, query, after):
        """The key, version id and XML of each entry, from the key `after` on."""
        prefix = query.get("prefix", "")
        at = bisect.bisect_left(self.keys, max(prefix, after))
        while at < len(self.keys) and (key := self.keys[at]).startswith(prefix):
            at += 1
            versions = self.objects[key] if "versions" in query else [self.latest(key)]
            for index, version in enumerate(filter(None, versions)):
                if "delimiter" in query and "/" in key[len(prefix):]:
                    folder = key[:key.index("/", len(prefix)) + 1]
                    at = bisect.bisect_left(self.keys, folder + "\U0010ffff")
                    details = element("Prefix", folder)
                    yield folder, "", f"<CommonPrefixes>{details}</CommonPrefixes>"
                    break
                kind = ("Contents" if "versions" not in query else
                        "DeleteMarker" if version.body is None else "Version")
                details = element("Key", key) + element("Size", len(version.body or b""))
                if "versions" in query:
                    details += element("VersionId", version.id)
                    details += element("IsLatest", "false" if index else "true")
                yield key, version.id, f"<{kind}>{details}</{kind}>"

    def list(self, query):
        after = next((query[name] for name in ("continuation-token", "key-marker", "start-after")
                      if name in query), "")
        page, is_truncated, has_passed_marker = [], False, False
        for entry in self.entries(query, after):
            if entry[0] == after and not has_passed_marker:
                has_passed_marker = entry[1] == query.get("version-id-marker")
            elif is_truncated := len(page) == self.page_size:
                break
            else:
                page.append(entry)
        contents = element("IsTruncated", str(is_truncated).lower())
        if is_truncated and "versions" in query:
            contents += element("NextKeyMarker", page[-1][0])
            contents += element("NextVersionIdMarker", page[-1][1])
        elif is_truncated:
            contents += element("NextContinuationToken", page[-1][0])
        return document("ListVersionsResult" if "versions" in query else "ListBucketResult",
                        contents + "".join(entry[2] for entry in page))
