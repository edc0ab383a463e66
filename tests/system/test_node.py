"""JavaScript frames and causes, in the Node that LOOPWATCH_TEST_NODE names."""

import json
import os
import re
import shutil
import struct
from pathlib import Path
from urllib.parse import unquote

import pytest
from harness import ROOT, functions
from harness.spans import Span, provoke, stall_during

NODE = shutil.which(os.environ.get("LOOPWATCH_TEST_NODE", "node"))
SERVE = ROOT / "tests/servers/node/serve.js"
STALLS = ROOT / "tests/servers/node/stalls.js"

pytestmark = pytest.mark.skipif(not NODE, reason="needs node, or LOOPWATCH_TEST_NODE")


def start(lab, *node_args, options=()):
    server = lab.serve(NODE, *node_args)
    watch = lab.watch(server, "-t", "50ms", *options)
    client = server.connect()
    # Node's symbols are read in the background, which takes a while on a busy machine.
    watch.wait_until(lambda: client.request("nap 60") and any(map(js_frames, watch.stalls())),
                     "JavaScript frames")
    return client, watch


def has_maglev(lab):
    return lab.run(NODE, "-p", "process.config.variables.v8_enable_maglev").stdout.strip() == "1"


def write_server(lab, name, source):
    """A server of the test's own, whose `source` ends by calling serve()."""
    path = lab.dir / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(source.replace("SERVE", json.dumps(str(SERVE))).encode())
    return path


def lines_of(function):
    """The lines of a top-level function in stalls.js."""
    lines = STALLS.read_text().splitlines()
    first = next(n for n, line in enumerate(lines) if line.startswith(f"function {function}("))
    return range(first + 1, lines.index("}", first) + 2)


def assert_blames(stall, function, cause, detail=None):
    culprit = stall["culprit"]
    assert (stall["cause"], stall.get("detail")) == (cause, detail)
    assert (culprit["function"], culprit["file"], culprit["lang"]) == (function, str(STALLS), "js")
    assert culprit["line"] in lines_of(function)


def js_frames(record):
    return [frame for frame in record["stack"] if frame["lang"] == "js"]


def blocked_stall(client, watch, action):
    """A stall in block(), checked frame by frame against the trace that V8 itself gave there."""
    reply = client.request(f"{action} 200")
    stall = stall_during(watch, Span.parse(reply))
    trace = json.loads(reply.split(" ", 2)[2])
    # A computed name, such as [kOnLine], is a property of the closure and not of the function.
    assert [(frame["function"], frame["file"], frame["line"]) for frame in js_frames(stall)] == [
        (name if name and name[0] != "[" else "<anonymous>",
         unquote(file).removeprefix("file://"), line)
        for name, file, line in trace]
    return stall


@pytest.mark.parametrize("harmless_matches", [0, 2])
def test_endless_regular_expression_is_named_while_it_lasts(lab, harmless_matches):
    client, watch = start(lab, STALLS)
    for _ in range(harmless_matches):
        client.request("match 3")
    client.send("match 64")
    stall = watch.wait_for("stall", lambda stall: stall["culprit"], state="open", cause="cpu")
    assert_blames(stall, "validate", "cpu", "regex")
    assert stall["culprit"]["line"] == lines_of("validate")[1]
    assert "uv_run" in functions(stall)


def test_exec_sync_blames_its_caller_and_the_shell(lab):
    client, watch = start(lab, STALLS)
    stall = provoke(client, watch, "runCommand 300")
    assert_blames(stall, "runCommand", "child")
    assert stall["blocker"]["comm"] == "sh"
    watch.stop()
    assert len(watch.records("loop", tid=stall["tid"])) == 1


@pytest.mark.parametrize("tier", [
    [], ["--jitless"], ["--always-sparkplug", "--no-opt"],
], ids=["rising", "interpreted", "baseline"])
def test_hot_function_is_named_in_each_tier(lab, tier):
    no_maglev = ["--no-maglev"] if tier and has_maglev(lab) else []
    client, watch = start(lab, *tier, *no_maglev, STALLS)
    for _ in range(2):
        stall = provoke(client, watch, "checksum 200")
        assert_blames(stall, "checksum", "cpu")
        # The stall may be spent in Maglev's code, which has no lines of its own.
        assert stall["culprit"]["line"] == lines_of("checksum")[4] or not tier


def test_hashing_in_assembly_is_blamed_on_its_caller(lab):
    client, watch = start(lab, STALLS)
    assert_blames(provoke(client, watch, "deriveKeys 200"), "deriveKeys", "cpu")


def test_inlined_function_is_named(lab):
    client, watch = start(lab, "--no-concurrent-recompilation", STALLS)

    def stall_once_inlined():
        stall = provoke(client, watch, "scrambleAll 100")
        return stall if js_frames(stall)[0].get("inlined") else None

    stall = watch.wait_until(stall_once_inlined, "the optimiser")
    assert_blames(stall, "scramble", "cpu")
    outer = js_frames(stall)[1]
    assert (outer["function"], outer["line"]) == ("scrambleAll", lines_of("scrambleAll")[4])


def test_full_collections_blame_the_allocating_function(lab):
    client, watch = start(lab, STALLS)
    client.request("fillHeap")
    assert_blames(provoke(client, watch, "allocateBuffers 400"), "allocateBuffers", "gc")


def test_closures_that_the_collector_moves_keep_their_names(lab):
    client, watch = start(lab, STALLS)
    stall = provoke(client, watch, "churn 300")
    assert stall["culprit"]["function"] == "makeGarbage"
    for entry in stall["profile"]:
        ours = [frame["function"] for frame in js_frames(entry) if frame["file"] == str(STALLS)]
        assert ours in ([], ["churn"], ["makeGarbage", "churn"])


def test_json_is_told_apart(lab):
    client, watch = start(lab, STALLS)
    assert_blames(provoke(client, watch, "parseDocuments 200"), "parseDocuments", "cpu", "json")


def test_recursion_deeper_than_the_copied_stack_keeps_its_culprit(lab):
    client, watch = start(lab, STALLS)
    stall = provoke(client, watch, "recurse 200")
    assert_blames(stall, "checksum", "cpu")
    assert functions(stall).count("descend") > 50


@pytest.mark.parametrize("flags", [
    [], ["--always-sparkplug"], ["--interpreted-frames-native-stack"],
], ids=["interpreted", "baseline", "profiled"])
def test_lines_agree_with_nodes_own_trace(lab, flags):
    blocked_stall(*start(lab, *flags, STALLS), "nested")


@pytest.fixture(params=["turbofan", "maglev"])
def optimiser(request, lab):
    """Flags under which hot code ends up in one of the optimisers, without delay."""
    flags = ["--no-concurrent-recompilation"]
    if request.param == "turbofan":
        return flags
    if not has_maglev(lab):
        pytest.skip("this Node is built without Maglev")
    return [*flags, "--maglev", "--no-turbofan"]


def test_lines_of_inlined_frames_agree_with_nodes_own_trace(lab, optimiser):
    client, watch = start(lab, *optimiser, STALLS)
    client.request("warmNested")
    assert any(frame.get("inlined") for frame in js_frames(blocked_stall(client, watch, "nested")))


def test_lines_agree_in_code_that_is_deoptimised_during_the_call(lab, optimiser):
    app = write_server(lab, "app.js", """const { block, serve } = require(SERVE);
        const config = { rate: 1 };
        function reconfigure(ms) { if (ms) config.rate = 2.5; return block(ms); }
        %NeverOptimizeFunction(reconfigure);
        const log = (value) => JSON.stringify(value);
        const update = (ms) => reconfigure(ms);
        function handle(ms) {
            log(config.rate);
            const trace = update(ms);
            log(config.rate);
            return trace;
        }
        function warm() { for (let i = 0; i < 100000; i++) handle(0); }
        %NeverOptimizeFunction(warm);
        serve({ handle, warm });""")
    client, watch = start(lab, *optimiser, "--allow-natives-syntax", app)
    client.request("warm")
    assert js_frames(blocked_stall(client, watch, "handle"))[2]["inlined"]


def test_worker_is_read_like_the_main_thread(lab):
    client, watch = start(lab, STALLS, "worker")
    stall = blocked_stall(client, watch, "nested")
    assert stall["tid"] != stall["pid"]
    assert_blames(provoke(client, watch, "checksum 200"), "checksum", "cpu")


def test_module_with_non_ascii_names_and_every_line_ending(lab):
    module = write_server(lab, "données 数据/app.mjs", (
        "import { block, serve } from SERVE;\r\n"
        + "// 🐢 padding, to reach far into the source\n" * 3000 +
        "/* \u2028 \u2029 \r */\n"
        "function 计算𝑥(ms) {\n  return block(ms);\n}\n"
        "function café(ms) {\n  return 计算𝑥(ms);\n}\n"
        "serve({ café });\n"))
    stall = blocked_stall(*start(lab, module), "café")
    assert [(frame["function"], frame["file"]) for frame in js_frames(stall)[1:3]] == [
        ("计算𝑥", str(module)), ("café", str(module))]


@pytest.mark.parametrize("app_root, culprit", [(None, "handle"), ("node_modules/slow", "nap")])
def test_culprit_skips_packages_unless_they_are_the_application(lab, app_root, culprit):
    write_server(lab, "node_modules/slow/index.js", """module.exports = function nap(ms) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    };""")
    app = write_server(lab, "app.js", """const nap = require('slow');
        require(SERVE).serve({ handle(ms) { nap(ms); } });""")
    options = ("--app-root", lab.dir / app_root) if app_root else ()
    client, watch = start(lab, app, options=options)
    assert provoke(client, watch, "handle 200")["culprit"]["function"] == culprit


def falsify_v8_version(lab, server):
    """Overwrites V8's minor version in the server's memory."""
    maps = Path(f"/proc/{server.pid}/maps").read_text()
    module = (re.findall(r"/\S*/libnode\.so\S*", maps) or [os.path.realpath(NODE)])[0]
    symbols = lab.run("nm", "--dynamic", module).stdout
    address = int(re.search(r"(\w+) D _ZN2v88internal7Version6minor_E", symbols)[1], 16)
    first_mapping = re.search(rf"^(\w+)-\w+ \S+ 0+ .* {re.escape(module)}$", maps, re.MULTILINE)
    base = int(first_mapping[1], 16)
    with open(f"/proc/{server.pid}/mem", "wb") as memory:
        # A position-independent module's addresses are far smaller than its base.
        memory.seek(address if address > base else base + address)
        memory.write(struct.pack("i", 99))


def test_unknown_version_gets_native_frames_and_one_line(lab):
    server = lab.serve(NODE, STALLS)
    falsify_v8_version(lab, server)
    watch = lab.watch(server, "-t", "50ms")
    client = server.connect()
    watch.wait_until(lambda: client.request("nap 60") and "Node" in watch.stderr, "a warning")
    for _ in range(2):
        stall = provoke(client, watch, "parseDocuments 200")
        assert "uv_run" in functions(stall) and not js_frames(stall)
    watch.stop()
    version = lab.run(NODE, "-p", "process.versions.node").stdout.strip()
    assert watch.stderr.count(f"Node {version}") == 1


@pytest.mark.parametrize("requests", [0, 3000], ids=["idle", "loaded"])
def test_healthy_node_is_silent(lab, requests):
    client, watch = start(lab, STALLS)
    quiet_from_ns = Span.parse(client.request("idle 1")).end_ns
    for _ in range(requests):
        client.request("ping")
    client.request("idle 300")
    assert sum(loop["iterations"] for loop in watch.stop()["loops"]) > requests / 2
    assert not [stall for stall in watch.stalls() if stall["start_ns"] > quiet_from_ns]
