"""Enabling modules, and the nginx module on what a real nginx writes."""
import datetime
import socket
import subprocess

import pytest
import yaml

from harness.holdfast import append, messages
from harness.ports import free_port
from harness.shaping import CONSOLE, assert_fields, refusal, run_once
from harness.trying import process
from harness.waiting import wait_until

ACCESS_LINE = '10.0.0.1 - - [10/Oct/2024:13:55:36 +0200] "GET /%s HTTP/1.1" 200 5 "-" "curl"'
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log error.log;
events {}
http {
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:%d;
        root .;
        location /hello { return 200 "hello"; }
    }
}
"""


def send(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(request)
        while client.recv(4096):
            pass


def run_nginx(folder, requests, zone):
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX_CONFIG % port)
    command = ["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command, cwd=folder, env={"TZ": zone}) as nginx:
        try:
            wait_until((folder / "nginx.pid").exists, "nginx to listen")
            for request in requests:
                send(port, request)
            wait_until(lambda: (folder / "access.log").read_text().count("\n") == len(requests),
                       "nginx to log the requests")
        finally:
            nginx.terminate()
    return nginx.pid


def test_what_nginx_writes(holdfast):
    folder = holdfast.folder
    started = datetime.datetime.now(datetime.timezone.utc)
    pid = run_nginx(folder, [
        b'GET /hello?a=1&b=%20 HTTP/1.0\r\nReferer: http://a.test/\r\nUser-Agent: x "y"\r\n'
        b"Authorization: Basic YW5uIGxlZTpwdw==\r\n\r\n",
        b"GET /missing HTTP/1.0\r\n\r\n",
        b"\x16\x03\x01 not http\r\n\r\n",
    ], "Asia/Kolkata")

    events = run_once(holdfast, {"TZ": "Asia/Kolkata"}, modules=[{
        "module": "nginx", "access": {"var.paths": [folder / "access.log"]},
        "error": {"var.paths": [folder / "error.log"]}}])
    [error] = [event for event in events if event["event"]["dataset"] == "nginx.error"]
    found, missing, garbage = [event for event in events if event is not error]
    assert_fields(found, {
        "event.module": "nginx", "event.dataset": "nginx.access", "fileset.name": "access",
        "service.type": "nginx", "source.address": "127.0.0.1", "source.ip": "127.0.0.1",
        "user.name": "ann lee", "http.request.method": "GET", "http.version": "1.0",
        "url.original": "/hello?a=1&b=%20", "url.path": "/hello", "url.query": "a=1&b=%20",
        "http.response.status_code": 200, "http.response.body.bytes": 5,
        "http.request.referrer": "http://a.test/", "user_agent.original": r"x \x22y\x22",
        "event.outcome": "success", "_@timestamp": None})
    assert_fields(missing, {"http.response.status_code": 404, "event.outcome": "failure",
                            "user.name": None, "http.request.referrer": None})
    assert_fields(garbage, {"http.response.status_code": 400, "http.request.method": None})
    assert_fields(error, {"log.level": "error", "process.pid": pid, "process.thread.id": pid,
                          "nginx.error.connection_id": 2})
    assert error["message"].startswith("open() ")
    for event in events:
        assert event["@timestamp"].endswith(".000Z")
        age = datetime.datetime.fromisoformat(event["@timestamp"]) - started
        assert -2 <= age.total_seconds() < 600


def inputs_in_force(holdfast, **sections):
    holdfast.configure(outputs=CONSOLE, **sections)
    printed = yaml.safe_load(holdfast.run("check", "-c", holdfast.config, "--print").stdout)
    return {entry["id"]: entry for entry in printed["inputs"]}


def test_a_name_enables_every_fileset_with_its_usual_paths(holdfast):
    inputs = inputs_in_force(holdfast, modules=["nginx", "apache", "system", "auditd", "mysql"])
    assert list(inputs) == ["nginx.access", "nginx.error", "apache.access", "apache.error",
                            "system.syslog", "system.auth", "auditd.log", "mysql.error",
                            "mysql.slowlog"]
    assert inputs["nginx.access"]["paths"] == ["/var/log/nginx/access.log*"]


def test_modules_and_filesets_can_be_off_or_listed_twice(holdfast):
    inputs = inputs_in_force(holdfast, modules=[
        {"module": "nginx", "error.enabled": False, "ingress_controller.enabled": False},
        {"module": "nginx", "error.enabled": False, "access.var.paths": "/srv/a.log"},
        {"module": "kafka", "enabled": False}])
    assert {name: entry["tag"] for name, entry in inputs.items()} == {
        "nginx.access": "nginx.access", "nginx.access-2": "nginx.access"}


def test_an_optional_fileset_is_on_once_it_is_named(holdfast):
    inputs = inputs_in_force(holdfast, modules=[
        {"module": "nginx", "access.enabled": False, "ingress_controller.enabled": True}])
    assert list(inputs) == ["nginx.error", "nginx.ingress_controller"]


def test_input_settings_replace_the_modules_and_processors_follow_them(holdfast):
    log = holdfast.folder / "access.log"
    append(log, [ACCESS_LINE % path for path in ("kept", "healthz", "favicon.ico")] + ["junk"])
    kept, junk = run_once(holdfast, modules=[{"module": "nginx", "error.enabled": False, "access": {
        "var.paths": [log],
        "input": {"exclude_lines": ["favicon"], "fields": {"site": "a"},
                  "processors": [{"drop_event": {"when.equals.url.path": "/healthz"}}]}}}])
    assert_fields(kept, {"url.path": "/kept", "fields.site": "a",
                         "@timestamp": "2024-10-10T11:55:36.000Z"})
    assert_fields(junk, {"message": "junk", "event.dataset": "nginx.access",
                         "event.outcome": None, "tags": ["_grokparsefailure"]})


def test_a_users_module_is_found_in_its_folder_before_a_built_in_one(holdfast):
    folder = holdfast.folder / "modules"
    folder.mkdir()
    append(holdfast.folder / "pump.log", ["bar=2"])
    definition = yaml.safe_dump({"filesets": {"log": {
        "var": {"paths": [str(holdfast.folder / "pump.log")], "under": "reading"},
        "input": {"type": "filestream", "paths": "${var.paths}",
                  "processors": [{"kv": {"target_field": "${var.under}"}}]}}}})
    (folder / "pump.yml").write_text(definition)
    (folder / "nginx.yml").write_text(definition)

    events = run_once(holdfast, modules_path=folder,
                      modules=[{"module": "pump", "log.var.under": "pump"}, "nginx"])
    assert messages(events) == ["bar=2", "bar=2"]
    replaced, own = sorted(events, key=lambda event: event["event"]["module"])
    assert_fields(own, {"event.dataset": "pump.log", "pump.bar": "2"})
    assert_fields(replaced, {"event.dataset": "nginx.log", "reading.bar": "2"})
    assert 'did you mean "pump"' in refusal(holdfast, modules_path=folder, modules=["pumb"])

    (folder / "pump.yml").write_text(definition.replace("target_field", "target"))
    assert "pump.yml:" in refusal(holdfast, modules_path=folder, modules=["pump"])

    (folder / "pump.yml").write_text("filesets: {log: {optional: [true], input: {type: stdin}}}")
    assert "true or false" in refusal(holdfast, modules_path=folder, modules=["pump"])


@pytest.mark.parametrize("entry, reason", [
    ("ngnix", 'did you mean "nginx"'),
    ({"name": "nginx"}, "module: NAME"),
    ({"module": "nginx", "acess": {"enabled": True}}, 'did you mean "access"'),
    ({"module": "nginx", "access.var.path": "/a"}, 'did you mean "paths"'),
    ({"module": "nginx", "access.paths": "/a"}, 'unknown setting "paths"'),
    ({"module": "nginx", "access.input.encodin": "gbk"}, 'did you mean "encoding"'),
    ({"module": "nginx", "error.var.timezone": "Mars"}, "unknown time zone"),
])
def test_mistakes_are_refused_where_the_user_wrote_them(holdfast, entry, reason):
    message = refusal(holdfast, modules=[entry])
    assert reason in message and "holdfast.yml:" in message


def test_help_lists_the_modules_and_shows_each(holdfast):
    assert "The access and error logs of nginx" in holdfast.run("help", "modules").stdout
    assert "/var/log/audit/audit.log*" in holdfast.run("help", "auditd").stdout


def test_append_gathers_fields_and_constants(holdfast):
    def appended(event, **settings):
        [result] = process(holdfast, [{"append": {"target_field": "to", **settings}}], event)
        return result.get("to"), result.get("tags")

    event = {"to": "a", "one": "a", "many": [1, "", 1]}
    assert appended(event, fields=["one", "many"], values="z") == (["a", "a", 1, "", 1, "z"], None)
    assert appended(event, fields=["one", "many"], allow_duplicate=False,
                    ignore_empty_values=True) == (["a", 1], None)
    assert appended(event, fields=["one", "absent"]) == ("a", ["_append_failure"])
    assert appended({"one": 1}, fields=["absent"], ignore_missing=True) == (None, None)
    assert appended({"many": [0] * 1001}, fields=["many"]) == (None, ["_append_failure"])
    assert "needs `fields`" in refusal(holdfast, processors=[{"append": {"target_field": "to"}}])
