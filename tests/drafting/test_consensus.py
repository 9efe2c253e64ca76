"""When votes make a reference."""

import pytest

from earthrecord.drafting import TEMPLATES
from earthrecord.drafting.consensus import Rejected, Trials, settle
from earthrecord.drafting.evidence import Vote


def votes(family, count, source="Terra", **answer):
    given = {"method": "m", "source": source, "mask": "lenient", "composite": "mean"}
    return [Vote(family=family, answer=answer, **given)] * count


def rising(family, count=6, rate=0.1, **changes):
    return votes(family, count, **{"direction": "increase", "rate": rate} | changes)


def trend(cast, **trials):
    return settle(TEMPLATES["trend"], None, cast, Trials(**trials))


def test_a_number_is_the_median_of_the_families_however_many_votes_each_has():
    settled = trend(rising("a", 30, 0.1) + rising("b", 3, 0.11) + rising("c", 3, 0.12))
    assert settled["direction"] == {"reference": "increase"}
    assert settled["rate"]["reference"] == 0.11
    assert settled["rate"]["range"] == pytest.approx([0.099, 0.121], abs=1.1e-4)


PLAIN = {"direction": "increase", "rate": 0.1}
UNCHANGED = {"direction": "no_significant_change", "rate": 0.1}
AGREED = rising("a") + rising("b")


@pytest.mark.parametrize(
    ("cast", "trials", "reason"),
    [
        (rising("a", 20), {}, "too few"),
        (rising("a", 2) + rising("b", 2), {}, "too few"),
        (AGREED * 9 + rising("b", 1, direction="decrease"), {}, "methods disagree"),
        (AGREED + rising("c", 2) + votes("c", 3, **UNCHANGED), {}, "methods disagree"),
        (AGREED + rising("c", rate=0.14), {}, "methods disagree"),
        (AGREED * 9 + votes("a", 2, "Aqua", **UNCHANGED), {}, "satellites disagree"),
        (AGREED * 9 + rising("a", 2, 0.05, source="Aqua"), {}, "satellites disagree"),
        (rising("a", direction=None) + rising("b", direction=None), {}, "no clear answer"),
        (AGREED, {"plain": PLAIN, "margins": [PLAIN, UNCHANGED]}, "near the threshold"),
        (AGREED, {"plain": PLAIN, "noisy": [PLAIN] * 14 + [UNCHANGED] * 2}, "noise"),
        (AGREED, {"plain": PLAIN, "noisy": [PLAIN | {"rate": 0.12}] * 16}, "noise"),
    ],
)
def test_any_doubt_rejects_a_candidate(cast, trials, reason):
    with pytest.raises(Rejected, match=reason):
        trend(cast, **trials)


def dated(*years):
    cast = [v for n, y in enumerate(years) for v in votes(str(n), 3, year=y, drop=(y - 2000) / 20)]
    return settle(TEMPLATES["loss_year"], None, cast, Trials())


def test_two_adjacent_years_are_both_accepted_each_with_its_own_drop():
    settled = dated(2005, 2005, 2006, 2006)
    assert settled["year"]["accept"] == [2005, 2006]
    assert settled["drop"]["by_year"] == {"2005": 0.25, "2006": 0.3}


def test_years_further_apart_are_not():
    with pytest.raises(Rejected, match="methods disagree"):
        dated(2005, 2005, 2008, 2008)
