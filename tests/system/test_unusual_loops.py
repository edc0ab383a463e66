"""Loops that are easy to take for stalled ones, or whose stalls are easy to miss."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.timing

PROGRAM = Path(__file__).parents[1] / "servers" / "python" / "unusual_loops.py"


def watch_through(lab, name):
    program = lab.spawn(sys.executable, PROGRAM, name, stdin=subprocess.PIPE)
    program.set_nice(-15)
    program.wait_for_output("ready")
    watch = lab.watch(program, "-t", "50ms")
    program.popen.stdin.close()
    assert program.wait() == 0, program.stderr
    assert watch.wait() == 0
    return watch


@pytest.mark.parametrize("name", ["shut_down_server", "closed_listener", "polling_worker",
                                  "unix_writer", "udp_backlog"])
def test_is_silent(lab, name):
    watch = watch_through(lab, name)
    assert watch.stalls() == []
    assert watch.wait_for("summary")["total"]["iterations"] > 0


@pytest.mark.parametrize("name, loops", [("two_listeners", 1), ("instance_per_thread", 5),
                                         ("closing_connections", 1)])
def test_every_stall_is_found_in_its_own_loop(lab, name, loops):
    watch = watch_through(lab, name)
    stalls = watch.stalls()
    assert [stall["cause"] for stall in stalls] == ["sleep"] * 5
    assert all(stall["duration_ms"] > 50 for stall in stalls)
    assert len(watch.records("loop")) == loops


@pytest.mark.parametrize("name", ["unix_spin", "spin_among_many_files"])
def test_spin_on_a_unix_socket_is_found(lab, name):
    [stall] = watch_through(lab, name).stalls(cause="spin")
    assert stall["resource"].startswith("unix ")
