"""Many loops in many processes, and work for them at a steady rate."""

import itertools
import re
import resource
import time
from typing import Callable, Mapping

from harness import Client, Lab, Server

LOOPS_PER_PROCESS = 5
TICK_S = 0.002


class Fleet:
    """Each loop has one client. `servers` are what to watch."""

    def __init__(self, lab: Lab, loops: int) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.servers = [lab.serve("epoll_threads", LOOPS_PER_PROCESS)
                        for _ in range(loops // LOOPS_PER_PROCESS)]
        self.clients = [Client(port) for server in self.servers for port in _ports(server)]
        self._unanswered: set[Client] = set()
        self._turns = itertools.cycle(self.clients)
        for client in self.clients:
            lab.callback(client.close)

    def send(self, request: str) -> None:
        """To the next loop in turn, without waiting for the reply."""
        client = next(self._turns)
        if client in self._unanswered:
            client.receive()
        client.send(request)
        self._unanswered.add(client)

    def settle(self) -> None:
        while self._unanswered:
            self._unanswered.pop().receive()


def _ports(server: Server) -> list[int]:
    server.wait_until(lambda: server.stdout.count("\n") == LOOPS_PER_PROCESS, "its ports")
    return [int(port) for port in re.findall(r"\d+", server.stdout)]


def drive(rates: Mapping[Callable[[], object], float], seconds: float) -> None:
    """Calls each function at its rate per second."""
    calls = dict.fromkeys(rates, 0)
    start = time.monotonic()
    elapsed = 0.0
    while elapsed < seconds:
        time.sleep(TICK_S)
        elapsed = min(time.monotonic() - start, seconds)
        for function, rate in rates.items():
            while calls[function] < int(rate * elapsed):
                function()
                calls[function] += 1
