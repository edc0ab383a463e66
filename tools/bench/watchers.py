"""loopwatch and the tools that people use in its place, each attached to one process."""

import time
from typing import Callable

from harness import Lab, Process
from harness.hooks import describe_descriptors
from measure import PROGRAMS

Watcher = Callable[[Lab, int], object]

SETTLE_S = 1.0  # until loopwatch has read its symbols and moved to the hooks that it keeps
BPFTRACE_TIMER = """
tracepoint:syscalls:sys_exit_epoll_*wait /pid == $1/ { @woke[tid] = nsecs; }
tracepoint:syscalls:sys_enter_epoll_*wait /pid == $1 && @woke[tid]/ {
    @us = hist((nsecs - @woke[tid]) / 1000);
}
BEGIN { printf("attached\\n"); }
"""
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c",
                'mountpoint -q "$0" || mount -t tracefs tracefs "$0" && exec "$@"',
                "/sys/kernel/tracing"]


def nothing(lab: Lab, pid: int) -> None:
    pass


def loopwatch(lab: Lab, pid: int) -> Process:
    watch = lab.watch("-p", pid)
    time.sleep(SETTLE_S)
    lab.callback(watch.stop)
    return watch


def bpftrace(lab: Lab, pid: int) -> Process:
    tool = lab.spawn(*WITH_TRACEFS, "bpftrace", "-B", "none", "-e", BPFTRACE_TIMER, pid)
    tool.wait_for_output("attached")
    return tool


def offcputime(lab: Lab, pid: int) -> Process:
    tool = lab.spawn("/usr/sbin/offcputime", "-p", pid)
    tool.wait_until(lambda: "link_id" in describe_descriptors(tool.pid), "its probe")
    return tool


def three_tools(lab: Lab, pid: int) -> None:
    """Durations, and stacks both on and off the CPU."""
    bpftrace(lab, pid)
    offcputime(lab, pid)
    data = lab.dir / "perf.data"
    perf = lab.spawn("perf", "record", "--call-graph", "dwarf", "-F", 999, "--no-buildid-cache",
                     "-p", pid, "-o", data)
    perf.wait_until(lambda: data.exists() and data.stat().st_size, "its first output")


def empty_hooks(*names: str) -> Watcher:
    def attach(lab: Lab, pid: int) -> None:
        lab.spawn(*WITH_TRACEFS, PROGRAMS / "empty_hooks", *names).wait_for_output("attached")

    return attach


BASELINE = "unwatched"
WATCHERS: dict[str, Watcher] = {
    BASELINE: nothing,
    "loopwatch": loopwatch,
    "bpftrace timer": bpftrace,
    "offcputime": offcputime,
    "timer + offcputime + perf": three_tools,
}
