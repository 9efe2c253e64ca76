"""Our sandboxes, as Inspect's tools expect them."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxEnvironmentSpec,
    SandboxTimeoutError,
    SandboxUserUnsupportedError,
    sandbox,
    sandboxenv,
)

from earthrecord.agent.job import Job
from earthrecord.sandbox import Sandbox, SandboxSpec, start_sandbox
from earthrecord.sandbox.session import MAX_OUTPUT_BYTES
from earthrecord.sandbox.spec import USER_ID
from earthrecord.support.threads import in_thread

PROVIDER = "earthrecord"

# A model is shown 16 KiB of it, and the transcript keeps this much.
_SHELL_OUTPUT_BYTES = 1 << 16
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_open: set[Sandbox] = set()


@contextmanager
def closing_sandboxes() -> Iterator[None]:
    """Ctrl-C can come between Inspect's start of a sandbox and its promise to close it."""
    try:
        yield
    finally:
        while _open:
            _open.pop().close()


def sandbox_of(job: Job) -> SandboxEnvironmentSpec | None:
    return SandboxEnvironmentSpec(PROVIDER, job.sandbox) if job.sandbox else None


def current_sandbox() -> Sandbox:
    return sandbox().as_type(InspectSandbox).inner


def keep_sandbox_open() -> Sandbox:
    """Let the current sample's sandbox outlast it. The caller must call `close_sandbox`."""
    environment = sandbox().as_type(InspectSandbox)
    environment.is_kept_open = True
    return environment.inner


async def close_sandbox(started: Sandbox) -> None:
    await in_thread(started.close)
    _open.discard(started)


@sandboxenv(name=PROVIDER)
class InspectSandbox(SandboxEnvironment):
    """Lets our Fault through: Inspect would hand its own errors to the model and go on."""

    def __init__(self, inner: Sandbox) -> None:
        super().__init__()
        self.inner = inner
        self.is_kept_open = False

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> SandboxSpec:
        return SandboxSpec.model_validate(config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        assert isinstance(config, SandboxSpec)
        with anyio.CancelScope(shield=True):  # or a sandbox could start with nobody to close it
            started = await in_thread(partial(start_sandbox, config))
            _open.add(started)
        return {"default": cls(started)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        with anyio.CancelScope(shield=True):
            for environment in (each.as_type(cls) for each in environments.values()):
                if not environment.is_kept_open:
                    await close_sandbox(environment.inner)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        _check_user(user)
        if is_agents := cmd[:2] == ["bash", "--login"]:
            cmd = ["bash", *cmd[2:]]  # so that a ~/.profile of the agent's changes no call
        result = await in_thread(
            partial(
                self.inner.run,
                cmd,
                stdin=_encoded(input or b""),
                cwd=cwd,
                env=env,
                timeout_s=timeout,
                max_output_bytes=_SHELL_OUTPUT_BYTES if is_agents else MAX_OUTPUT_BYTES,
            )
        )
        stdout, stderr = (out.decode(errors="replace") for out in (result.stdout, result.stderr))
        if is_agents:
            stdout, stderr = (_CONTROL_CHARACTERS.sub("\ufffd", out) for out in (stdout, stderr))
        if result.timed_out:
            said = "\n".join(filter(None, [stderr, stdout]))
            raise SandboxTimeoutError(
                f"Timed out: the command was stopped after {timeout} s.", said, reason="command"
            )
        return ExecResult(result.status == 0, result.status, stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        _check_user(user)
        await in_thread(partial(self.inner.write_file, file, _encoded(contents)))

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        _check_user(user)
        limits = SandboxEnvironmentLimits
        try:
            content = await in_thread(
                partial(self.inner.read_file, file, limits.MAX_READ_FILE_SIZE)
            )
        except OSError as error:
            if error.errno == errno.EFBIG:
                raise OutputLimitExceededError(limits.MAX_READ_FILE_SIZE_STR, None) from error
            raise
        return content.decode() if text else content


def _check_user(user: str | None) -> None:
    if user not in (None, "agent", str(USER_ID)):
        raise SandboxUserUnsupportedError(f"The sandbox has one user, and it is not {user!r}.")


def _encoded(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content
