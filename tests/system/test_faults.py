"""loopwatch when it is killed, blocked or short of CPU."""

import ctypes
import fcntl
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import LOOPWATCH, SERVERS, wait_until
from harness.isolation import in_mounts_of, slow_mount
from harness.spans import Span, provoke


def bpf_objects_of(pid):
    """Pairs such as ("prog", 12)."""
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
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
    assert {kind for kind, _ in objects} == {"prog", "map", "link"}
    assert all(is_in_kernel(*pair) for pair in objects)

    client.send("hang")
    server.wait_for_output("hanging")
    watch.wait_for("stall")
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


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_signal_ends_the_watch_with_a_summary(lab, number):
    watch = lab.watch(lab.serve("epoll_loop"))
    watch.signal(number)
    assert watch.wait() == 0
    assert watch.records()[-1]["type"] == "summary"


@pytest.fixture
def unread_watch(lab):
    """A watch that has seen 30 stalls, with nobody reading its standard output."""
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
    return watch, output, spans


def test_blocked_output_delays_no_flagging_and_loses_no_stall(unread_watch):
    watch, output, spans = unread_watch
    watch.signal(signal.SIGINT)
    *records, summary = map(json.loads, output)
    ended = [record for record in records if record.get("state") == "ended"]
    found = [next(stall for stall in ended if Span.of(stall).holds_middle_of(span))
             for span in spans]
    assert found[-1]["start_ns"] < found[-1]["flagged_ns"] < spans[-1].end_ns
    assert not any(summary["lost"].values())


def test_ctrl_c_works_while_the_output_is_blocked(unread_watch):
    watch, _, _ = unread_watch
    watch.signal(signal.SIGINT)
    assert watch.wait() in (0, 1)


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
