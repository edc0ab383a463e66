"""Starts servers and loopwatch for system tests and benchmarks. See docs/testing.md."""

from .lab import Lab
from .paths import AGENT, BUILD, LOOPWATCH, ROOT, SERVERS
from .process import SLOWDOWN, TIMEOUT_S, Process, wait_until
from .server import Client, Server, free_port
from .watch import Record, Watch, functions

__all__ = [
    "AGENT", "BUILD", "LOOPWATCH", "ROOT", "SERVERS", "SLOWDOWN", "TIMEOUT_S",
    "Client", "Lab", "Process", "Record", "Server", "Watch",
    "free_port", "functions", "wait_until",
]
