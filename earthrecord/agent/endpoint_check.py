"""A few cheap requests that show what a model's endpoint can do."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import anyio
from inspect_ai.model import (
    ChatMessageUser,
    Content,
    ContentImage,
    ContentText,
    ModelOutput,
)
from inspect_ai.tool import Tool, ToolDef
from PIL import Image

from earthrecord.agent.briefs import SETTING_TOOLS, answer_schema
from earthrecord.agent.connect import connect
from earthrecord.agent.meter import Meter, MeteredModel, current_meter
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.setup_check import CALL_PARSER_ADVICE, CONTEXT_ADVICE
from earthrecord.agent.standalone import NoStudy
from earthrecord.agent.tools import SUBMIT, is_only_quoted, make_tools, submit_tool
from earthrecord.data.questions import AnswerField
from earthrecord.errors import Fault
from earthrecord.records import RunKey, RunLimits

Result = tuple[Literal["ok", "note", "FAILED"], str]

_REPLY_TOKENS = 1000
_LIST_TIMEOUT_S = 20
_ADVISED_CONTEXT_TOKENS = 64_000
_FEWEST_TOKENS_OF_THE_TOOLS = 200
# As vLLM and SGLang, OpenRouter, Groq, Mistral, Anthropic, Google and llama.cpp name it.
_CONTEXT_FIELDS = (
    *("max_model_len", "context_length", "context_window", "max_context_length"),
    *("max_input_tokens", "input_token_limit", "n_ctx"),
)
_EVERY_KIND_OF_FIELD = [
    AnswerField.model_validate(field)
    for field in (
        {"name": "year", "kind": "year", "alt": ["never"]},
        {"name": "area_ha", "kind": "num"},
        {"name": "direction", "kind": "choice", "options": ["increase", "decrease"]},
        {"name": "years", "kind": "set"},
        {"name": "interval", "kind": "ci"},
    )
]
_SCHEMA = answer_schema(_EVERY_KIND_OF_FIELD, with_data=True)
_CALL_BASH = "Which files are in /data? Call the bash tool to find out."
_CALL_SUBMIT = (
    "Call the submit tool with year 2009, area_ha 12.5, direction increase, years [2001, 2011], "
    "interval [1, 2], confidence 80, no datasets used, and `none` as method summary and caveats."
)


def check_endpoint(entry: ModelEntry) -> dict[str, Result]:
    """Send at most five short requests, and give a result for each topic."""
    if not entry.reasoning_effort:  # a provider may refuse a limit below its budget for reasoning
        entry = entry.with_defaults(max_tokens=_REPLY_TOKENS)
    return anyio.run(_Questioner(connect(entry)).ask_all)


class _Questioner:
    def __init__(self, model: MeteredModel) -> None:
        self._model = model

    async def ask_all(self) -> dict[str, Result]:
        plain, output = await self._ask("Reply with the one word OK.")
        if output is None:
            return {"endpoint": ("FAILED", self._why_failed(plain))}
        served = f", as {min(plain.served_models)}" if plain.served_models else ""
        return {
            "endpoint": ("ok", f"{self._model.entry.name} answers{served}."),
            "usage": _usage(plain),
            **await self._tools(plain),
            "images": await self._images(),
            "context": await self._context(plain),
        }

    async def _ask(
        self, content: str | list[Content], tools: Sequence[Tool | ToolDef] = ()
    ) -> tuple[Meter, ModelOutput | None]:
        self._model.setup.problem = None  # one failed check must not stop the others
        key = RunKey(self._model.entry.id, "doctor", "", "", 1)
        meter = Meter(key, self._model, NoStudy(), RunLimits())
        meter.images.may_drop = False
        current_meter.set(meter)
        try:
            return meter, await self._model.generate([ChatMessageUser(content=content)], tools)
        except Fault:
            return meter, None

    def _why_failed(self, meter: Meter) -> str:
        return self._model.setup.problem or str(meter.failure)

    async def _tools(self, plain: Meter) -> dict[str, Result]:
        tools = make_tools(SETTING_TOOLS["record"], 60, {}, lambda error: None)
        submit = submit_tool(_SCHEMA, {}, lambda answer: None)
        meter, output = await self._ask(_CALL_BASH, [*tools, submit])
        if output:
            calls = _calls(meter, output, plain)
            return {"tools": calls, "schemas": await self._typed_arguments(submit, calls)}
        refusal = self._why_failed(meter)
        if self._model.setup.problem:
            return {"tools": ("FAILED", refusal)}
        # With `bash` alone, to tell a refusal of our schemas from one of all tools.
        meter, output = await self._ask(_CALL_BASH, tools[:1])
        if output is None:
            return {"tools": ("FAILED", f"{self._why_failed(meter)} {CALL_PARSER_ADVICE}")}
        return {
            "tools": _calls(meter, output, None),
            "schemas": ("FAILED", f"It takes a plain tool, but not our schemas. {refusal}"),
        }

    async def _typed_arguments(self, submit: ToolDef, calls: Result) -> Result:
        if calls[0] != "ok":
            return "ok", "It takes the schemas of our tools."
        _, output = await self._ask(_CALL_SUBMIT, [submit])
        made = output.message.tool_calls if output else None
        for call in made or ():
            if call.function == SUBMIT and is_only_quoted(call.arguments, _SCHEMA):
                return "FAILED", (
                    'It takes our schemas, but gives values as text, such as "2009", and such '
                    "answers are refused. Try another tool-call parser, or a newer server."
                )
        return "ok", "It takes the schemas of our tools."

    async def _images(self) -> Result:
        image = Image.new("RGB", (128, 64), "yellow")
        image.paste("green", (64, 0, 128, 64))
        image.save(file := io.BytesIO(), "PNG")
        address = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        question = ContentText(text="Which two colours does this image show? Use two words.")
        meter, output = await self._ask([ContentImage(image=address), question])
        advice = "Use --setting no_image for it."
        if output is None:
            said = meter.unanswered.shown(self._model.secrets) if meter.unanswered else ""
            return "note", f"It takes no image: {said} {advice}"
        if all(colour in output.completion.lower() for colour in ("yellow", "green")):
            return "ok", "It sees images."
        return "note", (
            f"It takes an image, but says of a yellow and green one: {output.completion[:80]!r}. "
            f"It may not see. {advice}"
        )

    async def _context(self, plain: Meter) -> Result:
        tokens = None
        # Many servers have no such list, and each SDK fails in its own way.
        with suppress(Exception), anyio.move_on_after(_LIST_TIMEOUT_S):
            tokens = _context_in(await self._description(plain.served_models))
        if tokens is None:
            return "note", "The server does not tell its size."
        if tokens >= _ADVISED_CONTEXT_TOKENS:
            return "ok", f"It holds {tokens:,} tokens."
        return "note", (
            f"It holds {tokens:,} tokens, and runs should have {_ADVISED_CONTEXT_TOKENS:,}. "
            f"{CONTEXT_ADVICE}"
        )

    async def _description(self, served: set[str]) -> Any:
        """Fetch what the server's list of models says of this one."""
        api: Any = self._model.api
        name = api.service_model_name()
        if hasattr(api, "model_client"):  # Google's
            async with api.model_client().aio as client:
                return (await client.models.get(model=name)).model_dump()
        listed = (await api.client.models.list()).data
        own = [each for each in listed if each.id in (name, *served)]
        return own[0].model_dump(warnings=False) if own else None


def _usage(meter: Meter) -> Result:
    if meter.usage.unknown_replies:
        return "note", "It reports no tokens, so no cost is known and no cap can be held."
    return "ok", f"It reports tokens: {sum(meter.usage.tokens):,} for the first request."


def _calls(meter: Meter, output: ModelOutput, plain: Meter | None) -> Result:
    if output.message.tool_calls:
        return "ok", "It calls tools."
    if meter.call_in_text:
        return "FAILED", (
            f"The server leaves the model's call in the text: {meter.call_in_text} "
            f"{CALL_PARSER_ADVICE}"
        )
    with_tools, without = _prompt_tokens(meter), _prompt_tokens(plain) if plain else 0
    if without and with_tools - without < _FEWEST_TOKENS_OF_THE_TOOLS:
        return "FAILED", (
            f"The chat template drops the tools: a prompt has {with_tools:,} tokens with them, and "
            f"{without:,} without. Give the server a template that lists them (llama.cpp: "
            "`--chat-template-file`; vLLM: `--chat-template`)."
        )
    if output.stop_reason == "max_tokens" and not output.completion:
        return "note", "Not known: the model was still reasoning at its limit of tokens."
    return "FAILED", (
        f"It called no tool when asked to, and said: {output.completion[:80]!r}. Check that the "
        "model was trained to call tools, and that the chat template shows it how."
    )


def _prompt_tokens(meter: Meter) -> int:
    return sum(meter.usage.tokens) - meter.usage.tokens.output


def _context_in(description: Any) -> int | None:
    if not isinstance(description, dict):
        return None
    facts = description | (description.get("meta") or {})
    return next((facts[name] for name in _CONTEXT_FIELDS if type(facts.get(name)) is int), None)
