"""The parts of configurations that several cases share."""
from pathlib import Path
from typing import Any

from bench.sinks import Sink


def file_input(path: Path, **settings: Any) -> dict[str, Any]:
    return {"type": "filestream", "paths": [path], **settings}


def tcp_output(address: str) -> dict[str, Any]:
    return {"type": "tcp", "hosts": [address]}


def http_output(address: str) -> dict[str, Any]:
    return {"type": "http", "url": f"http://{address}/"}


def fluent_bit_output(sink: Sink, name: str = "tcp", **settings: Any) -> dict[str, Any]:
    return {"name": name, "match": "*", "host": "127.0.0.1", "port": sink.port,
            "retry_limit": "no_limits", **(settings or {"format": "json_lines"})}


def texts(lines: list[bytes]) -> list[str]:
    decoded = {line: line.decode(errors="replace") for line in set(lines)}
    return [decoded[line] for line in lines]
