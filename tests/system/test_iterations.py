"""Where iterations begin and end, for every kind of wait."""

import pytest

from harness import functions
from harness.hooks import has_hook
from harness.spans import Span, provoke, scaled

LOOPS = ["epoll_loop", "poll_loop", "select_loop", "io_uring_loop"]
WAIT_CALLS = [*LOOPS, "epoll_loop epoll_pwait", "epoll_loop epoll_pwait2", "poll_loop ppoll",
              "select_loop pselect6"]


def waits_so_far(reply):
    return int(reply.split()[2])


@pytest.mark.parametrize("command", WAIT_CALLS)
def test_iteration_count_equals_the_servers_own(lab, command):
    server = lab.serve(*command.split())
    client = server.connect()
    before = waits_so_far(client.request("ping"))
    server.wait_for_state("S")
    watch = lab.watch(server)

    for _ in range(200):
        client.request("ping")
    # With requests waiting, a wait returns without sleeping.
    client.send("\n".join(["ping"] * 300))
    after = [waits_so_far(client.receive()) for _ in range(300)][-1]
    server.wait_for_state("S")

    [counted] = watch.stop()["loops"]
    assert counted["iterations"] == after - before == 500
    [loop] = watch.records("loop")
    assert (loop["pid"], loop["tid"], loop["agent"]) == (server.pid, server.pid, False)
    assert loop["wait"] == command.split("_loop")[0]


def test_no_iteration_is_missed_while_cheaper_hooks_take_over(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    before = waits_so_far(client.request("ping"))
    server.wait_for_state("S")
    watch = lab.watch(server, env={"LOOPWATCH_HOOK": ""})

    def ping():
        client.send("\n".join(["ping"] * 100))
        return [waits_so_far(client.receive()) for _ in range(100)][-1]

    watch.wait_until(lambda: ping() and not has_hook(watch, "sys_enter"), "the first hook to go")
    waits = ping() - before
    server.wait_for_state("S")
    [counted] = watch.stop()["loops"]
    # A wait that is entered in the very instant of the change is seen by both hooks.
    assert counted["iterations"] in (waits, waits + 1)


@pytest.mark.parametrize("name", LOOPS)
def test_computing_and_blocking_are_timed_in_every_kind_of_loop(lab, name):
    server = lab.serve(name)
    client = server.connect()
    watch = lab.watch(server)
    computing = provoke(client, watch, f"compute {scaled(150)}")
    blocking = provoke(client, watch, f"sleep {scaled(150)}")

    assert (computing["cause"], computing["culprit"]["function"]) == ("cpu", "compute_hash")
    assert (blocking["cause"], blocking["culprit"]["function"]) == ("sleep", "sleep_once")
    assert computing["time_ms"]["running"] > computing["time_ms"]["blocked"]
    assert blocking["time_ms"]["blocked"] > 140
    assert "main" in functions(computing) and "main" in functions(blocking)


@pytest.mark.parametrize("inner", ["poll", "epoll"])
@pytest.mark.parametrize("name", LOOPS)
def test_wait_under_a_callback_is_part_of_the_stall_and_no_loop(lab, name, inner):
    server = lab.serve(name)
    client = server.connect()
    watch = lab.watch(server)
    client.request("ping")
    for _ in range(2):
        stall = provoke(client, watch, f"{inner} {scaled(200)}")
        assert stall["culprit"]["function"] == f"wait_in_{inner}"
    assert len(watch.stop()["loops"]) == 1


@pytest.mark.timing
def test_only_iterations_over_the_threshold_are_stalls(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = lab.watch(server, "-t", "100ms")
    spans = [Span.parse(client.request(f"sleep {ms}")) for ms in (30, 120, 60, 101, 30, 30)]
    server.wait_for_state("S")
    [loop] = watch.stop()["loops"]

    assert len(watch.stalls()) == sum(span.ms > 100 for span in spans)
    assert loop["stalls"] == len(watch.records("stall", state="ended"))
    assert loop["busy_ms"] >= sum(span.ms for span in spans)
    assert loop["max_ms"] >= max(span.ms for span in spans)


def test_stalls_that_barely_pass_the_threshold_are_all_reported(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = lab.watch(server, "-t", "1ms")
    client.send("\n".join(["sleep 1"] * 100))
    spans = [Span.parse(client.receive()) for _ in range(100)]
    server.wait_for_state("S")
    assert not any(watch.stop()["lost"].values())

    stalls = [Span.of(stall) for stall in watch.records("stall", state="ended")]
    assert [sum(stall.holds_middle_of(span) for stall in stalls) for span in spans] == [1] * 100
