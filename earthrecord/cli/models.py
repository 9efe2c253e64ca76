"""The options that say which models to run, and how."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from earthrecord.cli.options import key_values, split
from earthrecord.errors import InputError

if TYPE_CHECKING:
    from earthrecord.agent.models import ModelEntry

Models = Annotated[
    list[str],
    Option(
        "--model",
        "--models",
        metavar="NAME,...",
        help="An Inspect model (openai/gpt-6-sol), a name from models.yaml ('Opus 5.5'), "
        "baseline/naive, baseline/careful, or all.",
    ),
]
Model = Annotated[
    str,
    Option("--model", metavar="NAME", help="An Inspect model, or a name from models.yaml."),
]
ServerWait = Annotated[
    float, Option(metavar="SECONDS", min=0, help="Wait for a model server that is starting.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A models.yaml in place of the built-in one.")
]
Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="Record the model's runs under this name.")
]
Effort = Annotated[str | None, Option(metavar="LEVEL", help="Such as low, medium or high.")]
ModelArguments = Annotated[
    list[str] | None,
    Option("--model-arg", "-M", metavar="KEY=VALUE", help="For Inspect's provider."),
]
PriceText = Annotated[
    str | None,
    Option(
        "--price",
        metavar="IN,OUT",
        help="Dollars for a million tokens. Cache reads and writes may follow.",
    ),
]
MaxCost = Annotated[
    float | None, Option(metavar="DOLLARS", help="A cap on the whole study, across resumes.")
]
MaxTokens = Annotated[
    int | None, Option(metavar="N", help="A cap on the whole study, cached tokens included.")
]
Agent = Annotated[str | None, Option(metavar="FILE.py:NAME", help="Your Inspect agent or solver.")]
AgentCommand = Annotated[
    str | None, Option(metavar="COMMAND", help="Your agent, as a program in the sandbox.")
]
AgentDir = Annotated[Path | None, Option(metavar="FOLDER", help="Shown read-only at /agent.")]
Judge = Annotated[str | None, Option(metavar="MODEL", help="A model that gives the verdicts.")]
Redo = Annotated[
    str | None,
    Option(
        metavar="ENDING,...",
        help="After a repair, do again the runs that ended so, such as context_overflow.",
    ),
]
MaxSamples = Annotated[
    int | None, Option(metavar="N", min=1, help="Runs at once.  [default: suits the host]")
]


def chosen_models(
    names: list[str],
    config: Path | None,
    name: str | None,
    price: str | None,
    reasoning_effort: str | None,
    arguments: list[str] | None,
) -> list["ModelEntry"]:
    from earthrecord.agent.models import Price, resolve_models

    entries = resolve_models([each for text in names for each in split(text)], config)
    if len(entries) > 1 and (name or price):
        raise InputError("--name and --price suit one model. For several, use a models.yaml.")
    changes: dict[str, object] = {"name": name, "record_as": name} if name else {}
    changes |= {"price": Price.parse(price)} if price else {}
    changes |= {"reasoning_effort": reasoning_effort} if reasoning_effort else {}
    added = {k: _typed(v) for k, v in key_values(arguments, "--model-arg").items()}
    return [e.changed(e.name, **changes, model_args=e.model_args | added) for e in entries]


def chosen_model(
    model: str,
    config: Path | None,
    name: str | None,
    price: str | None,
    reasoning_effort: str | None,
    arguments: list[str] | None,
) -> "ModelEntry":
    entry, *others = chosen_models([model], config, name, price, reasoning_effort, arguments)
    if others:
        raise InputError("This command takes one model at a time.")
    return entry


def _typed(value: str) -> object:
    import json

    try:
        return json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return value
