"""Drafted references against simulated ground, and against what happened at real places.

scripts/benchmark_drafting.py does the same at full size.
"""

import pytest

from earthrecord.errors import InputError
from support import real_records
from support.ground_truth import Ground, claims_change, why_false
from support.invented_records import drafted
from support.known_events import KNOWN_EVENTS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["steppe", "lake", "forest", "plain"])
def test_references_are_true_of_the_simulated_ground(name, sample_folder, tmp_path):
    ground = Ground(name, 0, sample_folder / "views" / name)
    questions = drafted(ground.view, count=10, to=tmp_path / "benchmark.yaml").questions
    assert len(questions) == 10
    assert [why for question in questions if (why := why_false(question, ground))] == []
    assert any(map(claims_change, questions)) == (name != "steppe")


def drafted_on(name, folder, *templates, count=8):
    sites = real_records.real_sites(folder, [name])
    return drafted(
        real_records.write_sites_file(folder / "sites.yaml", sites), *templates, count=count
    )


@pytest.mark.parametrize("name", ["meke", "chile", "colorado", "bc-fire"])
def test_a_known_event_is_found_and_never_contradicted(name, tmp_path):
    (event,) = [event for event in KNOWN_EVENTS if event.site == name]
    questions = drafted_on(name, tmp_path, *event.templates, count=20).questions
    verdicts = [event.verdict(question) for question in questions]
    assert True in verdicts
    assert False not in verdicts


def test_noataks_pooled_greening_is_not_asserted(tmp_path):
    (event,) = [event for event in KNOWN_EVENTS if event.site == "noatak"]
    result = drafted_on("noatak", tmp_path, "trend", "contrast")
    assert sum(result.sites[0].rejections["trend"].values()) > 20
    assert False not in [event.verdict(question) for question in result.questions]


def test_the_stretched_composites_are_refused(tmp_path):
    with pytest.raises(InputError, match="stretched by itself"):
        drafted_on("bc-stretched", tmp_path)
