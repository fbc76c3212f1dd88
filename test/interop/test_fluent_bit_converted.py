"""Fluent Bit, and Holdfast with the converted configuration, get the same lines, and must send the
same records. FLUENT_BIT names the program; a case is skipped if it was built without a plugin.
FLUENT_BIT_PARSERS names the parsers.conf that came with it."""
import functools
import json
import os
import re
import socket
import socketserver
import subprocess
import time
from datetime import datetime

import msgpack
import pytest

from harness.converting import classic, install, with_pods
from harness.holdfast import append, json_lines
from harness.journal import REMOTE, Journal
from harness.kubernetes import NODE, ApiServer
from harness.peers import peer, wait_for_lines
from harness.ports import free_port
from harness.protobuf import any_value, fields
from harness.receivers import Receiver, Reply
from harness.waiting import wait_until

pytestmark = pytest.mark.skipif(not os.environ.get("FLUENT_BIT"), reason="FLUENT_BIT is not set")

SERVICE = "SERVICE; Flush 0.1; Parsers_File parsers.conf"
TAIL = "INPUT; Name tail; Path ${HERE}/*.log; Read_from_Head On"
JSON_TAIL = f"{TAIL}; Tag app.web; Parser object"
TO = "Host 127.0.0.1; Port ${PORT}"
SEARCH = f"OUTPUT; Name es; Match *; {TO}; Suppress_Type_Name On; Include_Tag_Key On"
PARSERS = classic(
    "PARSER; Name object; Format json",
    "PARSER; Name timed; Format json; Time_Key at; Time_Format %Y-%m-%d %H:%M:%S.%L; "
    "Time_Offset +0200",
    "PARSER; Name own_time; Format json; Time_Key @timestamp; Time_Format %Y-%m-%dT%H:%M:%S%z",
    r"PARSER; Name line; Format regex; Regex ^(?<time>\S+) (?<host>\S*) (?<code>\d+) "
    r"(?<took>[\d.]+) (?<message>.*)$; Time_Format %Y-%m-%dT%H:%M:%S; "
    "Types code:integer took:float",
    r"PARSER; Name empty; Format regex; Regex /^(?<a>\w*),(?<b>\w*)$/; Skip_Empty_Values Off",
    "PARSER; Name pairs; Format logfmt; Types n:integer",
    "PARSER; Name tabs; Format ltsv",
    "PARSER; Name inner; Format json; Decode_Field_As json data; Decode_Field json more",
    r"PARSER; Name first; Format regex; Regex ^(?<level>[A-Z]+): (?<message>.*)",
    "PARSER; Name docker; Format json; Time_Format %Y-%m-%dT%H:%M:%S.%L; Time_Keep On",
    r'MULTILINE_PARSER; Name trace; Type regex; Flush_Timeout 500; '
    r'Rule "start_state" "/^[A-Z]+: /" "frames"; Rule "frames" "/^\s+at /" "frames"',
)

OBJECTS = [json.dumps(record) for record in [
    {"log": "jammed", "level": "error", "host": "shop", "event": "login", "tags": {"a": 1}},
    {"message": {"a": [1, 2.5, None]}, "level": "info", "type": "audit", "error": "late"},
    {"level": "debug", "user": {"name": "ann", "id": 7}, "Password": "x", "a.b": 1, "id": "3"},
    {"log": '{"level": "warn", "n": 1}', "level": "info", "user_a": 1, "user_b": True},
    {"log": "[1]", "message": "100% ${x} %{y}"},
]] + ["not json"]
TRACE = ["   at nowhere", "ERROR: boom", "   at a", "   at b", "plain", "   at c",
         "INFO: one", "INFO: two"]


def docker_line(text, stream="stdout"):
    return json.dumps({"log": text, "stream": stream, "time": "2024-05-06T07:08:09.123456789Z"})


def filtered(*filters):
    return [JSON_TAIL, *(f"FILTER; Match *; Name {settings}" for settings in filters)], OBJECTS


CASES = {
    "plain": ([TAIL], ["one", "", "  two\t", "ünï"]),
    "tail": ([f"{TAIL}; Tag files.*; Key text; Path_Key file; Offset_Key at; Skip_Empty_Lines On"],
             ["one", "", "two"]),
    "tag_regex": ([TAIL + r"; Tag by.<name>.x; Tag_Regex /(?<name>\w+)\.log$"], ["one"]),
    "json": ([JSON_TAIL], OBJECTS),
    "json_time": ([f"{TAIL}; Parser timed"],
                  ['{"at": "2024-05-06 07:08:09.250", "a": 1}', '{"at": "late"}', '{"b": 2}']),
    "own_time": ([f"{TAIL}; Parser own_time"], ['{"@timestamp": "2024-05-06T07:08:09+0100"}']),
    "regex": ([f"{TAIL}; Parser line"],
              ["2024-05-06T07:08:09 web 200 0.25 hi there", "2024-05-06T07:08:10  404 1.5 ", "no"]),
    "empty_values": ([f"{TAIL}; Parser empty"], ["a,", ",b"]),
    "logfmt": ([f"{TAIL}; Parser pairs"], ['level=info msg="two words" n=3 host=web empty=']),
    "ltsv": ([f"{TAIL}; Parser tabs"], ["host:web\treq:GET /a:b"]),
    "decoders": ([f"{TAIL}; Parser inner"], ['{"data": "{\\"a\\": 1}", "more": "{\\"b\\": 2}"}']),
    "docker": ([f"{TAIL}; Parser docker"], [docker_line("one\n"), docker_line("part")]),
    "docker_mode": ([f"{TAIL}; Parser docker; Docker_Mode On"],
                    [docker_line("one "), docker_line("line\n"), docker_line("two\n", "stderr")]),
    "docker_joined": ([f"{TAIL}; multiline.parser docker, cri"],
                      [docker_line("one "), docker_line("line\n"), docker_line("two\n")]),
    "cri": ([f"{TAIL}; multiline.parser docker, cri"],
            ["2024-05-06T07:08:09.123456789+02:00 stderr F one",
             "2024-05-06T07:08:09.5Z stdout F b"]),
    "multiline": ([f"{TAIL}; multiline.parser trace"], TRACE),
    "multiline_filter": ([TAIL, "FILTER; Name multiline; Match *; multiline.key_content log; "
                          "multiline.parser trace; flush_ms 500"], TRACE),
    "first_line": ([f"{TAIL}; Multiline On; Parser_Firstline first; Multiline_Flush 1"], TRACE),
    "grep": filtered("grep; Exclude level ^debug$; Regex level .; Regex level never"),
    "grep_or": filtered("grep; Logical_Op or; Regex $user['name'] ^a; Regex log jam+ed"),
    "grep_and": filtered("grep; Logical_Op and; Exclude level info; Exclude type audit"),
    "modify": filtered("modify; Set level 5; Add type none; Rename log text; Copy level was; "
                       'Hard_rename host event; Hard_copy type error; Set c.d "it\'s %{a}"'),
    "modify_removing": filtered("modify; Remove type; Remove a.b; Remove_wildcard user_; "
                                "Remove_regex id$; Rename level message"),
    "modify_if": filtered("modify; Condition Key_value_equals level info; "
                          "Condition Key_does_not_exist type; Set seen yes",
                          "modify; Condition Key_value_does_not_match level ^(info|debug); "
                          "Add loud 1"),
    "record_modifier": filtered("record_modifier; Remove_key password; Remove_key user*; "
                                'Record site "pier ${PORT}"; Record host edge'),
    "allowlist": filtered("record_modifier; Allowlist_key LEVEL; Allowlist_key user; "
                          "Allowlist_key log"),
    "parser": filtered("parser; Key_Name log; Parser object"),
    "parser_reserving": filtered("parser; Key_Name log; Parser object; Reserve_Data On"),
    "parser_preserving": filtered("parser; Key_Name log; Parser object; Preserve_Key On"),
    "parsers_in_turn": ([TAIL, "FILTER; Name parser; Match *; Key_Name log; Parser line; "
                         "Parser timed; Reserve_Data On; Preserve_Key On"],
                        ["2024-05-06T07:08:09 web 200 0.25 hi",
                         '{"at": "2024-05-06 07:08:09.1"}', "no"]),
    "nest": filtered("nest; Operation nest; Wildcard user_*; Wildcard level; Nest_under about; "
                     "Remove_prefix user_"),
    "nest_all": filtered("nest; Operation nest; Wildcard *; Nest_under all"),
    "lift": filtered("nest; Operation lift; Nested_under user; Add_prefix u_"),
    "type_converter": filtered("type_converter; str_key id number int; int_key n text string"),
    "lua": filtered("lua; call f; code function f(tag, time, r) r.from = tag r.log = nil "
                    'r.port = os.getenv("PORT") r.message = nil return 2, time, r end'),
    "rewrite_tag": ([JSON_TAIL, "FILTER; Name modify; Match loud.*; Add again yes",
                     "FILTER; Name rewrite_tag; Match app.*; "
                     "Rule $level ^(err)or$ loud.$1.$TAG[1].$host true; "
                     "Rule $level ^(error|info)$ calm.$TAG false",
                     "FILTER; Name modify; Match calm.*; Add below yes"], OBJECTS),
}


@functools.cache
def built_plugins():
    return subprocess.run([os.environ["FLUENT_BIT"], "--help"], capture_output=True,
                          text=True).stdout.split()


def timeless(value):
    """With "now" for a time of reading, which the two cannot share."""
    if isinstance(value, dict):
        return {key: timeless(member) for key, member in value.items()}
    seconds = value if isinstance(value, (int, float)) else 0
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", value):
        seconds = datetime.fromisoformat(value).timestamp()
    return "now" if abs(seconds - time.time()) < 600 else value


def documents(request):
    lines = json_lines(request.body)
    return [{"index": action["create"]["_index"], "record": timeless(record)}
            for action, record in zip(lines[::2], lines[1::2])]


def answer(request):
    items = [{"create": {"status": 201}}] * (request.body.count(b"\n") // 2)
    return Reply(204 if "loki" in request.path else 200, keeps_events=False,
                 body=json.dumps({"errors": False, "items": items}).encode()
                 if "_bulk" in request.path else b"")


def prepare(holdfast, text, lines, **options):
    plugins = re.findall(r"(?im)^[ -]+name:? (\w+)$", text)
    if missing := set(plugins) - set(built_plugins()):
        pytest.skip(f"this Fluent Bit lacks {missing}")
    (holdfast.folder / "parsers.conf").write_text(PARSERS)
    append(holdfast.folder / "app.log", lines)
    install(holdfast, text, **options)


def compare(holdfast, http, text, lines, read=documents, name="fluent-bit.conf", send=None,
            flags=()):
    """`read` gives the records of a request. With `send`, the lines go to ${LISTEN}."""
    port = free_port()
    env = {"HERE": str(holdfast.folder), "PORT": str(http.port), "LISTEN": str(port),
           "NODE_NAME": NODE}
    http.respond = answer

    def received():
        records = [record for request in list(http.requests) for record in read(request)]
        return sorted(records, key=lambda record: json.dumps(record, sort_keys=True))

    prepare(holdfast, text, lines, name=name)
    if send:
        agent = holdfast.start(env=env)
        send(port)
        wait_until(lambda: len(received()) >= len(lines), "Holdfast's records")
        agent.stop()
    else:
        holdfast.once(env=env)
    ours = wait_until(received, "Holdfast's records")
    http.requests.clear()
    with peer([os.environ["FLUENT_BIT"], *flags, "-c", name], holdfast.folder,
              port if send else None, env=env) as program:
        if send:
            send(port)
        wait_until(lambda: len(received()) >= len(ours) or program.process.poll() is not None,
                   "Fluent Bit's records", timeout=15)
    theirs = received()
    assert [r for r in ours if r not in theirs] == [r for r in theirs if r not in ours]
    assert ours == theirs


@pytest.mark.parametrize("case", CASES)
def test_inputs_parsers_and_filters(holdfast, http, case):
    sections, lines = CASES[case]
    compare(holdfast, http, classic(SERVICE, *sections, SEARCH), lines)


def posted(request):
    records = json.loads(request.body) if request.body[:1] == b"[" else json_lines(request.body)
    return [[request.path, request.headers["X-Site"], request.headers["Authorization"],
             request.headers["Content-Type"], timeless(record)] for record in records]


def pushed(request):
    return [[stream["stream"], line[0][:13], json.loads(line[1])]
            for stream in json.loads(request.body)["streams"] for line in stream["values"]]


def exported(request):
    return [[request.path, record[1][0].hex(), any_value(record[5][0]), len(record[6])]
            for resource in fields(request.body)[1] for scope in fields(resource)[2]
            for record in map(fields, fields(scope)[2])]


TIMED_LINES = [
    '{"at": "2024-05-06 07:08:09.250", "team": "red", "user": {"name": "ann", "x.y": 1}}',
    '{"at": "2024-05-07 07:08:09.500", "log": "two", "team": "blue"}',
    '{"at": "2024-05-07 07:08:09.750", "log": "three"}']
OUTPUTS = {
    "http": (posted, f"http; {TO}; URI /in?a=1; Format json; Header X-Site pier 4; "
             "HTTP_User ann; HTTP_Passwd word; Compress gzip"),
    **{name: (posted, f"http; {TO}; Format json_lines; Json_Date_Key at; Json_Date_Format {name}")
       for name in ("iso8601", "epoch", "epoch_ms", "java_sql_timestamp")},
    "no_date": (posted, f"http; {TO}; Format json_lines; Json_Date_Key false"),
    "logstash": (documents, f"es; {TO}; Suppress_Type_Name On; Logstash_Format On; "
                 "Replace_Dots On; Logstash_Prefix_Key team; Logstash_DateFormat %Y-%m; "
                 "Time_Key at; Time_Key_Nanos On"),
    "opentelemetry": (exported, f"opentelemetry; {TO}"),
    "loki": (pushed, f"loki; {TO}; Labels job=app, who=$user['name']; Label_Keys $team; "
             "Remove_Keys a.b"),
}


@pytest.mark.parametrize("case", OUTPUTS)
def test_outputs(holdfast, http, case):
    read, settings = OUTPUTS[case]
    compare(holdfast, http,
            classic(SERVICE, f"{TAIL}; Parser timed", f"OUTPUT; Match *; Name {settings}"),
            TIMED_LINES, read)


class _KeepsBytes(socketserver.BaseRequestHandler):
    def handle(self):
        stream = bytearray()
        self.server.receiver.requests.append(stream)
        while data := self.request.recv(65536):
            stream += data


class Streams(Receiver):
    handler = _KeepsBytes

    def __init__(self):
        super().__init__()
        self.requests = []


def unpacked(data):
    unpacker = msgpack.Unpacker()
    unpacker.feed(bytes(data))
    return list(unpacker)


def forwarded(stream):
    """Fluent Bit puts its metadata beside the time."""
    return [[tag, (at[0] if type(at) is list else at).data.hex(), record]
            for tag, entries, *_ in unpacked(stream)
            for at, record in (unpacked(entries) if isinstance(entries, bytes) else entries)]


@pytest.mark.parametrize("settings, read", [
    ("forward", forwarded),
    ("tcp; Format json_lines", lambda stream: json_lines(stream[:stream.rfind(b"\n") + 1])),
], ids=["forward", "tcp"])
def test_outputs_over_tcp(holdfast, settings, read):
    with Streams() as streams:
        compare(holdfast, streams, classic(SERVICE, f"{TAIL}; Parser timed",
                                           f"OUTPUT; Name {settings}; {TO}"), TIMED_LINES, read)


@pytest.mark.parametrize("form, read", [("plain", json.loads),
                                        ("template; Template {time} <{team}>", str)])
def test_files(holdfast, form, read):
    text = classic(SERVICE, f"{TAIL}; Parser timed; Tag app",
                   f"OUTPUT; Name file; Match *; Path ${{OUT}}; Mkdir On; Format {form}")
    prepare(holdfast, text, TIMED_LINES[:2])
    holdfast.once(env={"HERE": str(holdfast.folder), "OUT": "ours"})
    with peer([os.environ["FLUENT_BIT"], "-c", "fluent-bit.conf"], holdfast.folder,
              env={"HERE": ".", "OUT": "theirs"}):
        ours, theirs = (wait_for_lines(holdfast.folder / name / "app", 2)
                        for name in ("ours", "theirs"))
    assert list(map(read, ours)) == list(map(read, theirs))


@pytest.mark.skipif(not os.path.exists(REMOTE), reason=f"{REMOTE} is not installed")
@pytest.mark.parametrize("settings", ["Tag host.*", "Strip_Underscores On; Systemd_Filter _PID=42"])
def test_the_journal(holdfast, http, settings):
    Journal(holdfast.folder / "journal").write("one", [
        ("MESSAGE", "two"), ("PRIORITY", "3"), ("_PID", "42"), ("_SYSTEMD_UNIT", "pump.service")])
    compare(holdfast, http, classic(
        SERVICE, f"INPUT; Name systemd; Path ${{HERE}}/journal; {settings}", SEARCH), [])


def test_an_event_goes_to_every_output_that_matches(holdfast, http):
    matches = ["Match *", "Match app.*", "Match app", "Match *.web", "Match app.web.*", "Match a*b",
               r"Match_Regex app\.w", "Match_Regex web"]
    compare(holdfast, http, classic(SERVICE, JSON_TAIL, *(
        f"OUTPUT; Name es; {match}; {TO}; Suppress_Type_Name On; Index i{number}"
        for number, match in enumerate(matches))), ['{"a": 1}'])


def test_yaml_with_variables_includes_and_processors(holdfast, http):
    (holdfast.folder / "more.yaml").write_text(
        "parsers:\n  - {name: words, format: regex, regex: '^(?<level>\\w+) (?<text>.*)$'}\n")
    compare(holdfast, http, """
        env: {SITE: pier 4}
        includes: [more.yaml]
        service: {flush: 0.1}
        pipeline:
          inputs:
            - name: tail
              path: ${HERE}/*.log
              read_from_head: true
              parser: words
              processors:
                logs:
                  - {name: grep, exclude: level debug}
          filters:
            - name: modify
              match: '*'
              add: ['site "${SITE}"', 'zone ${ZONE:-none}']
              rename: text message
              rename: level severity
          outputs:
            - {name: es, match: '*', host: 127.0.0.1, port: '${PORT}', suppress_type_name: on,
               tls: off, tls.verify: off}
        """, ["debug one", "info two"], name="fluent-bit.yaml")


@pytest.mark.parametrize("settings", ["Merge_Log On; Keep_Log Off", "Annotations Off",
                                      "Merge_Log On; Merge_Log_Key app; Labels Off"])
def test_kubernetes(holdfast, http, settings):
    with ApiServer(holdfast.folder) as api:
        pods, sections = with_pods(holdfast.folder, api, settings)
        for pod in pods.values():
            pod["status"]["containerStatuses"][0]["image"] = pod["spec"]["containers"][0]["image"]
        api.interfere = lambda name, query: name in pods and (
            200, pods[name], {"Content-Length": len(json.dumps(pods[name]))})
        compare(holdfast, http, classic(SERVICE, *sections, SEARCH), [])


def over_tcp(payload):
    def send(port):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(payload)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)
    return send


def test_forward(holdfast, http):
    messages = [msgpack.packb(["web", 1700000000, json.loads(line)]) for line in OBJECTS[:-1]]
    compare(holdfast, http, classic(
        SERVICE, "INPUT; Name forward; Listen 127.0.0.1; Port ${LISTEN}; Tag_Prefix in.", SEARCH),
        OBJECTS[:-1], send=over_tcp(b"".join(messages)))


@pytest.mark.parametrize("settings, lines", [
    ("tcp", OBJECTS[:-1]),
    ("tcp; Format none; Tag raw", ["one", "two"]),
    ("syslog; Mode tcp; Parser first; Raw_Message_Key raw", ["WARN: one"]),
])
def test_lines_over_tcp(holdfast, http, settings, lines):
    compare(holdfast, http, classic(
        SERVICE, f"INPUT; Name {settings}; Listen 127.0.0.1; Port ${{LISTEN}}", SEARCH),
        lines, send=over_tcp("".join(f"{line}\n" for line in lines).encode()))


@pytest.mark.parametrize("path", ["/", "/app.web/a-b"])
def test_posts(holdfast, http, path):
    request = (f"POST {path} HTTP/1.1\r\nHost: here\r\nContent-Type: application/json\r\n"
               f"Content-Length: {len(OBJECTS[0])}\r\n\r\n{OBJECTS[0]}")
    compare(holdfast, http, classic(
        SERVICE, "INPUT; Name http; Listen 127.0.0.1; Port ${LISTEN}", SEARCH),
        OBJECTS[:1], send=over_tcp(request.encode()))


ACCESS = '[06/May/2024:07:08:09 +0200] "GET /a?b=1 HTTP/1.1" 200 17'
TODAY = time.strftime("%b %e 00:00:00", time.gmtime())
STOCK_LINES = {
    "json": ['{"time": "06/May/2024:07:08:09 +0200"}', '{"time": "2024-05-06T07:08:09Z"}'],
    "docker": [docker_line("one\n")],
    "docker-daemon": ['time="2024-05-06T07:08:09.5Z" level=info msg="a b"'],
    "cri": ["2024-05-06T07:08:09.5+02:00 stdout F one"],
    "logfmt": ["a=1 slow b=two"],
    "apache": [f"10.0.0.1 - ann {ACCESS}", f'10.0.0.1 - - {ACCESS} "-" "curl/8"'],
    "apache2": [f'10.0.0.1 - - {ACCESS} "-" "a "b""'],
    "apache_error": ["[Mon May 06 07:08:09 2024] [error] [pid 7] [client 10.0.0.1] no file"],
    "nginx": [f'10.0.0.1 - ann {ACCESS} "-" "curl/8" "more"'],
    "k8s-nginx-ingress": [f'10.0.0.1 - - {ACCESS} "-" "c" 9 0.1 [web] [] up:80 17 0.1 200 ab'],
    "envoy": ['[2024-05-06T07:08:09.5Z] "GET /a HTTP/2" 200 - 1 2 3 4 "x" "c u" "id" "a" "h:1"'],
    "syslog-rfc3164": [f"<13>{TODAY} web cron[7]: one"],
    "syslog-rfc3164-local": [f"<13>{TODAY} su/x: one: two"],
    "syslog-rfc5424": ['<13>1 2024-05-06T07:08:09.5Z web app 7 - [a b="c"] one'],
}


@pytest.mark.skipif(not os.environ.get("FLUENT_BIT_PARSERS"),
                    reason="FLUENT_BIT_PARSERS is not set")
@pytest.mark.parametrize("name", STOCK_LINES)
def test_stock_parsers(holdfast, http, name):
    compare(holdfast, http, classic("SERVICE; Flush 0.1", f"{TAIL}; Parser {name}", SEARCH),
            [*STOCK_LINES[name], "another line"], flags=["-R", os.environ["FLUENT_BIT_PARSERS"]])
