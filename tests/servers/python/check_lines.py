"""Compares the decoder that the argument names with this interpreter's own, on real modules."""

import argparse
import asyncio.base_events
import ctypes
import inspect
import subprocess
import sys
import tarfile

FAR_APART = "a = (f(\n" + "\n" * 5000 + "1), " + "g(), " * 300 + ")\n"


def with_nested(code):
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from with_nested(constant)


def own_lines(code):
    line_at = ctypes.pythonapi.PyCode_Addr2Line
    return [max(0, line_at(ctypes.py_object(code), at)) for at in range(0, len(code.co_code), 2)]


def request(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    return f"{sys.version_info[1]} {code.co_firstlineno} {len(code.co_code)} {table.hex(' ')}\n"


sources = [FAR_APART, *map(inspect.getsource, (argparse, asyncio.base_events, tarfile))]
codes = [code for source in sources for code in with_nested(compile(source, "<test>", "exec"))]
answers = subprocess.check_output(sys.argv[1], input="".join(map(request, codes)), text=True)
assert len(answers.splitlines()) == len(codes) > 300
for code, answer in zip(codes, answers.splitlines()):
    assert list(map(int, answer.split())) == own_lines(code), code
