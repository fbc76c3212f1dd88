"""Lines wait for the metadata of their pod, whatever the API server does."""
import json
import shutil
import socket
import time

import pytest

from harness.holdfast import messages
from harness.kubernetes import by_links, log_of, make_pod
from harness.runtimes import containers_input
from harness.shaping import assert_fields
from harness.waiting import wait_until

ONLY_LABELLED = {"drop_event.when.not.equals.kubernetes.labels.logging": "on"}
both_inputs = pytest.mark.parametrize("kind", ["filestream", "containers"])


def configure(holdfast, api, tcp, kind="filestream", processors=(ONLY_LABELLED,), **settings):
    settings = {**api.settings, **settings}
    quick = {"default_config.prospector.scanner.check_interval": "20ms"}
    source = (by_links(holdfast.folder, **settings) if kind == "filestream"
              else containers_input(holdfast.folder, kubernetes=settings, hints=quick))
    holdfast.configure(inputs=[source], processors=processors, outputs=[tcp.output()])


def labelled(name):
    return make_pod(name, labels={"logging": "on"})


def wait_for_status(holdfast, words):
    wait_until(lambda: words in str(holdfast.status()["diagnosis"]),
               lambda: f"{words!r} in {holdfast.status()}")


def remove(log):
    log.link.unlink()
    shutil.rmtree(log.folder.parent)


def gaps(holdfast):
    return holdfast.status()["spool"]["gap_count"]


@both_inputs
def test_lines_wait_out_an_outage_even_if_their_pod_is_removed(holdfast, api, tcp, kind):
    api.stop()
    _, removed, _ = (log_of(holdfast.folder, api.put(pod)).write([pod["metadata"]["name"]])
                     for pod in (labelled("kept"), labelled("removed"), make_pod("unwanted")))
    configure(holdfast, api, tcp, kind)
    holdfast.start()
    wait_for_status(holdfast, "waits for the metadata of its pod: cannot list pods")
    wait_until(lambda: str(holdfast.status()["inputs"]).count("waits for") == 3, "all to wait")
    remove(removed)
    assert holdfast.status()["inputs"][0]["read"] == 0
    api.start()
    tcp.wait_for(2)
    wait_until(lambda: holdfast.status()["inputs"][0]["filtered"] == 1, "the third to be judged")
    assert sorted(messages(tcp.events)) == ["kept", "removed"]
    wait_until(lambda: not holdfast.status()["kubernetes"][0]["error"], "the error to go")
    assert gaps(holdfast) == 0


@both_inputs
def test_lines_that_no_rule_needs_it_for_go_on_flagged(holdfast, api, tcp, kind):
    api.interfere = lambda *_: (403, {"message": "pods is forbidden"})
    log_of(holdfast.folder, labelled("web")).write(["a"])
    configure(holdfast, api, tcp, kind, processors=[])
    holdfast.start()
    tcp.wait_for(1)
    assert_fields(tcp.events[0], {"kubernetes.pod.name": "web", "log.flags": ["pod_unknown"]})
    wait_for_status(holdfast, "HTTP 403: pods is forbidden")


def test_a_refused_namespace_holds_up_only_rules_that_name_it(holdfast, api, tcp):
    api.interfere = lambda resource, _: resource != "pods" and (403, {"message": "forbidden"})
    log = log_of(holdfast.folder, api.put(labelled("web"))).write(["a"])
    configure(holdfast, api, tcp)
    agent = holdfast.start()
    tcp.wait_for(1)
    configure(holdfast, api, tcp, processors=[
        {"drop_event.when.not.equals.kubernetes.namespace_labels.team": "a"}])
    agent.reload()
    log.write(["b"])
    wait_for_status(holdfast, "of its pod: cannot list namespaces")
    api.interfere = lambda *_: None
    tcp.wait_for(2)
    assert api.count("pods") == 1  # the reload kept the watch


@both_inputs
def test_a_deleted_pod_is_remembered_across_a_kill_until_its_log_is_gone(holdfast, api, tcp, kind):
    pod = api.put(labelled("web"))
    log = log_of(holdfast.folder, pod).write(["a"])
    configure(holdfast, api, tcp, kind, cleanup_timeout="100ms")
    agent = holdfast.start()
    tcp.wait_for(1)
    api.delete(pod)
    api.delete(api.put(labelled("without a log")))
    api.put(labelled("last"))
    log_of(holdfast.folder, api.objects["pods"]["last"]).write(["b"])
    tcp.wait_for(2)
    wait_until(lambda: holdfast.status()["kubernetes"][0]["pods"] == 2, "a sweep")
    agent.kill()

    api.stop()
    log.write(["last words"])
    holdfast.start()
    wait_until(lambda: "last words" in messages(tcp.events), "the last line")
    assert_fields(tcp.events[-1], {"kubernetes.labels.logging": "on", "log.flags": None,
                                   "kubernetes.namespace_labels.team": "a"})
    api.start()
    remove(log)
    wait_until(lambda: holdfast.status()["kubernetes"][0]["pods"] == 1, "it to be forgotten")


@both_inputs
def test_no_rule_drops_the_lines_of_a_pod_that_was_never_known(holdfast, api, tcp, kind):
    log_of(holdfast.folder, labelled("gone")).write(["a", "debug"])
    log_of(holdfast.folder, api.put(labelled("listed"), announced=False))
    configure(holdfast, api, tcp, kind, processors=[
        ONLY_LABELLED,
        {"if.equals.kubernetes.labels.logging": "on", "then": [{"add_tags.tags": ["on"]}],
         "else": [{"drop_event": None}]},
        {"drop_event.when.equals.message": "debug"}])
    agent = holdfast.start()
    tcp.wait_for(1)
    assert_fields(tcp.events[0], {"message": "a", "log.flags": ["pod_unknown"]})
    assert "knows no pod for" in agent.log
    wait_for_status(holdfast, "did not know 1 pod")
    assert holdfast.status()["inputs"][0]["filtered"] == 1


@both_inputs
def test_neither_a_script_nor_a_lost_flag_drops_an_unknown_pods_lines(holdfast, api, tcp, kind):
    code = "function f(t, s, r) return r.kubernetes.labels and 0 or -1 end"
    log_of(holdfast.folder, labelled("gone")).write(["a"])
    configure(holdfast, api, tcp, kind, processors=[
        {"drop_fields.fields": ["log"]}, ONLY_LABELLED, {"lua": {"call": "f", "code": code}},
        {"move_fields": {"from": "kubernetes", "to": "k8s."}},
        {"drop_event.when.not.equals.k8s.labels.logging": "on"}])
    holdfast.start()
    tcp.wait_for(1)
    assert_fields(tcp.events[0], {"message": "a", "tags": ["_lua_failure"]})


def test_lines_wait_for_a_rule_under_a_new_name(holdfast, api, tcp):
    api.stop()
    log_of(holdfast.folder, api.put(labelled("web"))).write(["a"])
    configure(holdfast, api, tcp, processors=[
        {"move_fields": {"from": "kubernetes", "to": "k8s."}},
        {"drop_event.when.not.equals.k8s.labels.logging": "on"}])
    holdfast.start()
    wait_for_status(holdfast, "waits for")
    api.start()
    tcp.wait_for(1)


@both_inputs
def test_an_unknown_pod_can_wait_until_its_log_becomes_a_gap(holdfast, api, tcp, kind):
    log = log_of(holdfast.folder, labelled("gone")).write(["a"])
    configure(holdfast, api, tcp, kind, unknown_pods="wait")
    holdfast.start()
    wait_for_status(holdfast, "the API server does not know the pod")
    remove(log)
    wait_until(lambda: gaps(holdfast) == 1, "a gap")
    assert holdfast.status()["inputs"][0]["read"] == 0


@both_inputs
def test_a_waiting_log_that_is_removed_outlasts_a_reload(holdfast, api, tcp, kind):
    api.stop()
    log = log_of(holdfast.folder, api.put(labelled("web"))).write(["a"])
    configure(holdfast, api, tcp, kind)
    agent = holdfast.start()
    wait_for_status(holdfast, "waits for")
    remove(log)
    holdfast.config.write_text(holdfast.config.read_text() + "tags: [reloaded]\n")
    agent.reload()
    api.start()
    tcp.wait_for(1)
    assert_fields(tcp.events[0], {"kubernetes.labels.logging": "on", "tags": ["reloaded"]})


def test_a_server_that_never_answers_holds_up_nothing_that_can_go_on(holdfast, api, tcp):
    api.stop()
    log_of(holdfast.folder, labelled("web")).write(["a"])
    configure(holdfast, api, tcp, processors=[])
    with socket.create_server(("127.0.0.1", api.port)):
        agent = holdfast.start()
        tcp.wait_for(1)
        wait_for_status(holdfast, "has not answered yet")
        agent.stop()


def test_a_waiting_container_that_is_gone_after_a_stop_is_a_gap(holdfast, api, tcp):
    api.stop()
    log = log_of(holdfast.folder, labelled("web")).write(["a"])
    configure(holdfast, api, tcp, "containers")
    agent = holdfast.start()
    wait_for_status(holdfast, "waits for")
    agent.stop()
    remove(log)
    holdfast.start()
    wait_until(lambda: gaps(holdfast) == 1, "a gap")


@both_inputs
def test_a_run_with_an_end_fails_and_leaves_the_lines(holdfast, api, tcp, kind):
    api.stop()
    log_of(holdfast.folder, api.put(labelled("web"))).write(["a"])
    configure(holdfast, api, tcp, kind)
    assert "cannot list pods" in holdfast.once(expect=1).stderr
    api.start()
    holdfast.once()
    tcp.wait_for(1)
    assert messages(tcp.events) == ["a"]


def test_a_pod_that_the_watch_missed_is_found_by_a_list(holdfast, api, tcp):
    configure(holdfast, api, tcp)
    holdfast.start()
    wait_until(lambda: api.count(watch=True), "the watch")
    log_of(holdfast.folder, api.put(labelled("web"), announced=False)).write(["a"])
    tcp.wait_for(1)
    assert_fields(tcp.events[0], {"kubernetes.labels.logging": "on"})


def test_pages_are_followed_and_begun_again_when_they_expire(holdfast, api, tcp):
    expiries = [(410, {"message": "the continue parameter is too old"})]
    api.page_size = 2
    api.interfere = lambda _, query: query.get("continue") == "at=4" and expiries and expiries.pop()
    for number in range(7):
        log_of(holdfast.folder, api.put(labelled(f"web-{number}"))).write([f"{number}"])
    api.put(make_pod("elsewhere", node="node-2"))
    configure(holdfast, api, tcp)
    holdfast.start()
    tcp.wait_for(7)
    assert api.count() == 3 + 4 and holdfast.status()["kubernetes"][0]["pods"] == 7


def test_a_watch_goes_on_from_its_version_until_that_expires(holdfast, api, tcp):
    configure(holdfast, api, tcp)
    agent = holdfast.start()
    wait_until(lambda: api.count(watch=True) == 1, "the watch")
    log_of(holdfast.folder, api.put(labelled("web"))).write(["a"])
    tcp.wait_for(1)
    api.end_watches()
    wait_until(lambda: api.count(watch=True) == 2, "the next watch")
    watches = [query for resource, query in api.requests if resource == "pods" and "watch" in query]
    assert (api.count(), watches[1]["resourceVersion"]) == (1, str(len(api.changes)))

    api.put(labelled("missed"), announced=False)
    api.announce("ERROR", {"kind": "Status", "code": 410, "message": "too old resource version"})
    wait_until(lambda: holdfast.status()["kubernetes"][0]["pods"] == 2, "a new list")
    assert "warning" not in agent.log


def test_a_429_is_waited_out_for_as_long_as_it_says(holdfast, api, tcp):
    times = []

    def throttle(resource, query):
        if resource == "pods" and "watch" not in query:
            times.append(time.monotonic())
            return len(times) == 1 and (429, {"message": "too many"}, {"Retry-After": "1"})
    api.interfere = throttle
    log_of(holdfast.folder, api.put(labelled("web"))).write(["a"])
    configure(holdfast, api, tcp)
    holdfast.start()
    tcp.wait_for(1)
    assert times[1] - times[0] > 0.9


def test_a_renewed_token_is_used_and_none_is_shown(holdfast, api, tcp):
    configure(holdfast, api, tcp)
    agent = holdfast.start()
    wait_until(lambda: api.count(watch=True), "the watch")
    old, api.token = api.token, "second-Token-0123456789"
    api.end_watches()
    wait_for_status(holdfast, "HTTP 401")
    assert old not in json.dumps(holdfast.status()) + agent.log
    api.token_file.write_text(api.token)
    log_of(holdfast.folder, api.put(labelled("web"))).write(["a"])
    tcp.wait_for(1)


def test_an_outsized_pod_costs_the_others_nothing(holdfast, api, tcp):
    deep = []
    for _ in range(200):
        deep = [deep]
    api.put(make_pod("large", annotations={"a": "x" * (5 << 20)}))
    api.put(make_pod("deep", finalizers=deep))
    log_of(holdfast.folder, api.put(make_pod("web", labels={"logging": "on", "a": '"}]\\'})))\
        .write(["a"])
    configure(holdfast, api, tcp)
    agent = holdfast.start()
    tcp.wait_for(1)
    assert_fields(tcp.events[0], {"kubernetes.labels.a": '"}]\\'})
    assert "larger than 4 MiB" in agent.log


@pytest.mark.parametrize("body", [b"<html>", b'{"items": [{"metadata": {', b"]" * 9,
                                  b"[" * (2 << 20)], ids=["html", "cut", "closed", "endless"])
def test_a_reply_that_is_no_list_is_never_taken_for_an_empty_one(holdfast, api, tcp, body):
    api.interfere = lambda resource, _: resource == "pods" and (200, body)
    configure(holdfast, api, tcp)
    holdfast.start()
    wait_for_status(holdfast, "cannot list pods: the reply is not")
