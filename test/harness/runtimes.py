"""Stand-ins for Docker and the kubelet: their folders, laid out as they document them."""
import hashlib
import json

from harness.holdfast import append

TIME = "2025-01-02T03:04:05.123456789Z"


def container_id(name):
    return hashlib.sha256(name.encode()).hexdigest()


class DockerContainer:
    def __init__(self, root, name, labels=None):
        self.id = container_id(name)
        self.folder = root / "docker" / self.id
        self.log = self.folder / f"{self.id}-json.log"
        self.config = self.folder / "config.v2.json"
        (self.folder / "mounts").mkdir(parents=True)
        self.config.write_text(json.dumps({
            "ID": self.id, "Name": "/" + name, "Image": "sha256:" + container_id("image"),
            "Config": {"Image": "shop:1.2", "Labels": labels, "Env": ["PASSWORD=hunter2"]}}))

    def write(self, lines, stream="stdout"):
        append(self.log, [json.dumps({"log": line + "\n", "stream": stream, "time": TIME})
                          for line in lines])
        return self


class PodContainer:
    UID = "0f0e0d0c-1111-2222-3333-444455556666"

    def __init__(self, root, pod, name, restarts=0, uid=UID, namespace="shop"):
        self.id = container_id(f"{pod} {name} {restarts}")
        self.folder = root / "pods" / f"{namespace}_{pod}_{uid}" / name
        self.log = self.folder / f"{restarts}.log"
        self.link = root / "containers" / f"{pod}_{namespace}_{name}-{self.id}.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.link.parent.mkdir(exist_ok=True)
        self.link.symlink_to(self.log)

    def write(self, lines):
        append(self.log, [f"{TIME} stdout F {line}" for line in lines])
        return self


def containers_input(root, **settings):
    return {"type": "containers", "docker.path": root / "docker", "kubernetes.path": root / "pods",
            "check_interval": "20ms", **settings}
