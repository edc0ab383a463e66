"""Turns a loop until a client connects, leaves it in the way that is named, and then computes."""

import asyncio
import importlib
import sys

import stalls


async def main():
    connected = asyncio.Event()
    server = await asyncio.start_server(lambda *_: connected.set(), "127.0.0.1", 0)
    stalls.announce(server.sockets[0].getsockname()[1])
    while not connected.is_set():
        await asyncio.sleep(0.001)


library, way, work = sys.argv[1:]
if way == "run":
    asyncio.run(main())
else:
    loop = importlib.import_module(library).new_event_loop()
    loop.run_until_complete(main())
stalls.ACTIONS[work](400)
