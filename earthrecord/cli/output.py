"""How commands that print tables also write them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from earthrecord.errors import unknown

if TYPE_CHECKING:
    from earthrecord.report.blocks import Block
    from earthrecord.suites import SuiteResult
    from earthrecord.verifier import VerifierResult

    Result = SuiteResult | VerifierResult


def _known_format(name: str) -> str:
    """Checked at once, and not when hours of work are to be printed."""
    if name not in (known := ("text", "markdown", "latex")):
        raise unknown("format", name, known)
    return name


Format = Annotated[
    str, Option("--format", metavar="NAME", callback=_known_format, help="text, markdown or latex.")
]
JsonFile = Annotated[Path | None, Option("--json", metavar="FILE", help="Also write it as JSON.")]
HtmlFile = Annotated[Path | None, Option("--html", metavar="FILE", help="Also write it as a page.")]


def print_blocks(blocks: Iterable["Block"], form: str = "text") -> None:
    from earthrecord.report.markup import as_markup
    from earthrecord.report.terminal import show

    if form == "text":
        show(blocks)
    else:
        print(as_markup(blocks, form))


def save_json(path: Path | None, value: object) -> None:
    from earthrecord.files import write_json

    if path:
        # JSON has no NaN or infinity, though a model can submit them.
        finite = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
        write_json(path, finite)


def finish(result: "Result", form: str, json_file: Path | None, html_file: Path | None) -> None:
    print_blocks(result.blocks(), form)
    save_json(json_file, result.to_dict())
    if html_file:
        result.write_html(html_file)
        say(f"Wrote {html_file}.")


def say(text: str) -> None:
    from earthrecord.progress import Progress

    Progress().note(text)
