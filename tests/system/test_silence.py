"""Healthy servers raise no alarm, and their loops are still seen."""

import glob
import signal
import time

import pytest

from harness import free_port, packaged
from harness.isolation import entered, in_mounts_of

# Under emulation a healthy iteration can really take longer than the threshold.
pytestmark = pytest.mark.timing

IDLE_S = 0.3


def assert_silent(watch):
    summary = watch.stop()
    assert watch.stalls() == []
    assert sum(loop["iterations"] for loop in summary["loops"]) > 0
    return summary


def load_http(lab, server):
    lab.run("wrk", "-t1", "-c20", "-d1s", f"http://127.0.0.1:{server.port}/")


def load_redis(lab, server):
    lab.run("redis-benchmark", "-p", server.port, "-t", "get,set", "-n", 20_000, "-q")


def load_lines(lab, server):
    clients = [server.connect() for _ in range(20)]
    for _ in range(300):
        for client in clients:
            client.send("version")
        for client in clients:
            client.receive()


SERVERS_AND_LOADS = {
    "nginx": (lambda lab: packaged.nginx(lab, workers=2), load_http),
    "redis": (packaged.redis, load_redis),
    "haproxy": (packaged.haproxy, load_http),
    "memcached": (packaged.memcached, load_lines),
    "tokio": (lambda lab: lab.serve("tokio_loop"), load_lines),
    "go": (lambda lab: lab.serve("go_loop"), load_lines),
}


@pytest.mark.parametrize("name", SERVERS_AND_LOADS)
def test_server_is_silent_when_idle_and_under_load(lab, name):
    start, load = SERVERS_AND_LOADS[name]
    server = start(lab)
    # The first requests read code from the disk, which is a real stall.
    load(lab, server)
    watch = lab.watch(server)
    time.sleep(IDLE_S)
    load(lab, server)
    time.sleep(IDLE_S)
    assert_silent(watch)


def test_blocked_goroutine_leaves_the_loop_turning(lab):
    server = lab.serve("go_loop")
    sleeper, other = server.connect(), server.connect()
    watch = lab.watch(server)
    for _ in range(3):
        sleeper.send("sleep")
        other.request("ping")
        sleeper.receive()
    assert_silent(watch)


def test_workers_that_poll_one_socket_and_wait_on_a_queue_are_no_loops(lab):
    server = lab.serve("thread_pool")
    watch = lab.watch(server)
    for _ in range(4):
        client = server.connect()
        for request in ("ping", "ping", "sleep 40", "ping", "compute 40"):
            client.request(request)
        client.close()
        time.sleep(0.05)
    assert [loop["tid"] for loop in assert_silent(watch)["loops"]] == [server.pid]


@pytest.mark.parametrize("name", ["epoll_loop", "poll_loop", "select_loop", "io_uring_loop"])
def test_loop_that_is_stopped_and_continued_while_idle_is_silent(lab, name):
    server = lab.serve(name)
    client = server.connect()
    watch = lab.watch(server)
    for _ in range(2):
        for _ in range(3):
            client.request("ping")
        for state, number in (("S", signal.SIGSTOP), ("T", signal.SIGCONT)):
            server.wait_for_state(state)
            server.signal(number)
            time.sleep(0.1)
    client.request("ping")
    assert len(assert_silent(watch)["loops"]) == 1


def test_nginx_reload_is_silent_and_the_new_workers_are_watched(lab):
    nginx = packaged.nginx(lab, workers=2)
    nginx.connect().get("/")
    old_workers = nginx.wait_until(lambda: nginx.children()[1:] and nginx.children(), "workers")
    watch = lab.watch(nginx)
    nginx.signal(signal.SIGHUP)
    nginx.wait_until(lambda: set(nginx.children()).isdisjoint(old_workers), "the reload")
    load_http(lab, nginx)
    watched = {loop["pid"] for loop in assert_silent(watch)["loops"]}
    assert watched >= set(nginx.children())


def test_long_postgresql_query_holds_up_nobody_and_is_shown_only_with_all(lab):
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    data, port = lab.dir / "data", free_port()
    data.mkdir()
    lab.run("chown", "nobody", data)
    as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    lab.run(*as_nobody, f"{programs}/initdb", "--no-sync", "--auth=trust", data, cwd=data)
    namespace = lab.serve(
        "unshare", "--pid", "--fork", "--mount-proc", "--ipc", *as_nobody, f"{programs}/postgres",
        "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F",
        "-c", "dynamic_shared_memory_type=mmap", port=port, cwd=data)
    psql = [f"{programs}/psql", "-Xt", f"postgresql://nobody@127.0.0.1:{port}/postgres"]
    namespace.wait_until(lambda: lab.spawn(*psql, "-c", "select").wait() == 0, "a connection")

    with entered(*namespace.children(), "pid"):
        default, everything = (lab.watch(*options, prefix=in_mounts_of(namespace))
                               for options in ([], ["--all"]))
    queries = ["select pg_backend_pid()", *["select"] * 20,
               "select sum(n) from (select generate_series(1, 5000000) n) numbers"]
    backend = int(lab.run(*psql, *(f"-c{query}" for query in queries)).stdout.split()[0])
    everything.wait_for("stall", pid=backend)
    assert default.records("loop", pid=backend) == []
    assert assert_silent(default)["unreported_loops"] >= 1
