"""Sample lines through `holdfast try`, which runs a pipeline without a spool."""
import json

from harness.holdfast import json_lines


def configure(holdfast, outputs=("out",), parsers=(), source=None, **sections):
    holdfast.configure(
        inputs=[{"type": "stdin", "id": "in", "parsers": list(parsers), **(source or {})}],
        outputs=[{"type": "console", "id": name} for name in outputs], **sections)


def try_lines(holdfast, lines, *flags, **sections):
    """What `try --json` says of each line. A dict stands for an event with those fields."""
    is_json = any(isinstance(line, dict) for line in lines)
    configure(holdfast, parsers=[{"ndjson": {}}] if is_json else [], **sections)
    text = "".join((json.dumps(line) if is_json else line) + "\n" for line in lines)
    return json_lines(holdfast.run("try", "-c", holdfast.config, "--json", *flags,
                                   stdin=text).stdout)


def try_input(holdfast, source, text, expect=0):
    holdfast.configure(inputs=[{"id": "in", **source}], outputs=[{"type": "console"}])
    return holdfast.run("try", "-c", holdfast.config, "--json", stdin=text, expect=expect)


def own_fields(result):
    """The event without what every event has; None if it was dropped."""
    if result["dropped"]:
        return None
    event = {key: value for key, value in result["event"].items() if key != "@timestamp"}
    for section, key in (("host", "name"), ("log", "offset")):
        if isinstance(event.get(section), dict):
            event[section] = {name: value for name, value in event[section].items() if name != key}
            if not event[section]:
                del event[section]
    return event


def process(holdfast, processors, *lines):
    return [own_fields(result) for result in try_lines(holdfast, lines, processors=processors)]


def refusal(holdfast, **sections):
    configure(holdfast, **sections)
    return holdfast.run("check", "-c", holdfast.config, expect=2).stderr
