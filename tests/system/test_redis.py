"""Stalls in the distribution's Redis: stripped, without frame pointers, and already running."""

import json
import time

import pytest

from harness import functions, packaged
from harness.spans import check_duration

FILL_HASH = "for i = 1, 2000000 do redis.call('HSET', 'big', i, i) end"


def slow_commands_ms(lab, redis, name):
    """What Redis itself measured, oldest first."""
    log = json.loads(lab.run("redis-cli", "-p", redis.port, "--json", "slowlog", "get", -1).stdout)
    return [length_us / 1000 for _, _, length_us, words, *_ in reversed(log) if words[0] == name]


def start_load(lab, redis):
    lab.spawn("redis-benchmark", "-p", redis.port, "-t", "get", "-c", 10, "-n", 10_000_000, "-q")


@pytest.mark.timing
@pytest.mark.parametrize("loaded", [False, True], ids=["idle", "loaded"])
def test_five_sleeps_are_exactly_five_stalls_of_the_right_lengths(lab, loaded):
    redis = packaged.redis(lab)
    client = redis.connect()
    client.request("DEBUG SLEEP 0")
    if loaded:
        start_load(lab, redis)
    watch = lab.watch(redis)
    for count, seconds in enumerate((0.05, 0.1, 0.2, 0.3, 0.5), 1):
        client.request(f"DEBUG SLEEP {seconds}")
        watch.wait_for_stalls(count)
    watch.stop()

    assert len(watch.stalls()) == 5
    for stall, measured_ms in zip(watch.stalls(), slow_commands_ms(lab, redis, "DEBUG")[-5:]):
        check_duration(stall, measured_ms)
        assert stall["cause"] == "sleep"
        assert functions(stall).index("debugCommand") < functions(stall).index("aeMain")


def test_sleep_is_traced_from_the_command_down_to_the_loop(lab):
    redis = packaged.redis(lab)
    client = redis.connect()
    watch = lab.watch(redis)
    client.request("DEBUG SLEEP 0.2")
    stall = watch.wait_for_stall(cause="sleep")
    assert stall["culprit"]["function"] == "debugCommand"
    assert "aeMain" in functions(stall)


@pytest.mark.timing
def test_deleting_a_huge_hash_is_cpu_in_the_function_that_frees_it(lab):
    redis = packaged.redis(lab)
    client = redis.connect()
    client.request(f'EVAL "{FILL_HASH}" 0')
    redis.wait_for_state("S")
    watch = lab.watch(redis)
    assert client.request("DEL big") == ":1"
    stall = watch.wait_for_stall()
    assert stall["cause"] == "cpu"
    assert "dictRelease" in functions(stall)
    check_duration(stall, *slow_commands_ms(lab, redis, "DEL"))


def test_script_that_polls_the_loops_own_instance_is_one_stall(lab):
    redis = packaged.redis(lab, "--busy-reply-threshold", 50)
    runner, other = redis.connect(), redis.connect()
    watch = lab.watch(redis)
    other.request("PING")
    runner.send('EVAL "while true do end" 0')
    redis.wait_until(lambda: other.request("PING").startswith("-BUSY"), "BUSY")
    for _ in range(30):
        assert other.request("PING").startswith("-BUSY")
        time.sleep(0.01)
    assert other.request("SCRIPT KILL") == "+OK"
    runner.receive()

    [measured_ms] = slow_commands_ms(lab, redis, "EVAL")
    assert len(watch.stop()["loops"]) == 1
    stall = max(watch.stalls(), key=lambda stall: stall["duration_ms"])
    check_duration(stall, measured_ms)
    assert stall["cause"] == "cpu"
    assert "evalGenericCommand" in functions(stall)
