"""A model's options as a study may store them: all that shapes behaviour, and no key."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

_SECRET_NAME = re.compile(
    r"key(?!word)|secret|passw|credential|authorization|cookie|signature|bearer"
    r"|(?<![a-z])(auth|jwt)(?![a-z])"
    # These tokens belong to a tokenizer.
    r"|(?<!eos_)(?<!bos_)(?<!pad_)(?<!stop_)token$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"(Bearer|Basic) \S+$|sk-\S+$")
_ADDRESS_NAME = re.compile(r"url", re.IGNORECASE)
_HEADERS_NAME = re.compile(r"header", re.IGNORECASE)
_PUBLIC_HEADER = re.compile(r"beta|version", re.IGNORECASE)
_DIGEST = re.compile(r"sha256:[0-9a-f]{8}")


def is_secret(name: str, value: object) -> bool:
    looks_secret = isinstance(value, str) and _SECRET_VALUE.match(value)
    return bool(_SECRET_NAME.search(name) or looks_secret)


def holds_headers(name: str) -> bool:
    return bool(_HEADERS_NAME.search(name))


def storable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Copy the options without the keys and addresses that they hold at any depth.

    Any header may carry a key, so only a digest is kept of those that are not known to be public.
    Applied to its own result, this changes nothing.
    """
    kept = {}
    for name, value in options.items():
        if is_secret(name, value) or _ADDRESS_NAME.search(name):
            continue
        cleaned = _storable_value(value)
        if holds_headers(name) and isinstance(cleaned, dict):
            cleaned = {header: _header_value(header, text) for header, text in cleaned.items()}
        elif holds_headers(name):
            cleaned = _header_value(name, cleaned)
        if cleaned or not (value and isinstance(value, dict)):  # or it held nothing but keys
            kept[name] = cleaned
    return kept


def secrets_in(value: object, name: str = "") -> Iterator[str]:
    """Find the keys that options hold at any depth."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from secrets_in(inner, name if is_secret(name, None) else inner_name)
    elif isinstance(value, list):
        for inner in value:
            yield from secrets_in(inner, name)
    elif isinstance(value, str) and is_secret(name, value):
        yield value.rpartition(" ")[2]


def _storable_value(value: Any) -> Any:
    if isinstance(value, dict):
        return storable(value)
    if isinstance(value, list):
        return [_storable_value(item) for item in value if not is_secret("", item)]
    return value


def _header_value(name: str, value: object) -> object:
    if _PUBLIC_HEADER.search(name) or _DIGEST.fullmatch(str(value)):
        return value
    return f"sha256:{hashlib.sha256(ascii(value).encode()).hexdigest()[:8]}"
