"""The judge of drafted references must itself tell true from false."""

from types import SimpleNamespace

import pytest

from earthrecord.authoring.spec.questions import QuestionSpec
from earthrecord.sample.cover_questions import lake_questions
from earthrecord.sample.greenness_questions import plain_questions
from earthrecord.scoring import INSUFFICIENT_EVIDENCE
from support.ground_truth import SITES, Ground, claims_change, true_answer, why_false

pytestmark = pytest.mark.slow

WATER = "How many square kilometres of open water did the study area hold in June to August of {}?"
LASTING = (
    " A pixel has a lasting fall if, two years running, it lies at least 0.1 below its "
    "level of the three years before those two."
)
PLOT = (
    " The plot is the pixels of the study area whose centres lie at longitude 20.46 to 20.50 and "
    "latitude 47.00 to 47.03."
)


@pytest.fixture(scope="module")
def grounds(sample_folder):
    return {name: Ground(name, 0, sample_folder / "views" / name) for name in SITES}


def drafted(template, text, **field):
    field = {"name": "area_km2", "kind": "num", "reference": 0} | field
    spec = QuestionSpec(id="q", site="s", question=text, fields=[field])
    return SimpleNamespace(template=template, spec=spec)


@pytest.mark.parametrize(
    ("template", "sample_id"),
    [("trend", "plain-1"), ("peak_month", "plain-5"), ("water_fall_year", "lake-2")],
)
def test_it_agrees_with_the_samples_references(grounds, template, sample_id):
    questions = plain_questions(grounds["plain"].site) + lake_questions(grounds["lake"].site)
    (sample,) = (question for question in questions if question.id == sample_id)
    references = {field.name: field.reference for field in sample.fields if field.kind != "ci"}
    truth = true_answer(drafted(template, sample.text), grounds[sample.site.name])
    assert truth == pytest.approx(references, abs=0.0005)


def test_a_plot_has_the_rate_of_the_district_that_it_covers(grounds):
    plain = grounds["plain"].site
    district = plain.grid.mask(plain.districts["northwest"])
    text = (
        "How does the mean June to August NDVI of the plot in 2025 differ from that in 2003? "
        f"Count a difference below 0.03 as no significant change.{PLOT}"
    )
    difference = plain.summer_ndvi(2025, district) - plain.summer_ndvi(2003, district)
    truth = true_answer(drafted("difference", text), grounds["plain"])
    assert truth["difference"] == pytest.approx(difference, abs=0.002)


def test_a_lasting_fall_begins_only_in_its_first_year(grounds):
    forest = grounds["forest"].site
    year = forest.burn.year

    def lost_km2(first, last):
        text = (
            "On how many square kilometres of the study area did a lasting fall of June to August "
            f"NDVI begin from {first} to {last}?{LASTING}"
        )
        return true_answer(drafted("loss_area", text), grounds["forest"])["area_km2"]

    assert lost_km2(year - 2, year) == pytest.approx(forest.area_ha(forest.burn.pixels) / 100)
    assert lost_km2(year + 1, year + 2) == 0


def test_a_reference_is_true_only_if_its_range_holds_the_truth(grounds):
    lake = grounds["lake"]
    area_km2 = lake.site.area_ha(lake.site.water(1990)) / 100
    right = drafted("water_area", WATER.format(1990), reference=area_km2, abs_tol=0.01)
    wrong = drafted("water_area", WATER.format(1990), reference=1.2 * area_km2, abs_tol=0.01)
    assert why_false(right, lake) is None
    assert "wrong in area_km2" in why_false(wrong, lake)
    assert not claims_change(right)


def test_insufficient_evidence_is_true_only_of_a_window_without_scenes(grounds):
    unseen, seen = (
        drafted("water_area", WATER.format(year), reference=INSUFFICIENT_EVIDENCE)
        for year in (1993, 1995)
    )
    assert why_false(unseen, grounds["lake"]) is None
    assert "has a scene" in why_false(seen, grounds["lake"])


@pytest.mark.parametrize("addition", [" Leave out ponds.", PLOT])
def test_it_refuses_a_wording_that_it_does_not_wholly_know(grounds, addition):
    with pytest.raises(ValueError, match="How many square kilometres"):
        why_false(drafted("water_area", WATER.format(1990) + addition), grounds["lake"])
