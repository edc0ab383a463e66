"""loopwatch's own start-up time, memory and CPU."""

import subprocess
import time
from functools import partial
from typing import Callable

import watchers
from fleet import Fleet, drive
from harness import LOOPWATCH, Lab, packaged
from harness.isolation import in_mounts_of, slow_mount
from measure import Options, cpu_ns, interleave, print_table, resident_mb, spread

HEALTHY_LOOPS = 100
CPU_SECONDS = 1.5


def start_up_ms(lab: Lab) -> float:
    redis = packaged.redis(lab)
    start = time.monotonic()
    watch = lab.spawn(LOOPWATCH, "-p", redis.pid, "--json", stdout=subprocess.PIPE)
    assert watch.popen.stdout and b'"start"' in watch.popen.stdout.readline(), watch.stderr
    return 1000 * (time.monotonic() - start)


def redis_stall_mb(lab: Lab) -> float:
    redis = packaged.redis(lab)
    watch = lab.watch(redis)
    redis.connect().request("DEBUG SLEEP 0.1")
    watch.wait_for_stall()
    return resident_mb(watch.pid)


def nginx_stall_mb(lab: Lab) -> float:
    (lab.dir / "page").touch()
    filesystem, mount = slow_mount(lab, open_ms=100)
    nginx = packaged.nginx(lab, f"root {mount};", prefix=in_mounts_of(filesystem))
    watch = lab.watch(nginx)
    nginx.connect().get("/page")
    watch.wait_for_stall()
    return resident_mb(watch.pid)


def bpftrace_mb(lab: Lab) -> float:
    return resident_mb(watchers.bpftrace(lab, packaged.redis(lab).pid).pid)


def own_cpu_percent(requests_per_loop: float, lab: Lab) -> float:
    fleet = Fleet(lab, HEALTHY_LOOPS)
    watch = lab.watch(*fleet.servers)
    ping = partial(fleet.send, "ping")
    drive({ping: 2 * HEALTHY_LOOPS}, watchers.SETTLE_S)
    before_ns = cpu_ns(watch.pid)
    drive({ping: requests_per_loop * HEALTHY_LOOPS}, CPU_SECONDS)
    return (cpu_ns(watch.pid) - before_ns) / CPU_SECONDS / 1e7


MEASURES: dict[tuple[str, str, str], Callable[[Lab], float]] = {
    ("Start to the `start` record", " ms", ".0f"): start_up_ms,
    ("Resident after a Redis stall", " MB", ".1f"): redis_stall_mb,
    ("Resident after an nginx stall", " MB", ".1f"): nginx_stall_mb,
    ("Resident, the bpftrace timer", " MB", ".1f"): bpftrace_mb,
    ("Share of a core, 100 idle loops", "%", ".3f"): partial(own_cpu_percent, 0),
    ("Share of a core, 100 loops with 100 requests/s each", "%", ".3f"):
        partial(own_cpu_percent, 100),
}


def in_new_lab(measure: Callable[[Lab], float]) -> float:
    with Lab() as lab:
        return measure(lab)


def run(options: Options) -> None:
    results = interleave({key: partial(in_new_lab, measure) for key, measure in MEASURES.items()},
                         options.rounds)
    print_table(["Measure", "Median (range)"],
                [[name, spread(values, unit, style)]
                 for (name, unit, style), values in results.items()])
