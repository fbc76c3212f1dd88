"""The real kube-apiserver over etcd, on loopback, from the folder that KUBERNETES_PREFIX names."""
import contextlib
import http.client
import json
import os
import subprocess
from pathlib import Path

from harness.certificates import Authority
from harness.holdfast import Agent
from harness.ports import free_port
from harness.waiting import wait_until

PROGRAMS = Path(os.environ.get("KUBERNETES_PREFIX", "/nonexistent")) / "bin"


class KubeApiServer:
    def __init__(self, folder):
        self.folder = folder
        self.port, self.etcd_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.authority = Authority(folder)
        self.identity = self.authority.issue()
        self.context = self.authority.client_context()
        self.etcd = self.server = None
        (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")

    def __enter__(self):
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, free_port()))
        self.etcd = self._run(
            "etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}", f"--listen-peer-urls={peers}")
        return self

    def __exit__(self, *_):
        self.kill()
        self.etcd.process.kill()
        self.etcd.process.wait()

    def _run(self, name, *arguments):
        return Agent([PROGRAMS / name, *arguments], self.folder / f"{name}.log", cwd=self.folder,
                     stdout=subprocess.DEVNULL, env={})

    def start(self):
        key = self.identity.key
        self.server = self._run(
            "kube-apiserver", f"--etcd-servers=http://127.0.0.1:{self.etcd_port}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}", "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.identity.certificate}", f"--tls-private-key-file={key}",
            f"--client-ca-file={self.authority.certificate}", "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.identity.certificate}",
            f"--service-account-signing-key-file={key}",
            "--disable-admission-plugins=ServiceAccount")

        def is_ready():
            assert self.server.process.poll() is None, self.server.log[-3000:]
            with contextlib.suppress(OSError):
                return self.ask("GET", "/readyz")[0] == 200
        wait_until(is_ready, "kube-apiserver to start", timeout=120)

    def kill(self):
        if self.server:
            self.server.process.kill()
            self.server.process.wait()

    def ask(self, method, path, body=None, token="admin-token"):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port,
                                                            context=self.context)) as connection:
            connection.request(method, path, body and json.dumps(body),
                               {"Authorization": f"Bearer {token}", "Content-Type": kind})
            reply = connection.getresponse()
            return reply.status, reply.read()

    def call(self, method, path, body=None):
        status, reply = self.ask(method, path, body)
        assert status < 300, reply
        return json.loads(reply)

    def create(self, item):
        """Refuses a field that the server does not know."""
        version, namespace = item["apiVersion"], item["metadata"].get("namespace")
        path = ("/api/v1" if version == "v1" else f"/apis/{version}") + (
            f"/namespaces/{namespace}" if namespace else "")
        return self.call("POST", f"{path}/{item['kind'].lower()}s?fieldValidation=Strict", item)

    def token_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {}})["status"]["token"]
