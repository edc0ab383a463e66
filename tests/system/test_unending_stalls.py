"""Stalls that never end, or that began before the watching did."""

import signal

import pytest

from harness import functions
from harness.spans import scaled


def test_callback_that_never_returns_is_reported_while_it_lasts(lab):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server)
    server.connect().send("hang")
    update = watch.wait_for("stall", lambda stall: stall["duration_ms"] >= 1000, state="open")
    assert (update["cause"], update["culprit"]["function"]) == ("cpu", "hang_until_continued")
    watch.stop()

    *opened, last = watch.records("stall", id=update["id"])
    assert {stall["state"] for stall in opened} == {"open"}
    assert last["state"] == "unfinished"
    assert last["flagged_ns"] - last["start_ns"] >= 20_000_000


@pytest.mark.parametrize("action", ["exit", "exec"])
def test_exit_or_exec_in_a_stall_leaves_it_unfinished(lab, action):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server)
    server.connect().send(f"{action} {scaled(300)}")
    stall = watch.wait_for_stall(state="unfinished")
    assert (stall["cause"], stall["culprit"]["function"]) == ("sleep", "sleep_once")
    assert f"{action}_after" in functions(stall)
    assert stall["duration_ms"] >= scaled(300)

    [loop] = watch.stop()["loops"]
    assert loop["stalls"] >= 1
    assert watch.stalls(id=stall["id"]) == [stall]


def test_watching_ends_by_itself_when_the_target_is_killed_in_a_stall(lab):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server)
    server.connect().send("deadlock")
    watch.wait_for("stall", lambda stall: stall["duration_ms"] >= 1000, state="open")
    server.signal(signal.SIGKILL)

    assert watch.wait() == 0
    assert watch.records()[-1]["type"] == "summary"
    assert [stall["cause"] for stall in watch.stalls(state="unfinished")] == ["lock"]


@pytest.mark.parametrize("name", ["epoll_loop", "libevent_loop", "libuv_loop"])
def test_deadlock_from_before_attach_is_found_while_a_client_waits(lab, name):
    server = lab.serve(name)
    server.connect().send("deadlock")
    server.wait_for_output("deadlocked")
    server.connect().send("ping")
    watch = lab.watch(server)

    stall = watch.wait_for("stall", lambda stall: stall["stack"])
    assert stall["before_attach"] is True
    assert (stall["cause"], stall["culprit"]["function"]) == ("lock", "take_mutex_twice")
    assert stall["duration_ms"] <= scaled(2000)
