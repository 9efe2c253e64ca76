"""`earthrecord compare`: two models on the questions that both have run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from earthrecord.analysis.paired import Paired, paired, site_interval
from earthrecord.analysis.tables import task_ids
from earthrecord.errors import InputError
from earthrecord.render.blocks import Block, Table, format_interval, format_number, format_signed
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.support.formatting import pluralize


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    k: int
    overall: Paired
    tasks: dict[str, Paired]
    site_interval: list[float] | None
    left_out: list[str]
    """Answerable questions that one or both have not run k times."""
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        def figures(pair: Paired) -> dict[str, Any]:
            names = ("percents", "difference", "interval", "p_value")
            return vars(pair) | {name: getattr(pair, name) for name in names}

        tasks = {task: figures(pair) for task, pair in self.tasks.items()}
        return vars(self) | {"overall": figures(self.overall), "tasks": tasks}

    def blocks(self) -> Iterator[Block]:
        whole = self.overall
        lines = list(self.warnings)
        if self.k < 3:
            lines.append(f"pass^3 is unavailable, so this compares pass^{self.k}.")
        if self.left_out:
            lines.append(
                f"Left out: {pluralize(len(self.left_out), 'question')} that one has not run."
            )
        leader = self.a if whole.difference > 0 else self.b
        verdict = (
            f"{leader} is ahead" if whole.p_value < 0.05 else "These runs do not tell them apart"
        )
        by_site = f" (by site {format_interval(self.site_interval)})" if self.site_interval else ""
        lines += [
            f"A is {self.a}, and B is {self.b}, on {pluralize(whole.questions, 'question')}.",
            f"A minus B: {format_signed(whole.difference)} points of pass^{self.k}, "
            f"95% interval {format_interval(whole.interval)}{by_site}.",
            f"{verdict} (McNemar's exact test, p = {whole.p_value:.2g}).",
        ]
        yield "\n".join(lines)
        yield Table(
            ("task", "n", "A", "B", "A - B", "95% interval", "p"),
            [
                (
                    task,
                    str(pair.questions),
                    *map(format_number, pair.percents),
                    format_signed(pair.difference),
                    format_interval(pair.interval),
                    f"{pair.p_value:.2g}",
                )
                for task, pair in [("All", whole), *self.tasks.items()]
            ],
            note="The tests by task are not corrected for their number.",
            name="comparison",
        )
        for name, ids in ((self.a, whole.only_a), (self.b, whole.only_b)):
            yield f"Solved by {name} alone ({len(ids)}): {', '.join(ids) or 'none'}"


def compare(report: ScoredRuns, a: str, b: str) -> Comparison:
    """Compare two models. Where a question has more than three runs, the first three decide."""
    a, b = report.find(a), report.find(b)
    if a == b:
        raise InputError(f"Both names stand for {a}.")
    results = report.results.at(min(map(report.results.passes, (a, b))))
    common = [q for q in results.answerable if results.is_run(a, q) and results.is_run(b, q)]
    if not common:
        raise InputError(f"{a} and {b} have no answerable question with {results.k} runs of each.")
    tasks = {task: [q for q in ids if q in common] for task, ids in task_ids(results).items()}
    warnings = list(report.warnings())
    limits = [
        {repr(r["limits"]) for r in report.runs() if r["model"] == m and r.get("limits")}
        for m in (a, b)
    ]
    if all(limits) and limits[0] != limits[1]:
        warnings.append("The two ran under different limits.")
    for own, other in ((a, b), (b, a)):
        if other in report.sources.published and own in report.footings:
            found = report.footings[own]
            if reasons := "; ".join([*found.obstacles, *found.differences]):
                warnings.append(f"Unlike the published runs, {own} has: {reasons}.")
    return Comparison(
        report.name(a),
        report.name(b),
        results.k,
        paired(results, a, b, common),
        {task: paired(results, a, b, ids) for task, ids in tasks.items() if ids},
        site_interval(results, common, [results.pass3(a, q) - results.pass3(b, q) for q in common]),
        sorted(set(results.answerable) - set(common)),
        warnings,
    )
