"""loopwatch when it is killed, blocked or short of CPU."""

import ctypes
import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from harness import LOOPWATCH, SERVERS, shedding, wait_until, workers
from harness.hooks import describe_descriptors
from harness.isolation import in_mounts_of, slow_mount
from harness.spans import Span, provoke, scaled


def bpf_objects_of(pid):
    """Pairs such as ("prog", 12)."""
    text = describe_descriptors(pid)
    return {(kind, int(number))
            for kind, number in re.findall(r"^(prog|map|link)_id:\s+(\d+)", text, re.MULTILINE)}


def is_in_kernel(kind, number):
    fd = getattr(ctypes.CDLL("libbpf.so.1"), f"bpf_{kind}_get_fd_by_id")(number)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def test_sigkill_leaves_nothing_in_the_kernel_and_the_server_unharmed(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = lab.watch(server, "--steer")
    objects = bpf_objects_of(watch.pid)

    client.send("hang")
    server.wait_for_output("hanging")
    watch.wait_for("stall", lambda stall: stall["duration_ms"] >= 1000)
    objects |= bpf_objects_of(watch.pid)
    assert {pair[0] for pair in objects if is_in_kernel(*pair)} == {"prog", "map", "link"}
    watch.close()
    wait_until(lambda: not any(is_in_kernel(*pair) for pair in objects), "the probes to go")
    server.signal(signal.SIGCONT)
    assert client.receive() and client.request("ping")


def test_watching_interrupts_no_system_call(lab):
    server = lab.serve("poll_loop")
    client = server.connect()
    watch = lab.watch(server, "-t", "1ms")
    assert provoke(client, watch, "sleep 200")["duration_ms"] >= 200
    assert provoke(client, watch, "epoll 200")["duration_ms"] >= 200


def test_blocked_output_delays_no_flagging_and_loses_no_stall(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    watch = lab.spawn(LOOPWATCH, "-p", server.pid, "--json", stdout=write_end)
    os.close(write_end)
    output = lab.enter_context(open(read_end, "rb"))
    assert json.loads(output.readline())["type"] == "start"
    spans = [Span.parse(client.request(f"sleep {ms}")) for ms in [25] * 29 + [500]]
    server.wait_for_state("S")

    watch.signal(signal.SIGINT)
    *records, summary = map(json.loads, output)
    ended = [record for record in records if record.get("state") == "ended"]
    found = [next(stall for stall in ended if Span.of(stall).holds_middle_of(span))
             for span in spans]
    assert found[-1]["start_ns"] < found[-1]["flagged_ns"] < spans[-1].end_ns
    assert not any(summary["lost"].values())


def watch_with_a_hung_disk(lab, server, loops, *args):
    """Returns once that many loops are recorded, and the disk has stopped answering."""
    filesystem, mount = slow_mount(lab)
    watch = lab.watch(server, "-o", mount / "stalls.zst", *args, prefix=in_mounts_of(filesystem))
    lab.callback(filesystem.close)
    watch.wait_until(lambda: len(watch.records("loop")) == loops, "the loops")
    # The kernel asks at the first close() whether closing needs the disk, and would wait for that.
    lab.run(*in_mounts_of(filesystem), "cat", mount / "stalls.zst", stdout=subprocess.DEVNULL)
    filesystem.signal(signal.SIGSTOP)
    filesystem.wait_for_state("T")
    return watch


def wait_for_the_disk_to_be_given_up(watch):
    watch.wait_until(lambda: "disk is not responding" in watch.stderr, "the warning")


def test_a_hung_disk_stops_neither_flagging_nor_shedding_nor_ctrl_c(lab):
    server = shedding.serve(lab, "shed_epoll", LOOPWATCH_WATCHDOG="")
    slow, other = shedding.clients(server, 2)
    watch = watch_with_a_hung_disk(lab, server, 1)
    shedding.ask(slow, "/sleep/100")
    wait_for_the_disk_to_be_given_up(watch)

    before_ns = time.monotonic_ns()
    shedding.stall(lab, server, slow)
    assert shedding.ask(other).tid != server.pid
    watch.wait_for("stall", lambda stall: stall["flagged_ns"] > before_ns, state="open")
    watch.stop(status=1)
    assert "its end was not written" in watch.stderr


def test_a_hung_disk_does_not_stop_steering(lab):
    server = workers.serve(lab)
    connections = workers.connect_to_each(lab, server.port)
    # Long enough that no healthy sibling is flagged for waiting on a busy CPU.
    watch = watch_with_a_hung_disk(lab, server, len(connections), "--steer",
                                   "-t", f"{scaled(150)}ms")
    first, second, *healthy = connections
    workers.stall(watch, first, connections[first])
    wait_for_the_disk_to_be_given_up(watch)

    workers.stall(watch, second, connections[second])
    assert workers.answerers(workers.ask(lab, server.port)) == set(healthy)


def test_binary_on_a_hung_mount_delays_neither_flagging_nor_ctrl_c(lab):
    shutil.copy(SERVERS / "epoll_loop", lab.dir)
    filesystem, mount = slow_mount(lab)
    server = lab.serve(mount / "epoll_loop", prefix=in_mounts_of(filesystem))
    client = server.connect()
    client.request("sleep 1")
    filesystem.signal(signal.SIGSTOP)
    watch = lab.watch(server)
    lab.callback(filesystem.close)

    span = Span.parse(client.request("sleep 500"))
    server.wait_for_state("S")
    watch.stop()
    [stall] = [stall for stall in watch.stalls() if Span.of(stall).holds_middle_of(span)]
    assert stall["start_ns"] < stall["flagged_ns"] < span.end_ns


@pytest.mark.timing
def test_stall_is_flagged_while_it_lasts_with_every_core_busy(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = lab.watch(server)
    for core in sorted(os.sched_getaffinity(0)) * 4:
        lab.spawn("taskset", "-c", core, "sh", "-c", "while :; do :; done")
    stall = provoke(client, watch, "sleep 300")
    assert stall["start_ns"] < stall["flagged_ns"] < Span.of(stall).end_ns
    assert stall["culprit"]["function"] == "sleep_once"
