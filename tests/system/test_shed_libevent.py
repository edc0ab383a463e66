"""The rest of libevent under shedding."""

import contextlib
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import wait_until
from harness.paths import AGENT, SERVERS
from harness.server import Client
from harness.shedding import (Gate, agent_env, ask, check_can_shed, clients, hear, hear_page,
                              sanitized, send_get, serve, stall, stays_silent)

LIBRARIES = ["libevent-2.1.so.7", "libevent_openssl-2.1.so.7", "libevent_pthreads-2.1.so.7"]
STAGES = ["request", "header", "chunk", "response", "complete"]


def exported_functions(lab, library):
    lines = lab.run("nm", "-D", "--defined-only", library).stdout.splitlines()
    return {name for _, kind, name in map(str.split, lines) if kind == "T"}


def test_every_function_of_libevent_is_accounted_for(lab):
    paths = [lab.run("cc", f"-print-file-name={name}").stdout.strip() for name in LIBRARIES]
    theirs = set().union(*(exported_functions(lab, path) for path in paths))
    wrapped = exported_functions(lab, AGENT)
    text = Path(__file__).with_name("libevent_functions.txt").read_text()
    unwrapped = {name for line in text.splitlines() for name in line.partition("#")[0].split()}
    assert theirs - wrapped - unwrapped == set()
    assert wrapped & unwrapped == set()


def test_signals_are_delivered_during_a_stall_and_held_for_a_stalled_tree(lab):
    server = serve(lab, "shed_libevent")
    slow, other = clients(server, 2)
    ask(slow, f"signal {signal.SIGUSR1.value}")
    ask(other, f"signal {signal.SIGUSR2.value}")
    gate = stall(lab, server, slow)
    for _ in range(3):
        server.signal(signal.SIGUSR1)
        server.signal(signal.SIGUSR2)
        assert hear(other).text == "signal"
    assert stays_silent(slow)
    gate.open()
    assert [hear(slow).text for _ in range(4)] == ["", "signal", "signal", "signal"]


def test_a_spare_keeps_to_priorities(lab):
    server = serve(lab, "shed_libevent", LOOPWATCH_SPARES=1)
    first, second, *waiting = clients(server, 5)
    for client, priority in zip(waiting, [2, 1, 0]):
        ask(client, f"priority {priority}")
    stall(lab, server, first)
    gate = stall(lab, server, second)
    for client in waiting:
        client.send("serial")
    gate.open()
    assert [hear(client).text for client in waiting] == ["2", "1", "0"]


@pytest.mark.parametrize("commands", ["timeout 20;{};timeout 0", "timeout 20;{};timeout 60000"])
def test_a_timeout_that_the_stalled_handler_withdraws_does_not_fire(lab, commands):
    server = serve(lab, "shed_libevent")
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow, commands)
    ask(other, "timer 50")
    hear(other)
    gate.open()
    assert hear(slow).text == ""
    assert ask(slow, "serial").text == "0"


def strand_a_timeout(lab, commands, meanwhile=""):
    """Returns a client whose handler ran `commands`, and returned while its timeout was in a batch
    that a stalled spare had begun. It sent `meanwhile` before that timeout was noticed.
    """
    server = serve(lab, "shed_libevent", LOOPWATCH_SPARES=1, LOOPWATCH_WATCHDOG="100ms")
    slow, first, second = clients(server, 3)
    gates = [stall(lab, server, slow, commands), stall(lab, server, first)]
    if meanwhile:
        slow.send(meanwhile)
    # The spare's next batch is this request, and behind it the timeout.
    last_gate = Gate(lab, server)
    second.send(last_gate.path)
    assert stays_silent(second)
    gates[1].open()
    last_gate.wait()
    gates[0].open()
    return slow


@pytest.mark.parametrize("withdrawal", ["timeout 0", "timeout 60000"])
def test_a_timeout_is_withdrawn_from_a_batch_that_a_stalled_spare_has_begun(lab, withdrawal):
    slow = strand_a_timeout(lab, "timeout 20;{};" + withdrawal)
    assert [hear(slow).text, ask(slow, "serial").text] == ["", "0"]
    assert stays_silent(slow)


def test_a_descriptor_with_data_does_not_time_out_just_after_it_was_held(lab):
    slow = strand_a_timeout(lab, "timeout 20;{}", meanwhile="timeout 0;serial")
    assert [hear(slow).text, hear(slow).text] == ["", "0"]


def test_a_held_descriptor_with_data_does_not_time_out(lab):
    server = serve(lab, "shed_libevent")
    slow, other = clients(server, 2)
    gate = stall(lab, server, slow, "timeout 20;{}")
    slow.send("timeout 0;serial")
    ask(other, "timer 50")
    hear(other)
    gate.open()
    assert [hear(slow).text, hear(slow).text] == ["", "0"]


@pytest.mark.parametrize("how", ["break", "exit"])
@pytest.mark.parametrize("first_to_return", [0, 1])
def test_the_loop_is_left_once_every_handler_has_returned(lab, how, first_to_return):
    server = serve(lab, "shed_libevent")
    first, second, other = clients(server, 3)
    gates = [stall(lab, server, first), stall(lab, server, second)]
    ask(other, f"leave {how}")
    gates.pop(first_to_return).open()
    assert stays_silent(other) and "left" not in server.stdout
    gates[0].open()
    assert server.wait() == 0
    assert f"left by {how}" in server.stdout


def test_a_loop_that_is_run_once_at_a_time_goes_on_while_a_spare_is_stalled(lab):
    server = serve(lab, "shed_libevent", "once", LOOPWATCH_SPARES=1)
    first, second, other = clients(server, 3)
    gates = [stall(lab, server, first), stall(lab, server, second)]
    gates[0].open()
    assert [ask(other).tid for _ in range(3)] == [server.pid] * 3


def test_another_threads_event_del_waits_for_the_callback(lab):
    server = serve(lab, "shed_libevent", USE_THREADS=1)
    client = server.connect()
    gate = stall(lab, server, client, "thread delete;{}")
    server.wait_for_output("deleting")
    assert stays_silent(client)
    gate.open()
    assert [hear(client).text, hear(client).text] == ["", "deleted"]


def test_another_threads_timer_wakes_the_spare(lab):
    server = serve(lab, "shed_libevent", USE_THREADS=1)
    slow, other = clients(server, 2)
    stall(lab, server, slow)
    other.send("thread timer")
    assert {hear(other).text, hear(other).text} == {"", "timer"}


@pytest.mark.parametrize("variable", ["EVENT_EPOLL_USE_CHANGELIST", "EVENT_PRECISE_TIMER"])
def test_variants_of_the_epoll_back_end_are_shed(lab, variable):
    server = serve(lab, "shed_libevent", **{variable: 1})
    stall(lab, server, server.connect())
    other = server.connect()
    ask(other, "timer 5")
    assert hear(other).text == "timer"


@pytest.mark.parametrize("kind", ["filter", "pair"])
def test_coupled_bufferevents_are_one_tree(lab, kind):
    check_can_shed("libevent")
    assert lab.run(SERVERS / "shed_coupled", kind, env=agent_env()).stdout == "exclusive\n"


def start_proxy(lab, sanitizer=""):
    upstream = serve(lab, "epoll_http_server")
    program = sanitized(sanitizer, "evhttp_proxy") if sanitizer else "evhttp_proxy"
    return upstream, serve(lab, program, upstream.port, sanitizer=sanitizer,
                           LOOPWATCH_WATCHDOG="2ms")


@pytest.mark.parametrize("stage", STAGES)
def test_a_proxy_serves_others_whichever_callback_stalls(lab, stage):
    _, proxy = start_proxy(lab)
    slow, other = proxy.connect(), proxy.connect()
    for _ in range(3):
        assert slow.get("/never/0/")[0] == other.get("/never/0/")[0] == 200
    send_get(slow, f"/{stage}/600000/")
    for _ in range(20):
        assert other.get("/request/1/")[0] == 200


def test_a_proxy_times_out_an_upstream_during_a_stall(lab):
    upstream, proxy = start_proxy(lab)
    send_get(proxy.connect(), "/request/600000/")
    assert proxy.connect().get("/never/0" + Gate(lab, upstream).path)[0] == 504


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_proxy_survives_clients_that_pipeline_and_hang_up_in_their_own_stalls(lab, sanitizer):
    _, proxy = start_proxy(lab, sanitizer)

    def misbehave(seed):
        dice = random.Random(seed)
        for _ in range(15):
            with contextlib.closing(Client(proxy.port)) as client:
                count = dice.randint(1, 4)
                for _ in range(count):
                    send_get(client, f"/{dice.choice(STAGES)}/{dice.choice([0, 0, 8])}/")
                for _ in range(dice.choice([count, count, count - 1, 0])):
                    hear_page(client)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(misbehave, range(8)))
    other = proxy.connect()
    wait_until(lambda: other.get("/pending")[1] == b"0", "every exchange to finish")
    send_get(proxy.connect(), "/request/600000/")
    assert [other.get("/never/0/")[0] for _ in range(5)] == [200] * 5
