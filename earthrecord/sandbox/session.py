"""One running sandbox, whatever its backend."""

import errno
import itertools
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, Self

from earthrecord.errors import Fault
from earthrecord.records import Conditions
from earthrecord.sandbox import cgroup, guest
from earthrecord.sandbox.guest.wire import HEARTBEAT_S, Header, pack, unpack
from earthrecord.sandbox.notices import Notices
from earthrecord.sandbox.spec import TEMPORARY_FOLDERS, WORK, Backend, Launch, SandboxSpec

MAX_OUTPUT_BYTES = 1 << 20
SILENCE_LIMIT_S = 60.0
"""The guest sends a heartbeat every second; after this long without one it counts as lost."""

_FILE_TIMEOUT_S = 180
# Polling has to step in before the host's own killer does.
_POLLED_SHARE_OF_HOST_MEMORY = 0.9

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

# Plain files only: a link would lead to a host path once the archive is unpacked.
_ARCHIVE_SCRIPT = """
find . -type f -readable -print0 | tar --null --no-recursion --hard-dereference -T - -czf -
"""

_Message = tuple[Header, bytes]
OnOutput = Callable[[int, bytes], object]
"""Takes 1 for stdout or 2 for stderr, and the next bytes."""


@dataclass(frozen=True)
class CommandResult:
    """How a command ended, and what it wrote."""

    status: int
    stdout: bytes
    stderr: bytes
    timed_out: bool


class Sandbox:
    """A running sandbox, to be used as a context manager. Calls from threads run side by side.

    Once it has raised Fault it stays broken.
    """

    def __init__(self, backend: Backend, spec: SandboxSpec) -> None:
        launch = backend(spec, guest.python_arguments())
        self.conditions, self.moved = launch.conditions, launch.moved
        self.host_memory_bytes = launch.host_memory_bytes
        self.longest_silence_s = 0.0
        self._channel = launch.channel
        self._ids = itertools.count()
        self._waiting: dict[int, tuple[Future[_Message], OnOutput | None]] = {}
        self._outbox = queue.SimpleQueue[bytes | None]()
        self._heard_at = time.monotonic()
        self._started, self._closing = threading.Event(), threading.Lock()
        self._closed = False
        self._fault: str | None = None
        for work in (self._listen, self._write):
            threading.Thread(target=work, daemon=True).start()
        try:
            self._outbox.put(guest.sources())
            # Sent any sooner, a request could be swallowed by the loader's buffer.
            while not self._started.wait(HEARTBEAT_S / 10):
                self._raise_if_broken()
            self.set_environ(launch.environ)
            self.conditions = self._confirmed_conditions(launch.conditions)
            self.notices = Notices(self.conditions)
            self._request({"limits": _guest_limits(self.conditions, launch, spec)})
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the sandbox and remove all that it wrote. A second call does nothing."""
        self._mark_broken("was closed")
        with self._closing:
            if not self._closed:
                self._outbox.put(None)
                self._channel.close()
                self._closed = True

    def check(self) -> None:
        """Raise Fault unless the sandbox has worked all along and still answers."""
        self._request({})

    def set_environ(self, environ: Mapping[str, str]) -> None:
        """Set variables for all later commands."""
        self._request({"env": dict(environ)})

    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | Iterable[bytes] = b"",
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout_s: float | None = None,
        max_output_bytes: int = MAX_OUTPUT_BYTES,
        on_output: OnOutput | None = None,
    ) -> CommandResult:
        """Run a command in /work. Of longer output, the middle is left out.

        Args:
            on_output: Gets all the output as it comes, and the result then holds none.
        """
        request = {
            "argv": list(argv),
            "cwd": os.path.join(self.moved.get(WORK, WORK), cwd or ""),
            "env": dict(env or {}),
            "timeout_s": timeout_s,
            "max_output_bytes": max_output_bytes,
            "streams_output": on_output is not None,
            "more_input": not isinstance(stdin, bytes),
        }
        reply, body = self._request(request, stdin, on_output)
        split = reply["stdout_bytes"]
        return CommandResult(reply["status"], body[:split], body[split:], reply["timed_out"])

    def archive_work(self, file: BinaryIO) -> bool:
        """Write the files of /work as a .tar.gz. False if the archive is not whole."""
        errors: list[OSError] = []

        def write(stream: int, chunk: bytes) -> None:
            if stream == 1 and not errors:
                try:
                    file.write(chunk)
                except OSError as error:  # raised here, it would end the sandbox
                    errors.append(error)

        script = ["sh", "-c", _ARCHIVE_SCRIPT]
        result = self.run(script, timeout_s=10 * _FILE_TIMEOUT_S, on_output=write)
        if errors:
            raise errors[0]
        return result.status <= 1  # 1: a background job changed a file meanwhile

    def read_file(self, path: str, max_bytes: int) -> bytes:
        """Read as the agent would, so that a link to a host path leads nowhere.

        Raises OSError, with errno EFBIG for a file over `max_bytes`.
        """
        content = self._file_script(_READ_SCRIPT, path, b"", max_bytes + 1)
        if len(content) > max_bytes:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG), path)
        return content

    def write_file(self, path: str, content: bytes) -> None:
        """Write a file as the agent would, making its folders. Raise OSError if that fails."""
        self._file_script(_WRITE_SCRIPT, path, content, 1)

    def _confirmed_conditions(self, claimed: Conditions) -> Conditions:
        """Correct the backend's limits to those that the kernel or polling can hold."""
        held = claimed
        if cgroup.relies_on_cgroup(claimed):
            shown = self.run(["sh", "-c", cgroup.SHOW_LIMITS], timeout_s=_FILE_TIMEOUT_S).stdout
            held = cgroup.confirm_limits(claimed, shown.decode())
        if held.memory_bytes and "memory_bytes" in held.polled:
            most_bytes = int(self.host_memory_bytes * _POLLED_SHARE_OF_HOST_MEMORY)
            held = held.model_copy(update={"memory_bytes": min(held.memory_bytes, most_bytes)})
        return held

    def _file_script(self, script: str, path: str, stdin: bytes, max_bytes: int) -> bytes:
        """Run a script on a file and return its output. Raise its exit status as an OSError."""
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

    def _request(
        self,
        request: Header,
        stdin: bytes | Iterable[bytes] = b"",
        on_output: OnOutput | None = None,
    ) -> _Message:
        """Send the guest a request, and wait for its reply."""
        number, reply = next(self._ids), Future[_Message]()
        self._waiting[number] = reply, on_output
        try:
            self._raise_if_broken()
            header = {**request, "id": number}
            if isinstance(stdin, bytes):
                self._outbox.put(pack(header, stdin))
            else:
                self._outbox.put(pack(header))
                threading.Thread(
                    target=self._forward_input, args=(number, stdin), daemon=True
                ).start()
            while True:
                self._raise_if_broken()
                with suppress(TimeoutError):
                    return reply.result(timeout=HEARTBEAT_S)
        finally:
            del self._waiting[number]

    def _forward_input(self, number: int, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self._outbox.put(pack({"id": number, "more_input": True}, chunk))
        self._outbox.put(pack({"id": number, "more_input": False}))

    def _write(self) -> None:
        """Send the outbox, in a thread of its own: a write to a stalled engine never returns."""
        with suppress(OSError, ValueError):  # the listener reports why the guest is gone
            while data := self._outbox.get():
                self._channel.send(data)

    def _listen(self) -> None:
        """Read the guest's messages until it ends."""
        inbox = bytearray()
        try:
            for chunk in self._channel.receive():
                now = time.monotonic()
                silence_s = now - self._heard_at
                self._heard_at = now
                if self._started.is_set():
                    self.longest_silence_s = max(self.longest_silence_s, silence_s)
                inbox += chunk
                for header, body in unpack(inbox):
                    self._started.set()
                    self._receive(header, body)
        except Exception as error:
            self._mark_broken(f"could not be reached ({error})")
        else:
            said = self._channel.errors.strip()
            verb = "died" if self._started.is_set() else "did not start"
            self._mark_broken(f"{verb}: {said}" if said else verb)

    def _receive(self, header: Header, body: bytes) -> None:
        reply, on_output = self._waiting.get(header.get("id", -1), (None, None))
        if header.get("event") == "host_disk":
            self._mark_broken(f"has no room left: the host's disk under {header['path']} is full")
        elif "event" in header:
            self.notices.add(header)
        elif on_output and "stream" in header:
            on_output(header["stream"], body)
        elif reply:
            with suppress(InvalidStateError):
                reply.set_result((header, body))

    def _mark_broken(self, cause: str) -> None:
        """Fail every waiting and later call. Only the first cause is kept."""
        if self._fault is None:
            self._fault = f"The {self.conditions.backend} sandbox {cause.rstrip('.')}."
            for reply, _ in list(self._waiting.values()):
                with suppress(InvalidStateError):
                    reply.set_exception(Fault(self._fault))

    def _raise_if_broken(self) -> None:
        if time.monotonic() - self._heard_at > SILENCE_LIMIT_S:
            self._mark_broken(f"gave no sign of life for {SILENCE_LIMIT_S:.0f} s")
        if self._fault:
            raise Fault(self._fault)


def _guest_limits(conditions: Conditions, launch: Launch, spec: SandboxSpec) -> Header | None:
    """Make the message that tells the guest its limits. Plain processes have none."""
    if not conditions.isolated:
        return None
    folders = {WORK: spec.resources.work_bytes, **launch.folder_limits}
    held = conditions.model_dump(include={"memory_bytes", "processes", "polled"})
    # Just above every folder's limit, so that the guest sees it passed and says so.
    file_bytes = max(*folders.values(), *TEMPORARY_FOLDERS.values()) + (2 << 20)
    return {**held, "folders": folders, "file_bytes": file_bytes}
