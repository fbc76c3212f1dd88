"""Measures Holdfast beside other shippers, in one run on one machine."""
import argparse
import importlib
import pkgutil
import shutil
import tempfile
from pathlib import Path

from bench import cases, corpus
from bench.context import Bench


def main() -> None:
    modules = {found.name: importlib.import_module(f"bench.cases.{found.name}")
               for found in pkgutil.iter_modules(cases.__path__)}
    parser = argparse.ArgumentParser(
        prog="bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{name:12}{str(module.__doc__).splitlines()[0]}"
                         for name, module in modules.items()))
    parser.add_argument("names", nargs="*", metavar="CASE", help="by default, all")
    parser.add_argument("--holdfast", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a folder on a real disk")
    parser.add_argument("--corpus", type=Path, help="a folder of *.log; by default generated")
    parser.add_argument("--fluent-bit", type=Path)
    parser.add_argument("--syslog-ng", type=Path, help="a folder with its unpacked Debian package")
    parser.add_argument("--rounds", type=int, default=3, help="speeds are medians of this many")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every amount of data")
    options = parser.parse_args()
    if unknown := set(options.names) - set(modules):
        parser.error(f"no such case: {', '.join(unknown)}")

    lines = corpus.read(options.corpus) if options.corpus else corpus.generate()
    print(f"Corpus: {options.corpus or 'generated'}, {len(lines):,} lines of "
          f"{sum(map(len, lines)) / len(lines) + 1:.0f} bytes")
    rsyslog = shutil.which("rsyslogd", path="/usr/sbin:/sbin")
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.names or modules:
        print(f"\n== {name}: {str(modules[name].__doc__).splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory(dir=options.work) as folder:
            modules[name].run(Bench(
                holdfast=options.holdfast.resolve(),
                fluent_bit=options.fluent_bit and options.fluent_bit.resolve(),
                rsyslog=Path(rsyslog) if rsyslog else None,
                syslog_ng=options.syslog_ng and options.syslog_ng.resolve(),
                folder=Path(folder).resolve(), lines=lines, rounds=options.rounds,
                scale=options.scale))


main()
