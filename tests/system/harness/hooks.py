"""Which hooks a watch has, and the load that makes it drop the one on wake-ups."""

import sys
from contextlib import suppress
from pathlib import Path

from .lab import Lab
from .process import Process
from .watch import Watch

BUSY_LOOP = """
import select
instance = select.epoll()
while True:
    for timeout in [0] * 50 + [0.001]:
        instance.poll(timeout)
"""


def describe_descriptors(pid: int) -> str:
    """The kernel's word on each. They come and go while they are listed."""
    text = ""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            text += path.read_text()
    return text


def has_hook(watch: Watch, tracepoint: str) -> bool:
    return f"tp_name:\t{tracepoint}\n" in describe_descriptors(watch.pid)


def watch_with_busy_loop(lab: Lab, *args: object) -> tuple[Watch, Process]:
    """Returns once the hook is dropped. The busy loop's own records are left out."""
    busy = lab.spawn(sys.executable, "-c", BUSY_LOOP)
    watch = lab.watch(busy, *args)
    watch.hidden_pid = busy.pid
    watch.wait_until(lambda: not has_hook(watch, "sched_waking"), "it to drop the hook")
    return watch, busy
