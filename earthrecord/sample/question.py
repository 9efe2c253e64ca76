"""A sample question with its reference, and the lines that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.pairs.alterations import Alteration
from earthrecord.sample.randomness import digest
from earthrecord.sample.sites import SampleSite

Line = dict[str, Any]

NO_CHANGE = "no_significant_change"


@dataclass(frozen=True)
class AnswerField:
    """One field of an answer: what the agent is told of it, and how it is scored."""

    name: str
    kind: str
    reference: object
    shown: Line = field(default_factory=dict)
    """Further keys of its entry in questions.jsonl."""
    scoring: Line = field(default_factory=dict)
    """Further keys of its entry in references.jsonl."""


def number_field(name: str, desc: str, truth: float, *, within: float) -> AnswerField:
    """Make a field for a number that is right `within` some distance of the truth."""
    accepted = [round(truth - within, 4), round(truth + within, 4)]
    return AnswerField(name, "num", round(truth, 4), {"desc": desc}, {"range": accepted})


def choice_field(name: str, options: Sequence[str], truth: str) -> AnswerField:
    """Make a field for one of some options."""
    return AnswerField(name, "choice", truth, {"options": list(options)})


def direction_field(change: float, threshold: float) -> AnswerField:
    """Make a field for the direction of a change, which is none if it is under `threshold`."""
    if abs(change) < threshold:
        truth = NO_CHANGE
    elif change > 0:
        truth = "increase"
    else:
        truth = "decrease"
    return choice_field("direction", ["increase", "decrease", NO_CHANGE], truth)


@dataclass(frozen=True, kw_only=True)
class SampleQuestion:
    """A question on a simulated site, with its reference and the pair versions to make."""

    id: str
    site: SampleSite
    text: str
    fields: list[AnswerField]
    task: str
    theme: str
    period_years: int
    landsat_sensors: int
    difficulty: str
    rule: list[str] | None = None
    """The conclusion rule. Without one, the first field is the conclusion."""
    question_class: str = "computable"
    reference_source: str = "method"
    site_role: str = "obscure"
    alteration: Alteration | None = None
    has_placebo: bool = False

    def view(self, version: str) -> str:
        """Name the view of one of its versions."""
        return self.site.name if version == "original" else f"{self.id}-{version}"

    def question_lines(self, seed: int) -> list[Line]:
        """Make its lines of questions.jsonl, one for each version."""
        alterations: dict[str, Line | None] = {"original": None}
        if self.alteration:
            alterations["altered"] = self.alteration.line()
        if self.has_placebo:
            alterations["placebo"] = {"type": "placebo"}
        return [self._line(version, how, seed) for version, how in alterations.items()]

    def reference_line(self) -> Line:
        """Make its line of references.jsonl."""
        return {
            "id": self.id,
            "conclusion": self.rule or self.fields[0].name,
            "fields": [
                {"name": each.name, "kind": each.kind, "reference": each.reference, **each.scoring}
                for each in self.fields
            ],
        }

    def _line(self, version: str, alteration: Line | None, seed: int) -> Line:
        return {
            "id": self.id,
            "version": version,
            "pair": self.id,
            "view": self.view(version),
            "question": self.text,
            "location": Area([self.site.core_area["coordinates"]]).location,
            "fields": [
                {"name": each.name, "kind": each.kind, **each.shown} for each in self.fields
            ],
            "canary": f"ERC-{digest(seed, f'canary/{self.id}').hex()[:16]}",
            "site": self.site.name,
            "theme": self.theme,
            "task": self.task,
            "class": self.question_class,
            "site_role": self.site_role,
            "reference_source": self.reference_source,
            "no_change_reference": self.fields[0].reference in (NO_CHANGE, "no"),
            "period_years": self.period_years,
            "landsat_sensors": self.landsat_sensors,
            "difficulty": self.difficulty,
            "alteration": alteration,
            "synthetic": True,
        }
