"""How often a stall just over the default threshold is blamed on the right function."""

import random
import time

from harness import Lab
from harness.spans import Span
from measure import Options, print_table

STALLS_PER_ROUND = 20
KINDS = (
    ("Computing for 25 to 40 ms", "compute", "compute_hash"),
    ("Blocking for 25 to 40 ms", "sleep", "sleep_once"),
    ("15 ms in one function, then 7 ms in another", "two-parts", "compute_hash"),
)


def culprits_of(action: str, count: int) -> list[object]:
    """One for each stall that was reported."""
    chance = random.Random(1)
    with Lab() as lab:
        server = lab.serve("epoll_loop")
        client = server.connect()
        watch = lab.watch(server)
        spans = []
        for _ in range(count):
            spans.append(Span.parse(client.request(f"{action} {chance.randint(25, 40)}")))
            time.sleep(chance.uniform(0, 0.01))
        watch.stop()
        return [(stall["culprit"] or {}).get("function")
                for stall in watch.records("stall", state="ended")
                if any(Span.of(stall).holds_middle_of(span) for span in spans)]


def run(options: Options) -> None:
    count = STALLS_PER_ROUND * options.rounds
    rows = []
    for description, action, function in KINDS:
        culprits = culprits_of(action, count)
        right, none = culprits.count(function), culprits.count(None)
        rows.append([description, count, len(culprits), right, none, len(culprits) - right - none])
    print_table(["Stall", "Caused", "Reported", "Right culprit", "None", "Wrong"], rows)
