"""Sizes and times as people type them."""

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
