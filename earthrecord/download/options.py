"""What a user asks of a download."""

from collections.abc import Sequence
from dataclasses import dataclass

from earthrecord.data import VERSIONS
from earthrecord.support.files import StrPath


@dataclass(frozen=True, kw_only=True)
class DownloadOptions:
    data_dir: StrPath = "data"
    ids: Sequence[str] | None = None
    """None takes every question."""
    versions: Sequence[str] = VERSIONS
    source: StrPath | None = None
    """A hub repository, or a folder in its layout. None keeps the data folder's own."""
    revision: str | None = None
    """A branch, tag or commit to move to. None stays at the data folder's commit."""
    within_bytes: int | None = None
    """Take only the sites that give the most questions in this space."""
    metadata_only: bool = False
    dry_run: bool = False
    keep_archives: bool = False
    verify: bool = True
    """Without it, sizes are checked and hashes are not, and the views count as unverified."""
    connections: int = 8
