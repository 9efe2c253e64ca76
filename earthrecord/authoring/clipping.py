"""Clipping a catalogue's rasters to an area: windows only, on their own grids, values untouched."""

import hashlib
import json
import math
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import rasterio
import requests
from rasterio.errors import RasterioError
from rasterio.warp import transform_bounds
from rasterio.windows import Window
from requests.adapters import HTTPAdapter

from earthrecord.authoring.area import Area
from earthrecord.authoring.catalogue import RETRY, Clip, Listing, search
from earthrecord.authoring.description import Site
from earthrecord.errors import Fault, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.support.files import whole_file, write_json, write_whole
from earthrecord.support.formatting import format_size, pluralize
from earthrecord.support.places import nearest_existing

_AT_ONCE = 12
_TRIES = 3
_MOST_FAILURES = 20
_GDAL = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
    "GDAL_HTTP_MAX_RETRY": 6,
    "GDAL_HTTP_RETRY_DELAY": 1,
    "GDAL_HTTP_TIMEOUT": 120,
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
}


class Clipper:
    """Keeps the searches and clips of each area, so a second build asks for nothing."""

    def __init__(self, root: Path, site: Site, area: Area, progress: Progress) -> None:
        self.folder = root / _hash(site.catalogue, area.bounds)
        self._site, self._area, self._progress = site, area, progress
        self._signer = _Signer(site.catalogue)
        self._failures: list[str] = []

    def list_files(self, name: str, *, refresh: bool) -> Listing:
        listing, site = Listing([], {}), self._site
        for collection in site.collections:
            kept = self.folder / "searches" / _hash(collection, site.years, site.max_cloud)
            if refresh or not kept.exists():
                self._progress.note(f"Searching {collection} for {name}.")
                found = search(
                    site.catalogue, collection, self._area, site.years or [], site.max_cloud
                )
                write_whole(kept, json.dumps(found))
            rows, facts = json.loads(kept.read_bytes())
            listing.clips.extend(map(Clip._make, rows))
            listing.metadata.update(facts)
            if not rows:
                self._progress.note(f"Warning: the catalogue has no {collection} for {name}.")
        return listing

    def estimate(self, listing: Listing) -> tuple[int, int]:
        """The files still to fetch, and their bytes before compression."""
        to_do = self._to_do(listing)
        pixels = sum(1e6 * self._area.box_km2 / clip.side_m**2 for clip in to_do)
        return len(to_do), int(2 * pixels) + 2000 * len(to_do)

    def fetch(self, name: str, listing: Listing) -> list[str]:
        """Gives the paths that now lie in `folder`."""
        files, size_bytes = self.estimate(listing)
        if size_bytes / 2 > (free_bytes := shutil.disk_usage(nearest_existing(self.folder)).free):
            raise PrerequisiteError(
                f"{name} would take up to {format_size(size_bytes)}, and {format_size(free_bytes)} "
                "are free. Choose a smaller area, or fewer years or collections."
            )
        if files:
            pool = ThreadPoolExecutor(_AT_ONCE)
            try:
                with self._progress.bar(name, files, unit="files") as bar:
                    for _ in pool.map(self._fetch, self._to_do(listing)):
                        bar.advance()
            finally:
                pool.shutdown(cancel_futures=True)
        if self._failures:
            raise Fault(
                f"{pluralize(len(self._to_do(listing)), 'file')} of {name} could not be fetched, "
                f"such as {self._failures[0]}. The rest is kept, and the same command goes on."
            )
        for path, facts in listing.metadata.items():
            if not (self.folder / path).exists():
                write_json(self.folder / path, facts)
        paths = [*(clip.path for clip in listing.clips), *listing.metadata]
        return [path for path in paths if (self.folder / path).stat().st_size]

    def _to_do(self, listing: Listing) -> list[Clip]:
        return [clip for clip in listing.clips if not (self.folder / clip.path).exists()]

    def _fetch(self, clip: Clip) -> None:
        for attempt in range(_TRIES if len(self._failures) < _MOST_FAILURES else 0):
            try:
                url = self._signer.signed(clip.href, renew=attempt > 0)
                # GDAL remembers a failure by its address.
                url += f"{'&' if '?' in url else '?'}attempt={attempt}" if attempt else ""
                with rasterio.Env(**_GDAL), whole_file(self.folder / clip.path) as draft:
                    _clip(url, self._area, draft)
                return
            except (RasterioError, requests.RequestException) as error:
                cause = re.sub(r"\?\S+", "", str(error.__cause__ or error))[:200]
                self._failures += [f"{clip.path} ({cause})"] * (attempt == _TRIES - 1)


def _clip(url: str, area: Area, target: Path) -> None:
    """A raster that misses the area leaves an empty file, so that it is not asked for again."""
    with rasterio.open(f"/vsicurl/{url}") as source:
        west, south, east, north = transform_bounds("EPSG:4326", source.crs, *area.bounds)
        grid = source.transform
        left, right = (min(max((x - grid.c) / grid.a, 0), source.width) for x in (west, east))
        top, bottom = (min(max((y - grid.f) / grid.e, 0), source.height) for y in (north, south))
        window = Window.from_slices((int(top), math.ceil(bottom)), (int(left), math.ceil(right)))
        if left == right or top == bottom:
            target.touch()
            return
        pixels = source.read(window=window)
        layout = {
            "driver": "COG",
            "compress": "deflate",
            "predictor": "YES",
            "resampling": "nearest",
        }
        shape = {"width": window.width, "height": window.height, "count": source.count}
        place = {"crs": source.crs, "transform": source.window_transform(window)}
        with rasterio.open(
            target, "w", dtype=pixels.dtype, nodata=source.nodata, **layout, **shape, **place
        ) as clip:
            clip.write(pixels)
            clip.scales, clip.offsets = source.scales, source.offsets
            clip.update_tags(**source.tags())


class _Signer:
    """The Planetary Computer's tokens, one for each container. Other catalogues need none."""

    def __init__(self, catalogue: str) -> None:
        root, found, _ = catalogue.partition("/api/stac/v1")
        self._service = f"{root}/api/sas/v1/token" if found else None
        self._hosts = (".blob.core.windows.net", urlsplit(catalogue).netloc)
        self._tokens: dict[str, tuple[str, datetime]] = {}
        self._lock, self._session = threading.Lock(), requests.Session()
        self._session.mount(root, HTTPAdapter(max_retries=RETRY))

    def signed(self, href: str, *, renew: bool) -> str:
        parts = urlsplit(href)
        if not (self._service and parts.netloc.endswith(self._hosts)) or parts.query:
            return href
        container = f"{parts.netloc.partition('.')[0]}/{parts.path.split('/')[1]}"
        with self._lock:
            known, soon = self._tokens.get(container), datetime.now(UTC) + timedelta(seconds=60)
            if renew or known is None or known[1] < soon:
                response = self._session.get(f"{self._service}/{container}", timeout=60)
                response.raise_for_status()
                reply = response.json()
                known = reply["token"], datetime.fromisoformat(reply["msft:expiry"])
                self._tokens[container] = known
        return f"{href}?{known[0]}"


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
