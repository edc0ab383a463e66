"""A child process whose output is kept in files, so that it never blocks on a reader."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence, TypeVar

T = TypeVar("T")

# How many times slower than a real one this machine is, as under emulation.
SLOWDOWN = float(os.environ.get("LOOPWATCH_TEST_SLOWDOWN", 1))
# Only a failing test waits this long.
TIMEOUT_S = 30 * SLOWDOWN


def wait_until(condition: Callable[[], Optional[T]], what: str, timeout_s: float = TIMEOUT_S) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}")
        time.sleep(0.005)
    return value


class Process:
    """Leads a session of its own, so that close() ends its children too.

    `env` adds to the environment. Other keywords go to subprocess.Popen.
    """

    def __init__(self, argv: Sequence[object], log: Path,
                 env: Optional[Mapping[str, object]] = None, **options: Any) -> None:
        self.argv = [str(word) for word in argv]
        self._stdout, self._stderr = log.with_suffix(".out"), log.with_suffix(".err")
        environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        with self._stdout.open("ab") as stdout, self._stderr.open("ab") as stderr:
            options = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, **options}
            self.popen = subprocess.Popen(self.argv, env=environment, start_new_session=True,
                                          **options)
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return self._stdout.read_bytes().decode(errors="surrogateescape")

    @property
    def stderr(self) -> str:
        return self._stderr.read_bytes().decode(errors="surrogateescape")

    @property
    def running(self) -> bool:
        """Leaves an ended process unreaped, so that its id stays ours."""
        return self.popen.returncode is None and not os.waitid(
            os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def wait_until(self, condition: Callable[[], Optional[T]], what: str,
                   timeout_s: float = TIMEOUT_S) -> T:
        """Like wait_until(), but fails at once if the process ends first."""
        def check() -> Optional[T]:
            was_running = self.running
            value = condition()
            assert value or was_running, f"{self.argv[0]} ended before {what}: {self.stderr}"
            return value

        return wait_until(check, what, timeout_s)

    def wait_for_output(self, text: str) -> None:
        self.wait_until(lambda: text in self.stdout, f"the output {text!r}")

    def wait_for_state(self, state: str) -> None:
        """Waits until the main thread is in a state of proc(5), such as "S" for asleep."""
        stat = Path(f"/proc/{self.pid}/stat")
        self.wait_until(lambda: stat.read_bytes().rpartition(b")")[2].split()[0].decode() == state,
                        f"state {state}")

    def children(self) -> list[int]:
        return [int(pid) for pid in
                Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]

    def set_nice(self, nice: int) -> None:
        """Sets the weight of the process against every other, in any session."""
        os.setpriority(os.PRIO_PGRP, self.pid, nice)
        with contextlib.suppress(FileNotFoundError):
            Path(f"/proc/{self.pid}/autogroup").write_text(str(nice))

    def signal(self, number: int) -> None:
        if self.running:
            os.kill(self.pid, number)

    def wait(self, timeout_s: float = TIMEOUT_S) -> int:
        """Waits for the end, ends any children left, and returns the exit status."""
        wait_until(lambda: not self.running, f"{self.argv[0]} to exit", timeout_s)
        self.close()
        return self.popen.wait()

    def close(self) -> None:
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait(TIMEOUT_S)
