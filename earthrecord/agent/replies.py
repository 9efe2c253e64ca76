"""Whose a reply is.

It is the model's if it ended in a way that models end, or holds a usable call. Any other is the
provider's, whether or not its form has been seen before.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ContentReasoning,
    ContentText,
    ModelCall,
    ModelOutput,
)

from earthrecord.agent.http_replies import Document, HttpReply
from earthrecord.agent.provider_errors import ProviderError, error_in_body, error_in_exception
from earthrecord.agent.usage import Usage, usage_of
from earthrecord.agent.wordings import CALL_MARKS, MODEL_ENDINGS

_NO_CONTENT = "(no content)"
"""Inspect's own stand-in for an empty message."""

_LONGEST_NAME = 200
_MOST_OBJECTS_TRIED = 200


@dataclass(frozen=True)
class Reply:
    """All that is known of one try at a request."""

    result: ModelOutput | Exception
    call: ModelCall | None
    """Inspect's copy of the exchange."""
    http: HttpReply
    cache_ttl: str | None = None
    is_in_process: bool = False
    """The model runs in this process, so no server stands between, and none names an ending."""

    @cached_property
    def usage(self) -> Usage:
        parsed = self.result.usage if isinstance(self.result, ModelOutput) else None
        return usage_of(parsed, self._documents, self.cache_ttl)

    @property
    def served_model(self) -> str | None:
        return self._name("model") or self._name("modelVersion")

    @property
    def fingerprint(self) -> str | None:
        return self._name("system_fingerprint")

    def judged(self) -> ModelOutput | ProviderError:
        """Give the model's output, or the provider's error if the reply is not the model's."""
        output = self.result
        if isinstance(output, ModelOutput) and _has_usable_call(output):
            return output
        if error := self._stated_error():
            return error
        if isinstance(output, Exception):
            if self.http.status is None:
                return error_in_exception(output)
            return ProviderError("outage", f"Its reply cannot be read ({output}): {self._excerpt}")
        if output.empty:
            return ProviderError("outage", f"Its reply holds no message: {self._excerpt}")
        return self._judged_by_ending(output)

    def _judged_by_ending(self, output: ModelOutput) -> ModelOutput | ProviderError:
        wrote_tokens = bool(self.usage.tokens.output)
        is_made_up = self.call.error if self.call else False
        if is_made_up or (output.stop_reason == "model_length" and not wrote_tokens):
            return _error_behind(output)
        ending = self._stated_ending() or output.stop_reason
        if output.stop_reason in ("stop", "tool_calls", "unknown") and not self.is_in_process:
            if ending.lower() not in MODEL_ENDINGS:
                return ProviderError("outage", f"Its reply broke off, with the ending {ending!r}.")
            output.choices[0].stop_reason = MODEL_ENDINGS[ending.lower()].stop_reason
        message = output.message
        if output.stop_reason == "tool_calls" and not (message.tool_calls or _text_of(message)):
            return ProviderError("outage", "Its reply announces a tool call, and holds none.")
        has_content = message.tool_calls or _text_of(message) or _reasoning_of(message)
        if not (has_content or wrote_tokens or output.stop_reason == "content_filter"):
            return ProviderError("outage", "Its reply has no text, no call and no output tokens.")
        return output

    @cached_property
    def _documents(self) -> list[Document]:
        """The reply's JSON objects. Of a stream's events, those that they wrap."""
        found = list(self.http.documents)
        if self.call and self.call.response and not self.call.error:
            legs: Any = self.call.response.get("responses")  # of a reply that Inspect continued
            found += legs if isinstance(legs, list) else [self.call.response]
        wrapped = (each.get("response") or each.get("message") for each in found)
        pairs = zip(wrapped, found, strict=True)
        return [inner if isinstance(inner, dict) else whole for inner, whole in pairs]

    def _stated_error(self) -> ProviderError | None:
        http = self.http
        if http.status is None:
            return None
        if http.status >= 300:
            body = http.documents[-1] if http.documents else http.text
            return error_in_body(http.status, body, http.headers)
        for document in self._documents:
            for part in (document, _first(document, "choices")):
                if part.get("error") or "error" in (part.get("type"), part.get("object")):
                    return error_in_body(200, part, http.headers)
        return None

    def _stated_ending(self) -> str | None:
        """Find the server's own word for how the reply ended, which Inspect may take for `stop`."""
        whole = self._documents[-1] if self._documents else {}
        if "choices" in whole:
            return str(_first(whole, "choices").get("finish_reason") or "null")
        if "candidates" in whole or "usageMetadata" in whole:
            return str(_first(whole, "candidates").get("finishReason") or "null")
        ending = whole.get("stop_reason") or whole.get("status")
        return str(ending) if ending else None

    def _name(self, key: str) -> str | None:
        names = [document[key] for document in self._documents if document.get(key)]
        return str(names[-1])[:_LONGEST_NAME] if names else None

    @property
    def _excerpt(self) -> str:
        return " ".join(self.http.text[:1000].split()) or "nothing"


def call_left_in_text(message: ChatMessageAssistant, tools: Sequence[str]) -> str | None:
    """Find a call of one of the tools that stands in a message as text, and give its beginning."""
    # A model may draft a call while it reasons, but then goes on to say or do something.
    text = _text_of(message) or _reasoning_of(message)
    if message.tool_calls or not tools:
        return None
    names = f"(?:{'|'.join(map(re.escape, tools))})"
    for mark in CALL_MARKS:
        if found := re.search(mark.pattern.replace("NAME", names), text):
            return " ".join(text[found.start() :].split())[:160]
    for opening in list(re.finditer(r'\{\s*"', text))[:_MOST_OBJECTS_TRIED]:
        with suppress(ValueError, RecursionError):
            value, _ = json.JSONDecoder().raw_decode(text, opening.start())
            has_arguments = any(isinstance(each, dict) for each in value.values())
            if has_arguments and any(each in tools for each in value.values()):
                return " ".join(text[max(0, opening.start() - 20) :].split())[:160]
    return None


def with_text_if_empty(message: ChatMessage) -> ChatMessage:
    """Fill an empty turn of the model: some providers do not take their own back."""
    if message.role != "assistant" or message.tool_calls or message.text.strip():
        return message
    if isinstance(message.content, str):
        return message.model_copy(update={"content": _NO_CONTENT})
    return message.model_copy(update={"content": [*message.content, ContentText(text=_NO_CONTENT)]})


def _error_behind(output: ModelOutput) -> ProviderError:
    """Recover the error that Inspect has turned into an output, where we saw no HTTP reply."""
    error = error_in_body(400, output.completion, {})
    if error.meaning != "rejected":
        return error
    return replace(error, meaning="overflow" if output.stop_reason == "model_length" else "refusal")


def _has_usable_call(output: ModelOutput) -> bool:
    calls = [] if output.empty else output.message.tool_calls or []
    # Inspect reads a call that was cut before its arguments as one whose first argument is null.
    whole = (call for call in calls if list(call.arguments.values()) != [None])
    return any(call.function and not call.parse_error for call in whole)


def _text_of(message: ChatMessageAssistant) -> str:
    return message.text.strip().removesuffix(_NO_CONTENT)


def _reasoning_of(message: ChatMessageAssistant) -> str:
    parts = (part for part in message.content if isinstance(part, ContentReasoning))
    return "".join(part.reasoning for part in parts)


def _first(document: Document, key: str) -> Document:
    items = document.get(key)
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}
