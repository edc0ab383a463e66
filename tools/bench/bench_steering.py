"""The connection rate under --steer with no stall, and clients' waits when a worker stalls."""

import asyncio
import re
import time
from functools import partial
from statistics import mean

from harness import Lab, Server, containers, isolation, packaged, workers
from harness.server import HOST
from measure import Options, interleave, percentile, print_table, spread

VARIANTS: dict[str, list[str]] = {"loopwatch": [], "loopwatch --steer": ["--steer"]}
WORKERS = 3
STALL_MS = 200
STALL_EVERY_S = 1
STALLS = 2
CONNECTIONS_PER_S = 500


def connection_rate(server: Server, flags: list[str]) -> float:
    with Lab() as lab:
        workers.watch_all(lab, server, *flags)
        report = lab.run("wrk", "-t", 1, "-c", 16, "-d", "1s", "-H", "Connection: close",
                         f"http://{HOST}:{server.port}/").stdout
    assert "errors" not in report, report
    return float(re.findall(r"Requests/sec: *(\S+)", report)[0])


def compare_rates(lab: Lab, rounds: int) -> None:
    server = packaged.nginx(lab, workers=WORKERS, listen="reuseport")
    server.wait_until(lambda: len(server.children()) == WORKERS, "its workers")
    without, steered = (partial(connection_rate, server, flags) for flags in VARIANTS.values())
    # A machine's speed drifts, so each steered run lies between two that are not.
    plain, rates = [without()], []
    for _ in range(rounds):
        rates.append(steered())
        plain.append(without())
    changes = [100 * (rate / mean(plain[turn:turn + 2]) - 1) for turn, rate in enumerate(rates)]
    print_table(["nginx, no stall", "Connections a second", "Change"],
                zip(VARIANTS, (spread(plain, style=",.0f"), spread(rates, style=",.0f")),
                    ("", spread(changes, "%", "+.1f"))))


async def request_ms(port: int, request: str, delay_s: float) -> float:
    await asyncio.sleep(delay_s)
    start = time.monotonic()
    reader, writer = await asyncio.open_connection(HOST, port)
    writer.write(f"{request}\n".encode())
    assert await reader.readline()
    writer.close()
    return (time.monotonic() - start) * 1000


async def stream(port: int) -> list[float]:
    """Connections arrive on schedule, however long the earlier ones wait."""
    stalls = asyncio.gather(*(request_ms(port, f"sleep {STALL_MS}", (turn + 0.5) * STALL_EVERY_S)
                              for turn in range(STALLS)))
    waits = await asyncio.gather(*(request_ms(port, "who", 0.1 + turn / CONNECTIONS_PER_S)
                                   for turn in range(STALLS * STALL_EVERY_S * CONNECTIONS_PER_S)))
    await stalls
    return list(waits)


def waits_ms(server: Server, flags: list[str]) -> list[float]:
    with Lab() as lab:
        workers.watch_all(lab, server, *flags)
        return asyncio.run(stream(server.port))


def compare_waits(lab: Lab, rounds: int) -> None:
    server = workers.serve(lab, "--workers", WORKERS)
    results = interleave({name: partial(waits_ms, server, flags)
                          for name, flags in VARIANTS.items()}, rounds)
    print_table([f"asyncio, one of {WORKERS} workers stalls {STALL_MS} ms a second", "Client p50",
                 "Client p99", f"Waited over {STALL_MS // 10} ms"],
                ([name, *(spread((percentile(run, rank) for run in runs), " ms")
                          for rank in (50, 99)),
                  spread((100 * mean(wait > STALL_MS // 10 for wait in run) for run in runs), "%")]
                 for name, runs in results.items()))


def run(options: Options) -> None:
    # The closed connections that linger go with this namespace.
    with Lab() as lab, isolation.entered(containers.network(lab), "net"):
        compare_waits(lab, options.rounds)
        compare_rates(lab, options.rounds)
