"""What the agent costs a server that never stalls.

The variants of a server run side by side and take short turns. Each percentage compares turns that
were next to each other, because a machine's speed drifts.
"""

import os
from functools import partial
from statistics import median
from typing import NamedTuple

from harness import Lab, Server
from harness.shedding import agent_env, samples
from measure import PROGRAMS, Options, cpu_ns, interleave, print_table, spread

CLIENTS = 50
TURN_MS = 100
TURNS_PER_ROUND = 8
HTTP = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
BASELINE = "no agent"
VARIANTS = {
    BASELINE: {},
    "no agent again": {},
    # The epoll sample declares itself, and only `off` undoes that.
    "undeclared": agent_env(LOOPWATCH_SHED="off", LOOPWATCH_WATCHDOG=""),
    "declared": agent_env(LOOPWATCH_WATCHDOG=""),
    "declared, with LOOPWATCH_WATCHDOG": agent_env(LOOPWATCH_WATCHDOG="20ms"),
}


class Turn(NamedTuple):
    requests_per_s: float
    cpu_us_per_request: float


def take_turn(lab: Lab, server: Server, core: int) -> Turn:
    before_ns = cpu_ns(server.pid)
    requests = int(lab.run("taskset", "-c", core, PROGRAMS / "clients", server.port, CLIENTS,
                           TURN_MS, HTTP).stdout)
    return Turn(requests * 1000 / TURN_MS, (cpu_ns(server.pid) - before_ns) / requests / 1000)


def measure_round(program: str) -> dict[str, list[Turn]]:
    """Fresh servers each time: where its memory happens to lie makes one a little faster."""
    client_core, *_, server_core = sorted(os.sched_getaffinity(0))
    with Lab() as lab:
        servers = {name: lab.serve(program, prefix=["taskset", "-c", server_core], env=env)
                   for name, env in VARIANTS.items()}
        return interleave({name: partial(take_turn, lab, server, client_core)
                           for name, server in servers.items()}, TURNS_PER_ROUND)


def change_percent(turns: dict[str, list[Turn]], name: str, field: int) -> float:
    return median(100 * (turn[field] / baseline[field] - 1)
                  for turn, baseline in zip(turns[name], turns[BASELINE]))


def run(options: Options) -> None:
    rows = []
    for program in samples():
        rounds = [measure_round(program) for _ in range(options.rounds)]
        baseline = [turn for turns in rounds for turn in turns[BASELINE]]
        rows.append([program, BASELINE,
                     spread((turn.requests_per_s for turn in baseline), "/s", ".0f"),
                     spread((turn.cpu_us_per_request for turn in baseline), " µs")])
        rows += [[program, name, *(spread((change_percent(turns, name, field) for turns in rounds),
                                          "%", "+.1f") for field in range(len(Turn._fields)))]
                 for name in VARIANTS if name != BASELINE]
    print_table(["Server", "Agent", "Throughput", "Server CPU per request"], rows)
