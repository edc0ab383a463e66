"""loopwatch on the host with its target in other namespaces, and inside those namespaces."""

import os
import shutil
import time
from datetime import datetime

from harness import LOOPWATCH, SERVERS, containers, functions, isolation
from harness.spans import provoke

SERVER = SERVERS / "epoll_loop"
CLOCK_OFFSET_S = 100_000
OTHER_CLOCKS = ["unshare", "--time", "--monotonic", CLOCK_OFFSET_S, "--boottime", CLOCK_OFFSET_S]


def contained(lab):
    """A server whose program exists only in its own mount namespace, and its PID on the host."""
    private = lab.dir / "private"
    private.mkdir()
    program = shutil.copy(SERVER, lab.dir / "original")
    server = lab.serve(*OTHER_CLOCKS, "--pid", "--net", "--fork", "--mount-proc", "sh", "-ec", f"""
        ip link set lo up
        mount -t tmpfs none {private}
        mv {program} {private}/server
        exec {private}/server""")
    pid, = server.children()
    with isolation.entered(pid, "net"):
        return server.connect(), pid


def check_stall(stall, pid, clock_offset_s=0):
    assert (stall["pid"], stall["tid"], stall["cause"]) == (pid, pid, "sleep")
    assert {"sleep_once", "main"} <= set(functions(stall))
    assert 0 < time.monotonic() + clock_offset_s - stall["start_ns"] / 1e9 < 600
    assert 0 < time.time() - datetime.fromisoformat(stall["time"]).timestamp() < 600


def test_from_the_host_a_container_is_named_with_the_hosts_pids_and_clock(lab):
    client, pid = contained(lab)
    watch = lab.watch("-p", pid)
    loop = watch.wait_for("loop", pid=pid)
    assert (loop["container"], loop["container_pid"]) == (os.readlink(f"/proc/{pid}/ns/pid"), 1)
    client.request("sleep 100")
    check_stall(watch.wait_for_stall(), pid)


def test_the_container_that_a_loop_record_shows_selects_it(lab):
    lab.serve(SERVER)
    _, pid = contained(lab)
    watch = lab.watch("--container", os.readlink(f"/proc/{pid}/ns/pid"))
    watch.wait_for("loop", pid=pid)
    assert [loop["pid"] for loop in watch.stop()["loops"]] == [pid]


def test_inside_a_container_its_own_pids_and_clock_are_used(lab):
    client, pid = contained(lab)
    with isolation.entered(pid, "pid"):
        watch = lab.watch("-p", 1, prefix=["nsenter", "-t", pid, "--mount", "--net", "--time"])
    assert "container_pid" not in watch.wait_for("loop", pid=1)
    stall = provoke(client, watch, "sleep 300")
    check_stall(stall, 1, CLOCK_OFFSET_S)
    assert stall["start_ns"] < stall["flagged_ns"] < stall["start_ns"] + stall["duration_ms"] * 1e6


def test_beside_a_container_the_pids_are_those_of_the_namespace_between(lab):
    between = containers.PidNamespace(lab)
    server = between.serve("unshare", "--pid", "--fork", SERVER, pid=500)
    watch = between.watch("-p", 500)
    assert watch.wait_for("loop", pid=501)["container_pid"] == 1
    check_stall(provoke(server.connect(), watch, "sleep 100"), 501)


def test_a_proc_of_another_pid_namespace_is_refused(lab):
    namespace = containers.PidNamespace(lab)
    for only_one in ["nsenter", "--pid", "--target", namespace.init], namespace.mounts:
        line, = lab.run(*only_one, LOOPWATCH, "-p", 1, status=1).stderr.splitlines()
        assert "/proc is missing or belongs to another PID namespace" in line
