"""Servers under the agent, and stalls that last until the test ends them."""

import functools
import os
import re
import select
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple
from unittest import SkipTest

from .lab import Lab
from .paths import AGENT, BUILD
from .process import wait_until
from .server import Client, Server

# The servers of tests/servers/common/script.h, one for each adapter.
ADAPTERS = ["shed_epoll", "shed_libevent"]


def agent_env(sanitizer: str = "", **variables: object) -> dict[str, object]:
    """Declares libevent, and starts the agent's own watchdog. An empty value undoes either."""
    return {"LD_PRELOAD": sanitized(sanitizer, AGENT.name) if sanitizer else AGENT,
            "ASAN_OPTIONS": "verify_asan_link_order=0", "TSAN_OPTIONS": "halt_on_error=1",
            "LOOPWATCH_SHED": "libevent", "LOOPWATCH_WATCHDOG": "10ms", **variables}


def samples() -> list[str]:
    """The sample HTTP servers that can be shed on this system."""
    return ["evhttp_server"] * libevent_is_adaptable() + ["epoll_http_server"]


def sanitized(sanitizer: str, name: str) -> Path:
    return BUILD / "tests" / "agent" / sanitizer / name


@functools.cache
def libevent_is_adaptable() -> bool:
    """Ubuntu links it with -Bsymbolic-functions, which leaves its own calls no relocations."""
    library = subprocess.getoutput("cc -print-file-name=libevent.so")
    return b"event_base_once" in subprocess.check_output(["readelf", "-rW", library])


def check_can_shed(program: object) -> None:
    if re.search("libevent|evhttp", Path(str(program)).name) and not libevent_is_adaptable():
        raise SkipTest("the agent refuses this system's libevent")


def serve(lab: Lab, program: object, *args: object, **variables: Any) -> Server:
    check_can_shed(program)
    return lab.serve(program, *args, env=agent_env(**variables))


def another_port(server: Server) -> int:
    """The port of a server's second listener."""
    return int(server.wait_until(lambda: re.findall(r"listening on (\d+)\n", server.stdout)[1:],
                                 "a second listener")[0])


class Reply(NamedTuple):
    tid: int
    text: str


def hear(client: Client) -> Reply:
    tid, _, text = client.receive().partition(" ")
    return Reply(int(tid), text)


def ask(client: Client, commands: str = "/") -> Reply:
    client.send(commands)
    return hear(client)


def clients(server: Server, count: int) -> list[Client]:
    """Each has been answered once, so its connection is registered."""
    connected = [server.connect() for _ in range(count)]
    for client in connected:
        ask(client)
    return connected


def stays_silent(client: Client) -> bool:
    """For many times the threshold. A slow machine can only make this true."""
    time.sleep(0.1)
    return not select.select([client.socket], [], [], 0)[0]


def threads(pid: int) -> list[int]:
    return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]


class Gate:
    """A handler that is given `path` stalls until open() is called."""

    def __init__(self, lab: Lab, server: Server) -> None:
        self.server = server
        self.fifo = lab.dir / f"gate-{len(list(lab.dir.glob('gate-*')))}.fifo"
        self.path = f"/read{self.fifo}"
        os.mkfifo(self.fifo)
        self.fifo.chmod(0o666)

    @property
    def reached(self) -> bool:
        return f"reading {self.fifo}\n" in self.server.stdout

    def wait(self) -> None:
        wait_until(lambda: self.reached, f"a handler to reach {self.fifo.name}")

    def open(self) -> None:
        self.wait()
        self.fifo.write_bytes(b"")


def stall(lab: Lab, server: Server, client: Client, commands: str = "{}") -> Gate:
    """Returns once the client's handler is stalled, at the place of the braces."""
    gate = Gate(lab, server)
    client.send(commands.format(gate.path))
    gate.wait()
    return gate


def send_get(client: Client, path: str) -> None:
    client.send(f"GET {path} HTTP/1.1\r\nHost: server\r\n\r")


def hear_page(client: Client) -> int:
    """The thread that served a page of tests/servers/common/pages.h."""
    assert client.receive().split()[1] == "200"
    while client.receive():
        pass
    return int(client.receive())
