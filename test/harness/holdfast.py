"""Runs the real binary as a user would."""
import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import yaml

from harness.waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("HOLDFAST", str(ROOT / "build" / "holdfast"))
SANITIZER_EXIT = 99
SANITIZER_OPTIONS = f"exitcode={SANITIZER_EXIT}:intercept_tls_get_addr=0"  # see the Makefile


def has_sanitizer(names=("asan", "tsan")):
    program = Path(BINARY).read_bytes()
    return any(f"__{name}_init".encode() in program for name in names)


def json_lines(data):
    return [json.loads(line) for line in data.split("\n" if isinstance(data, str) else b"\n")
            if line]


def only_recorded_losses(result):
    """Whether `run` failed only for dead letters or gaps. Tests that make those look at them."""
    errors = result.stderr.count(" error: ")
    return result.returncode == 1 and 0 < errors == result.stderr.count(" error: this run made ")


def messages(events):
    return [event.get("message") for event in events]


def numbered(start, stop):
    return [f"line {number}" for number in range(start, stop)]


def append(path, lines):
    with open(path, "a", encoding="utf-8") as file:
        file.write("".join(line + "\n" for line in lines))


class Agent:
    """A command that runs in the background, with its standard error in a file."""

    def __init__(self, command, log_path, **options):
        self.log_path = log_path
        options.setdefault("stdin", subprocess.DEVNULL)
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(command, stderr=log, **options)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text):
        def seen():
            is_running = self.process.poll() is None
            found = text in self.log
            assert found or is_running, f"exited with {self.process.returncode}:\n{self.log}"
            return found
        wait_until(seen, lambda: f"{text!r} in the log:\n{self.log}")

    @contextlib.contextmanager
    def frozen(self):
        """The agent finds all that was done meanwhile at once, however long that took."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def reload(self, outcome="reloaded"):
        before = self.log.count(outcome)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.count(outcome) > before, lambda: f"{outcome}:\n{self.log}")

    def wait(self, expect=0):
        assert self.process.wait(timeout=60) == expect, self.log

    def stop(self, expect=0):
        self.process.send_signal(signal.SIGTERM)
        self.wait(expect)

    def kill(self):
        self.process.kill()
        self.wait(-signal.SIGKILL)


class Holdfast:
    def __init__(self, folder):
        self.folder = folder
        self.spool = folder / "spool"
        self.config = folder / "holdfast.yml"
        self.agents = []
        self.env = {name: value for name, value in os.environ.items()
                    if not name.lower().endswith("_proxy")
                    and not name.startswith(("AWS_", "KUBE", "NODE_NAME"))}
        self.env.update(XDG_STATE_HOME=str(folder / "state"), ASAN_OPTIONS=SANITIZER_OPTIONS,
                        UBSAN_OPTIONS=SANITIZER_OPTIONS, TSAN_OPTIONS=SANITIZER_OPTIONS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for agent in self.agents:
            agent.process.kill()
            agent.process.wait()
        for agent in self.agents:
            print(agent.log)
            assert "Sanitizer: " not in agent.log  # a killed agent has no exit status to tell it
            assert agent.process.returncode not in (SANITIZER_EXIT, -signal.SIGSEGV,
                                                    -signal.SIGBUS, -signal.SIGABRT), agent.log

    def configure(self, spool=None, **sections):
        """Writes the configuration. Commits come quickly unless `spool` says otherwise."""
        sections["spool"] = {"path": self.spool, "flush_interval": "50ms", **(spool or {})}
        plain = json.loads(json.dumps(sections, default=str))
        self.config.write_text(yaml.safe_dump(plain, sort_keys=False))

    def run(self, *arguments, expect=0, stdin=b"", env=None, **options):
        """Runs a command to its end; stdout and stderr of the result are text."""
        result = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, timeout=100,
                                input=stdin.encode() if isinstance(stdin, str) else stdin,
                                env={**self.env, **(env or {})}, cwd=self.folder, **options)
        result.stdout = result.stdout.decode(errors="surrogateescape")
        result.stderr = result.stderr.decode(errors="replace")
        assert expect in (None, result.returncode) or (
            expect == 0 and only_recorded_losses(result)), result.stderr + result.stdout[-2000:]
        assert result.returncode != SANITIZER_EXIT, result.stderr
        return result

    def spawn(self, *arguments, env=None, **options):
        agent = Agent([BINARY, *map(str, arguments)], self.folder / f"agent-{len(self.agents)}.err",
                      env={**self.env, **(env or {})}, cwd=self.folder, **options)
        self.agents.append(agent)
        return agent

    def start(self, **options):
        """Starts the agent, and waits until its inputs listen and its outputs run."""
        agent = self.spawn("run", "-c", self.config, **options)
        agent.wait_for_log(" is running")
        return agent

    def once(self, *arguments, **options):
        return self.run("run", "-c", self.config, "--once", *arguments, **options)

    def status(self):
        return json.loads(self.run("status", "-c", self.config, "--json").stdout)

    def output_status(self, output_id):
        return next(entry for entry in self.status()["outputs"] if entry["id"] == output_id)

    def cat(self, *selection):
        """What `cat` prints. It may fail for gaps that are on record, and for nothing else."""
        for _ in range(20):
            result = self.run("cat", "-c", self.config, *selection, expect=None)
            if "before they could be read" not in result.stderr:  # by a running agent
                break
        complaints = result.stderr.splitlines()
        only_gaps = complaints and all("on record as a gap" in line for line in complaints)
        assert result.returncode == (1 if only_gaps else 0), result.stderr
        return result.stdout

    def stored(self, *selection):
        return json_lines(self.cat(*selection))
