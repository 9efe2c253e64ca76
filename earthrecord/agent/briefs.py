"""The three settings: what an agent is told about a question, and the form of its answer."""

from functools import cache
from pathlib import Path
from typing import Any

from earthrecord.agent.job import Brief, ToolName
from earthrecord.agent.phrasing import OUR_DESCRIPTIONS
from earthrecord.data.questions import AnswerField, Question
from earthrecord.errors import InputError
from earthrecord.scoring import INSUFFICIENT_EVIDENCE
from earthrecord.support.checks import unknown_name_error

CLOSED_BOOK = "closed_book"
SETTING_TOOLS: dict[str, tuple[ToolName, ...]] = {
    "record": ("bash", "python", "text_editor", "view_image"),
    "no_image": ("bash", "python", "text_editor"),
    CLOSED_BOOK: (),
}


def check_setting(setting: str) -> None:
    if setting not in SETTING_TOOLS:
        raise unknown_name_error("setting", setting, SETTING_TOOLS)


@cache
def system_prompt(setting: str) -> str:
    name = CLOSED_BOOK if setting == CLOSED_BOOK else "record"
    return (Path(__file__).parent / "prompts" / f"{name}.txt").read_text("utf-8").strip()


def brief(question: Question, setting: str, prompt: str | None = None) -> Brief:
    """Put together what an agent is told about a question. `prompt` replaces ours."""
    check_setting(setting)
    closed_book = setting == CLOSED_BOOK
    if closed_book and question.version != "original":
        raise InputError(
            f"The closed book has no {question.version} version: without the data, all versions "
            "of a question are the same. Use --versions original."
        )
    if closed_book and not question.location:
        raise InputError(f"Question {question.id!r} has no `location`; the closed book needs one.")
    return Brief(
        system_prompt=prompt or system_prompt(setting),
        user_message=question.question + (f"\n\n{question.location}" if closed_book else ""),
        tools=SETTING_TOOLS[setting],
        answer_schema=answer_schema(question.fields, with_data=not closed_book),
    )


def answer_schema(fields: list[AnswerField], *, with_data: bool) -> dict[str, Any]:
    """Make the JSON Schema of `submit`: the question's fields, then the notes."""
    properties = {field.name: _field_schema(field) for field in fields}
    properties["confidence"] = {
        "type": "integer",
        "minimum": 0,
        "maximum": 100,
        "description": OUR_DESCRIPTIONS["confidence"],
    }
    if with_data:
        properties["datasets_used"] = {
            **_array_of("string"),
            "description": OUR_DESCRIPTIONS["datasets_used"],
        }
    for name in ("method_summary", "caveats"):
        properties[name] = {"type": "string", "description": OUR_DESCRIPTIONS[name]}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _field_schema(field: AnswerField) -> dict[str, Any]:
    description = field.desc or field.name.replace("_", " ")
    forms: list[dict[str, Any]]
    if field.kind == "ci":
        description = OUR_DESCRIPTIONS["ci"]
        forms = [_array_of("number"), {"type": "null"}]
    elif field.kind == "set":
        forms = [_array_of("integer"), _words()]
    elif field.kind == "choice":
        forms = [_words(*field.choices)] if field.choices else [{"type": "integer"}, _words()]
    elif field.alt:
        forms = [{"type": "number"}, _words(*field.words), {"type": "null"}]
    else:
        forms = [{"type": "number"}, _words()]
    return {**(forms[0] if len(forms) == 1 else {"anyOf": forms}), "description": description}


def _words(*words: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(dict.fromkeys([*words, INSUFFICIENT_EVIDENCE]))}


def _array_of(kind: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": kind}}
