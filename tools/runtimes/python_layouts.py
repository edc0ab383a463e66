"""Prints user/stack/python/layouts.inc from the headers of the given interpreters.

    python_layouts.py build/runtimes/python-3.{9,10,11,12,13,14}/bin/python

Nothing compiled is run, so CC may name a cross-compiler: the tables must not depend on it.
"""

import argparse
import os
import re
import subprocess
import textwrap
from typing import NamedTuple


class Field(NamedTuple):
    """A field of struct python_layout, for the minor versions from `first` to `last`."""

    name: str
    value: str  # "type.member" for an offset, or a C expression in brackets
    first: int = 9
    last: int = 99
    published: str = ""  # the member of _Py_DebugOffsets that overrides it, from 3.13 on


GIL = "struct _gil_runtime_state"
GC = "struct _gc_runtime_state"
FRAME = "_PyInterpreterFrame"
FIELDS = [
    Field("minor", "(PY_MINOR_VERSION)"),
    Field("runtime_interpreters", "_PyRuntimeState.interpreters.head",
          published="runtime_state.interpreters_head"),
    Field("runtime_gil", "_PyRuntimeState.ceval.gil", last=11),
    Field("interp_next", "PyInterpreterState.next", published="interpreter_state.next"),
    Field("interp_threads", "PyInterpreterState.tstate_head", last=10),
    Field("interp_threads", "PyInterpreterState.threads.head", first=11,
          published="interpreter_state.threads_head"),
    Field("interp_gil", "PyInterpreterState.ceval.gil", first=12,
          published="interpreter_state.ceval_gil"),
    Field("interp_gc", "PyInterpreterState.gc", published="interpreter_state.gc"),
    Field("gil_holder", f"{GIL}.last_holder"),
    Field("gil_locked", f"{GIL}.locked"),
    Field("gil_waits", f"{GIL}.cond"),
    Field("gc_collecting", f"{GC}.collecting", published="gc.collecting"),
    Field("gc_size", f"(sizeof({GC}))", published="gc.size"),
    Field("thread_next", "PyThreadState.next", published="thread_state.next"),
    Field("thread_id", "PyThreadState.thread_id", published="thread_state.thread_id"),
    Field("thread_tid", "PyThreadState.native_thread_id", first=11,
          published="thread_state.native_thread_id"),
    Field("thread_frame", "PyThreadState.frame", last=10),
    Field("thread_frame", "PyThreadState.current_frame", first=13,
          published="thread_state.current_frame"),
    Field("thread_cframe", "PyThreadState.cframe", first=10, last=12),
    Field("cframe_previous", "CFrame.previous", first=10, last=10),
    Field("cframe_previous", "_PyCFrame.previous", first=11, last=11),
    Field("cframe_frame", "_PyCFrame.current_frame", first=11, last=12),
    Field("frame_previous", "PyFrameObject.f_back", last=10),
    Field("frame_previous", f"{FRAME}.previous", first=11, published="interpreter_frame.previous"),
    Field("frame_code", "PyFrameObject.f_code", last=10),
    Field("frame_code", f"{FRAME}.f_code", first=11, last=12),
    Field("frame_code", f"{FRAME}.f_executable", first=13,
          published="interpreter_frame.executable"),
    Field("frame_instruction", "PyFrameObject.f_lasti", last=10),
    Field("frame_instruction", f"{FRAME}.prev_instr", first=11, last=12),
    Field("frame_instruction", f"{FRAME}.instr_ptr", first=13,
          published="interpreter_frame.instr_ptr"),
    Field("frame_owner", f"{FRAME}.owner", first=12, published="interpreter_frame.owner"),
    Field("frame_is_entry", f"{FRAME}.is_entry", first=11, last=11),
    Field("frame_globals", "PyFrameObject.f_globals", last=10),
    Field("owner_shim", "(FRAME_OWNED_BY_CSTACK)", first=12, last=13),
    Field("owner_shim", "(FRAME_OWNED_BY_INTERPRETER)", first=14),
    Field("code_name", "PyCodeObject.co_name", last=10),
    Field("code_name", "PyCodeObject.co_qualname", first=11, published="code_object.qualname"),
    Field("code_file", "PyCodeObject.co_filename", published="code_object.filename"),
    Field("code_lines", "PyCodeObject.co_lnotab", last=9),
    Field("code_lines", "PyCodeObject.co_linetable", first=10, published="code_object.linetable"),
    Field("code_first_line", "PyCodeObject.co_firstlineno", published="code_object.firstlineno"),
    Field("code_flags", "PyCodeObject.co_flags"),
    Field("code_consts", "PyCodeObject.co_consts", last=10),
    Field("code_bytecode", "PyCodeObject.co_code", last=10),
    Field("code_bytecode", "PyCodeObject.co_code_adaptive", first=11,
          published="code_object.co_code_adaptive"),
    Field("code_first_traceable", "PyCodeObject._co_firsttraceable", first=11),
    Field("object_type", "PyObject.ob_type"),
    Field("object_size", "PyVarObject.ob_size"),
    Field("type_basic_size", "PyTypeObject.tp_basicsize"),
    Field("type_next", "PyTypeObject.tp_iternext"),
    Field("type_methods", "PyTypeObject.tp_methods"),
    Field("type_flags", "PyTypeObject.tp_flags", last=10),
    Field("type_dict", "PyTypeObject.tp_dict", last=10),
    Field("bytes_data", "PyBytesObject.ob_sval"),
    Field("tuple_items", "PyTupleObject.ob_item", last=10),
    Field("dict_keys", "PyDictObject.ma_keys", last=10),
    Field("cell_value", "PyCellObject.ob_ref", last=10),
    Field("text_length", "PyASCIIObject.length"),
    Field("text_state", "PyASCIIObject.state"),
    Field("text_ascii_data", "(sizeof(PyASCIIObject))"),
    Field("text_data", "(sizeof(PyCompactUnicodeObject))"),
    Field("function_code", "PyFunctionObject.func_code", last=10),
    Field("function_globals", "PyFunctionObject.func_globals", last=10),
    Field("function_closure", "PyFunctionObject.func_closure", last=10),
    Field("function_name", "PyFunctionObject.func_qualname", last=10),
    Field("debug_free_threaded", "_Py_DebugOffsets.free_threaded", first=13),
]

HEADERS = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
"""
FIRST_PUBLISHING = 13


def expression(value: str) -> str:
    return value if value.startswith("(") else "offsetof({}, {})".format(*value.split(".", 1))


def evaluate(values: dict[str, str], include: str) -> dict[str, int]:
    """Has the compiler work out each value, and reads them from its assembly output."""
    body = "".join(f'__asm__("# field {name} %c0" : : "i"({expression(value)}));\n'
                   for name, value in values.items())
    assembly = subprocess.check_output(
        [os.environ.get("CC", "cc"), "-I", include, "-S", "-x", "c", "-o", "-", "-"],
        input=f"{HEADERS}void fields(void) {{\n{body}}}\n", text=True)
    return {name: int(value) for name, value in re.findall(r"# field (\w+) (\d+)", assembly)}


def initialiser(member: str, values: dict[str, int]) -> str:
    items = " ".join(f".{name}={value}," for name, value in values.items())
    lines = [line.replace("=", " = ") for line in textwrap.wrap(items, 72)]
    return f"\t.{member} = {{\n" + "".join(f"\t\t{line}\n" for line in lines) + "\t},\n"


def table(interpreter: str) -> str:
    query = "import sys, sysconfig; print(sys.version_info[1], sysconfig.get_path('include'))"
    answer = subprocess.check_output([interpreter, "-c", query], text=True)
    minor, include = answer.strip().split(" ", 1)
    fields = [field for field in FIELDS if field.first <= int(minor) <= field.last]
    text = initialiser("at", evaluate({field.name: field.value for field in fields}, include))
    if int(minor) >= FIRST_PUBLISHING:
        positions = {field.name: f"_Py_DebugOffsets.{field.published}"
                     for field in fields if field.published}
        text += initialiser("published", evaluate(positions, include))
    return f"{{\n{text}}},"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("interpreters", nargs="+", metavar="PYTHON")
    tables = [table(interpreter) for interpreter in parser.parse_args().interpreters]
    print("/* Generated by `make python-layouts`. Do not edit. */", *tables, sep="\n")


if __name__ == "__main__":
    main()
