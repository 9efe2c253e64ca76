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

_SAME_MEANING = (
    "You compare an answer with the reference answer to a question about Earth observation. "
    "Decide whether they mean the same. Wording, order and units may differ; facts may not. "
    "An answer that hedges between possibilities does not mean the same."
)


class OpenAnswer(NamedTuple):
    question: str
    reference: str
    answer: str


@dataclass
class Judge:
    model: ModelEntry
    options: EngineOptions
    progress: Progress
    was_asked: bool = False
    lacking: int = 0
    """Verdicts that were asked for and not given."""

    def check(self) -> None:
        """A missing key or price should show before the replies are paid for, not after."""
        from earthrecord.agent.connect import connect

        Budget(self.options, [self.model])
        connect(self.model)

    def verdicts(self, briefs: Mapping[Name, Brief]) -> dict[Name, dict[str, Any]] | None:
        """All of them, or None: a judge's failure must not pass for a verdict."""
        given = judge(self.model.with_defaults(temperature=0), briefs, self.options, self.progress)
        self.was_asked = self.was_asked or bool(briefs)
        self.lacking += len(briefs) - len(given)
        return given if len(given) == len(briefs) else None

    def same_meaning(self, answers: Mapping[Name, OpenAnswer]) -> dict[Name, bool] | None:
        form = {"reason": {"type": "string"}, "is_same_meaning": {"type": "boolean"}}
        given = self.verdicts(
            {name: judge_brief(_SAME_MEANING, a._asdict(), **form) for name, a in answers.items()}
        )
        return None if given is None else {n: v["is_same_meaning"] for n, v in given.items()}
