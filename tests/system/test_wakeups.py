"""Wake-ups while loops are so busy that no hook sees them, and while one does."""

import signal
import sys
import time

import pytest

from harness import SERVERS
from harness.hooks import has_hook, watch_with_busy_loop
from harness.isolation import ON_ONE_CORE, limit_cpu
from harness.spans import Span, provoke, scaled

# Sends a request and then keeps the CPU. Arguments: PORT TIMES MS
HOG = """
import os, socket, sys, time
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
for _ in range(int(sys.argv[2])):
    time.sleep(0.01)
    server.send(b"ping\\n")
    start_ns = time.monotonic_ns()
    while time.monotonic_ns() < start_ns + float(sys.argv[3]) * 1e6:
        pass
    print(start_ns, time.monotonic_ns(), flush=True)
    server.recv(100)
"""


def starve(lab, server, times, ms):
    """Wakes the server and keeps it from its CPU. Returns when that was."""
    hog = lab.run(*ON_ONE_CORE, sys.executable, "-c", HOG, server.port, times, ms)
    server.wait_for_state("S")
    return [Span.parse(line) for line in hog.stdout.splitlines()]


def test_hook_comes_back_when_the_load_ends(lab):
    watch, busy = watch_with_busy_loop(lab)
    busy.signal(signal.SIGSTOP)
    watch.wait_until(lambda: has_hook(watch, "sched_waking"), "the hook")


def test_hook_comes_back_once_a_quota_has_been_used_up(lab):
    server = lab.serve("epoll_loop")
    watch, _ = watch_with_busy_loop(lab, server)
    limit_cpu(lab, server, quota_ms=10, period_ms=100)
    server.connect().request("work 30")
    watch.wait_until(lambda: has_hook(watch, "sched_waking"), "the hook")


@pytest.mark.timing
def test_hog_is_named_when_loopwatch_itself_runs_on_that_cpu(lab):
    server = lab.serve(*ON_ONE_CORE, SERVERS / "epoll_loop")
    client = server.connect()
    watch = lab.watch(server, prefix=ON_ONE_CORE)
    hog = lab.spawn(*ON_ONE_CORE, "sh", "-c", "while :; do :; done")
    hog.set_nice(-20)
    server.set_nice(10)
    client.send("hang")
    stall = watch.wait_for("stall", lambda stall: stall["duration_ms"] >= 1000, state="open")
    assert (stall["cause"], stall["blocker"]["pid"]) == ("runqueue", hog.pid)


def test_woken_loop_is_flagged_before_it_gets_a_cpu(lab, watch_any_load):
    server = lab.serve(*ON_ONE_CORE, SERVERS / "epoll_loop")
    watch = watch_any_load(server)
    [starved] = starve(lab, server, 1, 400)
    stall = watch.wait_for("stall", lambda stall: Span.of(stall).holds_middle_of(starved),
                           state="ended")
    assert (stall["cause"], stall["culprit"]) == ("runqueue", None)
    assert stall["flagged_ns"] < starved.end_ns
    assert stall["time_ms"]["runqueue"] > 0.9 * starved.ms
    assert watch.records("stall", id=stall["id"])[0]["cause"] == "runqueue"


@pytest.mark.timing
def test_waits_for_a_cpu_that_are_shorter_than_a_scan_are_counted(lab, watch_any_load):
    server = lab.serve(*ON_ONE_CORE, SERVERS / "epoll_loop")
    watch = watch_any_load(server, "-t", "50ms")
    starved_ms = sum(span.ms for span in starve(lab, server, 50, 1))
    [loop] = [loop for loop in watch.stop()["loops"] if loop["pid"] == server.pid]
    assert loop["busy_ms"] >= loop["off_cpu_ms"] >= 0.95 * starved_ms


def test_idleness_is_not_taken_for_a_wait_for_a_cpu(lab, watch_any_load):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = watch_any_load(server)
    asleep = []
    for _ in range(5):
        server.wait_for_state("S")
        start_ns = time.monotonic_ns()
        time.sleep(0.1)
        asleep.append(Span(start_ns, time.monotonic_ns()))
        client.request("ping")
    watch.stop()
    assert not [stall for stall in watch.records("stall") for span in asleep
                if Span.of(stall).holds_middle_of(span)]


def test_blocker_that_only_its_wake_up_shows_is_named(lab, watch_any_load):
    server = lab.serve("epoll_loop")
    stall = provoke(server.connect(), watch_any_load(server), f"await {scaled(300)}")
    assert (stall["cause"], stall["blocker"]["comm"]) == ("lock", "poster")
