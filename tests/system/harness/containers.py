"""The parts of a container, made by hand: a PID namespace, a network and a cgroup."""

from pathlib import Path
from typing import Any

import pytest

from .isolation import entered, in_mounts_of, remove_cgroup
from .lab import Lab
from .server import Server
from .watch import Watch


class PidNamespace:
    """With a /proc of its own. What is started in it is still a child of the test."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        holder = lab.spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                           "echo ready; exec sleep infinity")
        holder.wait_for_output("ready")
        self.init = holder.children()[0]
        self.mounts = in_mounts_of(holder)

    def serve(self, *argv: object, pid: int = 0) -> Server:
        """`pid` is the one that it gets inside, provided that nothing else is started meanwhile."""
        with entered(self.init, "pid"):
            if pid:
                self.lab.run("sh", "-c", f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid")
            server = self.lab.serve(*self.mounts, *argv)
        assert not pid or inner_pid(server.pid) == pid
        return server

    def watch(self, *args: object, **options: Any) -> Watch:
        with entered(self.init, "pid"):
            return self.lab.watch(*args, prefix=self.mounts, **options)


def inner_pid(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("NSpid:")[1].split("\n")[0].split()[-1])


def network(lab: Lab) -> int:
    """The PID of a process in a new network namespace that has only loopback."""
    holder = lab.spawn("unshare", "--net", "sh", "-c",
                       "ip link set lo up && echo ready && exec sleep infinity")
    holder.wait_for_output("ready")
    return holder.pid


def hierarchy(controller: str = "") -> Path:
    """Where that version 1 controller is mounted, or version 2. Skips the test if it is not."""
    for line in Path("/proc/mounts").read_text().splitlines():
        _, directory, kind, options, *_ = line.split()
        if kind == "cgroup" and controller in options.split(",") or (
                kind == "cgroup2" and not controller):
            return Path(directory)
    pytest.skip(f"no cgroup hierarchy {controller or 'of version 2'} is mounted")


def cgroup(lab: Lab, path: str = "", controller: str = "") -> Path:
    """Makes `path` below a cgroup that is the lab's own. Call it before starting its members."""
    directory = hierarchy(controller)
    for name in Path(lab.dir.name, path).parts:
        directory /= name
        if not directory.exists():
            directory.mkdir()
            lab.callback(remove_cgroup, directory)
    return directory


def in_cgroup(directory: Path) -> list[object]:
    """A prefix for a command."""
    return ["sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', directory]
