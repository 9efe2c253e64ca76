"""Methods on one satellite share its errors, so their agreement alone makes no reference."""

import numpy as np
import pytest

from earthrecord.drafting.faults import find_breaks
from earthrecord.errors import InputError
from support.invented_records import answers, drafted, write_modis

NO_CHANGE = "no_significant_change"


def drifting_terra(year, satellite):
    return 0.8 - 0.004 * (year - 2003) * (satellite == "Terra")


def test_a_drift_of_one_of_two_satellites_is_not_claimed_as_change(tmp_path):
    with pytest.raises(InputError, match="No question could be drafted") as refusal:
        drafted(write_modis(tmp_path / "site", drifting_terra), "trend")
    assert "the satellites disagree" in str(refusal.value)
    assert not (tmp_path / "benchmark.yaml").exists()


def test_of_a_lone_satellite_the_question_asks_what_its_record_shows(tmp_path):
    result = drafted(write_modis(tmp_path / "site", drifting_terra, satellites=["Terra"]), "trend")
    assert answers(result)[0]["direction"] == "decrease"
    for question in result.questions:
        assert question.spec.question.endswith("Go by what the Terra record shows.")
        assert question.spec.altered is None


def test_a_satellite_that_is_shown_to_be_faulty_is_left_out(tmp_path):
    def ndvi(year, satellite):
        return 0.6 - 0.1 * (satellite == "Terra" and year >= 2012)

    result = drafted(write_modis(tmp_path / "site", ndvi), "trend", "difference")
    assert {answer["direction"] for answer in answers(result)} == {NO_CHANGE}
    assert "Terra parts from another satellite in 2012" in " ".join(result.questions[0].checks)


def test_an_offset_between_satellites_that_take_turns_is_not_a_trend(tmp_path):
    def ndvi(year, satellite):
        is_in_orbit = year < 2016 if satellite == "Terra" else year > 2008
        return 0.5 + 0.08 * (satellite == "Aqua") if is_in_orbit else np.nan

    result = drafted(write_modis(tmp_path / "site", ndvi), "trend", "difference")
    assert {answer["direction"] for answer in answers(result)} == {NO_CHANGE}


def test_satellites_that_never_overlap_are_not_compared(tmp_path):
    def ndvi(year, satellite):
        is_in_orbit = (year < 2013) == (satellite == "Terra")
        return 0.5 + 0.08 * (satellite == "Aqua") if is_in_orbit else np.nan

    result = drafted(write_modis(tmp_path / "site", ndvi), "difference")
    for question in result.questions:
        assert (question.terms.earlier[0] < 2013) == (question.terms.years[1] < 2013)


YEARS = np.arange(20)
WEATHER = np.random.default_rng(1).normal(0, 0.01, 20)


def series(seed, fault=0):
    return 0.5 + WEATHER + fault + np.random.default_rng(seed).normal(0, 0.002, 20)


@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")])
def test_the_satellite_that_leaves_its_own_course_is_blamed(names):
    step = series(1, -0.08 * (YEARS >= 12))
    (found,) = find_breaks(dict(zip(names, (step, series(2)), strict=True)))
    assert (found.faulty, found.onset) == (names[0], 12)
    assert found.size == pytest.approx(-0.08, abs=0.005)


def test_nobody_is_blamed_if_the_ground_changed_at_the_same_time():
    fire = -0.3 * (YEARS >= 12)
    (found,) = find_breaks({"a": series(1, 1.2 * fire), "b": series(2, fire)})
    assert found.faulty is None


def test_a_third_satellite_tells_which_one_broke_even_then():
    fire = -0.3 * (YEARS >= 12)
    found = find_breaks({"a": series(1, 1.2 * fire), "b": series(2, fire), "c": series(3, fire)})
    assert {each.faulty for each in found} == {"a"}


def test_sound_satellites_have_no_break():
    for seed in range(100):
        assert not find_breaks({"a": series(seed), "b": series(seed + 100, 0.05)})
