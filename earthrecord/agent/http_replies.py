"""A server's reply as it arrives, before the provider's SDK and Inspect parse it.

They lose what they do not expect, such as an error under HTTP 200, and they raise on some of what
a model may write. So a copy is kept for the meter, and what they get is first made readable.
"""

import json
import re
import secrets
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from earthrecord.agent.tools import SUBMIT

Document = dict[str, Any]

_EVENT = re.compile(r"(?:(?<=^data:)|(?<=^data: ))(\{[^\r\n]*)", re.MULTILINE)
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_BODY_HEADERS = ("content-encoding", "content-length", "transfer-encoding")


@dataclass
class HttpReply:
    status: int | None = None
    """None if nothing came, or if the provider's client is not one that can be watched."""
    headers: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    documents: list[Document] = field(default_factory=list)
    """The JSON body, or the events of a stream."""


_current_reply: ContextVar[HttpReply | None] = ContextVar("reply", default=None)


@contextmanager
def recording_reply(sdk_client: object) -> Iterator[HttpReply]:
    """Yield an object that fills with the last reply that OpenAI's or Anthropic's client gets."""
    http = getattr(sdk_client, "_client", None)
    if http and hasattr(http, "event_hooks") and not isinstance(http.send, _RecordingSend):
        http.send = _RecordingSend(http.send)
    token = _current_reply.set(reply := HttpReply())
    try:
        yield reply
    finally:
        _current_reply.reset(token)


@dataclass(frozen=True)
class _RecordingSend:
    """Takes the place of an httpx client's `send`."""

    send: Callable[..., Awaitable[Any]]

    async def __call__(self, request: Any, **options: Any) -> Any:
        reply = _current_reply.get()
        if reply is None or request.url.path.endswith("/count_tokens"):
            return await self.send(request, **options)
        reply.status, reply.documents = None, []
        response, content = await self.send(request, **options), bytearray()
        try:
            async for chunk in response.aiter_bytes():
                content += chunk
        finally:  # a stream that is cut may have reported tokens
            reply.text = content.decode("utf-8-sig", errors="replace")
            readable = _made_readable(reply)
            await response.aclose()
        reply.status, reply.headers = response.status_code, response.headers
        headers = [(k, v) for k, v in response.headers.items() if k not in _BODY_HEADERS]
        return type(response)(reply.status, headers=headers, text=readable, request=request)


def _made_readable(reply: HttpReply) -> str:
    """Fill the reply's documents from its text, and give that text mended."""
    # The places with an odd number hold JSON: the whole body, or the events of a stream.
    is_stream = not reply.text.lstrip().startswith("{")
    parts = _EVENT.split(reply.text) if is_stream else ["", reply.text]
    documents = {}
    for place in range(1, len(parts), 2):
        with suppress(ValueError, RecursionError):
            documents[place] = _parsed(parts[place])
    reply.documents = list(documents.values())
    with suppress(AttributeError, TypeError):  # it is in no known form, and the SDK will say so
        _mend(reply.documents)
    for place, document in documents.items():
        parts[place] = json.dumps(document)
    return "".join(parts)


def _mend(documents: list[Document]) -> None:
    """Supply the ids and counts that a server left out, and make each call's arguments readable."""
    for pieces in _chat_calls(documents):
        first = pieces[0]
        first["id"], first["type"] = first.get("id") or _new_id(), first.get("type") or "function"
        functions = [piece.get("function") or {} for piece in pieces]
        _mend_arguments(functions, "arguments")
    blocks: dict[object, list[Document]] = {}
    for document in documents:
        for item in document.get("response", document).get("output") or ():  # OpenAI's Responses
            if item.get("type") == "function_call":
                item["call_id"] = item.get("call_id") or _new_id()
                _mend_arguments([item], "arguments")
        if document.get("type") == "content_block_delta" and "partial_json" in document["delta"]:
            blocks.setdefault(document.get("index"), []).append(document["delta"])
        if "choices" in document and isinstance(usage := document.get("usage"), dict):
            for name in ("prompt_tokens", "completion_tokens", "total_tokens"):
                usage[name] = usage.get(name) or 0
    for pieces in blocks.values():  # Anthropic's
        _mend_arguments(pieces, "partial_json")


def _chat_calls(documents: list[Document]) -> list[list[Document]]:
    """Gather the pieces of each tool call. Unless it is streamed, a call has one."""
    calls: dict[object, list[Document]] = {}
    for document in documents:
        for choice in document.get("choices") or ():
            message = choice.get("message") or choice.get("delta") or {}
            for place, call in enumerate(message.get("tool_calls") or ()):
                index = place if choice.get("message") else call.get("index")
                calls.setdefault((choice.get("index"), index), []).append(call)
    return list(calls.values())


def _mend_arguments(pieces: list[Document], name: str) -> None:
    """Put the whole of a call's arguments in its first piece, as JSON that Python can read."""
    values = [piece.get(name) for piece in pieces]
    text = "".join(v if isinstance(v, str) else json.dumps(v) for v in values if v is not None)
    # An answer is recorded as it was given, where the SDK can take it so.
    parse = _without_long_numbers if pieces[0].get("name") == SUBMIT else _parsed
    with suppress(ValueError, RecursionError):  # the model is told of arguments that are no JSON
        text = json.dumps(parse(text))
    for piece in pieces:
        piece[name], text = text, ""


def _parsed(text: str) -> Any:
    """Parse JSON, with a stand-in for each half of a character and each overlong number."""
    whole = json.dumps(_without_long_numbers(text), ensure_ascii=False)
    return json.loads(_HALF_CHARACTER.sub("\ufffd", whole))


def _without_long_numbers(text: str) -> Any:
    def integer_or_description(digits: str) -> int | str:
        try:
            return int(digits)
        except ValueError:
            return f"<a number of {len(digits):,} digits, which is too long to read>"

    return json.loads(text, parse_int=integer_or_description)


def _new_id() -> str:
    return f"call_{secrets.token_hex(8)}"
