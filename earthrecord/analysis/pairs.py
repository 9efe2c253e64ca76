"""What the altered satellites and the placebos did."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from earthrecord.analysis.results import Line, Results, percent
from earthrecord.scoring.conclusion import as_object

DIRECTION_ORDER = {"decrease": -1, "no_significant_change": 0, "increase": 1}
ALTERATION_SIGN = {"Terra NDVI": -1, "Landsat 8 NDVI": -1, "Terra snow": 1, "Landsat 8 water": 1}
PAIR_GROUP = {
    "Landsat 8 NDVI": "Landsat 8",
    "Landsat 8 water": "Landsat 8",
    "Landsat 8 to 7": "Landsat 8",
    "Terra NDVI": "Terra NDVI",
    "Terra snow": "Terra snow",
    "placebo": "Placebo",
}


def case_counts(cases: Sequence[str], *, with_reasons: bool = True) -> dict[str, int | None]:
    """Count the cases that `Results.pair_case` gave. `right` counts pairs right on the original.

    `not_run` is a key only if some were not run. If none was run, the other counts are None.

    Args:
        with_reasons: Also count `held` and `beyond`, which are None without the closed book.
    """
    found = Counter(cases)
    right = sum(found[case] for case in ("moved", "held", "beyond", "not_moved"))
    counts: dict[str, int | None] = {"right": right, "moved": found["moved"]}
    if with_reasons:
        for case in ("held", "beyond"):
            counts[case] = None if found["not_moved"] else found[case]
    if found["not_run"]:
        if found["not_run"] == len(cases):
            counts = dict.fromkeys(counts)
        counts["not_run"] = found["not_run"]
    return counts


def pair_outcomes(res: Results) -> dict[str, Any]:
    """Count the pairs' cases for each group of alterations, pooled over the models."""
    cases = defaultdict[str, list[str]](list)
    for version in ("altered", "placebo"):
        for question in res.pair_versions(version):
            group = _group(res.pairs[question, version])
            cases[group] += [res.pair_case(model, question, version) for model in res.models]
    groups = {}
    altered_cases = []
    for group, of_group in cases.items():
        groups[group] = {"moved": 0, **case_counts(of_group)}  # `moved` first, as published
        if group != "Placebo":
            altered_cases += of_group
    altered = case_counts(altered_cases)
    placebo = case_counts(cases.get("Placebo", []))
    return {
        "groups": groups,
        "moved_share": _share(altered, "moved"),
        "beyond_share": _share(altered, "beyond"),
        "placebo_moved_share": _share(placebo, "moved"),
        "changed_answers_with_alteration": _changed_answers(res),
    }


def _group(line: Line) -> str:
    if line["version"] == "placebo":
        return "Placebo"
    kind = _alteration(line).get("type")
    return PAIR_GROUP.get(str(kind), kind or "Other")


def _share(counts: dict[str, int | None], case: str) -> float | None:
    count = counts[case]
    if count is None:
        return None
    return percent(count, counts["right"] or 0)


def _alteration(line: Line) -> Line:
    return dict(as_object(line.get("alteration")))


def _changed_answers(res: Results) -> dict[str, int]:
    """Count the directions that changed `with` the alteration's push, and `against` it."""
    counts = Counter[str]()
    for question in res.pair_versions("altered"):
        alteration = _alteration(res.pairs[question, "altered"])
        # A benchmark of one's own may scale the other way than the published one, and says so.
        push = alteration.get("push") or ALTERATION_SIGN.get(str(alteration.get("type")))
        if not push:
            continue
        for model in res.models:
            on_original = res.runs[model, "record", "original", question]
            on_altered = res.runs[model, "record", "altered", question]
            for original, altered in zip(on_original, on_altered, strict=False):
                before, after = _rank(original), _rank(altered)
                if before is None or after is None or before == after:
                    continue
                if (after - before) * push > 0:
                    counts["with"] += 1
                else:
                    counts["against"] += 1
    return dict(counts)


def _rank(run: Line) -> int | None:
    direction = as_object(run["answer"]).get("direction")
    return DIRECTION_ORDER.get(direction) if isinstance(direction, str) else None
