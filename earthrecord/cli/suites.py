"""`earthrecord suite`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from earthrecord.cli import models
from earthrecord.cli.options import Out, key_values, split
from earthrecord.cli.output import Format, HtmlFile, JsonFile, finish, print_blocks
from earthrecord.cli.stopping import resumable
from earthrecord.units import counted

app = typer.Typer(help="Run and score the neighbouring benchmarks.", no_args_is_help=True)

Name = Annotated[str, Argument(metavar="NAME", help="As in `earthrecord suite list`.")]
DataDir = Annotated[
    Path | None, Option(metavar="FOLDER", help="The dataset's folder.  [default: data/NAME]")
]
Ids = Annotated[str | None, Option(metavar="ID,...", help="Only these items.  [default: all]")]
Limit = Annotated[
    int | None, Option(metavar="N", min=1, help="Only N items, drawn the same way each time.")
]
Settings = Annotated[
    list[str] | None,
    Option("--option", "-O", metavar="KEY=VALUE", help="A setting from `earthrecord suite list`."),
]


@app.command("list")
def list_suites() -> None:
    """List the suites and their own options."""
    from earthrecord.suites.listing import listing

    print_blocks(listing())


@app.command()
def sample(
    name: Name,
    data_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to write it.  [default: demo/NAME]")
    ] = None,
) -> None:
    """Write a tiny synthetic dataset and predictions, to try."""
    import shlex

    from earthrecord.suites import write_suite_sample

    folder = data_dir or Path("demo", name)
    predictions = write_suite_sample(name, folder)
    command = ["earthrecord", "suite", "score", name, str(predictions), "--data-dir", str(folder)]
    print_blocks([f"Wrote a synthetic sample to {folder}. Try:\n  {shlex.join(command)}"])


@app.command()
def fetch(
    name: Name,
    data_dir: DataDir = None,
    source: Annotated[
        str | None, Option(metavar="REPO", help="A Hugging Face dataset in the suite's layout.")
    ] = None,
) -> None:
    """Fetch a dataset, or say how to."""
    from earthrecord.suites import fetch_suite

    with resumable():
        items = fetch_suite(name, data_dir, source)
    print_blocks([f"{name} is here, with {counted(items, 'item')}."])


@app.command()
def run(
    suite: Name,
    model: models.Model,
    data_dir: DataDir = None,
    out: Out = Path("results"),
    ids: Ids = None,
    limit: Limit = None,
    option: Settings = None,
    judge: models.Judge = None,
    redo: models.Redo = None,
    max_samples: models.MaxSamples = None,
    max_cost: models.MaxCost = None,
    max_tokens: models.MaxTokens = None,
    price: models.PriceText = None,
    name: models.Name = None,
    config: models.Config = None,
    reasoning_effort: models.Effort = None,
    reply_tokens: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The most tokens in a reply.  [default: the suite's]"),
    ] = None,
    model_arg: models.ModelArguments = None,
    server_wait: models.ServerWait = 120,
    form: Format = "text",
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the replies, as `score` reads them.")
    ] = None,
) -> None:
    """Ask a model for the replies that the study lacks, and score them."""
    from earthrecord.files import write_json_lines
    from earthrecord.suites import SuiteOptions, run_suite

    entry = models.chosen_model(model, config, name, price, reasoning_effort, model_arg)
    if reply_tokens:
        entry = entry.changed(entry.name, generate=entry.generate | {"max_tokens": reply_tokens})
    options = SuiteOptions(
        data_dir=data_dir,
        out=out,
        ids=split(ids),
        limit=limit,
        settings=key_values(option, "--option"),
        judge=judge,
        config=config,
        max_samples=max_samples,
        max_cost_usd=max_cost,
        max_tokens=max_tokens,
        server_wait_s=server_wait,
        redo=split(redo) or (),
    )
    with resumable():
        result = run_suite(suite, entry, options)
    if predictions and result.predictions:
        write_json_lines(predictions, result.predictions)
    finish(result, form, json_file, html_file)
    if not result.is_complete:
        raise typer.Exit(1)


@app.command()
def score(
    suite: Name,
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="A file; for earth-bench, a run's folder.")
    ],
    data_dir: DataDir = None,
    ids: Ids = None,
    limit: Limit = None,
    option: Settings = None,
    judge: models.Judge = None,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="The study folder, where a judge's verdicts are kept.")
    ] = Path("results"),
    max_samples: models.MaxSamples = None,
    max_cost: models.MaxCost = None,
    max_tokens: models.MaxTokens = None,
    config: models.Config = None,
    form: Format = "text",
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Score predictions that were made elsewhere."""
    from earthrecord.suites import SuiteOptions, score_suite

    options = SuiteOptions(
        data_dir=data_dir,
        out=out,
        ids=split(ids),
        limit=limit,
        settings=key_values(option, "--option"),
        judge=judge,
        config=config,
        max_samples=max_samples,
        max_cost_usd=max_cost,
        max_tokens=max_tokens,
    )
    with resumable():
        result = score_suite(suite, predictions, options)
    finish(result, form, json_file, html_file)
    if not result.is_complete:
        raise typer.Exit(1)
