"""--metrics."""

import contextlib
import http.client
import os
import re
import socket
import subprocess

from harness import LOOPWATCH, ROOT, TIMEOUT_S, free_port, wait_until
from harness.spans import provoke


def fetch(port, path="/metrics"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, TIMEOUT_S)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def value(port, name, label=""):
    lines = re.findall(rf"^loopwatch_{name}\{{.*{label}.*\}} (\S+)$", fetch(port)[1], re.M)
    return sum(map(float, lines))


def test_metrics_follow_a_server_and_satisfy_promtool(lab):
    server, port = lab.serve("epoll_loop"), free_port()
    watch = lab.watch(server, "--metrics", port)
    client = server.connect()
    for _ in range(50):
        client.request("ping")
    stall = provoke(client, watch, "sleep 100")
    wait_until(lambda: value(port, "stalls_total", 'cause="sleep"') == 1, "the stall")
    assert abs(value(port, "stall_seconds_total", '"sleep"') * 1000 - stall["duration_ms"]) < 0.01
    wait_until(lambda: value(port, "iteration_seconds_count") > 50, "the iterations")

    client.send("hang")
    wait_until(lambda: value(port, "loops_stalled") == 1, "the open stall")
    subprocess.run(["promtool", "check", "metrics"], input=fetch(port)[1], text=True, check=True)
    assert fetch(port, "/")[0] == 404

    rules = ROOT / "tools/package/alerts.yml"
    lab.run("promtool", "check", "rules", rules)
    assert [name for name in re.findall(r"loopwatch_\w+", rules.read_text())
            if f"\n{name}{{" not in fetch(port)[1]] == []


def test_a_bare_port_is_loopback_and_a_taken_one_is_refused(lab):
    server, port = lab.serve("epoll_loop"), free_port()
    lab.watch(server, "--metrics", port)
    assert lab.run("ss", "-Hltn", f"sport = {port}").stdout.split()[3] == f"127.0.0.1:{port}"
    error = lab.run(LOOPWATCH, "-p", server.pid, "--metrics", port, status=1).stderr
    assert error.count("\n") == 1 and "in use" in error


def test_scrapers_that_never_read_hold_up_nothing(lab):
    server, port = lab.serve("epoll_loop"), free_port()
    watch = lab.watch(server, "--metrics", port)
    descriptors = len(os.listdir(f"/proc/{watch.pid}/fd"))
    with contextlib.ExitStack() as scrapers:
        for number in range(120):
            scraper = scrapers.enter_context(socket.create_connection(("127.0.0.1", port)))
            scraper.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 1000 if number < 2 else b"GET /met")
        provoke(server.connect(), watch, "sleep 60")
        assert len(os.listdir(f"/proc/{watch.pid}/fd")) < descriptors + 80
    assert value(port, "stalls_total", 'cause="sleep"') == 1
    watch.stop()
