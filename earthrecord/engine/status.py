"""How far a study has got, in the words that every kind of work uses."""

import textwrap
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from earthrecord.engine.budget import Budget
from earthrecord.records import FaultRecord, Run, RunKey
from earthrecord.support.formatting import format_dollars, pluralize

_MOST_FAULTS_SHOWN = 10
_LONGEST_CAUSE = 400


class Spent(NamedTuple):
    tokens: int
    cost_usd: float | None

    @classmethod
    def of(cls, budget: Budget) -> Self:
        budget.update()
        return cls(budget.tokens, budget.cost_usd)


def usage(runs: Collection[Run]) -> str:
    """State the runs' tokens, and their cost if all of it is known."""
    tokens = sum(sum(run.tokens) for run in runs)
    if any(run.replies_without_usage for run in runs):
        return f"at least {tokens:,} tokens" if tokens else "tokens not reported"
    costs = [run.cost_usd for run in runs if run.cost_usd is not None]
    if any(costs) and len(costs) == len(runs):
        return f"{tokens:,} tokens, {format_dollars(sum(costs))}"
    return f"{tokens:,} tokens"


def spending(spent: Spent) -> str:
    cost = "" if spent.cost_usd is None else f" and {format_dollars(spent.cost_usd)}"
    return f"In all, the study has spent {spent.tokens:,} tokens{cost}."


def why_unfinished(
    cap: str | None, spent: Spent | None, faults: Mapping[RunKey, FaultRecord], folder: Path
) -> Iterator[str]:
    """Explain, a paragraph each, the cap and the faults that have left runs undone."""
    if cap and spent:
        yield (
            f"Stopped at {cap}. {spending(spent)} The runs that it cut are unfinished, not wrong: "
            "the same command with a higher cap goes on."
        )
    if faults:
        lines = [
            f"{pluralize(len(faults), 'run')} met faults, which are not scored "
            f"(see {folder / 'faults'}). The same command tries again."
        ]
        for fault in list(faults.values())[:_MOST_FAULTS_SHOWN]:
            cause = textwrap.shorten(fault.cause, _LONGEST_CAUSE, placeholder=" ...")
            lines.append(f"  {fault.key}: {cause}")
        yield "\n".join(lines)
