"""The sections of benchmark.yaml that are about pixels: how to read them, and how to alter them."""

from datetime import date
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from earthrecord.authoring.alterations import Alteration
from earthrecord.support.checks import unknown_name_error


class Section(
    BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
):
    """A mapping in the file. An unknown key is refused, with the nearest known ones."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if isinstance(value, dict):
            for key in value:
                if key not in known:
                    raise unknown_name_error("key", key, known)
        return value


class AlterationSpec(Section, frozen=True):
    """A question's `altered` section. `from` and `to` are each a year or a day."""

    type: str
    scale: float | None = None
    shape: Literal["step", "ramp"] = "step"
    start: str | None = Field(default=None, alias="from")
    end: str | None = Field(default=None, alias="to")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        self.alteration()
        return self

    def alteration(self) -> Alteration:
        start = _parse_day(self.start, day_in_year="01-01")
        end = _parse_day(self.end, day_in_year="12-31")
        return Alteration(self.type, self.scale, self.shape, start, end)


def _parse_day(text: str | None, *, day_in_year: str) -> date | None:
    """Parse a day, or a year alone, which stands for `day_in_year` of that year."""
    if not text:
        return None
    if len(text) == 4:
        text = f"{text}-{day_in_year}"
    return date.fromisoformat(text)
