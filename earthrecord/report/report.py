"""A report: scored runs, and the forms in which they are shown."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from earthrecord.data import Benchmark
from earthrecord.render.blocks import Block, Table, as_html
from earthrecord.report.export import scored_rows
from earthrecord.report.page import write_page
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.sources import read_sources
from earthrecord.report.tables import report_blocks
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

    def to_pandas(self) -> "pandas.DataFrame":
        """Make a row for each run, with its scores. Keep it private: it gives references away."""
        import pandas

        return pandas.DataFrame(scored_rows(self))

    def write_html(self, path: StrPath, *, details: bool = False) -> None:
        """Write one page that needs no network. With `details` it gives the references away."""
        write_page(self, Path(path), details=details)

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def load_report(
    *paths: StrPath,
    data_dir: StrPath = "data",
    ids: Sequence[str] | None = None,
    published: bool = False,
    labels: StrPath | None = "labels",
    config: StrPath | None = None,
) -> Report:
    """Score the runs in study folders, runs.jsonl(.gz) files and Inspect logs.

    Args:
        paths: By default `results`.
        ids: Only these questions.
        published: Add the twelve models that `earthrecord download --published` fetched.
        labels: A folder of sheets from `earthrecord label`. Those beside the runs are read too.
    """
    benchmark = Benchmark.load(data_dir)
    default: Iterable[StrPath] = ["results"] if not published or Path("results").exists() else []
    sources = read_sources(paths or default)
    own = {model: model for model in sources.models}
    if published:
        sources.add_published(benchmark.folder / PUBLISHED_FOLDER)
    report = Report(sources, benchmark, ids, config)
    for folder in {
        f.resolve(): f for f in [*sources.folders, *([Path(labels)] if labels else [])]
    }.values():
        report.coded.add(folder, own)
    if published:
        theirs = {model: name for name, model in sources.published.items()}
        report.coded.add(benchmark.folder / PUBLISHED_FOLDER, theirs)
    return report
