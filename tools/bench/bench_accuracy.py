"""How often a Python or Node stall of 30 to 100 ms is blamed on the right function."""

import os
import random
import time
from collections import Counter
from pathlib import Path
from typing import Optional

from harness import Lab, Record
from harness.python import PYTHON
from harness.spans import Span
from measure import Options, print_table

STALLS_PER_ROUND = 40
# Longer than the different work that each server does after a stall.
PAUSE_S = 0.01
HERE = Path(__file__).parent
SERVERS = {
    "Python": (PYTHON, HERE / "accuracy_server.py"),
    "Node": (os.environ.get("LOOPWATCH_TEST_NODE", "node"), HERE / "accuracy_server.js"),
}
VERDICTS = ("right", "a caller", "no culprit", "missed", "did not run")


def judge(stall: Optional[Record], kind: str, kinds: list[str]) -> str:
    """Each kind of stall runs the function of that name, and helpers whose names start with it."""
    if not stall:
        return "missed"
    if not stall.get("culprit"):
        return "no culprit"
    blamed = (stall["culprit"]["function"] or "").split(".")[-1].split("_")[0]
    if blamed == kind:
        return "right"
    return "did not run" if blamed in (*kinds, "decoy") else "a caller"


def measure(command: tuple[object, ...], count: int) -> Counter[str]:
    lengths = random.Random(1)
    requests = []
    with Lab() as lab:
        server = lab.serve(*command)
        watch = lab.watch(server)
        client = server.connect()
        kinds = client.request("list").split()
        watch.wait_for("loop")
        for number in range(count):
            kind = kinds[number % len(kinds)]
            start_ns = time.monotonic_ns()
            client.request(f"{kind} {lengths.randint(30, 100)}")
            requests.append((kind, Span(start_ns, time.monotonic_ns())))
            time.sleep(PAUSE_S)
        watch.stop()
        stalls = watch.records("stall", state="ended")
    return Counter(
        judge(next((stall for stall in stalls if Span.of(stall).holds_middle_of(span)), None),
              kind, kinds)
        for kind, span in requests)


def run(options: Options) -> None:
    count = options.rounds * STALLS_PER_ROUND
    results = {runtime: measure(command, count) for runtime, command in SERVERS.items()}
    print_table(("runtime", "stalls", *VERDICTS),
                ((runtime, count, *(verdicts[verdict] for verdict in VERDICTS))
                 for runtime, verdicts in results.items()))
