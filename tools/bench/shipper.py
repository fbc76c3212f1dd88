"""Starts a shipper and reads what it costs from the kernel."""
import json
import subprocess
import time
from pathlib import Path
from typing import Any

from bench.context import Bench, wait_until

# In a race each shipper waits this long to flush, which its last events add to the wall time.
FLUSH_MS = 200


class Shipper:
    """Runs for the length of a `with` block."""

    def __init__(self, command: list[str | Path], folder: Path, **options: Any) -> None:
        self.folder = folder
        self.started = time.monotonic()
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, **options)

    def __enter__(self) -> "Shipper":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def _proc(self, name: str) -> str:
        self.check()
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def _figure(self, name: str, label: str) -> int:
        return int(self._proc(name).split(f"\n{label}:")[1].split()[0])

    def check(self) -> None:
        if self.process.poll() is not None:
            raise SystemExit(f"{self.process.args!r} ended:\n{(self.folder / 'log').read_text()}")

    def wait_for_log(self, text: str) -> None:
        def is_there() -> bool:
            self.check()
            return text in (self.folder / "log").read_text()
        wait_until(is_there, text)

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, from the process's CPU clock."""
        self.check()
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def memory(self) -> int:
        return self._figure("status", "VmRSS") * 1024

    def private_memory(self) -> int:
        return self._figure("status", "RssAnon") * 1024

    def peak_memory(self) -> int:
        return self._figure("status", "VmHWM") * 1024

    def disk_bytes_written(self) -> int:
        return self._figure("io", "write_bytes")


def holdfast(bench: Bench, config: dict[str, Any], folder: Path | None = None,
             flags: tuple[str, ...] = (), **options: Any) -> Shipper:
    """Settings that are not in `config` are the defaults. The spool is folder/spool."""
    folder = folder or bench.new_folder()
    spool = {"path": folder / "spool", **config.get("spool", {})}
    (folder / "holdfast.yml").write_text(json.dumps({**config, "spool": spool}, default=str))
    return Shipper([bench.holdfast, "run", "-c", folder / "holdfast.yml", *flags], folder,
                   **options)


def racing_holdfast(bench: Bench, config: dict[str, Any]) -> Shipper:
    return holdfast(bench, {**config, "spool": {"flush_interval": f"{FLUSH_MS}ms"}})


def holdfast_status(bench: Bench, folder: Path) -> Any:
    return json.loads(subprocess.check_output(
        [bench.holdfast, "status", "--json", "-c", folder / "holdfast.yml"]))


def fluent_bit(bench: Bench, pipeline: dict[str, list[dict[str, Any]]],
               parsers: tuple[dict[str, Any], ...] = ()) -> Shipper:
    """With filesystem storage for every input, and its default of no syncing."""
    assert bench.fluent_bit
    folder = bench.new_folder()
    inputs = [{"storage.type": "filesystem", **settings} for settings in pipeline["inputs"]]
    config = {"service": {"flush": FLUSH_MS / 1000, "grace": 1, "log_level": "warn",
                          "storage.path": "storage"},
              **({"parsers": parsers} if parsers else {}),
              "pipeline": {**pipeline, "inputs": inputs}}
    (folder / "fluent-bit.yaml").write_text(json.dumps(config, default=str))
    return Shipper([bench.fluent_bit, "-c", folder / "fluent-bit.yaml"], folder)


def fluent_bit_tail(path: Path, **settings: Any) -> dict[str, Any]:
    """Buffers of 1 MB save a quarter of its CPU time, and larger ones little more."""
    return {"name": "tail", "path": path, "read_from_head": True, "db": "tail.db",
            "db.locking": True, "buffer_chunk_size": "1m", "buffer_max_size": "1m", **settings}


def rsyslog(bench: Bench, path: Path, port: int) -> Shipper:
    """With a disk-assisted queue, which pauses the reading before it would spill to the disk."""
    assert bench.rsyslog
    folder = bench.new_folder()
    (folder / "rsyslog.conf").write_text(f"""
        global(workDirectory="{folder}" maxMessageSize="64k" processInternalMessages="off"
               parser.escapeControlCharactersOnReceive="off")
        module(load="imfile")
        template(name="lines" type="list" option.jsonf="on") {{
            property(outname="@timestamp" name="timegenerated" dateFormat="rfc3339" format="jsonf")
            property(outname="host" name="hostname" format="jsonf")
            property(outname="message" name="msg" format="jsonf")
        }}
        ruleset(name="ship" queue.type="FixedArray" queue.size="100000" queue.filename="queue"
                queue.fullDelayMark="20000" queue.saveOnShutdown="on") {{
            action(type="omfwd" target="127.0.0.1" port="{port}" protocol="tcp" template="lines"
                   action.resumeRetryCount="-1")
        }}
        input(type="imfile" file="{path}" tag="bench" ruleset="ship")
        """)
    return Shipper([bench.rsyslog, "-n", "-f", folder / "rsyslog.conf", "-i", folder / "pid"],
                   folder)


def syslog_ng(bench: Bench, path: Path, port: int) -> Shipper:
    """With its reliable disk buffer, which writes each message and does not sync."""
    assert bench.syslog_ng
    folder = bench.new_folder()
    libraries = bench.syslog_ng / "usr/lib/syslog-ng"
    modules, = libraries.glob("[0-9]*")
    (folder / "syslog-ng.conf").write_text(f"""@version: {modules.name}
        log {{
            source {{ file("{path}" flags(no-parse) log-fetch-limit(1000) log-iw-size(10000)); }};
            destination {{
                network("127.0.0.1" port({port}) flush-lines(1000)
                        template("$(format-json time=$ISODATE host=$HOST message=$MESSAGE)\\n")
                        disk-buffer(reliable(yes) dir("{folder}") disk-buf-size(1G)
                                    qout-size(10000)));
            }};
            flags(flow-control);
        }};
        """)
    return Shipper([bench.syslog_ng / "usr/sbin/syslog-ng", "--foreground", "--no-caps",
                    f"--module-path={modules}", "--cfgfile", folder / "syslog-ng.conf",
                    "--persist-file", folder / "persist", "--pidfile", folder / "pid",
                    "--control=control"], folder, env={"LD_LIBRARY_PATH": str(libraries)})
