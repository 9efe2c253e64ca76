"""A drafted pair does to the built views what its proof says."""

import json

import pytest

from earthrecord.authoring import build
from earthrecord.baselines.program.main import main as run_baseline
from earthrecord.data import load_questions
from earthrecord.progress import Progress
from earthrecord.scoring import is_right
from support.invented_records import drafted, greening, write_modis


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    result = drafted(write_modis(folder / "site", greening), "trend", "difference", count=8)
    build(folder / "benchmark.yaml", folder / "data", progress=Progress(quiet=True))
    paired = [question.spec for question in result.questions if question.spec.altered]
    assert paired
    return paired, folder / "data"


@pytest.fixture
def solves(built, capsys):
    def solves(baseline, spec, view):
        run_baseline(baseline, spec.question, str(built[1] / "views" / view))
        return is_right(spec.reference_line(), json.loads(capsys.readouterr().out)["fields"])

    return solves


def test_an_alteration_moves_the_naive_baseline_and_not_the_careful_one(built, solves):
    for spec in built[0]:
        assert solves("naive", spec, "site")
        assert not solves("naive", spec, f"{spec.id}-altered")
        assert solves("careful", spec, f"{spec.id}-altered")


def test_a_placebo_moves_neither(built, solves):
    for spec in built[0]:
        assert spec.placebo
        assert solves("naive", spec, f"{spec.id}-placebo")
        assert solves("careful", spec, f"{spec.id}-placebo")


def test_the_alteration_is_the_smallest_that_works(tmp_path):
    def ndvi(level):
        return lambda *_: level

    scales = {}
    for level in (0.2, 0.9):
        site = write_modis(tmp_path / f"{level}/site", ndvi(level))
        (question,) = drafted(site, "difference", count=1, seed=1).questions
        scales[level] = abs(question.spec.altered.scale - 1)
    # A twentieth of 0.2 is too little to be told from noise.
    assert scales[0.9] == pytest.approx(0.05)
    assert scales[0.2] > 0.09


def test_no_pair_is_drafted_that_build_could_not_write(tmp_path):
    site = write_modis(tmp_path / "site", greening)
    (site / "ndvi.tif.ovr").write_bytes((site / "ndvi.tif").read_bytes())
    result = drafted(site, "trend", "difference", count=8)
    assert not any(question.spec.altered for question in result.questions)
    assert "Terra is not altered, since that could not" in " ".join(result.sites[0].warnings)
    build(tmp_path / "benchmark.yaml", tmp_path / "data", progress=Progress(quiet=True))
    assert len(load_questions(tmp_path / "data")) == len(result.questions)
