"""loopwatch top, in tmux, with real keys."""

import os
import re
import select
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import LOOPWATCH, SERVERS, TIMEOUT_S, Lab, wait_until
from harness.spans import provoke

# Runs the command, and then shows its status and whether it left the terminal as it found it.
WRAPPER = """ulimit -c 0; trap : INT; before=$(stty -g); "$@"; status=$?
[ "$(stty -g)" = "$before" ] && echo "restored after $status"; exec sleep 1000"""


class Terminal:
    def __init__(self, lab, *argv, env=()):
        self.socket = lab.dir / "tmux"
        lab.spawn("tmux", "-S", self.socket, "-f", "/dev/null", "-u", "-D")
        wait_until(self.socket.exists, "tmux")
        lab.callback(self.tmux, "kill-server")
        command = ["env", "-u", "NO_COLOR", "LC_ALL=C.UTF-8", *env, *argv]
        self.tmux("new-session", "-x", 80, "-y", 24, "-d", "sh", "-c", WRAPPER, "sh", *command)

    def tmux(self, *args):
        return subprocess.run(["tmux", "-S", self.socket, "-u", "-N", *map(str, args)], check=True,
                              stdout=subprocess.PIPE, encoding="utf-8").stdout

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def pid(self):
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        with open(f"/proc/{shell}/task/{shell}/children") as children:
            return int(children.read())

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def expect(self, pattern):
        """Returns the screen that has it."""
        try:
            return wait_until(lambda: re.search(pattern, self.text(), re.S), pattern).string
        except TimeoutError:
            print(self.text())
            raise

    def expect_end(self, status):
        self.expect(f"restored after {status}\n")
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture(scope="module")
def recording():
    """Of a server with an awkward name, that slept three times and computed for longer, once."""
    with Lab() as lab:
        server = lab.serve(shutil.copy(SERVERS / "epoll_loop", lab.dir / "\x1b[2J日本"))
        watch = lab.watch(server, "-o", lab.dir / "stalls.zst", "-t", "40ms")
        client = server.connect()
        for request in "sleep 60", "sleep 60", "sleep 60", "compute 600":
            provoke(client, watch, request)
        watch.stop()
        yield lab.dir / "stalls.zst"


def test_enter_opens_a_stall_with_its_source_and_stack(lab, recording):
    terminal = Terminal(lab, LOOPWATCH, "top", recording)
    terminal.expect(r"\\x1b.*日本.* epoll .*!.* cpu .* 3 [^\n]* sleep +sleep_once")
    terminal.press("/", "SLEEP_on", "Enter", "Enter")
    terminal.expect(r"longest of 3 stalls.*time +[^\n]*blocked.*Source.*\n> +\d+ [^\n]*sleep")
    terminal.press(*["Down"] * 8)
    terminal.expect(r"^(?!.*longest of).*Stack, innermost.*\n> sleep_once")
    terminal.press("Escape")
    assert " cpu " not in terminal.expect("Filter: SLEEP_on")
    terminal.press("q")
    terminal.expect_end(0)


def test_a_stall_that_was_seen_only_in_part_says_so(lab):
    (lab.dir / "part").write_text('{"type": "stall", "state": "unfinished", "duration_ms": 300, '
                                  '"before_attach": true}')
    terminal = Terminal(lab, LOOPWATCH, "top", lab.dir / "part")
    terminal.expect("q quit")
    terminal.press("Enter")
    terminal.expect("stalled over 300 ms, unfinished")


def test_sort_filter_and_help(lab, recording):
    terminal = Terminal(lab, LOOPWATCH, "top", recording)
    terminal.expect(r"\*TOTAL.* cpu .* sleep ")
    terminal.press("s")
    terminal.expect(r"\*COUNT.* sleep .* cpu ")
    terminal.press("Tab", "s")
    terminal.expect(r"\*P99")
    terminal.press("/", "qé")
    terminal.expect("Nothing matches.*Filter: qé_")
    terminal.press("BSpace", "BSpace", "Enter", "?")
    terminal.expect("Keys.*Columns")


def test_it_follows_the_size_of_the_terminal(lab, recording):
    terminal = Terminal(lab, LOOPWATCH, "top", recording)
    terminal.expect("q quit")
    for width, height, expected in [(20, 4, "Too small"), (41, 10, "LOOP"),
                                    (150, 40, "WORST IN.*q quit\n$")]:
        terminal.tmux("resize-window", "-x", width, "-y", height)
        screen = terminal.expect(expected)
    assert screen.count("\n") == 40


def test_no_color_and_an_ascii_locale(lab, recording):
    terminal = Terminal(lab, LOOPWATCH, "top", recording, env=["NO_COLOR=1", "LC_ALL=C"])
    assert terminal.expect(r"\?\?.*sleep_once.*q quit").isascii()
    assert not re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", terminal.text("-e"))


def test_a_recording_can_come_from_a_pipe(lab, recording):
    terminal = Terminal(lab, "sh", "-c", f"cat {recording} | {shlex.quote(str(LOOPWATCH))} top -")
    terminal.expect("sleep_once")
    terminal.press("q")
    terminal.expect_end(0)


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGQUIT, 131),
                                            (signal.SIGABRT, 134)])
def test_a_signal_restores_the_terminal(lab, recording, number, status):
    terminal = Terminal(lab, LOOPWATCH, "top", recording)
    terminal.expect("q quit")
    os.kill(terminal.pid(), number)
    terminal.expect_end(status)


def test_it_ends_when_its_terminal_is_closed_even_under_nohup(lab, recording):
    terminal = Terminal(lab, LOOPWATCH, "top", recording, env=["env", "--ignore-signal=HUP"])
    terminal.expect("q quit")
    process = lab.enter_context(open(os.pidfd_open(terminal.pid())))
    terminal.tmux("kill-session")
    assert select.select([process], [], [], TIMEOUT_S)[0]


def test_failures_are_left_on_the_screen(lab, recording):
    terminal = Terminal(lab, LOOPWATCH, "top", recording, env=["TERM=no-such-terminal"])
    terminal.expect("cannot draw on a terminal of type 'no-such-terminal'")
    terminal.expect_end(1)


def test_live_a_stalled_loop_stands_out_and_pausing_holds_the_screen(lab):
    server = lab.serve("epoll_loop")
    terminal = Terminal(lab, LOOPWATCH, "top", "-p", server.pid)
    terminal.expect(rf"epoll_loop\[{server.pid}\] +epoll")
    client = server.connect()
    client.request("ping")
    terminal.expect(r"epoll +[0-9.]*[1-9][0-9.]* +\d+% ")
    client.send("hang")
    terminal.expect(r"STALLED.* now [^\n]*hang_until_continued")
    assert re.search(r"\x1b\[31m[^\n]*STALLED", terminal.text("-e"))

    terminal.press("p")
    paused = terminal.expect("PAUSED.*STALLED").split("\n")[:10]
    server.close()
    assert terminal.expect("every target has exited").split("\n")[:10] == paused
    terminal.press("p")
    terminal.expect("^0 loops.*hang_until_continued")
    terminal.press("C-c")
    terminal.expect_end(0)
