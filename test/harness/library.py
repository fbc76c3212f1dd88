"""Steers test/system/library/host.c, a program that links the real library."""
import queue
import subprocess
import threading
from pathlib import Path

from harness.holdfast import BINARY, ROOT, Agent, has_sanitizer
from harness.waiting import wait_until

LIBRARY = Path(BINARY).with_name("libholdfast.so.1")
FOREVER = -1


def build_host(folder):
    sanitizer = [f"-fsanitize={flag}" for name, flag in
                 (("asan", "address,undefined"), ("tsan", "thread")) if has_sanitizer([name])]
    subprocess.run(["cc", "-D_GNU_SOURCE", f"-I{ROOT}", *sanitizer, "-pthread", "-o",
                    folder / "host", *ROOT.glob("test/system/library/*.c"), LIBRARY,
                    f"-Wl,-rpath,{LIBRARY.parent}"], check=True)
    return folder / "host"


class Host(Agent):
    """`printed` has its lines other than results; `error` is that of the latest result."""

    def __init__(self, holdfast, program, *arguments, env=None, **options):
        log_path = holdfast.folder / f"host-{len(holdfast.agents)}.err"
        super().__init__([program, *arguments], log_path,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1,
                         env={**holdfast.env, **(env or {})}, cwd=holdfast.folder, **options)
        holdfast.agents.append(self)
        self.config, self.printed, self.error = holdfast.config, [], ""
        self.results = queue.SimpleQueue()
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            (self.results.put if line.startswith("= ") else self.printed.append)(line[:-1])
        self.results.put(None)

    def send(self, name, *words, agent=0):
        self.process.stdin.write("\t".join(map(str, (name, agent, *words))) + "\n")

    def result(self):
        line = self.results.get(timeout=60)
        if line is None:
            raise ChildProcessError(f"ended with {self.process.wait()}: {self.log}")
        _, result, self.error = line.split(" ", 2)
        return int(result)

    def call(self, name, *words, agent=0, expect=0):
        self.send(name, *words, agent=agent)
        result = self.result()
        assert expect in (None, result), (result, self.error, self.printed[-5:])
        return result

    def open(self, config=None, types="", **options):
        return self.call("open", config or self.config, types, **options)

    def publish(self, data, how="", tag="", class_name="", time_ns=0, **options):
        return self.call("publish", FOREVER, how, tag, class_name, time_ns, data, **options)

    def count(self, name):
        return self.call(name, expect=None)

    def lines(self, start):
        return [line[len(start):] for line in list(self.printed) if line.startswith(start)]

    def wait_for_line(self, text):
        wait_until(lambda: any(text in line for line in list(self.printed)),
                   lambda: f"{text!r} in {self.printed[-20:]}")

    def wait(self, expect=0):
        super().wait(expect)
        self.reader.join()

    def finish(self):
        """Every event that was taken has had one answer, and nothing is on standard error."""
        assert self.count("taken") == self.count("confirmed") + self.count("cancelled")
        self.process.stdin.close()
        self.wait()
        assert self.log == ""
