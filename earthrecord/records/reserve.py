"""Room on a study's disk that is held back, so that the runs in flight can always be recorded."""

import errno
import os
import tempfile
from collections.abc import Callable
from typing import TypeVar

from earthrecord.errors import PrerequisiteError
from earthrecord.records.folder import StudyFolder

Result = TypeVar("Result")

RESERVE_BYTES = 2 << 20


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


class Reserve:
    """A real file, since a quota does not show in the free space. It ends with its process."""

    def __init__(self, study: StudyFolder) -> None:
        self.problem: str | None = None
        """Set once the disk has filled up. No request should be sent after that."""
        self._folder = study.path
        try:
            self._file = tempfile.TemporaryFile(dir=study.path, prefix=".reserve-", buffering=0)  # noqa: SIM115
            unwritten = os.urandom(RESERVE_BYTES)  # a disk that compresses would store no zeros
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            if not is_full_disk(error):
                raise
            raise PrerequisiteError(f"{self._describe(error)} Nothing was asked.") from None

    def close(self) -> None:
        self._file.close()

    def write(self, writing: Callable[[], Result]) -> Result:
        """Call `writing`. If the disk is full, give up the reserve and call it again."""
        try:
            return writing()
        except OSError as error:
            if not is_full_disk(error):
                raise
            self.problem = self._describe(error)
        self.close()
        return writing()

    def _describe(self, error: OSError) -> str:
        return (
            f"The disk of {self._folder} has no room for more records ({error.strerror}). "
            "Make room there, or move the folder and name it with --out."
        )
