"""`loopwatch report` on recordings whose right answers are known. None of it needs root."""

import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest

from harness import LOOPWATCH, TIMEOUT_S

SVG = "{http://www.w3.org/2000/svg}"
START = {"type": "start", "format": 1, "time": "2025-03-14T03:00:00Z", "threshold_ms": 20}


def stall(number, pid, cause, ms, functions, **fields):
    """Stall N begins at N minutes past three."""
    stack = [{"function": name, "module": "/srv/app", "lang": "native", "file": "/srv/app.c",
              "line": 7} for name in functions]
    on_cpu = cause == "cpu"
    return {"type": "stall", "id": number, "state": "ended", "loop": pid, "pid": pid, "tid": pid,
            "comm": {1: "api", 2: "cache"}[pid], "time": f"2025-03-14T03:{number:02}:00Z",
            "duration_ms": ms, "time_ms": {"running" if on_cpu else "blocked": ms}, "cause": cause,
            "stack": stack, "culprit": stack[0] if stack else None,
            "profile": [{"ms": ms, "on_cpu": on_cpu, "stack": stack}], **fields}


RECORDS = [
    START,
    {"type": "loop", "loop": 1, "pid": 1, "tid": 1, "comm": "api"},
    {"type": "loop", "loop": 2, "pid": 2, "tid": 2, "comm": "cache"},
    stall(1, 1, "network", 20, ["fetch", "main"], state="open"),
    stall(1, 1, "network", 400, ["fetch", "main"], resource="tcp db:5432"),
    stall(2, 1, "network", 300, ["fetch", "retry", "main"], resource="tcp db:5432"),
    {"type": "stats", "loop": 1, "time": "2025-03-14T03:02:10Z", "iterations": 1000},
    stall(3, 2, "cpu", 600, ["parse", "main"]),
    stall(4, 1, "cpu", 200, ["render", "main"]),
    stall(5, 2, "runqueue", 50, []),
    {"type": "stats", "loop": 2, "time": "2025-03-14T03:05:10Z", "iterations": 30},
    {"type": "summary", "duration_ms": 360000, "total": {"iterations": 1030, "stalls": 5},
     "loops": [{"loop": 1, "iterations": 1000}, {"loop": 2, "iterations": 30}]},
]


def encode(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


PLAIN = encode(RECORDS)


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, stdout=subprocess.PIPE, check=True).stdout


def report(*args, data=PLAIN, status=0):
    done = subprocess.run([LOOPWATCH, "report", *args], input=data, capture_output=True,
                          env={**os.environ, "TZ": "CET-1"}, timeout=TIMEOUT_S)
    assert done.returncode == status, done.stderr
    return done


def as_records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def summary(*args, **options):
    return as_records(report("--json", *args, **options))[-1]


def finished_ids(done):
    return [record["id"] for record in as_records(done)
            if record["type"] == "stall" and record["state"] != "open"]


@pytest.mark.parametrize("by, field, ranking", [
    ("culprit", "cause", [("network", 700), ("cpu", 600), ("cpu", 200), ("runqueue", 50)]),
    ("cause", "cause", [("cpu", 800), ("network", 700), ("runqueue", 50)]),
    ("resource", "resource", [(None, 850), ("tcp db:5432", 700)]),
    ("process", "comm", [("api", 900), ("cache", 650)]),
])
def test_ranking(by, field, ranking):
    groups = summary("--by", by)["groups"]
    assert [(group[field], group["total_ms"]) for group in groups] == ranking
    assert b"5 stalls, 1.6 s in all" in report("--by", by).stdout


@pytest.mark.parametrize("args, ids, iterations", [
    (["-p", "2"], [3, 5], 30),
    (["-p", "9 2\n"], [3, 5], 30),
    (["--comm", "api"], [1, 2, 4], 1000),
    (["--comm", "api", "-p", "2,9"], [1, 2, 3, 4, 5], 1030),
    (["--cause", "cpu,runqueue"], [3, 4, 5], 1030),
    (["-t", "300ms"], [1, 2, 3], 1030),
    (["--since", "2025-03-14T03:03:00Z"], [3, 4, 5], 30),
    (["--until", "2025-03-14 04:03"], [1, 2], 1000),
    (["--since", "2025-03-14", "--cause", "cpu", "-p", "1"], [4], 1000),
    (["--since", "1h"], [], 0),
])
def test_filters_apply_to_stalls_and_totals(args, ids, iterations):
    done = report("-f", "json", *args)
    assert finished_ids(done) == ids
    total = as_records(done)[-1]["total"]
    assert (total["stalls"], total["iterations"]) == (len(ids), iterations)


@pytest.mark.parametrize("args, warned", [
    (["--comm", "apj"], True), (["--since", "1h"], True), (["--cause", "dns"], False)])
def test_a_filter_that_leaves_nothing_is_not_taken_for_a_healthy_server(args, warned):
    assert (b"the filters leave" in report(*args).stderr) == warned


@pytest.mark.parametrize("args, p99_ms", [([], 400), (["--cause", "cpu"], 458)])
def test_a_p99_that_is_worked_out_does_not_pass_the_longest_stall(args, p99_ms):
    stats = {"type": "stats", "loop": 1, "iterations": 1,
             "histogram": [{"from_ms": 400, "count": 1}]}
    data = encode([*RECORDS[:5], stall(4, 1, "cpu", 200, []), stats])
    found = summary(*args, data=data)
    assert int(found["total"]["p99_ms"]) == int(found["loops"][0]["p99_ms"]) == p99_ms


@pytest.mark.parametrize("args", [
    ["--format", "xml"], ["--by", "size"], ["--cause", "cpu,"], ["--since", "03/04/2025"],
    ["-p", "api"], ["--top", "0"], ["--since", "1h", "--until", "2h"], ["--bogus"],
])
def test_bad_usage_is_one_line(args):
    assert report(*args, status=2).stderr.count(b"\n") == 1


def test_several_files_make_one_summary_oldest_first(tmp_path):
    later = [{**START, "time": "2025-03-14T03:30:00Z"}, stall(31, 1, "cpu", 500, ["render"]),
             {"type": "summary", "lost": {"samples": 2}}]
    (tmp_path / "a").write_bytes(zstd(encode(later)))
    (tmp_path / "b").write_bytes(PLAIN)
    done = report("-f", "json", tmp_path / "a", tmp_path / "b")
    assert finished_ids(done) == [1, 2, 3, 4, 5, 31]
    [total] = [record for record in as_records(done) if record["type"] == "summary"]
    assert (total["total"]["iterations"], total["lost"]["samples"]) == (1030, 2)
    assert [group["count"] for group in total["groups"]] == [2, 2, 1, 1]


def test_a_stall_that_spans_two_pieces_counts_once(tmp_path):
    (tmp_path / "old").write_bytes(encode(RECORDS[:4]))
    (tmp_path / "new").write_bytes(encode([
        {**START, "time": "2025-03-14T03:01:00.1Z", "continued": True}, *RECORDS[1:3],
        *RECORDS[4:]]))
    assert report(tmp_path / "new", tmp_path / "old").stdout == report().stdout


def upper_keys(value):
    if isinstance(value, dict):
        return {key.upper(): upper_keys(inner) for key, inner in value.items()}
    return [upper_keys(inner) for inner in value] if isinstance(value, list) else value


@pytest.mark.parametrize("data", [
    pytest.param(zstd(PLAIN), id="one frame"),
    pytest.param(b"".join(zstd(encode([record])) for record in RECORDS), id="many frames"),
    pytest.param(b"\xef\xbb\xbf" + PLAIN.replace(b"\n", b"\r\n"), id="from Windows"),
    pytest.param(b"\n" + PLAIN.replace(b"\n", b"\n \n"), id="blank lines"),
    pytest.param(PLAIN.rstrip(), id="no last newline"),
    pytest.param(encode(upper_keys(RECORDS)), id="upper case"),
    pytest.param(encode([START, {"type": "later"}, *({"new": [{}], **r} for r in RECORDS[1:])]),
                 id="unknown types and fields"),
])
def test_a_recording_reads_the_same_however_it_was_saved(data):
    done = report(data=data)
    assert (done.stdout, done.stderr) == (report().stdout, b"")


@pytest.mark.parametrize("pack", [bytes, zstd])
def test_a_truncated_file_gives_all_that_is_whole(pack):
    done = report("-f", "json", data=pack(encode(RECORDS[:8])) + pack(encode(RECORDS[8:]))[:30])
    assert finished_ids(done) == [1, 2, 3]
    assert as_records(done)[-1]["total"]["iterations"] == 1000
    assert b"is truncated" in done.stderr


def test_a_stall_that_was_open_at_the_end_is_unfinished():
    done = report("-f", "json", data=encode(RECORDS[:4]))
    assert [record.get("state") for record in as_records(done)[3:]] == ["open", "unfinished", None]
    assert b"no summary" in done.stderr


def test_a_damaged_line_is_named_and_costs_no_other():
    done = report("-f", "json", data=PLAIN.replace(b'"duration_ms": 600', b'"duration_ms": "x"'))
    assert finished_ids(done) == [1, 2, 4, 5]
    assert b'line 8 has no valid "duration_ms"' in done.stderr


@pytest.mark.parametrize("data, reason", [
    (b"", "holds no record"),
    (b"name,count\n" * 1000, "is not a loopwatch recording"),
    (b'{"type": "login"}\n', "is not a loopwatch recording"),
    (PLAIN.decode().encode("utf-16"), "UTF-16"),
    (PLAIN.replace(b"\n", b"\r"), "CR alone"),
    (encode([{**START, "format": "1"}]), 'line 1 has no valid "format"'),
    (json.dumps(START, indent=2).encode(), "jq -c"),
    (encode([{**START, "format": 2}]), "Upgrade"),
    (zstd(PLAIN)[:20], "truncated"),
    (zstd(encode([START]) + b"x" * (9 << 20)), "line 2 is over the limit of 8 MiB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_no_recording_is_refused(data, reason):
    [line] = report("-f", "svg", data=data, status=1).stderr.decode().splitlines()
    assert reason in line


@pytest.mark.parametrize("path", ["/dev/zero", "/dev/urandom", "/", "/no/such/file"])
def test_a_wrong_path_is_refused(path):
    done = report(path, status=1)
    assert not done.stdout and path.encode() in done.stderr


def test_a_report_that_cannot_be_written_fails(lab):
    (lab.dir / "plain").write_bytes(PLAIN)
    with open("/dev/full", "wb") as full:
        assert "No space" in lab.run(LOOPWATCH, "report", lab.dir / "plain", stdout=full,
                                     status=1).stderr


@pytest.mark.parametrize("no_color, coloured", [("", True), ("1", False)])
def test_colour_is_for_terminals_that_want_it(lab, no_color, coloured):
    (lab.dir / "plain").write_bytes(encode([START, RECORDS[4], RECORDS[-1]]))
    screen, terminal = pty.openpty()
    lab.callback(os.close, screen)
    lab.callback(os.close, terminal)
    lab.run(LOOPWATCH, "report", lab.dir / "plain", stdout=terminal,
            env={"TERM": "xterm", "NO_COLOR": no_color})
    shown = b""
    while b"WHERE" not in shown:
        shown += os.read(screen, 4096)
    assert (b"\033[" in shown) == coloured
    assert b"\033" not in report().stdout


def test_folded_stacks_add_up_to_the_stalls():
    assert report("-f", "folded").stdout.decode().splitlines() == [
        "api;main;fetch 400000", "api;main;render 200000", "api;main;retry;fetch 300000",
        "cache;[unsampled] 50000", "cache;main;parse 600000"]


def test_without_a_profile_the_stack_stands_for_the_stall():
    data = encode([stall(1, 1, "cpu", 30, ["parse"], profile=None)])
    assert report("-f", "folded", data=data).stdout == b"api;parse 30000\n"


def boxes_of(svg):
    return {(box.findtext(f"{SVG}title"), box.find(f"{SVG}rect").get("fill")):
            float(box.get("width")) for box in ElementTree.fromstring(svg).findall(f"{SVG}svg")}


def test_the_flame_graph_tells_on_cpu_from_off():
    boxes = boxes_of(report("-f", "svg").stdout)
    warm = {title: fill[1:3] > fill[5:7] for title, fill in boxes}
    assert warm["on CPU (800 ms, 51.6%)"] and warm["parse (600 ms, 38.7%)"]
    assert not warm["off CPU (750 ms, 48.4%)"] and not warm["main (700 ms, 45.2%)"]
    widths = {title.split()[0]: width for (title, _), width in boxes.items()}
    assert widths["parse"] / widths["all"] == pytest.approx(600 / 1550, abs=1e-4)


def test_names_stay_text_in_exports():
    name = "</text><script>a;b\n\x1b&\uffff"
    data = encode([START, stall(1, 1, "cpu", 30, [name]), RECORDS[-1]])
    titles = [title for title, _ in boxes_of(report("-f", "svg", data=data).stdout)]
    assert any(title.startswith("</text><script>a;b\\x0a\\x1b&") for title in titles)
    [line] = report("-f", "folded", data=data).stdout.splitlines()
    assert line.count(b";") == 1


def test_go_tool_pprof_opens_the_export(lab):
    profile = lab.dir / "stalls.pb.gz"
    profile.write_bytes(report("-f", "pprof").stdout)

    def flat_times(*args):
        top = lab.run("go", "tool", "pprof", "-top", "-unit=ms", *args, profile,
                      env={"HOME": lab.dir})
        assert not top.stderr
        rows = [line.split() for line in top.stdout.partition("cum%\n")[2].splitlines()]
        return {" ".join(row[5:]): row[0] for row in rows if row[0] != "0"}

    assert flat_times() == {"fetch": "700ms", "parse": "600ms", "render": "200ms",
                            "[unsampled]": "50ms"}
    assert flat_times("-sample_index=on_cpu", "-tagfocus=process=api", "-lines") == {
        "render /srv/app.c:7": "200ms"}


def test_a_refusal_does_not_wait_for_the_rest_of_a_pipe(lab):
    process = lab.spawn(LOOPWATCH, "report", stdin=subprocess.PIPE)
    with process.popen.stdin as pipe:
        pipe.write(encode([{**START, "format": 2}]))
        pipe.flush()
        assert process.wait() == 1
