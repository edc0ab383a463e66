"""Hashes a password in a handler, on the loop that the argument names: asyncio or uvloop."""

import importlib
import socket
import sys
import time

import bcrypt
from aiohttp import web

import stalls


async def log_in(request):
    start = time.monotonic_ns()
    bcrypt.hashpw(b"password", bcrypt.gensalt(12))  # the hash
    return web.Response(text=f"{start} {time.monotonic_ns()}")


async def ready(request):
    return web.Response(text="ready")


app = web.Application()
app.add_routes([web.get("/login", log_in), web.get("/ready", ready)])
listener = socket.create_server(("127.0.0.1", 0))
web.run_app(app, sock=listener, loop=importlib.import_module(sys.argv[1]).new_event_loop(),
            print=lambda _: stalls.announce(listener.getsockname()[1]))
