"""What `make install` and `make deb` leave behind works without the checkout."""
import os
import re
import shutil
import subprocess

import pytest

from harness.holdfast import ROOT, json_lines, messages

pytestmark = pytest.mark.timeout(900)


def shell(command, folder, expect=0):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    result = subprocess.run(["bash", "-ec", command], cwd=folder, env=env, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == expect, result.stdout
    return result.stdout


def assert_ships(binary, folder):
    (folder / "a.log").write_text("hi\n")
    printed = shell(f"{binary} ship a.log --spool shipped 2>err", folder)
    assert messages(json_lines(printed)) == ["hi"]


def test_a_missing_library_is_named_and_nothing_is_installed(tmp_path):
    said = shell(f"PKG_CONFIG_LIBDIR=/nowhere make BUILD={tmp_path}/build", ROOT, expect=2)
    assert "liblmdb-dev" in said and "make deps" in said and "apt-get" not in said


def test_a_small_build_of_a_clone_with_the_extension_examples(tmp_path):
    shell(f"git clone -q file://{ROOT} clone", tmp_path)
    guide = (ROOT / "docs/extending.md").read_text()
    shell(re.search(r"```sh\n(.*?)```", guide, re.S)[1], tmp_path / "clone")
    shell(f"make -j$(nproc) install DESTDIR={tmp_path}/root PREFIX=/opt CFLAGS=-O0 "
          "WITH_KAFKA=0 WITH_REDIS=0 WITH_JOURNALD=0", tmp_path / "clone")
    shutil.rmtree(tmp_path / "clone")
    binary = tmp_path / "root/opt/bin/holdfast"
    assert_ships(binary, tmp_path)

    (tmp_path / "new.yml").write_text(re.search(r"```yaml\n(.*?)```", guide, re.S)[1])
    run = f"{binary} run -c new.yml --once 2>err"
    beeps = shell(run, tmp_path, expect=1).splitlines()
    assert beeps == [f"beep: {n}" for n in range(99, 0, -1)]
    assert shell(run, tmp_path) == ""
    assert "too wide" in shell(f"{binary} cat -c new.yml --dead", tmp_path)

    (tmp_path / "kafka.yml").write_text("outputs: [{type: kafka}]")
    assert "left out of this build" in shell(f"{binary} check -c kafka.yml", tmp_path, expect=2)
    assert not re.search("rdkafka|hiredis", shell(f"ldd {binary}", tmp_path))


def test_the_debian_package(tmp_path):
    shell("make deb", ROOT)
    [package] = ROOT.glob("build/holdfast_*.deb")
    assert "liblmdb0" in shell(f"dpkg-deb --field {package} Depends", tmp_path)
    shell(f"dpkg-deb --extract {package} root", tmp_path)
    binary = tmp_path / "root/usr/bin/holdfast"
    assert_ships(binary, tmp_path)
    shell(f"{binary} check -c root/etc/holdfast/holdfast.yml", tmp_path)
    assert shell("for page in root/usr/share/man/man?/*; do zcat $page | mandoc -Tlint -Wwarning;"
                 "done", tmp_path) == ""

    unit = (tmp_path / "root/usr/lib/systemd/system/holdfast.service").read_text()
    (tmp_path / "holdfast.service").write_text(unit.replace("/usr/bin/holdfast", str(binary)))
    assert "holdfast" not in shell("systemd-analyze verify --man=no ./holdfast.service", tmp_path)
    shell("systemd-analyze security --offline=true --threshold=25 ./holdfast.service", tmp_path)
