"""Server CPU per request under loopwatch and under other tools.

A machine's speed drifts, so each percentage compares with the unwatched server just before and
just after. Each figure is the median of several short slices, which a hiccup does not move.
"""

import os
import sys
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Callable

from harness import Lab, Server, packaged
from measure import PROGRAMS, Options, cpu_ns, interleave, print_table, spread
from watchers import BASELINE, WATCHERS, Watcher, nothing

CLIENT_COUNTS = (1, 50)
COMPILE_MS = 1500  # for Node's code to reach its last tier
WARM_UP_MS = 600  # loopwatch chooses its hooks by the load of the last half second
SLICES = 5
SLICE_MS = 80
SCRIPTS = Path(__file__).parent / "programs"
HTTP = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"

SERVERS: dict[str, tuple[Callable[[Lab], Server], str]] = {
    "Redis": (packaged.redis, "*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n"),
    "nginx": (packaged.nginx, HTTP),
    "Node": (lambda lab: lab.serve("node", SCRIPTS / "hello.js"), HTTP),
    "asyncio": (lambda lab: lab.serve(sys.executable, SCRIPTS / "hello.py"), "hello\n"),
}


class Subject:
    """A server that has a core to itself, and its clients on another."""

    def __init__(self, lab: Lab, name: str,
                 client_counts: tuple[int, ...] = CLIENT_COUNTS) -> None:
        start, self._request = SERVERS[name]
        server = start(lab)
        self._lab, self._port, self._client_counts = lab, server.port, client_counts
        self._client_core, *_, server_core = sorted(os.sched_getaffinity(0))
        for clients in client_counts:
            self._load(clients, COMPILE_MS)
        self._pid, = server.children() or [server.pid]
        os.sched_setaffinity(self._pid, {server_core})
        self.unwatched = [self._measure(nothing)]

    def _load(self, clients: int, ms: int) -> int:
        return int(self._lab.run("taskset", "-c", self._client_core, PROGRAMS / "clients",
                                 self._port, clients, ms, self._request).stdout)

    def _cpu_us_per_request(self, clients: int) -> float:
        before_ns = cpu_ns(self._pid)
        requests = self._load(clients, SLICE_MS)
        return (cpu_ns(self._pid) - before_ns) / requests / 1000

    def _measure(self, watcher: Watcher) -> dict[int, float]:
        with Lab() as lab:
            watcher(lab, self._pid)
            self._load(1, WARM_UP_MS)
            return {clients: median(self._cpu_us_per_request(clients) for _ in range(SLICES))
                    for clients in self._client_counts}

    def added_percent(self, watcher: Watcher) -> dict[int, float]:
        watched = self._measure(watcher)
        self.unwatched.append(self._measure(nothing))
        before, after = self.unwatched[-2:]
        return {clients: 100 * (watched[clients] / mean((before[clients], after[clients])) - 1)
                for clients in watched}


def rows_for(name: str, rounds: int) -> list[list[str]]:
    with Lab() as lab:
        subject = Subject(lab, name)
        added = interleave({tool: partial(subject.added_percent, watcher)
                            for tool, watcher in WATCHERS.items() if tool != BASELINE}, rounds)
    return [[name, str(clients), spread((cost[clients] for cost in subject.unwatched), " µs"),
             *(spread((cost[clients] for cost in costs), "%", "+.1f") for costs in added.values())]
            for clients in CLIENT_COUNTS]


def run(options: Options) -> None:
    print_table(["Server", "Clients", *WATCHERS],
                [row for name in SERVERS for row in rows_for(name, options.rounds)])
