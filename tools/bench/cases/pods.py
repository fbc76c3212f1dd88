"""250 pods on a node, five of them replaced each second, against a stand-in for the API server"""
import json
import queue
import shutil
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench import jobs, shipper
from bench.context import Bench, megabytes, show
from bench.sinks import Sink

PODS = 250
REPLACED_A_SECOND = 5
BACKLOG_LINES = 2000  # of each pod at the start
LINES_A_SECOND = 4  # of each pod
MOST_MEMORY = 40e6


class Node:
    """The pods as the API server has them, and their folders as the kubelet does."""

    def __init__(self, bench: Bench) -> None:
        self.root = bench.new_folder()
        self.lines = [b"2025-01-02T03:04:05.123456789Z stdout F " + line + b"\n"
                      for line in bench.lines]
        self.written = 0
        self.pods: dict[Path, dict[str, Any]] = {}
        self.links: dict[Path, Path] = {}
        self.changes: queue.Queue[dict[str, Any]] = queue.Queue()
        (self.root / "containers").mkdir()

    def add(self) -> Path:
        """A pod of 10 KB, most of it in fields that are not kept, as with real ones."""
        uid, container_id = str(uuid.uuid4()), uuid.uuid4().hex * 2
        name = f"web-7d9-{uid[:8]}"
        log = self.root / "pods" / f"shop_{name}_{uid}" / "app" / "0.log"
        self.pods[log] = {
            "metadata": {
                "name": name, "namespace": "shop", "uid": uid, "resourceVersion": "1",
                "labels": {"logging": "on", **{f"example.com/label-{n}": uid for n in range(8)}},
                "annotations": {f"example.com/note-{n}": uid * 2 for n in range(6)},
                "ownerReferences": [{"kind": "ReplicaSet", "name": "web-7d9", "controller": True}]},
            "spec": {"nodeName": "node-1", "containers": [{
                "name": "app", "image": "shop:1.2",
                "env": [{"name": f"VARIABLE_{n}", "value": uid} for n in range(120)]}]},
            "status": {"containerStatuses": [
                {"name": "app", "containerID": f"containerd://{container_id}"}]}}
        self.changes.put({"type": "ADDED", "object": self.pods[log]})
        log.parent.mkdir(parents=True)
        self.links[log] = self.root / "containers" / f"{name}_shop_app-{container_id}.log"
        self.links[log].symlink_to(log)
        return log

    def remove_oldest(self) -> None:
        log = next(iter(self.pods))
        self.changes.put({"type": "DELETED", "object": self.pods.pop(log)})
        self.links.pop(log).unlink()
        shutil.rmtree(log.parents[1])

    def write(self, log: Path, count: int) -> None:
        with log.open("ab") as file:
            file.writelines(self.lines[(self.written + n) % len(self.lines)] for n in range(count))
        self.written += count


def serve(node: Node) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def do_GET(self) -> None:
            are_pods = "/pods?" in self.path
            self.send_response(200)
            self.end_headers()
            if "watch=" not in self.path:
                others = [{"metadata": {"name": "node-1" if "/nodes?" in self.path else "shop"}}]
                items = list(node.pods.values()) if are_pods else others
                self.wfile.write(json.dumps({"items": items}).encode())
                return
            changes = node.changes if are_pods else queue.Queue()
            while True:
                self.wfile.write(json.dumps(changes.get()).encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def churn(bench: Bench, kind: str) -> None:
    node = Node(bench)
    for _ in range(PODS):
        node.write(node.add(), BACKLOG_LINES)
    server = serve(node)
    (node.root / "token").write_text("token")
    cluster: dict[str, Any] = {
        "api_server": f"http://127.0.0.1:{server.server_port}", "node": "node-1",
        "token_file": node.root / "token", "in_cluster": False}
    source: dict[str, Any] = {"type": "containers", "runtime": "kubernetes", "hints.enabled": True,
                              "kubernetes": {**cluster, "path": node.root / "pods"}}
    if kind == "filestream":
        source = jobs.file_input(node.root / "containers" / "*.log", parsers=[{"container": {}}],
                                 processors=[{"add_kubernetes_metadata": cluster}])
    rule = {"drop_event.when.not.equals.kubernetes.labels.logging": "on"}
    seconds = bench.scaled(180)

    with Sink(keeps=False) as sink, shipper.holdfast(bench, {
            "inputs": [source], "processors": [rule],
            "outputs": [jobs.tcp_output(sink.address)]}) as agent:
        sink.wait_for(node.written, agent)
        cpu = agent.cpu_seconds()
        show(f"{kind}: backlog of {node.written:,} lines",
             f"{node.written / cpu:,.0f} events per CPU second, {megabytes(agent.peak_memory())}")
        for _ in range(seconds):
            for _ in range(REPLACED_A_SECOND):
                node.remove_oldest()
                node.add()
            for log in node.pods:
                node.write(log, LINES_A_SECOND)
            time.sleep(1)
        sink.wait_for(node.written, agent)
        state = shipper.holdfast_status(bench, agent.folder)["kubernetes"][0]
        show(f"{kind}: {seconds * REPLACED_A_SECOND:,} pods replaced",
             f"{(agent.cpu_seconds() - cpu) / seconds:.1%} of a core, {megabytes(agent.memory())}, "
             f"peak {megabytes(agent.peak_memory())}, {state['pods']} pods remembered")
        if sink.count != node.written or state["unknown_pods"]:
            raise SystemExit(f"{sink.count:,} of {node.written:,} events came, with {state}")
        if agent.peak_memory() > MOST_MEMORY:
            raise SystemExit(f"that is more than {megabytes(MOST_MEMORY)}")
    server.shutdown()


def run(bench: Bench) -> None:
    for kind in ("filestream", "containers"):
        churn(bench, kind)
