"""The manual's walk-throughs, with the files and commands that their pages show."""
import re
import shlex

from harness.holdfast import ROOT, append, json_lines, messages, numbered
from harness.ports import free_port
from harness.waiting import wait_until


class Page:
    """A page whose paths lead into the test's folder, and whose addresses are as `local` says."""

    def __init__(self, holdfast, name, local):
        self.holdfast = holdfast
        self.text = (ROOT / "docs" / name).read_text()
        folder = str(holdfast.folder)
        for shown, here in {"/etc/holdfast": folder, "/var/log/app": folder, **local}.items():
            self.text = self.text.replace(shown, here)

    def follow(self, heading):
        """Saves a section's files, which begin with their names, and runs its commands.

        Returns what each command printed when it last ran."""
        section = re.search(rf"^## {heading}\n(.*?)^## ", self.text, re.S | re.M)[1]
        for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", section, re.S):
            spool = self.holdfast.folder / f"{name}.spool"
            (self.holdfast.folder / name).write_text(text.replace("/var/lib/holdfast", str(spool)))
        printed = {}
        for line in "".join(re.findall(r"```sh\n(.*?)```", section, re.S)).splitlines():
            words = shlex.split(line, comments=True)[1:]
            if words[-1] == "&":
                self.holdfast.spawn(*words[:-1]).wait_for_log(" is running")
            else:
                printed[words[0]] = self.holdfast.run(*words).stdout
        return printed


def test_a_device_sends_its_alarm_first(holdfast, http):
    page = Page(holdfast, "device.md", {"https://logs.example/in": http.url})
    assert "paused" in page.follow("Set it up")["status"]
    assert http.messages == ["the door is open", "the pump is idle"]


def test_a_fleet_delivers_by_link_and_by_hand(holdfast):
    page = Page(holdfast, "fleet.md", {"centre.example": "localhost", "0.0.0.0": "127.0.0.1",
                                       ":7044": f":{free_port()}"})
    append(holdfast.folder / "app.log", numbered(0, 3))
    printed = page.follow("Set it up")
    assert "line 2" in printed["cat"] and "pump-1" in printed["devices"]

    [centre] = holdfast.agents
    centre.stop()
    append(holdfast.folder / "app.log", numbered(3, 5))
    holdfast.spawn("run", "-c", "device.yml").wait_for_log(" is running")
    wait_until(lambda: "line 4" in holdfast.run("cat", "-c", "device.yml", expect=None).stdout,
               "a commit")
    page.follow("Carry events by hand")
    events = json_lines(holdfast.run("cat", "-c", "centre.yml", "--tag", "app").stdout)
    assert messages(events) == numbered(0, 5)
    assert {event["device"]["id"] for event in events} == {"pump-1"}


def test_an_audit_archive_verifies_as_a_spool_an_export_and_a_bucket(holdfast, s3):
    holdfast.env.update(s3.bucket.env)
    append(holdfast.folder / "app.log", numbered(0, 3))
    page = Page(holdfast, "compliance.md", {"s3://logs/site-4": s3.bucket.url})
    printed = page.follow("Set it up")
    assert "case 2026-117" in printed["audit"] and "intact" in printed["verify"]
    for events in json_lines(printed["cat"]), s3.bucket.events():
        assert messages(event for event in events if "log" in event) == numbered(0, 3)
