"""`holdfast convert` on Fluentd's configurations. test/interop has the same with Fluentd itself."""
import json

import pytest

from harness import fluentd_sample as sample
from harness.converting import convert, install
from harness.holdfast import append, json_lines
from harness.kubernetes import NODE, log_of, make_pod
from harness.shaping import flat

STDOUT = "match **; @type stdout; format json"
FORWARD = "source; @type forward"


def conf(*sections):
    """Each section is like "match a.*; @type null", and may hold <inner> ones."""
    lines = []
    for section in sections:
        heading, *settings = section.split("; ")
        lines += [f"<{heading}>", *settings, f"</{heading.split()[0]}>"]
    return "\n".join(lines) + "\n"


def tail(more="format json", tag="app"):
    return f"source; @type tail; path app.log; read_from_head true; tag {tag}; {more}"


def settings(holdfast, *sections, **options):
    return install(holdfast, conf(*sections), name="fluent.conf", **options)


def records(holdfast, lines, *sections):
    settings(holdfast, *sections)
    append(holdfast.folder / "app.log",
           [line if isinstance(line, str) else json.dumps(line) for line in lines])
    return json_lines(holdfast.once().stdout)


def failure(holdfast, text):
    result = convert(holdfast, text, "--from", "fluentd", name="fluent.conf", expect=1)
    assert result.stdout == ""
    return result.stderr


def test_the_records_are_those_that_fluentd_made(holdfast):
    recorded = sample.RECORDS.read_text().splitlines()
    assert sample.run_converted(holdfast, sample.prepare(holdfast.folder),
                                len(recorded)) == recorded


def test_a_file_from_windows_gives_the_same(holdfast):
    text = conf(tail(), 'filter; @type record_transformer; <record>; a "b \\; c" # d; </record>',
                STDOUT)
    clean = convert(holdfast, text, name="fluent.conf").stdout
    (holdfast.folder / "fluent.conf").write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
    assert holdfast.run("convert", "fluent.conf").stdout == clean and "b c" in clean


def test_secrets_stay_in_the_environment(holdfast):
    output, = settings(holdfast, FORWARD, "match; @type elasticsearch; user \"#{ENV['U'] || "
                       "ENV['V'] || 'me'}\"; password \"#{ENV['P'] || use_default}\"; "
                       "path \"#{ENV['Q'] || use_nil}\"", env={"P": "hunter2"})["outputs"]
    assert (output["username"], output["password"]) == ("${U:${V:me}}", "${P}")
    assert "path" not in output and "hunter2" not in holdfast.config.read_text()


@pytest.mark.parametrize("match, expected", [
    ("@type elasticsearch; hosts a,b:1; port 7; scheme https; ssl_verify false; "
     "logstash_format; logstash_prefix ${tag}; <buffer tag>; </buffer>",
     {"hosts": ["a:7", "b:1"], "protocol": "https", "ssl.verification_mode": "none",
      "index": "%{@tag}-%{+yyyy.MM.dd}", "record.time_field": "@timestamp"}),
    ("@type elasticsearch; include_tag_key; include_time_key; logstash_format",
     {"record.tag_field": "tag", "record.time_field": "@timestamp", "record.exclude": ["tag"]}),
    ("@type opensearch; ssl_verify false; index_name a-${$.b.c}-%Y; "
     "<buffer time, $.b.c>; </buffer>",
     {"hosts": ["localhost:9200"], "index": "a-%{b.c:}-%{+yyyy}"}),
    ("@type forward; transport tls; compress gzip; <security>; shared_key k; </security>; "
     "<server>; host ::1; </server>",
     {"hosts": ["[::1]:24224"], "ssl.enabled": True, "shared_key": "k", "compression": "gzip"}),
    ('@type http; endpoint http://h/in; json_array true; headers {"X-A": 1}; <auth>; username u; '
     "password p; </auth>",
     {"url": "http://h/in", "format": "json_array", "headers.X-A": "1", "username": "u"}),
    ('@type loki; url http://l; extra_labels {"job": "a"}; <label>; pod-name $.k.pod; </label>',
     {"url": "http://l/loki/api/v1/push", "labels.job": "a", "labels.pod_name": "%{k.pod}",
      "record.exclude": ["k.pod"], "line_format": "key_value"}),
    ("@type kafka2; brokers a:1,b:2; default_topic t; <format>; @type json; </format>",
     {"hosts": ["a:1", "b:2"], "topic": "t", "topics": [{"topic": "%{topic}"}]}),
    ("@type file; path /var/log/out.*.log; format single_value",
     {"path": "/var/log", "filename": "out.log", "codec.format.string": "%{message:}"}),
])
def test_outputs(holdfast, match, expected):
    output, = settings(holdfast, FORWARD, f"match **; {match}")["outputs"]
    assert {key: flat(output).get(key) for key in expected} == expected


def test_a_listener_keeps_its_protection(holdfast):
    source, = settings(holdfast, FORWARD + "; <security>; shared_key k; user_auth yes; <user>; "
                       "username u; password p; </user>; </security>", STDOUT)["inputs"]
    assert (source["shared_key"], source["username"], source["password"]) == ("k", "u", "p")


def test_the_journal_is_read_from_its_end_with_its_matches(holdfast):
    source, = settings(holdfast, 'source; @type systemd; tag j; matches [{"_COMM": "a"}, '
                       '{"_COMM": "b"}]', STDOUT)["inputs"]
    assert source["seek"] == "tail"
    assert flat(source)["include_matches.match"] == ["_COMM=a", "_COMM=b"]


def test_a_time_that_does_not_parse_is_tagged(holdfast):
    assert records(holdfast, [{"time": "late"}, {"a": 1}], tail(), STDOUT) == [
        {"time": "late", "tags": ["_timestampparsefailure"]}, {"a": 1}]


def test_concat_joins_plain_lines(holdfast):
    assert records(holdfast, ["a", " b", "c"], tail("format none"),
                   "filter app; @type concat; key message; multiline_start_regexp /^\\S/",
                   STDOUT) == [{"message": "a\n b"}, {"message": "c"}]


def test_a_member_is_replaced_also_after_one_is_copied(holdfast):
    members = 'a ${record["b"]}; secret hidden; c ${record["c"]}'
    assert records(holdfast, [{"b": 1, "secret": "x"}], tail(),
                   f"filter; @type record_transformer; <record>; {members}; </record>", STDOUT) == [
        {"a": 1, "b": 1, "c": None, "secret": "hidden"}]


@pytest.mark.parametrize("output, line", [
    ("stdout", '2024-01-02 03:04:05.678000000 +0000 app: {"a":1}\n'),
    ("file; path ./out", '2024-01-02T03:04:05+00:00\tapp\t{"a":1}\n')])
def test_the_time_and_the_tag_precede_the_record(holdfast, output, line):
    settings(holdfast, tail(), f"match; @type {output}")
    append(holdfast.folder / "app.log", ['{"time": "2024-01-02T03:04:05.678Z", "a": 1}'])
    assert (holdfast.once().stdout or (holdfast.folder / "out.log").read_text()) == line


def test_the_path_takes_the_place_of_the_star_and_nothing_more(holdfast):
    record, = records(holdfast, [{}], tail(tag="t*"), STDOUT + "; include_tag_key")
    assert record["tag"].endswith("app.log") and not record["tag"].startswith("t.")


TWO_PATHS = "source; @type tail; path /a/*.log, /b/*.log; tag t.*; format none"
CONCAT = "@type concat; key message; n_lines 2"


@pytest.mark.parametrize("pattern", ["t.a.**", "t.b.**", "t.{a,b}.web*.log", "t.*.*.log"])
def test_concat_for_some_of_a_tails_files_fails(holdfast, pattern):
    assert "only some of those at fluent.conf:1" in failure(
        holdfast, conf(TWO_PATHS, f"filter {pattern}; {CONCAT}", STDOUT))


def test_concat_finds_its_tail_past_other_routes_and_a_label(holdfast):
    joined, other = settings(
        holdfast, TWO_PATHS, tail(), "match t.a.noise*.log; @type null",
        "match t.c.**; @type stdout", "match; @type relabel; @label @A",
        f"label @A; <filter t.{{a,b}}.**>; {CONCAT}; </filter>; <match>; @type stdout; </match>"
    )["inputs"]
    assert flat(joined)["multiline.count_lines"] == 2 and "multiline" not in other


def label(name, *sections):
    return f"label {name}; " + "; ".join(conf(*sections).splitlines())


def retag(more=""):
    return f"match t.**; @type rewrite_tag_filter; {more}<rule>; key a; pattern .; tag app; </rule>"


@pytest.mark.parametrize("before, after", [
    (["match t.a.**; @type relabel; @label @A", "match app; @type relabel; @label @A"], []),
    ([retag(), "match app; @type relabel; @label @A"], []),
    ([retag("@label @A; "), "match app; @type relabel; @label @A"], []),
    (["match t.**; @type relabel; @label @B", "match app; @type relabel; @label @A"],
     [label("@B", "match; @type relabel; @label @A")])],
    ids=["some files", "new tag", "new tag and label", "back up"])
def test_concat_that_a_tail_reaches_by_a_detour_fails(holdfast, before, after):
    said = failure(holdfast, conf(TWO_PATHS, tail("format none"), *before,
                                  label("@A", f"filter; {CONCAT}", STDOUT), *after))
    assert "<source> at fluent.conf:1 come here only by way of" in said


def test_a_tail_finds_its_pods_for_a_filter_behind_a_detour(holdfast):
    found = settings(
        holdfast, TWO_PATHS, tail(tag="direct"), tail(tag="other"), retag("@label @A; "),
        "match direct; @type relabel; @label @A", STDOUT,
        label("@A", "filter; @type kubernetes_metadata", STDOUT), env={"NODE_NAME": NODE})
    assert ["add_kubernetes_metadata" in json.dumps(source) for source in found["inputs"]] == [
        True, True, False]


def test_concat_joins_a_member_of_json(holdfast):
    lines = [{"log": "a", "stream": "out"}, {"log": "b\n", "stream": "out"}, {"log": "c\n"}]
    assert records(holdfast, lines, tail(),
                   'filter; @type concat; key log; multiline_end_regexp /\\n$/; separator ""',
                   STDOUT) == [{"log": "ab\n", "stream": "out"}, {"log": "c\n"}]


@pytest.mark.parametrize("label", ["", "@label @NEXT; "])
def test_the_first_rule_that_fits_gives_the_new_tag(holdfast, label):
    rules = (f"match app; @type rewrite_tag_filter; {label}"
             "<rule>; key code; pattern /^(5)\\d/; tag bad.$1xx.${tag}; </rule>; "
             "<rule>; key code; pattern ^2; invert; tag other; </rule>")
    out = STDOUT + "; include_tag_key"
    last = f"label @NEXT; <match>; {out.split('; ', 1)[1]}; </match>" if label else out
    assert records(holdfast, [{"code": 503}, {"code": 200}, {}], tail(), rules, last) == [
        {"code": 503, "tag": "bad.5xx.app"}, {"tag": "other"}]


def test_a_pods_metadata_has_the_plugins_names(holdfast, api):
    pod = api.put(make_pod("web", labels={"app.io/name": "web"},
                           annotations={"a.b": "1", "c": "2"}))
    log = log_of(holdfast.folder, pod).write(["a"])
    log_of(holdfast.folder, api.put(make_pod("other"))).write(["b"])
    settings(holdfast, f"source; @type tail; path /none/a.log,{holdfast.folder}/containers/*.log; "
             "tag kube.*; read_from_head; format /(?<log>.)$/",
             f"filter kube.**.containers.**; @type kubernetes_metadata; annotation_match [\"^a\"]; "
             f"kubernetes_url {api.settings['api_server']}; bearer_token_file {api.token_file}",
             "filter; @type grep; regexp1 $['kubernetes']['labels']['app.io/name'] web", STDOUT)
    assert json_lines(holdfast.once(env={"NODE_NAME": NODE}).stdout) == [{
        "log": "a", "docker": {"container_id": log.id},
        "kubernetes": {
            "container_name": "app", "namespace_name": "shop", "pod_name": "web", "host": NODE,
            "container_image": "shop:1.2", "pod_id": pod["metadata"]["uid"], "pod_ip": "10.1.2.3",
            "labels": {"app.io/name": "web"}, "annotations": {"a.b": "1"}, "namespace_id": "n",
            "namespace_labels": {"team": "a"}}}]


def test_a_relay_may_judge_labels_that_its_senders_found(holdfast):
    settings(holdfast, FORWARD, "filter; @type grep; exclude1 $.kubernetes.labels.a b", STDOUT)
    holdfast.run("check", "-c", holdfast.config)


def test_without_a_match_nothing_is_sent(holdfast):
    assert records(holdfast, [{"a": 1}], tail(), "label @UNUSED; <match>; @type stdout; </match>"
                   ) == []


@pytest.mark.parametrize("text, said", [
    (conf(FORWARD, "match; @type mongo"), "fluent.conf:4: <match>: Holdfast has no counterpart"),
    (conf(FORWARD, "filter; @type geoip", STDOUT), "fluent.conf:4: <filter>"),
    (conf(FORWARD + "; source_address_key ip", STDOUT), "fluent.conf:3: source_address_key"),
    (conf(FORWARD + "; <security>; <client>; </client>; </security>", STDOUT), ":4: <client>"),
    (conf(FORWARD + '; port "#{1 + 2}"', STDOUT), ":3: port: Holdfast runs no Ruby"),
    (conf(FORWARD, "filter; @type record_transformer; enable_ruby; <record>; a ${1 + 2}; "
          "</record>", STDOUT), ":8: a: Holdfast runs no Ruby"),
    (conf(FORWARD, 'filter; @type record_transformer; <record>; a ${record["b"]}; '
          'b ${record["a"]}; </record>', STDOUT), ":8: b: it reads a member"),
    (conf(tail("format /(?<a>[a&&b])/"), STDOUT), ":6: expression: the regular expression has"),
    (conf(tail("format json; time_format %H:%M"), STDOUT), ":7: time_format"),
    (conf(FORWARD, "filter; @type concat; key log; n_lines 2", STDOUT), "only as it reads a file"),
    (conf(FORWARD, tail("format none"), f"filter; {CONCAT}", STDOUT), "not those of the <source>"),
    (conf(FORWARD, "match new.*; @type null", "match old; @type rewrite_tag_filter; <rule>; "
          "key a; pattern (.); tag new.$1; </rule>"), "may fit the <match> at fluent.conf:4"),
    (conf(FORWARD, "match; @type http; endpoint http://h/${tag}"), "cannot depend on the event"),
    (conf(FORWARD, "match; @type elasticsearch; id_key id"), ":6: id_key"),
    (conf(FORWARD, "match; @type elasticsearch; hosts https://%{u}:%{p}@h"), "not as %{...}"),
    (conf(FORWARD, "match; @type forward; <server>; host a; password 1; </server>; <server>; "
          "host b; password 2; </server>"), ":12: password: Holdfast logs in to all"),
    (conf(FORWARD + "; shared_key=secret", STDOUT), ":3: shared_key: has no counterpart"),
    (conf(FORWARD, "match; @type relabel; @label @NONE"), "@NONE"),
    ("<source>\n@type forward\n", "fluent.conf:1: <source>: the section is not closed"),
    ("<source>\n</match>\n", "fluent.conf:2: <match>: this ends a section that is not open"),
    ('<source>\n\ntag "a\n', "fluent.conf:3: tag: the quote is not closed"),
    ("<source>\nkeys [1,\n", "fluent.conf:2: keys: the JSON is not closed"),
    (conf(FORWARD, "match; @type opensearch; index_name " + "${tag[0]}" * 33), "32 placeholders"),
    ("<a>\n" * 17, "sections nest more than 16 deep"),
    ("a b\n" * 20001, "more than 20000"),
    ("@include fluent.conf\n", "includes itself"),
    ("@include http://example.invalid/a.conf\n", "save that file"),
], ids=lambda value: value[-40:])
def test_what_would_change_events_fails_with_its_place(holdfast, text, said):
    assert said in failure(holdfast, text)
