"""What is shed and what is held, for both adapters, under the agent's own watchdog."""

import errno
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import isolation, wait_until
from harness.shedding import (ADAPTERS, Gate, another_port, ask, clients, hear, serve, stall,
                              stays_silent, threads)

both_adapters = pytest.mark.parametrize("adapter", ADAPTERS)


def wake_ups(pid):
    return sum(int(Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()[2])
               for tid in threads(pid))


def cpu_ms(pid):
    return sum(int(Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()[0])
               for tid in threads(pid)) / 1e6


def queue_batch(server, requests):
    """The loop's next wait returns these together, in this order."""
    server.wait_for_state("S")
    server.signal(signal.SIGSTOP)
    server.wait_for_state("T")
    for client, commands in requests:
        client.send(commands)
    server.signal(signal.SIGCONT)


@both_adapters
def test_old_and_new_connections_are_served_and_the_loop_is_handed_back(lab, adapter):
    server = serve(lab, adapter)
    slow, other = clients(server, 2)
    for _ in range(3):
        gate = stall(lab, server, slow)
        assert ask(other).tid != server.pid
        assert ask(server.connect()).tid != server.pid
        gate.open()
        assert hear(slow).tid == server.pid
        wait_until(lambda: ask(other).tid == server.pid, "the loop's own thread to serve")


@both_adapters
def test_the_rest_of_the_batch_is_shed(lab, adapter):
    server = serve(lab, adapter)
    slow, *others = clients(server, 6)
    gate = Gate(lab, server)
    queue_batch(server, [(slow, gate.path), *((other, "/") for other in others)])
    assert all(hear(other).tid for other in others)
    gate.open()


@both_adapters
def test_a_stalled_tree_is_held_without_a_busy_loop(lab, adapter):
    server = serve(lab, adapter)
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow, "timer 1;{}")
    slow.send("fd")
    slow.socket.shutdown(socket.SHUT_WR)
    ask(other)
    before_ms = cpu_ms(server.pid)
    assert stays_silent(slow)
    assert cpu_ms(server.pid) - before_ms < 50
    gate.open()
    assert hear(slow) == (server.pid, "")
    assert hear(slow).text


@both_adapters
def test_what_a_stalled_handler_set_in_motion_fires_on_the_loops_thread(lab, adapter):
    server = serve(lab, adapter, LOOPWATCH_WATCHDOG="100ms")
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow, "timer 1;{}")
    ask(other)
    gate.open()
    assert [hear(slow), hear(slow)] == [(server.pid, ""), (server.pid, "timer")]


@both_adapters
def test_other_trees_timers_fire(lab, adapter):
    server = serve(lab, adapter)
    slow, other = clients(server, 2)
    stall(lab, server, slow)
    asked = time.monotonic()
    ask(other, "timer 50")
    assert hear(other).text == "timer"
    assert time.monotonic() - asked > 0.04


@both_adapters
def test_the_loop_is_taken_back_without_waiting_for_a_stalled_spare(lab, adapter):
    server = serve(lab, adapter, LOOPWATCH_SPARES=1)
    first, second, other = clients(server, 3)
    gates = [stall(lab, server, first), stall(lab, server, second, "timer 1;{}")]
    other.send("/")
    assert stays_silent(other)
    gates[0].open()
    assert hear(other).tid == server.pid
    gates[1].open()
    assert hear(second).tid != server.pid
    assert hear(second).text == "timer"


@both_adapters
def test_fourteen_blocking_handlers_take_two_rounds_with_nine_spares(lab, adapter):
    server = serve(lab, adapter, LOOPWATCH_SPARES=9)
    waiting = {Gate(lab, server): client for client in clients(server, 14)}
    for gate, client in waiting.items():
        client.send(gate.path)
    for size in 10, 4:
        wait_until(lambda: sum(gate.reached for gate in waiting) >= size, f"{size} handlers")
        time.sleep(0.1)
        started = [gate for gate in waiting if gate.reached]
        assert len(started) == size
        assert len(threads(server.pid)) == 10
        for gate in started:
            gate.open()
            hear(waiting.pop(gate))


@both_adapters
@pytest.mark.parametrize("variables", [
    {"LOOPWATCH_SPARES": 0}, {"LOOPWATCH_SHED": "off"}, {"LOOPWATCH_SPARES": "many"},
    {"LOOPWATCH_SHED": "yes"}, {"LOOPWATCH_WATCHDOG": "20"}], ids=str)
def test_the_program_stays_strictly_serial(lab, adapter, variables):
    server = serve(lab, adapter, **variables)
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow)
    other.send("/")
    assert stays_silent(other)
    gate.open()
    assert hear(other).tid == server.pid
    assert threads(server.pid) == [server.pid]


@both_adapters
def test_changing_another_trees_events_merges_them(lab, adapter):
    server = serve(lab, adapter)
    slow, touched, other = clients(server, 3)
    ask(slow, f"touch {ask(touched, 'fd').text}")
    gate = stall(lab, server, slow)
    touched.send("/")
    ask(other)
    assert stays_silent(touched)
    gate.open()
    hear(touched)


@both_adapters
def test_changing_a_running_tree_stops_shedding_for_good(lab, adapter):
    server = serve(lab, adapter)
    slow, meddler, other = clients(server, 3)
    fd = ask(slow, "fd").text
    gate = stall(lab, server, slow)
    ask(meddler, f"touch {fd}")
    for _ in range(2):
        other.send("/")
        assert stays_silent(other)
        gate.open()
        assert hear(slow).tid == hear(other).tid == server.pid
        gate = stall(lab, server, slow)


@both_adapters
def test_a_collected_event_is_dropped_when_its_descriptor_is_closed(lab, adapter):
    server = serve(lab, adapter, LOOPWATCH_WATCHDOG="200ms")
    closer, closed, other = clients(server, 3)
    fd = ask(closed, "fd").text
    queue_batch(server, [(closer, f"replace {fd}"), (closed, "exit 1"), (other, "/")])
    assert hear(closer) and hear(other)
    stall(lab, server, closer)
    assert ask(server.connect()).tid != server.pid


@both_adapters
def test_connections_accepted_by_another_thread_get_a_tree_each(lab, adapter):
    server = serve(lab, adapter, "acceptor")
    server.port = another_port(server)
    slow, other = clients(server, 2)
    stall(lab, server, slow)
    assert ask(other).tid != server.pid
    assert ask(server.connect()).tid != server.pid


@both_adapters
def test_loops_of_one_process_shed_independently(lab, adapter):
    server = serve(lab, adapter, "loop", LOOPWATCH_SPARES=1)
    spares = set()
    for server.port in server.port, another_port(server):
        slow, other = clients(server, 2)
        stall(lab, server, slow)
        spares.add(ask(other).tid)
    assert len(spares) == 2


@both_adapters
def test_an_idle_process_is_not_woken(lab, adapter):
    server = serve(lab, adapter)
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow)
    ask(other)
    gate.open()
    hear(slow)

    def sleeps_through_ten_thresholds():
        before = wake_ups(server.pid)
        time.sleep(0.1)
        return wake_ups(server.pid) == before

    wait_until(sleeps_through_ten_thresholds, "quiet")


def behind_a_throttled_handler(lab, commands):
    """Returns the server, and the client whose request waits behind those commands."""
    server = serve(lab, "shed_epoll", LOOPWATCH_WATCHDOG="200ms")
    slow, other = clients(server, 2)
    isolation.limit_cpu(lab, server, quota_ms=2, period_ms=20)
    queue_batch(server, [(slow, commands), (other, "/")])
    return server, other


@pytest.mark.parametrize("commands", ["/compute/600", "/compute/1200;/sleep/60"])
def test_the_watchdog_does_not_shed_a_loop_that_was_mostly_throttled(lab, commands):
    server, other = behind_a_throttled_handler(lab, commands)
    assert hear(other).tid == server.pid


def test_the_watchdog_sheds_a_throttled_loop_once_it_has_mostly_been_blocked(lab):
    server, other = behind_a_throttled_handler(lab, "/compute/400;/sleep/600000")
    assert hear(other).tid != server.pid


def test_a_group_is_one_tree(lab):
    server = serve(lab, "shed_epoll")
    slow, grouped, other = clients(server, 3)
    assert [ask(client, f"group {name}").text for client, name in
            [(slow, "room"), (grouped, "room"), (other, "hall")]] == ["0"] * 3
    gate = stall(lab, server, slow)
    grouped.send("/")
    ask(other)
    assert stays_silent(grouped)
    assert ask(other, "group room").text == str(-errno.EBUSY)
    gate.open()
    hear(grouped)


def test_misuse_of_the_interface_is_refused(lab):
    expected = [errno.EEXIST, errno.EBUSY, errno.EINVAL, errno.EBADF, errno.EINVAL, errno.ENOENT,
                errno.EBADF]
    assert ask(serve(lab, "shed_epoll").connect(), "misuse").text.split() == [*map(str, expected)]
    assert ask(lab.serve("shed_epoll").connect(), "misuse").text.split() == [str(errno.ENOSYS)] * 7


@pytest.mark.parametrize("command", ["behind-back", "waiter"])
def test_a_loop_that_the_agent_cannot_follow_is_served_without_spares(lab, command):
    server = serve(lab, "shed_epoll")
    client = server.connect()
    ask(client, command)
    own_threads = 2 if command == "waiter" else 1
    if command == "behind-back":
        assert ask(client).tid
    wait_until(lambda: len(threads(server.pid)) == own_threads, "the spare to retire")


def test_nothing_is_kept_for_a_thread_that_hands_its_loop_to_another(lab):
    server = serve(lab, "shed_epoll", LOOPWATCH_WATCHDOG="")
    mover, other = clients(server, 2)
    queue_batch(server, [(mover, "waiter;hang"), (other, "/")])
    assert hear(mover).tid == server.pid
    assert hear(other).tid == ask(mover).tid != server.pid
