"""Pods, and a stand-in for the API server: lists in pages and watches, as its documents have them.
It is for what the real one cannot be made to do at will; test/interop has the real one."""
import json
import socket
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from harness.ports import free_port
from harness.runtimes import PodContainer, container_id

NODE = "node-1"


def make_pod(name, namespace="shop", node=NODE, status=None, **metadata):
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()),
                         **metadata},
            "spec": {"nodeName": node, "containers": [
                {"name": "app", "image": "shop:1.2", "ports": [{"containerPort": 8080}]}]},
            "status": {"podIP": "10.1.2.3", "containerStatuses": [
                {"name": "app", "containerID": "containerd://" + container_id(f"{name} app 0")}],
                **(status or {})}}


def log_of(root, pod):
    """The folder and link that the kubelet would make for the pod's container."""
    metadata = pod["metadata"]
    return PodContainer(root, metadata["name"], "app", uid=metadata["uid"],
                        namespace=metadata["namespace"])


def by_links(root, **processor):
    """The input of Elastic's manifest."""
    return {"type": "filestream", "id": "in", "paths": [root / "containers" / "*.log"],
            "prospector.scanner": {"symlinks": True, "check_interval": "20ms"},
            "parsers": [{"container": None}],
            "processors": [{"add_kubernetes_metadata": processor}]}


def write_kubeconfig(path, cluster, user):
    path.write_text(json.dumps({
        "current-context": "here", "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u"}}]}))
    return path


def selects(query, item):
    if "fieldSelector" not in query:
        return True
    field, wanted = query["fieldSelector"].split("=")
    section, key = field.split(".")
    return item.get(section, {}).get(key) == wanted


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_GET(self):
        api = self.server.api
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        resource = url.path.split("/")[-1]
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        api.requests.append((resource, query))
        if token != api.token:
            self.reply(401, {"message": f"Unauthorized: {token}"})
        elif answer := api.interfere(resource, query):
            self.reply(*answer)
        elif "watch" in query:
            self.reply(200, b"")
            self.watch(api, resource, query)
        else:
            self.reply(200, api.page(resource, query))

    def watch(self, api, resource, query):
        with api.changed:
            generation, sent = api.generation, int(query["resourceVersion"])
        while generation == api.generation:
            with api.changed:
                api.changed.wait_for(lambda: sent < len(api.changes) or generation < api.generation)
                changes, sent = api.changes[sent:], len(api.changes)
            for kind, change in changes:
                if kind == resource and (change["type"] == "ERROR"
                                         or selects(query, change["object"])):
                    self.wfile.write(json.dumps(change).encode() + b"\n")


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """The agent hangs up on a watch whenever it likes."""


class ApiServer:
    def __init__(self, folder):
        self.port = free_port()
        self.token = "first-Token-0123456789"
        self.token_file = folder / "token"
        self.token_file.write_text(self.token + "\n")
        self.settings = {"api_server": f"http://127.0.0.1:{self.port}", "node": NODE,
                         "token_file": self.token_file}
        self.objects = {"pods": {}, "namespaces": {}, "nodes": {}}
        self.changes = []
        self.changed = threading.Condition()
        self.generation = 0
        self.requests = []
        self.page_size = 500
        self.interfere = lambda resource, query: None  # or (status, body[, headers])
        self.server = None
        self.put({"metadata": {"name": "shop", "uid": "n", "labels": {"team": "a"}}}, "namespaces")
        self.put({"metadata": {"name": NODE, "labels": {"zone": "z"}}}, "nodes")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.server = Server(("127.0.0.1", self.port), Handler)
        self.server.api = self
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.socket.shutdown(socket.SHUT_RDWR)
            self.server.server_close()
        self.server = None
        self.end_watches()

    def end_watches(self):
        with self.changed:
            self.generation += 1
            self.changed.notify_all()

    def announce(self, kind, item, resource="pods"):
        with self.changed:
            item = json.loads(json.dumps(item))
            item.setdefault("metadata", {})["resourceVersion"] = str(len(self.changes) + 1)
            self.changes.append((resource, {"type": kind, "object": item}))
            self.changed.notify_all()

    def put(self, item, resource="pods", announced=True):
        with self.changed:
            self.objects[resource][item["metadata"]["name"]] = item
            if announced:
                self.announce("MODIFIED", item, resource)
        return item

    def delete(self, pod):
        with self.changed:
            self.announce("DELETED", self.objects["pods"].pop(pod["metadata"]["name"]))

    def page(self, resource, query):
        with self.changed:
            items = [item for item in self.objects[resource].values() if selects(query, item)]
            start = int(query.get("continue", "at=0").removeprefix("at="))
            end = start + min(self.page_size, int(query["limit"]))
            return {"items": items[start:end], "metadata": {
                "resourceVersion": str(len(self.changes)),
                "continue": f"at={end}" if end < len(items) else ""}}

    def count(self, resource="pods", watch=False):
        return sum(asked == resource and ("watch" in query) == watch
                   for asked, query in self.requests)
