"""Which of a site's layers a draft reads, and which sites it refuses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from earthrecord.authoring.sources import Source
from earthrecord.drafting.indices import INDICES, VEGETATION_INDICES, bands_for
from earthrecord.drafting.points import pixel_side_m
from earthrecord.errors import InputError
from earthrecord.rasters.grids import grid_of
from earthrecord.rasters.layers import Layer, Scene
from earthrecord.rasters.products import product_named
from earthrecord.rasters.proposals import explain_unplaced
from earthrecord.rasters.reading import QualityIndex, read_images
from earthrecord.support.formatting import format_list

_LAYERS_COMPARED = 8
_LEAST_LAYERS_ALIKE = 3


@dataclass(frozen=True, eq=False)
class SatelliteLayers:
    """The layers of one satellite in one product."""

    name: str
    collection: str
    folder: Path
    bands: dict[str, str]
    """The product's name for each band, by its colour or index."""
    scenes: dict[Scene, dict[str, list[Layer]]]
    """In order of time, each with the tiles of each colour or index."""
    qualities: QualityIndex
    pixel_m: float

    @property
    def is_yearly(self) -> bool:
        """Whether its images are dated by the year alone."""
        return all((scene.day.month, scene.day.day) == (1, 1) for scene in self.scenes)

    def measurements(self) -> list[Layer]:
        by_role = self.scenes.values()
        return [layer for bands in by_role for tiles in bands.values() for layer in tiles]

    def layers(self) -> list[Layer]:
        """List its measurements and their quality bands."""
        measurements = self.measurements()
        qualities = (each.layer for each in map(self.qualities.of, measurements) if each)
        return [*measurements, *dict.fromkeys(qualities)]


def choose_layers(sources: Sequence[Source]) -> list[SatelliteLayers]:
    """Choose one product for each satellite: two of one satellite would share its errors."""
    offers = defaultdict(list)
    for source in sources:
        groups = defaultdict(list)
        for layer in source.survey.layers:
            groups[layer.satellite, layer.collection].append(layer)
        for (satellite, _), layers in groups.items():
            if offer := _usable_layers(source.folder, layers):
                offers[satellite].append(offer)
    if not offers:
        raise InputError(_why_nothing_is_usable(sources))
    if len(offers.get("", ())) > 1:
        raise InputError(
            f"The files of {format_list([each.collection for each in offers['']])} do not say "
            "which satellites they are from, so it is not known whether they confirm each other. "
            "Give each its `satellite` in a rule, or `exclude` one."
        )
    chosen = [
        min(own, key=lambda offer: (round(offer.pixel_m), -len(offer.scenes)))
        for name, own in sorted(offers.items())
        if not _is_a_family(name, offers)
    ]
    # A yearly image cannot be compared with the scenes of a season. The longer record stays.
    kinds = [[each for each in chosen if each.is_yearly == kind] for kind in (False, True)]
    chosen = max(kinds, key=lambda own: len({s.day.year for each in own for s in each.scenes}))
    for each in chosen:
        _refuse_stretched(each)
    return chosen


def _is_a_family(name: str, names: Iterable[str]) -> bool:
    """Say whether a name, such as Landsat, may stand for another that is there, as Landsat 8."""
    return bool(name) and any(other != name == other.rstrip(" 0123456789") for other in names)


def _usable_layers(folder: Path, layers: list[Layer]) -> SatelliteLayers | None:
    """Pick out the layers that give some index. None if there are none."""
    first = layers[0]
    measured = {
        layer.band
        for layer in layers
        if layer.coding and layer.coding.quantity in ("index", "reflectance")
    }
    # Not a stored NDWI, which is the name of two different indices.
    stored = {index: index for index in (*VEGETATION_INDICES, "MNDWI")}
    offered = {**product_named(first.collection).colours, **stored}
    available = [role for role, band in offered.items() if band in measured]
    needed = {role for index in (*stored, "NDWI", "AWEI") for role in bands_for(index, available)}
    bands = {role: offered[role] for role in INDICES if role in needed}
    if not bands:
        return None

    qualities = QualityIndex(layers)
    role_of = {band: role for role, band in bands.items()}
    wanted = [layer for layer in layers if layer.band in role_of and layer.coding]
    # A scene without the quality band that the others have would pass its clouds off as ground.
    wanted = [layer for layer in wanted if qualities.of(layer)] or wanted
    scenes: dict[Scene, dict[str, list[Layer]]] = {}
    for layer in sorted(wanted, key=lambda layer: (layer.day, layer.resolution_m)):
        tiles = scenes.setdefault(layer.scene, {}).setdefault(role_of[layer.band], [])
        if all(other.tile != layer.tile for other in tiles):  # the finest comes first
            tiles.append(layer)
    grid = grid_of(folder, min(wanted, key=lambda layer: layer.resolution_m))
    if not grid.crs:
        raise InputError(f"{wanted[0].path} does not say where it lies.")
    bands = {role: band for role, band in bands.items() if any(role in s for s in scenes.values())}
    return SatelliteLayers(
        first.satellite, first.collection, folder, bands, scenes, qualities, pixel_side_m(grid)
    )


def _why_nothing_is_usable(sources: Sequence[Source]) -> str:
    layers = [layer for source in sources for layer in source.survey.layers]
    unplaced = [each for source in sources for each in source.survey.unplaced]
    text = (
        "Drafting needs dated rasters of surface reflectance or of a vegetation index, in known "
        "units, and there are none."
    )
    if layers:
        bands = dict.fromkeys(f"{layer.band} of {layer.collection}" for layer in layers)
        text += (
            f" It has {format_list(list(bands), 8)}. If these are such bands, name their `product` "
            "in a rule."
        )
    return f"{text} {explain_unplaced(unplaced)}".strip()


def _refuse_stretched(chosen: SatelliteLayers) -> None:
    """Raise InputError if a band has the same least and greatest value on most dates."""
    for band in chosen.bands.values():
        layers = [layer for layer in chosen.measurements() if layer.band == band]
        coding = layers[0].coding
        assert coding
        if coding.gain != 1 and not coding.is_guess and layers[0].stated.scale is None:
            continue  # a large scene in its provider's own coding can reach both ends of that
        ends = []
        for image in read_images(chosen.folder, layers[:: 1 + len(layers) // _LAYERS_COMPARED]):
            values = image.stored[coding.is_valid(image.stored)]
            if values.size:
                ends.append((float(values.min()), float(values.max())))
        for (low, high), count in Counter(ends).most_common(1):
            if low < high and count >= max(_LEAST_LAYERS_ALIKE, 0.7 * len(ends)):
                raise InputError(
                    f"{band} runs from exactly {low:g} to {high:g} on {count} of the {len(ends)} "
                    f"dates that were looked at, as in {layers[0].path}. Each image seems to have "
                    "been stretched by itself, so that no two can be compared. Use the values "
                    "from before the stretch."
                )
