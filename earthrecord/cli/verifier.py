"""`earthrecord verifier`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from earthrecord.cli import models
from earthrecord.cli.options import Backend, Image, Out, split
from earthrecord.cli.output import Format, HtmlFile, JsonFile, finish, print_blocks, save_json
from earthrecord.cli.stopping import resumable
from earthrecord.errors import InputError
from earthrecord.units import parse_duration

app = typer.Typer(
    help="Let an agent build a model, and score it on data it never sees.", no_args_is_help=True
)

_SIX = "openearthmap, bright, hrsid, pastis, open-canopy, lrs-gro"
_OWN = "  [default: the task's]"

TaskFolder = Annotated[Path, Argument(metavar="TASK", help="A folder that `make` wrote.")]
Ignore = Annotated[
    str | None, Option(metavar="N,...", help="For miou, true values to drop.  [default: 255]")
]
Gpus = Annotated[str | None, Option(metavar="all|N", help="NVIDIA GPUs, with Docker or Apptainer.")]


@app.command()
def make(
    layout: Annotated[
        str, Argument(metavar="LAYOUT", help=f"{_SIX}; folders; or sample, a synthetic dataset.")
    ],
    source: Annotated[Path | None, Argument(metavar="FOLDER", help="The dataset.")] = None,
    to: Annotated[
        Path | None, Option(metavar="FOLDER", help="The task's folder.  [default: tasks/LAYOUT]")
    ] = None,
    few: Annotated[
        int | None, Option(metavar="N", min=1, help="Keep N labels. The rest joins the pool.")
    ] = None,
    select: Annotated[
        str | None, Option(metavar="NAME", help="Choose the few by stratum, spread or k-center.")
    ] = None,
    features: Annotated[
        Path | None, Option(metavar="FILE", help="For k-center: ids and numbers, as CSV or .npz.")
    ] = None,
    samples: Annotated[
        Path | None, Option(metavar="FILE", help="A table of id, split, stratum, group, lon, lat.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the splits and the few labels.")] = 0,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="For folders, as in `score`.  [default: miou]")
    ] = None,
    ignore: Ignore = None,
    drop_duplicates: Annotated[
        bool, Option("--drop-duplicates", help="Drop an input that a sealed split has too.")
    ] = False,
    extra: Annotated[
        Path | None, Option(metavar="FOLDER", help="For the agent, such as pretrained encoders.")
    ] = None,
    budget: Annotated[str, Option(metavar="TIME", help="The agent's working time.")] = "12h",
    pipeline_timeout: Annotated[
        str, Option(metavar="TIME", help="A pipeline's time limit.")
    ] = "1h",
    max_calls: Annotated[
        int | None, Option(metavar="N", min=0, help="A cap on `verify` calls.")
    ] = None,
) -> None:
    """Turn a labelled dataset into a task folder."""
    import shlex

    from earthrecord.verifier import MakeOptions, make_task

    options = MakeOptions(
        seed=seed,
        few=few,
        select=select,
        features=features,
        samples=samples,
        metric=metric,
        ignore=_values(ignore),
        drop_duplicates=drop_duplicates,
        extra=extra,
        budget_s=parse_duration(budget),
        pipeline_timeout_s=parse_duration(pipeline_timeout),
        max_calls=max_calls,
    )
    task = make_task(layout, source, to or Path("tasks", layout), options)
    counts = ", ".join(f"{split} {number:,}" for split, number in task.facts.samples.items())
    command = (
        f"earthrecord verifier run {shlex.quote(str(task.folder))} --model baseline/self-training"
    )
    print_blocks(
        [f"Wrote {task.folder}, with these samples: {counts}. Try it with no key:\n  {command}"]
    )


@app.command()
def run(
    task: TaskFolder,
    model: models.Model,
    out: Out = Path("results"),
    budget: Annotated[
        str | None, Option(metavar="TIME", help=f"The agent's time, such as 30m.{_OWN}")
    ] = None,
    max_calls: Annotated[
        int | None, Option(metavar="N", min=0, help=f"A cap on `verify` calls.{_OWN}")
    ] = None,
    pipeline_timeout: Annotated[
        str | None, Option(metavar="TIME", help=f"A pipeline's time limit.{_OWN}")
    ] = None,
    stop_here: Annotated[
        bool, Option("--finish", help="End a stopped run: test its best pipeline.")
    ] = False,
    message_limit: Annotated[
        int, Option(metavar="N", min=3, help="The agent's messages.")
    ] = 10_000,
    max_cost: models.MaxCost = None,
    max_tokens: models.MaxTokens = None,
    price: models.PriceText = None,
    name: models.Name = None,
    config: models.Config = None,
    reasoning_effort: models.Effort = None,
    model_arg: models.ModelArguments = None,
    server_wait: models.ServerWait = 120,
    agent: models.Agent = None,
    agent_command: models.AgentCommand = None,
    agent_dir: models.AgentDir = None,
    sandbox: Backend = "auto",
    image: Image = None,
    gpus: Gpus = None,
    cpus: Annotated[
        float | None, Option(metavar="N", min=0.01, help=f"CPUs of each sandbox.{_OWN}")
    ] = None,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help=f"Memory of each sandbox.{_OWN}")
    ] = None,
    work_size: Annotated[
        str | None, Option(metavar="SIZE", help=f"The most in /work.{_OWN}")
    ] = None,
    form: Format = "text",
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Give an agent a task, and test its best pipeline once."""
    from earthrecord.cli.options import resources
    from earthrecord.verifier import VerifierOptions, run_task

    sizes = resources(cpus or 1, memory or "1G", work_size or "1G")
    options = VerifierOptions(
        out=out,
        budget_s=parse_duration(budget) if budget else None,
        max_calls=max_calls,
        pipeline_timeout_s=parse_duration(pipeline_timeout) if pipeline_timeout else None,
        messages=message_limit,
        finish=stop_here,
        cpus=cpus,
        memory_bytes=sizes.memory_bytes if memory else None,
        work_bytes=sizes.work_bytes if work_size else None,
        gpus=gpus,
        image=image,
        sandbox=sandbox,
        agent=agent,
        agent_command=agent_command,
        agent_dir=agent_dir,
        config=config,
        max_cost_usd=max_cost,
        max_tokens=max_tokens,
        server_wait_s=server_wait,
    )
    entry = models.chosen_model(model, config, name, price, reasoning_effort, model_arg)
    with resumable():
        result = run_task(task, entry, options)
    finish(result, form, json_file, html_file)
    if result.test_score is None:
        raise typer.Exit(1)


@app.command()
def report(
    task: TaskFolder,
    model: Annotated[
        str | None, Option("--model", metavar="NAME", help="Needed if several have run.")
    ] = None,
    out: Out = Path("results"),
    form: Format = "text",
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Show a run's lineage, also while it goes on."""
    from earthrecord.verifier import load_result

    finish(load_result(task, model, out), form, json_file, html_file)


@app.command()
def grade(
    task: TaskFolder,
    pipeline: Annotated[Path, Argument(metavar="PIPELINE", help="A folder with predict.py.")],
    split_name: Annotated[
        str, Option("--split", metavar="NAME", help="validation or test.")
    ] = "validation",
    sandbox: Backend = "auto",
    image: Image = None,
    gpus: Gpus = None,
    json_file: JsonFile = None,
) -> None:
    """Score a pipeline of your own, and say why if it fails."""
    from earthrecord.verifier import VerifierOptions, grade_pipeline

    options = VerifierOptions(sandbox=sandbox, image=image, gpus=gpus)
    status, value, cause = grade_pipeline(task, pipeline, split_name, options)
    if value is None:
        print_blocks([f"No score ({status.replace('_', ' ')}). {cause}"])
        raise typer.Exit(1)
    print_blocks([f"{value:.4f} on the {split_name} split."])
    save_json(json_file, {"score": value})


@app.command()
def score(
    name: Annotated[str, Argument(metavar="NAME", help=f"{_SIX}, or plain miou.")],
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A folder.")],
    labels: Annotated[Path, Argument(metavar="LABELS", help="One with files of the same names.")],
    ignore: Ignore = None,
    form: Format = "text",
    json_file: JsonFile = None,
) -> None:
    """Apply a benchmark's metric to two folders."""
    from earthrecord.verifier import score_folders
    from earthrecord.verifier.metrics.display import score_blocks

    found = score_folders(name, predictions, labels, _values(ignore))
    print_blocks(score_blocks(found), form)
    save_json(json_file, {"score": found.score, **found.details, "notes": found.notes})


def _values(text: str | None) -> list[int] | None:
    try:
        return None if text is None else list(map(int, split(text)))
    except ValueError:
        raise InputError(f"--ignore takes whole numbers, such as 0,255, not {text!r}.") from None
