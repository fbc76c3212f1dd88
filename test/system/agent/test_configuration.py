"""Reading a configuration: its syntax, its mistakes, and `check`."""
import pytest
import yaml

from harness.holdfast import json_lines

VALID = """\
spool:
  path: spool
inputs:
  - type: stdin
outputs:
  - type: console
"""


def check(holdfast, text, *flags, **options):
    holdfast.config.write_bytes(text.encode() if isinstance(text, str) else text)
    return holdfast.run("check", "-c", "holdfast.yml", *flags, **options)


def in_force(holdfast, text, **options):
    return yaml.safe_load(check(holdfast, text, "--print", **options).stdout)


@pytest.mark.parametrize("old, new, message", [
    ("  path: spool", "  path: spool\n  max_sise: 1GiB",
     'holdfast.yml:3: spool.max_sise: unknown setting "spool.max_sise"; '
     'did you mean "spool.max_size"?'),
    ("outputs", "output", 'holdfast.yml:5: output: unknown setting "output"; '
     'did you mean "outputs"?'),
    ("console", "consle", 'holdfast.yml:6: outputs[0].type: unknown output type "consle"; '
     'did you mean "console"?'),
    ("type: stdin", "typ: stdin", 'inputs[0].typ: unknown setting "typ"; did you mean "type"?'),
    ("console", "console\n    backoff.maxx: 1s", 'holdfast.yml:7: outputs[0].backoff.maxx'),
    ("inputs:", "spool.retain: ever\ninputs:", 'holdfast.yml:3: spool.retain: "ever" is not'),
    ("  path: spool", "  path: spool\n  max_size: lots", '"lots" is not a size'),
    ("  path: spool", "  path: spool\n  max_size: 1MiB", "must be at least 4.0 MiB"),
    ("  path: spool", "  path: spool\n  when_full: drop", 'did you mean "drop_oldest"?'),
    ("inputs:", "spool.path: other\ninputs:", "holdfast.yml:3: spool.path is given twice"),
    ("  - type: stdin", "\t- type: stdin", "holdfast.yml:4: not valid YAML"),
    ("path: spool", "path:\u00a0spool\n  retain: 1d", "the file has no-break spaces"),
    ("path: spool", r'path: "\ud83d\ude00"', "write the character itself"),
    ("  - type: stdin", "  type: stdin", "inputs: expected a list"),
    ("stdin", "filestream", 'holdfast.yml:4: inputs[0]: "paths" is required'),
    ("console", "console\n  - type: console", '"console" is also the id at holdfast.yml:6'),
    ("outputs:\n  - type: console", "", "events would go nowhere"),
    ("path: spool", "path: ${NOWHERE}", "spool.path: NOWHERE is not set"),
    ("path: spool", "path: ${NOWHERE:?ask Operations}", "ask Operations"),
    ("path: spool", "path: ${name}\nname: x${spool.path}", "refer to each other"),
    ("outputs:", "---\noutputs:", "a second document"),
    ("inputs:", "include: absent.yml\ninputs:", "absent.yml: No such file"),
])
def test_a_mistake_is_placed_and_leaves_no_spool(holdfast, old, new, message):
    assert message in check(holdfast, VALID.replace(old, new), expect=2).stderr
    assert message in holdfast.run("run", "-c", "holdfast.yml", expect=2).stderr
    assert not holdfast.spool.exists()


@pytest.mark.parametrize("saved", [
    b"\xef\xbb\xbf" + VALID.encode(), VALID.replace("\n", "\r\n").encode(), VALID.encode("utf-16"),
    b"---\n# a comment\n\n" + VALID.strip().encode(),
    b'{"spool.path": spool, "inputs": [{"type": stdin}], "outputs": [{"type": console}]}',
])
def test_the_way_a_file_was_saved_changes_nothing(holdfast, saved):
    assert in_force(holdfast, saved) == in_force(holdfast, VALID)


def test_variables_defaults_and_anchors(holdfast):
    settings = in_force(holdfast, VALID + """
name: ${SITE}-${EMPTY:${ABSENT:fallback}}${SITE:+!}-$${literal}
fields: {base: &base {a: 1, b: 1}, derived: {<<: *base, b: 2}, spool: "${spool.path}"}
""", env={"SITE": "pier: ${4}", "EMPTY": ""})
    assert settings["name"] == "pier: ${4}-fallback!-${literal}"
    assert settings["fields"]["derived"] == {"a": 1, "b": 2}
    assert settings["fields"]["spool"] == "spool"
    assert settings["spool"]["flush_interval"] == "1s"


def test_secrets_are_masked(holdfast):
    (holdfast.folder / "token").write_text("hunter1\n")
    printed = check(holdfast, VALID + """
  - {type: http, id: a, url: "https://me:hunter2@127.0.0.1/in?key=hunter3"}
  - {type: http, id: b, url: "https://127.0.0.1/", username: me, password: hunter4,
     headers: {X-Key: hunter5}}
name: ${file:token}
""", "--print").stdout
    assert "hunter" not in printed
    assert yaml.safe_load(printed)["outputs"][2]["username"] == "me"


def test_the_way_a_secret_was_saved_changes_nothing(holdfast):
    token = holdfast.folder / "token"
    text = VALID + "name: <${file:token}>"
    token.write_bytes(b"\xef\xbb\xbftwo words \r\n \r\n")
    check(holdfast, text)
    assert json_lines(holdfast.once(stdin="hi\n").stdout)[0]["host"] == {"name": "<two words>"}
    for saved, message in ((b"\n", "token is empty"), ("a".encode("utf-16"), "save it as UTF-8")):
        token.write_bytes(saved)
        assert message in check(holdfast, text, expect=2).stderr


@pytest.mark.parametrize("bomb", [
    "a: " + "[" * 100_000,
    "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
    "a: &a [*a]",
    "a0: xx\n" + "".join(f"a{n + 1}: " + f"${{a{n}}}" * 9 + "\n" for n in range(14)),
    "#" * 5_000_000,
], ids=["nesting", "aliases", "cycle", "variables", "size"])
def test_a_configuration_beyond_the_limits_is_refused(holdfast, bomb):
    message = check(holdfast, bomb, expect=2).stderr
    assert "levels" in message or "MiB" in message


def test_included_files_add_inputs_and_keep_their_own_places(holdfast):
    (holdfast.folder / "conf.d").mkdir()
    extra = holdfast.folder / "conf.d" / "app.yml"
    extra.write_text("inputs:\n  - {type: filestream, paths: a.log}\n")
    text = VALID + "include: conf.d/*.yml\n"
    assert "2 inputs, 1 output" in check(holdfast, text).stdout
    extra.write_text("inputs:\n  - {type: filestream, path: a.log}\n")
    assert "conf.d/app.yml:2: inputs[1].path" in check(holdfast, text, expect=2).stderr


def test_fields_and_tags_of_the_input_add_to_the_global_ones(holdfast):
    holdfast.configure(
        name="edge-1", fields={"site": "pier", "rack": 1}, tags=["all"],
        inputs=[{"type": "stdin", "fields": {"rack": 2, "zip": "007"}, "tags": ["own"]},
                {"type": "no-such-type", "enabled": False}],
        outputs=[{"type": "console"}])
    [event] = json_lines(holdfast.once(stdin="hi\n").stdout)
    assert event["fields"] == {"site": "pier", "rack": 2, "zip": "007"}
    assert (event["tags"], event["host"]) == (["all", "own"], {"name": "edge-1"})


def test_connect_says_which_output_is_away(holdfast, http, tcp):
    holdfast.configure(outputs=[http.output(id="web"), tcp.output(id="raw")])
    assert holdfast.run("check", "-c", holdfast.config, "--connect").stdout.count("reached") == 2
    tcp.stop()
    report = holdfast.run("check", "-c", holdfast.config, "--connect", expect=1).stdout
    assert report.count("reached") == 1 and "refused" in report
    assert not holdfast.spool.exists() and not http.events
