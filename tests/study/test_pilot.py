"""`--sample`, and what `--dry-run` estimates before a model has runs."""

import gzip
import json
from collections import Counter

import pytest

from earthrecord.cli.summaries.preview import preview_summary
from earthrecord.cli.summaries.run import summary
from earthrecord.errors import InputError
from earthrecord.records import RunLimits
from earthrecord.study import ModelEntry, Price, StudyOptions, preview_study
from earthrecord.study.plan import make_plan
from support.benchmarks import question, runs_of, write_benchmark
from support.model_server import MODEL

SIZES = {"Quantify": 12, "Date": 6, "Trend": 2}
QUESTIONS = [
    question(f"{task}-{n}", task=task, view=f"site-{n % 4}")
    for task, size in SIZES.items()
    for n in range(size)
]
# A dollar for 100 tokens in and 10 out.
NEW = ModelEntry(name="New", model=f"{MODEL}-2", price=Price(input=5000, output=50_000))


@pytest.fixture
def data_dir(tmp_path):
    return write_benchmark(tmp_path / "data", QUESTIONS)


def drawn(data_dir, size, **options):
    plan = make_plan(StudyOptions(data_dir=data_dir, sample=size, **options))
    return {item.question.id for item in plan.items}


@pytest.mark.parametrize("seed", range(5))
def test_a_pilot_spans_the_tasks_in_proportion_and_holds_each_smaller_one(data_dir, seed):
    pilots = [drawn(data_dir, size, seed=seed) for size in range(1, 22)]
    assert [len(pilot) for pilot in pilots] == [*range(1, 21), 20]
    assert all(pilots[n] <= pilots[n + 1] for n in range(20))
    tasks = [Counter(name.partition("-")[0] for name in pilot) for pilot in pilots]
    assert tasks[2] == dict.fromkeys(SIZES, 1)
    assert tasks[9] == {task: size // 2 for task, size in SIZES.items()}


def test_a_draw_depends_on_its_seed_and_not_on_the_order_of_the_file(data_dir, tmp_path):
    reordered = write_benchmark(tmp_path / "reordered", QUESTIONS[::-1])
    assert (
        drawn(data_dir, 3) == drawn(reordered, 3, full=True) == {"Date-5", "Quantify-5", "Trend-0"}
    )
    assert drawn(data_dir, 3, seed=1) != drawn(data_dir, 3)


def test_a_shard_of_a_pilot_lies_within_that_shard_of_the_full_study(data_dir):
    parts = [drawn(data_dir, 7, shard=(n, 3)) for n in (1, 2, 3)]
    assert set().union(*parts) == drawn(data_dir, 7)
    assert all(parts[n - 1] <= drawn(data_dir, None, shard=(n, 3)) for n in (1, 2, 3))


def test_a_pilot_is_drawn_from_the_available_questions(data_dir):
    (data_dir / "views/site-0").rename(data_dir / "away")
    pilot = drawn(data_dir, 12, available=True)
    assert len(pilot) == 12
    assert not pilot & {line["id"] for line in QUESTIONS if line["view"] == "site-0"}


@pytest.mark.parametrize("options", [{"sample": 0}, {"seed": 3}])
def test_an_empty_pilot_and_a_seed_without_one_are_refused(data_dir, options):
    with pytest.raises(InputError, match=r"at least 1|goes with"):
        make_plan(StudyOptions(data_dir=data_dir, **options))


def test_a_larger_study_reuses_a_pilot_whose_score_is_not_the_benchmarks(
    scripted_study, model_server
):
    options = {"setting": "closed_book", "passes": 1, "ids": [q["id"] for q in QUESTIONS[10:14]]}
    said = "\n".join(summary(scripted_study(sample=2, **options)))
    assert "Pilot: pass^1 on 2 answerable questions" in said
    assert "not the score of the benchmark, which has 20" in said
    assert "Pilot" not in "\n".join(summary(scripted_study(**options)))
    assert len(model_server.requests) == len({r.question for r in model_server.requests}) == 4


@pytest.fixture
def dry_run(data_dir, study_dir):
    def dry_run(model=NEW, **options):
        options = {"setting": "closed_book", "passes": 1, **options}
        found = preview_study([model], StudyOptions(data_dir=data_dir, out=study_dir, **options))
        texts = [block for block in preview_summary(found) if isinstance(block, str)]
        return found.parts[0].estimate, "\n".join(texts)

    return dry_run


@pytest.fixture
def published(data_dir):
    """Model n takes n times 110 tokens and n seconds, and ten times that on Date-0."""
    runs = [
        run
        for n in range(1, 7)
        for name, times in (("Date-0", 10 * n), ("Date-1", n), ("Date-2", n))
        for run in runs_of(
            f"m{n}",
            name,
            [7],
            "closed_book",
            input_tokens=100 * times,
            output_tokens=10 * times,
            working_time_s=times,
        )
    ]
    runs += runs_of("silent", "Date-0", [7], "closed_book", input_tokens=None)
    (data_dir / "published").mkdir()
    lines = "".join(json.dumps(run) + "\n" for run in runs)
    (data_dir / "published/runs.jsonl.gz").write_bytes(gzip.compress(lines.encode()))


def test_without_any_runs_nothing_is_invented(dry_run):
    estimate, said = dry_run()
    assert estimate is None
    assert "download --published" in said
    assert "Price of New: $5000 input, $50000 output per million tokens (as given)." in said


def test_a_first_study_is_estimated_from_another_models_runs(scripted_study, dry_run):
    scripted_study(setting="closed_book", passes=1, sample=2)
    estimate, said = dry_run()
    assert (estimate.tokens, estimate.cost_usd) == ((1100, 4400), (10, 40))
    assert "cost $10.00 to $40.00" in said
    assert "rests on 2 runs of player in this study, from half their mean to twice" in said
    assert dry_run(NEW.changed("", price=None))[0].cost_usd is None
    assert dry_run(setting="no_image", sandbox="none")[0] is None
    estimate, said = dry_run(MODEL)
    assert estimate.tokens == (18 * 110, 18 * 110)
    assert "rests on its 2 finished runs of 2 questions" in said


def test_a_first_study_is_estimated_from_the_published_runs(published, dry_run):
    estimate, said = dry_run()
    assert (estimate.cost_usd, estimate.working_time_s) == ((80, 480), (80, 480))
    assert "18 published runs of m1, m2, m3 and 3 more, from the lowest model's mean" in said
    assert "do not state their cached tokens" in said
    assert dry_run(ids=["Date-1"])[0].cost_usd == (1, 6)
    assert dry_run(NEW.changed("", model="openai-api/x/m3"), ids=["Date-1"])[0].cost_usd == (1.5, 6)


def test_an_estimate_heeds_the_limits_of_each_run(published, dry_run):
    assert dry_run(limits=RunLimits(cost_usd=2))[0].cost_usd.high == 40
    estimate, _ = dry_run(limits=RunLimits(tokens=220))
    assert (estimate.tokens.high, estimate.cost_usd.high) == (4400, 40)
