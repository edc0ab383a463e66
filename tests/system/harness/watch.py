"""A running `loopwatch --json`, and the records that it has written."""

import json
import signal
from typing import Any, Callable

from .process import Process

Record = dict[str, Any]


def functions(record: Record) -> list[str]:
    """The named functions on the stack of a stall, blocker or profile entry, innermost first."""
    return [frame["function"] for frame in record["stack"] if frame["function"]]


def _is_bystander(stall: Record) -> bool:
    """A busy machine can keep any healthy loop off the CPU, and reporting that is right."""
    return bool(stall["cause"] == "runqueue")


class Watch(Process):
    """Keyword arguments select records by the values of their fields."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._records: list[Record] = []
        self._parsed_bytes = 0
        self.hidden_pid = -1

    def records(self, kind: str = "", **fields: object) -> list[Record]:
        with self._stdout.open("rb") as output:
            output.seek(self._parsed_bytes)
            for line in output:
                if not line.endswith(b"\n"):
                    break
                self._records.append(json.loads(line.decode()))
                self._parsed_bytes += len(line)
        wanted: Record = {"type": kind, **fields} if kind else fields
        return [record for record in self._records
                if wanted.items() <= record.items() and record.get("pid") != self.hidden_pid]

    def wait_for(self, kind: str, where: Callable[[Record], object] = bool,
                 **fields: object) -> Record:
        """The first such record, once there is one."""
        return self.wait_until(
            lambda: [record for record in self.records(kind, **fields) if where(record)],
            f"a {kind} record {fields or ''}")[0]

    def stalls(self, **fields: object) -> list[Record]:
        """The last record of each stall that is over. Without a `cause`, none is `runqueue`."""
        return [stall for stall in self.records("stall", **fields)
                if stall["state"] != "open" and ("cause" in fields or not _is_bystander(stall))]

    def wait_for_stalls(self, count: int, **fields: object) -> list[Record]:
        self.wait_until(lambda: len(self.stalls(**fields)) >= count,
                        f"{count} finished stalls {fields or ''}")
        return self.stalls(**fields)

    def wait_for_stall(self, **fields: object) -> Record:
        return self.wait_for_stalls(1, **fields)[0]

    def stop(self, status: int = 0) -> Record:
        """Sends Ctrl-C, checks the exit status, and returns the summary."""
        self.signal(signal.SIGINT)
        assert self.wait() == status, self.stderr
        summary = self.records()[-1]
        assert summary["type"] == "summary"
        return summary
