"""The bubblewrap backend: namespaces without a daemon and without root."""

import shutil

from earthrecord.errors import PrerequisiteError
from earthrecord.sandbox.backends.child_process import LocalGuest, scratch_folder
from earthrecord.sandbox.backends.file_system import prepare_root, read_only_kernel_settings
from earthrecord.sandbox.spec import HOSTNAME, USER_ID, WORK, Launch, SandboxSpec

# Not --die-with-parent, which acts when the thread that started it ends. The guest sees to that.
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--new-session", "--as-pid-1"),
    *("--cap-drop", "ALL", "--hostname", HOSTNAME),
    *("--uid", str(USER_ID), "--gid", str(USER_ID)),
)


def launch(spec: SandboxSpec, guest_arguments: list[str]) -> Launch:
    """Start the guest in new namespaces."""
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise PrerequisiteError(
            "bubblewrap is not installed. On Linux, install the package `bubblewrap` "
            "(apt, dnf or conda-forge)."
        )
    if spec.gpus:
        raise PrerequisiteError("GPUs need Docker or Apptainer.")
    with scratch_folder() as scratch:
        root = prepare_root(spec, scratch, (USER_ID, USER_ID))
        command = [bwrap, *_ISOLATION, "--ro-bind", str(root.folder), "/"]
        command += ["--proc", "/proc", "--dev", "/dev"]
        for source, target, writable in [*root.binds, *read_only_kernel_settings()]:
            command += ["--bind" if writable else "--ro-bind", str(source), str(target)]
        command += ["--remount-ro", "/dev", "--chdir", WORK, "--", *root.python, *guest_arguments]
        return root.launched(LocalGuest(command, {}, scratch), spec)
