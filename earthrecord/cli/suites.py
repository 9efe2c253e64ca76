"""`earthrecord suite`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from earthrecord.cli.flags import (
    CapFlags,
    Config,
    Judge,
    MaxSamples,
    Model,
    ModelFlags,
    Out,
    SandboxFlags,
    ScheduleFlags,
    key_values,
    model_option,
    split,
)
from earthrecord.cli.groups import App
from earthrecord.cli.output import PageFlags, output_option, print_blocks, resumable
from earthrecord.support.formatting import pluralize

if TYPE_CHECKING:
    from earthrecord.suites import SuiteOptions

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
    Option("--option", "-O", metavar="KEY=VALUE", help="A setting from `suite list`."),
]


@dataclass(frozen=True)
class ItemFlags:
    """Which items to score, and how."""

    data_dir: DataDir = None
    ids: Ids = None
    limit: Limit = None
    option: Settings = None
    judge: Judge = None

    def options(self, out: Path) -> "SuiteOptions":
        from earthrecord.suites import SuiteOptions

        return SuiteOptions(
            data_dir=self.data_dir,
            out=out,
            ids=split(self.ids),
            limit=self.limit,
            settings=key_values(self.option, "--option"),
            judge=self.judge,
        )


def list_suites() -> None:
    """List the suites and their own options."""
    from earthrecord.cli.summaries.suites import listing

    print_blocks(listing())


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


def fetch(
    name: Name,
    data_dir: DataDir = None,
    source: Annotated[
        str | None, Option(metavar="REPO", help="A Hugging Face dataset in the suite's layout.")
    ] = None,
    ids: Ids = None,
    limit: Limit = None,
    option: Settings = None,
) -> None:
    """Fetch a dataset and what a run of it needs, or say how to."""
    from earthrecord.suites import fetch_suite

    with resumable():
        settings = key_values(option, "--option")
        items = fetch_suite(name, data_dir, source, ids=split(ids), limit=limit, settings=settings)
    print_blocks([f"{name} is here, with {pluralize(items, 'item')}."])


def run(
    *,
    suite: Name,
    model: Model,
    items: ItemFlags,
    out: Out = Path("results"),
    model_flags: ModelFlags,
    reply_tokens: Annotated[
        int | None,
        model_option(
            metavar="N", min=1, help="The most tokens in a reply.  [default: the suite's]"
        ),
    ] = None,
    caps: CapFlags,
    schedule: ScheduleFlags,
    sandbox: SandboxFlags,
    output: PageFlags,
    predictions: Annotated[
        Path | None,
        output_option(metavar="FILE", help="Also write the replies, as `score` reads them."),
    ] = None,
) -> None:
    """Ask a model for the replies that the study lacks, and score them."""
    from earthrecord.cli.summaries.preview import preview_summary
    from earthrecord.engine.options import with_groups
    from earthrecord.suites import preview_suite, run_suite
    from earthrecord.support.files import write_json_lines

    entry = model_flags.entry(model)
    if reply_tokens:
        entry = entry.changed(entry.name, generate=entry.generate | {"max_tokens": reply_tokens})
    groups = (model_flags, caps, schedule, sandbox)
    options = with_groups(items.options(out), *(group.options() for group in groups))
    if schedule.dry_run:
        print_blocks(preview_summary(preview_suite(suite, entry, options)))
        return
    with resumable():
        result = run_suite(suite, entry, options)
    if predictions and result.predictions:
        write_json_lines(predictions, result.predictions)
    output.show_result(result)
    if not result.is_complete:
        raise typer.Exit(1)


def score(
    *,
    suite: Name,
    predictions: Annotated[
        Path,
        Argument(
            metavar="PREDICTIONS", help="A file, or the folder of a run of the authors' code."
        ),
    ],
    items: ItemFlags,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="The study folder, where a judge's verdicts are kept.")
    ] = Path("results"),
    config: Config = None,
    caps: CapFlags,
    max_samples: MaxSamples = None,
    output: PageFlags,
) -> None:
    """Score predictions that were made elsewhere."""
    from earthrecord.engine.options import with_groups
    from earthrecord.suites import score_suite

    options = replace(items.options(out), config=config, max_samples=max_samples)
    with resumable():
        result = score_suite(suite, predictions, with_groups(options, caps.options()))
    output.show_result(result)
    if not result.is_complete:
        raise typer.Exit(1)


app = App("Run and score the neighbouring benchmarks.")
app.add(list_suites, "list")
for command in (sample, fetch, run, score):
    app.add(command)
