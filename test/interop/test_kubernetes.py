"""Against the real API server, with the rights and configuration of the example's DaemonSet.
No kubelet runs, so the tests write the pods' status and logs."""
import base64
import os

import pytest
import yaml

from harness.holdfast import ROOT, messages
from harness.kube_apiserver import PROGRAMS, KubeApiServer
from harness.kubernetes import NODE, by_links, log_of, make_pod, write_kubeconfig
from harness.shaping import assert_fields, run_once
from harness.waiting import wait_until

pytestmark = pytest.mark.skipif(not (PROGRAMS / "kube-apiserver").exists(),
                                reason="KUBERNETES_PREFIX has no kube-apiserver")
MANIFEST = {item["kind"]: item for item in yaml.safe_load_all(
    (ROOT / "examples/kubernetes/daemonset.yaml").read_text())}
PODS = "/api/v1/namespaces/shop/pods"
ONLY_LABELLED = {"drop_event.when.not.equals.kubernetes.labels.logging": "on"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with KubeApiServer(tmp_path_factory.mktemp("kubernetes")) as server:
        server.start()
        for item in MANIFEST.values():
            server.create(item)
        server.create({"apiVersion": "v1", "kind": "Namespace",
                       "metadata": {"name": "shop", "labels": {"team": "a"}}})
        server.create({"apiVersion": "v1", "kind": "Node",
                       "metadata": {"name": NODE, "labels": {"zone": "z"}},
                       "status": {"addresses": [{"type": "Hostname", "address": "host-1"}]}})
        yield server


def run_pod(holdfast, cluster, name, **options):
    wanted = make_pod(name, **options)
    pod = cluster.create(wanted)
    cluster.call("PATCH", f"{PODS}/{name}/status", {"status": wanted["status"]})
    return log_of(holdfast.folder, pod)


def start_as_daemonset(holdfast, cluster, tcp, **sections):
    """With other paths, and another output."""
    config = yaml.safe_load(MANIFEST["ConfigMap"]["data"]["holdfast.yml"])
    (holdfast.folder / "token").write_text(cluster.token_of("holdfast", "holdfast"))
    config["inputs"][0].update({
        "kubernetes.path": holdfast.folder / "pods", "check_interval": "100ms",
        "kubernetes.token_file": holdfast.folder / "token",
        "kubernetes.ca_file": cluster.authority.certificate})
    holdfast.env.update(KUBERNETES_SERVICE_HOST="127.0.0.1", NODE_NAME=NODE,
                        KUBERNETES_SERVICE_PORT=str(cluster.port))
    holdfast.configure(**{**config, "spool": None, "outputs": [tcp.output()], **sections})
    return holdfast.start()


def state(holdfast):
    return holdfast.status()["kubernetes"][0]


def event_with(tcp, message):
    wait_until(lambda: message in messages(tcp.events), f"{message!r} to arrive", timeout=60)
    return tcp.events[messages(tcp.events).index(message)]


def test_the_daemonset_reads_its_nodes_pods_across_a_restart_of_the_server(holdfast, cluster, tcp):
    labels = {"logging": "on", "pod-template-hash": "7d9"}
    web = run_pod(holdfast, cluster, "web", labels=labels, ownerReferences=[{
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-7d9", "uid": "r",
        "controller": True}]).write(["first"])
    cluster.create(make_pod("elsewhere", node="node-2"))
    agent = start_as_daemonset(holdfast, cluster, tcp, processors=[ONLY_LABELLED])
    assert_fields(event_with(tcp, "first"), {
        "kubernetes.deployment.name": "web", "kubernetes.namespace_labels.team": "a",
        "kubernetes.node.labels.zone": "z", "kubernetes.node.hostname": "host-1",
        "kubernetes.pod.ip": "10.1.2.3", "container.runtime": "containerd", "log.flags": None})

    run_pod(holdfast, cluster, "out", labels=labels,
            annotations={"co.elastic.logs/enabled": "false"}).write(["opted out"])
    run_pod(holdfast, cluster, "unlabelled").write(["dropped"])
    run_pod(holdfast, cluster, "watched", labels=labels).write(["watched"])
    event_with(tcp, "watched")
    assert state(holdfast) == {"node": NODE, "pods": 4, "unknown_pods": 0, "error": None}
    assert "warning" not in agent.log

    cluster.call("DELETE", f"{PODS}/web?gracePeriodSeconds=0")
    agent.stop()
    unseen = run_pod(holdfast, cluster, "unseen", labels=labels).write(["waited"])
    cluster.kill()
    web.write(["last words"])
    holdfast.start()
    assert_fields(event_with(tcp, "last words"), {"kubernetes.deployment.name": "web"})
    wait_until(lambda: "shop/unseen/app: it waits" in str(holdfast.status()), "status to tell")

    cluster.start()
    assert_fields(event_with(tcp, "waited"), {"kubernetes.labels.logging": "on"})
    cluster.kill()
    wait_until(lambda: state(holdfast)["error"], "the watch to break")
    unseen.write(["meanwhile"])
    event_with(tcp, "meanwhile")
    cluster.start()
    run_pod(holdfast, cluster, "after", labels=labels).write(["after"])
    assert_fields(event_with(tcp, "after"), {"kubernetes.labels.logging": "on"})
    assert messages(tcp.events) == ["first", "watched", "last words", "waited", "meanwhile",
                                    "after"]
    assert (holdfast.folder / "token").read_text() not in "".join(a.log for a in holdfast.agents)


def test_the_daemonset_may_do_nothing_else(cluster):
    token = cluster.token_of("holdfast", "holdfast")
    assert cluster.ask("GET", PODS, token=token)[0] == 200
    for path in ("/api/v1/secrets", f"{PODS}/web/log", f"/api/v1/nodes/{NODE}/proxy"):
        assert cluster.ask("GET", path, token=token)[0] == 403


def test_lines_wait_until_a_kubeconfigs_user_is_granted_the_role(holdfast, cluster, tcp):
    identity = cluster.authority.issue("shipper", names=None)
    path = write_kubeconfig(
        holdfast.folder / "kubeconfig",
        {"server": cluster.url, "certificate-authority": str(cluster.authority.certificate)},
        {f"client-{key}-data": base64.b64encode(file.read_bytes()).decode()
         for key, file in (("certificate", identity.certificate), ("key", identity.key))})
    run_pod(holdfast, cluster, "granted", labels={"logging": "on"}).write(["a"])
    holdfast.configure(inputs=[by_links(holdfast.folder, node=NODE)], processors=[ONLY_LABELLED],
                       outputs=[tcp.output()])
    holdfast.start(env={"KUBECONFIG": str(path)})
    wait_until(lambda: 'User "shipper" cannot list' in (state(holdfast)["error"] or ""), "a 403")
    assert not tcp.events
    cluster.create({**MANIFEST["ClusterRoleBinding"], "metadata": {"name": "shipper"},
                    "subjects": [{"kind": "User", "name": "shipper"}]})
    assert_fields(event_with(tcp, "a"), {"kubernetes.labels.logging": "on"})


def test_a_server_that_another_authority_signed_is_refused(holdfast, cluster, tcp):
    path = write_kubeconfig(holdfast.folder / "kubeconfig", {"server": cluster.url},
                            {"token": "admin-token"})
    holdfast.configure(inputs=[by_links(holdfast.folder, kube_config=path)], outputs=[tcp.output()])
    holdfast.start()
    wait_until(lambda: "certificate" in (state(holdfast)["error"] or ""), "a refusal")


@pytest.mark.skipif(not os.environ.get("TORTURE"), reason="it makes 500 pods; set TORTURE=1")
def test_a_list_of_several_pages_is_whole(holdfast, cluster):
    for number in range(500):
        cluster.create(make_pod(f"a-{number}", node="node-3"))
    run_pod(holdfast, cluster, "z", node="node-3", labels={"page": "2"}).write(["a"])
    path = write_kubeconfig(
        holdfast.folder / "kubeconfig",
        {"server": cluster.url, "certificate-authority": str(cluster.authority.certificate)},
        {"token": cluster.token_of("holdfast", "holdfast")})
    source = by_links(holdfast.folder, kube_config=path, node="node-3")
    [event] = run_once(holdfast, inputs=[source])
    assert_fields(event, {"kubernetes.labels.page": "2"})
