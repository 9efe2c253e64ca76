"""Where a study stands for one model. Scores are computed here, on reading."""

from dataclasses import dataclass
from pathlib import Path

from earthrecord.agent.models import ModelEntry
from earthrecord.analysis import PassScore, Tally, pass_score
from earthrecord.engine.status import Spent
from earthrecord.records import FaultRecord, Run, RunKey
from earthrecord.scoring.run import score_ended_run
from earthrecord.study.plan import Item, Plan


def is_right(plan: Plan, item: Item, run: Run) -> bool:
    reference = plan.benchmark.reference(item.question)
    return score_ended_run(reference, run.answer, run.ending)["right"]


@dataclass(frozen=True)
class StudyResult:
    model: ModelEntry
    plan: Plan
    folder: Path
    runs: dict[RunKey, Run]
    """The plan's finished runs, of this call and of earlier ones."""
    faults: dict[RunKey, FaultRecord]
    """The last fault of each run that this call gave up on."""
    cap: str | None = None
    """The cap that stopped this call, if one did."""
    spent: Spent | None = None
    """By the whole study folder, with faults and killed runs. None if this call ran nothing."""

    @property
    def missing(self) -> list[RunKey]:
        return [key for key, _ in self.plan.runs(self.model.id) if key not in self.runs]

    def verdicts(self, item: Item) -> list[bool | None]:
        """Say whether each pass was right; None where it has no run."""
        keys = (item.key(self.model.id, pass_ + 1) for pass_ in range(self.plan.passes))
        return [is_right(self.plan, item, self.runs[k]) if k in self.runs else None for k in keys]

    def tally(self, item: Item) -> Tally:
        verdicts = [verdict for verdict in self.verdicts(item) if verdict is not None]
        return Tally(runs=len(verdicts), right=sum(verdicts))

    def score(
        self, setting: str = "record", version: str = "original", *, answerable: bool = True
    ) -> PassScore | None:
        """Compute pass^3 on the answerable questions, or on the others.

        With fewer passes, it is pass^1 or pass^2.
        """
        tallies = [
            self.tally(item)
            for item in self.plan.items
            if (item.setting, item.question.version) == (setting, version)
            and item.question.answerable == answerable
        ]
        return pass_score(tallies, k=min(3, self.plan.passes))
