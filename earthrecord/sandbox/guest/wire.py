"""Messages between host and guest: two 32-bit lengths, a JSON header and a body."""

import json
import struct
from collections.abc import Iterator
from typing import Any

Header = dict[str, Any]
"""A message's JSON. An empty one is a heartbeat, and `id` joins a reply to its request."""

HEARTBEAT_S = 1.0

_LENGTHS = struct.Struct(">II")


def pack(header: Header, body: bytes = b"") -> bytes:
    """Encode one message."""
    text = json.dumps(header).encode()
    return _LENGTHS.pack(len(text), len(body)) + text + body


def unpack(buffer: bytearray) -> Iterator[tuple[Header, bytes]]:
    """Take the whole messages off the front of `buffer`."""
    while len(buffer) >= _LENGTHS.size:
        header_size, body_size = _LENGTHS.unpack_from(buffer)
        body_start = _LENGTHS.size + header_size
        end = body_start + body_size
        if len(buffer) < end:
            return
        message = json.loads(buffer[_LENGTHS.size : body_start]), bytes(buffer[body_start:end])
        del buffer[:end]
        yield message
