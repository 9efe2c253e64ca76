"""`earthrecord runs`: single runs, with how each ended and why it is wrong."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import get_args

from earthrecord.analysis.loading import KEY_FIELDS
from earthrecord.analysis.results import Line
from earthrecord.data.answers import SETTINGS
from earthrecord.data.questions import VERSIONS
from earthrecord.records.answers import bounded
from earthrecord.records.run import Ending
from earthrecord.render.blocks import Block, Table
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.verdicts import ending_of, format_verdict, reference_of, why_wrong
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import pluralize

_STATUSES = ("ok", "timeout")
"""What runs from other sources than a study have in place of an ending."""


@dataclass(frozen=True)
class RunList:
    runs: list[Line] = field(repr=False)
    """Each with its key, `ending`, `right`, `why_wrong`, `answer` and `transcript`."""
    total: int
    """The runs that they were chosen from."""

    def blocks(self) -> Iterator[Block]:
        """Make a table for each model and setting, and count the runs."""
        header = ["question", "version", "pass", "ending", "verdict"]
        if all(run["version"] == "original" for run in self.runs):
            header.remove("version")
        for (model, setting), group in groupby(self.runs, itemgetter("model", "setting")):
            lines = [run | {"verdict": format_verdict(run["why_wrong"])} for run in group]
            rows = [[str(line[name]) for name in header] for line in lines]
            yield Table(header, rows, f"{model}, {setting}", wraps=True)
        wrong = sum(not run["right"] for run in self.runs)
        if self.runs:
            yield (
                f"Listed {len(self.runs):,} of {pluralize(self.total, 'run')}: "
                f"{wrong:,} wrong, {len(self.runs) - wrong:,} right."
            )
        else:
            yield f"No such run among {pluralize(self.total, 'run')}."


def list_runs(
    report: ScoredRuns,
    *,
    wrong: bool = False,
    models: Sequence[str] | None = None,
    settings: Sequence[str] | None = None,
    versions: Sequence[str] | None = None,
    endings: Sequence[str] | None = None,
    tasks: Sequence[str] | None = None,
) -> RunList:
    """List the runs that pass every filter. Keep the list private: it gives references away."""
    task_of = {name: line.get("task") or "" for name, line in report.results.questions.items()}
    allowed = {
        "model": {report.find(name) for name in models or ()},
        "setting": known_names("setting", settings, SETTINGS),
        "version": known_names("version", versions, VERSIONS),
        "ending": known_names("ending", endings, [*get_args(Ending), *_STATUSES]),
        "task": known_names("task", tasks, sorted(filter(None, set(task_of.values())))),
    }
    runs, total = [], 0
    for run in report.runs():
        total += 1
        facts = run | {"ending": ending_of(run), "task": task_of.get(run["question"])}
        is_allowed = all(facts[name] in names for name, names in allowed.items() if names)
        if is_allowed and not (wrong and run["right"]):
            runs.append(
                {name: facts.get(name) for name in (*KEY_FIELDS, "ending", "right", "transcript")}
                | {"why_wrong": why_wrong(reference_of(report.results, run), run)}
                | {"answer": bounded(run["answer"])}
            )
    runs.sort(key=_place_in_list)
    return RunList(runs, total)


def known_names(kind: str, given: Sequence[str] | None, known: Collection[str]) -> set[str]:
    """Spell the given names as the known ones are, or raise if one is not among them."""
    spellings = {name.casefold(): name for name in known}
    for name in given or ():
        if name.casefold() not in spellings:
            raise unknown_name_error(kind, name, known)
    return {spellings[name.casefold()] for name in given or ()}


def _place_in_list(run: Line) -> tuple[str, bool, str, str, bool, str, int]:
    """Put the record before the other settings, and an original before its pair versions."""
    setting, version = run["setting"], run["version"]
    return (
        run["model"],
        *(setting != "record", setting),
        run["question"],
        *(version != "original", version),
        run["pass"],
    )
