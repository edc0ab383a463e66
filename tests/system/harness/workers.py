"""Servers that run several workers on one port, and which worker a connection reaches."""

import socket
import sys
from typing import Any, Sequence

from .lab import Lab
from .paths import ROOT
from .process import TIMEOUT_S
from .server import HOST, Server, free_port
from .watch import Record, Watch


def serve(lab: Lab, *args: object, ports: Sequence[int] = (),
          prefix: Sequence[object] = ()) -> Server:
    """Starts tests/servers/workers.py."""
    return lab.serve(*prefix, sys.executable, ROOT / "tests" / "servers" / "workers.py", *args,
                     "--ports", *(ports or [free_port()]))


def watch_all(lab: Lab, server: Server, *args: object, **options: Any) -> Watch:
    """Returns once the loop of every worker has been found."""
    watch = lab.watch(server, *args, **options)
    for pid in server.children():
        watch.wait_for("loop", pid=pid)
    return watch


def answerer(connection: socket.socket) -> int:
    """Waits for the reply to a request."""
    return int(connection.recv(64))


def ask(lab: Lab, port: int, host: str = HOST, count: int = 60) -> list[socket.socket]:
    """Opens connections and asks `who` on each, without waiting for a reply."""
    connections = [lab.enter_context(socket.create_connection((host, port), TIMEOUT_S))
                   for _ in range(count)]
    for connection in connections:
        connection.sendall(b"who\n")
    return connections


def answerers(connections: Sequence[socket.socket]) -> set[int]:
    return {answerer(connection) for connection in connections}


def connect_to_each(lab: Lab, port: int, host: str = HOST) -> dict[int, socket.socket]:
    """A connection to each worker, by its PID."""
    return {answerer(connection): connection for connection in ask(lab, port, host)}


def stall(watch: Watch, pid: int, connection: socket.socket, request: str = "hold") -> Record:
    """Returns once the stall has been flagged."""
    earlier = {record["id"] for record in watch.records("stall")}
    connection.sendall(f"{request}\n".encode())
    return watch.wait_for("stall", lambda record: record["id"] not in earlier, pid=pid,
                          state="open")
