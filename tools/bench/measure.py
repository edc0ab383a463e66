"""Rounds, statistics and tables for the benchmarks."""

import math
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Mapping, Sequence, TypeVar

from harness import BUILD

PROGRAMS = BUILD / "tools" / "bench" / "programs"

K = TypeVar("K")
V = TypeVar("V")


@dataclass(frozen=True)
class Options:
    rounds: int = 5
    soak_s: float = 30


def interleave(variants: Mapping[K, Callable[[], V]], rounds: int) -> dict[K, list[V]]:
    """Runs each variant once a round. The order rotates, so that drift favours none of them."""
    names = list(variants)
    results: dict[K, list[V]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(variants[name]())
    return results


def percentile(values: Iterable[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[max(0, math.ceil(len(ordered) * percent / 100) - 1)]


def spread(values: Iterable[float], unit: str = "", style: str = ".1f") -> str:
    """The median, and the range around it: "2.0 ms (1.8 to 2.6)"."""
    ordered = sorted(values)
    return (f"{statistics.median(ordered):{style}}{unit} "
            f"({ordered[0]:{style}} to {ordered[-1]:{style}})")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as the docs hold it."""
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)


def cpu_ns(pid: int) -> int:
    """The CPU time of a process, with that of threads that have exited."""
    return time.clock_gettime_ns(~pid << 3 | 2)  # as clock_getcpuclockid() numbers its clock


def resident_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024
