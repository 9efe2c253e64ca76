"""`earthrecord status`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument

from earthrecord.cli.output import print_blocks
from earthrecord.support.formatting import pluralize


def status(
    study: Annotated[Path, Argument(metavar="STUDY", help="A study folder.")] = Path("results"),
) -> None:
    """Show how far a study is, while it runs."""
    from earthrecord.records import StudyFolder

    counts = Counter(run.model for run in StudyFolder(study).runs())
    print_blocks(f"{model}: {pluralize(count, 'run')}" for model, count in counts.items())
