"""Checks stalls against the times that the server measured for itself."""

from typing import NamedTuple

from .process import SLOWDOWN
from .server import Client
from .watch import Record, Watch

NS_PER_MS = 1_000_000


class Span(NamedTuple):
    """Two readings of CLOCK_MONOTONIC."""

    start_ns: int
    end_ns: int

    @classmethod
    def parse(cls, line: str) -> "Span":
        return cls(*map(int, line.split()[:2]))

    @classmethod
    def of(cls, stall: Record) -> "Span":
        return cls(stall["start_ns"], stall["start_ns"] + round(stall["duration_ms"] * NS_PER_MS))

    @property
    def ms(self) -> float:
        return (self.end_ns - self.start_ns) / NS_PER_MS

    def holds_middle_of(self, other: "Span") -> bool:
        return self.start_ns <= (other.start_ns + other.end_ns) / 2 <= self.end_ns


def scaled(amount: int) -> int:
    """For a stall that must outweigh everything else that the machine does meanwhile."""
    return round(amount * SLOWDOWN)


def check_duration(stall: Record, measured_ms: float) -> None:
    """Within 1 ms or 2%, apart from time kept off the CPU, which the server may not have seen."""
    tolerance_ms = max(SLOWDOWN ** 2, 0.02 * measured_ms)
    unseen_ms = stall["time_ms"]["runqueue"] + stall["time_ms"]["throttled"]
    assert measured_ms - tolerance_ms <= stall["duration_ms"]
    assert stall["duration_ms"] <= measured_ms + unseen_ms + tolerance_ms
    assert abs(sum(stall["time_ms"].values()) - stall["duration_ms"]) < 0.01


def stall_amid(watch: Watch, span: Span) -> Record:
    """The stall in the middle of `span`, once it has ended."""
    return watch.wait_for("stall", lambda stall: Span.of(stall).holds_middle_of(span),
                          state="ended")


def stall_during(watch: Watch, span: Span) -> Record:
    """The one stall that covers all of `span`."""
    stall = stall_amid(watch, span)
    check_duration(stall, span.ms)
    return stall


def provoke(client: Client, watch: Watch, request: str) -> Record:
    """Sends a request to one of the *_loop servers, and returns the stall that it causes."""
    return stall_during(watch, Span.parse(client.request(request)))
