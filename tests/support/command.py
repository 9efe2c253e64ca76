"""The command line, as a user runs it."""

import multiprocessing
import os
import sys
import tempfile
import time

COMMAND = [sys.executable, "-m", "earthrecord"]

# A real process for each command, forked from one that has spent the seconds of these imports.
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "earthrecord.agent.runner",
        "earthrecord.cli",
        "openai.resources",
        "openai.types.responses",
        "anthropic",
        "acp",
        "aiohttp",
    ]
)


def _main(arguments, env, cwd, outputs):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    tempfile.tempdir = None
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    from earthrecord.cli import main

    main(arguments)


class Command:
    """A running `earthrecord`. Leaving the `with` kills it."""

    def __init__(self, *arguments, env=None, cwd=None):
        self._outputs = [tempfile.NamedTemporaryFile("r") for _ in range(2)]  # noqa: SIM115
        environ, names = {**os.environ, **(env or {})}, [file.name for file in self._outputs]
        self._process = _forks.Process(
            target=_main, args=([*map(str, arguments)], environ, cwd or os.getcwd(), names)
        )
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self.wait()
        for file in self._outputs:
            file.close()

    @property
    def running(self):
        return self._process.is_alive()

    def send_signal(self, number):
        if self.running:
            os.kill(self.pid, number)

    def wait(self, timeout_s=280):
        self._process.join(timeout_s)
        for name, file in zip(("stdout", "stderr"), self._outputs, strict=True):
            file.seek(0)
            setattr(self, name, file.read())
        assert not self.running, f"still running after {timeout_s} s: {self.stderr}"
        return self._process.exitcode


def earthrecord(*arguments, status=0, env=None, cwd=None, timeout_s=280):
    with Command(*arguments, env=env, cwd=cwd) as command:
        assert command.wait(timeout_s) == status, command.stdout + command.stderr
    assert "Traceback" not in command.stderr
    return command


def without_sandboxes(folder):
    """Variables under which no backend is found."""
    (folder / "bin").mkdir()
    hidden = ("bwrap", "apptainer", "podman")
    for directory in ("/usr/bin", "/bin"):
        for program in set(os.listdir(directory)) - {*hidden, *os.listdir(folder / "bin")}:
            (folder / "bin" / program).symlink_to(f"{directory}/{program}")
    return {"PATH": str(folder / "bin"), "DOCKER_HOST": f"unix://{folder}/absent.sock"}


def eventually(condition, within_s=60):
    deadline = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline, f"not within {within_s} s"
        time.sleep(0.02)


def sh(sandbox, script, **options):
    return sandbox.run(["bash", "-c", script], **options)
