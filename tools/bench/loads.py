"""The loads that loopwatch must bear."""

import os
from functools import partial
from typing import NamedTuple

from fleet import Fleet, drive
from harness import Lab
from measure import PROGRAMS


class Load(NamedTuple):
    loops: int = 0
    pings_per_s: int = 0
    stalls_per_s: int = 0
    processes_per_s: int = 0

    def tenth(self) -> "Load":
        return Load(*(amount // 10 for amount in self))


class Workload:
    """Every short-lived process stalls once. `targets` are what to watch."""

    def __init__(self, lab: Lab, load: Load) -> None:
        self._load = load
        self._fleet = Fleet(lab, load.loops)
        orders, self._orders = os.pipe()
        lab.callback(os.close, self._orders)
        parent = lab.spawn("sh", "-c", 'while read -r _; do "$0" & done', PROGRAMS / "short_lived",
                           stdin=orders)
        os.close(orders)
        self.targets = [parent, *self._fleet.servers]

    def run(self, seconds: float) -> int:
        """Returns the number of stalls caused."""
        load = self._load
        drive({
            partial(self._fleet.send, "ping"): load.pings_per_s,
            partial(self._fleet.send, "sleep 25"): load.stalls_per_s,
            partial(os.write, self._orders, b"\n"): load.processes_per_s,
        }, seconds)
        self._fleet.settle()
        return int(seconds * load.stalls_per_s) + int(seconds * load.processes_per_s)
