"""Getting a suite's dataset, and all else that a run of it needs."""

from collections.abc import Mapping, Sequence

from earthrecord.agent.served_tools import PACKAGES_FOLDER
from earthrecord.progress import Progress
from earthrecord.sandbox.packages import PackageSet
from earthrecord.suites.grading import SuiteOptions, choose_items
from earthrecord.suites.registry import load_items, open_suite
from earthrecord.suites.tool_suite import ToolSuite
from earthrecord.support.files import StrPath


def fetch_suite(
    name: str,
    data_dir: StrPath | None = None,
    repository: str | None = None,
    progress: Progress | None = None,
    *,
    ids: Sequence[str] | None = None,
    limit: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> int:
    """Fetch what is not here of the dataset, and give the number of its chosen items.

    `ids`, `limit` and `settings` are as in `SuiteOptions`. Raises MissingDataError, with what to
    do, for a dataset that is not on the Hugging Face hub.
    """
    suite = open_suite(name, data_dir, settings, progress)
    items = choose_items(
        load_items(suite, repository), SuiteOptions(ids=ids, limit=limit), suite.folder
    )
    suite.fetch_inputs(items, repository)
    if isinstance(suite, ToolSuite) and suite.packages:
        PackageSet(suite.packages, PACKAGES_FOLDER).fetch("the tools' packages", suite.progress)
    return len(items)
