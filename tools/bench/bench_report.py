"""The time and memory of `loopwatch report` on a million stalls."""

import json
import os
import random
import subprocess
import time
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import Iterator

from harness import LOOPWATCH, Lab, Record
from measure import Options, interleave, print_table, spread

STALLS = 1_000_000
# The recording repeats this many, so that making it is quick.
DISTINCT_STALLS = 10_000
DISTINCT_STACKS = 2_000
CULPRITS = 200
DEPTH = 15
BEGINNING = datetime(2025, 3, 14, tzinfo=timezone.utc)


def frame(function: int, line: int) -> Record:
    return {"function": f"handle_request_{function}", "module": "/srv/api/bin/server",
            "offset": 4096 * function + line, "lang": "native",
            "file": f"/srv/api/src/part_{function % 40}.c", "line": line, "build_id": "5e" * 20}


def stall_records(chance: random.Random) -> Iterator[Record]:
    """Each stall is written when it is flagged and when it ends, as it is live."""
    stacks = [[frame(number % CULPRITS, number), *(frame(1000 + 20 * i + number % 3, i + 1)
                                                   for i in range(DEPTH - 1))]
              for number in range(DISTINCT_STACKS)]
    for number in range(DISTINCT_STALLS):
        stack, other = chance.choices(stacks, k=2)
        for state, ms in ("open", 20.25), ("ended", round(chance.uniform(21, 500), 6)):
            profile = [{"ms": round(ms - 2, 6), "on_cpu": False, "stack": stack},
                       {"ms": 2, "on_cpu": True, "stack": other}]
            yield {"type": "stall", "id": number + 1, "state": state, "loop": 1, "pid": 4121,
                   "tid": 4121, "comm": "api",
                   "time": f"{BEGINNING + timedelta(microseconds=2001 * number):%FT%T.%fZ}",
                   "start_ns": 10**14 + number, "flagged_ns": 10**14 + number, "duration_ms": ms,
                   "time_ms": {"running": 2, "blocked": round(ms - 2, 6), "runqueue": 0,
                               "throttled": 0},
                   "cause": "network", "resource": "tcp 127.0.0.1:5432", "culprit": stack[0],
                   "waiting": {"ready": 3, "queued": 1}, "stack": stack,
                   "profile": profile[:1] if state == "open" else profile,
                   "samples": 12, "unsampled_ms": 0}


def compressed(records: list[Record]) -> bytes:
    lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    return subprocess.run(["zstd", "-c"], input=lines.encode(), stdout=subprocess.PIPE,
                          check=True).stdout


def write_recording(path: Path) -> None:
    stalls = compressed(list(stall_records(random.Random(1))))
    with path.open("wb") as recording:
        recording.write(compressed([{"type": "start", "format": 1, "threshold_ms": 20}]))
        for _ in range(STALLS // DISTINCT_STALLS):
            recording.write(stalls)
        recording.write(compressed([{"type": "summary"}]))


def report(recording: Path, form: str) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.monotonic()
    peak_kb = 0
    with subprocess.Popen([LOOPWATCH, "report", "--format", form, recording],
                          stdout=subprocess.PIPE) as process:
        assert process.stdout
        # The kernel's own account would include this interpreter, from before the exec.
        while os.read(process.stdout.fileno(), 4096):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kb = max([peak_kb, *map(int, status.partition("VmHWM:")[2].split()[:1])])
    assert process.returncode == 0
    return time.monotonic() - start, peak_kb / 1024


def run(options: Options) -> None:
    with Lab() as lab:
        recording = lab.dir / "million.zst"
        write_recording(recording)
        results = interleave({form: partial(report, recording, form) for form in ("text", "svg")},
                             min(options.rounds, 3))
    print_table(["Format", "A million stalls", "Peak resident"],
                [[form, spread((seconds for seconds, _ in runs), " s"),
                  spread((mb for _, mb in runs), " MB")] for form, runs in results.items()])
