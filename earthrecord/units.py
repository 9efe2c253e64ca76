"""Sizes and counts as people type and read them."""

import re

from earthrecord.errors import InputError

GIB = 1024**3
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(text: str, *, base: int = 1000) -> int:
    """Bytes in `50G` or `512 MiB`. `base` is what a bare K stands for; KiB is always 1,024."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise InputError(f"Cannot read {text!r} as a size. Write it like 500M or 1.5G.")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else base) ** power)


def parse_duration(text: str) -> int:
    """Seconds in `90`, `90s`, `30m` or `1.5h`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([smh]?)", text.strip().lower())
    seconds = round(float(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1)) if match else 0
    if seconds < 1:
        raise InputError(f"Cannot read {text!r} as a time. Write it like 90s, 30m or 12h.")
    return seconds


def format_size(size_bytes: float, *, base: int = 1000) -> str:
    units = ("kB", "MB", "GB", "TB") if base == 1000 else ("KiB", "MiB", "GiB", "TiB")
    for power, unit in reversed(list(enumerate(units, start=1))):
        if size_bytes >= base**power:
            return f"{size_bytes / base**power:,.1f} {unit}".replace(".0 ", " ")
    return f"{size_bytes:.0f} B"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,g} {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def format_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def format_duration(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:,.1f} {unit}"
    return f"{seconds:.0f} s"
