"""The fields that pods give their events, and the settings that choose them."""
import socket

import pytest

from harness.holdfast import json_lines
from harness.kubernetes import NODE, by_links, log_of, make_pod, write_kubeconfig
from harness.runtimes import DockerContainer, containers_input
from harness.shaping import CONSOLE, assert_fields, refusal, run_once

ONLY_LABELLED = {"drop_event.when.not.equals.kubernetes.labels.logging": "on"}


def fields_of(holdfast, api, pod, **settings):
    log_of(holdfast.folder, api.put(pod)).write(["a"])
    [event] = run_once(holdfast, inputs=[by_links(holdfast.folder, **api.settings, **settings)])
    return event


def owned_by(kind, name, **metadata):
    return make_pod("web", ownerReferences=[{"kind": kind, "name": name, "controller": True}],
                    **metadata)


@pytest.mark.parametrize("kind", ["filestream", "containers"])
def test_events_get_filebeats_fields(holdfast, api, kind):
    pod = api.put(owned_by("ReplicaSet", "web-7d9", annotations={"note": "x"},
                           labels={"app.kubernetes.io/name": "web", "pod-template-hash": "7d9"}))
    log = log_of(holdfast.folder, pod).write(["a"])
    [event] = run_once(holdfast, inputs=[
        by_links(holdfast.folder, **api.settings) if kind == "filestream"
        else containers_input(holdfast.folder, kubernetes=api.settings)])
    assert event["kubernetes"] == {
        "namespace": "shop", "namespace_uid": "n", "namespace_labels": {"team": "a"},
        "pod": {"name": "web", "uid": pod["metadata"]["uid"], "ip": "10.1.2.3"},
        "labels": {"app_kubernetes_io/name": "web", "pod-template-hash": "7d9"},
        "node": {"name": NODE, "labels": {"zone": "z"}}, "container": {"name": "app"},
        "replicaset": {"name": "web-7d9"}, "deployment": {"name": "web"}}
    assert event["container"] == {"id": log.id, "runtime": "containerd",
                                  "image": {"name": "shop:1.2"}}
    assert "flags" not in event["log"]


@pytest.mark.parametrize("settings, labels, annotations", [
    ({"labels.dedot": False}, {"a": {"value": "1", "b": "2"}, "c": "3"}, None),
    ({"labels.dedot": False, "nest_dots": False}, {"a": "1", "a.b": "2", "c": "3"}, None),
    ({"include_labels": ["a.b", "c"], "exclude_labels": ["c"], "include_annotations": ["x.y"]},
     {"a_b": "2"}, {"x_y": "4"}),
    ({"use_regex_include": True, "include_labels": ["^c"], "include_annotations": ["."]},
     {"c": "3"}, {"x_y": "4", "xzy": "5"}),
])
def test_labels_and_annotations_are_chosen(holdfast, api, settings, labels, annotations):
    pod = make_pod("web", labels={"a": "1", "a.b": "2", "c": "3"}, annotations={
        "x.y": "4", "xzy": "5", "kubectl.kubernetes.io/last-applied-configuration": "hunter2"})
    fields = fields_of(holdfast, api, pod, **settings)["kubernetes"]
    assert (fields["labels"], fields.get("annotations")) == (labels, annotations)


@pytest.mark.parametrize("kind, name, expected", [
    ("Job", "backup-28928160", {"job": "backup-28928160", "cronjob": "backup"}),
    ("Job", "backup-20250101", {"job": "backup-20250101", "cronjob": None}),
    ("ReplicaSet", "by-hand", {"replicaset": "by-hand", "deployment": None}),
])
def test_an_owners_owner_is_never_guessed_from_any_suffix(holdfast, api, kind, name, expected):
    event = fields_of(holdfast, api, owned_by(kind, name, creationTimestamp="2025-01-01T00:00:02Z"))
    assert_fields(event, {f"kubernetes.{owner}.name": name for owner, name in expected.items()})


def test_a_static_pod_is_found_by_its_mirror(holdfast, api):
    pod = make_pod("etcd", labels={"tier": "control"}, status={"containerStatuses": []},
                   annotations={"kubernetes.io/config.mirror": "abc123"})
    api.put(pod)
    log_of(holdfast.folder, make_pod("etcd", uid="abc123")).write(["a"])
    [event] = run_once(holdfast, inputs=[by_links(holdfast.folder, **api.settings)])
    assert_fields(event, {"kubernetes.labels.tier": "control"})


def test_dockers_paths_give_the_pod_with_and_without_the_server(holdfast, api):
    pod = make_pod("web", labels={"logging": "on"})
    names = {"io.kubernetes.pod.name": "web", "io.kubernetes.pod.namespace": "shop",
             "io.kubernetes.pod.uid": pod["metadata"]["uid"], "io.kubernetes.container.name": "app"}
    labelled = DockerContainer(holdfast.folder, "k8s_app", names).write(["a"])
    plain = DockerContainer(holdfast.folder, "plain").write(["not a pod"])
    source = {"type": "filestream", "paths": [holdfast.folder / "docker" / "*" / "*.log"],
              "parsers": [{"container": None}]}
    events = run_once(holdfast, inputs=[source], processors=[{"add_kubernetes_metadata": None}])
    assert {event["message"]: event.get("kubernetes", {}).get("namespace")
            for event in events} == {"a": "shop", "not a pod": None}

    only_by_id = DockerContainer(holdfast.folder, "db app 0").write(["c"])
    only_by_id.config.unlink()
    api.put(pod)
    api.put(make_pod("db", labels={"logging": "on"}))
    labelled.write(["b"])
    plain.write(["dropped"])
    events = run_once(holdfast, inputs=[source],
                      processors=[{"add_kubernetes_metadata": api.settings}, ONLY_LABELLED])
    assert {event["message"]: event["kubernetes"]["pod"]["name"]
            for event in events} == {"b": "web", "c": "db"}


@pytest.mark.parametrize("indexer, matcher, line, container", [
    ("ip_port", {"fields.lookup_fields": ["none", "message"]}, "10.1.2.3", None),
    ("ip_port", {"field_format.format": "%{[message]}:8080"}, "10.1.2.3", "app"),
    ("pod_name", {"fields": {"lookup_fields": ["message"], "regex_pattern": "<(?P<key>.*)>"}},
     "from <shop/web>", None),
])
def test_indexers_and_matchers_join_any_event(holdfast, api, indexer, matcher, line, container):
    api.put(make_pod("web"))
    holdfast.configure(inputs=[{"type": "stdin"}], outputs=CONSOLE, processors=[
        {"add_kubernetes_metadata": {**api.settings, "indexers": [{indexer: None}],
                                     "matchers": [matcher]}}])
    found, other = json_lines(holdfast.once(stdin=f"{line}\nother\n").stdout)
    assert_fields(found, {"kubernetes.pod.name": "web", "kubernetes.container.name": container})
    assert_fields(other, {"kubernetes.pod.name": None, "log.flags": None})


def test_logs_path_finds_the_pod_of_a_volume(holdfast, api):
    pod = api.put(make_pod("web"))
    path = holdfast.folder / "kubelet" / pod["metadata"]["uid"] / "volumes" / "app.log"
    path.parent.mkdir(parents=True)
    path.write_text("a\n")
    [event] = run_once(holdfast, inputs=[{"type": "filestream", "paths": [path]}], processors=[
        {"add_kubernetes_metadata": {**api.settings, "matchers": [{"logs_path": {
            "logs_path": holdfast.folder / "kubelet", "resource_type": "pod"}}]}}])
    assert_fields(event, {"kubernetes.pod.name": "web"})


@pytest.mark.parametrize("settings, sections, words", [
    ({}, {"processors": [ONLY_LABELLED]}, "no API server is configured"),
    ({}, {"routes": [{"match": "**", "to": ["console"],
                      "when.has_fields": ["kubernetes.deployment.name"]}]}, "no API server"),
    ({}, {"processors": [{"rewrite_tag.tag": "k.%{[kubernetes][labels][app]}"}]}, "no API server"),
    ({"in_cluster": True}, {"processors": [{"drop_event.when.equals": {
        "kubernetes.annotations.skip": "yes"}}]}, "set include_annotations"),
    ({"in_cluster": True, "add_resource_metadata.node.enabled": False},
     {"processors": [{"drop_event.when.equals.kubernetes.node.labels.a": "b"}]},
     "add_resource_metadata"),
    ({"in_cluster": True}, {"processors": [{"drop_event.when.not.equals": {
        "kubernetes.labels.app.kubernetes.io/name": "web"}}]}, "write _ for each dot"),
    ({"in_cluster": True, "include_labels": ["app"]}, {"processors": [ONLY_LABELLED]},
     "add it to include_labels"),
    ({"in_cluster": True, "exclude_labels": ["logging"]}, {"processors": [ONLY_LABELLED]},
     "take it out of exclude_labels"),
    ({"indexers": [{"pod_id": None}]}, {}, 'did you mean "pod_uid"'),
    ({"default_matchers.enabled": False}, {}, "has no matcher"),
])
def test_check_refuses_a_rule_whose_field_would_never_be_set(holdfast, settings, sections, words):
    assert words in refusal(holdfast, inputs=[by_links(holdfast.folder, **settings)], **sections)


@pytest.mark.parametrize("settings, processor", [
    ({"in_cluster": True}, ONLY_LABELLED),
    ({"in_cluster": True}, {"drop_event.when.range.kubernetes.labels.tier.gte": 2}),
    ({"in_cluster": True, "labels.dedot": False},
     {"drop_event.when.has_fields": ["kubernetes.labels.app.kubernetes.io/name"]}),
    ({}, {"drop_fields.fields": ["kubernetes.labels"]}),
    ({}, {"drop_event.when.equals.kubernetes.namespace": "kubernetes.job"}),
])
def test_check_outside_the_cluster_takes_what_will_work(holdfast, settings, processor):
    holdfast.configure(inputs=[by_links(holdfast.folder, **settings)], outputs=CONSOLE,
                       processors=[processor])
    holdfast.run("check", "-c", holdfast.config)


FILES = {"type": "filestream", "paths": ["/nonexistent/kubernetes/*.log"]}
LOOKUP = {"add_kubernetes_metadata.in_cluster": True}


@pytest.mark.parametrize("source, sections", [
    ({}, {"processors": [ONLY_LABELLED]}),
    ({"parsers": [{"ndjson": None}]}, {"processors": [ONLY_LABELLED, LOOKUP]}),
    ({"processors": [ONLY_LABELLED]}, {"processors": [LOOKUP]}),
    ({}, {"routes": [{"filter": "**", "processors": [ONLY_LABELLED, LOOKUP]},
                     {"match": "**", "to": ["console"]}]}),
])
def test_check_refuses_a_rule_that_comes_before_its_field(holdfast, source, sections):
    assert "put add_kubernetes_metadata before it" in refusal(
        holdfast, inputs=[{**FILES, **source}], **sections)


@pytest.mark.parametrize("inputs", [
    [{"type": "forward"}],
    [{**FILES, "parsers": [{"ndjson": None}]}],
    [{**FILES, "fields": {"kubernetes.labels.logging": "on"}, "fields_under_root": True}],
    [{"type": "stdin"}, {**FILES, "processors": [LOOKUP]}],
])
def test_check_takes_a_rule_whose_field_may_have_another_source(holdfast, inputs):
    holdfast.configure(inputs=inputs, outputs=CONSOLE, processors=[ONLY_LABELLED])
    holdfast.run("check", "-c", holdfast.config)


def test_try_does_not_decide_a_rule_on_labels(holdfast):
    holdfast.configure(inputs=[FILES], outputs=CONSOLE, processors=[LOOKUP, ONLY_LABELLED])
    shown = holdfast.run("try", "-c", holdfast.config, stdin="a\n").stdout
    assert "unknown pod" in shown and "dropped" not in shown


@pytest.mark.parametrize("cluster, user, words", [
    ({}, {"exec": {"command": "aws"}}, "exec: is not supported"),
    ({}, {"token": "a\nHost: b"}, "odd characters"),
    ({"certificate-authority": "missing.crt"}, {}, "missing.crt"),
    ({"certificate-authority-data": "???"}, {}, "is not PEM in Base64"),
])
def test_check_reads_the_kubeconfig(holdfast, cluster, user, words):
    path = write_kubeconfig(holdfast.folder / "kubeconfig",
                            {"server": "https://127.0.0.1:1", **cluster}, user)
    assert words in refusal(holdfast, inputs=[by_links(holdfast.folder, kube_config=path)])


def test_the_node_is_that_of_the_agents_own_pod(holdfast, api):
    (holdfast.folder / "namespace").write_text("shop")
    api.put(make_pod(socket.gethostname()))
    del api.settings["node"]
    assert_fields(fields_of(holdfast, api, make_pod("web")), {"kubernetes.node.labels.zone": "z"})


def test_a_kubeconfig_that_nothing_needs_stops_nothing(holdfast):
    log_of(holdfast.folder, make_pod("web")).write(["a"])
    env = {"KUBECONFIG": str(holdfast.folder / "absent")}
    [event] = run_once(holdfast, env, inputs=[by_links(holdfast.folder)])
    assert_fields(event, {"kubernetes.pod.name": "web"})
    holdfast.run("check", "-c", holdfast.config, env=env)
