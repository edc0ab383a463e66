"""The ways in which watching ends, and the exit status of each."""

import fcntl
import os
import signal
import subprocess

import pytest

from harness import LOOPWATCH, wait_until
from harness.spans import provoke


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_with_the_summary(lab, number):
    watch = lab.watch(lab.serve("epoll_loop"), prefix=["env", "--default-signal=HUP"])
    watch.signal(number)
    assert watch.wait() == 0
    assert watch.records()[-1]["type"] == "summary"


def test_ctrl_c_works_where_it_was_ignored_and_blocked(lab):
    prefix = ["env", "--ignore-signal=INT", "--block-signal=INT"]
    assert lab.watch(lab.serve("epoll_loop"), prefix=prefix).stop()["loops"]


def test_duration_ends_it(lab):
    watch = lab.watch(lab.serve("epoll_loop"), "-d", "200ms")
    assert watch.wait() == 0
    assert watch.records()[-1]["type"] == "summary"


def test_it_ends_when_the_last_pid_is_gone(lab):
    first, last = lab.serve("epoll_loop"), lab.serve("epoll_loop")
    watch = lab.watch("-p", f"{first.pid},{last.pid}")
    first.close()
    provoke(last.connect(), watch, "sleep 50")
    last.close()
    assert watch.wait() == 0


@pytest.mark.parametrize("action", ["exit", "exec"])
def test_a_target_that_leaves_in_a_stall_leaves_it_unfinished(lab, action):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server)
    server.connect().send(f"{action} 200")
    assert watch.wait_for("stall", state="unfinished")["pid"] == server.pid
    assert watch.stop()["loops"][0]["stalls"] >= 1


def test_it_ends_quietly_when_its_reader_leaves(lab):
    process = lab.spawn(LOOPWATCH, "-p", lab.serve("epoll_loop").pid, stdout=subprocess.PIPE)
    assert process.popen.stdout.readline().startswith(b"Watching")
    process.popen.stdout.close()
    assert process.wait() == 0
    assert process.stderr == ""


def spawn_with_full_pipes(lab, streams):
    """Returns once it is watching."""
    reader, writer = os.pipe()
    lab.callback(os.close, reader)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    recording = lab.dir / "recording"
    process = lab.spawn(LOOPWATCH, "-p", lab.serve("epoll_loop").pid, "-o", recording,
                        **dict.fromkeys(streams, writer))
    os.close(writer)
    process.wait_until(lambda: recording.exists() and recording.stat().st_size, "a first record")
    return process


def test_ctrl_c_works_with_the_output_blocked(lab):
    process = spawn_with_full_pipes(lab, ["stdout"])
    process.signal(signal.SIGINT)
    assert process.wait() == 0
    assert "output is blocked" in process.stderr


def test_another_ctrl_c_does_not_wait_for_anything(lab):
    process = spawn_with_full_pipes(lab, ["stdout", "stderr"])
    wait_until(lambda: process.signal(signal.SIGINT) or not process.running, "its end")
    assert process.wait() == -signal.SIGINT
