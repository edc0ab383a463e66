"""Recordings and printed output of real watches."""

import json
import os
import signal
import stat
import subprocess

from harness import LOOPWATCH, ROOT
from harness.isolation import in_mounts_of

SAMPLES = ROOT / "tests/system/recordings"


def unpack(path):
    return subprocess.run(["zstd", "-dc", path], stdout=subprocess.PIPE, check=True).stdout.decode()


def follow(lab, server, *args, **options):
    live = lab.spawn(LOOPWATCH, "-p", server.pid, *args, **options)
    live.wait_for_output("Threshold")
    return live


def interrupt(process):
    process.signal(signal.SIGINT)
    return process.wait()


def test_a_report_equals_what_was_printed_live(lab):
    server = lab.serve("epoll_loop")
    client, recording = server.connect(), lab.dir / "stalls.zst"
    live = follow(lab, server, "-o", recording)
    for request in ["sleep 40"] * 8 + ["compute 60", "lock 60", "system sleep 0.06"]:
        client.request(request)
    client.send("deadlock")
    live.wait_for_output("take_mutex_twice")
    assert interrupt(live) == 0
    assert "sleep_once" in live.stdout and "WHERE" in live.stdout

    report = lab.run(LOOPWATCH, "report", recording)
    assert (report.stdout, report.stderr) == (live.stdout, "")
    assert lab.run(LOOPWATCH, "report", "-f", "json", recording).stdout == unpack(recording)
    assert stat.S_IMODE(recording.stat().st_mode) == 0o600


def test_after_sigkill_a_recording_holds_all_that_was_printed(lab):
    server = lab.serve("epoll_loop")
    client, recording = server.connect(), lab.dir / "stalls.zst"
    watch = lab.watch(server, "-o", recording)
    for _ in range(3):
        client.request("sleep 40")
    watch.wait_for_stalls(3)
    watch.close()
    held = lab.run(LOOPWATCH, "report", "-f", "json", recording).stdout
    assert held.startswith(watch.stdout[:watch.stdout.rindex("\n")])


def test_a_full_disk_is_reported_and_watching_goes_on(lab):
    disk = lab.dir / "disk"
    disk.mkdir()
    owner = lab.spawn("unshare", "--mount", "sh", "-ec", 'mount -t tmpfs -o size=4k none "$0"; '
                      'echo full > "$0/other"; echo mounted; sleep infinity', disk)
    owner.wait_for_output("mounted")
    server = lab.serve("epoll_loop")
    watch = lab.watch(server, "-o", disk / "stalls.zst", prefix=in_mounts_of(owner))
    server.connect().request("sleep 40")
    watch.wait_for_stall()
    assert watch.stop(status=1)["lost"]["output"] > 0
    assert watch.stderr.count("No space left") == 1


def test_a_blocked_output_stops_neither_recording_nor_ctrl_c(lab):
    server = lab.serve("epoll_loop")
    recording = lab.dir / "stalls.zst"
    unread, blocked = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    lab.callback(os.close, unread)
    lab.callback(os.close, blocked)
    os.write(blocked, bytes(1 << 20))
    os.set_blocking(blocked, True)
    live = lab.spawn(LOOPWATCH, "-p", server.pid, "-o", recording, stdout=blocked, stderr=blocked)
    live.wait_until(lambda: recording.exists() and recording.stat().st_size, "the start record")
    server.connect().request("sleep 60")
    assert interrupt(live) == 0
    assert json.loads(unpack(recording).splitlines()[-1])["total"]["stalls"] > 0


def test_seeing_no_loop_is_a_warning(lab):
    live = follow(lab, lab.spawn("sleep", "infinity"))
    assert interrupt(live) == 0
    assert "0 iterations" in live.stdout and "no loop was seen" in live.stderr


def test_the_sample_of_format_1_reads_as_it_did(lab):
    sample = SAMPLES / "format-1.jsonl"
    report = lab.run(LOOPWATCH, "report", sample, env={"TZ": "UTC"})
    assert (report.stdout, report.stderr) == (sample.with_suffix(".txt").read_text(), "")
