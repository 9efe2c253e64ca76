"""`earthrecord demo`."""

from pathlib import Path

import typer

from earthrecord.cli.flags import Backend, DataDir, Out
from earthrecord.cli.output import print_blocks, resumable


def demo(
    data_dir: DataDir = Path("demo/data"),
    out: Out = Path("demo/results"),
    sandbox: Backend = "auto",
) -> None:
    """Run two built-in agents on a synthetic sample. Needs no key."""
    from earthrecord.cli.summaries.demo import side_by_side
    from earthrecord.demo import PAGE, run_demo

    with resumable():
        results = run_demo(data_dir, out, sandbox=sandbox)
    print_blocks([*side_by_side(results), f"Open {out / PAGE} for the full report."])
    if any(result.missing for result in results):
        raise typer.Exit(1)
