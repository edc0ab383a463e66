"""loopwatch daemon: rules, reloading, readiness and its recording."""

import os
import re
import shutil
import signal
import socket

import pytest

from harness import LOOPWATCH, ROOT, SERVERS, TIMEOUT_S, functions
from harness.isolation import AS_NOBODY
from harness.spans import provoke


class Service:
    """A daemon, and the socket on which it would notify systemd."""

    def __init__(self, lab, config, **options):
        self.path = lab.dir / "loopwatch.conf"
        self.path.write_text(config)
        self.socket = lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.socket.bind(str(lab.dir / "notify"))
        self.socket.settimeout(TIMEOUT_S)
        self.watch = lab.watch("daemon", "--config", self.path,
                               env={"NOTIFY_SOCKET": lab.dir / "notify"}, **options)
        self.wait_for("READY=1")

    def wait_for(self, state):
        while state not in self.socket.recv(4096).decode().split("\n"):
            pass

    def reload(self, config):
        self.path.write_text(config)
        self.watch.signal(signal.SIGHUP)
        self.wait_for("RELOADING=1")
        self.wait_for("READY=1")


def test_each_section_has_its_own_threshold(lab):
    tight, loose = lab.serve("epoll_loop"), lab.serve("epoll_loop")
    service = Service(lab, f"threshold = 20s\n[loose]\npid = {loose.pid}\n"
                           f"[tight]\nport = {tight.port}\nthreshold = 30ms\n")
    loose.connect().request("sleep 60")
    provoke(tight.connect(), service.watch, "sleep 60")
    service.watch.stop()
    service.wait_for("STOPPING=1")
    assert service.watch.records("loop", pid=loose.pid)
    assert not service.watch.records("stall", pid=loose.pid)


def test_a_reload_takes_effect_and_the_recording_goes_on(lab):
    old, new = lab.serve("epoll_loop"), lab.serve("epoll_loop")
    output = f"output = {lab.dir}/stalls.zst\n"
    service = Service(lab, f"{output}pid = {old.pid}")
    provoke(old.connect(), service.watch, "sleep 60")
    service.reload(f"{output}pid = {new.pid}")
    old.connect().request("sleep 60")
    provoke(new.connect(), service.watch, "sleep 60")
    service.watch.stop()
    assert [stall["pid"] for stall in service.watch.stalls()] == [old.pid, new.pid]
    assert lab.run("zstd", "-dc", lab.dir / "stalls.zst").stdout == service.watch.stdout


@pytest.mark.parametrize("bad, words", [("comm = no-such-name\nthreshold = fast", ".conf:2: "),
                                        ("pid = 4194304", "4194304")])
def test_a_bad_reload_leaves_the_old_settings_in_force(lab, bad, words):
    server = lab.serve("epoll_loop")
    service = Service(lab, f"pid = {server.pid}")
    service.reload(bad)
    assert words in service.watch.stderr and "old settings" in service.watch.stderr
    provoke(server.connect(), service.watch, "sleep 60")


def test_a_reload_that_names_a_process_that_is_gone_leaves_the_watch_alone(lab):
    gone, server = lab.serve("epoll_loop"), lab.serve("epoll_loop")
    config = f"pid = {gone.pid}, {server.pid}"
    service = Service(lab, config)
    gone.close()
    service.reload(config)
    provoke(server.connect(), service.watch, "sleep 60")
    assert len(service.watch.records("start")) == 1


def test_a_restart_keeps_the_earlier_recording(lab):
    server = lab.serve("epoll_loop")
    for _ in range(2):
        watch = lab.watch("daemon", server, "-o", lab.dir / "stalls.zst")
        provoke(server.connect(), watch, "sleep 60")
        watch.stop()
    report = lab.run(LOOPWATCH, "report", "--cause", "sleep", *lab.dir.glob("stalls.zst*"))
    assert "2 stalls" in report.stdout


def test_the_units_capabilities_are_enough_for_another_users_server(lab):
    unit = (ROOT / "tools/package/loopwatch.service.in").read_text()
    names = re.findall(r"CAP_(\w+)", " ".join(re.findall(r"^CapabilityBoundingSet=.*", unit, re.M)))
    allowed = ",".join(["-all", *(f"+{name.lower()}" for name in names)])
    program = shutil.copy(SERVERS / "epoll_loop", lab.dir)
    server = lab.serve(*AS_NOBODY, program)
    os.unlink(program)
    service = Service(lab, f"port = {server.port}",
                      prefix=["setpriv", "--no-new-privs", f"--bounding-set={allowed}"])
    client = server.connect()
    assert "compute_hash" in functions(provoke(client, service.watch, "compute 200"))
    blocked = functions(provoke(client, service.watch, "sleep 200"))
    assert "sleep_once" in blocked and "hrtimer_nanosleep" in blocked
    assert service.watch.stderr == ""
