"""Who drives a run outside the sandbox: Inspect's ReAct loop, or a user's Inspect agent."""

import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from inspect_ai.agent import Agent, AgentPrompt, AgentState, AgentSubmit, is_agent, react
from inspect_ai.model import ChatMessageSystem, Model
from inspect_ai.solver import Generate, TaskState
from inspect_ai.tool import Tool, ToolDef

from earthrecord.agent.compaction import NoSummary, summary_at
from earthrecord.agent.job import Brief, Job, OwnAgent
from earthrecord.agent.phrasing import with_descriptions
from earthrecord.agent.tools import make_tools, submit_tool
from earthrecord.errors import InputError
from earthrecord.sandbox import Sandbox
from earthrecord.support.checks import unknown_name_error


@dataclass(frozen=True)
class Equipment:
    """What an agent is told and given, fitted to its sandbox."""

    brief: Brief
    tools: list[Tool]
    submit: ToolDef


@dataclass(frozen=True)
class LoopInputs:
    """What a loop is given. It leaves the conversation in `state`."""

    equipment: Equipment
    model: Model
    state: TaskState
    generate: Generate


def equip(
    job: Job,
    sandbox: Sandbox | None,
    accept: Callable[[dict[str, Any]], None],
    on_tool_failure: Callable[[Exception], None],
) -> Equipment:
    """Make a job's prompt and tools. `accept` gets each answer that fits the schema."""
    brief, descriptions = job.brief, job.descriptions
    prompt = _relocated(brief.system_prompt, sandbox.moved if sandbox else {})
    schema = with_descriptions(brief.answer_schema or {}, descriptions)
    return Equipment(
        brief.model_copy(update={"system_prompt": prompt, "answer_schema": schema}),
        make_tools(brief.tools, job.limits.tool_timeout_s, descriptions, on_tool_failure),
        submit_tool(schema, descriptions, accept),
    )


def react_agent(
    equipment: Equipment, model: Model | Agent, compact_at_tokens: int | None = None
) -> Agent:
    """Make Inspect's ReAct agent, without any words of Inspect's own in the prompt."""
    prompt = AgentPrompt(
        instructions=equipment.brief.system_prompt,
        handoff_prompt=None,
        assistant_prompt=None,
        submit_prompt=None,
    )
    return react(
        prompt=prompt,
        tools=equipment.tools,
        submit=AgentSubmit(tool=equipment.submit, answer_only=True, keep_in_messages=True),
        model=model,
        compaction=summary_at(compact_at_tokens) if compact_at_tokens else None,
    )


async def built_in_loop(inputs: LoopInputs, compact_at_tokens: int | None) -> None:
    """Run the ReAct agent with the study's model."""
    with suppress(NoSummary):  # the meter's last output gives the ending
        await _converse(inputs, react_agent(inputs.equipment, inputs.model, compact_at_tokens))


async def own_loop(inputs: LoopInputs, own: OwnAgent) -> None:
    """Run the user's Inspect agent or solver."""
    equipment = inputs.equipment
    tools = [*equipment.tools, equipment.submit.as_tool()]
    inputs.state.messages.insert(0, ChatMessageSystem(content=equipment.brief.system_prompt))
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


def _relocated(prompt: str, moved: Mapping[str, str]) -> str:
    """Put the real paths into a prompt, where the sandbox could not mount /data and /work."""
    return re.sub(r"(?<![\w/])/\w+", lambda path: moved.get(path[0], path[0]), prompt)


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
