"""Taking over from a real Fluent Bit, which FLUENT_BIT names."""
import os
import sqlite3
from contextlib import closing

import pytest

from harness.holdfast import append, json_lines, messages, numbered
from harness.peers import peer
from harness.shaping import CONSOLE
from harness.waiting import wait_until

pytestmark = pytest.mark.skipif(not os.environ.get("FLUENT_BIT"), reason="FLUENT_BIT is not set")


def offsets_in(path):
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            return [row[0] for row in database.execute("SELECT offset FROM in_tail_files")]
    except sqlite3.OperationalError:
        return []


@pytest.mark.parametrize("is_killed", [False, True])
def test_each_file_goes_on_where_fluent_bit_stopped(holdfast, tmp_path, is_killed):
    logs = [tmp_path / name for name in ("kept.log", "rotated.log", "rewritten.log")]
    for log in logs:
        append(log, numbered(0, 100))
    database = tmp_path / "tail.db"
    with peer([os.environ["FLUENT_BIT"], "-i", "tail", "-p", f"path={tmp_path}/*.log", "-p",
               "read_from_head=on", "-p", "db=tail.db", "-o", "null"], tmp_path) as fluent_bit:
        wait_until(lambda: offsets_in(database) == [logs[0].stat().st_size] * 3,
                   "Fluent Bit to read the files")
        if not is_killed:
            fluent_bit.stop()
    assert (tmp_path / "tail.db-wal").exists() == is_killed
    append(logs[0], numbered(100, 110))
    append(logs[1], numbered(110, 120))
    logs[1].rename(tmp_path / "rotated.log.1")
    logs[2].write_text(logs[2].read_text().upper())

    holdfast.configure(inputs=[{"type": "filestream", "id": "app", "paths": [tmp_path / "*.log*"]}],
                       outputs=CONSOLE)
    holdfast.run("import-registry", "-c", holdfast.config, database)
    assert sorted(messages(json_lines(holdfast.once().stdout))) == sorted(
        numbered(100, 120) + [line.upper() for line in numbered(0, 100)])
