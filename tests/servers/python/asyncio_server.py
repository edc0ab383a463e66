"""Serves the requests of stalls.py on asyncio. Arguments name modules that add more."""

import asyncio
import importlib
import sys

import stalls


async def answer(request):
    return stalls.perform(request)


async def serve_client(reader, writer):
    async for request in reader:
        writer.write(await answer(request))


async def main():
    server = await asyncio.start_server(serve_client, "127.0.0.1", 0)
    stalls.announce(server.sockets[0].getsockname()[1])
    await server.serve_forever()


for module in sys.argv[1:]:
    importlib.import_module(module)
asyncio.run(main())
