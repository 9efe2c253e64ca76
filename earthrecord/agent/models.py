"""Which model a name stands for: an entry of models.yaml, a baseline, or any Inspect model."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from earthrecord.agent.baselines import BASELINES
from earthrecord.data.text import Line, validated
from earthrecord.data.yaml_file import read_yaml
from earthrecord.errors import InputError, unknown
from earthrecord.files import StrPath, bundled

BASELINE_MODELS = tuple(f"baseline/{name}" for name in BASELINES)

# How a model is reached is no part of what it is, and may be secret.
_ACCESS_ARGUMENT = re.compile(r"key|secret|password|credential|header|url|(^|_)token$", re.I)


class ModelEntry(Line, frozen=True, extra="forbid"):
    name: str
    """For people."""
    model: str
    """Inspect's name, `provider/model`."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    model_args: dict[str, Any] = Field(default_factory=dict)

    @property
    def id(self) -> str:
        """The name in records."""
        return self.model.rpartition("/")[2]

    @property
    def is_baseline(self) -> bool:
        return self.model in BASELINE_MODELS

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that shape the model's behaviour, without addresses and keys."""
        return {k: v for k, v in self.model_args.items() if not _ACCESS_ARGUMENT.search(k)}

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

    @field_validator("model_args", mode="before")
    @classmethod
    def _plain_values(cls, arguments: object) -> object:
        return json.loads(json.dumps(arguments or {}, default=str))


def load_models(config: StrPath | None = None) -> list[ModelEntry]:
    """The entries of a models.yaml; by default, the published models."""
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
    """An entry's name, its Inspect name and its id all select the entry, options included."""
    entries = load_models(config)
    for spelling in ("name", "model", "id"):
        found = [e for e in entries if getattr(e, spelling).casefold() == name.strip().casefold()]
        if len(found) > 1:
            choices = " or ".join(repr(entry.name) for entry in found)
            raise InputError(f"Several entries use the model {name!r}. Name one: {choices}.")
        if found:
            return found[0]
    if name in BASELINE_MODELS or ("/" in name and not name.startswith("baseline/")):
        return validated(ModelEntry, {"name": name, "model": name}, "--model")
    known = [entry.name for entry in entries] + [entry.model for entry in entries]
    advice = "Any Inspect model name works too, in the form provider/model."
    raise unknown("model", name, [*BASELINE_MODELS, *known], advice)
