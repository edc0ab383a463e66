"""The Python side of the accuracy benchmark.

"NAME MS" stalls in the function NAME for that long, and different work follows at once. "list"
answers with the names.
"""

import asyncio
import hashlib
import re
import time
from json import dumps, loads
from typing import Iterator

DECOY_S = 0.003
TEXT = "lorem ipsum dolor sit amet " * 500
RECORDS = [{"id": number, "name": f"item {number}", "price": number / 7} for number in range(1000)]


def compute(end: float) -> None:
    while time.monotonic() < end:
        total = 0
        for number in range(2000):
            total += number * number


def calls_fibonacci(number: int) -> int:
    return number if number < 2 else calls_fibonacci(number - 1) + calls_fibonacci(number - 2)


def calls(end: float) -> None:
    while time.monotonic() < end:
        calls_fibonacci(16)


def generators_count(limit: int) -> Iterator[int]:
    yield from range(limit)


def generators_key(number: int) -> int:
    return number * 7919 % 1009


def generators(end: float) -> None:
    while time.monotonic() < end:
        sorted(generators_count(2000), key=generators_key)


def regex(end: float) -> None:
    while time.monotonic() < end:
        re.sub(r"(\w+) (\w+)\s*$", r"\2", TEXT)


def json(end: float) -> None:
    while time.monotonic() < end:
        loads(dumps(RECORDS))


def digest(end: float) -> None:
    while time.monotonic() < end:
        hashlib.pbkdf2_hmac("sha256", b"secret", b"salt", 2000)


def naps(end: float) -> None:
    while time.monotonic() < end:
        time.sleep(0.0005)


def blocked(end: float) -> None:
    time.sleep(max(0, end - time.monotonic()))


def decoy() -> None:
    end = time.monotonic() + DECOY_S
    while time.monotonic() < end:
        pass


STALLS = {stall.__name__: stall
          for stall in (compute, calls, generators, regex, json, digest, naps, blocked)}


async def serve_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async for line in reader:
        name, *ms = line.decode().split()
        if name == "list":
            writer.write(f"{' '.join(STALLS)}\n".encode())
            continue
        STALLS[name](time.monotonic() + int(ms[0]) / 1000)
        writer.write(b"ok\n")
        asyncio.get_running_loop().call_soon(decoy)


async def main() -> None:
    server = await asyncio.start_server(serve_client, "127.0.0.1", 0)
    print(f"listening on {server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
