"""An agent with a file for each of its classes."""
from harness.admin import log_input
from harness.holdfast import append
from harness.waiting import wait_until


def configure(holdfast, classes, outputs, spool=None, **sections):
    """Each class, and `default`, has an input that reads <class>.log."""
    inputs = [log_input(holdfast, name=name, **{"class": name})
              for name in {**classes, "default": None}]
    holdfast.configure(spool={"classes": classes, **(spool or {})}, outputs=outputs,
                       inputs=inputs + sections.pop("inputs", []), **sections)


def write(holdfast, class_name, lines):
    """Adds lines that begin with the class's name, and returns them."""
    lines = [f"{class_name} {line}" for line in lines]
    append(holdfast.folder / f"{class_name}.log", lines)
    return lines


def of_class(texts, class_name):
    return [text for text in texts if text.startswith(f"{class_name} ")]


def by_name(owner):
    return {entry["name"]: entry for entry in owner["classes"]}


def class_status(holdfast, class_name, output_id="out"):
    """The figures of the spool and of one output for a class, in one dict."""
    status = holdfast.status()
    owners = [status["spool"], *(entry for entry in status["outputs"] if entry["id"] == output_id)]
    return {key: value for owner in owners for key, value in by_name(owner)[class_name].items()}


def wait_for_class(holdfast, class_name, **expected):
    wait_until(lambda: expected.items() <= class_status(holdfast, class_name).items(),
               lambda: f"{expected} in {class_status(holdfast, class_name)}")
