"""The first process of every sandbox: runs the host's commands, and ends when its stdin closes.

It is sent in as source, so it may use the standard library only. As process 1 it reaps orphans,
no signal from inside can kill it, and all else ends with it. It has one thread, so that it goes on
when a command has used up the process limit.

A message is two 32-bit lengths, a JSON header and a body.
"""

import ctypes
import json
import os
import selectors
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

LENGTHS = struct.Struct(">II")
HEARTBEAT_S = 1.0

_LINGER_S = 0.25
_CHUNK_BYTES = 1 << 20
_PR_SET_DUMPABLE, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 4, 15, 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *arguments: 0


def pack(header: dict[str, Any], body: bytes = b"") -> bytes:
    text = json.dumps(header).encode()
    return LENGTHS.pack(len(text), len(body)) + text + body


def unpack(buffer: bytearray) -> Iterator[tuple[dict[str, Any], bytes]]:
    """Take the whole messages off the front of `buffer`."""
    while len(buffer) >= LENGTHS.size:
        header_size, body_size = LENGTHS.unpack_from(buffer)
        body_start = LENGTHS.size + header_size
        end = body_start + body_size
        if len(buffer) < end:
            return
        message = json.loads(buffer[LENGTHS.size : body_start]), bytes(buffer[body_start:end])
        del buffer[:end]
        yield message


class Output:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self, max_bytes: int) -> None:
        self.half = max_bytes // 2
        self.head, self.tail, self.size = bytearray(), bytearray(), 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self.half - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        del self.tail[: -self.half]

    def value(self) -> bytes:
        lost = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{lost:,} bytes left out]\n".encode() if lost else b""
        return bytes(self.head + gap + self.tail)


class Call:
    def __init__(self, request: dict[str, Any], stdin: bytes, environ: dict[str, str]) -> None:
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
            preexec_fn=_prepare_command,
        )
        self.unsent = memoryview(stdin)
        self.outputs: dict[Any, Output] = {
            pipe: Output(request["max_output_bytes"])
            for pipe in (self.process.stdout, self.process.stderr)
        }
        self.deadline = time.monotonic() + (request["timeout_s"] or float("inf"))
        self.timed_out = False


def _prepare_command() -> None:
    # Children that detach come back to the command, so a time-out can find them all.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)  # or its own files in /proc are closed to it
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")  # when memory runs out, the kernel takes a command and not this server


def descendants(root: int) -> set[int]:
    """The living processes below `root`. Empty where there is no /proc."""
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        with suppress(OSError, ValueError), open(f"/proc/{int(name)}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(name))
    found = list(children.get(root, ()))
    for pid in found:
        found += children.get(pid, ())
    return set(found)


def kill_below(root: int) -> None:
    """Stop them all first, so that none can fork faster than they are killed."""
    stopped: set[int] = set()
    while fresh := descendants(root) - stopped:
        stopped |= fresh
        _signal_all(fresh, signal.SIGSTOP)
    _signal_all(stopped, signal.SIGKILL)


def kill_command(pid: int) -> None:
    _signal_all({pid}, signal.SIGSTOP)
    kill_below(pid)
    _signal_all({-pid, pid}, signal.SIGKILL)


def _signal_all(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class Server:
    def __init__(self) -> None:
        self.environ = dict(os.environ)
        self.calls: dict[int, Call] = {}
        self.inbox = bytearray()
        self.selector = selectors.DefaultSelector()
        self.selector.register(0, selectors.EVENT_READ, self.read_requests)
        child_ended, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.selector.register(child_ended, selectors.EVENT_READ, lambda fd: os.read(fd, 4096))

    def serve(self) -> None:
        heartbeat = 0.0
        while True:
            if time.monotonic() >= heartbeat:
                self.send({})
                heartbeat = time.monotonic() + HEARTBEAT_S
            wake_at = min([heartbeat, *(call.deadline for call in self.calls.values())])
            for key, _ in self.selector.select(max(0, wake_at - time.monotonic())):
                key.data(key.fileobj)
            self.reap()
            for call in list(self.calls.values()):
                self.settle(call)

    def send(self, header: dict[str, Any], body: bytes = b"") -> None:
        sys.stdout.buffer.write(pack(header, body))
        sys.stdout.buffer.flush()

    def read_requests(self, descriptor: int) -> None:
        chunk = os.read(descriptor, _CHUNK_BYTES)
        if not chunk:
            raise EOFError
        self.inbox += chunk
        for request, body in unpack(self.inbox):
            if "argv" in request:
                self.start(request, body)
            else:
                self.environ.update(request["env"])
                self.send({"id": request["id"]})

    def start(self, request: dict[str, Any], stdin: bytes) -> None:
        try:
            call = Call(request, stdin, self.environ)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            reply = {"id": request["id"], "status": 127, "timed_out": False, "stdout_bytes": 0}
            self.send(reply, f"Cannot start the command: {error}\n".encode(errors="replace"))
            return
        self.calls[call.process.pid] = call
        assert call.process.stdin
        os.set_blocking(call.process.stdin.fileno(), False)
        self.selector.register(
            call.process.stdin, selectors.EVENT_WRITE, lambda pipe: self.feed(call, pipe)
        )
        for pipe in call.outputs:
            self.selector.register(pipe, selectors.EVENT_READ, lambda pipe: self.drain(call, pipe))

    def feed(self, call: Call, pipe: IO[bytes]) -> None:
        try:
            call.unsent = call.unsent[pipe.write(call.unsent[:_CHUNK_BYTES]) or 0 :]
        except BrokenPipeError:
            call.unsent = memoryview(b"")
        if not call.unsent:
            self.drop(pipe)

    def drain(self, call: Call, pipe: IO[bytes]) -> None:
        # A background job's pipe is emptied even after its call, or the job would block or die.
        chunk = pipe.read(_CHUNK_BYTES)
        if not chunk:
            self.drop(pipe)
        elif pipe in call.outputs:
            call.outputs[pipe].add(chunk)

    def drop(self, pipe: IO[bytes]) -> None:
        self.selector.unregister(pipe)
        pipe.close()

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if call := self.calls.get(ended[0]):
                    call.process.returncode = os.waitstatus_to_exitcode(ended[1])
                    call.deadline = time.monotonic() + _LINGER_S

    def settle(self, call: Call) -> None:
        overdue = time.monotonic() >= call.deadline
        status = call.process.returncode
        if status is None:
            if overdue:
                call.timed_out, call.deadline = True, time.monotonic() + HEARTBEAT_S
                kill_command(call.process.pid)
        elif overdue or all(pipe.closed for pipe in call.outputs):
            del self.calls[call.process.pid]
            stdout, stderr = (output.value() for output in call.outputs.values())
            call.outputs = {}
            reply = {"id": call.id, "timed_out": call.timed_out, "stdout_bytes": len(stdout)}
            self.send({**reply, "status": status if status >= 0 else 128 - status}, stdout + stderr)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(_PR_SET_NAME, b"init", 0, 0, 0)
    _prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # commands share our user, but must not reach our streams
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    server = Server()
    try:
        server.serve()
    except (EOFError, BrokenPipeError):
        pass
    finally:
        kill_below(os.getpid())
        _signal_all({-pid for pid in server.calls}, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    main()
