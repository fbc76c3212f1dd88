"""The library's examples, built outside the checkout as the manual says, and killed at random."""
import json
import os
import random
import re
import shutil
import subprocess
import time

import pytest

from harness.holdfast import ROOT
from harness.shell import shell
from harness.waiting import wait_until

KILLS = 12


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    shell(f"make install PREFIX={folder}", ROOT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PKG_CONFIG_PATH", str(folder / "lib/pkgconfig"))
        patch.setenv("LD_LIBRARY_PATH", str(folder / "lib"))
        yield folder


@pytest.fixture(scope="module")
def examples(prefix):
    folder = shutil.copytree(prefix / "share/doc/holdfast/examples/library", prefix / "work")
    guide = (ROOT / "docs/extending.md").read_text()
    printed = shell(re.search(r"```sh\n(.*?)```", guide, re.S)[1], folder)
    assert "paid 1001\n" in printed and "paid 1002\n" in printed
    assert (folder / "ledger.txt").read_text().endswith("99 is odd\n100 is even\n")
    return folder


def test_the_shipper_is_short(examples):
    assert len((examples / "shipper.c").read_text().splitlines()) < 100


def test_every_confirmed_payment_arrives(examples, tmp_path, http):
    (tmp_path / "payments.yml").write_text(json.dumps({
        "spool": {"path": "spool", "classes": {"audit": {"priority": 2}}},
        "outputs": [http.output()]}))
    chance, paid = random.Random(1), set()
    for life in range(KILLS):
        first = life * 100_000
        (tmp_path / "orders").write_text("".join(f"{first + n} {n}\n" for n in range(100_000)))
        with open(tmp_path / "orders") as orders, subprocess.Popen(
                [examples / "payments"], cwd=tmp_path, stdin=orders, stdout=subprocess.PIPE,
                text=True) as process:
            said = [process.stdout.readline() for _ in range(chance.choice([0, 1, 30, 300]))]
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
            said += process.stdout
        assert all(line.startswith("paid ") for line in said), said
        paid.update(int(line.split()[1]) for line in said)
    shell(f"{examples}/../bin/holdfast run -c payments.yml --drain", tmp_path)
    arrived = {event["order"]: event["cents"] for event in http.events}
    assert len(paid) > 300 and all(arrived.get(order) == order % 100_000 for order in paid)


def test_the_shipper_skips_no_number(examples, tmp_path):
    def configure(**counter):
        (tmp_path / "shipper.yml").write_text(json.dumps({
            "spool": {"path": "spool", "flush_interval": "5ms", "retain": "1d"},
            "inputs": [{"type": "counter", **counter}], "processors": [{"parity": {}}],
            "outputs": [{"type": "ledger", "path": "ledger.txt"}]}))

    def stored():
        printed = shell(f"{examples}/shipper cat -c shipper.yml --tag counter", tmp_path)
        return [int(json.loads(line)["message"]) for line in printed.splitlines()]

    chance, ledger = random.Random(1), tmp_path / "ledger.txt"
    ledger.touch()
    configure(to=10**9, pause="1ms")
    for life in range(KILLS):
        size = ledger.stat().st_size
        with subprocess.Popen([examples / "shipper", "run", "-c", "shipper.yml"], cwd=tmp_path,
                              stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: life % 3 or ledger.stat().st_size > size, "a delivery")
                time.sleep(chance.uniform(0, 0.1))
            finally:
                process.kill()
    last = len(stored()) + 20_000
    configure(to=last)
    shell(f"{examples}/shipper run -c shipper.yml --once", tmp_path)
    assert stored() == list(range(1, last + 1))
    assert list(dict.fromkeys(ledger.read_text().splitlines())) == [
        f"{n} is {'odd' if n % 2 else 'even'}" for n in range(1, last + 1)]


def test_the_command_needs_only_the_installed_interface(prefix, tmp_path):
    os.symlink(prefix / "include", tmp_path / "library")
    shutil.copy(ROOT / "tools/main.c", tmp_path)
    assert shell("cc main.c $(pkg-config --libs holdfast) && ./a.out --version", tmp_path) == (
        "holdfast " + shell("pkg-config --modversion holdfast", tmp_path))


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "clang -xc++ -std=c++11 -nostdinc++"])
def test_the_header_serves_c_and_cpp(prefix, tmp_path, compiler):
    (tmp_path / "use").write_text("#include <holdfast.h>\n"
                                  "int main(void) { return holdfast_close(NULL, 0); }\n")
    shell(f"{compiler} -Wall -Wextra -Wpedantic -Werror use "
          "$(pkg-config --cflags --libs holdfast) && ./a.out", tmp_path)
