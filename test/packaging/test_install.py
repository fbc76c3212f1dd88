"""What `make install` and `make deb` leave behind works without the checkout."""

import pytest

from harness.holdfast import ROOT, json_lines, messages
from harness.shell import shell

pytestmark = pytest.mark.timeout(900)


def assert_ships(binary, folder):
    (folder / "a.log").write_text("hi\n")
    printed = shell(f"{binary} ship a.log --spool shipped 2>err", folder)
    assert messages(json_lines(printed)) == ["hi"]


def test_a_missing_library_is_named_and_nothing_is_installed(tmp_path):
    said = shell(f"PKG_CONFIG_LIBDIR=/nowhere make BUILD={tmp_path}/build", ROOT, expect=2)
    assert "liblmdb-dev" in said and "make deps" in said and "apt-get" not in said


def test_a_small_build(tmp_path):
    """It compiles only the files in which the switches matter, and borrows the other objects."""
    folders = "core,spool,archive,pipeline,inputs,outputs,ack,agent,library,tools"
    shell(f"cp -a {ROOT}/build/{{{folders}}} .", tmp_path)
    for source in shell("grep -rl --include='*.c' WITH_ inputs outputs agent tools", ROOT).split():
        (tmp_path / source).with_suffix(".o").unlink()
    shell(f"make -j$(nproc) -o {tmp_path}/flags BUILD={tmp_path} install DESTDIR={tmp_path}/root "
          "PREFIX=/opt WITH_KAFKA=0 WITH_REDIS=0 WITH_JOURNALD=0", ROOT)
    binary = tmp_path / "root/opt/bin/holdfast"
    assert_ships(binary, tmp_path)

    (tmp_path / "kafka.yml").write_text("outputs: [{type: kafka}]")
    assert "left out of this build" in shell(f"{binary} check -c kafka.yml", tmp_path, expect=2)


def test_the_debian_packages(tmp_path):
    shell("make deb", ROOT)
    [package] = ROOT.glob("build/holdfast_*.deb")
    depends, suggests = (shell(f"dpkg-deb --field {package} {name}", tmp_path)
                         for name in ("Depends", "Suggests"))
    for name in ("liblmdb0", "libcurl4", "libmicrohttpd12"):
        assert name in depends
    for name in ("librdkafka1", "libhiredis", "libsystemd0", "liblua5.4-0", "libsqlite3-0"):
        assert name in suggests and name not in depends
    [library] = ROOT.glob("build/libholdfast1_*.deb")
    [headers] = ROOT.glob("build/libholdfast-dev_*.deb")
    assert "liblmdb0" in shell(f"dpkg-deb --field {library} Depends", tmp_path)
    assert "libholdfast1 (= " in shell(f"dpkg-deb --field {headers} Depends", tmp_path)
    for each in package, library, headers:
        shell(f"dpkg-deb --extract {each} root", tmp_path)
    assert "paid 7" in shell("""export PKG_CONFIG_SYSROOT_DIR=$PWD/root
        export PKG_CONFIG_PATH=$(echo $PWD/root/usr/lib/*/pkgconfig)
        cp root/usr/share/doc/holdfast/examples/library/payments.* .
        cc -o payments payments.c -pthread $(pkg-config --cflags --libs holdfast)
        echo 7 100 | LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. ./payments""", tmp_path)
    binary = tmp_path / "root/usr/bin/holdfast"
    assert_ships(binary, tmp_path)
    shell(f"{binary} check -c root/etc/holdfast/holdfast.yml", tmp_path)
    assert shell("for page in root/usr/share/man/man?/*; do zcat $page | mandoc -Tlint -Wwarning;"
                 "done", tmp_path) == ""

    unit = (tmp_path / "root/usr/lib/systemd/system/holdfast.service").read_text()
    (tmp_path / "holdfast.service").write_text(unit.replace("/usr/bin/holdfast", str(binary)))
    assert "holdfast" not in shell("systemd-analyze verify --man=no ./holdfast.service", tmp_path)
    shell("systemd-analyze security --offline=true --threshold=25 ./holdfast.service", tmp_path)
