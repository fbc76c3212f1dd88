"""`holdfast convert` on Fluent Bit's files. test/interop compares with the real one."""
import json
import os

import pytest
import yaml

from harness.converting import classic, convert, install, with_pods
from harness.holdfast import append, json_lines
from harness.kubernetes import NODE, ApiServer

TAIL = "INPUT; Name tail; Path app.log; Read_from_Head On; Tag app"
PRINT = "OUTPUT; Name stdout; Match *; Format json_lines; Json_Date_Key false"
PLAIN = classic(TAIL, PRINT)


def records(holdfast, text, lines, **options):
    install(holdfast, text, **options)
    append(holdfast.folder / "app.log", lines)
    return json_lines(holdfast.once(env=options.get("env")).stdout)


def failure(holdfast, text, **options):
    result = convert(holdfast, text, expect=1, **options)
    assert result.stdout == ""
    return result.stderr


def test_the_result_is_readable(holdfast):
    result = convert(holdfast, classic(TAIL, "FILTER; Name grep; Match app*; Exclude log ^DEBUG",
                                       "OUTPUT; Name forward; Match app; Host centre"))
    assert result.stderr == ""
    assert result.stdout == ("""\
# Converted from fluent-bit.conf.

inputs:
  # fluent-bit.conf:1
  - type: filestream
    id: app
    verbatim: true
    tag: app
    paths: [app.log]
    processors:
      - drop_fields: {fields: [log], ignore_missing: true}
      - rename: {fields: [{from: message, to: log}], fail_on_error: false}

routes:
  # fluent-bit.conf:6
  - {filter: '/app.*/', processors: [{drop_event: {when.regexp.log: '(?m)^DEBUG'}}]}
  # fluent-bit.conf:10
  - {match: app, to: [forward]}

outputs:
  # fluent-bit.conf:10
  - {type: forward, id: forward, hosts: ['centre:24224'], require_ack: false, record: {}}
""")


def test_records_keep_their_members_whatever_the_names(holdfast):
    record = {"host": "shop", "event": "login", "tags": {"a": 1}, "message": [1], "log": 2,
              "@timestamp": "yesterday", "@metadata": {"_id": "x"}}
    assert records(holdfast, classic(f"{TAIL}; Parser json", PRINT),
                   [json.dumps(record), "", "text"]) == [record, {"log": ""}, {"log": "text"}]


def test_a_stock_parser_gives_fields_and_the_time(holdfast):
    line = '10.0.0.1 - ann [06/May/2024:07:08:09 +0200] "GET /a HTTP/1.1" 200 17'
    assert records(holdfast, classic(f"{TAIL}; Parser apache", "OUTPUT; Name stdout"), [line]) == [
        {"host": "10.0.0.1", "user": "ann", "method": "GET", "path": "/a", "code": "200",
         "size": "17", "date": 1714972089, "tag": "app"}]


def test_filters_apply_in_order_and_a_new_tag_meets_those_above(holdfast):
    text = classic(
        f"{TAIL}; Parser json", "FILTER; Name modify; Match loud.*; Add again yes",
        "FILTER; Name record_modifier; Match app; Remove_key PASSWORD; Remove_key type",
        "FILTER; Name parser; Match app; Key_Name log; Parser logfmt; Reserve_Data On",
        "FILTER; Name rewrite_tag; Match app; Rule $level ^(e)rror$ loud.$1.$TAG true",
        "OUTPUT; Name stdout; Match *; Json_Date_Key false")
    line = json.dumps({"log": "level=error a=new slow", "a": "old", "password": "x", "type": "t"})
    record = {"level": "error", "a": "old", "slow": True}
    assert records(holdfast, text, [line]) == [{**record, "tag": "app"},
                                               {**record, "again": "yes", "tag": "loud.e.app"}]


def test_an_event_goes_to_every_output_that_matches(holdfast):
    matches = {"all": "*", "below": "app.*", "same": "app", "start": "ap*", "other": "db"}
    install(holdfast, classic(TAIL, *(f"OUTPUT; Name stdout; Alias {name}; Match {match}"
                                      for name, match in matches.items())))
    tried = holdfast.run("try", "-c", holdfast.config, "--json", stdin="one\n")
    assert json.loads(tried.stdout)["outputs"] == ["all", "same", "start"]


def test_lines_are_joined_by_the_rules_of_a_parser_file(holdfast):
    (holdfast.folder / "more.conf").write_text(classic(
        r'MULTILINE_PARSER; Name trace; Type regex; Rule "start_state" "/^E/" "in"; '
        r'Rule "in" "/^ /" "in"; Rule "in" "/^end/" "start_state"'))
    text = classic("SERVICE; Parsers_File more.conf", f"{TAIL}; multiline.parser trace", PRINT)
    lines = ["plain", " alone", "E1", " a", "end", " b", "E2", "last"]
    assert [record["log"] for record in records(holdfast, text, lines)] == [
        "plain\n", " alone\n", "E1\n a\nend\n", " b\n", "E2\n", "last\n"]


def test_pods_have_their_metadata_under_fluent_bits_names(holdfast):
    with ApiServer(holdfast.folder) as api:
        pods, sections = with_pods(holdfast.folder, api,
                                   "Merge_Log On; Keep_Log Off; Annotations Off")
        merged, plain = records(holdfast, classic(*sections, PRINT), [], env={"NODE_NAME": NODE})
    assert (merged["host"], "log" in merged, plain["log"]) == ("shop", False, "plain")
    assert len(merged["kubernetes"].pop("docker_id")) == 64
    assert merged["kubernetes"] == {
        "pod_name": "web", "namespace_name": "shop", "pod_id": pods["web"]["metadata"]["uid"],
        "labels": {"app.kubernetes.io/name": "web"}, "host": NODE, "pod_ip": "10.1.2.3",
        "container_name": "app", "container_image": "shop:1.2"}


def test_yaml_may_repeat_a_key_and_extend_one_with_a_dot(holdfast):
    (holdfast.folder / "out.yaml").write_text(
        "pipeline:\n  outputs:\n"
        "    - {name: http, match: '*', host: centre, tls: on, tls.verify: off}\n")
    settings = install(holdfast, """
        env: {FOLDER: /var/log}
        includes: [out.yaml]
        pipeline:
          inputs:
            - {name: tail, path: '${FOLDER}/a.log', exclude_path: '*.gz', exclude_path: b?}
        """, name="fluent-bit.yaml")
    source, = settings["inputs"]
    assert source["paths"] == ["/var/log/a.log"]
    assert source["prospector.scanner.exclude_files"] == [r"^.*\.gz$", "^b.$"]
    assert settings["outputs"][0]["url"] == "https://centre:443/"
    assert settings["outputs"][0]["ssl"] == {"enabled": True, "verification_mode": "none"}


@pytest.mark.parametrize("text", [
    "007", "true", "null", "~", "a: b #c", "it's", "{x}, [y]", "%{message}", "\\%{a}", "${", "$${",
    "*a &b !c", "é \x7f \u2028 \ufeff", "- a", "a\tb",
])
def test_text_stays_text(holdfast, text):
    filters = [f'FILTER; Name modify; Match *; Set a "{text}"; Set "k {text[-1]}" b'] * (
        text[-1] not in "]}") + [f'FILTER; Name record_modifier; Match *; Record c "{text}"']
    record, = records(holdfast, classic(TAIL, *filters, PRINT), ["one"])
    assert record["c"] == text
    assert len(filters) == 1 or (record["a"], record[f"k {text[-1]}"]) == (text, "b")


def test_the_environment_is_left_to_the_agent_and_set_variables_are_filled_in(holdfast):
    text = classic(TAIL, "FILTER; Name modify; Match *; Set a ${SITE}/${SECRET}/${NO:-none}; "
                   "Set b ${HOSTNAME}", PRINT) + "@SET SITE=pier\n"
    holdfast.env.pop("HOSTNAME", None)
    result = convert(holdfast, text)
    assert "fluent-bit.conf:6: Holdfast will need SECRET in its environment" in result.stderr
    assert records(holdfast, text, ["one"], env={"SECRET": "hunter2"}) == [
        {"log": "one", "a": "pier/hunter2/none", "b": os.uname().nodename}]
    assert "hunter2" not in holdfast.config.read_text()


@pytest.mark.parametrize("section, message", [
    ("INPUT; Name cpu", ":11: input cpu: Holdfast has no counterpart"),
    ("INPUT; Name syslog; Path s; Unix_Perm 0666", ":14: Unix_Perm: only Holdfast's user"),
    ("SERVICE; Parsers_File mine.conf", ":12: Parsers_File: there is no file mine.conf"),
    ("OUTPUT; Name splunk; Match *", ":11: output splunk: Holdfast has no counterpart"),
    ("FILTER; Name modify; Match *; Scramble a", ":14: Scramble: has no counterpart"),
    ("FILTER; Name modify; Match *; Set a b c", ":14: Set: set takes two words"),
    ("FILTER; Name grep; Match *; Regex log (", ":14: Regex: "),
    ("FILTER; Name parser; Match *; Key_Name log; Parser mine", ':15: Parser: no parser is named'),
    ("FILTER; Name lua; Match *; Call f; Code local j = require('cjson')", "uses require"),
    ("OUTPUT; Name es; Match *; AWS_Auth On", ":14: AWS_Auth: Holdfast does not sign"),
    ("OUTPUT; Name es; Match *; tls ${TLS}", ":14: tls: it must be known now: TLS is not set"),
    ("OUTPUT; Name http; Match *; Format gelf", 'Format: Holdfast has no counterpart of "gelf"'),
    ("OUTPUT; Name forward; Match *; Port many", ":11: outputs[1].hosts"),
    ("STREAM_TASK; Name a", ":11: STREAM_TASK: has no counterpart"),
])
def test_what_would_change_events_fails_with_its_line(holdfast, section, message):
    assert message in failure(holdfast, classic(TAIL, PRINT, section))


def test_one_run_names_every_failure_and_partial_prints_the_rest(holdfast):
    text = classic(f"{TAIL}; DB a.db", PRINT, "INPUT; Name cpu", "INPUT; Name mem")
    result = convert(holdfast, text, "--partial", expect=1)
    assert "note: fluent-bit.conf:6: DB: has no effect" in result.stderr
    assert result.stdout.count("# NOT CONVERTED: fluent-bit.conf:") == 2
    assert [source["id"] for source in yaml.safe_load(result.stdout)["inputs"]] == ["app"]


@pytest.mark.parametrize("saved", [
    "\ufeff" + PLAIN, PLAIN.replace("\n", "\r\n"), PLAIN.replace("    ", "\t"), PLAIN.rstrip(),
    PLAIN.replace("Name", "NAME").replace("INPUT", "Input").replace("\n", " \n"),
], ids=["bom", "crlf", "tabs", "unterminated", "case"])
def test_a_file_as_people_save_it(holdfast, saved):
    assert convert(holdfast, saved).stdout == convert(holdfast, PLAIN).stdout


def test_includes_are_read_in_order_and_found_away_from_their_machine(holdfast):
    (holdfast.folder / "conf.d").mkdir()
    for name in "ba":
        (holdfast.folder / f"conf.d/{name}.conf").write_text(
            classic(f"INPUT; Name tcp; Tag {name}; Port 1"))
    (holdfast.folder / "out.conf").write_text(classic(PRINT))
    result = convert(holdfast, "@INCLUDE conf.d/*.conf\n@INCLUDE /no/such/out.conf\n")
    assert [source["id"] for source in yaml.safe_load(result.stdout)["inputs"]] == ["a", "b"]
    assert "there is no /no/such/out.conf, so out.conf is taken for it" in result.stderr


@pytest.mark.parametrize("text, message", [
    ("@INCLUDE missing.conf\n" + PLAIN, "there is no file missing.conf"),
    ("@INCLUDE fluent-bit.conf\n" + PLAIN, "fluent-bit.conf includes itself"),
    ("@INCLUDE pipe\n" + PLAIN, "pipe is not a regular file"),
    ("@INCLUDE empty\n" * 1000 + PLAIN, "larger than 4 MiB or 1000 files"),
    (PLAIN + "#" * 2**22, "larger than 4 MiB"),
    (PLAIN + "    Workers 1\n" * 20000, "more than 20000 sections"),
    (classic(f"{TAIL}; Path {'a,' * 20000}", PRINT), "more than 20000 sections"),
    (classic(f"{TAIL}; Parser p", PRINT, f"PARSER; Name p; Format ltsv; Types {'a:bool ' * 2000}"),
     "its types take more than"),
    (PLAIN * 251, "more than 500 inputs, filters and outputs"),
    (f"@SET A={'x' * 10000}\n{PLAIN}    Alias {'${A}' * 500}", "variables make"),
    ("pipeline: " + "[" * 40, "nested deeper than 32 levels"),
    ("pipeline:\n  inputs: [{name: tail, path: *.log}]", "fluent-bit.conf:2: not valid YAML"),
    ("pipeline:\n\tinputs: []", "indent with spaces"),
    (PLAIN.replace("\n", "\r"), "end in CR alone"),
    ("input { stdin {} }", "Logstash"),
    ("hello", "looks like neither"),
], ids=lambda value: value[:20])
def test_limits_and_other_files(holdfast, text, message):
    os.mkfifo(holdfast.folder / "pipe")
    (holdfast.folder / "empty").touch()
    assert message in failure(holdfast, text)
