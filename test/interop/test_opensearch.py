"""The elasticsearch output against a real OpenSearch, which all these tests share."""
import pytest

from harness.admin import wait_for_output
from harness.holdfast import append, numbered
from harness.opensearch import HOME, OpenSearch
from harness.outputs import dead_letters, deliver, lines_input, probe, records_input
from harness.relay import Fleet
from harness.relay_proof import Proof
from harness.waiting import wait_until

pytestmark = pytest.mark.skipif(not HOME.exists(),
                                reason="`make interop` installs OpenSearch only with micromamba")


@pytest.fixture(scope="module")
def server():
    with OpenSearch() as instance:
        instance.wait_until_ready()
        yield instance


def test_a_mapping_conflict_is_one_dead_letter(holdfast, server):
    records = [{"message": "m", "size": size} for size in (1, 2, "large", 4)]
    probe(holdfast, server.output("conflict"))
    server.ask("PUT", "/conflict", {"mappings": {"properties": {"size": {"type": "long"}}}})
    deliver(holdfast, server.output("conflict"), records_input(holdfast, records))
    assert server.count("conflict") == 3
    [letter] = dead_letters(holdfast)
    assert '"large"' in letter and "mapper_parsing_exception" in letter


def test_setup_makes_a_data_stream_that_takes_a_modules_fields(holdfast, server):
    log = holdfast.folder / "access.log"
    append(log, ['10.1.2.3 - - [02/Jan/2026:03:04:05 +0000] "GET /a HTTP/1.1" 404 12 "-" "curl"'])
    holdfast.configure(modules=[{"module": "nginx", "access": {"var.paths": [log]},
                                 "error": {"enabled": False}}],
                       outputs=[server.output("web", template={"data_stream": True})])
    holdfast.run("setup", "-c", holdfast.config)
    holdfast.once("--timeout", "60s")
    assert server.ask("GET", "/_data_stream/web")["data_streams"][0]["template"] == "holdfast-web"
    assert server.count("web", {"term": {"source.ip": "10.0.0.0/8"}}) == 1
    assert server.count("web", {"range": {"http.response.status_code": {"gte": 400}}}) == 1


def test_the_server_adds_locations_and_browsers_and_replaces_nothing(holdfast, server):
    browser = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
    deliver(holdfast, server.output("places", template={"enabled": True}), records_input(holdfast, [
        {"message": "new", "source": {"ip": "8.8.8.8"}, "user_agent": {"original": browser}},
        {"message": "known", "source": {"ip": "8.8.8.8", "geo": {"name": "pier"}},
         "user_agent": {"original": browser, "name": "kiosk"}},
        {"message": "odd", "source": {"ip": "nowhere"}, "user_agent": {"original": 1}}]))
    assert server.count("places") == 3
    north = {"top": 90, "bottom": 0, "left": -180, "right": 180}
    assert server.count("places", {"geo_bounding_box": {"source.geo.location": north}}) == 1
    assert server.count("places", {"term": {"user_agent.name": "Firefox"}}) == 1
    assert server.count("places", {"term": {"user_agent.name": "kiosk"}}) == 1


def test_the_template_on_connect_applies_to_dated_indices(holdfast, server):
    output = server.output("dated-%{+yyyy.MM}", template={"enabled": True})
    deliver(holdfast, output, records_input(holdfast, [
        {"@timestamp": "2026-01-02T03:04:05.123456789Z", "message": "two words", "team": "A B"}]))
    assert server.count("dated-2026.01", {"term": {"team": "A B"}}) == 1
    assert server.count("dated-2026.01", {"match": {"message": "words"}}) == 1
    deliver(holdfast, output, records_input(holdfast, [{"message": "the template exists"}]))
    assert server.count("dated-*") == 2


def test_faults_of_the_cluster_are_waited_out(holdfast, server):
    server.ask("PUT", "/faulty", {"settings": {"index.blocks.write": True}})
    server.ask("POST", "/faulty/_close")
    holdfast.configure(inputs=[lines_input(holdfast, numbered(0, 10))],
                       outputs=[server.output("faulty", pipeline="mark")])
    agent = holdfast.start()
    agent.wait_for_log("pipeline with id [mark] does not exist")
    server.ask("PUT", "/_ingest/pipeline/mark",
               {"processors": [{"set": {"field": "marked", "value": True}}]})
    agent.wait_for_log("index_closed_exception")
    server.ask("POST", "/faulty/_open")
    agent.wait_for_log("cluster_block_exception")
    server.ask("PUT", "/faulty/_settings", {"index.blocks.write": False})
    wait_until(lambda: server.count("faulty", {"term": {"marked": True}}) == 10, lambda: agent.log)
    agent.stop()
    assert not dead_letters(holdfast)


def test_kills_of_both_sides_leave_exactly_one_document_for_each_line(holdfast, server):
    rounds, size = 8, 2000
    holdfast.configure(inputs=[lines_input(holdfast)],
                       outputs=[server.output("exact", bulk_max_size=200)])
    for number in range(rounds):
        lines_input(holdfast, numbered(number * size, (number + 1) * size))
        agent = holdfast.start()
        wait_until(lambda: server.count("exact") > number * size, lambda: agent.log, timeout=100)
        if number == rounds // 2:
            server.kill()
            lines_input(holdfast, ["while the server is away"])
            agent.wait_for_log("output out: ")
            server.start()
            server.wait_until_ready()
        agent.kill()
    holdfast.once("--timeout", "90s")
    assert server.count("exact") == rounds * size + 1
    offsets = server.ask("POST", "/exact/_search", {"size": 0, "aggs": {"repeats": {
        "terms": {"field": "log.offset", "min_doc_count": 2}}}})
    assert offsets["aggregations"]["repeats"]["buckets"] == []
    assert not dead_letters(holdfast)


def test_behind_a_relay_and_a_centre_the_count_is_exact(tmp_path, server):
    with Fleet(tmp_path) as fleet:
        proof = Proof(fleet, 17, centre_outputs=[server.output("fleet")])
        proof.run(25)
        proof.check()
        wait_for_output(proof.centre, waiting=0, dead=0)
    assert server.count("fleet", {"prefix": {"message": "dev"}}) == proof.count
    assert server.count("fleet", {"term": {"device.id.keyword": "dev-2"}}) == sum(
        len(lines) for (device, _), lines in proof.written.items() if device == "dev-2")
