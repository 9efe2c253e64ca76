"""A report: scored runs, and the forms in which they are shown."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earthrecord.agent.rates import Price
from earthrecord.data import Benchmark
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.protocol import AGENT
from earthrecord.render.blocks import Block, Table, as_html
from earthrecord.report.export import scored_rows
from earthrecord.report.methods import methods
from earthrecord.report.page import write_page
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.sources import Sources, read_sources
from earthrecord.report.tables import TABLES, report_blocks
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.views.published import PUBLISHED_FOLDER

if TYPE_CHECKING:
    import pandas


class Report(ScoredRuns):
    def blocks(self) -> list[Block]:
        """List the paragraphs and tables that `earthrecord report` prints."""
        return list(report_blocks(self))

    def tables(self) -> dict[str, Table]:
        """Give the tables by their titles."""
        return {block.title: block for block in self.blocks() if isinstance(block, Table)}

    def table(self, name: str) -> Table:
        """Give one table by its short name, such as `scores` or `methods`."""
        if name not in TABLES:
            raise unknown_name_error("table", name, TABLES)
        found = {table.name: table for table in self.tables().values()}
        if name not in found:
            raise InputError(
                f"This report has no table {name!r}, which is there only if {TABLES[name]}. "
                f"It has: {', '.join(found)}."
            )
        return found[name]

    def to_dict(self) -> dict[str, Any]:
        """Give the figures by pass^3, under the keys of the authors' script, and the methods."""
        return super().to_dict() | {"methods": methods(self)}

    def to_pandas(self) -> "pandas.DataFrame":
        """Make a row for each run, with its scores. Keep it private: it gives references away."""
        import pandas

        return pandas.DataFrame(scored_rows(self))

    def write_html(
        self, path: StrPath, *, details: bool = False, progress: Progress | None = None
    ) -> None:
        """Write a page that needs no network.

        Args:
            details: Add the references and answers, which makes the page private. Pictures of the
                records and the steps of the runs go in a folder beside it: `report-details` for
                `report.html`.
            progress: Where to say how far that folder is. By default nothing is printed.
        """
        write_page(self, Path(path), details=details, progress=progress or Progress(quiet=True))

    def write_figures(self, folder: StrPath) -> list[Path]:
        """Write the page's charts as PDF and SVG, and list the files. They may be shared."""
        from earthrecord.report.figures import write_figures  # Slow to import.

        return write_figures(self, Path(folder))

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def load_report(
    *paths: StrPath,
    data_dir: StrPath = "data",
    ids: Sequence[str] | None = None,
    published: bool = False,
    labels: StrPath | None = "labels",
    config: StrPath | None = None,
    prices: Mapping[str, Price] | None = None,
    list_prices: bool = False,
) -> Report:
    """Score the runs in study folders, runs.jsonl(.gz) files and Inspect logs.

    Args:
        paths: By default `results`.
        ids: Only these questions.
        published: Add the twelve models that `earthrecord download --published` fetched.
        labels: A folder of sheets from `earthrecord label`. Those beside the runs are read too.
        prices: By model. They replace the costs that were recorded.
        list_prices: Price runs that have no cost as their provider did on the day of the run.
    """
    benchmark = Benchmark.load(data_dir)
    default: Iterable[StrPath] = ["results"] if not published or Path("results").exists() else []
    sources = read_sources(paths or default)
    _mark_uncounted_calls(sources)
    own = {model: model for model in sources.models}
    if published:
        sources.add_published(benchmark.folder / PUBLISHED_FOLDER)
    report = Report(sources, benchmark, ids, config, prices=prices, list_prices=list_prices)
    for folder in {
        f.resolve(): f for f in [*sources.folders, *([Path(labels)] if labels else [])]
    }.values():
        report.coded.add(folder, own)
    if published:
        theirs = {model: name for name, model in sources.published.items()}
        report.coded.add(benchmark.folder / PUBLISHED_FOLDER, theirs)
    return report


def _mark_uncounted_calls(sources: Sources) -> None:
    """Read as unknown the zeros that earlier releases stored for every `--agent-command`."""
    for run in sources.runs:
        is_command = sources.protocols.get(run["model"], {}).get(AGENT, "").startswith("command ")
        # Records state the settings since the release that counts a command's calls.
        if is_command and run.get("tool_calls") == 0 and run.get("model_settings") is None:
            run |= {"tool_calls": None, "image_views": None, "tool_time_s": None}
