"""What the cases of the relay protocol share: certificates, a centre and a device."""
import subprocess
from pathlib import Path
from typing import Any

from bench import jobs, shipper
from bench.context import Bench, free_port
from bench.shipper import Shipper
from bench.sinks import Sink


class Authority:
    """All of its certificates have the same P-256 key, which saves making thousands."""

    def __init__(self, bench: Bench) -> None:
        self.folder = bench.new_folder()
        self.key = self.folder / "key.pem"
        subprocess.run(["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", self.key],
                       check=True)
        self.certificate = self._make("authority")

    def _make(self, name: str, *options: str | Path) -> Path:
        path = self.folder / f"{name}.pem"
        subprocess.run(["openssl", "req", "-x509", "-key", self.key, "-subj", f"/CN={name}",
                        "-out", path, *options], check=True, capture_output=True)
        return path

    def issue(self, name: str) -> Path:
        return self._make(name, "-CA", self.certificate, "-CAkey", self.key, "-addext",
                          "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1")

    def settings(self, name: str) -> dict[str, Any]:
        return {"ssl": {"certificate_authorities": [self.certificate],
                        "certificate": self.issue(name), "key": self.key}}


def receiver(bench: Bench, output: dict[str, Any], name: str = "centre",
             **settings: Any) -> tuple[Shipper, int]:
    """Returns it with its port, once it listens."""
    port = free_port()
    agent = shipper.holdfast(bench, {
        "name": name, "outputs": [output],
        "inputs": [{"type": "holdfast", "host": f"127.0.0.1:{port}", **settings}]})
    agent.wait_for_log("is running")
    return agent, port


def centre(bench: Bench, sink: Sink, **settings: Any) -> tuple[Shipper, int]:
    return receiver(bench, jobs.tcp_output(sink.address), **settings)


def output(port: int, **settings: Any) -> dict[str, Any]:
    return {"type": "holdfast", "hosts": [f"127.0.0.1:{port}"], **settings}


def device(bench: Bench, path: Path, port: int, **settings: Any) -> Shipper:
    return shipper.holdfast(bench, {"name": "edge-1", "inputs": [jobs.file_input(path)],
                                    "outputs": [output(port, **settings)]})
