"""How long after the threshold a stall is flagged."""

import os
import random
import time

from fleet import LOOPS_PER_PROCESS, Fleet
from harness import Lab
from harness.spans import NS_PER_MS, Span
from measure import Options, percentile, print_table

THRESHOLD_MS = 20
STALLS_PER_ROUND = 40


def delays_ms(loops: int, busy: bool, count: int) -> list[float]:
    """Half of the stalls compute. One that was never flagged counts with its whole length."""
    chance = random.Random(1)
    with Lab() as lab:
        fleet = Fleet(lab, loops)
        watch = lab.watch(*fleet.servers, "-t", f"{THRESHOLD_MS}ms")
        for client in fleet.clients:
            client.request("ping")
        for core in sorted(os.sched_getaffinity(0)) * 2 if busy else []:
            lab.spawn("taskset", "-c", core, "sh", "-c", "while :; do :; done")
        for action in ["sleep", "compute"] * (count // 2):
            chance.choice(fleet.clients).request(f"{action} 30")
            time.sleep(chance.uniform(0, 0.01))
        watch.stop()
        stalls = watch.stalls()
    return [((stall.get("flagged_ns") or Span.of(stall).end_ns) - stall["start_ns"]) / NS_PER_MS
            - THRESHOLD_MS for stall in stalls]


def run(options: Options) -> None:
    rows = []
    for loops, busy in ((LOOPS_PER_PROCESS, False), (1000, False), (1000, True)):
        delays = delays_ms(loops, busy, STALLS_PER_ROUND * options.rounds)
        rows.append([loops, "every core busy" if busy else "quiet", len(delays),
                     *(f"{percentile(delays, percent):.2f} ms" for percent in (50, 99, 100))])
    print_table(["Loops", "Machine", "Stalls", "Median", "p99", "Worst"], rows)
