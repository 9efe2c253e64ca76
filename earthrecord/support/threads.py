"""Blocking calls from async code."""

import math
from collections.abc import Callable
from typing import TypeVar

import anyio

T = TypeVar("T")


async def in_thread(call: Callable[[], T]) -> T:
    """Make a call in a thread of its own. If the caller is cancelled, the call goes on."""
    # Commands wait for up to half an hour each, so they must not share a bounded pool.
    return await anyio.to_thread.run_sync(
        call, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(math.inf)
    )
