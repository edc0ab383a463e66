"""Help, and what loopwatch says to arguments and targets that it cannot use."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import LOOPWATCH, ROOT
from harness.isolation import AS_NOBODY

COMMANDS = [[], ["top"], ["run"], ["report"], ["daemon"], ["doctor"]]


def refusal(lab, *argv, status):
    process = lab.run(*argv, status=status)
    assert process.stdout == ""
    assert re.fullmatch(r"loopwatch: [^\n]+\n", process.stderr), process.stderr
    return process.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=str)
def test_help_ends_in_examples_and_the_manual_has_every_option(lab, command):
    text = lab.run(LOOPWATCH, *command, "--help").stdout
    manual = (ROOT / "docs/loopwatch.1.in").read_text().replace("\\-", "-")
    assert "loopwatch" in text.partition("Examples:")[2]
    assert lab.run(LOOPWATCH, "help", *command).stdout == text
    assert [option for option in re.findall(r"--[a-z-]+", text) if option not in manual] == []


def test_version(lab):
    assert re.fullmatch(r"loopwatch \d+\.\d+\.\d+\n", lab.run(LOOPWATCH, "--version").stdout)


@pytest.mark.parametrize("args, words", [
    ("--bogus", ["--bogus", "--help"]),
    ("-x", ["-x", "--help"]),
    ("--co x", ["--comm", "--container"]),
    ("-p", ["--pid", "needs a value"]),
    ("--json=yes", ["--json", "takes no value"]),
    ("-p abc", ["'abc'", "process ID"]),
    ("-p 0", ["'0'", "process ID"]),
    ("-p -5", ["'-5'", "process ID"]),
    ("-p 99999999999", ["process ID"]),
    ("--comm=", ["--comm", "empty"]),
    ("--port 70000", ["65535"]),
    ("-t 20", ["'20'", "unit", "20ms"]),
    ("-t 500us", ["1ms or more"]),
    ("-d soon", ["--duration", "'soon'"]),
    ("-d 0s", ["1ms or more"]),
    ("-t \x1b[2J", ["\\x1b[2J"]),
    ("--metrics host", ["port"]),
    ("--debug-dir /no/such/dir", ["directory"]),
    ("--steer", ["--steer needs a target"]),
    ("--kill-after 30s", ["--kill-after needs a target"]),
    ("daemon --steer", ["--steer needs a target"]),
    ("--comm no-such-name --kill-after 5ms", ["threshold"]),
    ("1234", ["'1234'", "-p"]),
    ("reprot -f svg x", ["'reprot'", "report"]),
    ("nginx", ["'nginx'", "--comm"]),
    ("--comm no-such-name -d 1ms -o -", ["--json"]),
    ("run", ["no command"]),
    ("run --shed node -- true", ["libevent"]),
    ("run --spares -1 -- true", ["number"]),
    ("top -t 5ms some.zst", ["live"]),
])
def test_bad_usage_gets_one_line_with_the_fix(lab, args, words):
    line = refusal(lab, LOOPWATCH, *args.split(" "), status=2)
    assert [word for word in words if word not in line] == []


def test_a_pid_that_does_not_exist(lab):
    # The kernel hands out only PIDs below its limit.
    assert "4194304" in refusal(lab, LOOPWATCH, "-p", 4194304, status=1)


def test_a_kernel_thread(lab):
    if not os.path.exists("/proc/2") or Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("kernel threads are not visible in this PID namespace")
    assert "kernel thread" in refusal(lab, LOOPWATCH, "-p", 2, status=1)


def test_no_privilege(lab):
    target = lab.spawn(*AS_NOBODY, "sleep", 1000)
    program = shutil.copy(LOOPWATCH, lab.dir)
    assert "sudo" in refusal(lab, *AS_NOBODY, program, "-p", target.pid, status=1)


def test_no_btf(lab):
    target = lab.spawn("sleep", 1000)
    hide = 'for d in /sys/kernel/btf /boot; do mount -t tmpfs none $d; done; exec "$@"'
    assert "BTF" in refusal(lab, "unshare", "--mount", "sh", "-c", hide, "sh",
                            LOOPWATCH, "-p", target.pid, status=1)


def test_top_without_a_terminal(lab):
    assert "terminal" in refusal(lab, LOOPWATCH, "top", "--comm", "no-such-name", status=1)
