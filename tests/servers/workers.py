"""Forked asyncio workers on one port. Each request is a line, answered with the worker's PID.

who: at once. hold: after SIGUSR1. sleep MS: after that long. regex: never.
"""

import argparse
import asyncio
import ctypes
import os
import re
import signal
import socket
import struct
import time

SO_ATTACH_REUSEPORT_CBPF = 51
BPF_RET_CONSTANT = 0x06
BPF_MAP_TYPE_REUSEPORT_SOCKARRAY = 20


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--hosts", nargs="+", default=["127.0.0.1"])
    parser.add_argument("--ports", nargs="+", type=int, required=True)
    parser.add_argument("--v6-only", action="store_true")
    parser.add_argument("--device", default="")
    parser.add_argument("--mptcp", action="store_true")
    parser.add_argument("--own-map", action="store_true", help="listeners go in a BPF map")
    parser.add_argument("--shared", action="store_true", help="one listener for all workers")
    parser.add_argument("--first-only", action="store_true",
                        help="a reuseport program gives every connection to the first worker")
    parser.add_argument("--restart", action="store_true", help="replace a worker that ends")
    parser.add_argument("--on-term", choices=["ignore", "recover"])
    return parser.parse_args()


def choose_first(listener):
    code = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RET_CONSTANT, 0, 0, 0))
    listener.setsockopt(socket.SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF,
                        struct.pack("HP", 1, ctypes.addressof(code)))


def put_in_own_map(listener):
    libbpf = ctypes.CDLL("libbpf.so.1")
    own_map = libbpf.bpf_map_create(BPF_MAP_TYPE_REUSEPORT_SOCKARRAY, None, 4, 8, 1, None)
    assert libbpf.bpf_map_update_elem(own_map, bytes(4), struct.pack("Q", listener.fileno()),
                                      ctypes.c_uint64(0)) == 0


def listen(options, host, port):
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET,
                             proto=socket.IPPROTO_MPTCP if options.mptcp else 0)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, not options.shared)
    if ":" in host:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, options.v6_only)
    if options.device:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, options.device.encode())
    listener.bind((host, port))
    listener.listen()
    if options.first_only:
        choose_first(listener)
    if options.own_map:
        put_in_own_map(listener)
    return listener


def listen_everywhere(options):
    return [listen(options, host, port) for host in options.hosts for port in options.ports]


def match_for_ever():
    re.match(r"(a+)+$", "a" * 64 + "!")


class Requests(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        action, *argument = data.decode().split()
        if action == "hold":
            signal.sigwait([signal.SIGUSR1])
        elif action == "sleep":
            time.sleep(int(argument[0]) / 1000)
        elif action == "regex":
            match_for_ever()
        self.transport.write(f"{os.getpid()}\n".encode())


def recover(*_):
    raise TimeoutError


async def work(options, listeners, ready):
    loop = asyncio.get_running_loop()
    for listener in listeners or listen_everywhere(options):
        await loop.create_server(Requests, sock=listener, backlog=1024)
    os.write(ready, b".")
    await loop.create_future()


def start_worker(options, listeners):
    done, ready = os.pipe()
    if os.fork() == 0:
        handlers = {"ignore": signal.SIG_IGN, "recover": recover, None: signal.SIG_DFL}
        signal.signal(signal.SIGTERM, handlers[options.on_term])
        asyncio.run(work(options, listeners, ready))
    os.close(ready)
    assert os.read(done, 1)
    os.close(done)


def main():
    options = parse_options()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    shared = listen_everywhere(options) if options.shared else []
    for _ in range(options.workers):
        start_worker(options, shared)
    print("listening on", options.ports[0], flush=True)
    while True:
        pid, status = os.wait()
        if options.restart:
            start_worker(options, shared)
        print("worker", pid, "ended with", os.waitstatus_to_exitcode(status), flush=True)


main()
