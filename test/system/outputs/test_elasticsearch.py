"""The elasticsearch output against a stand-in. test/interop has a real OpenSearch."""
import base64

import pytest

from harness.elasticsearch import Elasticsearch, answer, failure
from harness.holdfast import numbered
from harness.outputs import (dead_letters, deliver, in_turn, lines_input, mistake, probe,
                             records_input)
from harness.receivers import Reply

LINES = numbered(0, 6)


@pytest.fixture
def cluster():
    with Elasticsearch() as instance:
        yield instance


def test_a_lost_reply_makes_no_duplicate(holdfast, cluster):
    def store_and_fail(request):
        cluster.respond = cluster.serve
        cluster.serve(request)
        return Reply(502)
    cluster.respond = store_and_fail
    deliver(holdfast, cluster.output(), lines_input(holdfast, LINES))
    assert len(cluster.attempts) > len(LINES) == len(cluster.documents)
    assert all(key == document["event"]["id"] for key, document in cluster.documents.items())
    assert cluster.requests[0].headers["Content-Encoding"] == "gzip"
    assert not dead_letters(holdfast)


def test_each_item_has_its_own_fate(holdfast, cluster):
    cluster.faults = {"line 1": [failure(409, "version_conflict_engine_exception")],
                      "line 2": [failure(429, "es_rejected_execution_exception")],
                      "line 5": [failure(400, "mapper_parsing_exception", "not a number")]}
    deliver(holdfast, cluster.output(), lines_input(holdfast, LINES))
    assert sorted(cluster.attempts) == sorted(LINES + ["line 2"])
    [letter] = dead_letters(holdfast)
    assert "line 5" in letter and "mapper_parsing_exception: not a number" in letter


def test_a_document_in_the_failure_store_is_a_dead_letter(holdfast, cluster):
    cluster.faults = {"line 2": [failure(400, "document_parsing_exception")]}
    deliver(holdfast, cluster.output(index="logs-app-default"), lines_input(holdfast, LINES))
    assert len(cluster.failure_store) == 1 and len(cluster.documents) == len(LINES) - 1
    [letter] = dead_letters(holdfast)
    assert "line 2" in letter and "failure store" in letter


def test_faults_of_the_cluster_condemn_no_event(holdfast, cluster):
    faults = [failure(403, "cluster_block_exception"), failure(400, "index_closed_exception"),
              failure(400, "illegal_argument_exception", "pipeline with id [p] does not exist"),
              failure(404, "index_not_found_exception"), failure(503, "unavailable_shards"), {}]
    cluster.faults = {line: [fault] for line, fault in zip(LINES, faults)}
    deliver(holdfast, cluster.output(), lines_input(holdfast, LINES + ["last"]))
    assert len(cluster.documents) == len(LINES) + 1


@pytest.mark.parametrize("reply", [
    Reply(200, b"<html>Log in</html>", keeps_events=False), Reply(200, keeps_events=False),
    answer({"errors": False}),
    *(answer({"items": [{"create": {"status": 201}}] * (len(LINES) + off)}) for off in (-1, 1))])
def test_a_reply_that_does_not_account_for_each_event_is_no_delivery(holdfast, cluster, reply):
    cluster.respond = in_turn(reply, then=cluster.serve)
    deliver(holdfast, cluster.output(), lines_input(holdfast, LINES))
    assert len(cluster.documents) == len(LINES)


def test_indices_and_pipelines_are_chosen_for_each_event(holdfast, cluster):
    time = {"@timestamp": "2026-01-02T03:04:05Z"}
    records = [{"message": "no field"}, {"message": "rule", "level": "error", **time},
               {"message": "plain", "team": 'We"b'},
               {"message": "beat", "@metadata": {"raw_index": "r"}},
               {"message": "own", "level": "error", "@metadata": {"index": "i", "pipeline": "p"}}]
    is_error = {"when.equals.level": "error"}
    output = cluster.output(index="app-%{team}",
                            indices=[{"index": "errors-%{+yyyy.MM}", **is_error}],
                            pipelines=[{"pipeline": "Alert", **is_error}])
    deliver(holdfast, output, records_input(holdfast, records))
    assert cluster.each("_index") == {"rule": "errors-2026.01", "plain": 'app-we"b', "own": "i",
                                      "beat": "r"}
    assert cluster.each("pipeline") == {"rule": "alert", "plain": None, "own": "p", "beat": None}
    [letter] = dead_letters(holdfast)
    assert "no field" in letter and "team" in letter


def test_an_id_that_is_too_long_is_hashed(holdfast, cluster):
    ids = ["short", "x" * 600, "x" * 601, "x" * 600]
    records = [{"message": "m", "event": {"id": text}} for text in ids]
    deliver(holdfast, cluster.output(), records_input(holdfast, records, trust_ids=True))
    assert [len(key) for key in cluster.documents] == [5, 64, 64]


@pytest.mark.parametrize("key", ["id:s3cret", base64.b64encode(b"id:s3cret").decode()])
def test_an_api_key_in_either_form(holdfast, cluster, key):
    probe(holdfast, cluster.output(api_key=key))
    [request] = cluster.requests
    assert request.method == "GET" and "Content-Encoding" not in request.headers
    assert request.headers["Authorization"] == "ApiKey " + base64.b64encode(b"id:s3cret").decode()


def test_check_connect_tells_a_cluster_from_a_web_server(holdfast, http):
    assert "no greeting" in probe(holdfast, http.output(type="elasticsearch"), expect=1)


def test_a_url_ends_with_the_index(holdfast, cluster):
    path = lines_input(holdfast, LINES)["paths"][0]
    holdfast.run("ship", path, "--to", f"opensearch://{cluster.address}/behind/proxy/edge?a=1")
    assert set(cluster.each("_index").values()) == {"edge"}
    assert cluster.requests[0].path.startswith("/behind/proxy/_bulk?a=1&filter_path=")


def test_setup_installs_a_template_for_the_index(holdfast, cluster):
    template = {"data_stream": True, "settings": {"index.number_of_replicas": 0}}
    holdfast.configure(inputs=[lines_input(holdfast)],
                       outputs=[cluster.output(index="App-%{+yyyy}", template=template)])
    assert "is set up" in holdfast.run("setup", "-c", holdfast.config).stdout
    installed = cluster.templates["/_index_template/holdfast-app"]
    assert (installed["index_patterns"], installed["data_stream"]) == (["app-*"], {})
    assert installed["template"]["settings"] == {"index": {"number_of_replicas": 0},
                                                 "index.default_pipeline": "holdfast"}
    assert "/_ingest/pipeline/holdfast" in cluster.templates
    assert not holdfast.spool.exists()
    cluster.respond = lambda request: answer({"error": "not allowed"}, 403)
    assert "not allowed" in holdfast.run("setup", "-c", holdfast.config, expect=1).stderr


def test_a_template_never_names_a_pipeline_that_was_refused(holdfast, cluster):
    cluster.respond = lambda request: (answer({"error": "no geoip"}, 400)
                                       if "_ingest" in request.path else cluster.serve(request))
    holdfast.configure(inputs=[lines_input(holdfast, LINES)],
                       outputs=[cluster.output(template={"enabled": True, "overwrite": True})])
    assert "no geoip" in holdfast.run("setup", "-c", holdfast.config, expect=1).stderr
    assert cluster.templates["/_index_template/holdfast"]["template"]["settings"] == {}
    assert "without its ingest pipeline" in holdfast.once().stderr
    assert cluster.messages == LINES


@pytest.mark.parametrize("template", [{"pipeline": False},
                                      {"settings": {"index.default_pipeline": "mine"}}])
def test_the_pipeline_can_be_left_out_or_replaced(holdfast, cluster, template):
    holdfast.configure(inputs=[lines_input(holdfast)], outputs=[cluster.output(template=template)])
    holdfast.run("setup", "-c", holdfast.config)
    [installed] = cluster.templates.values()
    assert "holdfast" not in str(installed["template"]["settings"])


@pytest.mark.parametrize("exists, overwrite, methods", [
    (False, False, ["GET", "GET", "PUT", "PUT"]), (True, False, ["GET", "GET"]),
    (True, True, ["PUT", "PUT", "PUT"])])
def test_the_template_comes_once_before_any_event(holdfast, cluster, exists, overwrite, methods):
    cluster.templates = {"/_index_template/holdfast": {}} if exists else {}
    cluster.respond = in_turn(Reply(503), then=cluster.serve)
    output = cluster.output(template={"enabled": True, "overwrite": overwrite}, bulk_max_size=3)
    deliver(holdfast, output, lines_input(holdfast, LINES))
    assert [request.method for request in cluster.requests] == methods + ["POST", "POST"]


@pytest.mark.parametrize("settings, words", [
    ({"index": "two words"}, "the name of an index"),
    ({"index": "%{team}", "template": {"enabled": True}}, "template.pattern is needed"),
    ({"template": {"name": "../_cluster"}}, "expected small letters"),
    ({"compression": "zstd"}, "only none or gzip"),
    ({"api_key": "a:b", "username": "ann"}, "already gives the Authorization"),
])
def test_mistakes_are_named(holdfast, cluster, settings, words):
    assert words in mistake(holdfast, cluster.output(**settings))
