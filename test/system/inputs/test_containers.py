"""The containers input, and the processors that add the same fields."""
import gzip
import json
import shutil

import pytest

from harness.holdfast import json_lines, messages, numbered
from harness.runtimes import DockerContainer, PodContainer, TIME, containers_input
from harness.shaping import CONSOLE, assert_fields, refusal, run_once
from harness.waiting import wait_until


def read(holdfast, **settings):
    return run_once(holdfast, inputs=[containers_input(holdfast.folder, **settings)])


def read_with_hints(holdfast, **default_config):
    return read(holdfast, hints={"enabled": True, "default_config": default_config})


def hinted(holdfast, hints, name="web"):
    return DockerContainer(holdfast.folder, name,
                           {f"co.elastic.logs/{hint}": value for hint, value in hints.items()})


def pod_fields(pod):
    return {"kubernetes.namespace": "shop", "kubernetes.pod.name": "cart-7d9",
            "kubernetes.pod.uid": pod.UID, "kubernetes.container.name": "side-car",
            "container.id": pod.id}


def test_events_say_which_container_they_are_from(holdfast):
    web = DockerContainer(holdfast.folder, "web", {"com.example.team": "a"}).write(["a"], "stderr")
    first = PodContainer(holdfast.folder, "cart-7d9", "side-car").write(["b"])
    restarted = PodContainer(holdfast.folder, "cart-7d9", "side-car", 1).write(["c"])

    a, b, c = sorted(read(holdfast), key=lambda event: event["message"])
    assert_fields(a, {"container.id": web.id, "container.name": "web", "stream": "stderr",
                      "container.image.name": "shop:1.2", "container.runtime": "docker",
                      "container.labels.com_example_team": "a", "@timestamp": TIME})
    assert "hunter2" not in json.dumps(a)
    assert_fields(b, pod_fields(first))
    assert_fields(c, pod_fields(restarted))


def test_containers_with_the_same_output_resume_apart(holdfast):
    twins = [DockerContainer(holdfast.folder, name).write(numbered(0, 50)) for name in "ab"]
    assert len(read(holdfast)) == 100
    twins[0].write(["more"])
    [event] = read(holdfast)
    assert_fields(event, {"message": "more", "container.name": "a"})


def test_a_heartbeat_does_not_list_the_containers(holdfast, tcp):
    DockerContainer(holdfast.folder, "web").write([])
    holdfast.configure(inputs=[containers_input(holdfast.folder), {"type": "heartbeat"}],
                       outputs=[tcp.output()], spool={"flush_interval": "10ms"})
    holdfast.start()
    tcp.wait_for(1)
    entry = tcp.events[0]["holdfast"]["status"]["inputs"][0]
    assert entry["type"] == "containers" and "containers" not in entry


def test_a_renamed_container_goes_by_its_new_name(holdfast, tcp):
    holdfast.configure(inputs=[containers_input(holdfast.folder, exclude_containers=["hidden"])],
                       outputs=[tcp.output()])
    container = DockerContainer(holdfast.folder, "hidden").write(["0"])
    holdfast.start()

    def rename(name, *followed):
        config = {**json.loads(container.config.read_text()), "Name": f"/{name}"}
        container.config.with_suffix(".new").write_text(json.dumps(config))
        container.config.with_suffix(".new").rename(container.config)
        wait_until(lambda: followed == tuple(
            entry["name"] for entry in holdfast.status()["inputs"][0]["containers"]), name)

    rename("web", "web")
    tcp.wait_for(1)
    rename("shop", "shop")
    container.write(["1"])
    tcp.wait_for(2)
    rename("hidden")
    container.write(["2"])
    rename("back", "back")
    tcp.wait_for(3)
    assert [(event["message"], event["container"]["name"]) for event in tcp.events] == [
        ("0", "web"), ("1", "shop"), ("2", "back")]


def test_containers_come_rotate_and_go_while_the_agent_runs(holdfast, tcp):
    quick = {"default_config.prospector.scanner.check_interval": "20ms"}
    holdfast.configure(inputs=[containers_input(holdfast.folder, hints=quick)],
                       outputs=[tcp.output()])
    agent = holdfast.start()

    def followed():
        return [entry["name"] for entry in holdfast.status()["inputs"][0]["containers"]]

    pod = PodContainer(holdfast.folder, "cart", "app").write(numbered(0, 10))
    tcp.wait_for(10)
    assert followed() == ["shop/cart/app"]
    pod.write(numbered(10, 20))
    pod.log.rename(f"{pod.log}.20250102-030405")
    pod.write(numbered(20, 30))
    tcp.wait_for(30)
    pod.write(numbered(30, 20000))
    shutil.rmtree(pod.folder.parent)
    wait_until(lambda: followed() == [], "the container to be let go")
    tcp.wait_for(20000)
    agent.stop()
    assert messages(tcp.events) == numbered(0, 20000)


def test_a_log_that_was_rotated_before_it_was_found_is_read_whole(holdfast):
    web = DockerContainer(holdfast.folder, "web").write(["old"])
    web.log.with_suffix(".log.1.gz").write_bytes(gzip.compress(web.log.read_bytes()))
    web.log.unlink()
    web.write(["new"])
    assert messages(read(holdfast)) == ["old", "new"]
    assert read(holdfast) == []


def test_positions_outlive_a_missing_folder_but_not_a_container(holdfast):
    web = DockerContainer(holdfast.folder, "web").write(["a"])
    assert messages(read(holdfast)) == ["a"]
    for moved, again in (web.folder.parent, []), (web.folder, ["a"]):
        moved.rename(holdfast.folder / "away")
        assert read(holdfast) == []
        (holdfast.folder / "away").rename(moved)
        assert messages(read(holdfast)) == again


def test_a_runtime_that_was_asked_for_must_be_there(holdfast):
    holdfast.configure(inputs=[containers_input(holdfast.folder, runtime="docker")],
                       outputs=CONSOLE)
    assert "docker: No such file" in holdfast.once(expect=1).stderr


@pytest.mark.parametrize("runtime, name", [("all", "container.name"),
                                           ("kubernetes", "kubernetes.pod.name")])
def test_a_pod_that_runs_on_docker_is_read_once(holdfast, runtime, name):
    docker = DockerContainer(holdfast.folder, "cart").write(["a"])
    PodContainer(holdfast.folder, "cart", "app").log.symlink_to(docker.log)
    [event] = read(holdfast, runtime=runtime)
    assert_fields(event, {"message": "a", name: "cart"})


def test_containers_are_chosen_by_name(holdfast):
    for name in "web-1", "web-2", "db":
        DockerContainer(holdfast.folder, name).write([name])
    PodContainer(holdfast.folder, "cart", "app").write(["cart"])
    events = read(holdfast, include_containers=["^web", "^shop/"], exclude_containers="2$")
    assert sorted(messages(events)) == ["cart", "web-1"]


def test_a_log_is_read_without_its_configuration(holdfast):
    web = DockerContainer(holdfast.folder, "web").write(["a"])
    web.config.write_text("{")
    [event] = read_with_hints(holdfast)
    assert_fields(event, {"message": "a", "container.id": web.id, "container.name": None})


def test_hints_count_only_when_enabled(holdfast):
    hinted(holdfast, {"enabled": "false", "exclude_lines": "a"}).write(["a"])
    assert messages(read(holdfast)) == ["a"]


@pytest.mark.parametrize("by_default, expected", [(True, ["in", "plain"]), (False, ["in"])])
def test_containers_opt_out_or_in(holdfast, by_default, expected):
    hinted(holdfast, {"enabled": "false", "mistake": "1"}, "out").write(["out"])
    hinted(holdfast, {"enabled": "true"}, "in").write(["in"])
    hinted(holdfast, {}, "plain").write(["plain"])
    assert sorted(messages(read_with_hints(holdfast, enabled=by_default))) == expected


def test_hints_replace_the_default_way_of_joining_and_filtering(holdfast):
    lines = ["a", " b", "+c", "noise", "more noise"]
    hinted(holdfast, {}, "plain").write(lines)
    DockerContainer(holdfast.folder, "web", {
        "co.elastic.logs.web/multiline.pattern": r"^\+", "co.elastic.logs/multiline.pattern": "x",
        "co.elastic.logs/multiline.match": "after", "co.elastic.logs.other/enabled": "false",
        "co.elastic.logs/exclude_lines": "^noise, ^more"}).write(lines)
    events = read_with_hints(holdfast, parsers=[{"multiline": {"pattern": "^ ", "match": "after"}}])
    by_name = {name: messages(event for event in events if event["container"]["name"] == name)
               for name in ("plain", "web")}
    assert by_name == {"plain": ["a\n b", "+c", "noise", "more noise"], "web": ["a", " b\n+c"]}


def test_processors_from_hints_run_in_the_order_of_their_numbers(holdfast):
    hinted(holdfast, {
        "json.add_error_key": "true",
        "processors.add_tags": '{"tags": ["last"]}',
        "processors.10.rename.fields.0.from": "b", "processors.10.rename.fields.0.to": "c",
        "processors.9.rename.fields": '[{"from": "json.a", "to": "b"}]',
        "processors.11.drop_event.when.equals.c": "2",
    }).write(['{"a": 1}', '{"a": 2}'])
    [event] = read_with_hints(holdfast)
    assert_fields(event, {"c": 1, "tags": ["last"]})


def test_a_module_from_a_hint_parses_each_stream_as_its_own_log(holdfast):
    web = hinted(holdfast, {"module": "nginx"})
    web.write(['10.0.0.1 - - [10/Oct/2024:13:55:36 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl"'])
    web.write(["2024/10/10 13:55:36 [warn] 7#7: low on files"], "stderr")
    access, error = read_with_hints(holdfast)
    assert_fields(access, {"event.dataset": "nginx.access", "url.path": "/a"})
    assert_fields(error, {"event.dataset": "nginx.error", "message": "low on files"})


def test_hints_expand_nothing_and_cannot_change_whose_event_it_is(holdfast):
    web = hinted(holdfast, {
        "json.keys_under_root": "true", "json.overwrite_keys": "true",
        "processors.1.add_fields.fields.a": "${HOME} ${file:holdfast.yml}",
        "processors.2.drop_fields.fields": "container.id",
    }).write(['{"container": {"name": "db"}, "container.name": "db", "kubernetes": {"pod": "x"},'
              ' "@metadata": {"index": "other"}}'])
    [event] = run_once(holdfast, processors=[{"drop_event.when.has_fields": ["@metadata.index"]}],
                       inputs=[containers_input(holdfast.folder, hints={"enabled": True})])
    assert_fields(event, {"fields.a": "${HOME} ${file:holdfast.yml}", "container.id": web.id,
                          "container.name": "web", "kubernetes.pod": None})


@pytest.mark.parametrize("hints, reason", [
    ({"paths": "holdfast.yml"}, 'unknown setting "paths"'),
    ({"raw": '[{"type": "filestream", "paths": ["holdfast.yml"]}]'}, 'unknown setting "raw"'),
    ({"module": "../holdfast"}, "unknown module"),
    ({"processors.grok.patterns": "a", "processors.grok.pattern_files": "holdfast.yml"},
     "cannot name files"),
    ({"processors.rewrite_tag.tag": "audit"}, "not a processor that a hint may use"),
    ({"processors": '[{"if": {"has_fields": "message"}, "then": {"rewrite_tag": {}}}]'},
     "not a processor that a hint may use"),
    ({"processors.add_fields.fields.a": "%{message}"}, "only fixed text"),
    ({"multiline.pattern": "("}, "bad regular expression"),
    ({"json": "a", "json.target": "b"}, "clashes"),
    ({"exclude_lines": "a" * 20000}, "16 KiB"),
])
def test_a_bad_hint_is_reported_and_the_log_is_still_read(holdfast, hints, reason):
    hinted(holdfast, hints).write(["a"])
    holdfast.configure(inputs=[containers_input(holdfast.folder, hints={"enabled": True})],
                       outputs=CONSOLE)
    result = holdfast.once()
    assert messages(json_lines(result.stdout)) == ["a"]
    assert reason in result.stderr and "container web" in result.stderr


@pytest.mark.parametrize("hints", [
    {"processors.1.redact.keys": "pin"},
    {"processors.replace.fields": '[{"field": "message", "pattern": "[0-9]"}]'},
    {"processors.1": '{"script": {"source": "mask()"}}'},
    {"raw": '[{"processors": [{"drop_fields": {"fields": ["message"]}}]}]'},
    {"processors.drop_fields.fields": "message", "multiline.pattern": "("},
])
def test_a_log_is_not_read_without_hints_that_were_to_mask_it(holdfast, tcp, hints):
    hinted(holdfast, hints).write(["pin=1234"])
    hinted(holdfast, {"processors.add_tags.tgs": "replace"}, "other").write(["fine"])
    holdfast.configure(inputs=[containers_input(holdfast.folder, hints={"enabled": True})],
                       outputs=[tcp.output()])
    assert "container web has hints that may hide" in holdfast.once(expect=1).stderr
    agent = holdfast.start()
    agent.wait_for_log("is not read")
    listed = {item["name"]: item for item in holdfast.status()["inputs"][0]["containers"]}
    assert "may hide secrets" in listed["web"]["error"] and "error" not in listed["other"]
    agent.stop()
    tcp.wait_for_messages(["fine"])
    assert set(messages(tcp.events)) == {"fine"}


@pytest.mark.parametrize("defaults, reason", [
    ({"paths": ["/a"]}, "leave it out"),
    ({"enabled": False}, "no container would be read"),
    ({"parsers": [{"ndjsn": {}}]}, 'did you mean "ndjson"'),
])
def test_the_defaults_are_checked_before_any_container_is_found(holdfast, defaults, reason):
    settings = containers_input(holdfast.folder, hints={"default_config": defaults})
    assert reason in refusal(holdfast, inputs=[settings])


def test_try_reads_sample_lines_as_a_containers_log(holdfast):
    holdfast.configure(inputs=[containers_input(holdfast.folder)], outputs=CONSOLE)
    result = holdfast.run("try", "-c", holdfast.config, "--input", "containers",
                          stdin=f"{TIME} stdout P two \n{TIME} stdout F pieces\n")
    assert '"two pieces"' in result.stdout


def test_processors_add_the_same_fields_to_files_that_are_read_by_path(holdfast):
    web = DockerContainer(holdfast.folder, "web").write(["a"])
    pod = PodContainer(holdfast.folder, "cart-7d9", "side-car").write(["b"])
    (holdfast.folder / "plain.log").write_text("c\n")
    events = run_once(
        holdfast, processors=[{"add_docker_metadata": None}, {"add_kubernetes_metadata": None}],
        inputs=[{"type": "filestream", "paths": [web.log, pod.link, holdfast.folder / "plain.log"],
                 "prospector.scanner.symlinks": True, "parsers": [{"container": None}]}])
    a, b, c = sorted(events, key=lambda event: event["message"])
    assert_fields(a, {"container.id": web.id, "container.name": "web"})
    assert_fields(b, pod_fields(pod))
    assert "container" not in c and "kubernetes" not in c
