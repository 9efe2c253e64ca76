"""Proving a question's pair versions: an alteration that misleads, and a placebo that does not."""

import random
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from earthrecord.authoring.pair_views import placebo_seed
from earthrecord.authoring.pairs.alterations import SCALED_BANDS, Alteration
from earthrecord.authoring.pairs.edits import Edits, plan_changed_files
from earthrecord.authoring.pairs.placebo import CLEAR_SHARE, PLACEBO_SHARE, ClearScenes
from earthrecord.authoring.sources import Source as Folder
from earthrecord.authoring.spec.sections import AlterationSpec
from earthrecord.drafting.arrays import shares_seen
from earthrecord.drafting.consensus import Rejected, Trials, settle, verdict
from earthrecord.drafting.examining import Finding, is_wholly_right
from earthrecord.drafting.faults import LEAST_YEARS_EACH_SIDE
from earthrecord.drafting.indices import bands_for
from earthrecord.drafting.months import Months
from earthrecord.drafting.panel import Panel
from earthrecord.drafting.reading import Reading, Source
from earthrecord.drafting.record import Record
from earthrecord.drafting.satellites import Preparation, Quantity, Satellite
from earthrecord.errors import InputError
from earthrecord.rasters.layers import sort_layers
from earthrecord.scoring import is_right

_SIZES = (0.05, 0.1, 0.15, 0.2)
_TRIES = 3
_TRIAL_PLACEBOS = 5
_USUAL_CHOICE = ("Terra", "Aqua", "Landsat 8", "Landsat 9", "Landsat 5", "Landsat 7")
"""The order in which an analyst who takes one satellite a year prefers them."""


class ProvedAlteration(NamedTuple):
    spec: AlterationSpec
    proof: str


def trial_placebos(record: Record, seed: str) -> list[Record]:
    """Make some records that each lack a twentieth of every satellite's clear scenes."""
    clear = []
    for satellite in record.satellites:
        shares = shares_seen(next(iter(satellite.bands.values())).values)
        rows = np.flatnonzero(shares >= CLEAR_SHARE * shares.max())
        clear += [(satellite.days[row], satellite.name) for row in rows]
    chance = random.Random(f"{seed} placebos").random
    count = max(1, round(PLACEBO_SHARE * len(clear)))
    shuffled = (sorted(clear, key=lambda _: chance()) for _ in range(_TRIAL_PLACEBOS))
    return [record.without(scenes[:count]) for scenes in shuffled]


class PairProver:
    """Proves the pairs of one site's questions, on the very versions that `build` will make."""

    def __init__(self, folders: Sequence[Folder], seed: int) -> None:
        self.warnings: list[str] = []
        self._folders = folders
        self._seed = seed
        self._is_buildable: dict[tuple[str, bool], bool] = {}

    def alteration(self, finding: Finding) -> ProvedAlteration | None:
        """Find the smallest alteration that misleads only an analyst who checks nothing."""
        panel, reference = finding.panel, finding.spec.reference_line()
        if not (panel.template.can_be_altered and panel.case.index == "NDVI"):
            return None
        if len(panel.years_seen) < 2 or panel.trusted_until:
            return None
        unchecked = _unchecked_answers(panel)
        if not (unchecked and all(is_right(reference, answer) for answer in unchecked)):
            return None
        chance = random.Random(f"{self._seed} {finding.spec.id}").random
        onsets = sorted(_onsets(panel), key=lambda _: chance())
        for satellite, year in onsets[:_TRIES]:
            sign, is_step = (1 if chance() < 0.5 else -1), chance() < 0.7
            proved = None
            for size in reversed(_SIZES):  # most tries fail at any size, and the largest tells
                spec = _alteration_spec(satellite, year, round(1 + sign * size, 2), is_step=is_step)
                proof = _prove(finding, satellite, spec.alteration())
                if proof:
                    proved = ProvedAlteration(spec, proof)
                elif not proved:
                    break
            if proved and self._can_build(satellite, sign):
                return proved
        return None

    def placebo(self, finding: Finding) -> str | None:
        """Run the whole panel on the question's own placebo. Say how it passed, if it did."""
        if self._clear_scenes is None:
            return None
        panel = finding.panel
        dropped = self._clear_scenes.dropped_by(placebo_seed(self._seed, finding.spec.id))
        record = panel.record.without([(scene.day, scene.satellite) for scene in dropped])
        if not _still_passes(finding, Panel(record, panel.template, panel.case)):
            return None
        return (
            f"Without the {len(dropped):,} scenes that its placebo drops, the methods still agree "
            "on the reference."
        )

    @cached_property
    def _clear_scenes(self) -> ClearScenes | None:
        if len(self._folders) > 1:  # a placebo chooses among the scenes of both
            return None
        (folder,) = self._folders
        layers = sort_layers(folder.survey.layers) + folder.survey.unread
        try:
            clear = ClearScenes(folder.folder, layers)
            edits = Edits()
            edits.drop(clear.scenes, layers, folder.paths)
            plan_changed_files(folder.folder, set(folder.paths), edits)
        except InputError as error:
            self.warnings.append(f"No placebo is drafted, since it could not be built. {error}")
            return None
        return clear

    def _can_build(self, satellite: Satellite, sign: int) -> bool:
        """Say whether `build` could write the largest alteration of a satellite in a direction."""
        key = satellite.name, sign > 0
        if key not in self._is_buildable:
            scale = 1 + sign * _SIZES[-1]
            spec = _alteration_spec(satellite, satellite.days[0].year, scale, is_step=True)
            try:
                for folder in self._folders:
                    layers = sort_layers(folder.survey.layers) + folder.survey.unread
                    if any(layer.satellite == satellite.name for layer in layers):
                        edits = spec.alteration().edits(folder.folder, layers, folder.paths)
                        plan_changed_files(folder.folder, set(folder.paths), edits)
                self._is_buildable[key] = True
            except InputError as error:
                self._is_buildable[key] = False
                warning = f"{satellite.name} is not altered, since that could not be built. {error}"
                if warning not in self.warnings:
                    self.warnings.append(warning)
        return self._is_buildable[key]


def _in_usual_order(satellites: Sequence[Satellite]) -> list[Satellite]:
    def rank(satellite: Satellite) -> int:
        return (*_USUAL_CHOICE, satellite.name).index(satellite.name)

    return sorted(satellites, key=rank)


def alterable_years(record: Record, months: Months) -> range:
    """Find the years in which the satellite that an analyst would take has another beside it."""
    satellites = _in_usual_order([each for each in record.satellites if each.has("NDVI")])
    is_seen = [~np.isnan(each.means(Quantity("NDVI", months), record.area)) for each in satellites]
    for own, other in combinations(is_seen, 2):
        shared = np.flatnonzero(own & other)
        if len(shared) >= 2 * LEAST_YEARS_EACH_SIDE:
            return record.years[shared[0] : shared[-1] + 1]
    return range(0)


def _onsets(panel: Panel) -> list[tuple[Satellite, int]]:
    """List each satellite and year from which an alteration would be both used and detectable."""
    seen = {each: panel.years_seen_in(panel.case.span, each) for each in panel.satellites}
    onsets = []
    for year in panel.case.span:
        present = [each for each in _in_usual_order(panel.satellites) if year in seen[each]]
        if not (present and present[0].name):
            continue
        usual = present[0]
        of_others = set().union(*(seen[each] for each in panel.satellites if each is not usual))
        if any(each >= year and each not in of_others for each in panel.years_seen.get(usual, ())):
            continue  # the question may tell the agent to trust it there
        for witness in present[1:]:
            shared = seen[usual] & seen[witness]
            before = sum(each < year for each in shared)
            if min(before, len(shared) - before) >= LEAST_YEARS_EACH_SIDE:
                onsets.append((usual, year))
                break
    return onsets


def _altered_band(satellite: Satellite) -> str:
    """Choose NDVI itself, or else near infrared. Scaling both of its bands would cancel."""
    return bands_for("NDVI", satellite.bands)[0]


def _alteration_spec(
    satellite: Satellite, year: int, scale: float, *, is_step: bool
) -> AlterationSpec:
    target = satellite.name, satellite.bands[_altered_band(satellite)].name
    keys = {"satellite": target[0], "band": target[1]}
    for name, named_target in SCALED_BANDS.items():
        if named_target == target:
            keys = {"type": name}
    shape = "step" if is_step else "ramp"
    return AlterationSpec.model_validate({**keys, "scale": scale, "shape": shape, "from": year})


def _unchecked_answers(panel: Panel) -> list[dict[str, object]]:
    """Answer with one satellite a year, taken at its word, from the mean and from the median."""
    source = Source("unchecked", _in_usual_order(panel.satellites), (), is_levelled=False)
    answers = []
    for preparation in (Preparation("mean"), Preparation("median")):
        votes = panel.votes([Reading(panel.case, source, preparation, trusted_until={})])
        if votes:
            answers.append(verdict(panel.template, votes))
    return answers


def _prove(finding: Finding, satellite: Satellite, alteration: Alteration) -> str | None:
    """Alter the record, and say what shows that the pair is fair. None if it is not."""
    original, spec = finding.panel, finding.spec
    altered = satellite.altered(_altered_band(satellite), alteration)
    panel = Panel(original.record.with_satellite(altered), original.template, original.case)
    unchecked = _unchecked_answers(panel)
    conclusion = spec.fields[0].name
    for answer in unchecked:
        if answer[conclusion] is None or is_right(spec.reference_line(), answer):
            return None
    # The careful methods are not told what was altered.
    if list(panel.trusted_until) != [altered] or not _still_passes(finding, panel):
        return None
    deviations = max(each.deviations for each in panel.breaks if each.faulty == altered.name)
    onset: date = alteration.period[0]
    return (
        f"With {satellite.name} scaled by {alteration.scale:g} as a {alteration.shape} from "
        f"{onset.year}, taking it at its word gives {conclusion} = {unchecked[0][conclusion]}, "
        f"which is wrong. It parts from another satellite by {deviations:.0f} deviations. Methods "
        "that compare the satellites find it, leave it out, and agree on the reference. No smaller "
        "scale that was tried does both."
    )


def _still_passes(finding: Finding, panel: Panel) -> bool:
    """Say whether another record's methods agree among themselves, and with the reference."""
    votes = panel.votes(panel.all_readings())
    try:
        settle(panel.template, panel.case, votes, Trials())
    except Rejected:
        return False
    return is_wholly_right(finding.spec, verdict(panel.template, votes))
