"""Who drives a run outside the sandbox: Inspect's ReAct loop, or a user's Inspect agent."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from inspect_ai.agent import AgentPrompt, AgentState, AgentSubmit, is_agent, react
from inspect_ai.model import ChatMessageSystem, Model
from inspect_ai.solver import Generate, TaskState
from inspect_ai.tool import Tool, ToolDef

from earthrecord.agent.compaction import NoSummary, summary_at
from earthrecord.agent.job import Brief, OwnAgent
from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error


@dataclass(frozen=True)
class LoopInputs:
    """What a loop is given. It leaves the conversation in `state`."""

    brief: Brief
    model: Model
    tools: list[Tool]
    submit: ToolDef
    state: TaskState
    generate: Generate


async def built_in_loop(inputs: LoopInputs, compact_at_tokens: int | None) -> None:
    """Run Inspect's ReAct agent, without any words of Inspect's own in the prompt."""
    prompt = AgentPrompt(
        instructions=inputs.brief.system_prompt,
        handoff_prompt=None,
        assistant_prompt=None,
        submit_prompt=None,
    )
    submit = AgentSubmit(tool=inputs.submit, answer_only=True, keep_in_messages=True)
    agent = react(
        prompt=prompt,
        tools=inputs.tools,
        submit=submit,
        model=inputs.model,
        compaction=summary_at(compact_at_tokens) if compact_at_tokens else None,
    )
    with suppress(NoSummary):  # the meter's last output gives the ending
        await _converse(inputs, agent)


async def own_loop(inputs: LoopInputs, own: OwnAgent) -> None:
    """Run the user's Inspect agent or solver."""
    tools = [*inputs.tools, inputs.submit.as_tool()]
    inputs.state.messages.insert(0, ChatMessageSystem(content=inputs.brief.system_prompt))
    inputs.state.tools = tools
    loop = load_agent(own)
    if not _is_async(loop):
        loop = loop(**_tools_argument(loop, tools))
    if is_agent(loop) or "generate" not in inspect.signature(loop).parameters:
        await _converse(inputs, partial(loop, **_tools_argument(loop, tools)))
    else:
        ended = await loop(inputs.state, inputs.generate)
        inputs.state.messages, inputs.state.output = ended.messages, ended.output


def load_agent(own: OwnAgent) -> Callable[..., Any]:
    """Import the user's file, and find the agent in it."""
    assert own.file
    names = _module_names(own.file, own.file.stat().st_mtime_ns)
    if not callable(found := names.get(own.name or "")):
        defined = [name for name, value in names.items() if callable(value) and name[0] != "_"]
        raise unknown_name_error(f"name in {own.file}:", own.name or "", defined)
    return found  # type: ignore[no-any-return]


async def _converse(inputs: LoopInputs, agent: Callable[[AgentState], Any]) -> None:
    conversation = AgentState(messages=list(inputs.state.messages))
    try:
        conversation = await agent(conversation) or conversation
    finally:
        inputs.state.messages, inputs.state.output = (
            list(conversation.messages),
            conversation.output,
        )


def _is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def _tools_argument(function: Callable[..., Any], tools: list[Tool]) -> dict[str, list[Tool]]:
    """Give the tools as a keyword argument, if the function takes one."""
    return {"tools": tools} if "tools" in inspect.signature(function).parameters else {}


@cache
def _module_names(file: Path, _changed_at: int) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location(f"earthrecord_agent_{file.stem}", file)
    if spec is None or spec.loader is None:
        raise InputError(f"{file} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # it may import the files beside it
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"{file} cannot be loaded: {error!r}") from error
    return vars(module)
