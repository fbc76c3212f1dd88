"""Finding files, following them, and the settings that say which and from where."""
import bz2
import codecs
import lzma
import mmap
import os
import resource
import shutil
import subprocess
import time

import pytest

from harness.disks import obey_permissions
from harness.holdfast import append, json_lines, messages, numbered
from harness.tailing import Tailing, add_bytes, flags, open_paths, write
from harness.waiting import wait_until


@pytest.fixture
def logs(holdfast):
    return Tailing(holdfast)


def make_old(path):
    os.utime(path, (time.time() - 7200,) * 2)


def test_events_say_where_they_came_from(logs, holdfast):
    logs.configure(tags=["t"], fields={"k": 1})
    logs.live.write_bytes(b"one\r\n\r\ntwo")
    logs.finish()
    first, second = holdfast.stored()
    assert first["log"] == {"offset": 0, "file": {"path": str(logs.live)}}
    assert (second["log"]["offset"], flags(second)) == (7, ["unterminated"])
    assert (first["tags"], first["fields"]) == (["t"], {"k": 1})
    assert logs.finish() == ["one", "two"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_half_a_line_a_restart_and_the_other_half(logs, holdfast, end):
    agent = holdfast.start()
    add_bytes(logs.live, b"whole\nhalf a")
    logs.wait_for(["whole"])
    assert logs.status()["files"] == [{"path": str(logs.live), "offset": 6, "size": 12}]
    getattr(agent, end)()
    holdfast.start()
    add_bytes(logs.live, b" line\n")
    logs.wait_for(["half a line"])
    assert messages(holdfast.stored()) == ["whole", "half a line"]


def test_file_identity_on_request(logs, holdfast):
    logs.configure(include_file_identity=True)
    append(logs.live, ["line"])
    logs.finish()
    stat = logs.live.stat()
    assert holdfast.stored()[0]["log"]["file"] == {
        "path": str(logs.live), "device_id": str(stat.st_dev), "inode": str(stat.st_ino)}


def test_lines_that_end_in_a_carriage_return_alone_get_a_hint(logs, holdfast):
    logs.live.write_bytes(b"one\rtwo\r")
    assert "line_terminator: carriage_return" in holdfast.once().stderr
    assert messages(holdfast.stored()) == ["one\rtwo"]


def test_an_unterminated_line_is_sent_when_the_file_is_quiet(logs, holdfast):
    logs.configure(unterminated_timeout="100ms")
    holdfast.start()
    add_bytes(logs.live, b"no end")
    logs.wait_for(["no end"])
    assert flags(logs.sent()[0]) == ["unterminated"]


def test_an_unterminated_line_is_sent_when_its_file_is_truncated(logs, holdfast):
    holdfast.start()
    add_bytes(logs.live, b"first\nno end")
    logs.wait_for(["first"])
    write(logs.live, ["new"])
    logs.wait_for(["new"])
    assert messages(logs.sent()) == ["first", "no end", "new"]


def test_holes_are_skipped_and_counted(logs, holdfast):
    with open(logs.live, "wb") as file:
        file.write(b"before\ncut short" + bytes(300_000) + b"after zeros\n")
        file.seek(1 << 36, os.SEEK_CUR)
        file.write(b"after a hole\n")
    holdfast.start()
    logs.wait_for(["after a hole"])
    assert messages(logs.sent()) == ["before", "cut short", "after zeros", "after a hole"]
    assert logs.status()["skipped_nul_bytes"] == 300_000 + (1 << 36)


def test_room_at_the_end_of_a_file_is_read_when_it_is_filled(logs):
    logs.live.write_bytes(b"first\n" + bytes(500_000))
    logs.finish()
    with open(logs.live, "r+b") as file:
        file.write(b"first\nsecond\n")
    assert logs.finish() == ["first", "second"]


@pytest.mark.parametrize("zeros", [range(4096, 8192), range(0, 4096), range(4000, 4096)])
def test_bytes_that_read_as_zeros_for_a_while_are_waited_for(logs, holdfast, zeros):
    """As over NFS, where the pages of a growing file arrive in any order."""
    lines = [line.ljust(31, ".") for line in numbered(0, 400)]
    data = "".join(line + "\n" for line in lines).encode()
    logs.live.write_bytes(data[:zeros.start] + bytes(len(zeros)) + data[zeros.stop:])
    logs.configure("*.log")
    holdfast.start()
    logs.wait_for(lines[:zeros.start // 32])
    logs.add(logs.folder / "other.log", ["meanwhile"])
    with open(logs.live, "r+b") as file:
        file.write(data)
    logs.wait_for(lines)
    assert [line for line in messages(logs.sent()) if line != "meanwhile"] == lines


@pytest.mark.parametrize("settings", [{}, {"close.reader.on_eof": True}])
def test_lines_that_are_written_through_a_mapping(logs, holdfast, settings):
    logs.configure(**settings)
    logs.live.write_bytes(bytes(100_000))
    with open(logs.live, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped.write(b"line 0\n")
        holdfast.start()
        for line in numbered(1, 3):
            logs.wait_until_read(logs.live, mapped.tell())
            mapped.write(f"{line}\n".encode())
            logs.wait_for([line])
    assert messages(logs.sent()) == numbered(0, 3)


def test_a_mark_a_carriage_return_and_a_stray_byte(logs):
    logs.live.write_bytes(codecs.BOM_UTF8 + b"first\r\ncaf\xe9 \xc3\xa9\r\n")
    assert logs.finish() == ["first", "caf\ufffd \xe9"]


@pytest.mark.parametrize("order", ["utf-16-le", "utf-16-be"])
def test_utf16_in_odd_pieces_across_restarts(logs, holdfast, order):
    logs.configure(encoding="utf-16")
    lines = [f"{number} \u0a0a \U0001f600" for number in range(6)]
    data = ("\ufeff" + "".join(line + "\r\n" for line in lines)).encode(order)
    ends = [1, 25, 47, 83, len(data)]
    for start, end in zip([0] + ends, ends):
        add_bytes(logs.live, data[start:end])
        agent = holdfast.start()
        logs.wait_for(lines[:max(0, end - 2) // 16])
        agent.stop()
    assert logs.finish() == lines


def test_utf16_without_the_setting_is_refused_until_it_is_set(logs, holdfast):
    logs.live.write_text("wide\n", encoding="utf-16")
    assert "encoding: utf-16" in holdfast.once(expect=1).stderr
    logs.configure(encoding="utf-16")
    assert logs.finish() == ["wide"]


@pytest.mark.parametrize("name, pack", [
    ("bzip2", lambda data: bz2.compress(data, 6)), ("xz", lzma.compress),
    ("zstd", lambda data: subprocess.check_output(["zstd"], input=data))])
def test_other_compressions_are_refused(logs, holdfast, name, pack):
    logs.rotated(".1.packed").write_bytes(pack(b"old\n"))
    append(logs.live, ["plain"])
    assert f"compressed with {name}" in holdfast.once(expect=1).stderr
    assert messages(holdfast.stored()) == ["plain"]


def test_a_line_over_the_limit_arrives_in_pieces(logs, holdfast):
    long_line = "0123456789" * 1_100_000
    append(logs.live, [long_line, "next"])
    holdfast.once()
    first, second, last = holdfast.stored()
    assert first["message"] + second["message"] == long_line and last["message"] == "next"
    assert len(first["message"]) == second["log"]["offset"] == 10 << 20
    assert [flags(first), flags(second), flags(last)] == [["split"], ["split", "continued"], []]


def test_a_restart_inside_a_stack_trace(logs, holdfast):
    logs.configure(multiline={"preset": "java", "timeout": "1h"})
    agent = holdfast.start()
    append(logs.live, ["before", "failed", "java.io.IOException: no", "\tat a.B.c(B.java:1)"])
    logs.wait_for(["before"])
    agent.kill()
    append(logs.live, ["\tat a.B.d(B.java:2)", "after"])
    assert logs.finish() == ["before", "failed\njava.io.IOException: no\n\tat a.B.c(B.java:1)\n"
                             "\tat a.B.d(B.java:2)", "after"]


def test_a_restart_between_a_containers_partial_lines(logs, holdfast):
    def add(*records):
        append(logs.live, [f"2026-01-02T03:04:05Z {record}" for record in records])
    logs.configure(parsers=[{"container": {"timeout": "1h"}}])
    agent = holdfast.start()
    add("stderr P e1", "stdout P o1", "stderr F e2", "stderr F e3")
    logs.wait_for(["e3"])
    agent.kill()
    add("stdout F o2")
    assert logs.finish() == ["e1e2", "e3", "o1o2"]


def test_open_events_time_out(logs, holdfast):
    logs.configure(parsers=[{"container": {"timeout": "50ms"}},
                            {"multiline": {"pattern": "^ ", "timeout": "500ms"}}])
    holdfast.start()
    append(logs.live, ["2026-01-02T03:04:05Z stdout F one", "2026-01-02T03:04:05Z stdout P  two"])
    logs.wait_for(["one\n two"])
    assert flags(logs.sent()[0]) == ["multiline", "unterminated"]


def test_polling_finds_a_folder_that_comes_later_beside_a_pipe(logs, holdfast):
    logs.configure("later/*", **{"prospector.scanner": {"notifications": False,
                                                        "check_interval": "20ms"}})
    agent = holdfast.start()
    (logs.folder / "later").mkdir()
    os.mkfifo(logs.folder / "later" / "pipe")
    (logs.folder / "later" / "loop").symlink_to("loop")
    for line in numbered(0, 3):
        logs.add(logs.folder / "later" / "a.log", [line])
    assert agent.log.count("pipe is skipped") == 1
    assert agent.log.count("loop: Too many levels of symbolic links") == 1


def test_notifications_do_not_wait_for_the_next_scan(logs, holdfast):
    logs.configure("**/*.log", backoff={"init": "1h"},
                   **{"prospector.scanner.check_interval": "1h"})
    holdfast.start()
    (logs.folder / "a" / "b").mkdir(parents=True)
    for line in numbered(0, 3):
        logs.add(logs.folder / "a" / "b" / "c.log", [line])


def test_an_unreadable_file_is_named_once_and_read_when_it_can_be(logs, holdfast):
    logs.configure("*.log", **{"prospector.scanner.check_interval": "20ms"})
    append(logs.live, ["secret"])
    logs.live.chmod(0)
    assert "Permission denied" in holdfast.once(expect=1, preexec_fn=obey_permissions).stderr
    agent = holdfast.start(preexec_fn=obey_permissions)
    for line in numbered(0, 3):
        logs.add(logs.folder / "other.log", [line])
    assert logs.status()["files"][0]["error"] == "Permission denied"
    logs.live.chmod(0o600)
    logs.wait_for(["secret"])
    assert agent.log.count("app.log: Permission denied") == 1


def test_file_lists(logs):
    logs.configure("**", **{"prospector.scanner": {
        "include_files": [r"\.log$"], "exclude_files": ["/skip/"], "symlinks": False}})
    for name in ("a.log", "a.txt", "deep/er/b.log", "skip/c.log"):
        (logs.folder / name).parent.mkdir(parents=True, exist_ok=True)
        append(logs.folder / name, [name])
    (logs.folder / "link.log").symlink_to("a.txt")
    assert logs.finish() == ["a.log", "deep/er/b.log"]


def test_the_temporary_files_of_editors_and_rsync_are_not_logs(logs):
    hidden = [".app.log", ".app.log.1", ".app.log.202601", ".app.log.backup", ".app.log.node01"]
    temporary = [".app.log.swp", ".app.log.swo", ".app.log.kate-swp", "app.log~", "#app.log#",
                 ".#app.log", ".app.log.Xq3bZr"]
    for name in hidden + temporary:
        append(logs.folder / name, [name])
    logs.configure("*.log*")
    assert sorted(logs.finish()) == sorted(hidden)
    logs.configure("*.log*", "*.log~")
    assert sorted(logs.finish()) == sorted(hidden + ["app.log~"])


@pytest.mark.parametrize("pattern, names", [
    ("*.std{out,err}.0", ["a.stderr.0", "a.stdout.0"]),
    ("{a.stdout,{x,y}/b}.{0,1}", ["a.stdout.0", "x/b.1"]),
    ("a.std{,in}.0", ["a.stdin.0"]), ("{c}", ["{c}"]), (r"\{d,e}", ["{d,e}"]),
    (r"100\%Y", ["100%Y"]), ("[{]c[,}]", ["{c}"]), ("**.1", ["x/b.1"]),
    ("**in.0", ["a.stdin.0"])])
def test_braces_and_stars(logs, pattern, names):
    (logs.folder / "x").mkdir()
    for name in ("a.stdout.0", "a.stderr.0", "a.stdin.0", "x/b.1", "{c}", "{d,e}", "100%Y"):
        append(logs.folder / name, [name])
    logs.configure(pattern)
    assert sorted(logs.finish()) == names


@pytest.mark.parametrize("pattern, remedy", [
    ("/l/%Y/%m/app.log", "write * in their place"), ("/l/%{host}.log", "write * in their place"),
    ("/l/a.log,/l/b.log", "write a list"), ("/l/a.log, /l/b.log", "write a list"),
    ("~/app.log", "write the whole path"), ("$HOME/app.log", "${NAME}"),
    ("!/l/a.log", "exclude_files"), ("/l/(a|b).log", "write {a,b}"),
    ("/l/app{1..3}.log", "write [1-3]"), (r"C:\logs\*.log", "Windows path"),
    ("/l/.../a.log", "write **"), (r"/l/.*\.log", "not a regular expression"),
    ("/l/*.txt,*.log", "write a list"), ("/l/!(a).log", "exclude_files"),
    ("/l/a.log /l/b.log", "write a list"), ("/l/{a,b.log", "not closed"),
    ("/l/" + "{a,b}" * 40, "over 1024 paths")])
def test_the_path_syntax_of_other_programs_is_refused_by_name(holdfast, http, pattern, remedy):
    holdfast.configure(inputs=[{"type": "filestream", "id": "in", "paths": [pattern]}],
                       outputs=[http.output()])
    assert remedy in holdfast.run("check", "-c", holdfast.config, expect=2).stderr


def test_ship_takes_the_name_of_a_file_as_it_is(logs, holdfast):
    path = logs.folder / "{a,b} %Y|x.log"
    append(path, ["line"])
    assert messages(json_lines(holdfast.run("ship", path).stdout)) == ["line"]


@pytest.mark.parametrize("settings", [
    {"ignore_older": "1h"}, {"tail_files": True},
    {"ignore_inactive": "since_first_start"}, {"ignore_inactive": "since_last_start"}])
def test_starting_at_the_end_skips_only_what_was_there(logs, settings):
    logs.configure(**settings)
    append(logs.rotated(".1"), ["older"])
    subprocess.run(["gzip", logs.rotated(".1")], check=True)
    append(logs.live, ["old"])
    for path in logs.folder.iterdir():
        make_old(path)
    assert logs.finish() == []
    append(logs.live, ["later"])
    logs.live.rename(logs.rotated(".0"))
    append(logs.live, ["rotated while down"])
    assert logs.finish() == ["later", "rotated while down"]


def test_tail_files_reads_a_log_that_began_while_the_agent_was_down(logs):
    logs.configure("*.log", tail_files=True)
    append(logs.live, ["old"])
    assert logs.finish() == []
    append(logs.folder / "other.log", ["new"])
    assert logs.finish() == ["new"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_start_that_is_cut_short_sends_no_old_rotated_files(logs, holdfast, end):
    """So many are put at their ends over several turns of the loop."""
    logs.configure("*.log", logging={"level": "debug"})
    names = [f"{number}.log" for number in range(1000)]
    for name in names:
        append(logs.folder / name, [name])
        append(logs.folder / f"{name}.1", ["from before"])
    agent = holdfast.start()
    agent.wait_for_log("is new")
    getattr(agent, end)()
    assert sorted(logs.finish()) == sorted(names)


def test_more_files_than_descriptors(logs, holdfast):
    logs.configure("*.log")
    paths = [logs.folder / f"{number}.log" for number in range(400)]
    agent = holdfast.start(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    for text in ("first", "second"):
        for path in paths:
            append(path, [f"{text} {path.name}"])
        logs.wait_for([f"{text} {path.name}" for path in paths])
    assert len(logs.sent()) == 800 and "warning" not in agent.log


@pytest.mark.parametrize("settings, most_open", [
    ({"harvester_limit": 2}, 2), ({"close.reader.on_eof": True}, 0),
    ({"close.reader.after_interval": "50ms"}, 0), ({"close.on_state_change.inactive": "50ms"}, 0)])
def test_closed_files_are_opened_again(logs, holdfast, settings, most_open):
    logs.configure("*.log", unterminated_timeout=0, **settings)
    paths = [logs.folder / f"{number}.log" for number in range(5)]
    agent = holdfast.start()
    for path in paths:
        add_bytes(path, f"{path.name}\nhalf".encode())
    logs.wait_for([path.name for path in paths])
    wait_until(lambda: len(set(open_paths(agent)) & set(map(str, paths))) <= most_open, "closing")
    for path in paths:
        append(path, [path.name])
    logs.wait_for([f"half{path.name}" for path in paths])
    assert len(logs.sent()) == 10


@pytest.mark.parametrize("settings, kept", [({}, 1), ({"clean_removed": False}, 2)])
def test_positions_of_removed_files_are_cleaned(logs, holdfast, settings, kept):
    logs.configure("*.log", **settings)
    append(logs.live, ["stays"])
    append(logs.folder / "gone.log", ["goes"])
    logs.finish()
    (logs.folder / "gone.log").unlink()
    logs.finish()
    holdfast.start()
    assert logs.status()["saved_positions"] == kept


def test_positions_of_inactive_files_are_cleaned(logs, holdfast):
    logs.configure(ignore_older="1m", clean_inactive="1h",
                   **{"prospector.scanner.check_interval": "20ms"})
    holdfast.start()
    logs.add(logs.live, ["once"])
    make_old(logs.live)
    wait_until(lambda: logs.status()["saved_positions"] == 0, "the position to be forgotten")
    logs.live.rename(logs.rotated(".1"))
    logs.add(logs.live, ["new"])
    assert messages(logs.sent()) == ["once", "new"]


def test_positions_outlast_a_missing_folder(logs):
    append(logs.live, ["once"])
    logs.finish()
    away = shutil.move(logs.folder, logs.folder.with_name("unmounted"))
    logs.finish()
    shutil.move(away, logs.folder)
    assert logs.finish() == ["once"]


def test_ship_keeps_the_positions_of_other_runs(logs, holdfast):
    def ship(*arguments):
        return messages(json_lines(holdfast.run("ship", *arguments).stdout))
    copy = logs.folder / "copy [1].log"
    append(logs.live, numbered(0, 500))
    assert ship(logs.live) == numbered(0, 500)
    shutil.copy(logs.live, copy)
    assert ship(copy) == numbered(0, 500)
    assert ship(logs.live, copy) == []
    assert ship(logs.live, "--from-start") == numbered(0, 500)
    assert ship(logs.live, copy) == []


@pytest.mark.parametrize("way", ["logs", "link", "logs/../logs"])
def test_a_wide_pattern_leaves_the_spool_out(logs, holdfast, way):
    (holdfast.folder / "link").symlink_to("logs")
    append(logs.live, ["a log"])
    runs = [holdfast.run("ship", f"{way}/**/*", "--spool", "logs/spool")
            for _ in range(2)]
    assert [messages(json_lines(run.stdout)) for run in runs] == [["a log"], []]
