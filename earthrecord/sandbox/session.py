"""One running sandbox, whatever its backend."""

import errno
import itertools
import os
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from earthrecord.errors import Fault
from earthrecord.sandbox import guest
from earthrecord.sandbox.spec import Backend, SandboxSpec

MAX_OUTPUT_BYTES = 1 << 20
SILENCE_LIMIT_S = 120.0
"""The guest sends a heartbeat every second; after this long without one it counts as lost."""

_FILE_TIMEOUT_S = 180

# Exit statuses are error numbers, so that no message has to be parsed.
_READ_SCRIPT = f"""
[ -d "$1" ] && exit {errno.EISDIR}
[ -e "$1" ] || exit {errno.ENOENT}
[ -f "$1" ] && [ -r "$1" ] || exit {errno.EACCES}
exec head -c "$2" < "$1"
"""
_WRITE_SCRIPT = f"""
[ -d "$1" ] && exit {errno.EISDIR}
mkdir -p -- "$(dirname -- "$1")" && true > "$1" || exit {errno.EACCES}
cat > "$1" || exit {errno.ENOSPC}
"""

_Message = tuple[dict[str, Any], bytes]


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: bytes
    stderr: bytes
    timed_out: bool


@cache
def _guest_source() -> bytes:
    return Path(guest.__file__).read_bytes()


class Sandbox:
    """Use it as a context manager. Any thread may call it, and calls run side by side.

    Once it has raised Fault it stays broken.
    """

    def __init__(self, backend: Backend, spec: SandboxSpec) -> None:
        source = _guest_source()
        bootstrap = f"import sys; exec(sys.stdin.buffer.read({len(source)}))"
        launch = backend(spec, ["-I", "-S", "-c", bootstrap])
        self.conditions = launch.conditions
        self.moved = launch.moved
        self._channel = launch.channel
        self._ids = itertools.count()
        self._waiting: dict[int, Future[_Message]] = {}
        self._sending = threading.Lock()
        self._heard_at = time.monotonic()
        self._started = threading.Event()
        self._fault: str | None = None
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._send(source)
            # Sent any sooner, a request could be swallowed by the bootstrap's buffer.
            while not self._started.wait(guest.HEARTBEAT_S / 10):
                self._raise_if_broken()
            self._ask({"env": dict(launch.environ)})
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._break("was closed")
        self._channel.close()

    def check(self) -> None:
        """Raise Fault unless the sandbox has worked all along and still answers."""
        self._ask({"env": {}})

    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout_s: float | None = None,
        max_output_bytes: int = MAX_OUTPUT_BYTES,
    ) -> CommandResult:
        """Run a command in /work. Of longer output, the middle is left out."""
        request = {
            "argv": list(argv),
            "cwd": cwd,
            "env": dict(env or {}),
            "timeout_s": timeout_s,
            "max_output_bytes": max_output_bytes,
        }
        reply, body = self._ask(request, stdin)
        split = reply["stdout_bytes"]
        return CommandResult(reply["status"], body[:split], body[split:], reply["timed_out"])

    def read_file(self, path: str, max_bytes: int) -> bytes:
        """Read as the agent would, so that a link to a host path leads nowhere.

        Raises OSError, with errno EFBIG for a file over `max_bytes`.
        """
        content = self._file_script(_READ_SCRIPT, path, b"", max_bytes + 1)
        if len(content) > max_bytes:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG), path)
        return content

    def write_file(self, path: str, content: bytes) -> None:
        self._file_script(_WRITE_SCRIPT, path, content, 1)

    def _file_script(self, script: str, path: str, stdin: bytes, max_bytes: int) -> bytes:
        result = self.run(
            ["sh", "-c", script, "sh", path, str(max_bytes)],
            stdin=stdin,
            timeout_s=_FILE_TIMEOUT_S,
            max_output_bytes=max_bytes + 1,
        )
        if result.status:
            known = result.status in (errno.EISDIR, errno.ENOENT, errno.EACCES, errno.ENOSPC)
            number = result.status if known else errno.EIO
            raise OSError(number, os.strerror(number), path)
        return result.stdout

    def _ask(self, request: dict[str, Any], body: bytes = b"") -> _Message:
        number = next(self._ids)
        reply = self._waiting[number] = Future[_Message]()
        try:
            self._raise_if_broken()
            self._send(guest.pack({**request, "id": number}, body))
            while True:
                self._raise_if_broken()
                try:
                    return reply.result(timeout=guest.HEARTBEAT_S)
                except TimeoutError:
                    continue
        finally:
            del self._waiting[number]

    def _send(self, data: bytes) -> None:
        def write() -> None:
            try:
                with self._sending:
                    self._channel.send(data)
            except (OSError, ValueError):
                pass  # the listener reports why the guest is gone

        # In a thread of its own, since a write to a stalled engine blocks without end.
        threading.Thread(target=write, daemon=True).start()

    def _listen(self) -> None:
        inbox = bytearray()
        try:
            for chunk in self._channel.receive():
                self._heard_at = time.monotonic()
                inbox += chunk
                for header, body in guest.unpack(inbox):
                    self._started.set()
                    if reply := self._waiting.get(header.get("id", -1)):
                        reply.set_result((header, body))
        except Exception as error:
            self._break(f"could not be reached ({error})")
        else:
            said = self._channel.errors.strip()
            verb = "died" if self._started.is_set() else "did not start"
            self._break(f"{verb}: {said}" if said else verb)

    def _break(self, cause: str) -> None:
        if self._fault is None:
            self._fault = f"The {self.conditions.backend} sandbox {cause.rstrip('.')}."
            for reply in list(self._waiting.values()):
                if not reply.done():
                    reply.set_exception(Fault(self._fault))

    def _raise_if_broken(self) -> None:
        if time.monotonic() - self._heard_at > SILENCE_LIMIT_S:
            self._break(f"gave no sign of life for {SILENCE_LIMIT_S:.0f} s")
        if self._fault:
            raise Fault(self._fault)
