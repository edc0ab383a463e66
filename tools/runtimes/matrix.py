"""Runs the system tests of Python and of Node on each given installation, and prints a table."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parents[2] / "tests" / "system"


def run_tests(files: list[Path], variable: str, program: Path) -> Counter[str]:
    """Counts the tests by outcome. What pytest prints goes to standard error."""
    with tempfile.NamedTemporaryFile() as report:
        subprocess.run([sys.executable, "-B", "-m", "pytest", "-q", "-c", TESTS / "pytest.ini",
                        "--junit-xml", report.name, *files],
                       env={**os.environ, variable: str(program)}, stdout=sys.stderr)
        cases = list(ElementTree.parse(report.name).iter("testcase"))
    outcomes = {"failure": "failed", "error": "failed", "skipped": "skipped"}
    return Counter(next((outcomes[child.tag] for child in case if child.tag in outcomes), "passed")
                   for case in cases)


def check(prefix: Path, unread: bool) -> tuple[str, bool]:
    """A row of the table, and whether all is well. `prefix` is named like python-3.12."""
    runtime = prefix.name.split("-")[0]
    program = prefix.resolve() / "bin" / runtime
    version = subprocess.check_output([program, "--version"], text=True).split()[-1].lstrip("v")
    title = f"{runtime.title()} {version}{', free-threaded' if prefix.name.endswith('t') else ''}"
    print(title, file=sys.stderr, flush=True)
    files = sorted(TESTS.glob(f"test_{runtime}{'_unsupported' if unread else '*'}.py"))
    counts = run_tests(files, f"LOOPWATCH_TEST_{runtime.upper()}", program)
    tests = ", ".join(f"{counts[outcome]} {outcome}"
                      for outcome in ("passed", "failed", "skipped") if counts[outcome])
    frames = "native only" if unread else "named"
    return f"| {title} | {frames} | {tests} |", counts["passed"] > 0 and not counts["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="+", type=Path, metavar="PREFIX")
    parser.add_argument("--unread", nargs="*", default=[], metavar="NAME",
                        help="installations that must get native frames only")
    arguments = parser.parse_args()
    rows, passes = zip(*(check(prefix, prefix.name in arguments.unread)
                         for prefix in arguments.prefixes))
    print("| Runtime | Frames | System tests |", "|---|---|---|", *rows, sep="\n")
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
