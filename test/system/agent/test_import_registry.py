"""Taking over from other shippers. Their files are written here, in their formats."""
import gzip
import hashlib
import json
import os
import shutil
import sqlite3

import pytest

from harness.holdfast import append, json_lines, messages, numbered
from harness.runtimes import PodContainer, containers_input
from harness.shaping import CONSOLE

LONG_AGO = (1e9, 1e9)


@pytest.fixture
def log(holdfast):
    """The other shipper has sent 200 lines of it."""
    path = holdfast.folder / "app.log"
    append(path, numbered(0, 200))
    configure(holdfast, path)
    return path


def configure(holdfast, glob):
    holdfast.configure(inputs=[{"type": "filestream", "id": "app", "paths": [glob]}],
                       outputs=CONSOLE)


def filestream_entry(path, identity=None, offset=None, input_id="app", **meta):
    status = path.stat()
    identity = identity or f"native::{status.st_ino}-{status.st_dev}"
    return f"filestream::{input_id}::{identity}", {
        "cursor": {"offset": status.st_size if offset is None else offset}, "ttl": -1,
        "meta": {"source": str(path), **meta}, "updated": [18446744011573954816, 1735787045]}


def log_entry(path):
    status = path.stat()
    return f"filebeat::logs::native::{status.st_ino}-7", {
        "source": str(path), "offset": status.st_size, "ttl": -1, "type": "log",
        "FileStateOS": {"inode": status.st_ino, "device": 7}}


def by_fingerprint(path):
    digest = hashlib.sha256(path.read_bytes()[:1024]).hexdigest()
    return filestream_entry(path, f"fingerprint::{digest}")


def by_short_fingerprint(path):
    digest = hashlib.sha256(path.read_bytes()[:100].hex().encode()).hexdigest()
    return filestream_entry(path, f"fingerprint::{digest}", fingerprint_len=100)


def write_registry(holdfast, changes, first_id=1):
    """A change whose value is None is a removal."""
    folder = holdfast.folder / "data" / "registry" / "filebeat"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "log.json", "w") as file:
        for number, (key, value) in enumerate(changes, first_id):
            print(json.dumps({"op": "set" if value else "remove", "id": number}), file=file)
            print(json.dumps({"k": key, "v": value} if value else {"k": key}), file=file)
    return folder


def take_over(holdfast, *arguments, expect=0):
    return holdfast.run("import-registry", "-c", holdfast.config, *arguments, expect=expect)


def sent(holdfast):
    return messages(json_lines(holdfast.once().stdout))


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize("entry", [filestream_entry, log_entry, by_fingerprint,
                                   by_short_fingerprint])
def test_no_line_is_skipped_or_sent_again(holdfast, log, entry, is_rotated):
    write_registry(holdfast, [entry(log)])
    append(log, numbered(200, 210))
    if is_rotated:
        log.rename(f"{log}.1")
    append(log, numbered(210, 220))
    assert "imported 1 position" in take_over(holdfast, "data").stdout
    assert sent(holdfast) == numbered(200, 220)


def test_the_log_is_replayed_over_the_newest_checkpoint(holdfast):
    files = [holdfast.folder / f"{name}.log" for name in ("kept", "moved", "removed", "expired")]
    for path in files:
        append(path, [f"{path.stem} 1", f"{path.stem} 2"])
    kept, moved, removed, expired = files
    configure(holdfast, holdfast.folder / "*.log")
    key, value = filestream_entry(expired)
    folder = write_registry(holdfast, [
        filestream_entry(kept, offset=0), filestream_entry(moved, offset=len("moved 1\n")),
        (filestream_entry(removed)[0], None), (key, {**value, "ttl": 0}),
        ("journald::a::LOCAL_SYSTEM_JOURNAL", {"cursor": {"position": "s=1"}})], first_id=10)
    (folder / "9.json").write_text("[]")
    (folder / "10.json").write_text(json.dumps(
        [{"_key": key, **value} for key, value in map(filestream_entry, files)]))
    with open(folder / "log.json", "a") as file:
        file.write('{"op":"set","id":15}\n{"k":"filestr')

    assert "broken at line 12" in take_over(holdfast, folder, expect=1).stderr
    assert sorted(sent(holdfast)) == ["expired 1", "expired 2", "moved 2", "removed 1", "removed 2"]


@pytest.mark.parametrize("ids, first", [(("a", "b"), 1), (("a", "app"), 2)])
def test_of_two_offsets_the_inputs_own_counts_or_else_the_lower(holdfast, log, ids, first):
    take_over(holdfast, write_registry(holdfast, [
        filestream_entry(log, f"path::{log}", len("line 0\n") * lines, input_id)
        for lines, input_id in enumerate(ids, 1)]))
    assert sent(holdfast) == numbered(first, 200)


@pytest.mark.parametrize("length", [10, 5000])
def test_an_offset_that_no_longer_fits_is_not_trusted(holdfast, log, length):
    folder = write_registry(holdfast, [filestream_entry(log)])
    log.write_text("x" * length + "\n")
    result = take_over(holdfast, folder, expect=1)
    assert "truncated or rewritten" in result.stdout and "nothing to import" in result.stderr
    assert sent(holdfast) == ["x" * length]


def test_archives_from_before_the_switch_are_not_sent_again(holdfast, log):
    configure(holdfast, f"{log}*")
    folder = write_registry(holdfast, [by_fingerprint(log)])
    old, small, new = (holdfast.folder / f"app.log.{end}" for end in ("3.gz", "2", "1.gz"))
    old.write_bytes(gzip.compress(b"old\n"))
    small.write_text("too short for a fingerprint\n")
    new.write_bytes(gzip.compress(b"new\n"))
    os.utime(old, LONG_AGO)
    os.utime(small, LONG_AGO)
    assert "taken as sent" in take_over(holdfast, folder).stdout
    assert sorted(sent(holdfast)) == ["new", "too short for a fingerprint"]


def test_a_file_that_was_compressed_before_it_was_finished_is_sent_whole(holdfast, log):
    configure(holdfast, f"{log}*")
    folder = write_registry(holdfast, [filestream_entry(log, offset=len("line 0\n"))])
    archive = holdfast.folder / "app.log.1.gz"
    archive.write_bytes(gzip.compress(log.read_bytes()))
    os.utime(archive, LONG_AGO)
    log.unlink()
    assert "same inode" in take_over(holdfast, folder, expect=1).stdout
    assert sent(holdfast) == numbered(0, 200)


def test_a_container_goes_on_where_filebeat_was_in_its_link(holdfast):
    pod = PodContainer(holdfast.folder, "cart", "app").write(["sent before its rotation"])
    os.utime(pod.log.rename(f"{pod.log}.20250102-030405"), LONG_AGO)
    pod.write(numbered(0, 5))
    folder = write_registry(holdfast, [filestream_entry(pod.link)])
    pod.write(numbered(5, 8))
    holdfast.configure(inputs=[containers_input(holdfast.folder)], outputs=CONSOLE)
    take_over(holdfast, folder)
    assert sent(holdfast) == numbered(5, 8)


def test_a_pos_file(holdfast, log):
    other = holdfast.folder / "other.txt"
    append(other, ["a"])
    (holdfast.folder / "app.pos").write_text(
        f"{log}\t{'f' * 16}\t{1:016x}\n"
        f"{log}\t{log.stat().st_size:016x}\t{log.stat().st_ino:016x}\n"
        f"{other}\t{2:016x}\t{other.stat().st_ino:016x}\n")
    append(log, ["more"])
    assert "no input reads it" in take_over(holdfast, "app.pos").stdout
    assert sent(holdfast) == ["more"]


def test_a_dry_run_and_a_late_import_change_nothing(holdfast, log):
    folder = write_registry(holdfast, [filestream_entry(log, offset=len("line 0\n"))])
    assert "would import 1 position" in take_over(holdfast, folder, "--dry-run").stdout
    assert not holdfast.spool.exists()
    assert sent(holdfast) == numbered(0, 200)
    assert "already has positions" in take_over(holdfast, folder, expect=1).stderr
    assert sent(holdfast) == []


def test_other_files_are_refused_with_the_reason(holdfast, log):
    assert "line 1: expected a path" in take_over(holdfast, log, expect=1).stderr
    assert "holds no log.json" in take_over(holdfast, holdfast.folder, expect=1).stderr
    assert "No such file" in take_over(holdfast, "missing", expect=1).stderr
    folder = write_registry(holdfast, [])
    (folder / "4.json").write_text('[{"_key"')
    assert "4.json: the checkpoint is damaged" in take_over(holdfast, folder, expect=1).stderr
    assert not holdfast.spool.exists()


def write_database(holdfast, rows, journal_mode="WAL", more_columns=""):
    """As Fluent Bit leaves it when it is killed: with WAL, the rows are in the log alone."""
    live, left = holdfast.folder / "live", holdfast.folder / "left"
    live.mkdir()
    database = sqlite3.connect(live / "tail.db", isolation_level=None)
    database.execute(f"PRAGMA journal_mode={journal_mode}")
    database.execute("CREATE TABLE in_tail_files (id INTEGER PRIMARY KEY, name TEXT NOT NULL, "
                     f"offset INTEGER, inode INTEGER, created INTEGER{more_columns})")
    for row in rows:
        database.execute(f"INSERT INTO in_tail_files VALUES (NULL{', ?' * len(row)})", row)
    shutil.copytree(live, left)
    database.close()
    return left / "tail.db"


def tail_row(path, *more):
    return str(path), path.stat().st_size, path.stat().st_ino, 0, *more


@pytest.mark.parametrize("journal_mode", ["WAL", "DELETE"])
def test_fluent_bits_database_is_read_and_left_as_it_was(holdfast, log, journal_mode):
    database = write_database(holdfast, [tail_row(log)], journal_mode)
    before = {path: path.read_bytes() for path in database.parent.iterdir()}
    (holdfast.folder / "tmp").mkdir()
    holdfast.env["TMPDIR"] = str(holdfast.folder / "tmp")
    append(log, numbered(200, 210))
    take_over(holdfast, database)
    assert sent(holdfast) == numbered(200, 210)
    assert {path: path.read_bytes() for path in database.parent.iterdir()} == before
    assert not os.listdir(holdfast.folder / "tmp")


def test_a_file_that_is_not_listed_is_read_despite_tail_files(holdfast, log):
    holdfast.configure(inputs=[{"type": "filestream", "id": "app", "tail_files": True,
                                "paths": [holdfast.folder / "*.log"]}], outputs=CONSOLE)
    append(holdfast.folder / "new.log", ["new"])
    take_over(holdfast, write_database(holdfast, [tail_row(log)]))
    assert sent(holdfast) == ["new"]


def test_fluent_bits_marker_tells_a_rewritten_file(holdfast, log):
    database = write_database(holdfast, [tail_row(log, 12345, 32)],
                              more_columns=", offset_marker, offset_marker_size")
    assert "truncated or rewritten" in take_over(holdfast, database, expect=1).stdout
    assert sent(holdfast) == numbered(0, 200)


@pytest.mark.parametrize("damage, cause", [
    ("UPDATE in_tail_files SET offset = -1", "row 1: expected"),
    ("UPDATE in_tail_files SET inode = 'x'", "row 1: expected"),
    ("ALTER TABLE in_tail_files RENAME TO in_systemd_cursor", "no such table"),
    ("DROP TABLE in_tail_files; CREATE VIEW in_tail_files AS "
     "SELECT 1 id, 'a' name, 1 offset, 1 inode", "prohibited"),
    (None, "malformed"),
])
def test_a_database_that_is_not_of_a_tail_input_is_refused(holdfast, log, damage, cause):
    path = write_database(holdfast, [tail_row(log)], "DELETE")
    if damage:
        sqlite3.connect(path).executescript(damage).connection.close()
    else:
        os.truncate(path, 4096)
    said = take_over(holdfast, path, expect=1).stderr
    assert "tail.db as Fluent Bit's database" in said and cause in said
