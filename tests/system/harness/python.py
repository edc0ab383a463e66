"""The interpreter under test, and the servers in tests/servers/python/."""

import json
import os
import subprocess
from typing import Any

from .lab import Lab
from .paths import ROOT
from .server import Client, Server
from .spans import Span, stall_amid
from .watch import Record, Watch

PYTHON = os.environ.get("LOOPWATCH_TEST_PYTHON", "/usr/bin/python3")
SCRIPTS = ROOT / "tests" / "servers" / "python"


def evaluate(expression: str) -> str:
    """What the interpreter under test prints for an expression, which may use sys and sysconfig."""
    source = f"import sys, sysconfig; print({expression})"
    return subprocess.check_output([PYTHON, "-c", source], text=True).strip()


def serve(lab: Lab, script: str, *args: object, python: object = PYTHON, **options: Any) -> Server:
    return lab.serve(python, "-B", SCRIPTS / script, *args, **options)


def stall_at(watch: Watch, reply: str) -> Record:
    """The stall in the middle of the span that a reply starts with."""
    return stall_amid(watch, Span.parse(reply))


def result_of(reply: str) -> Any:
    return json.loads(reply.split(maxsplit=2)[2])


class Session:
    """A server of the requests in stalls.py, being watched, and a connection to it."""

    def __init__(self, lab: Lab, server: Server, *watch_args: object) -> None:
        self.server = server
        self.watch = lab.watch(server, *watch_args)
        self.client: Client = server.connect()
        self.call("compute 0")
        self.watch.wait_for("loop")

    def call(self, request: str) -> Any:
        return result_of(self.client.request(request))

    def stall(self, request: str) -> Record:
        """The stall that a request causes. Its `result` is what the server's action returned."""
        reply = self.client.request(request)
        return {**stall_at(self.watch, reply), "result": result_of(reply)}


def python_frames(record: Record) -> list[Record]:
    return [frame for frame in record["stack"] if frame["lang"] == "python"]


def place(frame: Record) -> tuple[str, str, int]:
    return frame["function"], frame["file"], frame["line"]


def marked(function: str, script: str, comment: str) -> tuple[str, str, int]:
    """The place() of the line in a server that ends with this comment."""
    lines = (SCRIPTS / script).read_text().splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if text.endswith(f"# {comment}")]
    return function, str(SCRIPTS / script), line
