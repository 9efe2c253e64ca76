"""`earthrecord sandbox ...`."""

from typing import Annotated

import typer

app = typer.Typer(help="Manage the sandbox.", no_args_is_help=True)


@app.command()
def build(
    base_image: Annotated[
        str | None,
        typer.Option(
            metavar="TAG", help="A base with micromamba, in place of the Dockerfile's own."
        ),
    ] = None,
) -> None:
    """Build the pinned Docker image."""
    from earthrecord.sandbox.engine import build_image

    print(f"Built {build_image(base_image)}.")
