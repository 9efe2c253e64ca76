"""The first process of every sandbox: runs the host's commands, and ends when its stdin closes.

As process 1 it reaps orphans, no signal from inside can kill it, and all else ends with it. It has
one thread, so that it goes on when a command has used up the process limit.
"""

import fcntl
import os
import selectors
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from typing import IO, Any

from earthrecord.sandbox.guest.processes import (
    become_command,
    become_init,
    kill_all,
    kill_command,
    send_signal,
)
from earthrecord.sandbox.guest.watch import Watch
from earthrecord.sandbox.guest.wire import HEARTBEAT_S, Header, pack, unpack

_LINGER_S = 0.25
"""How long a call waits for a background job that holds its pipes."""
_DYING_S = 2.0
"""How long killed processes are waited for. One that is stuck in the kernel may never end."""
_CHUNK_BYTES = 1 << 20


class Output:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self, max_bytes: int) -> None:
        self.half = max_bytes // 2
        self.head, self.tail, self.size = bytearray(), bytearray(), 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        head_space = self.half - len(self.head)
        self.head += chunk[:head_space]
        self.tail += chunk[head_space:]
        del self.tail[: -self.half]

    def value(self) -> bytes:
        lost = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{lost:,} bytes left out]\n".encode() if lost else b""
        return bytes(self.head + gap + self.tail)


class Call:
    """One running command, with its input, its output and its deadline."""

    def __init__(self, request: Header, environ: dict[str, str], watch: Watch | None) -> None:
        def prepare() -> None:
            become_command()
            if watch:
                watch.confine()

        self.id = request["id"]
        self.process = subprocess.Popen(
            request["argv"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=os.path.join(environ["HOME"], request["cwd"] or ""),
            env={**environ, **request["env"]},
            start_new_session=True,
            preexec_fn=prepare,
        )
        self.unsent = bytearray()
        self.more_input = True
        self.streams_output = request["streams_output"]
        self.outputs: dict[Any, Output] = {
            pipe: Output(request["max_output_bytes"])
            for pipe in (self.process.stdout, self.process.stderr)
        }
        self.deadline = time.monotonic() + (request["timeout_s"] or float("inf"))
        self.timed_out = False

    @property
    def has_ended(self) -> bool:
        if self.process.returncode is None:
            return False
        return all(pipe.closed for pipe in self.outputs) or time.monotonic() >= self.deadline


class Server:
    """Runs calls side by side, in one loop over all their pipes."""

    def __init__(self) -> None:
        self.environ = dict(os.environ)
        self.watch: Watch | None = None
        self.calls: dict[int, Call] = {}
        self.has_children = False
        self.inbox = bytearray()
        self.selector = selectors.DefaultSelector()
        self.selector.register(0, selectors.EVENT_READ, self.read_requests)
        child_ended, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.selector.register(child_ended, selectors.EVENT_READ, lambda fd: os.read(fd, 4096))

    def serve(self) -> None:
        """Handle requests until stdin closes, which raises EOFError."""
        heartbeat = 0.0
        while True:
            if time.monotonic() >= heartbeat:
                self.send({})
                heartbeat = time.monotonic() + HEARTBEAT_S
            check_at = float("inf")
            if self.watch and (self.has_children or self.watch.is_measuring):
                check_at = self.watch.due
            wake_at = min([heartbeat, check_at, *(call.deadline for call in self.calls.values())])
            for key, _ in self.selector.select(max(0, wake_at - time.monotonic())):
                key.data(key.fileobj)
            self.reap()
            self.stop_overdue_commands()
            ended = [call for call in self.calls.values() if call.has_ended]
            if ended or time.monotonic() >= check_at:
                self.check_limits(remind=bool(ended))
            for call in ended:
                self.reply(call)

    def send(self, header: Header, body: bytes = b"") -> None:
        sys.stdout.buffer.write(pack(header, body))
        sys.stdout.buffer.flush()

    def check_limits(self, *, remind: bool) -> None:
        if self.watch:
            for event in self.watch.check(remind=remind):
                self.send(event)

    def read_requests(self, descriptor: int) -> None:
        """Act on what the host has sent: a command, more input for one, or settings."""
        chunk = os.read(descriptor, _CHUNK_BYTES)
        if not chunk:
            raise EOFError
        self.inbox += chunk
        for request, body in unpack(self.inbox):
            if "argv" in request:
                self.start(request)
            elif "more_input" not in request:
                self.environ.update(request.get("env", {}))
                if request.get("limits"):
                    self.watch = Watch(request["limits"], self.end_processes)
                self.send({"id": request["id"]})
            for call in self.calls.values():
                if call.id == request["id"]:
                    self.take_input(call, body, request["more_input"])

    def start(self, request: Header) -> None:
        """Start a command, or reply that it cannot be started."""
        try:
            call = Call(request, self.environ, self.watch)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            self.check_limits(remind=True)
            reply = {"id": request["id"], "status": 127, "timed_out": False, "stdout_bytes": 0}
            self.send(reply, f"Cannot start the command: {error}\n".encode(errors="replace"))
            return
        self.calls[call.process.pid] = call
        if self.watch and not self.has_children:
            self.watch.due = time.monotonic() + 0.02  # most commands have ended by then
        assert call.process.stdin
        os.set_blocking(call.process.stdin.fileno(), False)
        for pipe in call.outputs:
            self.selector.register(pipe, selectors.EVENT_READ, lambda pipe: self.drain(call, pipe))

    def take_input(self, call: Call, body: bytes, more: bool) -> None:
        """Queue bytes for a command's stdin. `more` says whether others will follow."""
        pipe = call.process.stdin
        if pipe and not pipe.closed:
            call.unsent += body
            call.more_input = more
            with suppress(KeyError):  # it is being fed already
                self.selector.register(pipe, selectors.EVENT_WRITE, lambda _: self.feed(call, pipe))

    def feed(self, call: Call, pipe: IO[bytes]) -> None:
        """Write as much of the queued input as the pipe takes."""
        try:
            written = pipe.write(call.unsent[: 1 << 16]) or 0
            del call.unsent[:written]
        except BrokenPipeError:
            call.unsent, call.more_input = bytearray(), False
        if not call.unsent:
            self.selector.unregister(pipe)
            if not call.more_input:
                pipe.close()

    def drain(self, call: Call, pipe: IO[bytes], most_bytes: int = _CHUNK_BYTES) -> None:
        """Read from a command's stdout or stderr, and send or keep what came."""
        # A background job's pipe is emptied even after its call, or the job would block or die.
        chunk = pipe.read(most_bytes)
        if not chunk:
            self.selector.unregister(pipe)
            pipe.close()
        elif call.streams_output:
            self.send({"id": call.id, "stream": 1 if pipe is call.process.stdout else 2}, chunk)
        elif pipe in call.outputs:
            call.outputs[pipe].add(chunk)

    def reap(self) -> None:
        """Collect every child that has ended, and note the status of those that are calls."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    break
                if call := self.calls.get(pid):
                    call.process.returncode = os.waitstatus_to_exitcode(status)
                    call.deadline = time.monotonic() + _LINGER_S
            self.has_children = True
        except ChildProcessError:
            self.has_children = False

    def end_processes(self) -> None:
        """Kill every process, and wait briefly until all are gone.

        A killed process counts towards the limit until it is reaped, so the next command could
        otherwise be refused its forks.
        """
        kill_all()
        deadline = time.monotonic() + _DYING_S
        self.reap()
        while self.has_children and time.monotonic() < deadline:
            time.sleep(0.002)
            self.reap()

    def stop_overdue_commands(self) -> None:
        for call in self.calls.values():
            if call.process.returncode is None and time.monotonic() >= call.deadline:
                call.timed_out, call.deadline = True, time.monotonic() + HEARTBEAT_S
                kill_command(call.process.pid)

    def reply(self, call: Call) -> None:
        """Send an ended call's result. All that it wrote has been read, or lies in its pipes."""
        for pipe in call.outputs:
            if not pipe.closed and (unread := _unread_bytes(pipe)):
                self.drain(call, pipe, unread)
        del self.calls[call.process.pid]
        stdout, stderr = (output.value() for output in call.outputs.values())
        call.outputs, call.streams_output = {}, False
        status = call.process.returncode
        if status < 0:
            status = 128 - status  # as a shell reports death by a signal
        reply = {"id": call.id, "timed_out": call.timed_out, "stdout_bytes": len(stdout)}
        self.send({**reply, "status": status}, stdout + stderr)


def _unread_bytes(pipe: IO[bytes]) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def main() -> None:
    become_init()
    server = Server()
    try:
        server.serve()
    except (EOFError, BrokenPipeError):
        pass
    finally:
        kill_all()
        send_signal({-pid for pid in server.calls}, signal.SIGKILL)
    os._exit(0)
