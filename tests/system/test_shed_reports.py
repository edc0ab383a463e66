"""loopwatch signals the agent, and each stall's record says what came of it."""

import pytest

from harness import SERVERS, functions, isolation, shedding
from harness.shedding import (ADAPTERS, Gate, another_port, ask, clients, hear, hear_page, send_get,
                              stall)

both_adapters = pytest.mark.parametrize("adapter", ADAPTERS)


def serve(lab, program, *args, **variables):
    return shedding.serve(lab, program, *args, LOOPWATCH_WATCHDOG="", **variables)


def watch_loop(lab, server, *args):
    client = server.connect()
    ask(client)
    watch = lab.watch(server, *args)
    watch.wait_until(lambda: ask(client) and watch.records("loop"), "the loop")
    return watch


def skipped(lab, server, *args, commands="/sleep/200"):
    watch = watch_loop(lab, server, *args)
    ask(server.connect(), commands)
    return watch.wait_for_stall(cause="sleep")["shed"]["skipped"]


@pytest.mark.parametrize("program", ["evhttp_server", "epoll_http_server"])
def test_a_stall_is_shed_and_its_record_says_how_much(lab, program):
    server = serve(lab, program)
    slow, other = server.connect(), server.connect()
    watch = lab.watch(server)
    watch.wait_until(lambda: slow.get("/") and other.get("/") and watch.records("loop"), "the loop")
    assert watch.records("loop")[0]["agent"]
    gate = Gate(lab, server)
    send_get(slow, gate.path)
    gate.wait()
    for client in other, server.connect(), other:
        assert int(client.get("/")[1]) != server.pid
    gate.open()
    assert hear_page(slow) == server.pid
    record = watch.wait_for_stall(tid=server.pid)
    assert "read_fifo" in functions(record)
    assert record["culprit"]["function"] == "read_fifo"
    # The listener and three requests. evhttp also waits to write each reply.
    assert 4 <= record["shed"]["events"] <= (7 if program == "evhttp_server" else 4)
    assert record["shed"]["spares"] == 1
    assert len(watch.stop()["loops"]) == 1


@both_adapters
def test_a_stall_on_a_spare_is_one_of_its_own_and_is_shed_in_turn(lab, adapter):
    server = serve(lab, adapter, LOOPWATCH_SPARES=2)
    watch = watch_loop(lab, server)
    *slow, other = clients(server, 4)
    gates = [stall(lab, server, client) for client in slow[:2]]
    ask(other)
    ask(slow[2], "/sleep/200")
    for gate in reversed(gates):
        gate.open()
    spare = hear(slow[1]).tid
    assert watch.wait_for_stall(tid=server.pid)["shed"] == {"events": 3, "spares": 2}
    assert watch.wait_for_stall(tid=spare)["shed"] == {"events": 2, "spares": 1}
    assert "every spare is busy" in watch.wait_for_stall(cause="sleep")["shed"]["skipped"]


@both_adapters
def test_a_spare_that_finds_nothing_to_do_does_not_end_the_stall(lab, adapter):
    server = serve(lab, adapter)
    watch = watch_loop(lab, server)
    ask(server.connect(), "/sleep/300")
    assert watch.wait_for_stall(cause="sleep")["duration_ms"] >= 300


@both_adapters
def test_shedding_ends_well_when_loopwatch_is_killed_in_a_stall(lab, adapter):
    server = serve(lab, adapter)
    watch = watch_loop(lab, server)
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow)
    ask(other)
    watch.close()
    assert ask(other).tid != server.pid
    gate.open()
    assert hear(slow).tid == ask(slow).tid == server.pid


@both_adapters
def test_each_loop_of_a_process_is_signalled(lab, adapter):
    server = serve(lab, adapter, "loop")
    watch_loop(lab, server)
    for server.port in server.port, another_port(server):
        slow, other = clients(server, 2)
        stall(lab, server, slow)
        assert ask(other)


@both_adapters
def test_the_block_of_a_daemon_is_found(lab, adapter):
    server = serve(lab, adapter)
    # Keeps loopwatch running when the parent has gone.
    watch_loop(lab, server, lab.spawn("sleep", "infinity"))
    ask(server.connect(), "daemonise;reinit" if adapter == "shed_libevent" else "daemonise")
    slow, other = clients(server, 2)
    stall(lab, server, slow)
    assert ask(other)


def test_a_server_in_another_pid_namespace_is_signalled(lab):
    outer = serve(lab, "unshare", "--pid", "--fork", SERVERS / "shed_epoll")
    watch_loop(lab, outer)
    slow, other = clients(outer, 2)
    stall(lab, outer, slow)
    assert ask(other).tid != 1


@pytest.mark.parametrize("adapter, arguments, variables, reason", [
    ("shed_libevent", [], {"LOOPWATCH_SHED": ""}, "not declared"),
    ("shed_epoll", [], {"LOOPWATCH_SHED": "off"}, "LOOPWATCH_SHED is off"),
    ("shed_epoll", [], {"LOOPWATCH_SPARES": 0}, "LOOPWATCH_SPARES is 0"),
    ("shed_libevent", [], {"LOOPWATCH_SPARES": -1}, "malformed"),
    ("shed_epoll", ["refuse clone"], {}, "another thread"),
    ("shed_libevent", [], {"EVENT_NOEPOLL": 1}, "not using epoll"),
    ("shed_libevent", ["use evrpc"], {}, "evrpc"),
    ("shed_libevent", ["use rate-limit"], {}, "rate-limit"),
    ("shed_libevent", ["use locks"], {"USE_THREADS": 1}, "between threads"),
    ("shed_libevent_static", [], {}, "statically"),
])
def test_a_program_that_is_not_shed_is_told_why(lab, adapter, arguments, variables, reason):
    assert reason in skipped(lab, serve(lab, adapter, *arguments, **variables))


def test_a_stall_inside_libevent_is_skipped(lab):
    assert "inside libevent" in skipped(lab, serve(lab, "shed_libevent"), commands="inside 200")


def test_no_shed_leaves_the_agent_alone(lab):
    server = serve(lab, "shed_epoll")
    assert "--no-shed" in skipped(lab, server, "--no-shed")
    assert len(shedding.threads(server.pid)) == 2


def test_a_false_promise_is_reported(lab):
    server = serve(lab, "shed_epoll")
    watch = watch_loop(lab, server)
    slow, other = clients(server, 2)
    fd = ask(slow, "fd").text
    gate = stall(lab, server, slow)
    ask(other, f"touch {fd}")
    gate.open()
    hear(slow)
    ask(slow, "/sleep/200")
    assert "another tree" in watch.wait_for_stall(cause="sleep")["shed"]["skipped"]


def test_a_throttled_loop_is_not_shed(lab):
    server = serve(lab, "shed_epoll")
    watch = watch_loop(lab, server, "-t", "100ms")
    isolation.limit_cpu(lab, server, quota_ms=2, period_ms=50)
    ask(server.connect(), "/compute/400")
    assert "would not help" in watch.wait_for_stall(cause="throttled")["shed"]["skipped"]
