"""The manual, the examples and the README hold for this binary."""
import importlib.util
import re
import shlex
import subprocess

import pytest

from harness import surface
from harness.holdfast import BINARY, ROOT, append

SCRIPTS = ROOT / "tools/scripts"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_manual_pages_say_what_the_settings_tables_say(holdfast, full_build):
    specification = importlib.util.spec_from_file_location("manual", SCRIPTS / "manual.py")
    manual = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(manual)
    files = manual.wanted_files(BINARY)
    assert "spool.max_size" in files[ROOT / "man/holdfast.yml.5"]
    stale = [path.name for path, text in files.items() if path.read_text() != text]
    assert not stale, "run `make man`"


def test_no_released_name_is_gone(holdfast, http, full_build):
    listed, offered = surface.listed(), surface.offered(holdfast, http)
    gone, new = ("\n".join(sorted(names)) for names in (listed - offered, offered - listed))
    assert not gone, f"users depend on these names; bring them back:\n{gone}"
    assert not new, f"if these names can be kept for good, add them to {surface.LIST}:\n{new}"


def test_the_manual_names_every_status_field_and_metric():
    listed, page = surface.LIST.read_text(), (ROOT / "docs/monitoring.md").read_text()
    rows = re.findall(r"^\| (`.*?)\|(.*?)\|.*\|$", page, re.M)
    fields, metrics = (set(re.findall(r"`(\w+)`", "".join(column))) for column in zip(*rows))
    assert metrics == set(re.findall(r"^metric holdfast_(\w+)", listed, re.M))
    members = set(re.findall(r"^json status \S+\.(\w+)$", listed, re.M))
    assert fields <= members <= set(re.findall(r"`(\w+)`", page))


@pytest.mark.parametrize("example", sorted(set(ROOT.glob("examples/*.yml")) -
                                           {ROOT / "examples/alerts.yml"}),
                         ids=lambda path: path.stem)
def test_an_example_is_valid(holdfast, example):
    holdfast.run("keygen", "--sign", "sign.key")
    holdfast.run("keygen", "--encrypt", "2026.key")
    result = holdfast.run("check", "-c", example, env={"KEYS": str(holdfast.folder)})
    assert "is valid" in result.stdout and not result.stderr


def test_the_readme_commands_work(holdfast, http):
    readme = (ROOT / "README.md").read_text()

    def localized(text):
        return (text.replace("https://logs.example/in", http.url)
                .replace("/var/log/app", str(holdfast.folder))
                .replace("/var/lib/holdfast", str(holdfast.spool)))

    append(holdfast.folder / "web.log", ["hi"])
    holdfast.config.write_text(localized(re.search(r"```yaml\n(.*?)```", readme, re.S)[1]))
    commands = re.findall(r"^(?:build/)?holdfast (.*)", readme, re.M)
    for command in commands:
        holdfast.run(*shlex.split(localized(command), comments=True))
    assert len(commands) >= 4 and http.messages == ["hi", "hi"]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose, re.M)}


def test_links_between_pages_lead_somewhere():
    links = [(page, (page.parent / (path or page.name)).resolve(), anchor) for page in PAGES for
             path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text())]
    assert [(page.name, target.name, anchor) for page, target, anchor in links
            if not target.exists() or anchor and anchor not in anchors(target)] == []
    assert set(PAGES[1:]) - {target for page, target, _ in links if page == PAGES[0]} == set()


def test_the_demo_ships_every_line_once(tmp_path):
    shown = subprocess.check_output([SCRIPTS / "demo.sh", BINARY, tmp_path / "demo"], text=True)
    assert "The last of the 50010 events" in shown


@pytest.mark.parametrize("words, expected", [
    ("holdfast sh", "ship"), ("holdfast ship --fo", "--follow"), ("holdfast help gro", "grok")])
def test_bash_completes(words, expected):
    script = f"""source tools/packaging/completion.bash
        COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; _holdfast; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).strip() == expected
