"""Each kind of target selects its processes and no others, for as long as they come and go."""

import secrets
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import LOOPWATCH, SERVERS, containers, packaged, wait_until, workers
from harness.containers import in_cgroup
from harness.spans import provoke

SERVER = SERVERS / "epoll_loop"


def watched(watch):
    """Stops the watch, and returns the processes in which it reported a loop."""
    watch.stop()
    return {loop["pid"] for loop in watch.records("loop")}


def check_watched(watch, server):
    watch.wait_for("loop", pid=server.pid)
    assert provoke(server.connect(), watch, "sleep 60")["pid"] == server.pid


def check_found_again(lab, selector, command):
    """Beside a bystander, which must not be found."""
    lab.serve(SERVER)
    first = lab.serve(*command)
    watch = lab.watch(*selector)
    check_watched(watch, first)
    first.close()
    second = lab.serve(*command)
    check_watched(watch, second)
    assert watched(watch) == {first.pid, second.pid}
    return watch


def named(lab, name):
    return Path(shutil.copy(SERVER, lab.dir / name))


def check_refused(lab, *args, says):
    line, = lab.run(LOOPWATCH, *args, status=1).stderr.splitlines()
    assert says in line


def test_a_missing_pid_is_refused(lab):
    pid = int(Path("/proc/sys/kernel/pid_max").read_text()) - 1
    while Path(f"/proc/{pid}").exists():
        pid -= 1
    check_refused(lab, "-p", pid, says=f"there is no process {pid}")


def test_a_kernel_thread_is_refused(lab):
    if not Path("/proc/2").exists() or Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("kernel threads are not in this PID namespace")
    check_refused(lab, "-p", 2, says="is a kernel thread")


def test_a_zombie_is_refused(lab):
    zombie = lab.spawn("true")
    wait_until(lambda: not zombie.running, "its exit")
    check_refused(lab, "-p", zombie.pid, says="is a zombie")


def test_a_thread_id_is_refused_with_its_pid(lab):
    process = lab.spawn(sys.executable, "-uc", "import signal, threading\n"
                        "(thread := threading.Thread(target=signal.pause)).start()\n"
                        "print(thread.native_id, 'started')")
    process.wait_for_output("started")
    check_refused(lab, "-p", process.stdout.split()[0], says=f"Use -p {process.pid}.")


@pytest.mark.parametrize("option, value, says", [
    ("--container", "my-container", "is not a container id"),
    ("--container", "pid:[1]", "no process is in the namespace"),
    ("--unit", "system.slice/x.service", "use --cgroup"),
])
def test_a_selector_that_can_never_match_is_refused(lab, option, value, says):
    check_refused(lab, option, value, says=says)


def test_comm_is_found_again_after_a_restart(lab):
    name = secrets.token_hex(6)
    lab.serve(named(lab, name + "x"))
    check_found_again(lab, ["--comm", name], [named(lab, name)])


def test_a_target_that_matches_nothing_is_mentioned_at_once_and_waited_for(lab):
    name = secrets.token_hex(6)
    watch = lab.watch("--comm", name)
    assert "no process matches so far" in watch.stderr
    check_watched(watch, lab.serve(named(lab, name)))
    assert "no process matches" not in lab.watch("--comm", name).stderr


def test_comm_tells_long_names_apart(lab):
    stem = secrets.token_hex(10)
    lab.serve(named(lab, stem + "-other"))
    check_found_again(lab, ["--comm", stem + "-server"], [named(lab, stem + "-server")])


def test_comm_is_found_when_an_old_process_execs(lab):
    name = secrets.token_hex(6)
    script = f'trap "exec {named(lab, name)}" USR1; echo ready; sleep infinity & wait'
    shell = lab.spawn("sh", "-c", script)
    shell.wait_for_output("ready")
    watch = lab.watch("--comm", name)
    shell.signal(signal.SIGUSR1)
    assert watch.wait_for("loop", pid=shell.pid)["comm"] == name


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_port_is_found_again_in_another_network_namespace(lab, host):
    # Bound here so that no other program takes the number.
    reserved = lab.enter_context(socket.socket())
    reserved.bind(("127.0.0.1", 0))
    port = reserved.getsockname()[1]
    inside = ["nsenter", "--net", "--target", containers.network(lab)]
    workers.serve(lab, "--workers", 1, ports=[port + 1], prefix=inside)
    first = workers.serve(lab, "--hosts", host, ports=[port], prefix=inside)
    watch = lab.watch("--port", port)
    expected = set(first.children())
    for pid in expected:
        watch.wait_for("loop", pid=pid)
    first.close()
    second = workers.serve(lab, "--hosts", host, ports=[port], prefix=inside)
    for pid in second.children():
        watch.wait_for("loop", pid=pid)
    assert watched(watch) == expected | set(second.children())


@pytest.mark.parametrize("controller, as_directory", [("", False), ("pids", True)])
def test_cgroup_takes_those_below_it(lab, controller, as_directory):
    inner = containers.cgroup(lab, "app/inner", controller)
    lab.serve(*in_cgroup(containers.cgroup(lab, "apple", controller)), SERVER)
    path = inner.parent if as_directory else f"{lab.dir.name}/app/"
    check_found_again(lab, ["--cgroup", path], [*in_cgroup(inner), SERVER])


def test_an_idle_process_that_is_moved_into_the_cgroup_is_found(lab):
    cgroup = containers.cgroup(lab)
    namespace = containers.PidNamespace(lab)
    server = namespace.serve(SERVER, pid=500)
    watch = namespace.watch("--cgroup", cgroup)
    (cgroup / "cgroup.procs").write_text(str(server.pid))
    assert watch.wait_for("loop", pid=500)["cgroup"] == f"/{lab.dir.name}"


def test_unit_is_found_again_after_a_restart(lab):
    name = secrets.token_hex(6) + "\\x2dapi"
    unit = containers.cgroup(lab, f"system.slice/{name}.service/workers")
    lab.serve(*in_cgroup(containers.cgroup(lab, f"system.slice/my{name}.service")), SERVER)
    check_found_again(lab, ["--unit", name], [*in_cgroup(unit), SERVER])


def test_container_is_found_again_by_a_prefix_of_its_id(lab):
    container = secrets.token_hex(32)
    scope = containers.cgroup(lab, f"libpod-{container}.scope/container")
    lab.serve(*in_cgroup(containers.cgroup(lab, f"libpod-conmon-{container}.scope")), SERVER)
    watch = check_found_again(lab, ["--container", container[:12]], [*in_cgroup(scope), SERVER])
    assert {loop["container"] for loop in watch.records("loop")} == {container}


def test_an_ambiguous_container_prefix_is_refused(lab):
    prefix = secrets.token_hex(31)
    for end in "00", "11":
        lab.serve(*in_cgroup(containers.cgroup(lab, f"docker-{prefix}{end}.scope")), SERVER)
    check_refused(lab, "--container", prefix, says="several containers")


def test_targets_add_up(lab):
    name = secrets.token_hex(6)
    one, two, three, four, _ = (lab.serve(program) for program in
                                (SERVER, SERVER, SERVER, named(lab, name), SERVER))
    watch = lab.watch("-p", f"{one.pid},{two.pid}", "--port", three.port, "--comm", name, four)
    for server in one, two, three, four:
        check_watched(watch, server)
    assert watched(watch) == {one.pid, two.pid, three.pid, four.pid}
    assert len(watch.records("loop")) == 4


def test_watching_ends_when_every_pid_is_gone(lab):
    one, two = lab.serve(SERVER), lab.serve(SERVER)
    watch = lab.watch(one, two)
    one.close()
    check_watched(watch, two)
    two.close()
    assert watch.wait() == 0
    assert watch.records()[-1]["type"] == "summary"


def test_old_and_new_children_are_followed_through_a_reload(lab):
    nginx = packaged.nginx(lab, workers=2)
    nginx.wait_until(lambda: len(nginx.children()) == 2, "its workers")
    old = set(nginx.children())
    watch = workers.watch_all(lab, nginx)
    nginx.signal(signal.SIGHUP)
    nginx.wait_until(lambda: len(set(nginx.children()) - old) == 2, "new workers")
    new = set(nginx.children()) - old
    for pid in new:
        watch.wait_for("loop", pid=pid)
    assert watched(watch) == old | new
    assert watch.stalls() == []


def test_a_new_thread_is_followed(lab):
    process = lab.spawn(sys.executable, "-uc", """
import asyncio, signal, threading, time
async def serve():
    print(threading.get_native_id(), "serves")
    for _ in range(20):
        await asyncio.sleep(0.01)
    time.sleep(0.1)
    await asyncio.sleep(1000)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready")
signal.sigwait([signal.SIGUSR1])
threading.Thread(target=asyncio.run, args=[serve()]).start()""")
    process.wait_for_output("ready")
    watch = lab.watch(process)
    process.signal(signal.SIGUSR1)
    stall = watch.wait_for_stall(cause="sleep")
    assert (stall["pid"], stall["tid"]) == (process.pid, int(process.stdout.split()[1]))


def test_a_reused_pid_is_not_taken_for_the_old_process(lab):
    namespace = containers.PidNamespace(lab)
    old, witness = namespace.serve(SERVER, pid=500), namespace.serve(SERVER, pid=600)
    name = secrets.token_hex(6)
    watch = namespace.watch("-p", "500,600", "--comm", name)
    watch.wait_for("loop", pid=500)
    watch.signal(signal.SIGSTOP)
    watch.wait_for_state("T")
    old.close()
    new = namespace.serve(SERVER, pid=500)
    watch.signal(signal.SIGCONT)
    new.connect().request("sleep 60")
    assert provoke(witness.connect(), watch, "sleep 60")["pid"] == 600
    assert watch.stalls(pid=500) == []
    watch.signal(signal.SIGSTOP)
    watch.wait_for_state("T")
    new.close()
    namespace.serve(named(lab, name), pid=500)
    watch.signal(signal.SIGCONT)
    watch.wait_for("loop", pid=500, comm=name)
    assert len(watch.records("loop", pid=500)) == 2


@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_with_no_target_only_servers_of_our_own_pid_namespace_are_reported(lab, flags):
    outside = lab.serve(SERVER)
    namespace = containers.PidNamespace(lab)
    namespace.serve(sys.executable, "-uc", """
import select, socket
ours, theirs = socket.socketpair()
epoll = select.epoll()
epoll.register(ours, select.EPOLLIN)
print("listening on 1")
while True:
    epoll.poll(0.01)""", pid=400)
    namespace.serve(SERVER, pid=500)
    watch = namespace.watch(*flags)
    late = namespace.serve(SERVER)
    late_pid = containers.inner_pid(late.pid)
    watch.wait_for("loop", pid=late_pid)
    outside.connect().request("sleep 60")
    assert provoke(late.connect(), watch, "sleep 60")["pid"] == late_pid
    assert watched(watch) == {500, late_pid} | ({400} if flags else set())
    assert len(watch.stalls()) == 1
    assert watch.records()[-1].get("unreported_loops", 0) == (0 if flags else 1)
