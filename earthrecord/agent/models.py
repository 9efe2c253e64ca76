"""Which model a name stands for: an entry of models.yaml, a baseline, or any Inspect model."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from earthrecord.agent.rates import ListPrice
from earthrecord.agent.rates import Price as Price
from earthrecord.baselines import BASELINES
from earthrecord.errors import InputError
from earthrecord.records.options import holds_headers, is_secret, storable
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.support.places import bundled
from earthrecord.support.text import UserWrittenModel, validated
from earthrecord.support.yaml_file import read_yaml

SELF_TRAINING = "baseline/self-training"
"""For verifier tasks."""
QUESTION_BASELINES = tuple(f"baseline/{name}" for name in BASELINES)
BASELINE_MODELS = (*QUESTION_BASELINES, SELF_TRAINING)


class ModelEntry(UserWrittenModel, frozen=True, extra="forbid"):
    name: str
    """For people."""
    model: str
    """Inspect's name, `provider/model`."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    model_args: dict[str, Any] = Field(default_factory=dict)
    generate: dict[str, Any] = Field(default_factory=dict)
    """Fields of Inspect's GenerateConfig, such as `temperature` and `max_tokens`."""
    price: Price | None = None
    record_as: str | None = Field(default=None, pattern=r"\S")

    @property
    def id(self) -> str:
        """The name in records."""
        return self.record_as or self.model.rpartition("/")[2]

    def without_keys(self) -> "ModelEntry":
        """Drop the keys among `model_args` and their headers, for a worker that has its own."""
        kept = {k: v for k, v in self.model_args.items() if not is_secret(k, v)}
        for name, headers in kept.items():
            if holds_headers(name) and isinstance(headers, dict):
                kept[name] = {k: v for k, v in headers.items() if not is_secret(k, v)}
        return self.model_copy(update={"model_args": kept})

    def changed(self, place: str, **changes: object) -> "ModelEntry":
        """Copy the entry with changes. An error names `place`."""
        fields = self.model_dump()
        if isinstance(self.price, ListPrice):  # it may not hold for the changed entry
            del fields["price"]
        return validated(ModelEntry, {**fields, **changes}, place)

    def with_defaults(self, **generate: object) -> "ModelEntry":
        """Add settings for generation, except those that the entry sets itself."""
        return self.model_copy(update={"generate": generate | self.generate})

    @property
    def is_baseline(self) -> bool:
        return self.model in BASELINE_MODELS

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that shape the model's behaviour, without addresses and keys."""
        return storable({**self.model_args, **self.generate})

    @field_validator("model")
    @classmethod
    def _has_provider(cls, model: str) -> str:
        if not re.fullmatch(r"[^/\s]+/.*[^/\s]", model):
            raise ValueError(f"{model!r} is not an Inspect model name, like openai/gpt-6-sol")
        return model

    @field_validator("reasoning_effort", mode="before")
    @classmethod
    def _default_is_not_sent(cls, effort: object) -> object:
        return None if effort == "default" else effort

    @field_validator("model_args", "generate", mode="before")
    @classmethod
    def _plain_values(cls, arguments: object) -> object:
        if isinstance(arguments, dict):
            for key, value in arguments.items():
                if str(value).lower() in ("yes", "no", "on", "off"):  # as text, each would be true
                    raise ValueError(f"write true or false for {key}, not {value}")
        return json.loads(json.dumps(arguments or {}, default=str))


def load_models(config: StrPath | None = None) -> list[ModelEntry]:
    """Read the entries of a models.yaml; by default, the published models."""
    path = Path(config) if config else bundled("configs") / "models.yaml"
    document = read_yaml(path)
    items: Any = document.get("models") if isinstance(document, dict) else None
    if not isinstance(items, list):
        raise InputError(f"{path} must have a list `models`, each entry with `name` and `model`.")
    entries: dict[str, ModelEntry] = {}
    for index, item in enumerate(items):
        place = f"{path}, line {getattr(items, 'lc').item(index)[0] + 1}"  # noqa: B009
        entry = validated(ModelEntry, item, place)
        if entries.setdefault(entry.name.casefold(), entry) is not entry:
            raise InputError(f"{place}, field name: {entry.name!r} is there twice.")
    return list(entries.values())


def resolve_model(name: str, config: StrPath | None = None) -> ModelEntry:
    """Find the model that a name stands for.

    An entry's name, its Inspect name and its id all select the entry, with its options.
    """
    entries = load_models(config)
    for spelling in ("name", "model", "id"):
        found = [e for e in entries if getattr(e, spelling).casefold() == name.strip().casefold()]
        if len(found) > 1:
            choices = " or ".join(repr(entry.name) for entry in found)
            raise InputError(f"Several entries use the model {name!r}. Name one: {choices}.")
        if found:
            return found[0]
    if name in BASELINE_MODELS or ("/" in name and not name.startswith("baseline/")):
        price = {"input": 0, "output": 0} if name in BASELINE_MODELS else None
        return validated(ModelEntry, {"name": name, "model": name, "price": price}, "--model")
    known = [entry.name for entry in entries] + [entry.model for entry in entries]
    advice = "Any Inspect model name works too, in the form provider/model."
    raise unknown_name_error("model", name, [*BASELINE_MODELS, *known], advice)


def resolve_models(
    models: Iterable[str | ModelEntry], config: StrPath | None = None
) -> list[ModelEntry]:
    """Find several models. `all` stands for every entry of the models.yaml."""
    entries: dict[str, ModelEntry] = {}
    for model in models:
        if isinstance(model, ModelEntry):
            found = [model]
        else:
            found = load_models(config) if model == "all" else [resolve_model(model, config)]
        for entry in found:
            if (other := entries.setdefault(entry.id, entry)) != entry:
                raise InputError(
                    f"{other.name} and {entry.name} would both be recorded as {entry.id!r}. Give "
                    "one a `record_as` in models.yaml, or run it alone with --name."
                )
    if not entries:
        raise InputError("The list of models is empty.")
    return list(entries.values())
