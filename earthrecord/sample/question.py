"""A sample question with its reference, and the lines that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from earthrecord.authoring.alterations import Alteration
from earthrecord.sample.chance import digest
from earthrecord.sample.ground import Ground
from earthrecord.sample.plain import Plain

Line = dict[str, Any]

NO_CHANGE = "no_significant_change"


@dataclass(frozen=True)
class Field:
    """One field of an answer: what the agent is told of it, and how it is scored."""

    name: str
    kind: str
    reference: object
    shown: Line = field(default_factory=dict)
    scoring: Line = field(default_factory=dict)


def number(name: str, desc: str, truth: float, *, within: float) -> Field:
    accepted = [round(truth - within, 4), round(truth + within, 4)]
    return Field(name, "num", round(truth, 4), {"desc": desc}, {"range": accepted})


def choice(name: str, options: Sequence[str], truth: str) -> Field:
    return Field(name, "choice", truth, {"options": list(options)})


def direction(change: float, threshold: float) -> Field:
    moved = "increase" if change > 0 else "decrease"
    truth = NO_CHANGE if abs(change) < threshold else moved
    return choice("direction", ["increase", "decrease", NO_CHANGE], truth)


@dataclass(frozen=True, kw_only=True)
class Question:
    id: str
    site: Ground | Plain
    text: str
    fields: list[Field]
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
        return self.site.name if version == "original" else f"{self.id}-{version}"

    def question_lines(self, seed: int) -> list[Line]:
        alterations: dict[str, Line | None] = {"original": None}
        if self.alteration:
            alterations["altered"] = self.alteration.line()
        if self.has_placebo:
            alterations["placebo"] = {"type": "placebo"}
        return [self._line(version, how, seed) for version, how in alterations.items()]

    def reference_line(self) -> Line:
        return {
            "id": self.id,
            "conclusion": self.rule or self.fields[0].name,
            "fields": [
                {"name": each.name, "kind": each.kind, "reference": each.reference, **each.scoring}
                for each in self.fields
            ],
        }

    def _line(self, version: str, alteration: Line | None, seed: int) -> Line:
        lons, lats = zip(*self.site.core_area["coordinates"][0], strict=True)
        return {
            "id": self.id,
            "version": version,
            "pair": self.id,
            "view": self.view(version),
            "question": self.text,
            "location": f"Longitude {min(lons):.4f} to {max(lons):.4f}, "
            f"latitude {min(lats):.4f} to {max(lats):.4f}.",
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
