"""Namespaces, cgroups and slow file systems that last as long as a lab."""

import contextlib
import ctypes
import os
from pathlib import Path
from typing import Iterator

from .lab import SERVER_NICE, Lab
from .paths import SERVERS
from .process import Process, wait_until

CGROUPS = Path("/sys/fs/cgroup")
# Prefixes for a command.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
ON_ONE_CORE = ["taskset", "-c", max(os.sched_getaffinity(0))]


def _setns(fd: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(fd, 0) != 0:
        raise OSError(ctypes.get_errno(), "setns")


@contextlib.contextmanager
def entered(pid: int, kind: str) -> Iterator[None]:
    """Sockets ("net") or processes ("pid") made within the block are in that namespace of `pid`."""
    with open(f"/proc/self/ns/{kind}") as own, open(f"/proc/{pid}/ns/{kind}") as other:
        _setns(other.fileno())
        try:
            yield
        finally:
            _setns(own.fileno())


def in_mounts_of(process: Process) -> list[object]:
    """A prefix for a command."""
    return ["nsenter", "--mount", "--target", process.pid]


def slow_mount(lab: Lab, open_ms: int = 0, read_ms: int = 0) -> tuple[Process, Path]:
    """Shows the files of `lab.dir` at a second path, to commands run in_mounts_of() the process."""
    mount = lab.dir / "slow"
    mount.mkdir()
    daemon = lab.spawn("unshare", "--mount", SERVERS / "slow_fs", lab.dir, mount, open_ms, read_ms)
    daemon.set_nice(SERVER_NICE)
    daemon.wait_for_output("mounted")
    return daemon, mount


def limit_cpu(lab: Lab, process: Process, quota_ms: int, period_ms: int) -> Path:
    """Moves a process to a new cgroup with that quota, and returns the cgroup's directory.

    Its weight is high, so that on a busy machine it is still the quota that holds the process up.
    """
    version_1 = (CGROUPS / "cpu" / "cpu.cfs_quota_us").exists()
    cgroup = (CGROUPS / "cpu" if version_1 else CGROUPS) / lab.dir.name
    cgroup.mkdir()
    lab.callback(remove_cgroup, cgroup)
    lab.callback(process.close)
    if version_1:
        (cgroup / "cpu.cfs_period_us").write_text(f"{period_ms}000")
        (cgroup / "cpu.cfs_quota_us").write_text(f"{quota_ms}000")
        (cgroup / "cpu.shares").write_text("100000")
    else:
        (CGROUPS / "cgroup.subtree_control").write_text("+cpu")
        (cgroup / "cpu.max").write_text(f"{quota_ms}000 {period_ms}000")
        (cgroup / "cpu.weight").write_text("10000")
    (cgroup / "cgroup.procs").write_text(str(process.pid))
    return cgroup


def remove_cgroup(cgroup: Path) -> None:
    wait_until(lambda: not (cgroup / "cgroup.procs").read_text(), "an empty cgroup")
    cgroup.rmdir()
