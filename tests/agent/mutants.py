"""Breaks each invariant in a copy of the agent, and checks that a test notices.

Usage: mutants.py BUILD_DIRECTORY [PATTERN]. `make test-mutants MUTANTS=PATTERN` runs it, on the
mutants whose names match that regular expression.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ORDER = "test_shed_order.py -k plain"
INVARIANTS = "test_shed_invariants.py"
MODEL, SPIN = "core_model", "handover"

# What is broken: the file, the text and its replacement, and the tests that must each fail.
MUTANTS = {
    "a busy tree is run": (
        "core/tree.c", "member && member_is_busy(member)", "false",
        [MODEL, "test_shed_order.py -k order_epoll-plain",
         "test_shed_order.py -k order_libevent-plain"]),
    "a new root is not held": (
        "core/tree.c", "tree->holding = worker_bit(caller);", "", [MODEL, ORDER]),
    "a registration does not join its handler's tree": (
        "core/tree.c", "caller && caller->adopter", "false", [MODEL, ORDER]),
    "the newest event is first": (
        "core/tree.c", "TAILQ_INSERT_TAIL", "TAILQ_INSERT_HEAD", [MODEL]),
    "a false promise is overlooked": (
        "core/tree.c", "a->running && b->running", "false", [MODEL, f"{INVARIANTS} -k for_good"]),
    "a closed descriptor's event is delivered": (
        "core/interest.c", "member_dequeue(loop, &descriptor->member);", "", [MODEL]),
    "a held descriptor is not masked": (
        "core/interest.c", "\tmask(loop, descriptor);", "",
        [MODEL, f"{INVARIANTS} -k busy_loop"]),
    "a held descriptor stays masked": (
        "core/worker.c", "interest_unmask_idle(loop);", "", [MODEL, ORDER]),
    "a late alarm is obeyed": (
        "core/worker.c", "slot->alarm == slot->iteration", "slot->alarm", [MODEL]),
    "the owner does not take the loop back": (
        "core/worker.c", "loop->dispatcher = worker;", "", [MODEL]),
    "a group is not joined": (
        "core/group.c", "&link->group->member, descriptor->member.tree",
        "&descriptor->member, descriptor->member.tree", [MODEL, ORDER]),
    "libevent is entered without the baton": (
        "libevent/baton.c", "pthread_mutex_lock(&turn.base->baton);", "",
        ["test_shed_order.py -k thread"]),
    "a spare's return wakes nobody": (
        "handover.pml", "me != OWNER -> bell = true", "me != OWNER", [SPIN]),
    "an outdated event is believed": ("handover.pml", " && !outdated", "", [SPIN]),
    "a recalled spare is passed over": (
        "handover.pml", "(poller != NOBODY -> poller : me)", "me", [SPIN]),
}


def succeeds(copy, *command):
    environment = {**os.environ, "LOOPWATCH_BUILD": str(copy / "build")}
    return not subprocess.run(command, cwd=copy, env=environment, capture_output=True).returncode


def passes(copy, test):
    if test in (MODEL, SPIN):
        assert succeeds(copy, "make", f"build/tests/agent/{test}")
        return succeeds(copy, "make", f"test-{test.replace('_', '-')}")
    thread = ["build/tests/agent/thread/libloopwatch.so"] if "thread" in test else []
    assert succeeds(copy, "make", "build/libloopwatch.so", *thread)
    return succeeds(copy, sys.executable, "-B", "-m", "pytest", "-x",
                    "-c", "tests/system/pytest.ini", *f"tests/system/{test}".split())


def main(build, pattern=""):
    mutants = {name: mutant for name, mutant in MUTANTS.items() if re.search(pattern, name)}
    assert mutants, f"no mutant matches {pattern!r}"
    survivors = 0
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory) / "loopwatch"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", "build"))
        shutil.copytree(Path(build) / "tests", copy / "build" / "tests")
        for test in {test for *_, tests in mutants.values() for test in tests}:
            assert passes(copy, test), f"{test} fails with nothing broken"
        for name, (file, text, replacement, tests) in mutants.items():
            path = copy / ("tests/agent" if file.endswith(".pml") else "user/agent") / file
            original = path.read_text()
            assert text in original, f"{file} no longer has {text!r}"
            path.write_text(original.replace(text, replacement))
            for test in tests:
                survived = passes(copy, test)
                survivors += survived
                print(f"{'SURVIVED' if survived else 'caught'}: {name}: {test}", flush=True)
            path.write_text(original)
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
