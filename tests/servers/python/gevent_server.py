"""Serves the requests of stalls.py on gevent: the first client in the main greenlet."""

import gevent
from gevent import socket

import stalls


def serve_client(connection):
    for request in connection.makefile("rb"):
        connection.sendall(stalls.perform(request))


def accept_others():
    while True:
        gevent.spawn(serve_client, listener.accept()[0])


listener = socket.socket()
listener.bind(("127.0.0.1", 0))
listener.listen()
stalls.announce(listener.getsockname()[1])
first, _ = listener.accept()
gevent.spawn(accept_others)
serve_client(first)
