"""What the source says about a view: its checksum list, its archive and the files that it drops."""

import os
from dataclasses import dataclass

from earthrecord.download.source import Archive, Source, archive_name, list_name, removals_name
from earthrecord.errors import InputError
from earthrecord.views.checksums import Checksums, is_clutter, parse_checksums, path_in_view


@dataclass(frozen=True)
class Manifest:
    """All that is needed to make one view.

    A pair's view is its site's, less the paths that are `removed`, plus its own archive.
    """

    view: str
    site: str
    packed_list: bytes
    """Kept packed: all the lists together would take too much memory."""
    removed: frozenset[str]
    archive: Archive

    def checksums(self) -> Checksums:
        """Unpack the view's checksum list."""
        return parse_checksums(self.packed_list, list_name(self.view))

    def contents(self, site_checksums: Checksums) -> tuple[Checksums, set[str]]:
        """Return the view's checksum list, and the paths whose bytes it takes from its site."""
        if self.view == self.site:
            return site_checksums, set()
        listed = self.checksums()
        kept = {path for path in site_checksums if not self._removes(path)}
        if extra := [path for path in kept - listed.keys() if not is_clutter(path)]:
            raise InputError(
                f"{removals_name(self.view)} does not remove {min(extra)!r}, "
                f"but {list_name(self.view)} lacks it."
            )
        return listed, {path for path in kept if site_checksums[path] == listed.get(path)}

    def _removes(self, path: str) -> bool:
        """Say whether the path, or a folder above it, is among those removed."""
        while path and path not in self.removed:
            path = os.path.dirname(path)
        return bool(path)


def fetch_manifest(source: Source, commit: str, view: str, site: str) -> Manifest:
    """Fetch a view's lists, and ask for the size of its archive."""
    packed_list, removed = source.read(commit, list_name(view)), []
    if view != site:
        name = removals_name(view)
        lines = source.read(commit, name).decode("utf-8-sig", "surrogateescape").split("\n")
        removed = [
            path_in_view(line.strip(), f"{name}, line {number}")
            for number, line in enumerate(lines, start=1)
        ]
    archive = source.archive(commit, archive_name(view, site))
    return Manifest(view, site, packed_list, frozenset(removed), archive)
