"""Counts, lists, sizes, times and money as people read them."""

from collections.abc import Sequence


def format_size(size_bytes: float, *, base: int = 1000) -> str:
    """Write a size as `1.5 GB`, or with `base=1024` as `1.4 GiB`."""
    units = ("kB", "MB", "GB", "TB") if base == 1000 else ("KiB", "MiB", "GiB", "TiB")
    for power, unit in reversed(list(enumerate(units, start=1))):
        if size_bytes >= base**power:
            return f"{size_bytes / base**power:,.1f} {unit}".replace(".0 ", " ")
    return f"{size_bytes:.0f} B"


def pluralize(count: float, noun: str, plural: str = "") -> str:
    """Write a count with its noun, as in `1 view` and `2 views`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def format_dollars(amount: float) -> str:
    """Write an amount to the cent, or to four decimals if it is under ten cents."""
    if amount >= 0.1 or not amount:
        return f"${amount:,.2f}"
    return f"${amount:.4f}"


def format_duration(seconds: float) -> str:
    """Write a time in the largest unit of which it holds at least two."""
    for unit, length_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:,.1f} {unit}"
    return f"{seconds:.0f} s"


def format_list(names: Sequence[str], most: int = 5) -> str:
    """Join the first `most` names with commas, and say how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
