"""--fail-on-stall and --ignore, which keep stalls out of a team's test pipeline."""

import pytest

from harness.spans import provoke

# High enough that not even a busy machine causes a stall that was not asked for.
THRESHOLD = ("-t", "400ms")


def test_fail_on_stall_exits_3_after_a_stall(lab):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server, "--fail-on-stall")
    provoke(server.connect(), watch, "sleep 100")
    assert watch.stop(status=3)["loops"][0]["stalls"] >= 1


def test_fail_on_stall_counts_a_stall_that_never_ended(lab):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server, "--fail-on-stall")
    server.connect().send("deadlock")
    watch.wait_for("stall")
    watch.stop(status=3)


def test_fail_on_stall_exits_0_without_one(lab):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server, "--fail-on-stall", *THRESHOLD)
    server.connect().request("sleep 10")
    assert watch.stop(status=0)["loops"][0]["iterations"] > 0


@pytest.mark.parametrize("pattern", ["sleep_once", "sleep_*", "requests_serve"])
def test_ignored_stall_is_counted_apart_and_does_not_fail(lab, pattern):
    server = lab.serve("epoll_loop")
    watch = lab.watch(server, "--fail-on-stall", "--ignore", pattern, *THRESHOLD)
    server.connect().request("sleep 500")
    server.wait_for_state("S")
    [loop] = watch.stop(status=0)["loops"]
    assert (loop["stalls"], loop["ignored"]) == (0, 1)
    assert watch.records("stall") == []


def test_ignore_leaves_other_stalls_alone(lab):
    server = lab.serve("epoll_loop")
    client = server.connect()
    watch = lab.watch(server, "--fail-on-stall", "--ignore", "sleep_once", "--ignore", "compute",
                      *THRESHOLD)
    client.request("sleep 500")
    reported = provoke(client, watch, "compute 500")
    [loop] = watch.stop(status=3)["loops"]
    assert (loop["stalls"], loop["ignored"]) == (1, 1)
    assert watch.stalls() == [reported]
