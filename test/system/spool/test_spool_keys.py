"""Changing keys by a reload, and giving up one that is lost."""
import re

import pytest

from harness.admin import audit, command, log_input, refuse_poison, wait_for_output
from harness.disks import noise, segments
from harness.holdfast import append, json_lines, messages, numbered
from harness.waiting import wait_until


class Site:
    """An agent with two classes, whose keys are named by letters."""

    def __init__(self, holdfast, http, retain="30d"):
        self.holdfast, self.http, self.retain = holdfast, http, retain
        for name in "abc":
            holdfast.run("keygen", "--encrypt", f"{name}.key", "--sign", f"{name}.sign")
        http.respond = refuse_poison

    def configure(self, keys, signer="a", inputs=()):
        folder = self.holdfast.folder
        self.holdfast.configure(
            spool={"retain": self.retain, "flush_interval": "1s",
                   "signing_key": folder / f"{signer}.sign",
                   "encryption_keys": [folder / f"{name}.key" for name in keys],
                   "classes": {"audit": {"priority": 2, "retain": self.retain}}},
            inputs=[log_input(self.holdfast),
                    log_input(self.holdfast, name="auth", **{"class": "audit"}), *inputs],
            outputs=[self.http.output()])

    def write(self, *lines):
        for name in ("app", "auth"):
            append(self.holdfast.folder / f"{name}.log", lines)

    def lines(self, class_name):
        return messages(self.holdfast.stored("--class", class_name))

    def wait_for_letters(self, count):
        wait_until(lambda: command(self.holdfast, "cat", "--dead").stdout.count("\n") == count,
                   "the dead letters to be on disk")

    def verify(self, signers, *flags, **options):
        keys = [f"--public-key={name}.sign.pub" for name in signers]
        return command(self.holdfast, "verify", *keys, *flags, **options)

    def named_command(self):
        """The command that a refused start names."""
        refusal = self.holdfast.once(expect=1).stderr
        return re.search(r"`holdfast (repair) -c CONFIG (.*)`", refusal).expand(r"\1 \2").split()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_keys_rotate_by_a_reload_and_the_old_one_can_be_given_up(holdfast, http, ending):
    site = Site(holdfast, http)
    site.configure("a")
    agent = holdfast.start()
    old = ["poison 1", *noise(0, 2000)]
    site.write(*old)
    wait_for_output(holdfast, delivered=4000, dead=2)
    site.wait_for_letters(2)
    site.configure("ba", "b")
    agent.reload()
    site.write("poison 2", "new")
    wait_for_output(holdfast, delivered=4002, dead=4)
    site.wait_for_letters(4)
    getattr(agent, ending)()
    assert site.lines("audit") == site.lines("default") == old + ["poison 2", "new"]
    first, second = audit(holdfast, "keys")
    assert all(first[key] != second[key] for key in ("encryption_key", "signing_key"))
    site.verify("ab")
    site.verify("a", expect=1)

    site.configure("b", "b")
    words = site.named_command()
    assert words == ["repair", "--give-up-key", first["encryption_key"]]
    command(holdfast, *words)
    holdfast.once()
    for class_name in ("default", "audit"):
        assert site.lines(class_name)[-2:] == ["poison 2", "new"]
        assert "poison 1" not in site.lines(class_name)
    letters = json_lines(command(holdfast, "cat", "--dead").stdout)
    assert len(letters) == 2 and "poison 1" not in str(letters)
    [record] = audit(holdfast, "give_up_key")
    assert record["user"] and record["dead_letters"] == 2 and not record["positions"]
    site.verify("ab")


def test_a_rotation_in_a_flood_loses_nothing(holdfast, http):
    site = Site(holdfast, http)
    site.configure("a")
    agent = holdfast.start()
    for turn, keys in enumerate(("ba", "cba", "abc", "cab")):
        site.write(*numbered(turn * 4000, (turn + 1) * 4000))
        site.configure(keys, keys[0])
        agent.reload()
    wait_for_output(holdfast, delivered=32_000)
    agent.kill()
    assert site.lines("audit") == site.lines("default") == numbered(0, 16_000)
    site.verify("abc")


def test_a_refused_reload_changes_no_key(holdfast, http):
    site = Site(holdfast, http)
    site.configure("a")
    agent = holdfast.start()
    site.write("first")
    wait_for_output(holdfast, delivered=2)
    (holdfast.folder / "bad.key").write_text("no key\n")
    taken = {"type": "tcp", "id": "taken", "host": f"127.0.0.1:{http.port}"}
    for arguments in (("b", "b"), (["bad", "a"], "b"), ("ba", "absent"), ("ba", "b", [taken])):
        site.configure(*arguments)
        agent.reload("reload refused")
    assert "keep it in spool.encryption_keys" in agent.log

    site.configure("a")
    key = (holdfast.folder / "a.key").rename(holdfast.folder / "elsewhere")
    agent.reload()
    site.write("second")
    wait_for_output(holdfast, delivered=4)
    agent.stop()
    key.rename(holdfast.folder / "a.key")
    assert len(audit(holdfast, "keys")) == 1 and site.lines("audit") == ["first", "second"]
    site.verify("a")


@pytest.mark.parametrize("retain", ["30d", "0"])
def test_giving_up_every_key_lets_collection_go_on(holdfast, http, retain):
    site = Site(holdfast, http, retain)
    http.stop()
    site.configure("a")
    site.write("first")
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=2)
    agent.stop()
    site.configure("ba")
    site.write("second")
    agent = holdfast.start()
    wait_for_output(holdfast, waiting=4)
    site.write("in the tail")
    wait_for_output(holdfast, waiting=6)
    assert "is running" in command(holdfast, "repair", "--give-up-key", "1", expect=1).stderr
    agent.kill()

    site.configure("c")
    words = site.named_command()
    before = {path: path.read_bytes() for path in segments(holdfast.spool)}
    assert "lacks no key" in command(holdfast, *words, "--give-up-key", "12", expect=1).stderr
    assert words[4] in command(holdfast, *words[:3], expect=1).stderr
    assert before == {path: path.read_bytes() for path in segments(holdfast.spool)}
    result = command(holdfast, *words)
    assert "Gave up 6 events" in result.stdout and "read again" in result.stderr
    gaps = holdfast.status()["gaps"]
    assert sorted((gap["class"], gap["cause"], gap["count"]) for gap in gaps) == [
        ("audit", "lost_key", 3), ("default", "lost_key", 3)]
    said = command(holdfast, "cat", expect=1).stderr
    assert "events 1 to 3 were lost" in said and "damage" not in said
    assert wait_for_output(holdfast, waiting=0)["gap"] == 6

    http.start()
    agent = holdfast.start()
    wait_for_output(holdfast, delivered=8, waiting=0)
    if retain == "0":
        wait_until(lambda: not any(path.exists() for path in before if b"" != before[path]
                                   and "holdfast-audit" not in path.name), "their segments to go")
    agent.stop()
    assert sum("were given up with the encryption key" in line for line in http.messages) == 2
    assert http.messages.count("in the tail") == 2
    site.verify("a")
    if retain != "0":
        site.verify("a", "--strict", expect=1)


def test_a_gap_of_one_event_is_told_in_the_singular(holdfast, http):
    site = Site(holdfast, http)
    site.configure("a")
    site.write("only")
    holdfast.once()
    site.configure("b")
    said = command(holdfast, *site.named_command()).stderr
    assert "gap: 1 event from 1 to 1 was given up" in said
