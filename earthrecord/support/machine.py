"""The cores and the memory that this process may use."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


@cache
def host_memory_bytes() -> int:
    """In a cluster job or a container, that of the job and not of the whole node."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents) if name else ():
                with suppress(OSError, ValueError):
                    limits.append(int((_CGROUPS / controller / folder / str(name)).read_text()))
    return min(limits)


def usable_cores() -> int:
    """In a cluster job, those of the job and not of the whole node."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
