"""The Apptainer backend, for clusters."""

import os
import shutil

from earthrecord.errors import PrerequisiteError
from earthrecord.sandbox.backends.child_process import LocalGuest, scratch_folder
from earthrecord.sandbox.backends.file_system import Bind, prepare_root, read_only_kernel_settings
from earthrecord.sandbox.spec import HOSTNAME, WORK, Launch, SandboxSpec

# By default it shares the network, the home and working folders, and whatever the site adds.
_ISOLATION = (
    *("--containall", "--no-init", "--no-eval", "--net", "--network", "none"),
    *("--no-mount", "home,cwd,hostfs,bind-paths,sys,tmp", "--hostname", HOSTNAME),
)


def launch(spec: SandboxSpec, guest_arguments: list[str]) -> Launch:
    """Start the guest in an Apptainer container."""
    apptainer = shutil.which("apptainer")
    if apptainer is None:
        raise PrerequisiteError(
            "Apptainer is not installed. On a cluster, try `module load apptainer`; "
            "conda-forge has it too."
        )
    if spec.gpus not in (None, "all"):
        raise PrerequisiteError("Apptainer passes on all the job's GPUs. Use --gpus all.")
    with scratch_folder() as scratch:
        root = prepare_root(spec, scratch, (os.geteuid(), os.getegid()))
        command = [apptainer, "--silent", "exec", *_ISOLATION, "--pwd", WORK]
        if spec.gpus:
            command.append("--nv")
        if os.geteuid() == 0:
            command += ["--userns", "--no-privs"]
        for bind in [*root.binds, *read_only_kernel_settings()]:
            command += ["--mount", _mount_option(bind)]
        command += [str(root.folder), *root.python, *guest_arguments]
        # APPTAINER_BIND and its kin would add mounts.
        environ = {n: os.environ[n] for n in ("PATH", "LD_LIBRARY_PATH") if n in os.environ}
        environ |= {"HOME": str(scratch), "APPTAINER_CONFIGDIR": str(scratch / "config")}
        return root.launched(LocalGuest(command, environ, scratch), spec)


def _mount_option(bind: Bind) -> str:
    """Write a bind as a line of CSV, since a path may hold a comma."""
    fields = ["type=bind", f"source={bind.source}", f"destination={bind.target}"]
    if not bind.writable:
        fields.append("ro")
    return ",".join('"{}"'.format(field.replace('"', '""')) for field in fields)
