"""Checking Sentinel-2's offset of 1000 against the darkest pixels.

Almost every scene has water, shade or plants that reflect less than 0.1 in some band. So stored
numbers well under 1000 prove that there is no offset. Nothing proves that there is one, since a
desert has no dark pixel either.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from earthrecord.rasters.samples import BandSample

_TOO_DARK_FOR_AN_OFFSET = 800
"""With the offset this is a reflectance of -0.02, which real scenes reach only in a few pixels."""
_DARK_SHARE = 0.1
_JUMP = (700, 1300)
"""How far an offset of 1000 moves the darkest pixels, give or take the ground's own change."""


@dataclass
class OffsetCheck:
    """What the pixels say of the offsets that the providers' rules gave."""

    samples: list[BandSample]
    """Those that have such an offset."""
    errors: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)


def check_offsets(samples: Sequence[BandSample]) -> OffsetCheck:
    """Find the offsets that the pixels contradict, and the guessed ones that they cannot settle."""
    check = OffsetCheck([sample for sample in samples if _has_a_providers_offset(sample)])
    for collection in sorted({sample.layers[0].collection for sample in check.samples}):
        own = [sample for sample in check.samples if sample.layers[0].collection == collection]
        shifted = [sample for sample in own if _offset(sample)]
        plain = [sample for sample in own if not _offset(sample)]
        bands = ", ".join(dict.fromkeys(sample.layers[0].band for sample in own))
        remedy = (
            f"Say which holds with the rule {{for_product: {collection}, for_bands: [{bands}], "
            "offset: 0} for numbers without the 1000, or `offset: -0.1` for numbers with it. "
            "`from` and `to` limit a rule to some days."
        )
        if error := _contradiction(shifted, plain):
            check.errors.append(f"{error} {remedy}")
        elif guess := _unsettled_guess(shifted, plain):
            check.guesses.append(f"{guess} {remedy}")
    return check


def _has_a_providers_offset(sample: BandSample) -> bool:
    layer, coding = sample.layers[0], sample.layers[0].coding
    is_reflectance = coding is not None and (coding.quantity, coding.gain) == ("reflectance", 1e-4)
    return is_reflectance and layer.stated.offset_rule is not None


def _offset(sample: BandSample) -> float:
    coding = sample.layers[0].coding
    return coding.offset if coding else 0


def _is_guess(sample: BandSample) -> bool:
    layer = sample.layers[0]
    rule = layer.stated.offset_rule
    return bool(rule and rule.is_guess and not layer.storage.offset)


def _contradiction(shifted: list[BandSample], plain: list[BandSample]) -> str | None:
    for sample in shifted:
        dark = _dark_scenes(sample)
        if dark and len(dark) >= sum(1 for scene in sample.scenes if scene.clear.size) / 2:
            return (
                f"{dark[0]} is taken to have 1000 added to its numbers, but many of them are "
                f"under {_TOO_DARK_FOR_AN_OFFSET}. Its provider has probably taken the 1000 off."
            )
    guessed = [sample for sample in (*shifted, *plain) if _is_guess(sample)]
    rise = _rise_of_the_darkest(shifted, plain)
    if guessed and rise is not None and abs(rise) < 1000 - _JUMP[0] and not _are_dark(plain):
        return (
            f"{shifted[0].layers[0].path} is taken to have 1000 added to its numbers, and "
            f"{plain[0].layers[0].path} is not. Yet their darkest pixels are stored alike, so one "
            "of them would be misread by 0.1."
        )
    return None


def _unsettled_guess(shifted: list[BandSample], plain: list[BandSample]) -> str | None:
    if dark := [path for sample in shifted for path in _dark_scenes(sample)]:
        return (
            f"{dark[0]} is taken to have 1000 added to its numbers, but unlike most such scenes "
            f"it has many under {_TOO_DARK_FOR_AN_OFFSET}."
        )
    guessed_plain = list(filter(_is_guess, plain))
    if guessed_plain and not _are_dark(guessed_plain):
        return (
            f"The processing baseline of {guessed_plain[0].layers[0].path} is a guess. It is taken "
            "to have no offset, but it has no pixel that is dark enough to prove that."
        )
    guessed_shifted = list(filter(_is_guess, shifted))
    rise = _rise_of_the_darkest(guessed_shifted, plain)
    if guessed_shifted and not (rise is not None and _JUMP[0] < rise < _JUMP[1]):
        return (
            f"The processing baseline of {guessed_shifted[0].layers[0].path} is a guess. It is "
            "taken to have 1000 added to its numbers, and its pixels cannot prove that."
        )
    return None


def _dark_scenes(sample: BandSample) -> list[str]:
    return [
        scene.layer.path
        for scene in sample.scenes
        if scene.clear.size and np.mean(scene.clear < _TOO_DARK_FOR_AN_OFFSET) > _DARK_SHARE
    ]


def _are_dark(samples: list[BandSample]) -> bool:
    """Say whether most scenes of some band have numbers that the offset rules out."""
    levels = (_darkest(sample) for sample in samples)
    return any(level is not None and level < _TOO_DARK_FOR_AN_OFFSET for level in levels)


def _darkest(sample: BandSample) -> float | None:
    """Measure how dark the dark pixels of a typical scene are, in stored numbers."""
    levels = [float(np.percentile(scene.clear, 2)) for scene in sample.scenes if scene.clear.size]
    return median(levels) if levels else None


def _rise_of_the_darkest(shifted: list[BandSample], plain: list[BandSample]) -> float | None:
    """Measure how much higher a band's darkest numbers are with the offset than without."""
    without = {sample.layers[0].band: _darkest(sample) for sample in plain}
    rises = []
    for sample in shifted:
        high, low = _darkest(sample), without.get(sample.layers[0].band)
        if high is not None and low is not None:
            rises.append(high - low)
    return median(rises) if rises else None
