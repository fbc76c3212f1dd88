"""The libraries that are loaded only for a configuration that needs them."""
import ctypes.util
import re
from pathlib import Path

import pytest

from harness.holdfast import append
from harness.ports import free_port


def mapped(agent):
    return Path(f"/proc/{agent.process.pid}/maps").read_text()


@pytest.mark.parametrize("name, section, item", [
    ("rdkafka", "outputs", {"type": "kafka", "topic": "t", "hosts": None}),
    ("hiredis", "inputs", {"type": "redis", "hosts": None}),
    ("systemd", "inputs", {"type": "journald", "paths": ["libraries"]}),
    ("lua5.4", "processors", {"lua": {"code": "function f() end", "call": "f"}}),
])
def test_a_missing_library_is_named_and_found_once_it_is_there(holdfast, http, full_build, name,
                                                               section, item):
    log, folder = holdfast.folder / "app.log", holdfast.folder / "libraries"
    sections = {"inputs": [{"type": "filestream", "id": "app", "paths": [log]}], "processors": [],
                "outputs": [{"type": "http", "id": "out", "url": http.url}]}
    folder.mkdir()
    in_the_way = folder / ctypes.util.find_library(name)
    in_the_way.touch()
    holdfast.env["LD_LIBRARY_PATH"] = str(folder)
    holdfast.configure(**sections)
    agent = holdfast.start()
    assert not re.search("rdkafka|hiredis|systemd|lua5|sqlite", mapped(agent))

    sections[section].append(
        {**item, "hosts": [f"127.0.0.1:{free_port()}"]} if "hosts" in item else item)
    holdfast.configure(**sections)
    said = holdfast.run("check", "-c", holdfast.config, expect=2).stderr
    assert re.search(rf"yml:\d+: {section}.*needs the package lib{name}", said)
    agent.reload(f"needs the package lib{name}")
    append(log, ["goes on"])
    http.wait_for(1)
    assert holdfast.status()["inputs"]

    in_the_way.unlink()
    agent.reload()
    assert f"lib{name}" in mapped(agent)


@pytest.mark.parametrize("name, section, item", [
    ("curl", "outputs", {"type": "http", "url": "http://127.0.0.1:{port}"}),
    ("curl", "outputs", {"type": "s3", "url": "s3://logs", "endpoint": "http://127.0.0.1:{port}"}),
    ("microhttpd", "inputs", {"type": "http", "host": "127.0.0.1:{port}"}),
])
def test_only_http_needs_its_libraries(holdfast, name, section, item):
    sections = {"inputs": [{"type": "filestream", "paths": [holdfast.folder / "app.log"]}],
                "outputs": [{"type": "file", "path": holdfast.folder / "out"}]}
    (holdfast.folder / ctypes.util.find_library(name)).touch()
    holdfast.env["LD_LIBRARY_PATH"] = str(holdfast.folder)
    holdfast.configure(**sections)
    agent = holdfast.start()
    assert not re.search("libcurl|microhttpd|gnutls", mapped(agent))

    sections[section].append({key: text.format(port=free_port()) for key, text in item.items()})
    holdfast.configure(**sections)
    agent.reload(f"needs the package lib{name}")
