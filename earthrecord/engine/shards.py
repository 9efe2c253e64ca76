"""Dividing work among the jobs of an array, in the same way on every machine."""

from collections import Counter
from collections.abc import Iterable

from earthrecord.errors import InputError


def groups_in_shard(groups: Iterable[str], shard: tuple[int, int]) -> set[str]:
    """Pick the groups of one shard. The largest go first, each to the shard that has least.

    Args:
        groups: The group of each item, such as its site. A group is never split.
        shard: Part i of n, counted from 1.
    """
    number, count = shard
    if not 1 <= number <= count:
        raise InputError(f"A shard is one of 1/{count} to {count}/{count}, not {number}/{count}.")
    sizes = Counter(groups)
    loads, chosen = [0] * min(count, len(sizes)), set()
    for group in sorted(sizes, key=lambda group: (-sizes[group], group)):
        lightest = loads.index(min(loads))
        loads[lightest] += sizes[group]
        if lightest == number - 1:
            chosen.add(group)
    return chosen
