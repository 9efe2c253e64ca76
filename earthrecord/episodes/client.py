"""This process's connection to the server that runs its episodes."""

import atexit
import itertools
import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from socket import SHUT_WR, socket

from earthrecord.agent.episode_messages import Close, Closed, Open, Reply, Turn
from earthrecord.errors import Fault

_EPISODES_FOR_A_SERVER = 500
"""Inspect keeps a little of every sample, so a server is replaced after so many."""
_ENDING_S = 30

_choosing = threading.Lock()
_servers: dict[int, "_Server"] = {}
"""By process id, since a forked process needs one of its own."""


class Channel:
    """The messages of one episode."""

    def __init__(self, request: Open) -> None:
        self._inbox = queue.SimpleQueue[Turn | Closed | Exception]()
        self._is_closed = threading.Event()
        with _choosing:
            server = _servers.get(os.getpid())
            if server is None or not server.takes_more:
                server = _servers[os.getpid()] = _Server()
            self._server, self._name = server, server.add(self)
        self.send(request)

    def send(self, request: Open | Reply | Close) -> None:
        self._server.send(self._name, request)

    def next_turn(self) -> Turn:
        """Wait for the server's answer, and raise it if it is an error."""
        message = self._inbox.get()
        if isinstance(message, Turn):
            return message
        raise message if isinstance(message, Exception) else Fault("The episode was closed.")

    def close(self) -> None:
        """End the episode, and wait until its sandbox is gone."""
        if not self._is_closed.is_set():
            self.send(Close())
            self._is_closed.wait()

    def receive(self, message: Turn | Closed | Exception) -> None:
        self._inbox.put(message)
        if isinstance(message, Closed):
            self._is_closed.set()


class _Server:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "earthrecord.agent.episode_server",
                    f"{theirs.fileno()}",
                ],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # it must outlive a Ctrl-C or a kill, to clean up
            )
        self.takes_more = True
        self._owner = os.getpid()
        self._channels: dict[str, Channel] = {}
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()
        atexit.register(self._stop_and_wait)

    def add(self, channel: Channel) -> str:
        number = next(self._numbers)
        self.takes_more = number < _EPISODES_FOR_A_SERVER
        self._channels[str(number)] = channel
        return str(number)

    def send(self, name: str, request: object) -> None:
        with self._sending, suppress(OSError):  # the listener reports that the server is gone
            self._connection.send((name, request))

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                name, message = self._connection.recv()
                self._channels[name].receive(message)
                if isinstance(message, Closed):
                    self._remove(name)
        with _choosing:
            self.takes_more = False
        status = self._process.wait()
        for channel in self._channels.values():
            channel.receive(Fault(f"The process that runs the episodes ended with {status}."))
            channel.receive(Closed())
        atexit.unregister(self._stop_and_wait)
        with self._sending:
            self._connection.close()

    def _remove(self, name: str) -> None:
        with _choosing:
            del self._channels[name]
            if not (self.takes_more or self._channels):
                self._stop()

    def _stop(self) -> None:
        with suppress(OSError), socket(fileno=os.dup(self._connection.fileno())) as same:
            same.shutdown(SHUT_WR)

    def _stop_and_wait(self) -> None:
        if os.getpid() == self._owner:
            self._stop()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_ENDING_S)
