"""Memory and descriptors over time, under all the loads at once (--soak 1800 for 30 minutes)."""

import os
import signal
import subprocess

from harness import LOOPWATCH, Lab, Watch
from loads import Load, Workload
from measure import Options, print_table, resident_mb

LOAD = Load(loops=1000, stalls_per_s=500, processes_per_s=100)
READINGS = 6


def run(options: Options) -> None:
    with Lab() as lab:
        workload = Workload(lab, LOAD)
        # All the records of a long soak would fill gigabytes.
        ends = lab.start(Watch, ["grep", "--line-buffered", "-E", '"type": ?"(start|summary)"'],
                         stdin=subprocess.PIPE)
        pids = ",".join(str(target.pid) for target in workload.targets)
        watch = lab.spawn(LOOPWATCH, "-p", pids, "--json", stdout=ends.popen.stdin)
        ends.wait_for("start")

        rows, caused = [], 0
        for reading in range(1, READINGS + 1):
            caused += workload.run(options.soak_s / READINGS)
            rows.append([f"{options.soak_s * reading / READINGS:.0f} s", caused,
                         f"{resident_mb(watch.pid):.1f} MB",
                         len(os.listdir(f"/proc/{watch.pid}/fd"))])
        print_table(["After", "Stalls caused", "Resident", "Descriptors"], rows)
        watch.signal(signal.SIGINT)
        print(f"Lost: {ends.wait_for('summary')['lost']}\n")
