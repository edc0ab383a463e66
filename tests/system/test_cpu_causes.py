"""A loop that computes, spins, or is kept off the CPU."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import ROOT, SERVERS, functions
from harness.isolation import ON_ONE_CORE, limit_cpu
from harness.spans import NS_PER_MS, Span, provoke, scaled, stall_during


def test_hashing_in_a_completion_is_named_by_function_file_and_line(lab):
    server = lab.serve("io_uring_loop")
    stall = provoke(server.connect(), lab.watch(server), f"compute {scaled(200)}")
    culprit = stall["culprit"]
    assert (stall["cause"], culprit["function"]) == ("cpu", "compute_hash")
    assert culprit["file"].endswith("tests/servers/common/actions.c")
    source = (ROOT / "tests/servers/common/actions.c").read_text().splitlines()
    assert "COMPUTE_MS(length_ms)" in source[culprit["line"] - 1]


def test_thousands_of_short_callbacks_add_up_in_their_function(lab):
    server = lab.serve("epoll_loop")
    stall = provoke(server.connect(), lab.watch(server), f"callbacks {scaled(5000)}")
    assert (stall["cause"], stall["culprit"]["function"]) == ("cpu", "short_callback")
    sampled_ms = sum(entry["ms"] for entry in stall["profile"])
    assert sampled_ms + stall["unsampled_ms"] == pytest.approx(stall["duration_ms"], abs=1)


@pytest.mark.timing
def test_fork_of_a_large_process_is_kernel_time(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    client.request("grow 2048")
    stall = provoke(client, lab.watch(server, "-t", "5ms"), "fork")
    assert (stall["cause"], stall["detail"]) == ("kernel", "fork")
    assert stall["culprit"]["function"] == "fork_child"
    assert "copy_page_range" in [frame["function"] for frame in stall["stack"]
                                 if frame["lang"] == "kernel"]


def test_cpu_quota_is_throttled_and_blames_the_cgroup_not_the_code(lab, watch_any_load):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = watch_any_load(server)
    cgroup = limit_cpu(lab, server, quota_ms=10, period_ms=100)
    stall = provoke(client, watch, "work 30")
    assert (stall["cause"], stall["culprit"]) == ("throttled", None)
    assert cgroup.name in stall["resource"]
    assert stall["time_ms"]["throttled"] > stall["time_ms"]["running"]


@pytest.mark.timing
def test_starved_loop_is_runqueue_from_its_wake_up_and_blames_a_hog(lab, watch_any_load):
    hogs = "for hog in 1 2 3 4; do while :; do :; done & done"
    server = lab.serve(*ON_ONE_CORE, "sh", "-c", f"{hogs}; exec {SERVERS}/epoll_loop")
    for hog in server.children():
        os.setpriority(os.PRIO_PROCESS, hog, 0)
    client = server.connect()
    watch = watch_any_load(server)
    os.setpriority(os.PRIO_PROCESS, server.pid, 19)

    def request_that_starts_late():
        server.wait_for_state("S")
        client.send("work 2")
        woken_ns = time.monotonic_ns()
        waited = Span(woken_ns, Span.parse(client.receive()).start_ns)
        return waited if waited.ms > 25 else None

    waited = server.wait_until(request_that_starts_late, "a late start")
    stall = watch.wait_for("stall", lambda stall: Span.of(stall).holds_middle_of(waited),
                           state="ended")
    assert stall["start_ns"] <= waited.start_ns + NS_PER_MS
    assert (stall["cause"], stall["culprit"]) == ("runqueue", None)
    assert stall["blocker"]["pid"] in server.children()


def test_sigstop_in_a_callback_is_stopped_and_blames_no_code(lab, watch_any_load):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = watch_any_load(server)
    sent = time.monotonic()
    client.send("hang")
    server.wait_for_output("hanging")
    server.signal(signal.SIGSTOP)
    server.wait_for_state("T")
    time.sleep(0.3 + 2 * (time.monotonic() - sent))
    server.signal(signal.SIGCONT)
    stall = stall_during(watch, Span.parse(client.receive()))
    assert (stall["cause"], stall["culprit"]) == ("stopped", None)


@pytest.mark.parametrize("mistake", ["writable", "emfile"])
def test_descriptor_that_stays_ready_is_a_spin(lab, mistake):
    server = lab.serve("spinner", mistake)
    watch = lab.watch(server)
    client_port = server.connect().socket.getsockname()[1]
    stall = watch.wait_for("stall", cause="spin")
    assert f":{client_port if mistake == 'writable' else server.port}" in stall["resource"]


@pytest.mark.timing
@pytest.mark.parametrize("mistake", ["writable", "emfile"])
def test_spin_is_one_stall_for_as_long_as_it_lasts(lab, mistake):
    server = lab.serve("spinner", mistake)
    watch = lab.watch(server)
    server.connect()
    stall = watch.wait_for("stall", lambda stall: stall["duration_ms"] >= 1000, cause="spin")
    watch.stop()
    assert [last["id"] for last in watch.stalls()] == [stall["id"]]


@pytest.mark.timing
def test_tokio_stalls_from_when_another_client_waits_and_on_the_busy_worker(lab):
    server = lab.serve("tokio_loop")
    slow, other = server.connect(), server.connect()
    watch = lab.watch(server)

    def other_client_held_up():
        """Now and then a parked worker does take over the polling, and nobody is held up."""
        other.request("ping")
        time.sleep(0.05)
        slow.send("compute 300")
        time.sleep(0.05)
        sent_ns = time.monotonic_ns()
        other.request("ping")
        held = Span(sent_ns, time.monotonic_ns())
        worker = int(slow.receive())
        return (held, worker) if held.ms > 150 else None

    held, worker = server.wait_until(other_client_held_up, "a client to be held up")
    stall = watch.wait_for("stall", lambda stall: Span.of(stall).holds_middle_of(held),
                           state="ended")
    assert (stall["cause"], stall["tid"]) == ("cpu", worker)
    assert Path(f"/proc/{server.pid}/task/{worker}/comm").read_text().strip() == stall["comm"]
    assert any("tokio_loop::compute_hash" in name for name in functions(stall))
    assert held.start_ns - NS_PER_MS <= stall["start_ns"] <= held.start_ns + 30 * NS_PER_MS
    assert len(watch.stop()["loops"]) == 1
