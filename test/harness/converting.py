"""Fluent Bit's configurations through `holdfast convert`."""
import textwrap

import yaml

from harness.kubernetes import log_of, make_pod


def classic(*sections):
    """Each section is like "INPUT; Name tail; Path a.log"."""
    lines = []
    for section in sections:
        heading, *settings = (part.strip() for part in section.split("; "))
        lines += [f"[{heading}]", *(f"    {setting}" for setting in settings)]
    return "\n".join(lines) + "\n"


def convert(holdfast, text, *flags, name="fluent-bit.conf", **options):
    (holdfast.folder / name).write_text(textwrap.dedent(text))
    return holdfast.run("convert", name, *flags, **options)


def install(holdfast, text, **options):
    """Makes the result the agent's configuration, and returns its settings."""
    converted = convert(holdfast, text, **options).stdout
    holdfast.config.write_text(f"{converted}spool: {{path: spool, flush_interval: 50ms}}\n")
    return yaml.safe_load(converted)


def with_pods(folder, api, settings):
    """Pods, of which all but web opt out, and the sections that read their logs."""
    excludes = {"web": {"": "true", "-app": "false", "-other": "true", "_stderr-app": "true"},
                "quiet": {"": "true"}, "container": {"": "false", "-app": "true"},
                "stream": {"_stdout": "On"}, "both": {"-app": "no", "_stdout-app": "yes"}}
    pods = {name: make_pod(name, labels={"app.kubernetes.io/name": name},
                           annotations={f"fluentbit.io/exclude{suffix}": value
                                        for suffix, value in suffixes.items()})
            for name, suffixes in excludes.items()}
    for pod in pods.values():
        api.put(pod)
        log_of(folder, pod).write(['{"level": "info", "host": "shop"}', "plain"])
    prefix = "kube" + f"{folder}/containers/".replace("/", ".")
    return pods, [
        f"INPUT; Name tail; Path {folder}/containers/*.log; Read_from_Head On; Tag kube.*; "
        "multiline.parser docker, cri",
        f"FILTER; Name kubernetes; Match kube.*; Kube_URL http://127.0.0.1:{api.port}; "
        f"Kube_Token_File {api.token_file}; Kube_Tag_Prefix {prefix}; K8S-Logging.Exclude On; "
        + settings]
