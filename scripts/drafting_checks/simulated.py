"""Drafts on the simulated sites, judged by their ground and by the baselines."""

import contextlib
import io
import json
import shutil
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from drafting_checks.common import describe, draft_sites, share, show
from earthrecord.authoring import build
from earthrecord.baselines.program.main import main as answer_by_baseline
from earthrecord.progress import Progress
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, score_run
from support import real_records
from support.ground_truth import SITES, Ground, claims_change, is_unanswerable, why_false


@dataclass(frozen=True)
class BaselineRun:
    """What one baseline made of one version of a question whose form it knows."""

    is_right: bool
    reply: dict


@dataclass(frozen=True)
class Trial:
    """One draft, and what was made of it."""

    name: str
    guessing: dict
    questions: list
    faults: dict
    """Why a reference is false, by its question's id."""
    runs: dict
    """By question id, baseline and version."""


def run_baselines(folder, questions):
    """Build a drafted file. Ask `careful` every version, and `naive` those of the pairs."""
    data = folder / "data"
    build(folder / "benchmark.yaml", data, progress=Progress(quiet=True))
    specs = {question.spec.id: question.spec for question in questions}
    runs = {}
    for line in map(json.loads, (data / "questions.jsonl").read_text().splitlines()):
        spec = specs[line["id"]]
        for baseline in ["careful", "naive"] if spec.altered else ["careful"]:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                answer_by_baseline(baseline, line["question"], str(data / "views" / line["view"]))
            reply = json.loads(printed.getvalue())
            if "does not know the form" not in reply["method_summary"]:
                unanswered = {field.name: INSUFFICIENT_EVIDENCE for field in spec.fields}
                score = score_run(spec.reference_line(), unanswered | reply["fields"])
                runs[spec.id, baseline, line["version"]] = BaselineRun(score["right"], reply)
    return runs


def simulated_trial(work, options, seed):
    folder = work / f"seed-{seed}"
    grounds = {name: Ground(name, seed, folder / "rasters" / name) for name in SITES}
    sites = {name: ground.site_entry for name, ground in grounds.items()}
    result = draft_sites(folder, sites, count=options.count, seed=seed)
    faults = {}
    for question in result.questions:
        if reason := why_false(question, grounds[question.spec.site]):
            faults[question.spec.id] = reason
    runs = run_baselines(folder, result.questions) if "baselines" in options.parts else {}
    shutil.rmtree(folder)
    return Trial(f"seed {seed}", result.guessing, result.questions, faults, runs)


def chile_trial(work, options):
    folder = work / "chile-with-reliability"
    sites = {"chile": real_records.chile_with_reliability(folder / "rasters")}
    result = draft_sites(folder, sites, count=options.count)
    runs = run_baselines(folder, result.questions)
    return Trial("Chile", result.guessing, result.questions, {}, runs)


def report_ground(trials, targets):
    drafted, false, unanswerable = Counter(), Counter(), Counter()
    on_steppe = steppe_claims = 0
    for trial in trials:
        for question in trial.questions:
            drafted[question.template] += 1
            unanswerable[question.template] += is_unanswerable(question)
            if reason := trial.faults.get(question.spec.id):
                false[question.template] += 1
                print(f"False, {trial.name}, {describe(question)}\n    {reason}")
            if question.spec.site == "steppe":
                on_steppe += 1
                if claims_change(question):
                    steppe_claims += 1
                    print(f"A change on the steppe, {trial.name}, {describe(question)}")
    rows = [[name, n, unanswerable[name], n - false[name]] for name, n in sorted(drafted.items())]
    total, true = drafted.total(), drafted.total() - false.total()
    show(
        f"References on the four simulated sites, over {len(trials)} seeds",
        ["Template", "Questions", "Unanswerable", "True of the ground"],
        [*rows, ["All", total, unanswerable.total(), true]],
    )
    guessing = {way: [trial.guessing[way] for trial in trials] for way in trials[0].guessing}
    show(
        "What guessing scores on the four sites together, in percent",
        ["Guess", "Mean", "Highest of a seed"],
        [[way, f"{fmean(each):.1f}", f"{max(each):.1f}"] for way, each in guessing.items()],
    )
    targets.check(f"true of the ground: {share(true, total)}", true >= 0.99 * total > 0)
    text = f"claimed changes on the steppe: {share(steppe_claims, on_steppe)}"
    targets.check(text, on_steppe > 0 and steppe_claims == 0)
    highest = max(map(max, guessing.values()))
    targets.check(f"the best guess scores {highest:.1f}%", highest <= 30)


def report_baselines(title, trials, targets):
    known, solved, pairs = Counter(), Counter(), Counter()
    for trial in trials:
        is_right = {key: run.is_right for key, run in trial.runs.items()}
        for question in trial.questions:
            name = question.spec.id
            if (name, "careful", "original") not in is_right:
                continue
            known[question.template] += 1
            solved[question.template] += is_right[name, "careful", "original"]
            for version in ("original", "altered", "placebo"):
                if is_right.get((name, "careful", version)) is False:
                    reply = trial.runs[name, "careful", version].reply
                    print(f"careful misses the {version}, {trial.name}, {describe(question)}")
                    print(f"    {reply['fields']} {reply['method_summary']}")
            for baseline, version in [
                ("naive", "altered"),
                ("careful", "altered"),
                ("careful", "placebo"),
            ]:
                if (name, baseline, version) in is_right:
                    pairs[baseline, version, "asked"] += 1
                    if is_right[name, baseline, "original"]:
                        pairs[baseline, version, "right"] += 1
                        pairs[baseline, version, "moved"] += not is_right[name, baseline, version]
    rows = [[name, count, solved[name]] for name, count in sorted(known.items())]
    show(
        f"baseline/careful on {title}",
        ["Template", "Of a form that it knows", "Solved"],
        [*rows, ["All", known.total(), solved.total()]],
    )
    show(
        f"The pairs of {title}",
        ["Baseline", "Version", "Pairs", "Right on the original", "Of those, moved"],
        [
            [*kind, *(pairs[*kind, what] for what in ("asked", "right", "moved"))]
            for kind in sorted({key[:2] for key in pairs})
        ],
    )
    text = f"{title}: careful solves {share(solved.total(), known.total())}"
    targets.check(text, solved.total() >= 0.9 * known.total() > 0)
    # Of all pairs, and not only of those that it gets right unaltered, as reports count it.
    moved, asked = pairs["naive", "altered", "moved"], pairs["naive", "altered", "asked"]
    targets.check(f"{title}: naive is moved by {share(moved, asked)}", moved >= 0.8 * asked > 0)
