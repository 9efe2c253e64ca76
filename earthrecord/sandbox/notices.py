"""What the agent is told when it has met a limit."""

import threading

from earthrecord.records import Conditions
from earthrecord.sandbox.guest.wire import Header
from earthrecord.support.formatting import format_size


class Notices:
    """Collects the guest's reports of limits, as sentences for the agent's next tool result."""

    def __init__(self, conditions: Conditions) -> None:
        self.memory_kills = 0
        self.met_a_limit = False
        self._conditions = conditions
        self._pending: dict[str, None] = {}
        self._lock = threading.Lock()

    def add(self, event: Header) -> None:
        """Record one event that the guest has reported."""
        with self._lock:
            self.met_a_limit = True
            self.memory_kills += event.get("kills", 0)
            self._pending[self._describe(event)] = None

    def take(self) -> list[str]:
        """Return each sentence that has not been taken yet, once."""
        with self._lock:
            pending, self._pending = self._pending, {}
        return list(pending)

    def _describe(self, event: Header) -> str:
        if event["event"] == "memory":
            size = format_size(self._conditions.memory_bytes or 0, base=1024)
            return f"Out of memory: a process was killed. The memory limit is {size} in all."
        if event["event"] == "processes":
            return (
                f"The process limit ({self._conditions.processes:,} processes and threads) was "
                "reached, so all running commands and background jobs were stopped."
            )
        return (
            f"{event['path']} went over its size limit of "
            f"{format_size(event['limit_bytes'], base=1024)}, so running commands were stopped. "
            "While it is over, no file can be written: delete some in a call of its own."
        )
