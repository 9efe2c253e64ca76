"""The cores and the memory that this process may use."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMORY_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By controller. That of cgroup v2 has no name."""


@cache
def host_memory_bytes() -> int:
    """Find how much memory there is: in a cluster job or a container, that of the job."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller not in _MEMORY_LIMIT_FILES:
                continue
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                file = _CGROUPS / controller / folder / _MEMORY_LIMIT_FILES[controller]
                with suppress(OSError, ValueError):
                    limits.append(int(file.read_text()))
    return min(limits)


def usable_cores() -> int:
    """Count the cores that this process may use: in a cluster job, those of the job."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
