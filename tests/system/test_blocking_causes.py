"""A blocked loop: what it waited for, and in which code."""

import os
import socket
import sys
from pathlib import Path

import pytest

from harness import SERVERS, functions, packaged
from harness.isolation import entered, in_mounts_of, slow_mount
from harness.spans import Span, provoke, scaled

SLOW_READER = """
import select, sys, time
print("ready", flush=True)
select.select([0], [], [])
time.sleep(int(sys.argv[1]) / 1000)
sys.stdin.read()
"""


@pytest.mark.timing
def test_slow_open_in_nginx_is_file_with_its_path(lab):
    (lab.dir / "page.html").write_text("hello")
    filesystem, mount = slow_mount(lab, open_ms=300)
    nginx = packaged.nginx(lab, f"root {mount};", prefix=in_mounts_of(filesystem))
    client = nginx.connect()
    client.get("/missing")
    watch = lab.watch(nginx)
    assert client.get("/page.html") == (200, b"hello")

    stall = watch.wait_for_stall()
    assert stall["cause"] == "file"
    assert f"{mount}/page.html" in stall["resource"]
    assert "ngx_open_cached_file" in functions(stall)
    assert [stall["pid"]] == nginx.children()
    assert stall["duration_ms"] >= Span.parse(filesystem.stdout.splitlines()[1]).ms


def test_getaddrinfo_is_one_dns_stall_although_it_polls(lab):
    (lab.dir / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    (lab.dir / "nsswitch.conf").write_text("hosts: dns\n")
    script = f"ip link set lo up && mount --bind {lab.dir} /etc && exec {SERVERS}/libevent_loop"
    server = lab.serve("unshare", "--net", "--mount", "sh", "-c", script,
                       env={"RES_OPTIONS": "timeout:1 attempts:1"})
    with entered(server.pid, "net"):
        lab.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", 53))
        client = server.connect()
    watch = lab.watch(server)

    stall = provoke(client, watch, "resolve unanswered.invalid.")
    assert stall["duration_ms"] > 990
    assert (stall["cause"], stall["culprit"]["function"]) == ("dns", "resolve_name")
    assert "127.0.0.1:53" in stall["resource"]
    assert len(watch.stop()["loops"]) == 1


def test_many_short_naps_are_one_sleep_stall(lab):
    server = lab.serve("libev_loop")
    stall = provoke(server.connect(), lab.watch(server), f"nap {scaled(40)}")
    assert (stall["cause"], stall["culprit"]["function"]) == ("sleep", "nap_repeatedly")
    assert "ev_run" in functions(stall)


def test_write_to_a_full_pipe_blames_the_reader(lab):
    read_end, write_end = os.pipe()
    reader = lab.spawn(sys.executable, "-c", SLOW_READER, scaled(300), stdin=read_end)
    server = lab.serve("libuv_loop", pass_fds=[write_end])
    os.close(read_end)
    os.close(write_end)
    reader.wait_for_output("ready")

    stall = provoke(server.connect(), lab.watch(server), f"log {write_end}")
    assert (stall["cause"], stall["culprit"]["function"]) == ("pipe", "write_log")
    assert stall["blocker"]["pid"] == reader.pid
    assert "pipe" in stall["resource"]


def test_held_mutex_blames_the_holder_and_shows_its_stack(lab):
    server = lab.serve("poll_loop")
    stall = provoke(server.connect(), lab.watch(server), f"lock {scaled(300)}")
    assert (stall["cause"], stall["culprit"]["function"]) == ("lock", "take_held_mutex")
    holder = stall["blocker"]
    assert (holder["pid"], holder["comm"]) == (server.pid, "holder")
    assert Path(f"/proc/{server.pid}/task/{holder['tid']}/comm").read_text() == "holder\n"
    assert "hold_mutex" in functions(holder)


def test_system_blames_the_child(lab):
    server = lab.serve("select_loop")
    command = f"echo $$; sleep {scaled(300) / 1000}"
    stall = provoke(server.connect(), lab.watch(server), f"system {command}")
    assert (stall["cause"], stall["culprit"]["function"]) == ("child", "run_command")
    assert stall["blocker"]["pid"] == int(server.stdout.split()[-1])


def test_touching_a_file_mapped_from_a_slow_mount_is_a_fault(lab):
    (lab.dir / "table.bin").write_text("contents")
    filesystem, mount = slow_mount(lab, read_ms=scaled(300))
    server = lab.serve("epoll_loop", prefix=in_mounts_of(filesystem))
    stall = provoke(server.connect(), lab.watch(server), f"touch {mount}/table.bin")
    assert (stall["cause"], stall["culprit"]["function"]) == ("fault", "touch_mapped_file")
    assert f"{mount}/table.bin" in stall["resource"]


@pytest.mark.parametrize("idle_clients", [0, 600])
def test_clients_that_were_held_up_are_counted(lab, idle_clients):
    server = lab.serve("epoll_loop")
    for _ in range(idle_clients):
        server.connect().request("ping")
    stalling, *established = (server.connect() for _ in range(4))
    for client in established:
        client.request("ping")
    watch = lab.watch(server)
    stalling.send("deadlock")
    server.wait_for_output("deadlocked")
    for client in established:
        client.send("ping")
    for _ in range(5):
        server.connect()

    def all_are_counted(stall):
        return {"ready": 3, "queued": 5}.items() <= (stall.get("waiting") or {}).items()

    assert watch.wait_for("stall", all_are_counted)["cause"] == "lock"
