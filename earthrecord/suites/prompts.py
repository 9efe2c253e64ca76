"""Prompts in our words, or in those of a benchmark's authors, read from the user's clone."""

import ast
from dataclasses import dataclass
from pathlib import Path

from earthrecord.errors import InputError, MissingDataError
from earthrecord.support.text import read_text


@dataclass(frozen=True)
class Prompt:
    """A prompt of ours, and where the authors keep theirs."""

    purpose: str
    """Names it in a report, as in "the judge's instruction"."""
    ours: str
    file: str
    """The end of the path of the authors' file, anywhere in the data folder."""
    variable: str | None = None
    """Its name in that file, if that is Python. Otherwise it is the whole file."""


class Prompts:
    """Gives a suite its prompts, and remembers whose they were."""

    def __init__(self, folder: Path, *, are_authors: bool) -> None:
        self._folder, self.are_authors = folder, are_authors
        self._used: dict[Prompt, tuple[str, Path | None]] = {}

    def text(self, prompt: Prompt) -> str:
        if prompt not in self._used:
            if self.are_authors:
                path = self._find(prompt)
                self._used[prompt] = _read_prompt(path, prompt.variable), path
            else:
                self._used[prompt] = prompt.ours, None
        return self._used[prompt][0]

    def notes(self) -> list[str]:
        """Say whose wording each prompt had that was used."""
        notes = []
        for prompt, (_, path) in self._used.items():
            if path:
                whose = f"the authors', from {path.relative_to(self._folder)}"
            else:
                whose = "ours; -O prompts=authors takes the authors'"
            notes.append(f"The wording of {prompt.purpose} is {whose}.")
        return notes

    def _find(self, prompt: Prompt) -> Path:
        found = sorted(self._folder.rglob(prompt.file))
        if not found:
            raise MissingDataError(
                f"-O prompts=authors takes {prompt.purpose} from {prompt.file}, which is not in "
                f"{self._folder}. Give the clone of the authors' code as --data-dir."
            )
        return found[0]


def _read_prompt(path: Path, variable: str | None) -> str:
    """Read a text file, or the text that a Python file gives a variable. No code is run."""
    source = read_text(path)
    if variable is None:
        return source
    try:
        tree = ast.parse(source)
    except (SyntaxError, RecursionError) as error:
        raise InputError(f"{path} is not valid Python ({error}).") from None
    values = [
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and variable in map(ast.unparse, node.targets)
    ]
    if len(values) == 1 and (text := _as_text(values[0])):
        return text
    raise InputError(f"{path} must set {variable} once, to plain text. The file is never run.")


def _as_text(value: ast.expr) -> str | None:
    """Give a string, or an f-string with each `{name}` left as it is. None for anything else."""
    parts = []
    for part in value.values if isinstance(value, ast.JoinedStr) else [value]:
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            parts.append(part.value)
        elif isinstance(part, ast.FormattedValue) and isinstance(part.value, ast.Name):
            parts.append(f"{{{part.value.id}}}")
        else:
            return None
    return "".join(parts)
