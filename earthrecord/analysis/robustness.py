"""How much of a score rests on the scorer's quirks, and how much the limits may have cost."""

from collections.abc import Callable
from typing import Any

from earthrecord.analysis.endings import REFUSED_FORMAT, ending_of
from earthrecord.analysis.paired import site_interval
from earthrecord.analysis.results import Line, percent
from earthrecord.analysis.strict import StrictResults
from earthrecord.analysis.tables import runs_on
from earthrecord.analysis.tally import Tally
from earthrecord.scoring.conclusion import as_object
from earthrecord.scoring.fields import accepted_range, is_number

_HINDRANCES: dict[str, tuple[str, Callable[[Line], bool]]] = {
    "time_outs": (
        "status",
        lambda run: run.get("status") == "timeout" and ending_of(run) != REFUSED_FORMAT,
    ),
    "refused_format": ("refused_submits", lambda run: ending_of(run) == REFUSED_FORMAT),
    "memory_kills": ("memory_kills", lambda run: bool(run.get("memory_kills"))),
    "context_overflow": ("ending", lambda run: run.get("ending") == "context_overflow"),
}


def robustness(res: StrictResults, model: str) -> dict[str, Any]:
    """Each cause has its `runs`, and the `points` of pass^k that depend on them.

    A cause is None where the runs do not record it.
    """
    runs = runs_on(res, model, res.answerable)

    def effect(applies: Callable[[Line], bool], *, right: bool) -> dict[str, Any]:
        """If the runs that it applies to had gone the other way."""
        turned, change = 0, 0.0
        for question in res.answerable:
            now = res.tally(model, question)
            count = sum(r["right"] == right and applies(r) for r in runs_on(res, model, [question]))
            turned += count
            if count and now.runs >= res.k:
                then = Tally(now.runs, now.right + (-count if right else count))
                change += abs(then.share(res.k) - now.share(res.k))
        return {"runs": turned, "points": percent(change, len(res.answerable))}

    found: dict[str, Any] = {
        "slack": effect(lambda run: needs_slack(_reference(res, run), run["answer"]), right=True),
        "missing_answer": effect(lambda run: _is_right_by_default(res, run), right=True),
    }
    for name, (field, applies) in _HINDRANCES.items():
        is_recorded = any(run.get(field) is not None for run in runs)
        found[name] = effect(applies, right=False) if is_recorded else None
    found["any_hindrance"] = effect(
        lambda r: any(f(r) for _, f in _HINDRANCES.values()), right=False
    )

    shares = [res.solved(model, question) for question in res.answerable]
    known = [share for share in shares if share is not None]
    is_whole = len(known) == len(shares)
    costs = [run.get("cost_usd") for run in runs]
    cost_usd = sum(filter(None, costs)) if runs and None not in costs else None
    has_rate = is_whole and cost_usd is not None and sum(known) > 0
    return found | {
        "site_interval": site_interval(res, res.answerable, known) if is_whole else None,
        "cost_usd": cost_usd,
        "cost_per_solved_usd": (cost_usd or 0) / sum(known) if has_rate else None,
    }


def needs_slack(reference: Line, answer: object) -> bool:
    """Whether a number behind the conclusion lies outside its accepted range."""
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
    """Under `recovered`, anything but a number reads as "not recovered", said or not."""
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
    """For each tenth of the confidence scale that has runs: their mean confidence and accuracy."""
    bins: dict[int, list[Line]] = {}
    for run in runs_on(res, model, res.answerable):
        if not run["abstained"] and run["confidence"] is not None and 0 <= run["confidence"] <= 1:
            bins.setdefault(min(9, int(round(run["confidence"] * 100) / 10)), []).append(run)
    return [
        {
            "confidence": 100 * sum(run["confidence"] for run in runs) / len(runs),
            "accuracy": 100 * sum(run["right"] for run in runs) / len(runs),
            "runs": len(runs),
        }
        for _, runs in sorted(bins.items())
    ]


def no_image_table(res: StrictResults) -> dict[str, dict[str, int | None]]:
    """For each model that ran without the viewer: recognition questions solved in each setting."""
    table = {}
    settings = {"with_image": "record", "without_image": "no_image", "closed_book": "closed_book"}
    for model in res.models:
        if ids := [q for q in res.ids("recognition") if res.is_run(model, q, "no_image")]:
            table[model] = {"questions": len(ids)} | {
                f"right_{name}": sum(res.pass3(model, q, setting) for q in ids)
                if all(res.is_run(model, q, setting) for q in ids)
                else None
                for name, setting in settings.items()
            }
    return table
