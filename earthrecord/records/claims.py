"""Which runs other processes are doing, so that none is paid for twice.

A claim is a lock on one byte of one file. It ends with its process, however that ends.
"""

import errno
import fcntl
import hashlib
from collections.abc import Hashable

from earthrecord.records.folder import StudyFolder


class Claims:
    """One for each process and study: closing any handle of the file ends all its claims."""

    def __init__(self, study: StudyFolder) -> None:
        self._file = (study.path / ".claims").open("a+b")

    def close(self) -> None:
        self._file.close()

    def take(self, thing: Hashable) -> bool:
        """Claim a thing. Return False if another process has taken it or shares it."""
        return self._lock(thing, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def wait_for(self, thing: Hashable) -> None:
        self._lock(thing, fcntl.LOCK_EX)

    def share(self, thing: Hashable) -> None:
        self._lock(thing, fcntl.LOCK_SH)

    def release(self, thing: Hashable) -> None:
        self._lock(thing, fcntl.LOCK_UN)

    def _lock(self, thing: Hashable, operation: int) -> bool:
        offset = int.from_bytes(hashlib.sha256(ascii(thing).encode()).digest()[:7])
        try:
            fcntl.lockf(self._file, operation, 1, offset)
        except OSError as error:
            # On a file system without locks, a run may be done twice but is recorded once.
            return error.errno not in (errno.EAGAIN, errno.EACCES)
        return True
