"""How a long command ends on Ctrl-C."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("\nStopped. Finished work is kept, and the same command goes on.", file=sys.stderr)
        raise typer.Exit(1) from None
