"""Fluentd and Fluent Bit at either end of Forward. FLUENTD and FLUENT_BIT name the programs."""
import json
import os

import pytest

from harness.admin import log_input
from harness.certificates import Authority
from harness.holdfast import append, messages, numbered
from harness.peers import peer, wait_for_lines
from harness.ports import free_port
from harness.senders import Listening, configure_tail

LINES = numbered(0, 2000)
LOGIN = {"shared_key": "key", "username": "ann", "password": "word"}

needs_fluentd = pytest.mark.skipif(not os.environ.get("FLUENTD"), reason="FLUENTD is not set")
needs_fluent_bit = pytest.mark.skipif(not os.environ.get("FLUENT_BIT"),
                                      reason="FLUENT_BIT is not set")


def fluentd(folder, config, port=None):
    (folder / "fluentd.conf").write_text(config)
    return peer([os.environ["FLUENTD"], "--no-supervisor", "-c", "fluentd.conf"], folder, port)


def fluent_bit(folder, source, destination, port=None):
    (folder / "fluent-bit.yaml").write_text(json.dumps({
        "service": {"flush": 0.2},
        "pipeline": {"inputs": [source], "outputs": [{"match": "*", **destination}]},
    }, default=str))
    return peer([os.environ["FLUENT_BIT"], "-c", "fluent-bit.yaml"], folder, port)


def fluent_bit_tailing(folder, destination):
    append(folder / "source.log", LINES)
    return fluent_bit(folder, {"name": "tail", "path": "source.log", "read_from_head": True,
                               "key": "message", "tag": "bit.app"},
                      {"host": "127.0.0.1", **destination})


@needs_fluentd
@pytest.mark.parametrize("is_secured", [False, True])
def test_from_fluentd(holdfast, http, tmp_path, is_secured):
    authority = Authority(tmp_path)
    server = Listening(holdfast, http, "forward", **(
        {**LOGIN, "ssl": authority.issue().settings()} if is_secured else {}))
    security = f"""
        compress gzip
        transport tls
        tls_cert_path {authority.certificate}
        <security>
          self_hostname sender
          shared_key key
        </security>"""
    append(tmp_path / "source.log", LINES)
    config = f"""
        <source>
          @type tail
          path source.log
          read_from_head true
          tag app
          <parse>
            @type none
          </parse>
        </source>
        <match app>
          @type forward
          require_ack_response true
          {security if is_secured else ""}
          <server>
            host localhost
            port {server.port}
            username ann
            password word
          </server>
          <buffer>
            flush_interval 0.2
          </buffer>
        </match>"""
    with fluentd(tmp_path, config):
        http.wait_for(len(LINES))
    assert http.messages == LINES
    assert "closed a connection" not in server.agent.log


@needs_fluentd
@pytest.mark.parametrize("is_secured", [False, True])
def test_to_fluentd(holdfast, tmp_path, is_secured):
    authority = Authority(tmp_path)
    identity = authority.issue()
    port = free_port()
    security = f"""
        <transport tls>
          cert_path {identity.certificate}
          private_key_path {identity.key}
        </transport>
        <security>
          self_hostname receiver
          shared_key key
          user_auth true
          <user>
            username ann
            password word
          </user>
        </security>"""
    configure_tail(holdfast, {"type": "forward", "hosts": [f"127.0.0.1:{port}"], **(
        {**LOGIN, "compression": "gzip", "ssl": authority.trust()} if is_secured else {})}, LINES)
    config = f"""
        <source>
          @type forward
          bind 127.0.0.1
          port {port}
          {security if is_secured else ""}
        </source>
        <match app>
          @type file
          path got.${{tag}}
          append true
          <format>
            @type json
          </format>
          <buffer tag>
            @type memory
            flush_mode immediate
          </buffer>
        </match>"""
    with fluentd(tmp_path, config, port):
        holdfast.once()
        got = wait_for_lines(tmp_path / "got.app.log", len(LINES))
    assert messages(map(json.loads, got)) == LINES


def fluentd_to_file(folder, port, setting):
    return fluentd(folder, f"""
        <source>
          @type forward
          bind 127.0.0.1
          port {port}
          {setting}
        </source>
        <match app*>
          @type file
          path got
          append true
          <format>
            @type json
          </format>
          <buffer []>
            @type memory
            flush_mode interval
            flush_interval 0.2
          </buffer>
        </match>""", port)


@needs_fluentd
@pytest.mark.parametrize("inputs", [1, 40])
def test_to_fluentd_that_denies_keepalive(holdfast, tmp_path, inputs):
    port, each = free_port(), len(LINES) // inputs
    holdfast.configure(
        inputs=[log_input(holdfast, LINES[n * each:][:each], f"app{n}") for n in range(inputs)],
        outputs=[{"type": "forward", "hosts": [f"127.0.0.1:{port}"], "bulk_max_size": 200,
                  "backoff": {"init": "1h"}}])
    with fluentd_to_file(tmp_path, port, "deny_keepalive true"):
        assert "warning" not in holdfast.once().stderr
        got = wait_for_lines(tmp_path / "got.log", len(LINES))
    assert sorted(messages(map(json.loads, got))) == sorted(LINES)


@needs_fluentd
def test_to_fluentd_that_drops_a_long_event_in_silence(holdfast, tmp_path):
    port, long = free_port(), "x" * 200_000
    configure_tail(holdfast, {"type": "forward", "hosts": [f"127.0.0.1:{port}"], "timeout": "300ms",
                              "backoff": {"init": "20ms", "max": "100ms"}},
                   LINES[:20] + [long] + LINES[20:100])
    with fluentd_to_file(tmp_path, port, "chunk_size_limit 150k"):
        holdfast.once()
        got = wait_for_lines(tmp_path / "got.log", 100)
    assert set(messages(map(json.loads, got))) == set(LINES[:100])
    assert messages(holdfast.stored("--dead")) == [long]


@needs_fluent_bit
@pytest.mark.parametrize("theirs, ours", [
    ({}, {}),
    ({"require_ack_response": True, "compress": "gzip"}, {}),
    ({"require_ack_response": True, "time_as_integer": True}, {}),
    ({"require_ack_response": True, "tag": "$TAG[1]"}, {}),  # Message mode
    ({"require_ack_response": True, **LOGIN}, LOGIN),
])
def test_from_fluent_bit(holdfast, http, tmp_path, theirs, ours):
    server = Listening(holdfast, http, "forward", **ours)
    with fluent_bit_tailing(tmp_path, {"name": "forward", "port": server.port, **theirs}) as bit:
        http.wait_for(len(LINES))
        assert "error" not in bit.log and "closed a connection" not in server.agent.log
    assert sorted(http.messages) == sorted(LINES)


@needs_fluent_bit
@pytest.mark.parametrize("form", ["json", "json_lines", "json_stream"])
def test_from_fluent_bit_over_http(holdfast, http, tmp_path, form):
    server = Listening(holdfast, http, "http", bearer_token="t0ken")
    with fluent_bit_tailing(tmp_path, {"name": "http", "port": server.port, "format": form,
                                       "compress": "gzip", "header": "Authorization Bearer t0ken"}):
        http.wait_for(len(LINES))
    assert sorted(http.messages) == sorted(LINES)


@needs_fluent_bit
@pytest.mark.parametrize("ours, theirs", [
    ({}, {}),
    ({"compression": "gzip"}, {}),
    ({"compression": "zstd"}, {}),
    (LOGIN, {"shared_key": "key", "self_hostname": "receiver", "security.users": "ann word"}),
])
def test_to_fluent_bit(holdfast, tmp_path, ours, theirs):
    port = free_port()
    configure_tail(holdfast, {"type": "forward", "hosts": [f"127.0.0.1:{port}"], **ours}, LINES)
    with fluent_bit(tmp_path, {"name": "forward", "listen": "127.0.0.1", "port": port, **theirs},
                    {"name": "file", "format": "plain", "path": tmp_path}, port):
        holdfast.once()
        got = wait_for_lines(tmp_path / "app", len(LINES))
    assert sorted(messages(map(json.loads, got))) == sorted(LINES)
