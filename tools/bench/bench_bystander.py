"""What watching one server adds to the system calls of an unwatched process."""

from functools import partial

from harness import Lab
from measure import PROGRAMS, Options, interleave, print_table, spread
from watchers import BASELINE, WATCHERS, Watcher

CALLS = ("getppid", "epoll_wait")


def measure(watcher: Watcher) -> dict[str, float]:
    with Lab() as lab:
        watcher(lab, lab.serve("epoll_loop").pid)
        return dict(zip(CALLS, map(float, lab.run(PROGRAMS / "system_calls").stdout.split())))


def run(options: Options) -> None:
    results = interleave({name: partial(measure, watcher) for name, watcher in WATCHERS.items()},
                         options.rounds)
    baseline = results.pop(BASELINE)
    print_table(["Call", *WATCHERS], [
        [call, spread((base[call] for base in baseline), " ns", ".0f"),
         *(spread((cost[call] - base[call] for cost, base in zip(costs, baseline)), " ns", "+.0f")
           for costs in results.values())]
        for call in CALLS])
