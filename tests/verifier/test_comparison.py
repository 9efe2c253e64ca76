"""Several tasks and models side by side."""

import json
from dataclasses import replace

import pytest

from earthrecord.errors import InputError
from earthrecord.verifier import (
    Comparison,
    MakeOptions,
    VerifierOptions,
    compare_runs,
    make_task,
    run_task,
)
from earthrecord.verifier.lineage import FinalScore
from earthrecord.verifier.metrics import rules_of
from support.command import earthrecord
from support.suites import QUIET

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two label budgets on one test split, and a task with another test split."""
    folder = tmp_path_factory.mktemp("comparison")
    for name, few, seed in (("few", 2, 0), ("many", 40, 0), ("other", 60, 1)):
        task = make_task("sample", None, folder / name, MakeOptions(few=few, seed=seed), QUIET)
        options = VerifierOptions(out=folder / "results", sandbox="none", max_calls=2)
        run_task(task.folder, "baseline/self-training", options, QUIET)
    flags = ("--name", "idle", "--max-calls", 1, "--sandbox", "none")
    earthrecord("verifier", "run", "few", "--model", "baseline/self-training", *flags, cwd=folder)
    return folder


def compared(folder, *tasks, models=()):
    return compare_runs([folder / task for task in tasks], models, folder / "results")


def test_only_runs_on_one_test_split_are_set_against_each_other(folder):
    said = earthrecord(
        "verifier", "report", "few", "many", "other", "--json", "c.json", cwd=folder
    ).stdout
    idle, few, many, other = json.loads((folder / "c.json").read_text())["runs"]
    assert few["few_label_share"] == pytest.approx(100 * few["test_score"] / many["test_score"])
    assert [run["share_of"] for run in (idle, few, many, other)] == [None, "many", None, None]
    assert few["gain_over_starter"] == few["test_score"] - idle["test_score"] > 1
    assert idle["gain_over_starter"] == 0
    assert "The runs on few, many also differ in: calls." in said
    assert "Best published" not in said


def test_one_run_is_shown_as_its_lineage_and_a_model_must_have_run(folder):
    said = earthrecord("verifier", "report", "few", "--model", "idle", cwd=folder).stdout
    assert "the pipeline as it was found" in said
    assert len(compared(folder, "few", "few", models=["baseline/self-training"]).results) == 1
    with pytest.raises(InputError, match="Did you mean 'idle'"):
        compared(folder, "few", "many", models=["idel"])


def as_open_canopy(result, score, test_samples):
    config = result.task.config.model_copy(deep=True)
    config.metadata.earthrecord.samples["test"] = test_samples
    config.metadata.earthrecord.drawn_splits = []
    return replace(
        result,
        task=replace(result.task, rules=rules_of("open-canopy"), config=config),
        tested=FinalScore(status="scored", score=score, finished_at=""),
        starter_score=4.0,
    )


@pytest.mark.parametrize(("test_samples", "published"), [(13_675, 2.52), (24, None)])
def test_an_error_is_inverted_and_a_published_score_needs_its_split(
    folder, test_samples, published
):
    few, many = compared(folder, "few", "many", models=["self-training"]).results
    comparison = Comparison(
        [as_open_canopy(few, 2.72, test_samples), as_open_canopy(many, 2.44, test_samples)]
    )
    run = comparison.to_dict()["runs"][0]
    assert (run["few_label_share"], run["gain_over_starter"], run["best_published"]) == (
        pytest.approx(89.7, abs=0.01),
        pytest.approx(1.28),
        published,
    )
    assert ("first tile's year" in str(list(comparison.blocks()))) == bool(published)


def test_the_page_has_each_chart_and_names_stay_text(folder, browser, tmp_path):
    idle, *others = compared(folder, "few", "many").results
    Comparison([replace(idle, model=HOSTILE), *others]).write_html(tmp_path / "page.html")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "few",
        "many",
        "Share of the full score",
        "Score against labels",
        "Time to the gain",
        "Test against verifier",
    ]
    assert (page.locator("img").count(), HOSTILE in page.inner_text("body")) == (0, True)
    points = page.get_by_role("img", name="Score against labels").locator("circle")
    few, many = (points.nth(index).bounding_box() for index in (1, 2))
    assert many["x"] > few["x"]
    assert many["y"] < few["y"]
