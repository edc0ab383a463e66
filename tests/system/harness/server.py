"""Servers on loopback, and clients that speak a line at a time."""

import re
import socket
from typing import Any

from .process import TIMEOUT_S, Process

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


class Client:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self.socket.makefile("rb")

    def send(self, line: str) -> None:
        self.socket.sendall(f"{line}\n".encode())

    def receive(self) -> str:
        reply = self._replies.readline()
        if not reply:
            raise ConnectionError("the server hung up")
        return reply.decode().strip()

    def request(self, line: str) -> str:
        self.send(line)
        return self.receive()

    def get(self, path: str) -> tuple[int, bytes]:
        """The status and body of an HTTP reply that has a Content-Length."""
        self.send(f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r")
        status = int(self.receive().split()[1])
        headers = dict(line.lower().split(":", 1) for line in iter(self.receive, ""))
        return status, self._replies.read(int(headers["content-length"]))

    def close(self) -> None:
        self._replies.close()
        self.socket.close()


class Server(Process):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.port = 0
        self._clients: list[Client] = []

    def wait_until_listening(self, port: int) -> None:
        """With port 0, learns the port from the line "listening on PORT"."""
        if port:
            self.wait_until(lambda: _accepts(port), f"a listener on port {port}")
        self.port = port or int(self.wait_until(
            lambda: re.search(r"listening on (\d+)\n", self.stdout), "its port")[1])

    def connect(self) -> Client:
        """The connection stays open for as long as the server runs, unless it is closed."""
        self._clients.append(Client(self.port))
        return self._clients[-1]

    def close(self) -> None:
        super().close()
        for client in self._clients:
            client.close()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
