"""The sections of benchmark.yaml that are about pixels: how to read them, and how to alter them."""

import datetime
import difflib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from earthrecord.authoring.pairs.alterations import Alteration
from earthrecord.rasters.products import PRODUCTS
from earthrecord.rasters.rules import PLACEHOLDERS, Rule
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


class MaskSpec(Section, frozen=True):
    """A rule's `mask`: the quality band, and either its clear codes or its unwanted bits."""

    band: str
    clear: list[int] = Field(default_factory=list)
    bits: list[Annotated[int, Field(ge=0, le=31)]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_codes_or_bits(self) -> Self:
        if bool(self.clear) == bool(self.bits):
            raise ValueError("give either `clear`, the codes to keep, or `bits`, those to mask")
        return self

    def table(self) -> dict[str, Any]:
        numbers = ", ".join(map(str, self.clear or self.bits))
        if self.clear:
            meaning = f"{self.band}: a pixel is clear if its code is one of {numbers}."
        else:
            meaning = f"{self.band}: a pixel is clear if it has none of the bits {numbers}."
        return self.model_dump(exclude_defaults=True) | {"meaning": meaning}


class RuleSpec(Section, frozen=True):
    """One of a site's `rules`. `rasters.rules.Rule` says what the keys mean."""

    match: Annotated[str, Field(min_length=1)] | None = None
    regex: str | None = None
    for_product: str | None = None
    for_bands: list[str] | None = None
    start: str | None = Field(default=None, alias="from")
    end: str | None = Field(default=None, alias="to")
    product: Annotated[str, Field(pattern=r"^\w[\w .-]*$")] | None = None
    satellite: str | None = None
    date: str | None = None
    band: str | None = None
    bands: list[str | None] | None = None
    ignore: bool | None = None
    scale: float | None = None
    offset: float | None = None
    nodata: float | Literal["none"] | None = None
    valid: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    units: str | None = None
    mask: MaskSpec | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.match and self.regex:
            raise ValueError("give `match` or `regex`, and not both")
        if self.scale == 0:
            raise ValueError("a `scale` of 0 would make every value the same")
        if self.valid and self.valid[0] >= self.valid[1]:
            raise ValueError("`valid` is the lowest stored number, then the highest")
        if self.product and self.product not in PRODUCTS:
            for known in difflib.get_close_matches(self.product, PRODUCTS, 1, cutoff=0.85):
                if known.casefold() != self.product.casefold():
                    raise ValueError(f"the product {self.product!r} is not known; {known!r} is")
        try:
            pattern = Rule.from_table(self.table()).pattern
        except re.error as error:
            raise ValueError(f"the pattern cannot be used: {error.msg}") from None
        names = re.findall(r"\{(\w*)\}", self.match or "") or (
            pattern.groupindex if pattern else ()
        )
        for name in names:
            if name not in PLACEHOLDERS:
                raise unknown_name_error("placeholder", name, PLACEHOLDERS)
        if {"month", "day", "doy"} & set(names) and "year" not in names:
            raise ValueError("a month or a day needs a {year} too")
        if "day" in names and "month" not in names:
            raise ValueError("{day} needs a {month} too. The day of the year is {doy}")
        return self

    def table(self) -> dict[str, Any]:
        """Write it as a view carries it."""
        table = self.model_dump(by_alias=True, exclude_none=True)
        for key, day_in_year in (("from", "01-01"), ("to", "12-31"), ("date", "01-01")):
            if key in table:
                table[key] = str(_parse_day(table[key], day_in_year=day_in_year))
        if self.mask:
            table["mask"] = self.mask.table()
        return table


class AlterationSpec(Section, frozen=True):
    """A question's `altered` section. `from` and `to` are each a year or a day."""

    type: str | None = None
    satellite: str | None = None
    band: str | None = None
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
        if not (self.type or self.band):
            raise ValueError("give a `type`, or a `band` with its `satellite`")
        name = self.type or " of ".join(filter(None, (self.band, self.satellite)))
        return Alteration(name, self.scale, self.shape, start, end, self.satellite, self.band)


def _parse_day(text: str | None, *, day_in_year: str) -> datetime.date | None:
    """Parse a day, or a year alone, which stands for `day_in_year` of that year."""
    if not text:
        return None
    if len(text) == 4:
        text = f"{text}-{day_in_year}"
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"write {text!r} as a year, or as YYYY-MM-DD") from None
