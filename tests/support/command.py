"""The command line, as a user runs it."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "earthrecord"]


def earthrecord(*arguments, status=0, env=None, cwd=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def without_sandboxes(folder):
    """Variables under which neither Docker nor bubblewrap is found."""
    (folder / "bin").mkdir()
    for directory in ("/usr/bin", "/bin"):
        for program in set(os.listdir(directory)) - {"bwrap", *os.listdir(folder / "bin")}:
            (folder / "bin" / program).symlink_to(f"{directory}/{program}")
    return {"PATH": str(folder / "bin"), "DOCKER_HOST": f"unix://{folder}/absent.sock"}
