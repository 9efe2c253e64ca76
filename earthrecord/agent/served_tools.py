"""Tools that MCP servers offer from inside a run's sandbox, and the files that they see."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from earthrecord.errors import Fault
from earthrecord.sandbox import Mount, Sandbox, SandboxSpec
from earthrecord.sandbox.image import environ_for
from earthrecord.sandbox.packages import PackageSet

PACKAGES_FOLDER = "/opt/tools"

_FILES_FOLDER = "/files"
_TIMEOUT_S = 300
# Links, since a mount inside /work would count towards its size and make its parents read-only.
_LINK_SCRIPT = f"""
for path; do
    case $path in /*) ;; *)
        mkdir -p -- "$(dirname -- "$path")" && ln -s -- "{_FILES_FOLDER}/$path" "$path" || exit
    esac
done
"""


class ToolServer(BaseModel, frozen=True):
    """An MCP server that speaks over its standard streams. It is started in /work."""

    name: str
    command: tuple[str, ...]
    env: Mapping[str, str] = {}


class ServedTools(BaseModel, frozen=True):
    """The servers of a run, in place of our own tools. Its first reply with no call ends it."""

    servers: tuple[ToolServer, ...]
    packages: tuple[str, ...] = ()
    """From conda-forge. Without any, the servers run on the sandbox's own."""
    files: Mapping[str, str] = {}
    """For each path in the sandbox, absolute or from /work, the one in the data folder."""
    files_sha256: str | None = None
    """By which a cluster's worker knows that its copy of them is the same."""
    max_turns: int

    @property
    def package_set(self) -> PackageSet | None:
        return PackageSet(self.packages, PACKAGES_FOLDER) if self.packages else None

    def argv(self, server: ToolServer) -> list[str]:
        """Make the command that starts a server with its packages and its variables."""
        # A buffered `print` can leave half a line in front of a reply, which is then never read.
        environ = {"PYTHONUNBUFFERED": "1"}
        if self.packages:
            environ |= environ_for(PACKAGES_FOLDER)
        environ.update(server.env)
        return ["env", *(f"{name}={value}" for name, value in environ.items()), *server.command]

    def added_to(self, spec: SandboxSpec, data_dir: Path) -> SandboxSpec:
        """Copy a sandbox's description, with the packages and the files mounted."""
        mounts = [
            Mount(source=data_dir.resolve() / source, target=_mounted_at(path))
            for path, source in self.files.items()
        ]
        if self.package_set:
            mounts.append(self.package_set.mount)
        return spec.model_copy(update={"mounts": (*spec.mounts, *mounts)})

    def lay_out(self, sandbox: Sandbox) -> None:
        """Put the files in their places in /work. Raise Fault unless all can be read there."""
        linked = sandbox.run(["sh", "-c", _LINK_SCRIPT, "sh", *self.files], timeout_s=_TIMEOUT_S)
        if linked.status:
            said = linked.stderr.decode(errors="replace").strip()
            raise Fault(f"The tools' files cannot be laid out: {said}")
        if self.files:
            search = ["find", "-L", *map(_mounted_at, self.files), "!", "-readable", "-print"]
            found = sandbox.run([*search, "-quit"], timeout_s=_TIMEOUT_S)
            if path := (found.stdout or found.stderr).decode(errors="replace").strip():
                raise Fault(
                    f"The sandbox's user cannot read {path.removeprefix(_FILES_FOLDER + '/')}. Run "
                    "`chmod -R a+rX` on the data folder, and replace links in it with their files."
                )


def _mounted_at(path: str) -> str:
    return posixpath.join(_FILES_FOLDER, path)  # an absolute path stays as it is
