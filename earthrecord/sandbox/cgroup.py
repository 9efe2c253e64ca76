"""Which limits the kernel really holds, by what a container's own cgroup shows.

An engine's word is not enough: rootless ones on cgroup v1 take limits, and drop them.
"""

import math

from earthrecord.records import Conditions

# Where the container is shown the host's whole cgroup v2 tree, its own group lies deeper.
SHOW_LIMITS = """
cd "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)" || cd /sys/fs/cgroup || exit
for file in memory.max pids.max cpu.max \
    memory/memory.limit_in_bytes pids/pids.max cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us
do
    read -r value < $file && echo "${file#*/} $value"
done
"""
"""A shell script that prints the name and the content of each file, of cgroup v2 or v1."""

_LARGEST_PAGE_BYTES = 64 << 10


def relies_on_cgroup(claimed: Conditions) -> bool:
    """Say whether the backend claims that the kernel holds any of the limits."""
    return confirm_limits(claimed, "") != claimed


def confirm_limits(claimed: Conditions, shown: str) -> Conditions:
    """Correct `claimed` by the output of SHOW_LIMITS.

    Memory and processes that the cgroup does not hold are left to polling, and CPUs to nobody.
    A limit other than ours, even a lower one, belongs to a group shared with others.
    """
    files = dict(line.split(" ", 1) for line in shown.splitlines())
    memory_bytes = _number(files.get("memory.max") or files.get("memory.limit_in_bytes"))
    quota, _, period = files.get("cpu.max", "").partition(" ")
    quota_us = _number(quota or files.get("cpu.cfs_quota_us"))
    period_us = _number(period or files.get("cpu.cfs_period_us"))

    polled = set(claimed.polled)
    if _differs(claimed.memory_bytes, memory_bytes, _LARGEST_PAGE_BYTES):
        polled.add("memory_bytes")
    if _differs(claimed.processes, _number(files.get("pids.max")), 0):
        polled.add("processes")
    cpus = None if _differs(claimed.cpus, quota_us / period_us, 0.001) else claimed.cpus
    return claimed.model_copy(update={"cpus": cpus, "polled": tuple(sorted(polled))})


def _number(text: str | None) -> float:
    """Read a limit. Return NaN, which equals no limit, for a missing file, `max` or -1."""
    return int(text) if text and text.isdecimal() else math.nan


def _differs(claimed: float | None, shown: float, rounding: float) -> bool:
    return claimed is not None and not math.isclose(claimed, shown, abs_tol=rounding)
