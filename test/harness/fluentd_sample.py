"""Puts the same lines and messages through the configuration in fluentd/, whoever runs it.
fluentd/records.ndjson is what Fluentd 1.16.11 made of them."""
import json
import pathlib
import socket
import time
import urllib.request

import msgpack

from harness.peers import wait_for_lines
from harness.ports import free_port

FOLDER = pathlib.Path(__file__).parent / "fluentd"
CONFIG = FOLDER / "fluent.conf"
RECORDS = FOLDER / "records.ndjson"
AWKWARD = {"host": "shop", "log": {"a": 1}, "tags": {"b": 2}, "event": "login", "type": "t",
           "@timestamp": "noon", "message": 5, "a.b": None, "big": 2**60, "text": "é\u2028😀"}

LOGS = {
    "json": [json.dumps(AWKWARD), '{"time": 1700000000.25, "n": "7", "x": "1.5"}', "not JSON",
             '{"message": "only"}', "{}"],
    "docker": ['{"log":"one\\n","stream":"stdout","time":"2024-03-04T05:06:07.123456789Z"}'],
    "regexp": ["01.07.2024 12:00:00,250 info 0fA3 job: done", "01.01.2024 12:00:00,000 WARN  : ",
               "01.01.2024 12:00:00,000 WARN 12345: too long"],
    "access": [
        '10.0.0.1 - ann [10/Oct/2023:13:55:36 -0700] "GET /a?b=c HTTP/1.1" 200 2326 "http://r/" '
        '"curl/8"',
        '10.0.0.2 - - [10/Oct/2023:13:55:37 +0000] "POST /b HTTP/1.0" 304 -',
        '10.0.0.3 - - [10/Oct/2023:13:55:38 +0000] "-" 400 0 "-" "-"',
        '10.0.0.4 - - [10/Oct/2023:13:55:39 +0000] "GET / HTTP/2" 200 1 "-" "a \\"b\\""',
        '10.0.0.5 - - [10/Oct/2023:13:55:40 +0000] "GET / HTTP/2" 200 1 "" "x" "10.9.9.9"'],
    "error": ["[Wed Oct 11 14:32:52 2000] [error] [client 127.0.0.1] client denied",
              "[Fri Sep 09 10:42:29.902022 2011] [core:error] [pid 35708:tid 4328] no file"],
    "syslog": ["Jan  1 00:00:00 edge sshd[12]: Accepted: key", "Jan  1 00:00:01 edge kernel: up"],
    "ietf": ['<165>1 2023-10-11T22:14:15.003+02:00 edge app 7 ID47 [a b="c"][d] text',
             "<13>1 2023-10-11T22:14:15.100Z edge app - - -"],
    "csv": ['1,"x, ""y""",1700000000,z', "2,,1700000001"],
    "tsv": ["1\t\t3\t4", "1"],
    "ltsv": ["time:10/Oct/2023:13:55:36 -0700\thost:a\treq:GET /a:b\tempty:"],
    "java": ["2024-01-02 03:04:05 ERROR boom", "\tat a.b(C.java:1)", "", "\tat d",
             "2024-01-02 03:04:06 INFO fine"],
    "plain-1.2": ["first", " {second} "],
    "plain-old": ["excluded"],
    "records": [json.dumps(record) for record in [
        {"status": 500, "user": {"name": "Ann", "id": 1}, "log": "GET /a 1700000000", "type": "x",
         "at": 1700000001.5},
        {"status": "404", "a.b": 1, "log": '{"status": 1, "time": 1700000002, "log": "inner"}'},
        {"status": 503, "a.b": True, "log": "GET /health"},
        {"status": 200, "log": '{"nested": {"a": [1]}, "message": "m"}'},
        {"status": 400}]],
}


def prepare(folder):
    """Writes the logs, and returns the environment that the configuration needs."""
    for name, lines in LOGS.items():
        (folder / f"{name}.log").write_text("".join(line + "\n" for line in lines))
    ports = {f"{name}_PORT": str(free_port()) for name in "FORWARD HTTP SYSLOG TCP UDP".split()}
    return {**ports, "LOGS": str(folder), "SITE": "pier: #4", "TZ": "Asia/Tokyo"}


def send(env):
    def address(name):
        return "127.0.0.1", int(env[f"{name}_PORT"])

    with socket.create_connection(address("FORWARD")) as forward:
        forward.sendall(msgpack.packb(["app", 1700000000, AWKWARD]))
    with socket.create_connection(address("TCP")) as stream:
        stream.sendall(b'{"log": "x", "host": "y"}\nnot JSON\n')
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.sendto(b"<28>Jan  1 00:00:00 edge ntpd[3]: step", address("SYSLOG"))
        datagrams.sendto(b"depth=4 m\n", address("UDP"))
    request = urllib.request.Request(
        "http://%s:%d/web/shop" % address("HTTP"), headers={"Content-Type": "application/json"},
        data=json.dumps([AWKWARD, {"time": 1700000000, "a": 1}]).encode())
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def comparable(lines, env):
    """The records as sorted lines, without what depends on the machine and the day."""
    folder = env["LOGS"]
    records = []
    for line in lines:
        line = line.replace(folder + "/", "").replace(folder[1:].replace("/", "."), "FOLDER")
        record = json.loads(line)
        if "same_host" in record:
            record["same_host"] = len(set(record["same_host"].split("="))) == 1
        if record.get("_tag", "").startswith(("syslog", "system")):
            record["_time"] = record["_time"][4:]
        elif record.get("_time", "") >= time.strftime("%F", time.gmtime(time.time() - 3600)):
            record["_time"] = "now"
        records.append(json.dumps(record, sort_keys=True))
    return sorted(records)


def run_converted(holdfast, env, count):
    """The records that Holdfast makes with the converted configuration, once there are so many."""
    converted = holdfast.run("convert", CONFIG, env=env).stdout
    holdfast.config.write_text(converted + f"spool.path: {holdfast.spool}\n")
    out = holdfast.folder / "holdfast.out"
    with open(out, "wb") as file:
        agent = holdfast.start(env=env, stdout=file)
    send(env)
    wait_for_lines(out, count)
    agent.stop()
    return comparable(out.read_text().split("\n")[:-1], env)
