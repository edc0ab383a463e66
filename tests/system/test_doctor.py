"""`loopwatch doctor` says what works, and how to fix the rest."""

import re
import shutil

import pytest

from harness import AGENT, LOOPWATCH, packaged
from harness.isolation import AS_NOBODY


def doctor(lab, *args, **options):
    report = lab.run(LOOPWATCH, "doctor", *args, **options).stdout
    check_each_lack_has_a_fix(report)
    return report


def check_each_lack_has_a_fix(report):
    verdicts = [line[:10].strip() for line in report.splitlines() if line.startswith("  ")]
    for verdict, following in zip(verdicts, [*verdicts[1:], "the end"]):
        assert verdict not in ("limited", "MISSING") or following in ("", verdict)


def test_root_lacks_nothing_that_watching_needs(lab):
    report = doctor(lab)
    assert re.search(r"ok .*BTF", report)
    assert "MISSING" not in report


def test_without_root_it_names_the_fix_and_what_it_cannot_know(lab):
    server = lab.serve("epoll_loop")
    program = shutil.copy(LOOPWATCH, lab.dir)
    report = lab.run(*AS_NOBODY, program, "doctor", "-p", server.pid, status=1).stdout
    check_each_lack_has_a_fix(report)
    assert re.search(r"ok .*BTF", report)
    assert re.search(r"MISSING .*\n.*sudo", report)
    assert re.search(r"unknown +its loops", report)


def test_the_loops_of_a_masters_workers_are_listed(lab):
    nginx = packaged.nginx(lab, workers=2)
    nginx.wait_until(lambda: len(nginx.children()) == 2, "its workers")
    report = doctor(lab, "-p", nginx.pid)
    assert sorted(map(int, re.findall(r"ok +epoll loop in nginx\[(\d+)\]", report))) == sorted(
        nginx.children())
    assert "the agent is not loaded" in report
    assert "[vdso]" not in report


def test_a_stripped_process_with_no_loop_and_a_hostile_name(lab):
    program = lab.dir / "a\x1b[2J\nb"
    lab.run("objcopy", "--strip-all", "-R", ".note.gnu.build-id", "/bin/sleep", program)
    process = lab.spawn(program, "infinity")
    report = doctor(lab, "-p", process.pid)
    assert "no loop was seen" in report
    assert re.search(f"limited +stripped: {lab.dir}/a", report)
    assert "\x1b" not in report and r"a\x1b[2J\x0ab" in report


@pytest.mark.parametrize("declared, says", [("libevent", "may shed 1 loop"), ("", "may not shed")])
def test_symbols_and_whether_the_agent_may_shed(lab, declared, says):
    server = lab.serve("libevent_loop", env={"LD_PRELOAD": AGENT, "LOOPWATCH_SHED": declared})
    server.connect().request("ping")
    report = doctor(lab, "-p", server.pid)
    assert says in report
    assert re.search(r"ok +symbols and lines: .*/libevent_loop", report)


@pytest.mark.parametrize("args", ["-p x", "-p", "-p 1 -p 2", "--steer", "12"])
def test_bad_usage_gets_one_line(lab, args):
    process = lab.run(LOOPWATCH, "doctor", *args.split(), status=2)
    assert (process.stdout, len(process.stderr.splitlines())) == ("", 1)
