"""Checking the reading of a folder against a sample of its pixels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np

from earthrecord.rasters.files import open_record_file
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.offsets import check_offsets
from earthrecord.rasters.products import INDICES, PRODUCTS, QUANTITIES, Quantity, product_named
from earthrecord.rasters.proposals import explain_unplaced
from earthrecord.rasters.reading import QualityIndex
from earthrecord.rasters.samples import BandSample, sample_bands
from earthrecord.rasters.survey import Survey
from earthrecord.support.formatting import format_list, pluralize

# The numbers that often stand for no data, each with the most pixels that chance explains.
_USUAL_FILLS: dict[float, float] = {
    0: 0.02,
    **dict.fromkeys((-999, -3000, -9999, -32767, -32768, 32767, 65535), 0.002),
    float(np.finfo("float32").min): 0,
    float(np.float32(-3.4e38)): 0,
}
_LEAST_USUAL_INDEX = 0.1001
"""Above what an index reads as, if it was stored times 1,000 or less and is taken for 10,000."""
_LEAST_DIVISOR = 100
_LONG_GAP_DAYS = 400
_USUAL_GAPS_IN_A_LONG_ONE = 3


@dataclass
class ReadingCheck:
    """What the pixels say of how a folder is read."""

    samples: list[BandSample]
    errors: list[str] = field(default_factory=list)
    """Each is a reading that is wrong, with the key that settles it."""
    guesses: list[str] = field(default_factory=list)
    """Each is a reading that may be wrong."""
    remarks: list[str] = field(default_factory=list)
    """Each is about the record itself, such as a gap in it."""


def check_reading(folder: Path, survey: Survey) -> ReadingCheck:
    """Read a sample of each band, and find what contradicts the rules that placed it."""
    qualities = QualityIndex(survey.layers)
    check = ReadingCheck(sample_bands(folder, survey.layers, qualities))
    if survey.half_placed:
        check.errors.append(
            "Some bands of a file cannot be placed, so the rest may not be what they seem. Name "
            "them with `bands`, or leave them unread with `ignore`. "
            + explain_unplaced(survey.half_placed)
        )
    check.errors += find_doubles(survey.layers)
    check.errors += _unused_quality_band(survey.layers, qualities)
    check.errors += _unused_own_mask(folder, check.samples)

    # Bands that fail in the same way share a message, which names the first one's figures.
    failing: dict[tuple[str, str, bool], list[tuple[BandSample, str]]] = defaultdict(list)
    offsets = check_offsets(check.samples)
    check.errors += offsets.errors
    check.guesses += offsets.guesses
    for sample in check.samples:
        if offsets.errors and sample in offsets.samples:
            continue
        for remedy, is_error, text in _faults(sample):
            failing[sample.layers[0].collection, remedy, is_error].append((sample, text))
    for (collection, remedy, is_error), faults in failing.items():
        bands = ", ".join(dict.fromkeys(sample.layers[0].band for sample, _ in faults))
        selection = f"for_product: {collection}, for_bands: [{bands}]"
        message = f"{faults[0][1]} {remedy.replace('BANDS', selection)}"
        if is_error:
            check.errors.append(message)
        else:
            check.guesses.append(message)

    by_collection = defaultdict(list)
    for layer in survey.layers:
        by_collection[layer.collection].append(layer)
    for collection, layers in by_collection.items():
        check.guesses += _guessed_product(collection, layers)
        check.guesses += _missing_quality_bands(collection, layers, qualities)
        check.remarks += _long_gaps(collection, layers)
    return check


def find_doubles(layers: list[Layer]) -> Iterator[str]:
    """Report two layers that claim to be the same band of the same scene."""
    seen: dict[object, Layer] = {}
    doubles = []
    for layer in layers:
        other = seen.setdefault((layer.scene, layer.tile, layer.band, layer.resolution_m), layer)
        if other is not layer:
            doubles.append((other, layer))
    if doubles:
        first, second = doubles[0]
        more = f" There are {len(doubles) - 1:,} more such pairs." if len(doubles) > 1 else ""
        yield (
            f"{_place(first)} and {_place(second)} are both read as {first.band} of "
            f"{first.collection} on {first.day}.{more} If one is a copy, `exclude` it. Otherwise "
            "tell them apart with a rule whose `match` has {date}, {band} or {tile}, or leave one "
            "unread with `ignore: true`."
        )


def _unused_quality_band(layers: list[Layer], qualities: QualityIndex) -> Iterator[str]:
    """Report an index of no known product that has some product's quality band beside it."""
    unmasked = {
        layer.day: layer
        for layer in layers
        if layer.collection.endswith(INDICES) and layer.coding and not qualities.of(layer)
    }
    if not unmasked:
        return
    masked_scenes = {layer.scene for layer in layers if qualities.of(layer)}
    for layer in layers:
        index = unmasked.get(layer.day)
        if index is None or (layer.scene in masked_scenes and layer.path != index.path):
            continue
        for name, product in PRODUCTS.items():
            if product.band_in(layer.band, "") in [mask.band for mask in product.masks]:
                yield (
                    f"{_place(layer)} looks like the quality band of "
                    f"{_place(index)}, but nothing says that they are of one "
                    "product, so no cloud would be masked. Name it with a rule, such as "
                    f"{{product: {name}}}, or leave the quality band unread with `ignore`."
                )
                return


def _unused_own_mask(folder: Path, samples: list[BandSample]) -> Iterator[str]:
    """Report a file whose own mask hides numbers that would be read as values."""
    for sample in samples:
        layer, coding = sample.layers[0], sample.layers[0].coding
        if coding is None or layer.variable or layer.stated.nodata == "none":
            continue
        with open_record_file(folder / layer.path, located=False) as raster:
            hidden = raster.hidden_numbers(layer.index)
        numbers = np.unique(hidden[coding.is_valid(hidden)])
        if numbers.size == 1:
            remedy = f"Add the rule {{nodata: {numbers[0].item()!r}}}."
        elif numbers.size:
            remedy = (
                "Save it with a nodata value in those pixels, or write `nodata: none` in a rule."
            )
        else:
            continue
        yield f"{layer.path} has a mask of its own, whose hidden pixels would be read. {remedy}"
        return


def _place(layer: Layer) -> str:
    file = f"{layer.path} ({layer.variable.lstrip('/')})" if layer.variable else layer.path
    return f"band {layer.index} of {file}" if layer.bands_in_file > 1 else file


def _faults(sample: BandSample) -> Iterator[tuple[str, bool, str]]:
    """Find what is wrong with a band: the remedy, whether it is certain, and what was seen."""
    layer, coding = sample.layers[0], sample.layers[0].coding
    if coding is None:
        return
    quantity = QUANTITIES.get(coding.quantity, Quantity())
    subject = f"{layer.band} of {layer.collection}"
    if not layer.stated.valid and (fault := _impossible_values(sample, quantity)):
        is_certain, text = fault
        yield _scale_remedy(sample, quantity), is_certain, f"{subject} {text}"
        return

    if layer.stated.scale is None and coding.gain >= _LEAST_DIVISOR:
        factor = _decimal(1 / coding.gain)
        yield (
            f"Say what the factor is with a rule, such as {{BANDS, scale: {factor}}}.",
            True,
            f"{_place(layer)} gives {coding.gain:g} as its scale. In NASA's files that is a number "
            "to divide by, and elsewhere one to multiply by.",
        )
        return

    for fill, most_by_chance in _USUAL_FILLS.items():
        reads_as_a_value = coding.is_valid(np.array([fill], float))[0]
        is_settled = layer.stated.nodata == "none" or (fill == 0 and quantity.has_zeros)
        if reads_as_a_value and not is_settled and sample.share_of(fill) > most_by_chance:
            # Of an unknown quantity, such as rain, many zeros can be right.
            can_be_right = fill == 0 and coding.quantity not in QUANTITIES
            yield (
                f"If it does, add the rule {{BANDS, nodata: {fill!r}}}. If it is a value, write "
                "`nodata: none` there.",
                coding.nodata is None and not can_be_right,
                f"{subject} is exactly {fill:g} in {sample.share_of(fill):.1%} of its pixels, and "
                f"nothing says that {fill:g} stands for no data.",
            )
            return
    if not sample.valid_share:
        yield (
            "Check its `scale`, `nodata` and `mask`, in a rule such as {BANDS, scale: 1}.",
            False,
            f"{subject} has no usable pixel in the scenes that were sampled.",
        )


def _impossible_values(sample: BandSample, quantity: Quantity) -> tuple[bool, str] | None:
    """Say whether the values are certainly or only perhaps misread, and how. None if neither."""
    coding = sample.layers[0].coding
    assert coding
    scenes = [scene for scene in sample.scenes if scene.clear.size]
    if not scenes:
        return None
    least, most = quantity.possible
    shares = []
    for scene in scenes:
        values = scene.clear * coding.gain + coding.offset
        outside = values[(values < least) | (values > most)]
        # One number that repeats is a fill which the file does not declare.
        repeats = np.unique(outside, return_counts=True)[1].max(initial=0)
        shares.append((outside.size - repeats) / max(1, values.size - repeats))
    worst = scenes[int(np.argmax(shares))]
    if np.mean(shares) > quantity.outliers or max(shares) > 0.5:
        low, high = np.percentile(worst.clear, (2, 98))
        return bool(np.mean(shares) > quantity.outliers), (
            f"has values that {_a(coding.quantity)} cannot have. In {_place(worst.layer)} they "
            f"are stored as {low:g} to {high:g}, which reads as "
            f"{low * coding.gain + coding.offset:.4g} to {high * coding.gain + coding.offset:.4g}."
        )

    valid = np.concatenate([scene.measured[coding.is_valid(scene.measured)] for scene in scenes])
    largest = np.abs(valid * coding.gain + coding.offset).max(initial=0)
    if 0 < largest < (_LEAST_USUAL_INDEX if coding.is_guess else quantity.reaches):
        return True, (
            f"is too small for {_a(coding.quantity)}. Its stored numbers end at {valid.max():g}, "
            f"which a scale of {coding.gain:g} turns into {largest:.4g}."
        )
    return None


def _a(quantity: str) -> str:
    names = {"index": "an index", "K": "a temperature in K", "m": "a height in m"}
    return names.get(quantity, quantity)


def _scale_remedy(sample: BandSample, quantity: Quantity) -> str:
    """Propose the first usual conversion under which the values are possible."""
    layer = sample.layers[0]
    usual = product_named(layer.collection).codings.get(layer.band)
    if layer.coding and layer.coding.quantity != "reflectance":
        gains, least_high = [1e-4, 1e-3, 1e-2, 1], 0.1
    else:  # a band may be as dark as blue over forest
        gains, least_high = [1e-4, 1], 0.003
    conversions = [(usual.gain, usual.offset)] if usual else []
    conversions += [(gain, 0) for gain in gains]
    stored_range = np.percentile(sample.clear, (10, 90))
    rule = "scale: SCALE, offset: OFFSET"
    for gain, offset in conversions:
        low, high = stored_range * gain + offset
        if quantity.possible[0] <= low and least_high <= high <= quantity.possible[1]:
            rule = f"scale: {_decimal(gain)}, offset: {offset:g}"
            break
    return (
        f"Find out how the files were made, and say so in a rule, such as {{BANDS, {rule}}}. "
        "If the values are right as they are read, give their stored range as `valid: [LOW, HIGH]`."
    )


def _decimal(number: float) -> str:
    """Write a number without an exponent, which some readers of YAML would take for text."""
    return np.format_float_positional(number, precision=10, trim="-")


def _guessed_product(collection: str, layers: list[Layer]) -> Iterator[str]:
    if all(layer.is_guess for layer in layers):
        yield (
            f"{layers[0].path} is taken for {collection} by the name of its band alone, and other "
            f"satellites number their bands alike. Confirm it with the rule "
            f"{{product: {collection}}}, or name another product there."
        )


def _missing_quality_bands(
    collection: str, layers: list[Layer], qualities: QualityIndex
) -> Iterator[str]:
    """Report scenes that go unmasked, though others of their band have a quality band."""
    has_quality = {layer: bool(qualities.of(layer)) for layer in layers if layer.coding}
    masked_bands = {layer.band for layer, has in has_quality.items() if has}
    lacking = [
        layer for layer, has in has_quality.items() if layer.band in masked_bands and not has
    ]
    if lacking:
        scenes = pluralize(len({layer.scene for layer in lacking}), "scene")
        yield (
            f"{scenes} of {collection}, such as {_place(lacking[0])}, lack the quality band that "
            "the others have, so their clouds are read as ground. Add it, or `exclude` them."
        )
    for layer in layers:
        if layer.stated.masks and layer.coding and not has_quality[layer] and not masked_bands:
            band = layer.stated.masks[0].band
            yield f"A rule's `mask` names the band {band}, which no scene has."
            return


def _long_gaps(collection: str, layers: list[Layer]) -> Iterator[str]:
    days = sorted({layer.day for layer in layers})
    if len(days) < 3 or product_named(collection).is_static:
        return
    usual_days = median((later - earlier).days for earlier, later in pairwise(days))
    longest_days = max(_LONG_GAP_DAYS, _USUAL_GAPS_IN_A_LONG_ONE * usual_days)
    gaps = [f"{a} to {b}" for a, b in pairwise(days) if (b - a).days > longest_days]
    if gaps:
        yield f"{collection} has no scene from {format_list(gaps, 4)}."
