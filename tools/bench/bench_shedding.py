"""How long other clients wait behind a stalled handler, beside Go with one processor.

Both figures are taken at the client, so they include a request's way there and back.
"""

import contextlib
import resource
import time
from functools import partial
from typing import Callable

from harness import Client, Lab, Server
from harness.shedding import hear_page, samples, send_get, serve
from measure import PROGRAMS, Options, interleave, percentile, print_table, spread
from watchers import SETTLE_S

STALL_MS = 500
THRESHOLD_MS = 2
PAUSE_S = 0.0005
STALLS_PER_ROUND = 20
CONNECTION_COUNTS = (10, 10_000)


def with_loopwatch(program: str, lab: Lab) -> Server:
    server = serve(lab, program, LOOPWATCH_WATCHDOG="")
    watch = lab.watch(server, "-t", f"{THRESHOLD_MS}ms")
    client = server.connect()
    watch.wait_until(lambda: client.get("/") and watch.records("loop"), "the loop")
    time.sleep(SETTLE_S)
    return server


def with_watchdog(program: str, lab: Lab) -> Server:
    return serve(lab, program, LOOPWATCH_WATCHDOG=f"{THRESHOLD_MS}ms")


Start = Callable[[Lab], Server]
SHEDDING: dict[str, Start] = {
    f"{program}, {name}": partial(start, program) for program in samples()
    for name, start in (("loopwatch", with_loopwatch), ("LOOPWATCH_WATCHDOG", with_watchdog))}
OTHERS: dict[str, Start] = {
    "evhttp_server, no agent": lambda lab: lab.serve("evhttp_server"),
    "Go, GOMAXPROCS=1": lambda lab: lab.serve(PROGRAMS / "go_http_server", env={"GOMAXPROCS": 1}),
}


def worst_wait_ms(start: Start, kind: str) -> float:
    """Requests alternate between an established connection and new ones."""
    with Lab() as lab:
        server = start(lab)
        slow, established = server.connect(), server.connect()

        slow.get("/")
        established.get("/")
        send_get(slow, f"/{kind}/{STALL_MS}")
        waits: list[float] = []
        end = time.monotonic() + STALL_MS / 1000
        while time.monotonic() < end:
            time.sleep(PAUSE_S)
            began = time.monotonic()
            if len(waits) % 2:
                with contextlib.closing(Client(server.port)) as client:
                    client.get("/")
            else:
                established.get("/")
            waits.append(time.monotonic() - began)
        hear_page(slow)
    return max(waits) * 1000


def first_event_delays_ms(start: Start, connections: int, count: int) -> list[float]:
    with Lab() as lab:
        server = start(lab)
        slow, other, *rest = (server.connect() for _ in range(connections))
        for client in slow, other, *rest:
            client.get("/")
        delays = []
        for kind in ["sleep", "compute"] * (count // 2):
            time.sleep(0.01)
            began = time.monotonic()
            send_get(slow, f"/{kind}/20")
            time.sleep(PAUSE_S)
            other.get("/")
            delays.append((time.monotonic() - began) * 1000 - THRESHOLD_MS)
            hear_page(slow)
    return delays


def run(options: Options) -> None:
    servers, kinds = {**OTHERS, **SHEDDING}, ("compute", "sleep")
    waits = interleave({(name, kind): partial(worst_wait_ms, start, kind)
                        for name, start in servers.items() for kind in kinds}, options.rounds)
    print_table([f"Worst wait, threshold {THRESHOLD_MS} ms",
                 *(f"Handler {kind}s for {STALL_MS} ms" for kind in kinds)],
                [[name, *(spread(waits[name, kind], " ms") for kind in kinds)] for name in servers])

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    rows = []
    for name, start in SHEDDING.items():
        for connections in CONNECTION_COUNTS:
            delays = first_event_delays_ms(start, connections, STALLS_PER_ROUND * options.rounds)
            rows.append([name, connections,
                         *(f"{percentile(delays, percent):.2f} ms" for percent in (50, 90, 100))])
    print_table(["Threshold to first shed reply", "Connections", "Median", "p90", "Worst"], rows)
