"""How much of a score rests on the scorer's quirks, and how much the limits may have cost."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypedDict

from earthrecord.analysis.endings import REFUSED_FORMAT, ending_of
from earthrecord.analysis.paired import site_interval
from earthrecord.analysis.results import Line, percent
from earthrecord.analysis.strict import StrictResults
from earthrecord.analysis.tables import runs_on
from earthrecord.analysis.tally import Tally
from earthrecord.scoring.conclusion import as_object
from earthrecord.scoring.fields import accepted_range, is_number


class _Effect(TypedDict):
    """The runs that a cause applies to, and the points of pass^k that depend on them."""

    runs: int
    points: float | None


class _Hindrance(NamedTuple):
    """A limit that may have made a run wrong."""

    recorded_in: str
    """The field of a run without which it cannot be seen."""
    applies: Callable[[Line], bool]


_HINDRANCES = {
    "time_outs": _Hindrance(
        "status",
        lambda run: run.get("status") == "timeout" and ending_of(run) != REFUSED_FORMAT,
    ),
    "refused_format": _Hindrance("refused_submits", lambda run: ending_of(run) == REFUSED_FORMAT),
    "memory_kills": _Hindrance("memory_kills", lambda run: bool(run.get("memory_kills"))),
    "context_overflow": _Hindrance("ending", lambda run: run.get("ending") == "context_overflow"),
}


def robustness(res: StrictResults, model: str) -> dict[str, Any]:
    """Work out what the model's score rests on and what it cost, as the report's JSON has it.

    Each cause has its `runs`, and the `points` of pass^k that depend on them. A cause is None
    where the runs do not record it.
    """
    runs = runs_on(res, model, res.answerable)

    def used_slack(run: Line) -> bool:
        return needs_slack(_reference(res, run), run["answer"])

    def was_hindered(run: Line) -> bool:
        return any(hindrance.applies(run) for hindrance in _HINDRANCES.values())

    found: dict[str, Any] = {
        "slack": _effect(res, model, used_slack, right=True),
        "missing_answer": _effect(res, model, partial(_is_right_by_default, res), right=True),
    }
    for name, hindrance in _HINDRANCES.items():
        is_recorded = any(run.get(hindrance.recorded_in) is not None for run in runs)
        found[name] = _effect(res, model, hindrance.applies, right=False) if is_recorded else None
    found["any_hindrance"] = _effect(res, model, was_hindered, right=False)

    costs = [run.get("cost_usd") for run in runs]
    cost_usd = sum(filter(None, costs)) if runs and None not in costs else None
    found |= {"site_interval": None, "cost_usd": cost_usd, "cost_per_solved_usd": None}
    shares = [res.solved(model, question) for question in res.answerable]
    known = [share for share in shares if share is not None]
    if len(known) == len(shares):
        found["site_interval"] = site_interval(res, res.answerable, known)
        if cost_usd is not None and sum(known) > 0:
            found["cost_per_solved_usd"] = cost_usd / sum(known)
    return found


def _effect(
    res: StrictResults, model: str, applies: Callable[[Line], bool], *, right: bool
) -> _Effect:
    """Measure what would change if the right, or the wrong, runs that it applies to were not."""
    total_runs = 0
    change = 0.0
    for question in res.answerable:
        runs = runs_on(res, model, [question])
        count = sum(run["right"] == right and applies(run) for run in runs)
        total_runs += count
        actual = res.tally(model, question)
        if count and actual.runs >= res.k:
            right_otherwise = actual.right - count if right else actual.right + count
            otherwise = Tally(actual.runs, right_otherwise)
            change += abs(otherwise.share(res.k) - actual.share(res.k))
    return {"runs": total_runs, "points": percent(change, len(res.answerable))}


def needs_slack(reference: Line, answer: object) -> bool:
    """Say whether a number behind the conclusion lies outside its accepted range.

    The published scorer still gives full marks to one that misses it by up to 5%.
    """
    conclusion = reference["conclusion"]
    if conclusion[0] == "recovered":
        return False
    names = [conclusion] if isinstance(conclusion, str) else conclusion[1:]
    for spec in reference["fields"]:
        value = as_object(answer).get(spec["name"])
        are_numbers = is_number(value) and is_number(spec.get("reference"))
        if spec["name"] in names and spec["kind"] == "num" and are_numbers:
            low, high = accepted_range(spec)
            if not low <= as_object(answer)[spec["name"]] <= high:
                return True
    return False


def _is_right_by_default(res: StrictResults, run: Line) -> bool:
    """Say whether `recovered` read the answer as "not recovered" though it did not say so."""
    conclusion = _reference(res, run)["conclusion"]
    if conclusion[0] != "recovered":
        return False
    fields = res.questions[run["question"]]["fields"]
    words = next((f.get("alt") or [] for f in fields if f["name"] == conclusion[1]), [])
    value = as_object(run["answer"]).get(conclusion[1])
    return not is_number(value) and value not in words


def _reference(res: StrictResults, run: Line) -> Line:
    return res.references[res.questions[run["question"]].get("pair") or run["question"]]


def calibration(res: StrictResults, model: str) -> list[dict[str, float]]:
    """Compute the mean confidence and accuracy in each tenth of the scale that has runs."""
    bins: dict[int, list[Line]] = defaultdict(list)
    for run in runs_on(res, model, res.answerable):
        confidence = run["confidence"]
        if not run["abstained"] and confidence is not None and 0 <= confidence <= 1:
            tenth = min(9, round(confidence * 100) // 10)
            bins[tenth].append(run)
    return [
        {
            "confidence": 100 * sum(run["confidence"] for run in runs) / len(runs),
            "accuracy": 100 * sum(run["right"] for run in runs) / len(runs),
            "runs": len(runs),
        }
        for _, runs in sorted(bins.items())
    ]


def no_image_table(res: StrictResults) -> dict[str, dict[str, int | None]]:
    """Count the recognition questions solved in each setting, for models run without the viewer."""
    table = {}
    settings = {"with_image": "record", "without_image": "no_image", "closed_book": "closed_book"}
    for model in res.models:
        ids = [q for q in res.ids("recognition") if res.is_run(model, q, "no_image")]
        if not ids:
            continue
        row: dict[str, int | None] = {"questions": len(ids)}
        for name, setting in settings.items():
            if all(res.is_run(model, question, setting) for question in ids):
                row[f"right_{name}"] = sum(res.pass3(model, question, setting) for question in ids)
            else:
                row[f"right_{name}"] = None
        table[model] = row
    return table
