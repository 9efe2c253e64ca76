"""How commands print and write their results, and what they say when they are stopped."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import write_json

if TYPE_CHECKING:
    from earthrecord.render.blocks import Block
    from earthrecord.suites import SuiteResult
    from earthrecord.verifier import Comparison, VerifierResult

KEEP_PRIVATE = "Keep it private: an answer beside its verdict gives the reference away."

output_option = partial(Option, rich_help_panel="Output")


def _known_format(name: str) -> str:
    """Check the format at once, and not when hours of work are to be printed."""
    if name not in (known := ("text", "markdown", "latex")):
        raise unknown_name_error("format", name, known)
    return name


JsonFile = Annotated[
    Path | None, output_option("--json", metavar="FILE", help="Also write it as JSON.")
]


@dataclass(frozen=True)
class OutputFlags:
    form: Annotated[
        str,
        output_option(
            "--format", metavar="NAME", callback=_known_format, help="text, markdown or latex."
        ),
    ] = "text"
    json_file: JsonFile = None

    def show(self, blocks: Iterable["Block"], figures: object) -> None:
        """Print the blocks, and write the figures as JSON if that is asked for."""
        print_blocks(blocks, self.form)
        save_json(self.json_file, figures)


@dataclass(frozen=True)
class PageFlags(OutputFlags):
    html_file: Annotated[
        Path | None, output_option("--html", metavar="FILE", help="Also write it as a page.")
    ] = None

    def show_result(self, result: "SuiteResult | VerifierResult | Comparison") -> None:
        self.show(result.blocks(), result.to_dict())
        if self.html_file:
            result.write_html(self.html_file)
            note(f"Wrote {self.html_file}.")


def print_blocks(blocks: Iterable["Block"], form: str = "text") -> None:
    from earthrecord.render.markup import as_markup
    from earthrecord.render.terminal import show

    if form == "text":
        show(blocks)
    else:
        print(as_markup(blocks, form))


def save_json(path: Path | None, value: object) -> None:
    if path:
        # JSON has no NaN or infinity, though a model can submit them.
        finite = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
        write_json(path, finite)


def note(text: str) -> None:
    """Print to stderr, where progress goes."""
    from earthrecord.progress import Progress

    Progress().note(text)


@contextmanager
def resumable() -> Iterator[None]:
    """End on Ctrl-C with a word on how to go on, and not with a traceback."""
    try:
        yield
    except KeyboardInterrupt:
        print("\nStopped. Finished work is kept, and the same command goes on.", file=sys.stderr)
        raise typer.Exit(1) from None
