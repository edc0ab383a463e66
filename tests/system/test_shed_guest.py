"""The agent is a guest: whatever the program does to itself, it goes on working."""

import signal
import sys
from pathlib import Path

import pytest

from harness import AGENT, SERVERS, wait_until
from harness.shedding import (ADAPTERS, agent_env, ask, clients, hear, serve, stall, stays_silent,
                              threads)

both_adapters = pytest.mark.parametrize("adapter", ADAPTERS)
# Of no account, so that the limit on a user's threads counts only the server's.
UNUSED_UID = 61234
ID_CALLS = ["setuid", "setgid", "seteuid", "setegid", "setreuid", "setregid", "setresuid",
            "setresgid", "setgroups", "initgroups"]
# Leaves the calling thread able to change its ids, and no other.
OUTRANK = f"keepcaps;setuid {UNUSED_UID + 1};capset ids"


def on_spare(lab, server, commands="/"):
    """The reply to commands that were run while another handler was stalled."""
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow)
    reply = ask(other, commands)
    gate.open()
    assert hear(slow).tid != reply.tid
    return reply


def assert_serial(lab, server):
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow)
    other.send("/")
    assert stays_silent(other)
    gate.open()
    assert hear(slow).tid == hear(other).tid == server.pid


def ask_owner(server, commands):
    """Only a server whose threshold is long is sure to run them on its own thread."""
    reply = ask(server.connect(), commands)
    assert reply.tid == server.pid
    return reply


def status_of(pid, tid, field):
    status = Path(f"/proc/{pid}/task/{tid}/status").read_text()
    return status.split(f"\n{field}:")[1].split("\n")[0].split()


def serve_patiently(lab, adapter, *args):
    return serve(lab, adapter, *args, LOOPWATCH_WATCHDOG="200ms")


def test_only_libc_is_linked_and_nothing_of_the_agents_own_is_exported(lab):
    dynamic = lab.run("readelf", "--dynamic", AGENT).stdout
    needed = [line.split("[")[1] for line in dynamic.splitlines() if "NEEDED" in line]
    assert all(name.startswith(("libc.so", "ld-linux")) for name in needed)
    names = lab.run("nm", "-D", "--defined-only", "--just-symbols", AGENT).stdout.split()
    check = ("import ctypes, sys; known = ctypes.CDLL('libevent_openssl-2.1.so.7'), "
             "ctypes.CDLL('libevent-2.1.so.7'); print(*(name for name in sys.argv[1:] "
             "if not any(hasattr(library, name) for library in known)))")
    assert lab.run(sys.executable, "-c", check, *names).stdout.split() == [
        "loopwatch_allow_shedding", "loopwatch_group"]


def test_an_undeclared_program_gets_no_thread_descriptor_or_block(lab):
    servers = [lab.serve("shed_libevent"), serve(lab, "shed_libevent", LOOPWATCH_SHED="")]
    assert len({ask(server.connect(), "fd").text for server in servers}) == 1
    assert threads(servers[1].pid) == [servers[1].pid]
    assert "memfd" not in Path(f"/proc/{servers[1].pid}/maps").read_text()


@pytest.mark.parametrize("declaration", ["", "libevent"])
def test_a_libevent_that_is_loaded_late_and_privately_works(lab, declaration):
    script = ("import ctypes; event = ctypes.CDLL('libevent-2.1.so.7');"
              "event.event_base_new.restype = ctypes.c_void_p;"
              "base = ctypes.c_void_p(event.event_base_new());"
              "event.event_base_loopexit(base, None); event.event_base_dispatch(base);"
              "print(event.event_base_got_exit(base))")
    env = agent_env(LOOPWATCH_SHED=declaration)
    assert lab.run(sys.executable, "-c", script, env=env).stdout == "1\n"


@pytest.mark.parametrize("name", ["event_add", "event_del", "event_free", "event_pending"])
def test_another_librarys_function_with_a_name_of_libevents_is_only_forwarded(lab, name):
    source, library = lab.dir / "namesake.c", lab.dir / "namesake.so"
    source.write_text(f"int {name}(int a, int b, int c, int d, int e) {{ return a+b+c+d+e; }}")
    lab.run("cc", "-shared", "-fPIC", source, "-o", library)
    script = (f"import ctypes; ctypes.CDLL('{library}', ctypes.RTLD_GLOBAL);"
              f"print(*(ctypes.CDLL(None).{name}(1, 2, 4, 8, 16) for _ in range(2)))")
    env = agent_env(LOOPWATCH_SHED="")
    assert lab.run(sys.executable, "-c", script, env=env).stdout == "31 31\n"


def test_wrappers_work_before_the_agents_constructor_and_keep_errno(lab):
    lab.run(SERVERS / "early_caller", env=agent_env())


@both_adapters
def test_a_parked_spare_blocks_signals_and_a_handler_has_the_loops_mask(lab, adapter):
    server = serve_patiently(lab, adapter)
    mask = ask_owner(server, f"block-signal {signal.SIGUSR2.value};status SigBlk").text
    spare = max(set(threads(server.pid)) - {server.pid})
    parked = int(status_of(server.pid, spare, "SigBlk")[0], 16)
    assert all(parked >> number - 1 & 1 for number in (signal.SIGTERM, signal.SIGCHLD))
    assert on_spare(lab, server, "status SigBlk").text == mask == f"{1 << signal.SIGUSR2 - 1:016x}"


@both_adapters
@pytest.mark.parametrize("command, field", [
    (f"setuid {UNUSED_UID}", "Uid"), ("capset", "CapEff"), ("refuse acct", "Seccomp:")])
def test_a_spare_has_no_more_privilege_than_the_loop(lab, adapter, command, field):
    server = serve_patiently(lab, adapter)
    before = ask_owner(server, f"status {field}").text
    after = ask_owner(server, f"{command};status {field}").text
    assert on_spare(lab, server, f"status {field}").text == after != before


@both_adapters
def test_a_spare_is_in_the_loops_landlock_domain(lab, adapter):
    server = serve_patiently(lab, adapter)
    assert ask_owner(server, "open-root").text == "ok"
    if ask_owner(server, "landlock").text != "ok":
        pytest.skip("this kernel has no Landlock")
    assert on_spare(lab, server, "open-root").text == "EACCES"


@both_adapters
def test_a_spare_follows_the_loop_to_a_table_of_descriptors_of_its_own(lab, adapter):
    server = serve_patiently(lab, adapter)
    ask_owner(server, "unshare-descriptors")
    on_spare(lab, server)


@both_adapters
def test_nothing_is_shed_between_a_drop_of_privilege_and_the_next_wait(lab, adapter):
    server = serve_patiently(lab, adapter)
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow, "capset;{}")
    other.send("status CapEff")
    wait_until(lambda: threads(server.pid) == [server.pid], "the spare to retire")
    gate.open()
    assert int(hear(other).text, 16) == 0


@both_adapters
@pytest.mark.parametrize("commands", [
    "refuse clone", "refuse eventfd", f"limit-threads 1;setuid {UNUSED_UID}"])
def test_a_program_that_may_not_have_spares_runs_serially(lab, adapter, commands):
    assert_serial(lab, serve(lab, adapter, commands))


@both_adapters
def test_the_watchdog_sheds_without_a_memfd(lab, adapter):
    on_spare(lab, serve(lab, adapter, "refuse memfd_create"))


@both_adapters
@pytest.mark.parametrize("how", ["fork", "vfork"])
def test_a_child_that_closes_everything_and_execs_disturbs_nothing(lab, adapter, how):
    server = serve(lab, adapter)
    old = server.connect()
    assert ask(old, f"helper {how}").text == "0"
    assert on_spare(lab, server, f"helper {how}").text == "0"
    assert ask(old) and on_spare(lab, server)


@both_adapters
def test_a_fork_that_waits_for_a_handlers_lock_does_not_hold_up_that_handler(lab, adapter):
    server = serve(lab, adapter)
    holder, forker = clients(server, 2)
    gate = stall(lab, server, holder, "lock take;{};timer 1;lock release")
    forker.send("helper fork")
    server.wait_for_output("forking")
    gate.open()
    assert [hear(holder).text, hear(forker).text] == ["", "0"]


@both_adapters
@pytest.mark.parametrize("when", ["before the first wait", "in a handler"])
def test_a_daemon_gets_spares_of_its_own(lab, adapter, when):
    commands = "daemonise;reinit" if adapter == "shed_libevent" else "daemonise"
    server = serve_patiently(lab, adapter, *(["/sleep/100;" + commands] if "first" in when else []))
    if "handler" in when:
        ask(server.connect(), commands)
    wait_until(lambda: not server.running, "the parent to exit")
    assert on_spare(lab, server, "status Tgid").text != str(server.pid)


@both_adapters
@pytest.mark.parametrize("how", ["close_range", "dup2"])
def test_shedding_survives_the_loss_of_the_agents_descriptor(lab, adapter, how):
    server = serve(lab, adapter)
    first, second, other = clients(server, 3)
    assert ask(other, f"close-strangers {how}").text == "closed"
    gates = [stall(lab, server, first), stall(lab, server, second, "timer 1;{}")]
    assert ask(other, f"close-strangers {how}").text == "closed"
    for gate in gates:
        gate.open()
    assert [hear(second).text, hear(second).text] == ["", "timer"]
    on_spare(lab, server)


@both_adapters
def test_shedding_survives_closefrom(lab, adapter):
    server = serve(lab, adapter, "fd")
    client = server.connect()
    ask(client, f"closefrom {int(ask(client, 'fd').text) + 1}")
    on_spare(lab, server)


@both_adapters
@pytest.mark.parametrize("who", ["the stalled handler", "a spare"])
def test_exit_during_a_stall_ends_the_process(lab, adapter, who):
    server = serve(lab, adapter)
    first, second, other = clients(server, 3)
    gate = stall(lab, server, first, "{};exit 7")
    stall(lab, server, second)
    if who == "a spare":
        other.send("exit 7")
    else:
        gate.open()
    assert server.wait() == 7


def test_spares_do_not_outlive_the_programs_last_thread(lab):
    server = serve_patiently(lab, "shed_epoll")
    server.connect().send("end-thread")
    assert server.wait() == 0


@pytest.mark.parametrize("how", ["dup", "dup2", "fcntl"])
def test_a_duplicate_of_the_instance_is_the_same_loop(lab, how):
    on_spare(lab, serve(lab, "shed_epoll", f"duplicate {how}"))


def test_closing_the_instance_waits_for_handlers_on_spares(lab):
    server = serve_patiently(lab, "shed_epoll")
    first, second = clients(server, 2)
    gates = [stall(lab, server, first, "{};close-loop;hang"), stall(lab, server, second)]
    gates[0].open()
    assert stays_silent(first)
    gates[1].open()
    assert hear(first).tid == server.pid


def test_a_closed_loops_spare_is_gone_before_privileges_change(lab):
    server = serve_patiently(lab, "shed_epoll")
    assert ask_owner(server, "close-loop;capset;status Threads;hang").text == "1"


def test_a_wait_that_outlasts_its_instance_takes_nothing_from_the_next_one(lab):
    lab.run(SERVERS / "shed_reopened", env=agent_env(LOOPWATCH_WATCHDOG=""))


def test_a_number_that_pclose_frees_leaves_its_tree(lab):
    server = serve(lab, "shed_epoll")
    slow, other = clients(server, 2)
    ask(slow, "child")
    ask(other, "child")
    stall(lab, server, slow)
    assert ask(other)


def test_a_spare_has_as_much_stack_as_the_loop(lab):
    on_spare(lab, serve(lab, "shed_epoll", "stack-limit 32"), "stack 24")


def test_no_spare_is_left_to_disagree_with_the_loop_about_setuid(lab):
    server = serve_patiently(lab, "shed_epoll")
    assert ask_owner(server, f"capset;try setuid {UNUSED_UID}").text == "EPERM"


def beside_a_stalled_spare(lab, server, commands):
    """What the loop's thread says to the commands. The spare must then finish its own request."""
    first, second = clients(server, 2)
    gates = [stall(lab, server, first, "{};" + commands), stall(lab, server, second)]
    gates[0].open()
    reply = hear(first)
    gates[1].open()
    assert hear(second).tid != reply.tid == server.pid
    return reply.text


@pytest.mark.parametrize("call", ID_CALLS)
def test_a_change_of_ids_that_only_a_stalled_spare_may_make_fails(lab, call):
    server = serve_patiently(lab, "shed_epoll")
    assert beside_a_stalled_spare(lab, server, f"capset;try {call} {UNUSED_UID}") == "EPERM"


@pytest.mark.parametrize("call", ID_CALLS)
def test_a_change_of_ids_that_a_stalled_spare_may_not_make_succeeds(lab, call):
    server = serve_patiently(lab, "shed_epoll")
    field = "Groups" if "groups" in call else "Uid" if "uid" in call else "Gid"
    assert beside_a_stalled_spare(lab, server, f"{OUTRANK};try {call} {UNUSED_UID}") == "ok"
    assert str(UNUSED_UID) in status_of(server.pid, server.pid, field)


@both_adapters
@pytest.mark.parametrize("commands, result", [
    (f"refuse setuid;try setuid {UNUSED_UID}", "EPERM"),
    (f"{OUTRANK};setuid {UNUSED_UID};capset;try setuid {UNUSED_UID}", "ok"),
    (f"{OUTRANK};idler;try setuid {UNUSED_UID}", "EAGAIN"),
], ids=["seccomp", "other ids", "another thread"])
def test_a_stalled_spare_never_makes_setuid_abort(lab, adapter, commands, result):
    assert beside_a_stalled_spare(lab, serve_patiently(lab, adapter), commands) == result


def test_setuid_beside_a_stalled_spare_reaches_every_thread(lab):
    server = serve_patiently(lab, "shed_epoll")
    first, second = clients(server, 2)
    gate = stall(lab, server, first, f"{{}};idler;capset ids;setuid {UNUSED_UID}")
    stall(lab, server, second)
    gate.open()
    hear(first)
    assert {uid for tid in threads(server.pid)
            for uid in status_of(server.pid, tid, "Uid")} == {str(UNUSED_UID)}


def test_setuid_on_a_spare_that_dropped_its_capabilities_fails(lab):
    server = serve_patiently(lab, "shed_epoll")
    assert on_spare(lab, server, f"capset;try setuid {UNUSED_UID}").text == "EPERM"
