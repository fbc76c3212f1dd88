"""What the tests of a bucket do alike with the stand-in and with a real server."""
import collections
import hashlib
import json

import zstandard

from harness.admin import log_input
from harness.holdfast import json_lines, messages, numbered
from harness.s3 import decompress

LOCKED = {"mode": "governance", "retain": "30d"}


def configure(holdfast, bucket, *inputs, spool=None, **settings):
    """An agent that signs, and sends the inputs or else app.log to the bucket."""
    if not (holdfast.folder / "sign.key").exists():
        holdfast.run("keygen", "--sign", "sign.key")
    holdfast.configure(spool={"signing_key": "sign.key", "send_heads": False, **(spool or {})},
                       inputs=inputs or [log_input(holdfast)],
                       outputs=[bucket.output(**{"object_lock": LOCKED, **settings})])


def verify(holdfast, bucket, *flags, expect=0, env=None):
    result = holdfast.run("verify", "--public-key", "sign.key.pub", *flags, bucket.url,
                          expect=expect, env={**bucket.env, **(env or {})})
    return result.stdout + result.stderr


def read_back(holdfast, bucket, *selection):
    return json_lines(holdfast.run("cat", "--archive", bucket.url, *selection,
                                   env=bucket.env).stdout)


def assert_each_once(holdfast, bucket, lines):
    """Whoever reads all objects finds each line once, and nothing was ever stored twice."""
    found = collections.Counter(messages(bucket.events()))
    assert found == collections.Counter(lines), (found - collections.Counter(lines)).keys()
    assert len(bucket.versions()) == len(bucket.keys())
    assert f"intact: {len(lines):,} event" in verify(holdfast, bucket)


def store_two_runs(holdfast, bucket):
    """Returns the keys of six objects and of their manifests, both oldest first."""
    for start in (0, 30):
        configure(holdfast, bucket, log_input(holdfast, numbered(start, start + 30)),
                  bulk_max_size=10)
        holdfast.once()
    manifests = sorted(bucket.manifests(), key=lambda manifest: manifest["end_seq"])
    return ([f"site/default/{manifest['object']['key']}" for manifest in manifests],
            [f"site/default/manifests/{manifest['writer']}/{manifest['number']:010}.jsonl"
             for manifest in manifests])


def replace(bucket, key, change):
    """Leaves no trace of the old version."""
    body = change(bucket.get(key))
    bucket.destroy(key)
    bucket.put(key, body)


def reword(body):
    return zstandard.compress(decompress(body).replace(b"line", b"lie"))


def forge(bucket, object_key, manifest_key):
    """Changes an object, and gives it an unsigned manifest that fits."""
    replace(bucket, object_key, reword)
    manifest = json.loads(bucket.get(manifest_key).splitlines()[0])
    manifest["object"]["sha256"] = hashlib.sha256(bucket.get(object_key)).hexdigest()
    replace(bucket, manifest_key, lambda _: json.dumps(manifest).encode() + b"\n")


def each(action, *keys):
    for key in keys:
        action(key)


# What `verify` must say after each change, which is given the bucket, its objects and manifests.
CHANGES = {
    "object removed": ("zst: it is missing", lambda b, o, m: b.destroy(o[1])),
    "last object removed": ("zst: it is missing", lambda b, o, m: b.destroy(o[5])),
    "manifest removed": ("jsonl: it is missing", lambda b, o, m: b.destroy(m[1])),
    "last manifest removed": ("has no manifest", lambda b, o, m: b.destroy(m[5])),
    "first pair removed": ("jsonl: it is missing", lambda b, o, m: each(b.destroy, o[0], m[0])),
    "end of a run removed": ("jsonl: it is missing", lambda b, o, m: each(b.destroy, o[2], m[2])),
    "whole run removed": ("jsonl: it is missing", lambda b, o, m: each(b.destroy, *o[:3], *m[:3])),
    "all removed": ("holds no archive", lambda b, o, m: each(b.destroy, *o, *m)),
    "object changed": ("zst: it was changed", lambda b, o, m: replace(b, o[1], reword)),
    "manifest changed": ("does not match its signature", lambda b, o, m: replace(
        b, m[5], lambda body: body.replace(b'"events":10', b'"events":11'))),
    "manifest lengthened": ("does not match its signature",
                            lambda b, o, m: replace(b, m[5], lambda body: body + b"\n")),
    "pair forged": ("it is not signed", lambda b, o, m: forge(b, o[5], m[5])),
    "manifest copied": ("copied there", lambda b, o, m: b.put(
        m[5].replace("3.jsonl", "4.jsonl"), b.get(m[5]))),
    "class renamed": ("copied there", lambda b, o, m: each(
        lambda key: b.put(key.replace("default", "audit"), b.get(key)), *o, *m)),
    "object added": ("it was added", lambda b, o, m: b.put(
        o[5].replace("3.jsonl", "4.jsonl"), b.get(o[5]))),
    "object copied to another day": ("it was added", lambda b, o, m: b.put(
        o[5].replace("events/2", "events/1").replace("events/10", "events/19"), b.get(o[5]))),
    "file added": ("more <&> é.zst: it was added", lambda b, o, m: b.put(
        "site/default/events/more <&> é.zst", b.get(o[0]))),
    "object hidden": ("delete marker", lambda b, o, m: b.hide(o[1])),
    "last pair hidden": ("delete marker", lambda b, o, m: each(b.hide, o[5], m[5])),
    "last run hidden": ("delete marker", lambda b, o, m: each(b.hide, *o[3:], *m[3:])),
    "newer version": ("newer version", lambda b, o, m: b.put(o[1], reword(b.get(o[1])))),
}
