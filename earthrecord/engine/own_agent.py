"""The agent that the options name: checked, and identified by its content."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earthrecord.agent.job import AGENT_FOLDER, OwnAgent
from earthrecord.agent.program import prompt_template
from earthrecord.engine.options import EngineOptions
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.protocol import (
    AGENT,
    AGENT_PROMPT,
    AGENT_SETTINGS,
    AGENT_SHA256,
    AGENT_VERSION,
    BUILT_IN_AGENT,
    Protocol,
)
from earthrecord.sandbox import Mount
from earthrecord.sandbox.agents.cache import AgentPackage
from earthrecord.sandbox.agents.table import LATEST, parse_agent
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.places import hub_home
from earthrecord.views.checksums import digest, hash_file, hash_files, scan

_WHOSE_SETTINGS = ("study", "agent")


@dataclass(frozen=True)
class AgentChoice:
    own: OwnAgent | None = None
    name: str = BUILT_IN_AGENT
    """As the protocol has it. That of an agent of the user's own holds the hash of its files."""
    mounts: tuple[Mount, ...] = ()
    package: AgentPackage | None = None
    """That of a named agent."""

    @property
    def needs_sandbox(self) -> bool:
        return bool(self.own and self.own.is_program)

    @property
    def identity(self) -> str:
        """What must be the same on each machine."""
        return f"{self.package} {self.package.sha256}" if self.package else self.name

    @property
    def exact_option(self) -> str | None:
        """The value of `--agent` that names this very agent in another process."""
        if self.package:
            return str(self.package)
        if self.own and self.own.file:
            return f"{self.own.file}:{self.own.name}"
        return None

    @property
    def protocol_fields(self) -> dict[str, str]:
        """Describe the agent. A named one's hash is left out until it has been fetched."""
        fields = {AGENT: self.name}
        if self.package:
            fields |= {AGENT_VERSION: self.package.version, AGENT_PROMPT: prompt_template()}
            if sha256 := self.package.sha256:
                fields[AGENT_SHA256] = sha256
        if self.own and self.own.keeps_settings:
            fields[AGENT_SETTINGS] = "agent"
        return fields

    def prepare(self, progress: Progress) -> None:
        """Fetch a named agent if the cache lacks it, and say whose settings hold for a program."""
        if self.package:
            self.package.fetch(progress)
            progress.note(f"Agent: {self.package.name} {self.package.version}.")
        if self.own and self.own.is_program and not self.own.keeps_settings:
            progress.note(
                "Any temperature, effort or output limit that the agent asks for is dropped, and "
                "the study's hold. `--agent-settings agent` lets the agent's hold."
            )


def choose_agent(options: EngineOptions) -> AgentChoice:
    """Check the agent that the options name, and fetch it if it is a named one."""
    choice = check_agent(options)
    if choice.package:
        choice.package.fetch(Progress())
    return choice


def check_agent(options: EngineOptions, earlier: Iterable[Protocol] = ()) -> AgentChoice:
    """Check the agent that the options name, and identify it by its content or its version.

    Args:
        earlier: The protocols of the study's results so far. A named agent keeps their version.
    """
    _check_combination(options)
    keeps_settings = options.agent_settings == "agent"
    if options.agent_command:
        own = OwnAgent(command=options.agent_command, keeps_settings=keeps_settings)
        identity = f"command {shlex.quote(options.agent_command)}"
    elif options.agent and _is_named(options.agent):
        package = _package_for(options.agent, earlier)
        own = OwnAgent(named=package.name, keeps_settings=keeps_settings)
        return AgentChoice(own, package.name, (package.mount,), package)
    elif options.agent:
        path, _, name = options.agent.rpartition(":")
        if not (name.isidentifier() and Path(path).is_file()):
            raise InputError(
                f"--agent takes FILE.py:NAME, and {options.agent!r} names no such file."
            )
        own = OwnAgent(file=Path(path).resolve(), name=name)
        identity = f"{name} in a file with the hash {hash_file(path).sha256[:12]}"
    else:
        return AgentChoice()
    if not options.agent_dir:
        return AgentChoice(own, identity)
    folder = _checked_folder(Path(options.agent_dir), options)
    files = [p for p in scan(folder) if "__pycache__" not in p and (folder / p).is_file()]
    identity += f", with files that have the hash {digest(dict(hash_files(folder, files)))[:12]}"
    return AgentChoice(own, identity, (Mount(source=folder, target=AGENT_FOLDER),))


def _is_named(agent: str) -> bool:
    return ":" not in agent and not agent.endswith(".py")


def _check_combination(options: EngineOptions) -> None:
    """Refuse options of the agent that do not go together."""
    is_named = bool(options.agent and _is_named(options.agent))
    if options.agent and options.agent_command:
        raise InputError("Give --agent or --agent-command, not both.")
    if options.agent_dir and (is_named or not (options.agent or options.agent_command)):
        raise InputError("--agent-dir goes with --agent-command or --agent FILE.py:NAME.")
    if options.agent_settings not in _WHOSE_SETTINGS:
        raise unknown_name_error("--agent-settings", options.agent_settings, _WHOSE_SETTINGS)
    if not (is_named or options.agent_command):
        if options.agent_settings == "agent":
            raise InputError("--agent-settings goes with a named agent or --agent-command.")
    elif options.sandbox == "none":
        flag = f"--agent {options.agent}" if is_named else "--agent-command"
        raise InputError(f"{flag} needs a sandbox: its bridge to the model has no lock.")


def _package_for(agent: str, earlier: Iterable[Protocol]) -> AgentPackage:
    """Choose a named agent's version. Unless an exact one is asked for, a study keeps its own."""
    name, version = parse_agent(agent)
    if version in (None, LATEST):
        begun = {protocol[AGENT_VERSION] for protocol in earlier if protocol.get(AGENT) == name}
        if len(begun) > 1:
            choices = " or ".join(f"{name}@{each}" for each in sorted(begun))
            raise InputError(f"The study has runs of several versions of {name}. Name {choices}.")
        if begun:
            version = begun.pop()
    return AgentPackage.find(name, version)


def _checked_folder(given: Path, options: EngineOptions) -> Path:
    """Refuse an agent's folder that would show it references, results or keys."""
    folder = given.resolve()
    if not folder.is_dir():
        raise InputError(f"--agent-dir {given} is not a folder.")
    secrets = [Path(p).resolve() for p in (options.data_dir, options.out, hub_home())]
    shown = [path for path in secrets if path.is_relative_to(folder)]
    shown += [found for name in (".env", "references.jsonl") for found in folder.rglob(name)]
    if shown:
        raise InputError(
            f"--agent-dir {given} would show {shown[0]} to the agent. "
            "Put the agent in a folder of its own."
        )
    return folder
