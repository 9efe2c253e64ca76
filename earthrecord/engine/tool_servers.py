"""Making a machine ready for the MCP servers of a work, before anything is paid for."""

from pathlib import Path

from earthrecord.agent.served_tools import ServedTools
from earthrecord.errors import Fault, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox import SandboxSpec, start_sandbox
from earthrecord.support.checks import require_extra
from earthrecord.support.fingerprints import fingerprint_paths

_START_TIMEOUT_S = 120


def fetch_packages(tools: ServedTools, progress: Progress) -> None:
    if tools.package_set:
        tools.package_set.fetch("the tools' packages", progress)


def check_same_files(tools: ServedTools, data_dir: Path) -> None:
    """Raise Fault unless this machine's data folder has the very files that the tools name."""
    try:
        found = fingerprint_paths(data_dir, tools.files.values())
    except OSError as error:
        raise Fault(f"{error.filename}: {error.strerror}.") from error
    if found != tools.files_sha256:
        raise Fault(f"The files in {data_dir} differ from those of the study's own data folder.")


def prepare_servers(
    tools: ServedTools, spec: SandboxSpec, data_dir: Path, progress: Progress
) -> None:
    """Install the servers' packages, and raise unless each server starts in the sandbox."""
    require_extra("suites", "mcp")
    try:
        check_same_files(tools, data_dir)
        fetch_packages(tools, progress)
        with start_sandbox(tools.added_to(spec, data_dir)) as sandbox:
            tools.lay_out(sandbox)
            for server in tools.servers:
                # With no input, a server ends as soon as it has started.
                ended = sandbox.run(tools.argv(server), timeout_s=_START_TIMEOUT_S)
                if ended.status and not ended.timed_out:
                    said = ended.stderr.decode(errors="replace").strip()[-600:]
                    raise Fault(f"The server {server.name} does not start. It said:\n{said}\n")
    except Fault as error:
        raise PrerequisiteError(f"Nothing was run. {error}".rstrip()) from error
