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
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import rasterio
import requests
from rasterio.errors import RasterioError
from rasterio.warp import transform_bounds
from rasterio.windows import Window
from requests.adapters import HTTPAdapter

from earthrecord.authoring.area import Area
from earthrecord.authoring.catalogue import RETRY, Clip, Listing, search
from earthrecord.authoring.description import SiteSpec
from earthrecord.errors import Fault, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.rasters.gdal import download_settings
from earthrecord.support.files import whole_file, write_json, write_whole
from earthrecord.support.formatting import format_size, pluralize
from earthrecord.support.places import nearest_existing

_DOWNLOADS_AT_ONCE = 12
_TRIES = 3
_MOST_FAILURES = 20
_PIXEL_BYTES = 2
_HEADER_BYTES = 2000


class Clipper:
    """Fetches one site's files. It keeps searches and clips, so a second build asks for nothing."""

    def __init__(self, root: Path, site: SiteSpec, area: Area, progress: Progress) -> None:
        self.folder = root / _hash(site.catalogue, area.bounds)
        self._site = site
        self._area = area
        self._progress = progress
        self._signer = _Signer(site.catalogue)
        self._failures: list[str] = []

    def list_files(self, name: str, *, refresh: bool) -> Listing:
        """List the files of all the site's collections, from saved searches unless `refresh`."""
        site = self._site
        listing = Listing([], {})
        for collection in site.collections:
            saved = self.folder / "searches" / _hash(collection, site.years, site.max_cloud)
            if refresh or not saved.exists():
                self._progress.note(f"Searching {collection} for {name}.")
                found = search(
                    site.catalogue, collection, self._area, site.years or [], site.max_cloud
                )
                write_whole(saved, json.dumps(found))
            clips, metadata = json.loads(saved.read_bytes())
            listing.clips.extend(Clip(*clip) for clip in clips)
            listing.metadata.update(metadata)
            if not clips:
                self._progress.note(f"Warning: the catalogue has no {collection} for {name}.")
        return listing

    def estimate(self, listing: Listing) -> tuple[int, int]:
        """Count the files still to fetch, and their bytes before compression."""
        missing = self._missing(listing)
        pixels = sum(1e6 * self._area.box_km2 / clip.side_m**2 for clip in missing)
        return len(missing), int(_PIXEL_BYTES * pixels) + _HEADER_BYTES * len(missing)

    def fetch(self, name: str, listing: Listing) -> list[str]:
        """Fetch what is missing, and return the paths of the listed files that lie in `folder`."""
        files, size_bytes = self.estimate(listing)
        free_bytes = shutil.disk_usage(nearest_existing(self.folder)).free
        if size_bytes / 2 > free_bytes:  # compression may save half
            raise PrerequisiteError(
                f"{name} would take up to {format_size(size_bytes)}, and {format_size(free_bytes)} "
                "are free. Choose a smaller area, or fewer years or collections."
            )
        if files:
            pool = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
            try:
                with self._progress.bar(name, files, unit="files") as bar:
                    for _ in pool.map(self._fetch_one, self._missing(listing)):
                        bar.advance()
            finally:
                pool.shutdown(cancel_futures=True)
        if self._failures:
            raise Fault(
                f"{pluralize(len(self._missing(listing)), 'file')} of {name} could not be fetched, "
                f"such as {self._failures[0]}. The others are kept. "
                "Run the same command to fetch what is missing."
            )
        for path, facts in listing.metadata.items():
            if not (self.folder / path).exists():
                write_json(self.folder / path, facts)
        paths = [*(clip.path for clip in listing.clips), *listing.metadata]
        return [path for path in paths if (self.folder / path).stat().st_size]

    def _missing(self, listing: Listing) -> list[Clip]:
        return [clip for clip in listing.clips if not (self.folder / clip.path).exists()]

    def _fetch_one(self, clip: Clip) -> None:
        """Fetch a clip, or record why that failed. After many failures, no more are tried."""
        if len(self._failures) >= _MOST_FAILURES:
            return
        for attempt in range(_TRIES):
            try:
                url = self._signer.signed(clip.href, renew=attempt > 0)
                if attempt > 0:  # GDAL remembers a failure by its address
                    separator = "&" if "?" in url else "?"
                    url += f"{separator}attempt={attempt}"
                with download_settings(), whole_file(self.folder / clip.path) as draft:
                    _write_clip(url, self._area, draft)
                return
            except (RasterioError, requests.RequestException) as error:
                # Without the address's query, which holds the token.
                cause = re.sub(r"\?\S+", "", str(error.__cause__ or error))[:200]
        self._failures.append(f"{clip.path} ({cause})")


def _write_clip(url: str, area: Area, target: Path) -> None:
    """Copy the part of a remote raster that covers the area.

    A raster that misses the area leaves an empty file, so that it is not asked for again.
    """
    with rasterio.open(f"/vsicurl/{url}") as source:
        window = _window_over(area, source)
        if window is None:
            target.touch()
            return
        pixels = source.read(window=window)
        with rasterio.open(
            target,
            "w",
            driver="COG",
            compress="deflate",
            predictor="YES",
            resampling="nearest",
            dtype=pixels.dtype,
            nodata=source.nodata,
            width=window.width,
            height=window.height,
            count=source.count,
            crs=source.crs,
            transform=source.window_transform(window),
        ) as clip:
            clip.write(pixels)
            clip.scales = source.scales
            clip.offsets = source.offsets
            clip.update_tags(**source.tags())


def _window_over(area: Area, raster: Any) -> Window | None:
    """Find the whole pixels that cover the area's box. None if it lies outside the raster."""
    west, south, east, north = transform_bounds("EPSG:4326", raster.crs, *area.bounds)
    grid = raster.transform

    def column(x: float) -> float:
        return float(min(max((x - grid.c) / grid.a, 0), raster.width))

    def row(y: float) -> float:
        return float(min(max((y - grid.f) / grid.e, 0), raster.height))

    left, right = column(west), column(east)
    top, bottom = row(north), row(south)
    if left == right or top == bottom:
        return None
    return Window.from_slices((int(top), math.ceil(bottom)), (int(left), math.ceil(right)))


class _Token(NamedTuple):
    query: str
    expires: datetime


class _Signer:
    """Adds the Planetary Computer's tokens to addresses. Other catalogues need none.

    The `planetary-computer` package (1.0.0) does not fit. It asks for a token with no timeout,
    has no call to replace one that was refused before its expiry, takes one token service for the
    whole process, and signs only Azure's host names, so no local server can stand in for storage.
    """

    def __init__(self, catalogue: str) -> None:
        root, api_path, _ = catalogue.partition("/api/stac/v1")
        self._service = f"{root}/api/sas/v1/token" if api_path else None
        self._hosts = (".blob.core.windows.net", urlsplit(catalogue).netloc)
        self._tokens: dict[str, _Token] = {}
        self._lock = threading.Lock()
        self._session = requests.Session()
        self._session.mount(root, HTTPAdapter(max_retries=RETRY))

    def signed(self, href: str, *, renew: bool) -> str:
        """Add its container's token to an address that needs one, a new token if `renew`."""
        parts = urlsplit(href)
        if not self._service or not parts.netloc.endswith(self._hosts) or parts.query:
            return href
        account = parts.netloc.partition(".")[0]
        container = f"{account}/{parts.path.split('/')[1]}"
        with self._lock:
            token = self._tokens.get(container)
            soon = datetime.now(UTC) + timedelta(seconds=60)
            if renew or token is None or token.expires < soon:
                token = self._request_token(container)
                self._tokens[container] = token
        return f"{href}?{token.query}"

    def _request_token(self, container: str) -> _Token:
        response = self._session.get(f"{self._service}/{container}", timeout=60)
        response.raise_for_status()
        reply = response.json()
        return _Token(reply["token"], datetime.fromisoformat(reply["msft:expiry"]))


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
