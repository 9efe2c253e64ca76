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
    """`not_run` is there only if some are. If all are, the other counts are None."""
    found = Counter(cases)
    right = sum(found[case] for case in ("moved", "held", "beyond", "not_moved"))
    counts: dict[str, int | None] = {"right": right, "moved": found["moved"]}
    if with_reasons:
        counts |= {case: None if found["not_moved"] else found[case] for case in ("held", "beyond")}
    if found["not_run"]:
        counts = dict.fromkeys(counts) if found["not_run"] == len(cases) else counts
        counts["not_run"] = found["not_run"]
    return counts


def pair_outcomes(res: Results) -> dict[str, Any]:
    """Pooled over the models."""
    cases = defaultdict[str, list[str]](list)
    for version in ("altered", "placebo"):
        for question in res.pair_versions(version):
            kind = _alteration(res.pairs[question, version]).get("type")
            group = (
                "Placebo" if version == "placebo" else PAIR_GROUP.get(str(kind), kind or "Other")
            )
            cases[group] += [res.pair_case(model, question, version) for model in res.models]
    altered = case_counts([case for name in cases if name != "Placebo" for case in cases[name]])
    return {
        "groups": {name: {"moved": 0} | case_counts(each) for name, each in cases.items()},
        "moved_share": _share(altered, "moved"),
        "beyond_share": _share(altered, "beyond"),
        "placebo_moved_share": _share(case_counts(cases.get("Placebo", [])), "moved"),
        "changed_answers_with_alteration": _changed_answers(res),
    }


def _share(counts: dict[str, int | None], case: str) -> float | None:
    return None if (count := counts[case]) is None else percent(count, counts["right"] or 0)


def _alteration(line: Line) -> Line:
    return dict(as_object(line.get("alteration")))


def _changed_answers(res: Results) -> dict[str, int]:
    counts = Counter[str]()
    for question in res.pair_versions("altered"):
        alteration = _alteration(res.pairs[question, "altered"])
        # A benchmark of one's own may scale the other way than the published one, and says so.
        push = alteration.get("push") or ALTERATION_SIGN.get(str(alteration.get("type")))
        for model in res.models if push else ():
            both = (res.runs[model, "record", v, question] for v in ("original", "altered"))
            for before, after in zip(*(map(_rank, runs) for runs in both), strict=False):
                if before is not None and after is not None and before != after:
                    counts["with" if (after - before) * push > 0 else "against"] += 1
    return dict(counts)


def _rank(run: Line) -> int | None:
    direction = as_object(run["answer"]).get("direction")
    return DIRECTION_ORDER.get(direction) if isinstance(direction, str) else None
