"""Names, files and lines of Python frames, wherever and however the interpreter is installed."""

import os
import shutil
from pathlib import Path

import pytest

from harness import SERVERS, functions
from harness.python import (PYTHON, SCRIPTS, Session, evaluate, marked, place, python_frames,
                            serve, stall_at)

NAPPING = """\
import time, stalls
def {0}(ms):
    time.sleep(ms / 1000)
stalls.ACTIONS["nap"] = {0}
"""


def names(stall):
    return [frame["function"] for frame in python_frames(stall)]


def test_lines_agree_with_the_interpreters_own_traceback(lab):
    stall = Session(lab, serve(lab, "asyncio_server.py")).stall("traceback 200")
    assert [[frame["file"], frame["line"]] for frame in python_frames(stall)] == stall["result"]
    assert names(stall)[:13] == [
        "Report.Row.__init__", "Report.row", "Report.rows",
        "Report.build.<locals>.first.<locals>.<genexpr>", "Report.build.<locals>.first",
        "Report.build.<locals>.<lambda>", "Report.build", "logged.<locals>.wrapper", "traceback",
        "perform", "answer", "serve_client", "Handle._run",
    ]


def test_every_instruction_of_real_modules_gets_the_interpreters_own_line(lab):
    lab.run(PYTHON, "-B", SCRIPTS / "check_lines.py", SERVERS / "python_lines")


@pytest.mark.parametrize("function, directory", [
    ("größe", "café"), ("処理", "данные"), ("\U00020000", "\U0001f40d"),
])
def test_names_outside_ascii(lab, function, directory):
    module = lab.dir / directory / "napping.py"
    module.parent.mkdir()
    module.write_text(NAPPING.format(function))
    server = serve(lab, "asyncio_server.py", "napping", env={"PYTHONPATH": module.parent})
    assert place(Session(lab, server).stall("nap 100")["culprit"]) == (function, str(module), 3)


def test_deep_recursion_is_shown_to_its_end(lab):
    stall = Session(lab, serve(lab, "asyncio_server.py")).stall("descend 200")
    assert names(stall).count("descend") == 201
    assert names(stall)[-1] == "<module>"


def test_recursion_past_the_limit_keeps_its_innermost_frames(lab):
    stall = Session(lab, serve(lab, "asyncio_server.py")).stall("descend 2000")
    assert names(stall) == ["descend"] * 1024
    assert stall["stack"][-1024:] == python_frames(stall)


def test_code_that_reuses_freed_memory_has_its_own_name(lab):
    session = Session(lab, serve(lab, "asyncio_server.py"))
    for number in range(6):
        culprit = session.stall(f"generated {number}")["culprit"]
        assert place(culprit) == (f"made_{number}", f"<made {number}>", 2 + number % 2)


def test_stall_is_named_although_the_process_exits_with_it(lab):
    session = Session(lab, serve(lab, "asyncio_server.py"))
    session.client.send("last_words 100")
    assert session.watch.wait_for_stall(cause="sleep")["culprit"]["function"] == "last_words"


@pytest.mark.parametrize("app_root, culprit", [(False, "perform"), (True, "library_nap")])
def test_packages_of_a_virtual_environment_are_not_the_application(lab, app_root, culprit):
    lab.run(PYTHON, "-m", "venv", "--without-pip", "--copies", lab.dir / "venv")
    packages = next(lab.dir.glob("venv/lib/python*/site-packages"))
    (packages / "napping.py").write_text(NAPPING.format("library_nap"))
    server = serve(lab, "asyncio_server.py", "napping", python=lab.dir / "venv/bin/python")
    stall = Session(lab, server, *["--app-root", packages] * app_root).stall("nap 100")
    assert names(stall)[0] == "library_nap"
    assert stall["culprit"]["function"] == culprit


def test_launcher_of_an_installed_application_is_not_blamed(lab):
    packages = shutil.copytree(SCRIPTS, lab.dir / "site-packages")
    (lab.dir / "launch").write_text("import asyncio_server")
    server = lab.serve(PYTHON, "-B", lab.dir / "launch", env={"PYTHONPATH": packages})
    assert Session(lab, server).stall("compute 100")["culprit"]["function"] == "compute"


def test_program_given_on_the_command_line_is_the_application(lab):
    source = NAPPING.format("nap") + "import asyncio_server"
    server = lab.serve(PYTHON, "-B", "-c", source, cwd=SCRIPTS)
    assert place(Session(lab, server).stall("nap 100")["culprit"]) == ("nap", "<string>", 3)


def test_container_whose_interpreter_the_host_cannot_see(lab):
    private = lab.dir / "private"
    private.mkdir()
    start = (f"mount -t tmpfs none {private} && cp {os.path.realpath(PYTHON)} {private}/server &&"
             f" exec {private}/server -B {SCRIPTS}/asyncio_server.py")
    server = lab.serve(shutil.which("unshare"), "--mount", "--pid", "--fork", "--kill-child",
                       "sh", "-c", start, env={"PYTHONHOME": evaluate("sys.base_prefix")})
    session = Session(lab, server)
    inner_tid = session.call("prepare_sort 1000000")
    stall = session.stall("race_sort 0")
    assert stall["culprit"]["function"] == "race_sort"
    assert stall["blocker"]["tid"] != inner_tid
    holder = python_frames(stall["blocker"])[0]
    assert place(holder) == marked("sort_numbers", "stalls.py", "holds the GIL")


def test_c_program_that_embeds_python_keeps_its_own_frames(lab):
    library = Path(evaluate("sysconfig.get_config_var('LIBDIR')"),
                   evaluate("'libpython%d.%d.so' % sys.version_info[:2]"))
    server = lab.serve("python_host", library, env={"PYTHONHOME": evaluate("sys.base_prefix")})
    watch = lab.watch(server)
    client = server.connect()
    client.request("pass")
    watch.wait_for("loop")
    in_c, in_script, in_callback = [stall_at(watch, client.request(line)) for line in (
        "", "time.sleep(0.2)", "ctypes.CFUNCTYPE(None)(host)()")]
    assert in_c["culprit"]["function"] == "host_compute"
    assert place(in_script["culprit"]) == ("<module>", "<string>", 1)
    assert in_callback["culprit"]["function"] == "host_compute"
    order = [name for name in functions(in_callback)
             if name in ("host_compute", "ffi_call", "<module>", "serve")]
    assert order == ["host_compute", "ffi_call", "<module>", "serve"]
