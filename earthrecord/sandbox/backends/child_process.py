"""What the backends share that run on this machine as child processes."""

import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from earthrecord.support.files import remove_tree
from earthrecord.support.temp_folders import make_temp_folder

_GRACE_S = 2


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a private folder with `work` in it, for a LocalGuest. Remove it only on error."""
    scratch = make_temp_folder()
    try:
        (scratch / "work").mkdir()
        yield scratch
    except BaseException:
        remove_tree(scratch)
        raise


class LocalGuest:
    """A guest server in a child process, which owns a scratch folder."""

    def __init__(self, command: list[str], environ: Mapping[str, str], scratch: Path) -> None:
        self._scratch = scratch
        with (scratch / "stderr").open("wb") as stderr:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=scratch / "work",
                env=environ,
                start_new_session=True,  # Ctrl-C is ours to handle, in order
            )

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[self._process.stdin.write(unsent) :]

    def receive(self) -> Iterator[bytes]:
        assert self._process.stdout
        with self._process.stdout as stdout:
            while chunk := stdout.read(1 << 16):
                yield chunk

    @property
    def errors(self) -> str:
        try:
            text = (self._scratch / "stderr").read_text(errors="replace")[-2000:]
        except FileNotFoundError:
            return ""
        return re.sub(r"\x1b\[[\d;]*m", "", text)  # Apptainer's colours

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
            self._process.kill()
            self._process.wait()
        remove_tree(self._scratch)
