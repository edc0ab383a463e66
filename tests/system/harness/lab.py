"""The processes and files of one test or benchmark round."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Any, Sequence, TypeVar

from .paths import LOOPWATCH, SERVERS
from .process import Process
from .server import Server
from .watch import Watch

P = TypeVar("P", bound=Process)

# Servers get the CPU ahead of whatever else the machine does, so that few stalls are `runqueue`.
SERVER_NICE = -15
TRANSCRIPT_CHARS = 20_000


class Lab(contextlib.ExitStack):
    """Leaving its `with` block ends, last first, all that it started, and removes `dir`."""

    def __init__(self) -> None:
        super().__init__()
        self.dir = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="loopwatch-")))
        self.dir.chmod(0o755)
        self._processes: list[Process] = []

    def __exit__(self, *exception: Any) -> None:  # type: ignore[override]
        """Unlike its base class's, this one is known not to swallow an exception."""
        super().__exit__(*exception)

    def start(self, kind: type[P], argv: Sequence[object], **options: Any) -> P:
        process = kind(argv, self.dir / f"process-{len(self._processes)}", **options)
        self._processes.append(process)
        self.callback(process.close)
        return process

    def spawn(self, *argv: object, **options: Any) -> Process:
        return self.start(Process, argv, **options)

    def run(self, *argv: object, status: int = 0, **options: Any) -> Process:
        """Runs a command to its end, and checks its exit status."""
        process = self.spawn(*argv, **options)
        assert process.wait() == status, process.stderr
        return process

    def serve(self, program: object, *args: object, port: int = 0, prefix: Sequence[object] = (),
              **options: Any) -> Server:
        """Starts one of tests/servers/ by its name, or any command, and waits until it listens."""
        built = SERVERS / str(program)
        server = self.start(Server, [*prefix, built if built.is_file() else program, *args],
                            **options)
        if os.geteuid() == 0:
            server.set_nice(SERVER_NICE)
        server.wait_until_listening(port)
        return server

    def watch(self, *args: object, prefix: Sequence[object] = (), **options: Any) -> Watch:
        """Starts `loopwatch ARGS --json` and waits for `start`. A Process stands for `-p PID`."""
        words = [word for arg in args
                 for word in (("-p", arg.pid) if isinstance(arg, Process) else (arg,))]
        watch = self.start(Watch, [*prefix, LOOPWATCH, *words, "--json"], **options)
        watch.wait_for("start")
        return watch

    def transcript(self) -> str:
        """What each process printed last."""
        text = "\n".join(f"$ {' '.join(process.argv)}\n{process.stdout[-TRANSCRIPT_CHARS:]}"
                         f"{process.stderr[-TRANSCRIPT_CHARS:]}" for process in self._processes)
        return text.encode(errors="backslashreplace").decode()
