"""How a study departs from the published protocol."""

from collections.abc import Iterator

from earthrecord.records import Conditions, RunLimits
from earthrecord.units import GIB, format_size

_CPUS, _MEMORY_BYTES = 4, 24 * GIB


def limit_departures(limits: RunLimits) -> Iterator[str]:
    words = {
        "working_time_s": "s of working time",
        "messages": "messages",
        "tool_timeout_s": "s for a tool call",
    }
    for name, published in RunLimits():
        if getattr(limits, name) != published:
            yield f"{getattr(limits, name):,} {words[name]}, not {published:,}"


def sandbox_departures(held: Conditions) -> Iterator[str]:
    if not held.isolated:
        yield "no sandbox, so the agent can reach the network and the references"
        return
    if not held.environment.startswith("pinned:"):
        yield f"other packages than the pinned ones ({held.environment})"
    if held.cpus != _CPUS:
        yield f"{held.cpus:g} CPUs, not {_CPUS}" if held.cpus else f"no limit of {_CPUS} CPUs"
    if held.memory_bytes != _MEMORY_BYTES:
        yield f"{format_size(held.memory_bytes or 0, base=1024)} of memory, not 24 GiB"
