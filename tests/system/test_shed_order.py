"""Servers that check order and exclusion from inside. `make test-order` is the long run."""

import json
import os

import pytest

from harness.paths import SERVERS
from harness.shedding import agent_env, check_can_shed, sanitized

REQUESTS = int(os.environ.get("ORDER_REQUESTS", 30_000))


@pytest.mark.parametrize("sanitizer", ["", "thread", "address"], ids=["plain", "thread", "address"])
@pytest.mark.parametrize("name", ["order_epoll", "order_libevent"])
def test_no_request_is_lost_repeated_or_out_of_order(lab, name, sanitizer):
    check_can_shed(name)
    program = sanitized(sanitizer, name) if sanitizer else SERVERS / name
    server = lab.spawn(program, REQUESTS, env=agent_env(sanitizer, LOOPWATCH_WATCHDOG="1ms"))
    server.set_nice(-15)
    assert server.wait(60 + REQUESTS / 1000) == 0
    counts = json.loads(server.stdout.splitlines()[-1])
    assert counts["served"] >= REQUESTS
    assert counts["overlaps"] > REQUESTS / 5000
    assert counts["shed"] > REQUESTS / 1000
