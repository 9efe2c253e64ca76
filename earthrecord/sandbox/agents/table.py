"""The table in agents.toml, and the names that `--agent` takes from it."""

import re
import shlex
import tomllib
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from earthrecord.errors import InputError
from earthrecord.sandbox.session import Sandbox
from earthrecord.support.checks import unknown_name_error

PACKAGE_FOLDER = "/opt/agent"
"""Where a sandbox shows the agent's folder of the cache."""
STATE_FOLDER = "/var/tmp/.agent"
"""For the agent's settings and logs, so that /work holds only the model's files."""
LATEST = "latest"
ANY_MODEL = "inspect"
"""The name under which an agent knows a model that is not its makers'."""


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """Where an agent comes from, and how it is started."""

    version: str
    """The one that `make test-real` tests, which is used unless another is named."""
    npm: str | None = None
    """The makers' package. It is unpacked into /opt/agent/package."""
    build: str | None = None
    """In place of `npm`'s own archive, the one with the program for a `cpu` of x64 or arm64."""
    pypi: str | None = None
    """The makers' package. With what it needs, it is installed into /opt/agent/python3.N."""
    conda: tuple[str, ...] = ()
    """Programs that it needs, from conda-forge. They are installed into /opt/agent/conda."""
    own_provider: str | None = None
    """Agents fit their prompts and tools to their makers' models, so they get these by name."""
    launcher: str | None = None
    """A file beside the table, which the sandbox has as /var/tmp/.agent/launcher."""
    program: str
    """The command that starts it. It must answer `--version`."""
    script: str
    """Bash that runs it on the prompt in stdin. It has PROGRAM, MODEL, TOOL_TIMEOUT_S and STATE."""

    def install_launcher(self, sandbox: Sandbox) -> None:
        """Make the folder for the agent's state, with the launcher if it has one."""
        content = Path(__file__).with_name(self.launcher).read_bytes() if self.launcher else b""
        sandbox.write_file(f"{STATE_FOLDER}/launcher", content)

    def script_for(self, model: str, tool_timeout_s: int) -> str:
        """Fill in the script, for a model named as in Inspect."""
        provider, _, name = model.partition("/")
        variables = {
            "PROGRAM": self.program,
            "MODEL": name.rpartition("/")[2] if provider == self.own_provider else ANY_MODEL,
            "TOOL_TIMEOUT_S": str(tool_timeout_s),
            "STATE": STATE_FOLDER,
        }
        lines = [f"{variable}={shlex.quote(value)}" for variable, value in variables.items()]
        return "\n".join([*lines, self.script])


@cache
def recipes() -> dict[str, Recipe]:
    table = tomllib.loads(Path(__file__).with_name("agents.toml").read_text("utf-8"))
    return {name: Recipe(**entry) for name, entry in table.items()}


def parse_agent(text: str) -> tuple[str, str | None]:
    """Read NAME or NAME@VERSION as a known agent's name, and its version if one is given."""
    name, at, version = text.strip().partition("@")
    if name not in recipes():
        raise unknown_name_error("agent", name, recipes(), "Name one of your own as FILE.py:NAME.")
    if at and not re.fullmatch(rf"{LATEST}|\d+\.\d+\.\d+[\w.-]*", version, re.ASCII):
        raise InputError(
            f"{text!r} names no exact version. Write it as {name}@{recipes()[name].version}, or "
            f"{name}@{LATEST}."
        )
    return name, version or None
