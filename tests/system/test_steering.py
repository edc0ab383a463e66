"""--steer: new connections pass a stalled SO_REUSEPORT worker, and none is harmed."""

import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import (ROOT, TIMEOUT_S, Lab, containers, free_port, isolation, packaged, wait_until,
                     workers)
from harness.process import SLOWDOWN
from harness.workers import answerer, answerers, ask, connect_to_each, stall

# Long enough that no healthy sibling is flagged for waiting on a busy CPU.
STEER = ("--steer", "-t", f"{150 * SLOWDOWN}ms")
PORT = 8000
LINUX = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


@pytest.fixture
def network(lab):
    """Puts the test's sockets and servers in a namespace of their own. loopwatch is left out."""
    holder = containers.network(lab)
    with open("/proc/self/ns/net") as own, isolation.entered(holder, "net"):
        yield ["nsenter", f"--net=/proc/{os.getpid()}/fd/{own.fileno()}"]


def stall_one(lab, watch, port, host="127.0.0.1"):
    """Returns the stalled worker, the healthy ones, and the stall's first record."""
    connections = connect_to_each(lab, port, host)
    pid, connection = connections.popitem()
    return pid, set(connections), stall(watch, pid, connection)


def release(watch, record):
    os.kill(record["pid"], signal.SIGUSR1)
    return watch.wait_for("stall", id=record["id"], state="ended")


def listeners_on(port):
    rows = [line.split() for line in Path("/proc/thread-self/net/tcp").read_text().splitlines()]
    return sum(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


def test_connections_pass_a_stalled_worker_for_as_long_as_it_is_stalled(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, *STEER)
    stalled, healthy, record = stall_one(lab, watch, server.port)
    # By then the first mark has lapsed, and only its renewals count.
    watch.wait_for("stall", lambda later: later["duration_ms"] >= 2000, id=record["id"])
    assert answerers(ask(lab, server.port)) == healthy
    assert release(watch, record)["steer"] == {"connections": 60}
    assert answerers(ask(lab, server.port)) == healthy | {stalled}
    assert "steer" not in watch.stderr


def test_nothing_is_steered_unless_asked_for(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, "-t", "100ms")
    stalled, _, record = stall_one(lab, watch, server.port)
    connections = ask(lab, server.port)
    assert "steer" not in release(watch, record)
    assert stalled in answerers(connections)


@pytest.mark.parametrize("listen, reached", [
    ("--hosts 0.0.0.0", "127.0.0.1 127.0.0.9"),
    ("--hosts ::", "::1 127.0.0.1"),
    ("--hosts :: 0.0.0.0 --v6-only", "::1 127.0.0.1"),
    ("--hosts ::1 127.0.0.2 ::ffff:127.0.0.3", "::1 127.0.0.2 127.0.0.3"),
    pytest.param("--hosts 0.0.0.0 --device lo", "127.0.0.1", marks=pytest.mark.skipif(
        LINUX < (5, 17), reason="the program is not told the device")),
])
def test_every_kind_of_address_is_steered_in_another_namespace(lab, network, listen, reached):
    ports, hosts = [PORT, PORT + 1], reached.split()
    server = workers.serve(lab, *listen.split(), ports=ports)
    watch = workers.watch_all(lab, server, *STEER, prefix=network)
    _, healthy, _ = stall_one(lab, watch, PORT, hosts[0])
    for host in hosts:
        for port in ports:
            assert answerers(ask(lab, port, host, count=40)) == healthy


@pytest.mark.parametrize("listen, served, refused", [
    ("--hosts 127.0.0.1", "127.0.0.1", [("127.0.0.2", PORT), ("::1", PORT)]),
    ("--hosts :: --v6-only", "::1", [("127.0.0.1", PORT), ("::1", PORT + 1)]),
])
def test_what_the_kernel_would_refuse_is_still_refused(lab, network, listen, served, refused):
    server = workers.serve(lab, *listen.split(), ports=[PORT])
    stall_one(lab, workers.watch_all(lab, server, *STEER, prefix=network), PORT, served)
    for address in refused:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address, TIMEOUT_S)


def test_another_program_on_a_specific_address_keeps_its_connections(lab, network):
    server = workers.serve(lab, "--hosts", "0.0.0.0", ports=[PORT])
    other = workers.serve(lab, "--hosts", "127.0.0.2", "--workers", 1, ports=[PORT])
    _, healthy, _ = stall_one(lab, workers.watch_all(lab, server, *STEER, prefix=network), PORT)
    assert answerers(ask(lab, PORT, "127.0.0.2")) == set(other.children())
    assert answerers(ask(lab, PORT)) == healthy


def check_left_alone(lab, server, reason, **options):
    watch = workers.watch_all(lab, server, *STEER, **options)
    stalled, _, record = stall_one(lab, watch, server.port)
    connections = ask(lab, server.port)
    assert reason in release(watch, record)["steer"]["skipped"]
    assert stalled in answerers(connections)
    assert watch.stderr.count(reason) == 1


def test_a_namespace_with_vrfs_is_left_alone(lab, network):
    if lab.spawn("ip", "rule", "add", "l3mdev").wait():
        pytest.skip("this kernel has no VRF rules")
    check_left_alone(lab, workers.serve(lab), "uses VRFs", prefix=network)


def test_multipath_listeners_are_left_alone(lab, network):
    if not Path("/proc/sys/net/mptcp").exists():
        pytest.skip("this kernel has no Multipath TCP")
    check_left_alone(lab, workers.serve(lab, "--mptcp"), "not plain TCP", prefix=network)


def test_listeners_in_the_servers_own_map_are_left_alone(lab):
    check_left_alone(lab, workers.serve(lab, "--own-map"), "own reuseport map")


def test_a_listener_keeps_its_traffic_class(lab):
    cgroup = containers.cgroup(lab, controller="net_cls")
    (cgroup / "net_cls.classid").write_text("0x10002")
    server = workers.serve(lab, prefix=containers.in_cgroup(cgroup))
    check_left_alone(lab, server, "net_cls")
    listing = lab.run("ss", "-Hlt", "--tos", f"sport = {server.port}").stdout
    assert listing.count("class_id:0x10002") == 3


def test_with_no_healthy_sibling_the_kernel_chooses(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, *STEER)
    records = [stall(watch, *worker) for worker in connect_to_each(lab, server.port).items()]
    connections = ask(lab, server.port)
    for record in records:
        assert release(watch, record)["steer"] == {"connections": 0,
                                                   "skipped": "no sibling was healthy"}
    assert answerers(connections) == set(server.children())


def test_a_sibling_that_does_not_accept_is_passed_over(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, *STEER)
    _, (stopped, healthy), _ = stall_one(lab, watch, server.port)
    wait_until(lambda: "\nState:\tS" in Path(f"/proc/{stopped}/status").read_text(), "idleness")
    os.kill(stopped, signal.SIGSTOP)
    wait_until(lambda: "\nState:\tT" in Path(f"/proc/{stopped}/status").read_text(), "the stop")
    unanswered = 0
    for _ in range(30):
        connection, = ask(lab, server.port, count=1)
        connection.settimeout(TIMEOUT_S if unanswered else 0.5 * SLOWDOWN)
        try:
            assert answerer(connection) == healthy
        except TimeoutError:
            unanswered += 1
    assert unanswered == 1


def test_the_servers_own_reuseport_program_stays_in_place(lab):
    server = workers.serve(lab, "--first-only")
    first, *others = server.children()
    watch = workers.watch_all(lab, server, *STEER)
    stalled, healthy, record = stall_one(lab, watch, server.port)
    assert (stalled, healthy) == (first, set())
    assert answerers(ask(lab, server.port)) == set(others)
    release(watch, record)
    assert answerers(ask(lab, server.port)) == {first}
    watch.stop()
    assert answerers(ask(lab, server.port)) == {first}


@pytest.mark.parametrize("args, reason", [
    (["--shared"], "no loop polls a SO_REUSEPORT listener"),
    (["--workers", 1], "no listener has a sibling"),
])
def test_nothing_to_steer_is_said_at_the_start(lab, args, reason):
    watch = lab.watch(workers.serve(lab, *args), *STEER)
    watch.wait_until(lambda: "nothing to steer" in watch.stderr, "the warning")
    assert reason in watch.stderr


def test_the_normal_spread_is_back_once_loopwatch_is_killed(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, *STEER)
    stalled, healthy, _ = stall_one(lab, watch, server.port)
    watch.close()
    connections = ask(lab, server.port)
    os.kill(stalled, signal.SIGUSR1)
    assert answerers(connections) == healthy | {stalled}


def test_steering_lapses_while_loopwatch_is_stopped(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, *STEER)
    stalled, _, _ = stall_one(lab, watch, server.port)
    watch.signal(signal.SIGSTOP)
    watch.wait_for_state("T")
    os.kill(stalled, signal.SIGUSR1)

    def is_reached():
        with Lab() as brief:
            return stalled in connect_to_each(brief, server.port)

    wait_until(is_reached, "the lapse")


def test_a_dead_workers_listener_closes_even_while_loopwatch_is_stopped(lab):
    server = workers.serve(lab)
    watch = workers.watch_all(lab, server, *STEER)
    stalled, (dead, healthy), _ = stall_one(lab, watch, server.port)
    watch.signal(signal.SIGSTOP)
    os.kill(dead, signal.SIGKILL)
    server.wait_for_output(f"worker {dead} ended")
    assert listeners_on(server.port) == 2
    connections = ask(lab, server.port)
    os.kill(stalled, signal.SIGUSR1)
    assert healthy in answerers(connections)


def test_a_new_worker_is_steered_to_and_steered_past(lab):
    server = workers.serve(lab, "--workers", 2, "--restart")
    watch = workers.watch_all(lab, server, *STEER)
    dead, old = server.children()
    os.kill(dead, signal.SIGKILL)
    server.wait_for_output(f"worker {dead} ended")
    new, = set(server.children()) - {old}
    watch.wait_for("loop", pid=new)
    connections = connect_to_each(lab, server.port)
    for stalled, healthy in (new, old), (old, new):
        record = stall(watch, stalled, connections[stalled])
        assert answerers(ask(lab, server.port)) == {healthy}
        release(watch, record)


def test_node_workers(lab):
    node = os.environ.get("LOOPWATCH_TEST_NODE") or shutil.which("node")
    version = subprocess.check_output([node, "-p", "process.versions.node"], text=True)
    if [int(part) for part in version.split(".")] < [22, 12]:
        pytest.skip("reusePort needs Node 22.12; name a newer one in LOOPWATCH_TEST_NODE")
    server = lab.serve(node, ROOT / "tests" / "servers" / "workers.js", free_port(), lab.dir)
    watch = workers.watch_all(lab, server, *STEER)
    stalled, healthy, record = stall_one(lab, watch, server.port)
    assert answerers(ask(lab, server.port)) == healthy
    (lab.dir / str(stalled)).touch()
    assert watch.wait_for("stall", id=record["id"], state="ended")["steer"] == {"connections": 60}


def slow_nginx(lab, open_ms):
    """/ answers with the worker's PID, and /file blocks the worker in open()."""
    (lab.dir / "file").write_text("slow")
    daemon, mount = isolation.slow_mount(lab, open_ms=open_ms)
    server = packaged.nginx(lab, f"root {mount}; location = / {{ return 200 $pid; }}", workers=3,
                            listen="reuseport", prefix=isolation.in_mounts_of(daemon))
    server.wait_until(lambda: len(server.children()) == 3, "its workers")
    return server


def get(server, path="/"):
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_S) as connection:
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        with connection.makefile() as reply:
            assert reply.readline().split()[1] == "200"
            return reply.readlines()[-1]


def check_nginx_is_steered(server, watch):
    earlier = {record["id"] for record in watch.records("stall")}
    server.connect().send("GET /file HTTP/1.0\r\n\r")
    record = watch.wait_for("stall", lambda record: record["id"] not in earlier, state="open")
    assert {int(get(server)) for _ in range(60)} == set(server.children()) - {record["pid"]}
    assert watch.wait_for("stall", id=record["id"], state="ended")["steer"] == {"connections": 60}


def reload_nginx(server, watch):
    old = set(server.children())
    server.signal(signal.SIGHUP)
    server.wait_until(lambda: len(new := set(server.children())) == 3 and not new & old, "a reload")
    for pid in server.children():
        watch.wait_for("loop", pid=pid)


@pytest.mark.timing
def test_nginx_workers_before_and_after_a_reload(lab):
    server = slow_nginx(lab, open_ms=2000)
    watch = workers.watch_all(lab, server, *STEER)
    check_nginx_is_steered(server, watch)
    reload_nginx(server, watch)
    check_nginx_is_steered(server, watch)


class Stream(threading.Thread):
    """One connection after another, until close()."""

    def __init__(self, server):
        super().__init__()
        self.server, self.served, self.failures = server, 0, []
        self.between_connections = threading.Lock()
        self.closing = threading.Event()
        self.start()

    def run(self):
        while not self.closing.wait(0.001):
            with self.between_connections:
                try:
                    self.served += bool(get(self.server))
                except (OSError, IndexError, AssertionError) as failure:
                    self.failures.append(failure)

    def close(self):
        self.closing.set()
        self.join()


@pytest.mark.timing
def test_no_connection_fails_through_stalls_a_reload_and_a_death(lab):
    server = slow_nginx(lab, open_ms=30)
    watch = workers.watch_all(lab, server, "--steer", "-t", "5ms")
    stream = Stream(server)
    lab.callback(stream.close)
    for turn in range(100):
        assert get(server, "/file") == "slow"
        if turn == 30:
            reload_nginx(server, watch)
        if turn == 60:
            # A connection that the worker has accepted dies with it, steered or not.
            with stream.between_connections:
                dead = server.children()[0]
                os.kill(dead, signal.SIGKILL)
                wait_until(lambda: dead not in server.children(), "the worker's death")
    stream.close()
    watch.stop()
    assert stream.failures == []
    assert stream.served > 100
    assert sum(record.get("steer", {}).get("connections", 0) for record in watch.stalls()) > 0
