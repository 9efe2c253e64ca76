"""Fetching a site's clips from a catalogue, and keeping them for the next build."""

import hashlib
import json
import random
import re
import secrets
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import requests
from rasterio.errors import RasterioError

from earthrecord.authoring.catalogue.collections import COLLECTIONS
from earthrecord.authoring.catalogue.dead_assets import why_dead
from earthrecord.authoring.catalogue.items import Clip
from earthrecord.authoring.catalogue.search import MOST_LEFT_OUT, Listing, search
from earthrecord.authoring.catalogue.signing import Signer
from earthrecord.authoring.catalogue.windows import write_clip
from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.spec.sites import SiteSpec
from earthrecord.errors import Fault, InputError, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.rasters.gdal import download_settings
from earthrecord.support.files import whole_file, write_json, write_whole
from earthrecord.support.formatting import format_list, format_size, pluralize
from earthrecord.support.places import nearest_existing

_DOWNLOADS_AT_ONCE = 12
_TRIES = 3
_MOST_FAILURES = 20
_MOST_DEAD_WITH_NONE_ALIVE = 50
_PIXEL_BYTES = 2
_HEADER_BYTES = 2000


@dataclass
class SavedSearch:
    """The files of one collection, and which of them are dead."""

    collection: str
    listing: Listing
    dead: dict[str, str]
    """What is wrong with each dead asset, by its path in the view."""
    dead_file: Path
    """Keeps `dead` for the next build."""

    def left_out(self) -> dict[str, str]:
        """Say why each clip that must stay out of the view does, by its path."""
        collection = COLLECTIONS[self.collection]
        unmasked = {
            collection.scene_of(path) for path in self.dead if collection.is_quality_band(path)
        }
        reasons = dict(sorted(self.dead.items()))
        for clip in self.listing.clips:
            if collection.scene_of(clip.path) in unmasked:
                reasons.setdefault(clip.path, "its scene's quality band is dead")
        return reasons

    def paths(self) -> list[str]:
        """List the clips that go into the view, and the metadata of their scenes."""
        scene_of = COLLECTIONS[self.collection].scene_of
        left_out = self.left_out()
        clips = [clip.path for clip in self.listing.clips if clip.path not in left_out]
        lost_scenes = set(map(scene_of, left_out)) - set(map(scene_of, clips))
        return clips + [path for path in self.listing.metadata if scene_of(path) not in lost_scenes]


class Clipper:
    """Fetches one site's files. It keeps searches and clips, so a second build asks for nothing."""

    def __init__(self, root: Path, site: SiteSpec, area: Area, progress: Progress) -> None:
        self.folder = root / _hash(site.catalogue, area.bounds)
        self.warnings: list[str] = []
        """What `fetch` left out of the view."""
        self._site = site
        self._area = area
        self._progress = progress
        self._signer = Signer(site.catalogue)
        self._failures: list[str] = []

    def list_files(self, name: str, *, refresh: bool) -> list[SavedSearch]:
        """List the files of all the site's collections, from saved searches unless `refresh`."""
        first_of_product: dict[str, str] = {}
        for collection in self._site.collections:
            first = first_of_product.setdefault(COLLECTIONS[collection].product, collection)
            if first != collection:
                raise InputError(
                    f"{first} and {collection} hold the same scenes. Give {name} one of them."
                )
        return [self._search(name, each, refresh=refresh) for each in self._site.collections]

    def estimate(self, searches: list[SavedSearch]) -> tuple[int, int]:
        """Count the files still to fetch, and their bytes before compression."""
        missing = [clip for saved in searches for clip in self._missing(saved)]
        pixels = sum(1e6 * self._area.box_km2 / clip.side_m**2 for clip in missing)
        return len(missing), int(_PIXEL_BYTES * pixels) + _HEADER_BYTES * len(missing)

    def fetch(self, name: str, searches: list[SavedSearch]) -> list[str]:
        """Fetch what is missing, and return the paths in `folder` that go into the view."""
        files, size_bytes = self.estimate(searches)
        free_bytes = shutil.disk_usage(nearest_existing(self.folder)).free
        if size_bytes / 2 > free_bytes:  # compression may save half
            raise PrerequisiteError(
                f"{name} would take up to {format_size(size_bytes)}, and {format_size(free_bytes)} "
                "are free. Choose a smaller area, or fewer years or collections."
            )
        if files:
            with self._progress.bar(name, files, unit="files") as bar:
                for saved in searches:
                    self._fetch_collection(name, saved, bar.advance)
        if self._failures:
            missing, _ = self.estimate(searches)
            raise Fault(
                f"{pluralize(missing, 'file')} of {name} could not be fetched, "
                f"such as {self._failures[0]}. The others are kept. "
                "Run the same command to fetch what is missing."
            )
        for saved in searches:
            # Only now, since a server in trouble may also deny having files that it has.
            if saved.dead:
                write_json(saved.dead_file, saved.dead)
            for path, facts in saved.listing.metadata.items():
                if not (self.folder / path).exists():
                    write_json(self.folder / path, facts)
        self._report_left_out(name, searches)
        paths = [path for saved in searches for path in saved.paths()]
        return [path for path in paths if (self.folder / path).stat().st_size]

    def _search(self, name: str, collection: str, *, refresh: bool) -> SavedSearch:
        """Load a collection's saved search. Search first if there is none, or if `refresh`."""
        site = self._site
        key = _hash(collection, site.years, site.max_cloud)
        search_file = self.folder / "searches" / key
        dead_file = self.folder / "dead" / key
        if refresh or not search_file.exists():
            self._progress.note(f"Searching {collection} for {name}.")
            found = search(site.catalogue, collection, self._area, site.years or [], site.max_cloud)
            dead_file.unlink(missing_ok=True)
            write_whole(search_file, json.dumps(found))
        rows, *other_fields = json.loads(search_file.read_bytes())
        if not rows:
            self._progress.note(
                f"Warning: the catalogue has no {collection} for {name}. --refresh searches again."
            )
        listing = Listing([Clip(*row) for row in rows], *other_fields)
        dead = json.loads(dead_file.read_bytes()) if dead_file.exists() else {}
        return SavedSearch(collection, listing, dead, dead_file)

    def _missing(self, saved: SavedSearch) -> list[Clip]:
        return [
            clip
            for clip in saved.listing.clips
            if clip.path not in saved.dead and not (self.folder / clip.path).exists()
        ]

    def _fetch_collection(self, name: str, saved: SavedSearch, advance: Callable[[], None]) -> None:
        """Fetch a collection's missing clips. Raise Fault if nearly all of it is dead."""
        missing = self._missing(saved)
        # Files die in batches. In this order, the first ones are a fair sample of them all.
        random.Random(0).shuffle(missing)
        listed = len(saved.listing.clips)
        is_any_alive = len(missing) + len(saved.dead) < listed
        pool = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
        try:
            for clip, defect in zip(missing, pool.map(self._fetch_one, missing), strict=True):
                advance()
                if defect:
                    saved.dead[clip.path] = defect
                else:
                    is_any_alive = True
                if not is_any_alive and len(saved.dead) >= _MOST_DEAD_WITH_NONE_ALIVE:
                    raise self._nearly_all_dead(name, saved)
        finally:
            pool.shutdown(cancel_futures=True)
        if len(saved.left_out()) > MOST_LEFT_OUT * listed:
            raise self._nearly_all_dead(name, saved)

    def _fetch_one(self, clip: Clip) -> str | None:
        """Fetch a clip, and return what is wrong with its asset if that is dead.

        Any other failure is recorded. After many of those, no more clips are tried.
        """
        if len(self._failures) >= _MOST_FAILURES:
            return None
        for attempt in range(_TRIES):
            url = None
            try:
                url = self._signer.signed(clip.href, renew=attempt > 0)
                address = _unseen_by_gdal(url) if attempt > 0 else url
                with download_settings(), whole_file(self.folder / clip.path) as draft:
                    write_clip(address, self._area, draft, is_offset_removed=clip.is_offset_removed)
                return None
            except (RasterioError, requests.RequestException) as error:
                # Without the address's query, which holds the token.
                cause = re.sub(r"\?\S+", "", str(error.__cause__ or error))[:200]
        if url and (defect := why_dead(url, self._area, self.folder)):
            return defect
        self._failures.append(f"{clip.path} ({cause})")
        return None

    def _nearly_all_dead(self, name: str, saved: SavedSearch) -> Fault:
        path, defect = min(saved.dead.items())
        return Fault(
            f"Nearly all of {saved.collection} would be left out of {name}, for dead files such as "
            f"{path} ({defect}). Check the site's `catalogue`, and any proxy. If the files have "
            "moved, --refresh finds them again."
        )

    def _report_left_out(self, name: str, searches: list[SavedSearch]) -> None:
        """Warn of what each collection lacks, and list it all in a file."""
        report = self.folder / "left-out.txt"
        lines = []
        for saved in searches:
            unusable = [f"{item} ({why})" for item, why in sorted(saved.listing.unusable.items())]
            files = [
                f"{PurePosixPath(path).name} ({why})" for path, why in saved.left_out().items()
            ]
            if unusable:
                self.warnings.append(
                    f"{name}: {pluralize(len(unusable), 'scene')} of {saved.collection} cannot be "
                    f"used: {format_list(unusable, 3)}. {report} lists them all."
                )
            if files:
                self.warnings.append(
                    f"{name}: the view lacks {pluralize(len(files), 'file')} of {saved.collection}"
                    f": {format_list(files, 3)}. {report} lists them all, and --refresh tries "
                    "them again."
                )
            lines += unusable + files
        if lines:
            write_whole(report, "\n".join(lines) + "\n")
        else:
            report.unlink(missing_ok=True)


def _unseen_by_gdal(url: str) -> str:
    """Vary an address, since GDAL remembers a failure by it until the process ends."""
    separator = "&" if "?" in url else "?"
    return f"{url}{separator}attempt={secrets.token_hex(4)}"


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
