"""An interpreter that cannot be read gets native frames, and one line that says so."""

import os
import re
import shutil
import subprocess

import pytest

from harness import functions
from harness.python import PYTHON, Session, evaluate, python_frames, serve


def pretend_version(executable, minor):
    """Rewrites the constant Py_Version."""
    dump = subprocess.check_output(["readelf", "-W", "--dyn-syms", "--segments", executable],
                                   text=True)
    address = int(re.search(r": (\w+) .* Py_Version\n", dump)[1], 16)
    segments = [[int(number, 16) for number in segment]
                for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", dump)]
    [offset] = [address - start + at for at, start, size in segments if 0 <= address - start < size]
    with open(executable, "r+b") as file:
        file.seek(offset + 2)
        file.write(bytes([minor]))


@pytest.fixture
def unreadable(lab):
    """The interpreter under test if it is one, and otherwise a copy from the future."""
    minor = int(evaluate("sys.version_info[1]"))
    if evaluate("sysconfig.get_config_var('Py_GIL_DISABLED')") == "1":
        return PYTHON, "free-threaded"
    if minor < 9:
        return PYTHON, "CPython before 3.9"
    if minor < 11:
        pytest.skip("this version has no Py_Version to change")
    copy = shutil.copy(os.path.realpath(PYTHON), lab.dir)
    pretend_version(copy, 99)
    return copy, "CPython 3.99"


def test_unknown_version_gets_native_frames_and_one_line(lab, unreadable):
    python, description = unreadable
    server = serve(lab, "asyncio_server.py", python=python,
                   env={"PYTHONHOME": evaluate("sys.base_prefix")})
    session = Session(lab, server)
    for _ in range(2):
        stall = session.stall("compute 100")
        assert stall["cause"] == "cpu"
        assert "_PyEval_EvalFrameDefault" in functions(stall)
        assert python_frames(stall) == []
    session.watch.stop()
    assert session.watch.stderr.count(description) == 1
