"""The agent's tools: Inspect's shell, Python and editor, and our viewer and `submit`."""

import base64
import errno
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, wraps
from typing import Any

from inspect_ai.model import ContentImage, ContentText
from inspect_ai.tool import (
    Tool,
    ToolDef,
    ToolError,
    ToolParams,
    ToolResult,
    bash,
    python,
    text_editor,
)
from inspect_ai.util import LimitExceededError, SandboxTimeoutError
from jsonschema import Draft7Validator

from earthrecord.agent.images import why_unreadable
from earthrecord.agent.inspect_sandbox import current_sandbox
from earthrecord.agent.job import ToolName
from earthrecord.agent.phrasing import OUR_DESCRIPTIONS
from earthrecord.errors import Fault
from earthrecord.rasters.stretching import as_8_bit_png, is_16_bit_png
from earthrecord.support.threads import in_thread

SUBMIT = "submit"
MAX_IMAGE_BYTES = 8 * 1024 * 1024

_EDITOR_TIMEOUT_S = 180
_IMAGE_SIGNATURES = {
    "image/png": (0, b"\x89PNG\r\n\x1a\n"),
    "image/jpeg": (0, b"\xff\xd8\xff"),
    "image/gif": (0, b"GIF8"),
    "image/webp": (8, b"WEBP"),
}


def make_tools(
    names: tuple[ToolName, ...],
    timeout_s: int,
    descriptions: Mapping[str, str],
    on_failure: Callable[[Exception], None],
) -> list[Tool]:
    """Make the named tools.

    `on_failure` gets each error that a tool raises, so that no agent is blamed for it.
    """
    makers: dict[ToolName, Callable[[], Tool]] = {
        "bash": partial(bash, timeout=timeout_s),
        "python": partial(python, timeout=timeout_s),
        "text_editor": partial(text_editor, timeout=_EDITOR_TIMEOUT_S),
        "view_image": partial(_view_image, descriptions),
    }
    return [_with_notices(makers[name](), on_failure) for name in names]


def _with_notices(inner: Tool, on_failure: Callable[[Exception], None]) -> Tool:
    """Put time-outs and limits in the result's text. Of an error, models get only the message."""

    @wraps(inner, updated=())
    async def execute(**arguments: Any) -> ToolResult:
        notices = current_sandbox().notices
        try:
            result = await inner(**arguments)
        except SandboxTimeoutError as error:
            result = f"[{error}]\n{error.truncated_output or ''}"
        except (Fault, LimitExceededError):
            raise
        except Exception as error:
            # The editor fails in its own ways on a disk that the agent has filled.
            if not notices.met_a_limit:
                on_failure(error)
                raise
            raise ToolError(" ".join([str(error)[-500:], *notices.take()])) from error
        if not isinstance(result, str):
            return result
        return "".join(f"[{notice}]\n" for notice in notices.take()) + result

    known = ToolDef(inner)
    return ToolDef(
        execute, known.name, known.description, known.parameters, known.parallel, known.viewer
    ).as_tool()


def _view_image(descriptions: Mapping[str, str]) -> Tool:
    async def execute(path: str) -> ToolResult:
        try:
            content = await in_thread(partial(current_sandbox().read_file, path, MAX_IMAGE_BYTES))
        except OSError as error:
            if error.errno == errno.EFBIG:
                raise ToolError(f"{path} is over 8 MiB. Save a smaller image.") from error
            raise ToolError(f"Cannot read {path}: {error.strerror}.") from error
        for media_type, (offset, signature) in _IMAGE_SIGNATURES.items():
            if content.startswith(signature, offset):
                if problem := await in_thread(partial(why_unreadable, content)):
                    raise ToolError(f"{path} {problem}.")
                caption = path
                if is_16_bit_png(content):
                    content = await in_thread(partial(as_8_bit_png, content))
                    caption += " (16-bit, stretched between its 2nd and 98th percentiles)"
                address = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
                return [ContentText(text=caption), ContentImage(image=address)]
        raise ToolError(f"{path} is not a PNG, JPEG, GIF or WebP image.")

    words = {**OUR_DESCRIPTIONS, **descriptions}
    return ToolDef(execute, "view_image", words["view_image"], {"path": words["path"]}).as_tool()


def why_invalid(answer: Any, schema: dict[str, Any]) -> str | None:
    """Say why an answer does not fit the schema. None if it does."""
    if not isinstance(answer, dict):
        return "It is not a JSON object."
    for error in Draft7Validator(schema).iter_errors(answer):
        return " ".join([*map(str, error.path), error.message])[:300]
    for name, value in answer.items():
        # JSON Schema counts 80.0 as an integer; the published protocol does not.
        if schema["properties"][name].get("type") == "integer" and isinstance(value, float):
            return f"{name} must be an integer, written without a decimal point."
    return None


def is_only_quoted(answer: Any, schema: dict[str, Any]) -> bool:
    """Say whether a refused answer would fit, were values such as "2009" read as JSON."""
    if not isinstance(answer, dict) or not why_invalid(answer, schema):
        return False
    unquoted = dict(answer)
    for name, form in schema["properties"].items():
        if isinstance(answer.get(name), str) and not Draft7Validator(form).is_valid(answer[name]):
            with suppress(ValueError, RecursionError):
                unquoted[name] = json.loads(answer[name])
    return why_invalid(unquoted, schema) is None


def submit_tool(
    schema: dict[str, Any],
    descriptions: Mapping[str, str],
    accept: Callable[[dict[str, Any]], None],
) -> ToolDef:
    """Make the `submit` tool. `accept` gets each answer that fits the schema."""

    async def execute(**kwargs: Any) -> str:
        if problem := why_invalid(kwargs, schema):
            raise ToolError(problem)
        accept(kwargs)
        return json.dumps(kwargs)

    return ToolDef(
        execute,
        name=SUBMIT,
        description=descriptions.get(SUBMIT, OUR_DESCRIPTIONS[SUBMIT]),
        parameters=ToolParams.model_validate(schema),
    )
