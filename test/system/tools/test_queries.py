import json
import os
import random
from pathlib import Path

import pytest

from harness.admin import archive, command, log_input, refuse_poison, wait_for_output
from harness.disks import noise, segments
from harness.holdfast import json_lines, messages
from harness.receivers import Reply
from harness.terminal import Terminal
from harness.waiting import wait_until

NDJSON = [{"ndjson": {"target": "", "overwrite_keys": True}}]
EVENTS = {
    "a": {"@timestamp": "2020-03-01T00:00:00Z", "user": {"name": "u1"}, "status": 404, "ok": True,
          "id": 9007199254740993, "version": "1.10", "roles": ["dev", "ops"], "took": 1.5,
          "due": "2020-03-01T01:30:00+02:00", "a b": {"c,d=": "x"}, "note": "it's \"so\""},
    "b": {"@timestamp": "2020-03-01T00:00:00.000000001Z", "user.name": "u10", "status": "404",
          "ok": "true", "id": 18446744073709551615, "version": 1.1, "roles": [], "note": "",
          "due": "2020-03-01T00:30:00Z", "to": [{"name": "u2"}, {"name": "u1"}], "gone": None},
    "c": {"@timestamp": "2020-03-02T00:00:00Z", "user": "u1", "status": 500.0, "took": "0.25",
          "id": 18446744073709551614, "roles": "ops", "k.8": {"s": "pod"}, "path": "C:\\new",
          "note": " two words ", "debt": -9223372036854775809, "agent": "007"},
}
CASES = {
    "user.name = u1": "a", "user.name=u10": "b", "user.name != u1": "bc", "user = u1": "c",
    "user.name ~ ^u1": "ab", "user.name, to.name = u1": "ab", "user.name,user != u1": "b",
    "to.0.name = u1": "", "to.-1.name = u1": "b", "k.8.s = pod": "c", "[a b][c,d=] = x": "a",
    "status = 404": "ab", "status = '404'": "b", "status = 500": "c", "status >= 405": "c",
    "status < 4.5e2": "ab", "status ~ ^4": "ab", "took > 0.2": "ac", "took <= 0.25": "c",
    "version = 1.1": "b", "version = 1.10": "ab", "agent = 7": "", "agent < 8": "c",
    "id = 9007199254740992": "", "id = 9007199254740993.0": "a", "id = 18446744073709551615": "b",
    "id < 18446744073709551615": "ac", "debt < -9223372036854775808": "c",
    "ok = true": "ab", 'ok = "true"': "b", "gone = null": "b", "gone ~ .": "", "absent != 1": "abc",
    "absent < 1": "", "roles = ops": "ac", "roles != ops": "b", "roles ~ ''": "ac",
    'note = ""': "b", "note = ' two words '": "c", "note = it's \"so\"": "a", "path = C:\\new": "c",
    'note ~ "\\btwo "': "c", "user ~ u1": "ac", "user.name > 'u1'": "b", "message = b": "b",
    "due < 2020-03-01": "a", "due >= '2020-03-01 00:30'": "b", "@tag = app.web": "abc",
    "@timestamp > 1 Mar 2020": "bc", "@timestamp = 2020-03-01 02:00 +02:00": "a",
    "@timestamp != 2020-03-02": "ab", "@timestamp < 1h": "abc", "@timestamp ~ -02T": "c",
    "log.offset = 0": "a", "event.id ~ -2$": "b",
}


def json_input(holdfast, events, **settings):
    return log_input(holdfast, [json.dumps(event) for event in events], parsers=NDJSON, **settings)


def samples(holdfast):
    return json_input(holdfast, [{"message": name, **event} for name, event in EVENTS.items()],
                      tag="app.web")


def where(*comparisons):
    return [word for comparison in comparisons for word in ("--where", comparison)]


def counts(holdfast, field, *flags):
    return [(row["count"], row.get("value", "absent")) for row in json_lines(
        command(holdfast, "cat", "--count-by", field, "--json", *flags).stdout)]


def test_comparisons(holdfast):
    archive(holdfast, samples(holdfast))
    assert {case: "".join(messages(holdfast.stored(*where(case)))) for case in CASES} == CASES
    assert messages(holdfast.stored(*where("status = 404", "roles = ops"), "--grep", ".")) == ["a"]


def test_an_export_answers_as_its_spool_does(holdfast):
    archive(holdfast, samples(holdfast))
    command(holdfast, "export", "--out", "all.tar.zst")
    command(holdfast, "export", "--out", "some.tar.zst", *where("status = 404"))

    def cat(name, *flags, **options):
        return holdfast.run("cat", "--archive", f"{name}.tar.zst", *flags, **options)
    assert cat("all").stdout == command(holdfast, "cat").stdout
    assert {case: "".join(cat("all", "--raw", *where(case)).stdout.split())
            for case in CASES} == CASES
    assert cat("some", "--count-by", "@tag").stdout == '2  "app.web"\n'
    path = holdfast.folder / "some.tar.zst"
    path.write_bytes(path.read_bytes()[:-100])
    assert cat("some", "--count", expect=1).stdout == ""


def test_a_recorded_gap_fails_only_a_selection_that_it_touches(holdfast):
    archive(holdfast, log_input(holdfast, noise(0, 6000)), max_size="16MiB")
    segments(holdfast.spool)[1].unlink()
    command(holdfast, "repair")
    gap, = holdfast.status()["gaps"]
    result = command(holdfast, "cat", "--count", *where("log.offset >= 0"), expect=1)
    assert f"{gap['first_seq']} to {gap['last_seq']} were lost" in result.stderr
    assert int(result.stdout) == 6000 - gap["count"]
    assert command(holdfast, "cat", "--count", "--to-seq", gap["first_seq"] - 1).stderr == ""


def test_plain_lines_answer_for_what_they_share_and_for_their_own(holdfast):
    lines = ["one", '{"user":{"name":"\\u00751"}}', "three"]
    archive(holdfast, log_input(holdfast, lines, "web", fields={"site": "pier"}),
            log_input(holdfast, ["four"], "db", fields={"site": "dock"}))
    third = holdfast.stored("--grep", "three")[0]["event"]["id"]
    for comparison, expected in {
            "fields.site = pier": lines, "fields.site != pier": ["four"], "message = one": ["one"],
            "log.file.path ~ db.log$": ["four"], "log.offset = 4": lines[1:2],
            "log ~ :4,|:4}": lines[1:2], f"event.id = {third}": ["three"],
            "fields.site,message ~ dock|one": ["four", "one"],
            "message.user.name = u1": lines[1:2]}.items():
        assert sorted(messages(holdfast.stored(*where(comparison)))) == sorted(expected), comparison


def test_numbers_compare_as_python_does(holdfast):
    draw = random.Random(1)
    numbers = [sign * (2 ** bits + draw.randrange(-2, 3))
               for bits in (1, 31, 53, 63, 64, 90) for sign in (1, -1) for _ in range(3)]
    archive(holdfast, json_input(holdfast, [{"n": number, "text": str(number)}
                                            for number in numbers]))
    for limit in draw.sample(numbers, 12):
        for comparison, expected in ((f"n < {limit}", [n for n in numbers if n < limit]),
                                     (f"n = {limit}", [n for n in numbers if n == limit]),
                                     (f"text >= {limit}", [n for n in numbers if n >= limit])):
            assert [event["n"] for event in holdfast.stored(*where(comparison))] == expected


@pytest.mark.parametrize("flags, cause", [
    (where("status"), "expected a field, then ="), (where("= 1"), "name is missing"),
    (where("a == 1"), "== is not an operator"), (where("a !~ b"), "!~ is not an operator"),
    (where("a ="), "value is missing"), (where("a = 'b"), "closing quote"),
    (where("a = 1 and b = 2"), "one comparison"), (where("a = 'x' or b = 'y'"), "one comparison"),
    (where("not a = 1"), "not a field name"), (where("a[0] = 1"), "list.0"),
    (where("a..b = 1"), "not a field name"), (where("took > 5ms"), "takes a number"),
    (where('a = "C:\\\\new"'), "no escapes"), (where("a ~ ("), "--where 'a ~ ('"),
    (where("@timestamp > 01/03/2020"), "day and month"), (where("@timestamp,a > 1"), "several"),
    (where("a = " + "x" * 4093), "4096 bytes"), (where(*["a = 1"] * 33), "32 times"),
    (where("a," * 16 + "a = 1"), "16 fields"), (["--count-by", ""], "--count-by: "),
    (["--count", "--raw"], "exclude each other"), (["--count", "--follow"], "never ends"),
    (["--follow", "--until", "now"], "never ends"), (where("a ~ b "), "ends in a space"),
])
def test_a_doubtful_query_is_refused(holdfast, flags, cause):
    assert cause in holdfast.run("cat", "--spool", holdfast.spool, *flags, expect=2).stderr


@pytest.mark.parametrize("words", ["cat --count", "export --out out.tar.zst", "replay --output x"])
def test_a_pattern_that_gives_up_fails_unless_the_rest_decides(holdfast, words):
    archive(holdfast, log_input(holdfast, ["a" * 60 + "!"]))
    runaway = r"message ~ ^(\w+\s?)+$"
    result = command(holdfast, *words.split(), *where(runaway), expect=1)
    assert result.stdout == "" and "whether event 1 matches" in result.stderr
    assert holdfast.stored(*where(runaway, "absent = 1")) == []


def test_a_replay_keeps_its_comparisons_and_their_moment(holdfast, http):
    holdfast.configure(spool={"retain": "1d"}, inputs=[samples(holdfast)], outputs=[http.output()])
    holdfast.once()
    command(holdfast, "replay", "--output", "out", *where("roles = ops", "@timestamp < now"))
    stored = holdfast.output_status("out")["replays"][0]["selection"]["where"]
    assert stored[0] == "roles = ops" and stored[1].startswith("@timestamp < 20")
    holdfast.once()
    assert http.messages == ["a", "b", "c", "a", "c"]


def test_counts(holdfast):
    archive(holdfast, samples(holdfast))
    assert command(holdfast, "cat", "--count").stdout == "3\n"
    assert command(holdfast, "cat", "--count", "--json", *where("a = 1")).stdout == '{"count":0}\n'
    assert command(holdfast, "cat", "--count-by", "roles").stdout == (
        '2  "ops"\n1  (none)\n1  "dev"\n')
    assert counts(holdfast, "status") == [(1, "404"), (1, 404), (1, 500)]
    assert counts(holdfast, "gone") == [(2, "absent"), (1, None)]
    assert counts(holdfast, "roles,roles.1", *where("ok = true"), "--to-seq", 1) == [
        (1, "dev"), (1, "ops")]
    assert counts(holdfast, "@tag", *where("a = 1")) == []


def test_counted_values_cannot_command_a_terminal(holdfast):
    value = "\x1b]0;title\x07 \x9b2J\nnext"
    archive(holdfast, json_input(holdfast, [{"name": value}]))
    with Terminal() as terminal:
        holdfast.spawn("cat", "-c", holdfast.config, "--count-by", "name",
                       stdout=terminal.device).wait()
        shown = terminal.wait_for("\n")
    assert not set(shown) & set("\x1b\x07\x9b") and json.loads(shown[1:]) == value


def test_too_many_values_fail_the_count(holdfast):
    archive(holdfast, log_input(holdfast, ["x"] * 1_000_001))
    result = command(holdfast, "cat", "--count-by", "log.offset", expect=1)
    assert result.stdout == "" and "at most 1000000 different values" in result.stderr


def test_dead_letters_are_counted_by_their_refusal(holdfast, http):
    http.respond = refuse_poison
    holdfast.configure(inputs=[log_input(holdfast, ["poison 1", "a", "poison 2", "b"])],
                       outputs=[http.output()])
    holdfast.start()
    wait_for_output(holdfast, dead_letters=2, waiting=0)
    wait_until(lambda: counts(holdfast, "dead_letter.output", "--dead") == [(2, "out")], "a count")
    assert messages(holdfast.stored("--dead", *where("message ~ 2"))) == ["poison 2"]
    assert holdfast.stored("--dead", *where("dead_letter.reason ~ 500")) == []
    http.respond = lambda request: Reply()
    command(holdfast, "replay", "--output", "out", "--dead",
            *where("dead_letter.reason ~ 400", "message ~ 1"))
    wait_for_output(holdfast, dead_letters=1)
    assert http.messages[-1] == "poison 1" and "dead_letter" not in http.events[-1]


def test_classes_are_printed_counted_and_selected(holdfast):
    archive(holdfast, log_input(holdfast, ["plain"]),
            log_input(holdfast, ["one", "two"], "audit", **{"class": "audit"}),
            classes={"audit": {"priority": 2, "retain": "1d"}})
    assert {event["message"]: event.get("@metadata") for event in holdfast.stored()} == {
        "plain": None, "one": {"class": "audit"}, "two": {"class": "audit"}}
    assert counts(holdfast, "@metadata.class") == [(2, "audit"), (1, "default")]
    assert messages(holdfast.stored(*where("@metadata.class != audit"))) == ["plain"]


def test_a_time_range_reads_only_its_own_blocks(holdfast):
    days = [f"2020-03-{day:02}T00:00:00Z" for day in range(1, 21)]
    archive(holdfast, json_input(holdfast, [
        {"@timestamp": days[number // 1000], "message": line}
        for number, line in enumerate(noise(0, 20_000))]), max_size="64MiB")

    def read_by(*flags):
        cat = holdfast.spawn("cat", "-c", holdfast.config, "--count", *flags)
        os.waitid(os.P_PID, cat.process.pid, os.WEXITED | os.WNOWAIT)
        size = int(Path(f"/proc/{cat.process.pid}/io").read_text().split()[1])
        cat.wait()
        return size
    opening = read_by("--until", "2000-01-01")
    whole = read_by() - opening
    assert 0 < read_by("--since", days[5], "--until", days[6]) - opening < whole / 8
    assert 0 < read_by(*where(f"@timestamp = {days[5]}")) - opening < whole / 8
