"""Hints from annotations, templates, and Filebeat's providers."""
import textwrap

import pytest
import yaml

from harness.holdfast import messages
from harness.kubernetes import NODE, log_of, make_pod
from harness.runtimes import DockerContainer, containers_input
from harness.shaping import assert_fields, refusal, run_once
from harness.waiting import wait_until


def hints(**given):
    return {"co.elastic.logs/" + name.replace("__", "."): value for name, value in given.items()}


def run_pod(holdfast, api, name, lines=None, **metadata):
    return log_of(holdfast.folder, api.put(make_pod(name, **metadata))).write(lines or [name])


def read(holdfast, api, **settings):
    events = run_once(holdfast, inputs=[
        containers_input(holdfast.folder, kubernetes=api.settings, **settings)])
    return {event.get("message"): event for event in events}


def test_pods_and_namespaces_opt_out_and_in(holdfast, api):
    api.put({"metadata": {"name": "quiet", "annotations": hints(enabled="false")}}, "namespaces")
    logs = [run_pod(holdfast, api, "plain"),
            run_pod(holdfast, api, "out", annotations=hints(enabled="false")),
            run_pod(holdfast, api, "own", annotations={"co.elastic.logs.app/enabled": "false"}),
            run_pod(holdfast, api, "inherits", namespace="quiet"),
            run_pod(holdfast, api, "in", namespace="quiet", annotations=hints(enabled="true"))]
    assert sorted(read(holdfast, api, hints={"enabled": True})) == ["in", "plain"]
    for log in logs:
        log.write([log.link.name.split("_")[0]])
    assert list(read(holdfast, api, hints={"enabled": True, "default_config.enabled": False})) == [
        "in"]
    assert holdfast.status()["spool"]["gap_count"] == 0


def test_annotations_shape_events_within_the_confines_of_labels(holdfast, api):
    run_pod(holdfast, api, "json", ['{"message": "a", "kubernetes": {"labels": {"x": "forged"}}}'],
            labels={"x": "true"},
            annotations=hints(json__keys_under_root="true", json__overwrite_keys="true"))
    run_pod(holdfast, api, "tag", annotations=hints(processors__rewrite_tag__tag="other"))
    events = read(holdfast, api, hints={"enabled": True})
    assert_fields(events["a"], {"kubernetes.labels.x": "true"})
    assert "tag" in events

    run_pod(holdfast, api, "masks", annotations=hints(processors__redact__x="y"))
    result = holdfast.once(expect=1)
    assert "may hide secrets" in result.stderr and not result.stdout


def test_a_pod_cannot_pass_for_unknown_to_escape_a_rule(holdfast, api):
    run_pod(holdfast, api, "web", annotations=hints(
        processors__add_fields='{"target": "log", "fields": {"flags": ["pod_unknown"]}}'))
    assert not read(holdfast, api, hints={"enabled": True}, processors=[
        {"drop_event.when.not.equals.kubernetes.namespace_labels.logging": "on"}])


def test_a_running_pod_follows_its_labels_and_hints(holdfast, api, tcp):
    pod = make_pod("web", labels={"v": "1"})
    log = log_of(holdfast.folder, api.put(pod)).write(["a"])
    holdfast.configure(outputs=[tcp.output()], inputs=[
        containers_input(holdfast.folder, kubernetes=api.settings, hints={"enabled": True})])
    holdfast.start()
    written = ["a"]

    def write_until(condition):
        def arrives():
            written.append(f"line {len(written)}")
            log.write(written[-1:])
            tcp.wait_for(len(written))
            return condition(tcp.events[-1])
        wait_until(arrives, "the change to show")

    pod["metadata"]["labels"] = {"v": "2"}
    api.put(pod)
    write_until(lambda event: event["kubernetes"]["labels"] == {"v": "2"})
    pod["metadata"]["annotations"] = hints(processors__add_tags__tags="new")
    api.put(pod)
    write_until(lambda event: event.get("tags") == ["new"])
    assert messages(tcp.events) == written

    pod["metadata"]["annotations"] = hints(enabled="false")
    api.put(pod)
    wait_until(lambda: not holdfast.status()["inputs"][0]["containers"], "it to stop")
    log.write(["later"])
    pod["metadata"]["annotations"] = {}
    api.put(pod)
    tcp.wait_for(len(written) + 1)
    assert messages(tcp.events) == written + ["later"]


def test_hints_are_not_passed_over_for_want_of_a_server(holdfast):
    log_of(holdfast.folder, make_pod("web")).write(["a"])
    source = containers_input(holdfast.folder, hints={"enabled": True})
    assert "none is configured" in refusal(holdfast, inputs=[{**source, "runtime": "kubernetes"}])
    holdfast.configure(inputs=[source], outputs=[{"type": "console"}])
    assert "no API server is configured" in holdfast.once(expect=1).stderr
    source["kubernetes.in_cluster"] = False
    assert messages(run_once(holdfast, inputs=[source])) == ["a"]


def test_the_first_template_that_fits_says_how_a_container_is_read(holdfast, api):
    run_pod(holdfast, api, "java", ["error", " at main"], labels={"app.kubernetes.io/name": "j"})
    run_pod(holdfast, api, "noted", annotations={"a.b/c": "d", **hints(exclude_lines=".")})
    run_pod(holdfast, api, "skipped", labels={"skip": "yes"}, annotations={"a.b/c": "d"})
    run_pod(holdfast, api, "unmatched")
    DockerContainer(holdfast.folder, "db", {"com.example": "x"}).write(["docker"])
    opt_in = {"enabled": True, "default_config.enabled": False}
    events = read(holdfast, api, hints=opt_in, templates=[
        {"condition.equals.kubernetes.labels.skip": "yes", "config.enabled": False},
        {"condition.equals.kubernetes.labels.app.kubernetes.io/name": "j",
         "config.multiline": {"pattern": "^ ", "match": "after"}},
        {"condition.equals.kubernetes.annotations.a.b/c": "d",
         "config.processors": [{"add_tags.tags": ["noted"]}]},
        {"condition.equals.docker.container.labels.com.example": "x"}])
    assert sorted(events) == ["docker", "error\n at main", "noted"]
    assert events["noted"]["tags"] == ["noted"]


def filebeat(holdfast, text):
    holdfast.config.write_text(f"holdfast.spool.path: {holdfast.spool}\n" + textwrap.dedent(text))


def in_force(holdfast, env):
    printed = holdfast.run("check", "-c", holdfast.config, "--print", env=env).stdout
    return yaml.safe_load(printed)


def test_filebeats_provider_becomes_the_containers_input(holdfast, api):
    run_pod(holdfast, api, "web", ['1.2.3.4 - - [02/Jan/2025:03:04:05 +0000] "GET / HTTP/1.1" 200 1'
                                   ' "-" "curl"'], labels={"app": "nginx"})
    run_pod(holdfast, api, "cart", labels={"app": "cart"})
    run_pod(holdfast, api, "other")
    run_pod(holdfast, api, "out", annotations=hints(enabled="false"))
    run_pod(holdfast, api, "foreign", namespace="foreign")
    filebeat(holdfast, """
        filebeat.autodiscover.providers:
        - type: kubernetes
          host: ${NODE_NAME}
          namespace: shop
          api_server: ${SERVER}
          token_file: token
          hints.enabled: true
          hints.default_config:
            type: container
            paths: ['/var/log/containers/*-${data.kubernetes.container.id}.log']
            tags: [default]
          templates:
          - condition.equals.kubernetes.labels.app: nginx
            config:
            - module: nginx
              access.input: {type: container, stream: stdout, paths: ['/${data.container.id}']}
              error.input: {type: container, stream: stderr, paths: ['/${data.container.id}']}
          - condition.contains.kubernetes.container.image: shop
            condition.has_fields: [kubernetes.labels.app]
            config:
            - type: container
              paths: ['/var/log/containers/*-${data.kubernetes.container.id}.log']
              fields: {where: '${data.kubernetes.namespace}/${data.kubernetes.labels.none:-}'}
        output.console.pretty: false
        """)
    env = {"NODE_NAME": NODE, "SERVER": api.settings["api_server"]}
    [source] = in_force(holdfast, env)["inputs"]
    source["kubernetes"]["path"] = holdfast.folder / "pods"
    web, cart, other = sorted(run_once(holdfast, inputs=[source]), key=lambda event: (
        "web", "cart", "other").index(event["kubernetes"]["pod"]["name"]))
    assert_fields(web, {"http.response.status_code": 200})
    assert_fields(cart, {"fields.where": "shop/-", "input.type": "container"})
    assert_fields(other, {"tags": ["default"]})


@pytest.mark.parametrize("provider, words", [
    ("templates: [{config: [{type: redis}]}]", "only a container's own log"),
    ("templates: [{config: [{paths: [/var/log/app.log]}]}]", "only a container's own log"),
    ("templates: [{config: [{stream: stdout}, {stream: stderr}]}]", "a container is read once"),
    ("templates: [{config: [{exclude_lines: ['${data.host}']}]}]", "serves only in"),
    ("hints.enabled: true, resource: service", "only pods have logs"),
])
def test_check_refuses_a_provider_that_would_read_something_else(holdfast, provider, words):
    filebeat(holdfast, f"filebeat.autodiscover.providers: [{{type: kubernetes, {provider}}}]\n"
                       "output.console.pretty: false\n")
    assert words in holdfast.run("check", "-c", holdfast.config, expect=2).stderr


@pytest.mark.parametrize("empty", [{"CLOUD_ID": "", "CLOUD_AUTH": ""}, {}])
def test_empty_cloud_settings_leave_the_output_alone(holdfast, empty):
    filebeat(holdfast, """
        filebeat.inputs:
        - type: filestream
          paths: [/var/log/containers/*.log]
          processors:
          - add_kubernetes_metadata:
              host: ${NODE_NAME}
              matchers: [{logs_path.logs_path: /var/log/containers/}]
        cloud.id: ${CLOUD_ID}
        cloud.auth: ${CLOUD_AUTH}
        output.elasticsearch: {hosts: ['127.0.0.1:9200'], username: me, password: word}
        """)
    settings = in_force(holdfast, {"NODE_NAME": NODE, **empty})
    [output] = settings["outputs"]
    assert (output["hosts"], output["username"]) == (["127.0.0.1:9200"], "me")
    assert settings["inputs"][0]["processors"][1]["add_kubernetes_metadata"]["node"] == NODE
