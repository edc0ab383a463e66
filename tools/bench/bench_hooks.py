"""Where the cost goes: the kernel's hooks with programs that do nothing, beside whole tools."""

from functools import partial

import bench_bystander
from bench_overhead import Subject
from harness import Lab
from measure import Options, interleave, print_table, spread
from watchers import Watcher, bpftrace, empty_hooks, loopwatch, nothing

ROWS: dict[str, Watcher] = {
    "empty: `sched_switch`": empty_hooks("sched_switch"),
    "empty: `sched_switch` and `sched_waking`": empty_hooks("sched_switch", "sched_waking"),
    "empty: `sched_switch` and `sys_enter_epoll_wait`":
        empty_hooks("sched_switch", "sys_enter_epoll_wait"),
    "empty: `sched_switch` and `sys_enter`": empty_hooks("sched_switch", "sys_enter"),
    "loopwatch": loopwatch,
    "bpftrace timer": bpftrace,
}


def added_ns(watcher: Watcher) -> dict[str, float]:
    before, watched = bench_bystander.measure(nothing), bench_bystander.measure(watcher)
    return {call: watched[call] - before[call] for call in before}


def run(options: Options) -> None:
    with Lab() as lab:
        redis = Subject(lab, "Redis", client_counts=(1,))
        server = interleave({name: partial(redis.added_percent, watcher)
                             for name, watcher in ROWS.items()}, options.rounds)
    bystander = interleave({name: partial(added_ns, watcher) for name, watcher in ROWS.items()},
                           options.rounds)
    print_table(["Hooks", "Redis, 1 client", *(f"Unwatched {c}" for c in bench_bystander.CALLS)], [
        [name, spread((cost[1] for cost in server[name]), "%", "+.1f"),
         *(spread((cost[call] for cost in bystander[name]), " ns", "+.0f")
           for call in bench_bystander.CALLS)]
        for name in ROWS])
