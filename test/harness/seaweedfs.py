"""SeaweedFS with its S3 gateway on loopback, from the program that WEED names."""
import contextlib
import json
import os
import subprocess

from harness.holdfast import Agent
from harness.ports import free_port
from harness.s3 import ACCESS_KEY, SECRET_KEY, Bucket
from harness.waiting import wait_until

WEED = os.environ.get("WEED", "/nonexistent")


class SeaweedFS:
    def __init__(self, folder):
        self.folder = folder
        self.ports = {f"{part}.port{kind}": free_port()
                      for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")}
        self.address = f"127.0.0.1:{self.ports['s3.port']}"
        self.program = None
        (folder / "identities.json").write_text(json.dumps({"identities": [{
            "name": "owner", "actions": ["Admin", "Read", "Write", "List"],
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}]}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.program = Agent(
            [WEED, "server", f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3",
             "-s3.config=identities.json", "-s3.port.iceberg=0", "-volume.max=200",
             "-master.volumeSizeLimitMB=64", "-master.telemetry=false",
             "-master.peers=none",
             *(f"-{name}={port}" for name, port in self.ports.items())],
            self.folder / "errors", stdout=subprocess.DEVNULL, cwd=self.folder, env={})

    def kill(self):
        self.program.process.kill()
        self.program.process.wait()

    def wait_until_ready(self):
        def takes_objects():
            assert self.program.process.poll() is None, self.program.log
            with contextlib.suppress(OSError):
                bucket = Bucket(self.address, "ready")
                bucket.ask("PUT")
                return bucket.ask("PUT", "ready", body=b"ready")[0] == 200
        wait_until(takes_objects, "SeaweedFS to start", timeout=100)
