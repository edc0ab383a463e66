"""Runs benchmarks. Each bench_NAME.py here has a docstring and a function run(options)."""

import argparse
import importlib
import signal
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType

from measure import Options


def find_benchmarks() -> dict[str, ModuleType]:
    return {path.stem.removeprefix("bench_"): importlib.import_module(path.stem)
            for path in sorted(Path(__file__).parent.glob("bench_*.py"))}


def title(benchmark: ModuleType) -> str:
    return str(benchmark.__doc__).splitlines()[0]


def parse_arguments(benchmarks: dict[str, ModuleType]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench BENCH=", formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"  {name:12} {title(module)}" for name, module in benchmarks.items()))
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--rounds", type=int, default=Options.rounds)
    parser.add_argument("--soak", type=float, default=Options.soak_s, metavar="SECONDS",
                        help="the length of the soak")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(benchmarks):
        parser.error(f"no benchmark is called {name}; choose from {', '.join(benchmarks)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return arguments


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    benchmarks = find_benchmarks()
    arguments = parse_arguments(benchmarks)
    failed = []
    for name in arguments.names or benchmarks:
        print(f"## {name}: {title(benchmarks[name])}\n", flush=True)
        start = time.monotonic()
        try:
            benchmarks[name].run(Options(arguments.rounds, arguments.soak))
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"Took {time.monotonic() - start:.0f} s.\n", flush=True)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
