"""Loops that are easy to misjudge. Each runs when a line arrives, and then prints "done"."""

import http.server
import os
import queue
import select
import socket
import sys
import threading
import time


def stall():
    time.sleep(0.1)


def listener():
    return socket.create_server(("127.0.0.1", 0))


def for_a_second():
    end = time.monotonic() + 1
    while time.monotonic() < end:
        yield


def shut_down_server():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Timer(0.3, server.shutdown).start()
    server.serve_forever(0.05)
    server.server_close()
    stall()


def closed_listener():
    with listener() as listening:
        for _ in for_a_second():
            select.select([listening], [], [], 0.05)
    stall()


def polling_worker():
    pair, (waker, _) = socket.socketpair(), os.pipe()
    peer = pair[0]
    jobs = queue.Queue()
    for _ in range(3):
        select.select([peer, waker], [], [], 0.01)
        select.select([peer, waker], [], [], 0.01)
        threading.Timer(0.1, jobs.put, [None]).start()
        jobs.get()


def unix_writer():
    near, far = socket.socketpair()
    if os.fork() == 0:
        near.close()
        while far.recv(65536):
            pass
        os._exit(0)
    with select.epoll() as loop, near:
        loop.register(near, select.EPOLLOUT)
        for _ in for_a_second():
            loop.poll()
            near.send(b"x")


def udp_backlog():
    with select.epoll() as loop, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        loop.register(udp, select.EPOLLIN)
        for _ in range(100):
            udp.sendto(b"x", udp.getsockname())
        for _ in for_a_second():
            loop.poll()
            udp.sendto(udp.recv(1), udp.getsockname())


def unix_spin():
    near, _far = socket.socketpair()
    with select.epoll() as loop:
        loop.register(near, select.EPOLLOUT)
        for _ in for_a_second():
            loop.poll()


def spin_among_many_files():
    many = [os.open(os.devnull, os.O_RDONLY) for _ in range(600)]
    unix_spin()
    return many


def two_listeners():
    with select.epoll() as loop, listener() as main, listener() as admin:
        loop.register(main, select.EPOLLIN)
        for turn in range(21):
            loop.poll(0.05)
            select.select([admin], [], [], 0)
            if turn % 4 == 3:
                stall()


def instance_per_thread():
    def work(finished):
        with select.epoll() as loop:
            loop.poll(0.05)
            stall()
            loop.poll(0)
        finished.set()
        threading.Event().wait()

    for _ in range(5):
        finished = threading.Event()
        threading.Thread(target=work, args=[finished], daemon=True).start()
        finished.wait()


def closing_connections():
    with listener() as listening:
        clients = [socket.create_connection(listening.getsockname()) for _ in range(7)]
        connections = [listening.accept()[0] for _ in clients]
    waker, _ = os.pipe()
    for turn in range(6):
        select.select([*connections, waker], [], [], 0.1)
        if turn < 5:
            connections.pop(0).close()
            stall()


print("ready", flush=True)
sys.stdin.readline()
globals()[sys.argv[1]]()
print("done", flush=True)
os._exit(0)
