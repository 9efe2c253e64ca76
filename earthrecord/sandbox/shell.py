"""A person's terminal, joined to a shell in a sandbox."""

import os
import shutil
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager

from earthrecord.sandbox.session import Sandbox

_ON_A_TERMINAL = """
import os, pty, sys
sys.exit(os.waitstatus_to_exitcode(pty.spawn(["bash", "-c", sys.argv[1]])))
"""


def interact(sandbox: Sandbox, command: str | None = None) -> int:
    """Run a command, or a shell, on this process's standard streams. Return its exit status."""
    typed = iter(lambda: os.read(0, 1 << 16), b"")
    if command is not None or not sys.stdin.isatty():
        argv = ["bash"] if command is None else ["bash", "-c", command]
        return sandbox.run(argv, stdin=typed, on_output=_show).status
    columns, lines = shutil.get_terminal_size()
    shell = f"stty cols {columns} rows {lines}; PS1='sandbox:\\w$ ' exec bash --norc"
    with _raw_terminal():
        return sandbox.run(
            ["python3", "-c", _ON_A_TERMINAL, shell],
            stdin=typed,
            env={"TERM": "xterm"},
            on_output=_show,
        ).status


def _show(stream: int, chunk: bytes) -> None:
    file = (sys.stdout if stream == 1 else sys.stderr).buffer
    file.write(chunk)
    file.flush()


@contextmanager
def _raw_terminal() -> Iterator[None]:
    settings = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)
