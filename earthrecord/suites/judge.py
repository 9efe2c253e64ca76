"""The model that gives a suite's verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from earthrecord.agent.job import Brief
from earthrecord.agent.models import ModelEntry
from earthrecord.engine.budget import Budget
from earthrecord.engine.judging import Name, judge, judge_brief
from earthrecord.engine.options import EngineOptions
from earthrecord.progress import Progress

SAME_MEANING = (
    "You compare an answer with the reference answer to a question about Earth observation. "
    "Decide whether they mean the same. Wording, order and units may differ; facts may not. "
    "An answer that hedges between possibilities does not mean the same."
)


class OpenAnswer(NamedTuple):
    """An answer in free text. The judge is shown these fields under these names."""

    question: str
    reference: str
    answer: str


@dataclass
class Judge:
    """Asks a model for verdicts, and keeps them so that none is paid for twice."""

    model: ModelEntry
    options: EngineOptions
    progress: Progress
    was_asked: bool = False
    lacking: int = 0
    """Verdicts that were asked for and not given."""

    def check(self) -> None:
        """Raise now for a missing key or price, before the replies are paid for."""
        from earthrecord.agent.connect import connect

        Budget(self.options, [self.model])
        connect(self.model)

    def verdicts(self, briefs: Mapping[Name, Brief]) -> dict[Name, dict[str, Any]] | None:
        """Get a verdict on each brief. Return None if any is lacking.

        A judge's failure must not pass for a verdict.
        """
        given = judge(self.model.with_defaults(temperature=0), briefs, self.options, self.progress)
        self.was_asked = self.was_asked or bool(briefs)
        self.lacking += len(briefs) - len(given)
        return given if len(given) == len(briefs) else None

    def same_meaning(
        self, answers: Mapping[Name, OpenAnswer], instruction: str = SAME_MEANING
    ) -> dict[Name, bool] | None:
        """Ask whether each answer means what its reference does. None if a verdict is lacking."""
        schema = {"reason": {"type": "string"}, "is_same_meaning": {"type": "boolean"}}
        briefs = {
            name: judge_brief(instruction, answer._asdict(), **schema)
            for name, answer in answers.items()
        }
        verdicts = self.verdicts(briefs)
        if verdicts is None:
            return None
        return {name: verdict["is_same_meaning"] for name, verdict in verdicts.items()}
