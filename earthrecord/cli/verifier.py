"""`earthrecord verifier`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from earthrecord.cli.flags import (
    AgentFlags,
    CapFlags,
    Gpus,
    Model,
    ModelFlags,
    Out,
    SandboxFlags,
    agent_option,
    parse_memory,
    parse_work_size,
    sandbox_option,
    split,
)
from earthrecord.cli.groups import App
from earthrecord.cli.output import (
    JsonFile,
    OutputFlags,
    PageFlags,
    print_blocks,
    resumable,
    save_json,
)
from earthrecord.errors import InputError
from earthrecord.support.quantities import parse_duration

_SIX = "openearthmap, bright, hrsid, pastis, open-canopy, lrs-gro"
_OWN = "  [default: the task's]"

few_option = partial(Option, rich_help_panel="Few labels")
harness_option = partial(Option, rich_help_panel="What the agent gets")
record_option = partial(Option, rich_help_panel="For a record")

TaskFolder = Annotated[Path, Argument(metavar="TASK", help="A folder that `make` wrote.")]
Ignore = Annotated[
    str | None, Option(metavar="N,...", help="For miou, true values to drop.  [default: 255]")
]


@dataclass(frozen=True)
class TaskLimitFlags:
    """Limits in place of those of task.toml."""

    budget: Annotated[
        str | None, sandbox_option(metavar="TIME", help=f"The agent's time, such as 30m.{_OWN}")
    ] = None
    max_calls: Annotated[
        int | None, sandbox_option(metavar="N", min=0, help=f"A cap on `verify` calls.{_OWN}")
    ] = None
    pipeline_timeout: Annotated[
        str | None, sandbox_option(metavar="TIME", help=f"A pipeline's time limit.{_OWN}")
    ] = None
    message_limit: Annotated[
        int, sandbox_option(metavar="N", min=3, help="The agent's messages.")
    ] = 10_000
    cpus: Annotated[
        float | None, sandbox_option(metavar="N", min=0.01, help=f"CPUs of each sandbox.{_OWN}")
    ] = None
    memory: Annotated[
        str | None, sandbox_option(metavar="SIZE", help=f"Memory of each sandbox.{_OWN}")
    ] = None
    work_size: Annotated[
        str | None, sandbox_option(metavar="SIZE", help=f"The most that /work may hold.{_OWN}")
    ] = None


@dataclass(frozen=True)
class FewLabelFlags:
    few: Annotated[
        int | None,
        few_option(
            metavar="N", min=1, help="Label only N training samples; the others stay unlabelled."
        ),
    ] = None
    no_pool: Annotated[
        bool, few_option("--no-pool", help="Give the agent no samples without labels.")
    ] = False
    select: Annotated[
        str | None,
        few_option(metavar="NAME", help="Choose the few by stratum, spread or k-center."),
    ] = None
    features: Annotated[
        Path | None,
        few_option(metavar="FILE", help="For k-center: CSV or .npz.  [default: the encoder's]"),
    ] = None


@dataclass(frozen=True)
class HarnessFlags:
    """What the agent gets besides the samples."""

    encoder: Annotated[
        str | None,
        harness_option(metavar="NAME", help="Pretrained weights of timm's, such as resnet18."),
    ] = None
    starter_steps: Annotated[
        int, harness_option(metavar="N", min=1, help="How long the starter fine-tunes them.")
    ] = 300
    extra: Annotated[Path | None, harness_option(metavar="FOLDER", help="Further files.")] = None
    budget: Annotated[str, harness_option(metavar="TIME", help="The agent's working time.")] = "12h"
    pipeline_timeout: Annotated[
        str, harness_option(metavar="TIME", help="A pipeline's time limit.")
    ] = "1h"
    max_calls: Annotated[
        int | None, harness_option(metavar="N", min=0, help="A cap on `verify` calls.")
    ] = None


@dataclass(frozen=True)
class RecordFlags:
    collection: Annotated[
        str | None, record_option(metavar="NAME", help="Needed if the view has several.")
    ] = None
    bands: Annotated[
        str | None,
        record_option(metavar="NAME,...", help="[default: all that have the commonest unit]"),
    ] = None
    satellite: Annotated[
        str | None,
        record_option(metavar="NAME", help="Predict this satellite's scenes from the others'."),
    ] = None
    side: Annotated[
        int, record_option(metavar="PIXELS", min=1, help="Of a larger site, use only the middle.")
    ] = 256


def make(
    *,
    layout: Annotated[
        str,
        Argument(
            metavar="LAYOUT",
            help=f"{_SIX}; folders; record, a view without labels; or sample, a synthetic dataset.",
        ),
    ],
    source: Annotated[Path | None, Argument(metavar="FOLDER", help="The dataset.")] = None,
    to: Annotated[
        Path | None, Option(metavar="FOLDER", help="The task's folder.  [default: tasks/LAYOUT]")
    ] = None,
    samples: Annotated[
        Path | None, Option(metavar="FILE", help="A table of id, split, stratum, group, lon, lat.")
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", help="Seeds the splits, and the choice that --few makes.")
    ] = 0,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="For folders, as in `score`.  [default: miou]")
    ] = None,
    ignore: Ignore = None,
    drop_duplicates: Annotated[
        bool, Option("--drop-duplicates", help="Drop an input that a sealed split has too.")
    ] = False,
    labels: FewLabelFlags,
    harness: HarnessFlags,
    record: RecordFlags,
    sandbox_flags: SandboxFlags,
    gpus: Gpus = None,
) -> None:
    """Turn a labelled dataset, or a site's record, into a task folder."""
    import shlex

    from earthrecord.engine.options import with_groups
    from earthrecord.verifier import MakeOptions, make_task

    own = MakeOptions(
        seed=seed,
        samples=samples,
        metric=metric,
        ignore=_values(ignore),
        drop_duplicates=drop_duplicates,
        few=labels.few,
        drop_pool=labels.no_pool,
        select=labels.select,
        features=labels.features,
        encoder=harness.encoder,
        starter_steps=harness.starter_steps,
        extra=harness.extra,
        budget_s=parse_duration(harness.budget),
        pipeline_timeout_s=parse_duration(harness.pipeline_timeout),
        max_calls=harness.max_calls,
        collection=record.collection,
        bands=split(record.bands),
        satellite=record.satellite,
        side_px=record.side,
    )
    options = with_groups(own, sandbox_flags.options(gpus))
    task = make_task(layout, source, to or Path("tasks", layout), options)
    counts = ", ".join(f"{name} {number:,}" for name, number in task.facts.samples.items())
    command = (
        f"earthrecord verifier run {shlex.quote(str(task.folder))} --model baseline/self-training"
    )
    wrote = f"Wrote {task.folder}, with these samples: {counts}. Try it with no key:\n  {command}"
    print_blocks([wrote, *task.facts.notes])


def run(
    *,
    task: TaskFolder,
    model: Model,
    out: Out = Path("results"),
    finish: Annotated[
        bool, Option("--finish", help="End a stopped run: test its best pipeline.")
    ] = False,
    model_flags: ModelFlags,
    caps: CapFlags,
    own_agent: AgentFlags,
    compact_at: Annotated[
        int | None,
        agent_option(
            metavar="TOKENS",
            min=0,
            help="Have the model sum up a longer conversation; 0 for never.  [default: 100000]",
        ),
    ] = None,
    sandbox_flags: SandboxFlags,
    gpus: Gpus = None,
    limits: TaskLimitFlags,
    output: PageFlags,
) -> None:
    """Give an agent a task, and test its best pipeline once."""
    from earthrecord.engine.options import with_groups
    from earthrecord.verifier import VerifierOptions, run_task

    timeout = limits.pipeline_timeout
    own = VerifierOptions(
        out=out,
        finish=finish,
        budget_s=parse_duration(limits.budget) if limits.budget else None,
        max_calls=limits.max_calls,
        pipeline_timeout_s=parse_duration(timeout) if timeout else None,
        messages=limits.message_limit,
        compact_at_tokens=compact_at,
        cpus=limits.cpus,
        memory_bytes=parse_memory(limits.memory) if limits.memory else None,
        work_bytes=parse_work_size(limits.work_size) if limits.work_size else None,
    )
    options = with_groups(
        own, model_flags.options(), caps.options(), own_agent.options(), sandbox_flags.options(gpus)
    )
    with resumable():
        result = run_task(task, model_flags.entry(model), options)
    output.show_result(result)
    if result.test_score is None:
        raise typer.Exit(1)


def report(
    *,
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Folders that `make` wrote.")],
    model: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME,...", help="Only these models.  [default: all]"),
    ] = None,
    out: Out = Path("results"),
    output: PageFlags,
) -> None:
    """Show a run's lineage, or compare several runs."""
    from earthrecord.verifier import compare_runs

    comparison = compare_runs(tasks, [name for text in model or () for name in split(text)], out)
    is_one_run = len(comparison.results) == len(tasks) == 1
    output.show_result(comparison.results[0] if is_one_run else comparison)


def grade(
    *,
    task: TaskFolder,
    pipeline: Annotated[Path, Argument(metavar="PIPELINE", help="A folder with predict.py.")],
    split_name: Annotated[
        str, Option("--split", metavar="NAME", help="validation or test.")
    ] = "validation",
    sandbox_flags: SandboxFlags,
    gpus: Gpus = None,
    json_file: JsonFile = None,
) -> None:
    """Score a pipeline of your own, and say why if it fails."""
    from earthrecord.engine.options import with_groups
    from earthrecord.verifier import VerifierOptions, grade_pipeline

    options = with_groups(VerifierOptions(), sandbox_flags.options(gpus))
    status, value, cause = grade_pipeline(task, pipeline, split_name, options)
    if value is None:
        print_blocks([f"No score ({status.replace('_', ' ')}). {cause}"])
        raise typer.Exit(1)
    print_blocks([f"{value:.4f} on the {split_name} split."])
    save_json(json_file, {"score": value})


def score(
    *,
    name: Annotated[str, Argument(metavar="NAME", help=f"{_SIX}, or plain miou.")],
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="A folder, or lrs-gro's one file of results.")
    ],
    labels: Annotated[
        Path | None, Argument(metavar="LABELS", help="A folder with files of the same names.")
    ] = None,
    ignore: Ignore = None,
    output: OutputFlags,
) -> None:
    """Apply a benchmark's metric to your predictions."""
    from earthrecord.cli.summaries.metric import score_blocks
    from earthrecord.verifier import score_folders

    found = score_folders(name, predictions, labels, _values(ignore))
    output.show(score_blocks(found), {"score": found.score, **found.details, "notes": found.notes})


def _values(text: str | None) -> list[int] | None:
    try:
        return None if text is None else list(map(int, split(text)))
    except ValueError:
        raise InputError(f"--ignore takes whole numbers, such as 0,255, not {text!r}.") from None


app = App("Let an agent build a model, and score it on data it never sees.")
for command in (make, run, report, grade, score):
    app.add(command)
