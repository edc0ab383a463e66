"""loopwatch run."""

import fcntl
import json
import os
import re
import shutil
import signal
import sys
import termios

import pytest

from harness import AGENT, LOOPWATCH, SERVERS, wait_until


@pytest.fixture(autouse=True)
def not_under_sudo(monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)


def records(process, kind):
    lines = process.stderr.splitlines(keepends=True)
    found = [json.loads(line) for line in lines if re.fullmatch(r"\{.*\}\n", line)]
    return [record for record in found if record["type"] == kind]


def wait_for_sleep(process):
    return process.wait_until(lambda: [stall for stall in records(process, "stall") if
                                       (stall["state"], stall["cause"]) == ("ended", "sleep")],
                              "a stall")[0]


def copy_build(directory):
    directory.mkdir(exist_ok=True)
    shutil.copy(AGENT, directory)
    return shutil.copy(LOOPWATCH, directory)


def test_stalls_go_to_stderr_and_stdout_is_the_commands(lab):
    server = lab.serve(LOOPWATCH, "run", "--json", "--", SERVERS / "epoll_loop")
    server.connect().request("sleep 100")
    assert wait_for_sleep(server)["pid"] == server.children()[0]
    assert server.stdout == f"listening on {server.port}\n"
    server.signal(signal.SIGTERM)
    assert server.wait() == 128 + signal.SIGTERM
    assert len(records(server, "summary")) == 1


@pytest.mark.parametrize("own_status, status", [(0, 3), (7, 7)])
def test_a_failing_commands_status_comes_before_a_stalls(lab, own_status, status):
    process = lab.serve(LOOPWATCH, "run", "--fail-on-stall", "--json", "sh", "-c",
                        f'"$0"; exit {own_status}', SERVERS / "epoll_loop")
    process.connect().request("sleep 100")
    os.kill(wait_for_sleep(process)["pid"], signal.SIGKILL)
    assert process.wait() == status


def test_the_command_is_watched_from_its_first_iteration(lab):
    script = "import select; loop = select.epoll(); [loop.poll(0.001) for _ in range(50)]"
    process = lab.run(LOOPWATCH, "run", "--json", sys.executable, "-c", script)
    assert records(process, "summary")[0]["loops"][0]["iterations"] in (49, 50)


def test_a_command_that_cannot_start_gets_a_shells_status(lab):
    (lab.dir / "data").touch()
    for command, status in ("no-such-command", 127), (lab.dir / "data", 126):
        error = lab.run(LOOPWATCH, "run", command, status=status).stderr
        assert error.count("\n") == 1 and str(command) in error


def test_the_command_does_not_start_if_it_cannot_be_watched(lab):
    lab.run(LOOPWATCH, "run", "-o", lab.dir / "no/such/dir", "touch", lab.dir / "ran", status=1)
    assert not (lab.dir / "ran").exists()


def test_the_agent_joins_an_existing_preload(lab):
    shown = lab.run(LOOPWATCH, "run", "--shed", "libevent", "--spares", 2, "--", "printenv",
                    "LD_PRELOAD", "LOOPWATCH_SHED", "LOOPWATCH_SPARES",
                    env={"LD_PRELOAD": "libm.so.6"}).stdout
    assert shown.split("\n") == [f"libm.so.6:{AGENT.resolve()}", "libevent", "2", ""]


def test_the_agent_loads_from_a_path_with_a_space(lab):
    maps = lab.run(copy_build(lab.dir / "my tools"), "run", "cat", "/proc/self/maps").stdout
    assert "my tools/libloopwatch.so" in maps


def test_the_command_inherits_no_signal_state_and_no_descriptors(lab):
    script = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/$$/fd"
    shown = lab.run("env", "--default-signal", "--ignore-signal=PIPE,CHLD", "--block-signal=USR1",
                    LOOPWATCH, "run", "--", "sh", "-c", script).stdout
    _, blocked, _, ignored, *descriptors = shown.split()
    libcs_own = 0b11 << 31  # signals 32 and 33, which posix_spawn ignores and nothing can reset
    assert (int(blocked, 16), int(ignored, 16) & ~libcs_own) == (0, 0)
    assert descriptors == ["0", "1", "2"]


def test_under_sudo_the_command_is_the_callers(lab):
    script = "id -u; id -ru; id -G; echo $USER; grep CapPrm /proc/self/status"
    process = lab.run(copy_build(lab.dir), "run", "--", "sh", "-c", script,
                      env={"SUDO_UID": 65534, "SUDO_GID": 65534})
    assert process.stdout.split() == ["65534", "65534", "65534", "nobody", "CapPrm:", "0" * 16]


def test_a_caller_that_makes_no_sense_does_not_mean_root(lab):
    process = lab.run(LOOPWATCH, "run", "id", env={"SUDO_UID": -1, "SUDO_GID": 0}, status=126)
    assert process.stdout == ""


def spawn_signal_printer(lab, count, **options):
    script = ("import signal as s; wanted = [s.SIGHUP, s.SIGINT, s.SIGUSR1, s.SIGTERM]\n"
              "s.pthread_sigmask(s.SIG_BLOCK, wanted); print('ready')\n"
              f"for i in range({count}): print(i, s.sigwait(wanted).name)")
    process = lab.spawn("env", "--default-signal", LOOPWATCH, "run", sys.executable, "-uc", script,
                        **options)
    process.wait_for_output("ready")
    return process


def test_every_signal_is_the_commands_while_it_runs(lab):
    names = ["SIGHUP", "SIGINT", "SIGUSR1", "SIGINT", "SIGTERM"]
    process = spawn_signal_printer(lab, len(names))
    for i, name in enumerate(names):
        process.signal(getattr(signal, name))
        process.wait_for_output(f"{i} {name}")
    assert process.wait() == 0


def test_ctrl_c_at_a_terminal_reaches_the_command_once(lab):
    keyboard, terminal = (lab.enter_context(open(fd, "r+b", 0)) for fd in os.openpty())
    process = spawn_signal_printer(lab, 2, stdin=terminal,
                                   preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    process.signal(signal.SIGSTOP)
    process.wait_for_state("T")
    keyboard.write(b"\x03")
    process.wait_for_output("0 SIGINT")
    process.signal(signal.SIGCONT)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert process.stdout.endswith("1 SIGTERM\n")


def test_duration_ends_the_command(lab):
    process = lab.run(LOOPWATCH, "run", "-d", "100ms", "--json", "sleep", 1000)
    assert len(records(process, "summary")) == 1


def test_a_command_that_daemonises_is_watched_until_its_daemon_ends(lab):
    server = lab.serve(LOOPWATCH, "run", "--json", "sh", "-c", '"$0" &', SERVERS / "epoll_loop")
    server.wait_until(lambda: "left processes running" in server.stderr, "the notice")
    server.connect().request("sleep 100")
    os.kill(wait_for_sleep(server)["pid"], signal.SIGKILL)
    assert server.wait() == 0


def test_a_child_inherited_from_the_shell_is_not_taken_for_a_daemon(lab):
    process = lab.run("sh", "-c", 'sleep 1000 & exec "$0" run true', LOOPWATCH)
    assert "left processes" not in process.stderr


def test_the_command_outlives_a_killed_loopwatch(lab):
    server = lab.serve(LOOPWATCH, "run", SERVERS / "epoll_loop")
    server.signal(signal.SIGKILL)
    wait_until(lambda: not server.running, "its end")
    assert server.connect().request("ping")
