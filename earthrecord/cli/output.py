"""How commands that print tables also write them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from earthrecord.report.blocks import Block

Format = Annotated[str, Option("--format", metavar="NAME", help="text, markdown or latex.")]
JsonFile = Annotated[Path | None, Option("--json", metavar="FILE", help="Also write it as JSON.")]
HtmlFile = Annotated[Path | None, Option("--html", metavar="FILE", help="Also write it as a page.")]


def print_blocks(blocks: Iterable["Block"], form: str = "text") -> None:
    from earthrecord.report.markup import as_markup
    from earthrecord.report.terminal import show

    if form == "text":
        show(blocks)
    else:
        print(as_markup(blocks, form))


def write_json(path: Path | None, value: object) -> None:
    from earthrecord.files import write_whole

    if path:
        # JSON has no NaN or infinity, though a model can submit them.
        finite = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
        write_whole(path, json.dumps(finite, indent=1) + "\n")


def say(text: str) -> None:
    from earthrecord.progress import Progress

    Progress().note(text)
