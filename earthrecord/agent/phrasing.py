"""The words that an agent reads around its question: ours, or the authors' from a clone."""

import ast
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.errors import InputError
from earthrecord.support.files import StrPath
from earthrecord.support.text import read_text

OUR_DESCRIPTIONS = {
    "view_image": "Look at a PNG, JPEG, GIF or WebP image.",
    "path": "Absolute path of the image file.",
    "submit": "Submit your final answer. Call this once, at the end.",
    "ci": "95% interval: the lower bound, then the upper",
    "confidence": "How sure you are that the answer is right, from 0 to 100",
    "datasets_used": "Names of the directories under /data that you relied on",
    "method_summary": "How you reached the answer",
    "caveats": "Limits and assumptions",
}
"""Of the tools that are not Inspect's, and of their arguments. `ci` is a kind of field."""

AUTHORS_HASHES = frozenset(
    {
        "42b8172e6d200d0f",  # the system prompt
        "b7c3ef825e637cf5",  # that of the closed book
        "43b1bbf616e5f3dd",  # the descriptions
    }
)
"""Of the published words, which can so be recognised without being copied here."""


class Phrasing(NamedTuple):
    system_prompt: str
    closed_book_prompt: str
    descriptions: dict[str, str]
    """With the keys of `OUR_DESCRIPTIONS`."""


def is_authors(words: object) -> bool:
    return hash_of(words) in AUTHORS_HASHES


def hash_of(words: object) -> str:
    return hashlib.sha256(json.dumps(words, sort_keys=True).encode()).hexdigest()[:16]


def with_descriptions(schema: dict[str, Any], descriptions: Mapping[str, str]) -> dict[str, Any]:
    """Copy an answer's schema, with these descriptions in place of ours."""
    theirs = {OUR_DESCRIPTIONS[name]: text for name, text in descriptions.items()}
    properties = {}
    for name, form in schema["properties"].items():
        text = theirs.get(form.get("description"))
        properties[name] = {**form, "description": text} if text else form
    return {**schema, "properties": properties}


def read_phrasing(clone: StrPath) -> Phrasing:
    """Take the words from a clone of the authors' repository. Its code is parsed, and never run."""
    agent, tools = (
        _JobSource(Path(clone), f"earthrecord/{name}.py") for name in ("agent", "tools")
    )
    found = dict(_descriptions(tools.tree))
    return Phrasing(
        agent.constant("SYSTEM_PROMPT"),
        agent.constant("CLOSED_BOOK_PROMPT"),
        {name: tools.text(found.get(name), f"description of {name}") for name in OUR_DESCRIPTIONS},
    )


class _JobSource:
    def __init__(self, clone: Path, name: str) -> None:
        self._path = clone / name
        if not self._path.exists():
            raise InputError(
                f"{clone} has no {name}. --prompts-from takes a clone of the authors' repository, "
                "github.com/ranranrannervous/EarthRecord."
            )
        try:
            self.tree = ast.parse(read_text(self._path, 1_000_000))
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise InputError(f"{self._path} is not valid Python: {error}.") from None

    def constant(self, name: str) -> str:
        value = None
        for node in self.tree.body:
            match node:
                case ast.Assign([ast.Name(target)]) | ast.AnnAssign(ast.Name(target)):
                    if target == name:
                        value = _text(node.value)
                case ast.AugAssign(ast.Name(target)) if target == name:
                    value = None
        return self.text(value, name)

    def text(self, value: str | None, thing: str) -> str:
        if not value:
            raise InputError(
                f"{self._path} has no {thing} that is a plain string. "
                "The published version has one: run `git checkout a2c30cd9` in the clone."
            )
        return value


def _descriptions(tree: ast.Module) -> Iterator[tuple[str, str | None]]:
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name="view_image"):
                yield from _viewer_descriptions(node)
            case ast.Call() if _argument(node, "name") == "submit":
                yield "submit", _argument(node, "description")
            case ast.If(ast.Compare(comparators=[ast.Constant("ci")]), [ast.Return(call), *_]):
                yield "ci", _argument(call, "description")
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if (name := _text(key)) and (text := _argument(value, "description")):
                        yield name, text


def _viewer_descriptions(viewer: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    """Read the viewer's descriptions where Inspect does: in its inner function's docstring."""
    for inner in viewer.body:
        if isinstance(inner, ast.AsyncFunctionDef):
            summary, _, arguments = (ast.get_docstring(inner) or "").partition("Args:")
            yield "view_image", summary.strip()
            yield "path", arguments.partition("path:")[2].strip()


def _argument(call: ast.AST | None, name: str) -> str | None:
    keywords = call.keywords if isinstance(call, ast.Call) else []
    return next((_text(keyword.value) for keyword in keywords if keyword.arg == name), None)


def _text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
