"""Configurations in Filebeat's syntax, run for real. The receivers are stand-ins."""
import base64
import json
import socket
import textwrap

import pytest
import yaml

from harness.holdfast import append, json_lines
from harness.ports import free_port
from harness.receivers import Reply
from harness.senders import BeatsClient, HttpClient
from harness.stream_receivers import BeatsReceiver

INPUT = "filebeat.inputs: [{paths: ['${path.home}/*.log']}]\n"
CONSOLE = "output.console.pretty: false\n"


def write(holdfast, *parts):
    holdfast.config.write_text("".join(map(textwrap.dedent, parts)) +
                               "path.data: ${path.home}/data\n")


def native(holdfast, *parts):
    write(holdfast, *parts)
    return yaml.safe_load(holdfast.run("check", "-c", holdfast.config, "--print").stdout)


def test_events_reach_logstash_in_filebeats_shape(holdfast):
    append(holdfast.folder / "a.log", ["DBG no", "first", " continued", "second"])
    with BeatsReceiver() as logstash:
        holdfast.env["HOSTS"] = f"{logstash.address},{logstash.address}"
        write(holdfast, """
            name: edge-1
            tags: [all]
            fields: {site: pier, price: $$5}
            holdfast.filebeat_version: 8.15.0
            filebeat.inputs:
            - type: log
              paths: ['${path.config}/a.log']
              exclude_lines: ['^DBG']
              multiline: {pattern: '^ ', match: after}
              scan_frequency: 1s
              backoff: 1s
              tags: [own]
              processors: [{drop_fields.fields: [agent, host]}]
            - {type: aws-s3, enabled: false, queue_url: '${NOT_SET}'}
            processors:
            - add_fields.fields.note: '100%{'
            - copy_fields.fields: [{from: agent.type, to: shipper}]
            - decode_json_fields.fields: [message]
            - if.contains.message: second
              then: [{add_cloud_metadata: ~}, {add_labels.labels.n: 2}]
            output.logstash: {hosts: '${HOSTS}', pipelining: 0}
            """)
        holdfast.once()
    first, second = logstash.events
    assert first["message"] == "first\n continued" and second["labels"] == {"n": 2}
    assert first["log"] == {"offset": 7, "flags": ["multiline"],
                            "file": {"path": str(holdfast.folder / "a.log")}}
    assert first["tags"] == ["all", "own"]
    assert first["fields"] == {"site": "pier", "price": "$5", "note": "100%{"}
    assert (first["input"], first["host"]) == ({"type": "log"}, {"name": "edge-1"})
    assert (first["ecs"], first["shipper"]) == ({"version": "8.0.0"}, "filebeat")
    assert first["agent"].keys() == {"type", "version", "name", "id", "ephemeral_id"}
    assert {"beat": "filebeat", "version": "8.15.0"}.items() <= first["@metadata"].items()
    assert (holdfast.folder / "data" / "holdfast").is_dir()


def test_external_inputs_and_modules_reach_elasticsearch(holdfast, http):
    def answer_bulk(request):
        items = [{"create": {"status": 201}}] * (len(request.events) // 2)
        return Reply(body=json.dumps({"errors": False, "items": items}).encode(),
                     headers={"Content-Type": "application/json"})
    http.respond = answer_bulk
    for name, text in {
        "app.json": '{"level":"warn","ecs":{"version":"1.6.0"}}',
        "access": '10.0.0.1 - - [02/Jan/2026:03:04:05 +0000] "GET /a HTTP/1.1" 404 9 "-" "curl"',
        "inputs.d/app.yml": "- {type: filestream, id: app, paths: ['${path.home}/app.json'], "
                            "parsers: [{ndjson: {keys_under_root: true}}]}",
        "inputs.d/own.yml": "- {paths: ['${path.home}/app.json'], "
                            "index: '%{[agent.name]}-%{[agent][version]}-%{+yyyy}'}",
        "modules.d/nginx.yml": "- {module: nginx, access.var.paths: ['${path.home}/access'], "
                               "error.enabled: false, ingress_controller.enabled: false}",
        "modules.d/iis.yml.disabled": "- module: iis",
    }.items():
        (holdfast.folder / name).parent.mkdir(exist_ok=True)
        append(holdfast.folder / name, [text])
    write(holdfast, f"""
        filebeat.config.inputs.path: inputs.d/*.yml
        filebeat.config.modules.path: ${{path.config}}/modules.d/*.yml
        output.elasticsearch:
          hosts.0: {http.address}
          indices: [{{index: 'warn-%{{[agent.type]}}', when.equals.level: warn}}]
        """)
    holdfast.once()
    indexed = {action["create"]["_index"]: event
               for action, event in zip(http.events[0::2], http.events[1::2])}
    assert indexed["warn-filebeat"]["input"] == {"type": "filestream"}
    assert indexed["warn-filebeat"]["ecs"] == {"version": "1.6.0"}
    own, = (name for name, event in indexed.items()
            if name == "filebeat-9.1.0-" + event["@timestamp"][:4])
    assert indexed[own]["input"] == {"type": "log"}
    assert indexed["filebeat-9.1.0"]["http"]["response"]["status_code"] == 404


def test_json_and_container_inputs(holdfast):
    append(holdfast.folder / "a.json", ['{"k":1}'])
    append(holdfast.folder / "b.cri", ["2026-01-02T03:04:05Z stdout F out",
                                       "2026-01-02T03:04:05Z stderr F err"])
    write(holdfast, CONSOLE, """
        filebeat.inputs:
        - {paths: ['${path.home}/a.json'], json.add_error_key: true}
        - {type: container, paths: ['${path.home}/b.cri'], stream: stderr}
        """)
    events = json_lines(holdfast.once().stdout)
    assert sorted((event["input"]["type"], event.get("json") or event["message"])
                  for event in events) == [("container", "err"), ("log", {"k": 1})]


def test_filestream_with_the_syslog_parser(holdfast):
    append(holdfast.folder / "a.log", ["<34>Jan  2 03:04:05 box su: text"])
    write(holdfast, CONSOLE, INPUT.replace("paths", "type: filestream, parsers: [{syslog: "
                                           "{format: auto, log_errors: true}}], paths"))
    [event] = json_lines(holdfast.once().stdout)
    assert (event["message"], event["log"]["syslog"]["hostname"]) == ("text", "box")


def test_filestream_events_on_the_console_have_the_inode_and_metadata(holdfast):
    append(holdfast.folder / "a.log", ["a"])
    write(holdfast, CONSOLE, INPUT.replace("paths", "type: filestream, paths"))
    [event] = json_lines(holdfast.once().stdout)
    stat = (holdfast.folder / "a.log").stat()
    assert event["log"]["file"] == {"path": str(holdfast.folder / "a.log"),
                                    "device_id": str(stat.st_dev), "inode": str(stat.st_ino)}
    assert event["@metadata"] == {"beat": "filebeat", "type": "_doc", "version": "9.1.0"}


@pytest.mark.parametrize("version, ids", [("", ["system.syslog", "system.auth"]),
                                          ("7.17.0", ["system.syslog", "system.auth"]),
                                          ("8.0.0", ["system.syslog"])])
def test_a_fileset_that_is_not_named_follows_filebeats_version(holdfast, version, ids):
    settings = native(holdfast, CONSOLE, f"""
        holdfast.filebeat_version: {version}
        filebeat.modules:
        - {{module: system, syslog.enabled: true}}
        - {{module: iis, access.enabled: false, error.enabled: false}}
        """)
    assert [source["id"] for source in settings["inputs"]] == ids
    warnings = holdfast.run("check", "-c", holdfast.config).stderr
    assert ("auth is not named" in warnings) == (not version)
    assert "modules[1]: has no effect" in warnings


def test_inputs_without_ids_keep_their_positions_when_reordered(holdfast):
    inputs = [f"- paths: ['{holdfast.folder / name}']\n" for name in "ab"]
    for name in "ab":
        append(holdfast.folder / name, [name])
    write(holdfast, CONSOLE, "filebeat.inputs:\n", *inputs)
    assert len(json_lines(holdfast.once().stdout)) == 2
    write(holdfast, CONSOLE, "filebeat.inputs:\n", *reversed(inputs))
    assert holdfast.once().stdout == ""


def test_a_new_external_file_is_loaded_while_running(holdfast, tcp):
    port = free_port()
    write(holdfast, f"""
        filebeat.config.inputs: {{path: '*.input', reload: {{enabled: true, period: 50ms}}}}
        holdfast: {{spool.flush_interval: 50ms, outputs: [{json.dumps(tcp.output())}]}}
        """)
    agent = holdfast.start()
    append(holdfast.folder / "a.log", ["from a file"])
    append(holdfast.folder / "new", [
        "- paths: ['${path.home}/a.log']",
        f"- {{type: syslog, format: auto, protocol.tcp.host: '127.0.0.1:{port}'}}"])
    (holdfast.folder / "new").rename(holdfast.folder / "new.input")
    tcp.wait_for_messages(["from a file"])
    with socket.create_connection(("127.0.0.1", port)) as sender:
        sender.sendall(b"<13>Jan  2 03:04:05 box app: by syslog\n")
    tcp.wait_for_messages(["by syslog"])
    agent.stop()


def test_lumberjack_and_http_endpoint_receive(holdfast, tcp):
    beats, nested, flat = free_port(), free_port(), free_port()
    write(holdfast, f"""
        filebeat.inputs:
        - {{type: lumberjack, listen_address: '127.0.0.1:{beats}', versions: [v2]}}
        - {{type: http_endpoint, listen_port: {nested}, max_body_bytes: 4096}}
        - {{type: http_endpoint, listen_port: {flat}, prefix: ., basic_auth: false}}
        holdfast.outputs: [{json.dumps(tcp.output())}]
        """)
    assert "not under the field `lumberjack`" in holdfast.start().log
    with BeatsClient(beats) as client:
        client.deliver(["relayed"])
    for port, body in ((nested, '{"n":1}'), (flat, '{"n":2,"message":"last"}')):
        with HttpClient(port) as client:
            client.deliver([body])
    tcp.wait_for_messages(["relayed", "last"])
    assert [(event["input"]["type"], event.get("json"), event.get("n")) for event in tcp.events
            ] == [("lumberjack", None, None), ("http_endpoint", {"n": 1}, None),
                  ("http_endpoint", None, 2)]


@pytest.mark.parametrize("keys, host, path", [
    ("", "127.0.0.1:8000", None), ("listen_address: '::1', url: /", "[::1]:8000", None),
    ("listen_address: '', listen_port: 81, url: /hook", "0.0.0.0:81", "/hook")])
def test_where_an_http_endpoint_listens(holdfast, keys, host, path):
    [source] = native(holdfast, CONSOLE,
                      f"filebeat.inputs: [{{type: http_endpoint, {keys}}}]\n")["inputs"]
    assert (source["host"], source.get("path")) == (host, path)


def test_check_lists_each_key_without_effect_where_it_was_written(holdfast):
    write(holdfast, """\
        filebeat.inputs:
        - type: filestream
          paths: [a]
          multiline.pattern: x
          scan_frecuency: 1s
        setup.kibana:
        setup.template.settings.index.number_of_shards: 1
        processors: [{add_cloud_metadata: ~}, {add_docker_metadata: ~}, {add_host_metadata: ~}]
        output.logstash:
          hosts: ['127.0.0.1']
          slow_start: true
        """)
    lines = holdfast.run("check", "-c", holdfast.config).stderr.splitlines()
    assert all("has no effect" in line for line in lines)
    places = {line.split(": ")[2]: line.split(": ")[1] for line in lines}
    assert places.keys() == {
        "filebeat.inputs[0].multiline", "filebeat.inputs[0].scan_frecuency", "setup.template",
        "processors[0].add_cloud_metadata", "output.logstash.slow_start"}
    assert places["output.logstash.slow_start"] == f"{holdfast.config}:11"


def test_settings_keep_their_meaning(holdfast):
    cloud = base64.b64encode(b"cloud.example:9243$search$kibana").decode()
    settings = native(holdfast, f"""
        filebeat.inputs:
        - {{type: udp, host: ':5140'}}
        - {{type: tcp, host: '127.0.0.1:5141', max_message_size: 1MiB}}
        - {{type: docker, containers.ids: ['*'], clean_inactive: -1, close_eof: true}}
        filebeat.autodiscover.providers:
        - type: docker
          hints.enabled: true
          hints.default_config: {{type: container, paths: ['/${{data.container.id}}'], tags: [t]}}
        queue.disk: {{path: /queue, max_size: 10GB}}
        cloud: {{id: 'name:{cloud}', auth: 'me:pass:word'}}
        output.elasticsearch.ssl.supported_protocols: [TLSv1.1, TLSv1.2]
        output.elasticsearch.ssl.verification_mode: ''
        logging.level: critical
        """)
    udp, tcp, docker, containers = settings["inputs"]
    assert (udp["host"], tcp["message_max_bytes"]) == ("0.0.0.0:5140", "1MiB")
    assert docker["paths"] == ["/var/lib/docker/containers/*/*.log"]
    assert docker["close"]["reader"]["on_eof"] is True
    assert (containers["runtime"], containers["tags"]) == ("docker", ["t"])
    assert (settings["spool"]["path"], settings["spool"]["max_size"]) == ("/queue/holdfast", "10GB")
    output, = settings["outputs"]
    assert output["hosts"] == ["https://search.cloud.example:9243"]
    assert output["username"] == "me" and "word" not in output["password"]
    assert output["ssl"]["supported_protocols"] == ["TLSv1.2"]
    assert "verification_mode" not in output["ssl"]
    assert settings["logging"]["level"] == "error"


def test_tuning_that_holdfast_cannot_follow_is_only_warned_of(holdfast):
    write(holdfast, """
        filebeat.inputs:
        - {paths: [a], harvester_buffer_size: 409600, close_inactive: 0, scan_frequency: 0s}
        - {type: tcp, host: '127.0.0.1:5141', max_connections: 0}
        output.logstash: {hosts: ['127.0.0.1'], bulk_max_size: 0}
        """)
    lines = holdfast.run("check", "-c", holdfast.config).stderr.splitlines()
    assert [line.split(": ")[2].split(".")[-1] for line in lines if "has no effect" in line] == [
        "harvester_buffer_size", "check_interval", "inactive", "max_connections", "bulk_max_size"]


@pytest.mark.parametrize("text, words", [
    (INPUT + CONSOLE + "processors: [{script.source: x}]", "processors[0].script: is not supp"),
    (INPUT + CONSOLE + "processors: [{drop_event.wen.equals.a: 1}]", 'did you mean "when"'),
    (INPUT + CONSOLE + "processors: [{drop_event.when: ~}]", "is empty"),
    (INPUT + "output.redis.hosts: ['127.0.0.1']", "output.redis: is not supported"),
    (INPUT + "output.logstash: {hosts: ['127.0.0.1'], proxy_url: x}", "past the proxy"),
    (INPUT + "output.logstash: {hosts: ['127.0.0.1'], ssl.ca_sha265: x}", "less protected"),
    (INPUT + "output.elasticsearch: {hosts: ['127.0.0.1'], kerberos.realm: x}", "kerberos"),
    (INPUT + "output.file.path: ${NOT_SET}", "NOT_SET is not set"),
    (CONSOLE + "filebeat.inputs: [{type: kafka}]", 'inputs[0]: the type "kafka" is not one'),
    (CONSOLE + "filebeat.inputs: [{type: tcp, host: ':9', framing: rfc6587}]", "counted frames"),
    *((CONSOLE + f"filebeat.inputs: [{{type: http_endpoint, {key}: {value}}}]",
       f"inputs[0].{key}: is not supported")
      for key, value in (("basic_auth", "true"), ("secret", "{header: a, value: b}"),
                         ("hmac", "{key: k}"), ("program", "obj"), ("method", "PATCH"))),
    (CONSOLE + "filebeat.inputs: [{paths: [a], ignore_older: soon}]", "is not a duration"),
    (CONSOLE + "filebeat.modules: [{module: iis}]", 'unknown module "iis"'),
])
def test_check_refuses_what_would_lose_or_expose_data(holdfast, text, words):
    write(holdfast, text + "\n")
    assert words in holdfast.run("check", "-c", holdfast.config, expect=2).stderr
