"""Sizes and times as people type them."""

import re

from earthrecord.errors import InputError

GIB = 1024**3

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(text: str, *, base: int = 1000) -> int:
    """Read a size such as `50G` or `512 MiB`, and return it in bytes.

    `base` is what a bare K stands for. KiB is always 1,024.
    """
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise InputError(f"Cannot read {text!r} as a size. Write it like 500M or 1.5G.")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    if binary:
        base = 1024
    return int(float(number) * base**power)


def parse_duration(text: str) -> int:
    """Read a time such as `90`, `90s`, `30m` or `1.5h`, and return it in seconds."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([smh]?)", text.strip().lower())
    seconds = round(float(match[1]) * _UNIT_SECONDS[match[2]]) if match else 0
    if seconds < 1:
        raise InputError(f"Cannot read {text!r} as a time. Write it like 90s, 30m or 12h.")
    return seconds
