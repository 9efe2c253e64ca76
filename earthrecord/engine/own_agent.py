"""The user's agent, as the options name it: checked, and identified by its content."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from earthrecord.agent.job import AGENT_FOLDER, OwnAgent
from earthrecord.engine.options import EngineOptions
from earthrecord.errors import InputError
from earthrecord.records.protocol import BUILT_IN_AGENT
from earthrecord.sandbox import Mount
from earthrecord.support.places import hub_home
from earthrecord.views.checksums import digest, hash_file, hash_files, scan


@dataclass(frozen=True)
class AgentChoice:
    own: OwnAgent | None = None
    identity: str = BUILT_IN_AGENT
    """A field of the protocol."""
    mounts: tuple[Mount, ...] = ()

    @property
    def needs_sandbox(self) -> bool:
        return bool(self.own and self.own.command)


def choose_agent(options: EngineOptions) -> AgentChoice:
    """Check the agent that the options name, and identify it by its content."""
    if options.agent and options.agent_command:
        raise InputError("Give --agent or --agent-command, not both.")
    if options.agent_command and options.sandbox == "none":
        raise InputError("--agent-command needs a sandbox: its bridge to the model has no lock.")
    if options.agent_command:
        own = OwnAgent(command=options.agent_command)
        identity = f"command {shlex.quote(options.agent_command)}"
    elif options.agent:
        path, _, name = options.agent.rpartition(":")
        if not (name.isidentifier() and Path(path).is_file()):
            raise InputError(
                f"--agent takes FILE.py:NAME, and {options.agent!r} names no such file."
            )
        own = OwnAgent(file=Path(path).resolve(), name=name)
        identity = f"{name} in a file with the hash {hash_file(path).sha256[:12]}"
    elif options.agent_dir:
        raise InputError("--agent-dir goes with --agent-command or --agent.")
    else:
        return AgentChoice()
    if not options.agent_dir:
        return AgentChoice(own, identity)
    folder = _checked_folder(Path(options.agent_dir), options)
    files = [p for p in scan(folder) if "__pycache__" not in p and (folder / p).is_file()]
    identity += f", with files that have the hash {digest(dict(hash_files(folder, files)))[:12]}"
    return AgentChoice(own, identity, (Mount(source=folder, target=AGENT_FOLDER),))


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
