"""`earthrecord status`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from earthrecord.cli.flags import DataDir
from earthrecord.cli.output import OutputFlags


def status(
    *,
    study: Annotated[
        Path, Argument(metavar="STUDY", help="A study folder, or a folder of them.")
    ] = Path("results"),
    data_dir: DataDir = Path("data"),
    output: OutputFlags,
) -> None:
    """Show how far a study is, and its runs in flight."""
    from earthrecord.cli.summaries.status import summary
    from earthrecord.study.status import study_status

    found = study_status(study, data_dir=data_dir)
    output.show(summary(found), found.to_dict())
