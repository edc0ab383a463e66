"""--kill-after ends what is stuck for good, and nothing else."""

import ctypes
import os
import signal
import sys

import pytest

from harness import SERVERS, containers, functions, isolation, workers
from harness.process import SLOWDOWN
from harness.workers import connect_to_each, stall

KILL = ("--kill-after", "500ms")
PTRACE_SEIZE = 0x4206

# Waits on one connection and no listener, as a database's backend does, and then hangs.
BACKEND = """
import ctypes, os, select, signal, socket, sys
ctypes.CDLL(None).prctl(15, sys.argv[1].encode())
signal.signal(signal.SIGUSR1, lambda *_: signal.pause())
ours, theirs = socket.socketpair()
epoll = select.epoll()
epoll.register(ours, select.EPOLLIN)
print("listening on 1", flush=True)
while True:
    epoll.poll(0.01)
"""


def verdict(watch, **fields):
    return watch.wait_for("stall", lambda record: "kill" in record, **fields)["kill"]


def assert_spared(watch, process, reason):
    assert verdict(watch) == {"skipped": reason}
    watch.stop()
    assert process.running and "sent SIG" not in watch.stderr


def hang(lab, server, request="deadlock", limit_s=SLOWDOWN):
    """Returns once the stall is flagged, which leaves time to act before it is judged."""
    watch = lab.watch(server, "--kill-after", f"{limit_s}s")
    watch.wait_for("loop")
    server.connect().send(request)
    watch.wait_for("stall", state="open")
    return watch


def stuck_worker(lab, *args):
    server = workers.serve(lab, "--restart", "--workers", 2, *args)
    watch = workers.watch_all(lab, server, *KILL)
    pid, connection = connect_to_each(lab, server.port).popitem()
    return server, watch, pid, stall(watch, pid, connection, "regex")


def test_a_worker_in_an_endless_regex_is_recorded_ended_and_restarted(lab):
    server, watch, pid, first = stuck_worker(lab)
    server.wait_for_output(f"worker {pid} ended with -15")
    record, = [record for record in watch.records("stall", id=first["id"], state="open")
               if record.get("kill") == {"signal": "SIGTERM"}]
    assert record["duration_ms"] >= 500
    assert "match_for_ever" in functions(record)
    assert watch.wait_for("stall", id=first["id"], state="unfinished")["kill"] == record["kill"]
    assert set(connect_to_each(lab, server.port)) == set(server.children())
    assert server.stdout.count("ended") == 1


def test_sigkill_follows_if_sigterm_does_not_help(lab):
    server, watch, pid, first = stuck_worker(lab, "--on-term", "ignore")
    server.wait_for_output(f"worker {pid} ended with -9")
    last = watch.wait_for("stall", id=first["id"], state="unfinished")
    assert last["kill"] == {"signal": "SIGKILL"}
    assert last["duration_ms"] >= 500 + 1000


@pytest.mark.timing
def test_a_loop_that_sigterm_sets_turning_again_gets_no_sigkill(lab):
    server, watch, pid, first = stuck_worker(lab, "--on-term", "recover")
    assert watch.wait_for("stall", id=first["id"], state="ended")["kill"] == {"signal": "SIGTERM"}
    # This one's record at 2 s comes after the grace period of the first.
    other, connection = next(worker for worker in connect_to_each(lab, server.port).items()
                             if worker[0] != pid)
    stall(watch, other, connection)
    os.kill(other, signal.SIGSTOP)
    watch.wait_for("stall", lambda record: record["duration_ms"] >= 2000, pid=other)
    assert pid in server.children()


@pytest.mark.timing
def test_idle_and_slow_workers_are_never_signalled(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, "--kill-after", "1s")
    pid, connection = connect_to_each(lab, server.port).popitem()
    for _ in range(5):
        connection.sendall(b"sleep 250\n")
        assert workers.answerer(connection) == pid
    watch.stop()
    assert len(watch.stalls(cause="sleep")) == 5
    assert not any("kill" in record for record in watch.records("stall"))
    assert len(server.children()) == 3


@pytest.mark.timing
def test_a_new_process_with_a_reused_pid_is_never_signalled(lab):
    namespace = containers.PidNamespace(lab)
    ignoring_term = ["sh", "-c", 'trap "" TERM; exec "$0"', SERVERS / "epoll_loop"]
    old = namespace.serve(*ignoring_term, pid=500)
    clock = namespace.serve(SERVERS / "epoll_loop", pid=600)
    watch = namespace.watch("-p", "500,600", "--kill-after", "1s")
    watch.wait_for("loop", pid=500)
    old.connect().send("deadlock")
    watch.wait_until(lambda: "sent SIGTERM" in watch.stderr, "SIGTERM")
    watch.signal(signal.SIGSTOP)
    watch.wait_for_state("T")
    old.close()
    new = namespace.serve(SERVERS / "epoll_loop", pid=500)
    watch.signal(signal.SIGCONT)
    # The other's end shows that both the limit and the old one's grace period have passed.
    new.connect().send("deadlock")
    clock.connect().send("deadlock")
    assert clock.wait() == -signal.SIGTERM
    watch.wait()
    assert new.running


@pytest.mark.timing
def test_a_stopped_process_is_spared_and_that_time_does_not_count(lab):
    server = lab.serve("epoll_loop")
    watch = hang(lab, server, limit_s=1.9)
    watch.wait_for("stall", lambda record: record["duration_ms"] >= 1000)
    server.signal(signal.SIGSTOP)
    assert verdict(watch) == {"skipped": "the process is stopped"}
    server.signal(signal.SIGCONT)
    assert server.wait() == -signal.SIGTERM
    record = watch.wait_for("stall", kill={"signal": "SIGTERM"})
    assert record["duration_ms"] >= 1900 + 500


def test_a_traced_process_is_spared(lab):
    server = lab.serve("epoll_loop")
    watch = hang(lab, server)
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, server.pid, None, None) == 0
    assert_spared(watch, server, "the process is traced")


@pytest.mark.parametrize("controller, file, frozen, thawed", [
    ("", "cgroup.freeze", "1", "0"), ("freezer", "freezer.state", "FROZEN", "THAWED")])
def test_a_process_is_spared_while_a_cgroup_above_it_is_frozen(lab, controller, file, frozen,
                                                               thawed):
    inner = containers.cgroup(lab, "inner", controller)
    server = lab.serve(*containers.in_cgroup(inner), SERVERS / "epoll_loop")
    watch = hang(lab, server)
    lab.callback((inner.parent / file).write_text, thawed)
    (inner.parent / file).write_text(frozen)
    assert_spared(watch, server, "the process is frozen")


def test_a_throttled_process_is_spared_although_it_runs_most_of_the_time(lab):
    server = lab.serve("epoll_loop")
    isolation.limit_cpu(lab, server, quota_ms=70, period_ms=100)
    watch = hang(lab, server, "compute 100000")
    # On a busy machine it may not get as far as its quota.
    assert verdict(watch)["skipped"] in ("the process is throttled",
                                         "the process is starved of CPU")
    watch.stop()
    assert server.running


def test_a_process_starved_of_cpu_is_spared(lab):
    cpu = {min(os.sched_getaffinity(0))}
    server = lab.serve("epoll_loop")
    hog = lab.spawn("sh", "-c", "while :; do :; done")
    server.set_nice(19)
    for process in server, hog:
        os.sched_setaffinity(process.pid, cpu)
    assert_spared(hang(lab, server, "compute 100000"), server, "the process is starved of CPU")


def test_pid_1_of_a_container_is_spared(lab):
    server = lab.serve("unshare", "--pid", "--fork", SERVERS / "epoll_loop")
    assert_spared(hang(lab, server, limit_s=0.2), server, "the process is PID 1")


@pytest.mark.parametrize("selected_by", ["its parent", "-p", "--comm"])
def test_a_loop_with_one_client_is_ended_only_if_it_was_named(lab, selected_by):
    name = f"backend-{os.getpid()}"
    parent = lab.serve("sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", BACKEND, name)
    backend, = parent.children()
    target = {"its parent": [parent], "-p": ["-p", backend], "--comm": ["--comm", name]}
    watch = lab.watch(*target[selected_by], *KILL)
    watch.wait_for("loop", pid=backend)
    os.kill(backend, signal.SIGUSR1)
    if selected_by == "its parent":
        assert_spared(watch, parent, "the loop serves one client")
    else:
        assert parent.wait() == 128 + signal.SIGTERM


def test_a_loop_that_the_program_has_left_is_never_signalled(lab):
    script = lab.serve(sys.executable, "-c", """
import asyncio, signal
loop = asyncio.new_event_loop()
left = loop.create_future()
server = loop.run_until_complete(asyncio.start_server(lambda *_: left.set_result(0), "127.0.0.1"))
print("listening on", server.sockets[0].getsockname()[1], flush=True)
loop.run_until_complete(left)
print("left", flush=True)
signal.pause()""")
    clock = lab.serve("epoll_loop")
    watch = lab.watch(script, clock, *KILL)
    watch.wait_for("loop", pid=script.pid)
    script.connect()
    script.wait_for_output("left")
    clock.connect().send("deadlock")
    assert clock.wait() == -signal.SIGTERM
    watch.stop()
    assert script.running
