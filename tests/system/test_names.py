"""Frames get their names and lines, however a program was built, stripped or shipped."""

import functools
import http.server
import os
import re
import shutil
import signal
import struct
import threading

import pytest

from harness import ROOT, SERVERS, functions, shedding, wait_until
from harness.isolation import in_mounts_of, slow_mount
from harness.server import HOST
from harness.spans import provoke

SOURCES = ROOT / "tests" / "servers"
ACTIONS = SOURCES / "naming" / "actions.c"
OPTIMISE = ("-O2", "-g", "-fno-optimize-sibling-calls")


def line_of(text):
    return next(number for number, line in enumerate(ACTIONS.read_text().splitlines(), 1)
                if text in line)


def build(lab, *flags, name="server", compiler="gcc"):
    lab.run(compiler, *OPTIMISE, *flags, SOURCES / "epoll_loop.c", ACTIONS,
            SERVERS / "common.a", "-o", lab.dir / name)
    return lab.dir / name


def build_plugin(lab, vendor):
    plugin = lab.dir / f"{vendor}.so"
    lab.run("g++", *OPTIMISE, "-shared", "-fPIC", f"-DVENDOR={vendor}",
            SOURCES / "naming" / "plugin.cc", "-o", plugin)
    return plugin


def build_id(lab, program):
    return re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", program).stdout)[1]


def by_build_id(lab, program, directory):
    digits = build_id(lab, program)
    return directory / ".build-id" / digits[:2] / f"{digits[2:]}.debug"


def split_debug(lab, program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    lab.run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    lab.run("strip", program)
    return debug


class Scene:
    """A watched server."""

    def __init__(self, lab, program, *args, prefix=(), **options):
        self.server = lab.serve(program, prefix=prefix)
        self.client = self.server.connect()
        self.start = functools.partial(lab.watch, self.server, *args, **options)

    @functools.cached_property
    def watch(self):
        return self.start()

    def stall(self, request="sleep", until=lambda stall: stall["stack"]):
        """On a busy machine, a file may still be being read when the first stall ends."""
        def attempt():
            stall = provoke(self.client, self.watch, request)
            return until(stall) and stall

        return wait_until(attempt, f"a well-named stall from {request}")

    def check_lines(self):
        stall = self.stall(until=lambda stall: (stall["culprit"] or {}).get("line"))
        first = functions(stall).index("inlined_part")
        inlined, caller = [frame for frame in stall["stack"] if frame["function"]][first:first + 2]
        assert stall["culprit"]["function"] == "inlined_part"
        assert (inlined["file"], inlined["line"]) == (str(ACTIONS), line_of("the inlined line"))
        assert (caller["function"], caller["line"]) == ("local_handler", line_of("calling line"))
        assert "main" in functions(stall)
        return stall

    def check_nameless(self):
        stall = self.stall(until=lambda stall: "__libc_start_main" in functions(stall))
        assert stall["cause"] == "sleep"
        assert stall["culprit"]["function"] is None
        return stall


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4 -no-pie -ffunction-sections"),
    ("gcc", "-flto -gz"),
    ("gcc", "-static"),
    ("gcc", "-fno-asynchronous-unwind-tables -fno-unwind-tables"),
    ("clang", "-gdwarf-5"),
])
def test_inlined_frames_have_their_lines(lab, compiler, flags):
    Scene(lab, build(lab, *flags.split(), compiler=compiler)).check_lines()


def test_code_segments_that_share_a_page_of_the_file_are_told_apart(lab):
    script = lab.dir / "far.ld"
    script.write_text("""SECTIONS {
        .near : { *(.text.actions_run) . = ALIGN(4096) + 16; }
        . += 0x200000;
        .far : { *(.text.local_handler) }
    } INSERT AFTER .text""")
    Scene(lab, build(lab, "-ffunction-sections", "-T", script)).check_lines()


def test_libc_goes_by_its_public_names_under_the_kernels(lab):
    stall = Scene(lab, build(lab)).stall(
        until=lambda stall: "hrtimer_nanosleep" in functions(stall))
    names = functions(stall)
    assert names[names.index("clock_nanosleep"):][:3] == ["clock_nanosleep", "nanosleep", "usleep"]
    assert not [name for name in names if "bpf" in name]


def test_stripped_frame_has_module_offset_and_build_id(lab):
    program = build(lab)
    debug = split_debug(lab, program, lab.dir / "elsewhere" / "debug")
    culprit = Scene(lab, program).check_nameless()["culprit"]
    assert (culprit["module"], culprit["build_id"]) == (str(program), build_id(lab, program))
    answer = lab.run("addr2line", "-e", debug, hex(culprit["offset"]))
    assert f"actions.c:{line_of('the inlined line')}" in answer.stdout


def test_frame_pointers_stand_in_for_unwind_tables(lab):
    program = build(lab, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                    "-fno-omit-frame-pointer", "-g0")
    stall = Scene(lab, program).stall(until=lambda stall: "local_handler" in functions(stall))
    assert "actions_run" in functions(stall)


def test_debug_file_is_found_by_build_id_in_a_debug_dir(lab):
    program = build(lab)
    split_debug(lab, program, by_build_id(lab, program, lab.dir / "debug"))
    Scene(lab, program, "--debug-dir", lab.dir / "debug").check_lines()


def test_debug_file_and_its_supplement_are_found_in_the_targets_root(lab):
    program, twin, debug = build(lab), build(lab, "-no-pie", name="twin"), lab.dir / "debug"
    debug.mkdir()
    lab.run("dwz", "-m", debug / "common", "-M", "/usr/lib/debug/common", program, twin)
    split_debug(lab, program, by_build_id(lab, program, debug))
    script = f'mount --bind {debug} /usr/lib/debug && exec "$0"'
    Scene(lab, program, prefix=["unshare", "--mount", "sh", "-c", script]).check_lines()


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_debug_link_is_followed_unless_it_is_stale(lab, flags):
    program = build(lab, flags)
    debug = split_debug(lab, program, lab.dir / ".debug" / program.name)
    lab.run("objcopy", f"--add-gnu-debuglink={debug}", program)
    Scene(lab, program).check_lines()

    split_debug(lab, build(lab, flags, "-O1", name="newer"), debug)
    Scene(lab, program).check_nameless()


def test_fifo_in_place_of_a_debug_file_is_passed_over(lab):
    program = build(lab)
    debug = split_debug(lab, program, lab.dir / ".debug" / "server.debug")
    lab.run("objcopy", f"--add-gnu-debuglink={debug}", program)
    os.mkfifo(lab.dir / "server.debug")
    Scene(lab, program).check_lines()


def test_mini_debug_info_names_local_functions(lab):
    program = build(lab, "-g0")
    mini = split_debug(lab, program, lab.dir / "mini")
    lab.run("xz", mini)
    lab.run("objcopy", "--add-section", f".gnu_debugdata={mini}.xz", program)
    stall = Scene(lab, program).stall(until=lambda stall: "main" in functions(stall))
    assert stall["culprit"]["function"] == "local_handler"


def test_debuginfod_is_asked_only_if_its_urls_are_set(lab):
    program = build(lab)
    split_debug(lab, program, lab.dir / "buildid" / build_id(lab, program) / "debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=lab.dir)
    mock = lab.enter_context(http.server.ThreadingHTTPServer((HOST, 0), handler))
    threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
    lab.callback(mock.shutdown)

    env = {"DEBUGINFOD_CACHE_PATH": str(lab.dir / "cache"), "no_proxy": HOST}
    Scene(lab, program, env={**env, "DEBUGINFOD_URLS": ""}).check_nameless()
    assert not (lab.dir / "cache").exists()
    urls = f"http://{HOST}:{mock.server_port}"
    Scene(lab, program, env={**env, "DEBUGINFOD_URLS": urls}).check_lines()


def test_gigabyte_of_debug_information_is_not_read_whole(lab):
    """.debug_info moves to the end of the file, where a hole extends it."""
    program = build(lab)
    image = bytearray(program.read_bytes())
    index = int(re.search(r"(\d+)\] \.debug_info", lab.run("readelf", "-SW", program).stdout)[1])
    extent = struct.unpack_from("Q", image, 40)[0] + index * 64 + 24
    offset, size = struct.unpack_from("QQ", image, extent)
    struct.pack_into("QQ", image, extent, len(image), 2 ** 30)
    program.write_bytes(image + image[offset:offset + size])
    os.truncate(program, len(image) + 2 ** 30)

    scene = Scene(lab, program)
    scene.check_lines()
    with open(f"/proc/{scene.watch.pid}/status") as status:
        assert int(re.search(r"VmHWM:\s+(\d+) kB", status.read())[1]) < 2 ** 19


def test_huge_debug_file_holds_up_neither_flag_nor_shedding_nor_exit(lab):
    """Without a build ID a debug file is told by its checksum, which for 64 GB takes long."""
    program, debug = lab.dir / "server", lab.dir / "debug"
    debug.touch()
    lab.run("objcopy", "--strip-all", "--remove-section=.note.gnu.build-id",
            f"--add-gnu-debuglink={debug}", SERVERS / "epoll_http_server", program)
    huge = lab.enter_context(open(os.memfd_create("huge"), "wb"))
    huge.write((SERVERS / "epoll_http_server").read_bytes())
    huge.truncate(64 << 30)
    debug.unlink()
    debug.symlink_to(f"/proc/{os.getpid()}/fd/{huge.fileno()}")

    server = shedding.serve(lab, program, LOOPWATCH_WATCHDOG="")
    slow, other = server.connect(), server.connect()
    watch = lab.watch(server, "--debug-dir", lab.dir)
    watch.wait_until(lambda: slow.get("/") and other.get("/") and watch.records("loop"), "the loop")
    gate = shedding.Gate(lab, server)
    shedding.send_get(slow, gate.path)
    gate.wait()
    assert int(other.get("/")[1]) != server.pid
    watch.wait_for("stall", lambda stall: "__libc_start_main" in functions(stall), state="open")
    assert "memfd:huge" in lab.run("sh", "-c", f"ls -l /proc/{watch.pid}/fd || true").stdout
    watch.stop()


def test_upgraded_binary_keeps_its_own_names(lab):
    program = build(lab)
    scene = Scene(lab, program)
    shutil.copy(SERVERS / "poll_loop", lab.dir / "upgrade")
    os.rename(lab.dir / "upgrade", program)
    assert scene.check_lines()["culprit"]["module"] == str(program)


def test_signal_handler_leads_back_to_the_interrupted_code(lab):
    stall = Scene(lab, build(lab)).stall("signal", lambda stall: "main" in functions(stall))
    assert functions(stall).index("local_handler") < functions(stall).index("interrupt_self")


def test_vdso_is_crossed(lab):
    def in_vdso(stall):
        return [entry for entry in stall["profile"] if entry["stack"][0]["module"] == "[vdso]"]

    stall = Scene(lab, build(lab)).stall(
        "clock", lambda stall: in_vdso(stall) and "main" in functions(stall))
    assert "read_clock" in functions(in_vdso(stall)[0])


def test_plugins_that_take_turns_at_one_address_keep_their_own_names(lab):
    scene = Scene(lab, build(lab))
    scene.check_lines()
    for vendor in ("acme", "zeta"):
        stall = scene.stall(f"plugin {build_plugin(lab, vendor)}",
                            lambda stall: (stall["culprit"] or {}).get("line"))
        assert re.fullmatch(rf"{vendor}::Cache<.*>::refill", stall["culprit"]["function"])
        assert any(name.startswith("std::this_thread::sleep_for") for name in functions(stall))


@pytest.mark.parametrize("linked", [False, True])
def test_app_root_moves_the_culprit(lab, linked):
    link = lab.dir / "current"
    link.symlink_to(SOURCES / "common")
    scene = Scene(lab, build(lab), "--app-root", link if linked else SOURCES / "common")
    stall = scene.stall(until=lambda stall: stall["culprit"])
    assert stall["culprit"]["file"] == str(SOURCES / "common" / "requests.c")


def test_binary_on_fuse_gets_its_names_once_the_mount_answers(lab):
    build(lab)
    filesystem, mount = slow_mount(lab)
    scene = Scene(lab, mount / "server", prefix=in_mounts_of(filesystem))
    scene.client.request("sleep")
    filesystem.signal(signal.SIGSTOP)
    lab.callback(filesystem.signal, signal.SIGCONT)
    assert scene.stall(until=lambda stall: "usleep" in functions(stall))["culprit"] is None
    filesystem.signal(signal.SIGCONT)
    scene.check_lines()


def test_exit_does_not_wait_for_a_request_that_fuse_has_taken(lab):
    """Once its server has read a request, not even SIGKILL ends the wait for the answer."""
    build(lab)
    filesystem, mount = slow_mount(lab, open_ms=1500)
    scene = Scene(lab, mount / "server", prefix=in_mounts_of(filesystem))
    scene.stall(until=lambda stall: "usleep" in functions(stall))
    filesystem.signal(signal.SIGSTOP)
    lab.callback(filesystem.signal, signal.SIGCONT)
    assert scene.watch.stop()["loops"][0]["stalls"] >= 1
