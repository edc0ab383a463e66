"""A target whose memory waits for a hung mount, so that reading it would hang too."""

import shutil
from pathlib import Path

import pytest

from harness import AGENT, SERVERS
from harness.isolation import in_mounts_of, slow_mount
from harness.spans import provoke, scaled

# Longer than the kernel keeps, so that --comm has to read the command line.
NAME = "server_with_a_long_name"
HOUR_MS = 3_600_000


@pytest.fixture
def filesystem(lab):
    (lab.dir / "table.bin").write_text("contents")
    return slow_mount(lab, read_ms=HOUR_MS)


def serve(lab, filesystem, name="epoll_loop", **options):
    shutil.copy(SERVERS / name, lab.dir / NAME)
    server = lab.serve(lab.dir / NAME, prefix=in_mounts_of(filesystem[0]), **options)
    lab.callback(filesystem[0].close)
    return server


def jam(server, filesystem):
    server.connect().send(f"jam {filesystem[1]}/table.bin")
    threads = Path(f"/proc/{server.pid}/task")
    server.wait_until(
        lambda: sum(") D " in path.read_text() for path in threads.glob("*/stat")) > 1,
        "both the lock's holder and a writer to wait")


def assert_still_watched(server, watch):
    stall = provoke(server.connect(), watch, f"sleep {scaled(200)}")
    assert stall["culprit"]["function"] == "sleep_once"
    watch.stop()


@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": str(AGENT)}], ids=["plain", "agent"])
@pytest.mark.parametrize("name", ["epoll_loop", "poll_loop"])
def test_its_stall_is_reported_and_so_are_others(lab, filesystem, name, env):
    stuck, other = serve(lab, filesystem, name, env=env), lab.serve("epoll_loop")
    watch = lab.watch(stuck, other)
    jam(stuck, filesystem)
    stall = watch.wait_for("stall", lambda stall: stall["duration_ms"] >= 1000, pid=stuck.pid)
    assert stall["state"] == "open"
    assert_still_watched(other, watch)


def test_attaching_to_it_finds_its_stall_and_keeps_watching_others(lab, filesystem):
    stuck, other = serve(lab, filesystem), lab.serve("epoll_loop")
    jam(stuck, filesystem)
    stuck.connect()
    watch = lab.watch(stuck, other)
    assert watch.wait_for("stall", pid=stuck.pid)["before_attach"]
    assert_still_watched(other, watch)


def test_looking_for_its_name_keeps_watching_others(lab, filesystem):
    stuck, other = serve(lab, filesystem), lab.serve("epoll_loop")
    jam(stuck, filesystem)
    assert_still_watched(other, lab.watch(other, "--comm", NAME))


def test_argument_that_is_still_on_the_mount_is_not_read(lab, filesystem):
    stuck, other = serve(lab, filesystem), lab.serve("epoll_loop")
    watch = lab.watch(stuck, other)
    stuck.connect().send(f"open-mapped {filesystem[1]}/table.bin")
    stall = watch.wait_for("stall", lambda stall: stall["culprit"], pid=stuck.pid)
    assert stall["culprit"]["function"] == "open_path_in_mapped_file"
    assert_still_watched(other, watch)
