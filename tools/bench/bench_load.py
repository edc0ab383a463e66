"""Many loops, many stalls and many short-lived processes, each also at a tenth."""

import time

from harness import Lab
from loads import Load, Workload
from measure import Options, cpu_ns, print_table, resident_mb
from watchers import SETTLE_S

SECONDS_PER_ROUND = 1
LAST_PROCESS_S = 0.2
LOADS = (
    Load(loops=1000, pings_per_s=5000),
    Load(loops=100, stalls_per_s=500),
    Load(processes_per_s=100),
)


def measure(load: Load, seconds: float) -> list[object]:
    with Lab() as lab:
        workload = Workload(lab, load)
        watch = lab.watch(*workload.targets)
        time.sleep(SETTLE_S)
        before_ns = cpu_ns(watch.pid)
        caused = workload.run(seconds)
        time.sleep(LAST_PROCESS_S)
        cpu_percent = (cpu_ns(watch.pid) - before_ns) / seconds / 1e7
        memory_mb = resident_mb(watch.pid)
        lost = watch.stop()["lost"]
        stalls = [stall for stall in watch.records("stall") if stall["state"] != "open"]
        return [*load, len(watch.records("loop")), caused, len(stalls),
                sum(bool(stall["culprit"]) for stall in stalls),
                {kind: count for kind, count in lost.items() if count} or "nothing",
                f"{cpu_percent:.2f}%", f"{memory_mb:.0f} MB"]


def run(options: Options) -> None:
    print_table(["Loops", "Requests/s", "Stalls/s", "Processes/s", "Loops found", "Stalls caused",
                 "Reported", "With a culprit", "Lost", "Share of a core", "Resident"],
                [measure(load, SECONDS_PER_ROUND * options.rounds)
                 for full in LOADS for load in (full.tenth(), full)])
