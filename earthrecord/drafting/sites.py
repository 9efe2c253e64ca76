"""What a draft starts from: a folder of rasters, an outline, or a YAML file of sites."""

import os
import re
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.outlines.files import read_outline
from earthrecord.authoring.spec.questions import Name
from earthrecord.authoring.spec.sections import Section
from earthrecord.authoring.spec.sites import SiteList, SiteSpec
from earthrecord.errors import InputError
from earthrecord.rasters.files import rasters_among
from earthrecord.rasters.products import LANDSAT
from earthrecord.support.text import describe_problem
from earthrecord.support.yaml_file import read_yaml, to_plain_values

_MODIS = "modis-13Q1-061"
_FIRST_YEARS = {LANDSAT: 1984, _MODIS: 2000}
_MOST_KM2_FOR_LANDSAT = 1000
_MOST_CLOUD = 60
_LONGEST_NAME = 70
"""Leaves room for what a question's id adds to it."""


class _SitesFile(Section, frozen=True):
    sites: dict[Name, SiteSpec]
    seed: int = 0


class Sites(NamedTuple):
    """The sites to draft."""

    site_list: SiteList
    written: dict[str, SiteSpec]
    """As they were given, before any is split."""
    seed: int

    def entries(self, folder: Path) -> dict[str, dict[str, Any]]:
        """Write the sites' entries for a benchmark.yaml in `folder`."""
        entries = {}
        for name, site in self.written.items():
            entry = site.model_dump(by_alias=True, exclude_defaults=True)
            for key in {"folder", "area"} & entry.keys():
                if not os.path.isabs(os.path.expanduser(entry[key])):
                    entry[key] = _path_from(folder, self.site_list.resolve(entry[key]))
            entries[name] = entry
        return entries


def read_sites(source: Path) -> Sites:
    """Find out which sites a source stands for. Raise InputError if it is none of the three."""
    if not source.exists():
        raise InputError(
            f"{source} does not exist. Name a folder of rasters, an outline or a file of sites."
        )
    if source.is_dir():
        if source.name in ("", ".."):
            source = source.resolve()
        return _one_site(source, source.name, SiteSpec(folder=_beside_itself(source)))
    if source.suffix.lower() in (".yaml", ".yml"):
        return _read_sites_file(source)
    if rasters_among([source.name]):
        raise InputError(f"{source} is a raster. Name a folder that holds it and its record alone.")
    return _one_site(source, source.stem, _from_the_catalogue(source))


def _beside_itself(path: Path) -> str:
    """Write a path as a file in the same folder would give it."""
    return str(path) if path.is_absolute() else f"./{path.name}"


def _one_site(source: Path, title: str, site: SiteSpec) -> Sites:
    name = re.sub(r"[^\w.-]+", "-", title).strip(".-")[:_LONGEST_NAME] or "site"
    return Sites(SiteList(source, None, {name: site}), {name: site}, 0)


def _from_the_catalogue(outline: Path) -> SiteSpec:
    """Choose what to fetch for an outline: as in the published sites, no Landsat for a region."""
    is_region = Area.of(read_outline(outline)).box_km2 > _MOST_KM2_FOR_LANDSAT
    collections = [_MODIS] if is_region else [LANDSAT, _MODIS]
    return SiteSpec(
        area=_beside_itself(outline),
        collections=collections,
        years=[_FIRST_YEARS[collections[0]], date.today().year - 1],
        max_cloud=None if is_region else _MOST_CLOUD,
    )


def _read_sites_file(path: Path) -> Sites:
    document = read_yaml(path)
    values = to_plain_values(document)
    place = SiteList(path, document, {}).place
    if isinstance(values, dict) and values.pop("questions", None):
        raise InputError(
            f"{place(['questions'])}: this file has questions already. Copy its `sites` to a file "
            "of their own, and draft from that."
        )
    try:
        file = _SitesFile.model_validate(values)
    except ValidationError as error:
        problems = (describe_problem(each, place(each["loc"])) for each in error.errors())
        raise InputError("\n".join(problems)) from None
    site_list = SiteList(path, document, file.sites)
    if not site_list.sites:
        raise InputError(f"{place(['sites'])}: there is no site.")
    if len({name.casefold() for name in site_list.sites}) < len(site_list.sites):
        raise InputError(f"{place(['sites'])}: two sites differ only in letter case.")
    for name in site_list.sites:
        if len(name) > _LONGEST_NAME:
            raise InputError(
                f"{place(['sites', name])}: this name is too long to begin its questions' ids. "
                f"Give it at most {_LONGEST_NAME} characters."
            )
    return Sites(site_list, file.sites, file.seed)


def _path_from(folder: Path, target: Path) -> str:
    # Both resolved, since `..` leads out of where a link points to.
    path = os.path.relpath(target.parent.resolve() / target.name, folder.resolve())
    return f"./{path}" if path.startswith("~") else path
