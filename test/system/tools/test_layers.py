"""The check of the layering can fail. `make lint` runs it on the tree."""
import subprocess

import pytest

from harness.holdfast import ROOT


@pytest.mark.parametrize("folder, line, is_allowed", [
    ("inputs/reader", '#include "pipeline/processor.h"', True),
    ("spool/disk", "#include <lmdb.h>", True),
    ("spool/write", '#include "spool/read/events.h"', True),
    ("spool/read", "#include <lmdb.h>", False),
    ("spool/format", '#include "spool/disk/folder.h"', False),
    ("agent", '#include "spool/write/staging.h"', False),
    ("core/net", "#include <sys/socket.h>", True),
    ("inputs", '#include "spool/spool.h"', False),
    ("inputs", '#include "outputs/output.h"', False),
    ("outputs", "#  include <ack/consumer.h>", False),
    ("pipeline", '#include "pipeline/../spool/spool.h"', False),
    ("core/base", '#include "core/event/event.h"', False),
    ("agent", "#include <lmdb.h>", False),
    ("agent", '#include "test/fuzz/fuzz.h"', False),
    ("core/new", "#include <stdio.h>", False),
])
def test_an_include(tmp_path, folder, line, is_allowed):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "a.c").write_text(line + "\n")
    result = subprocess.run([ROOT / "tools/check-layers.sh", f"{folder}/a.c"], cwd=tmp_path,
                            capture_output=True, text=True)
    assert (result.returncode, "a.c:1: " in result.stdout) == (not is_allowed, not is_allowed)


@pytest.mark.parametrize("c_calls", ["0", "a()"])
def test_a_circle_of_calls(tmp_path, c_calls):
    for name, call in {"a": "b()", "b": "c()", "c": c_calls}.items():
        (tmp_path / f"{name}.c").write_text(
            f"int a(void), b(void), c(void); int {name}(void) {{ return {call}; }}")
    subprocess.run(["cc", "-c", "a.c", "b.c", "c.c"], cwd=tmp_path, check=True)
    result = subprocess.run([ROOT / "tools/check-calls.sh", "a.o", "b.o", "c.o"], cwd=tmp_path,
                            capture_output=True, text=True)
    assert (result.returncode != 0, "b.o" in result.stderr) == (c_calls != "0", c_calls != "0")
