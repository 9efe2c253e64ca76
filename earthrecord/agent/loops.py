"""Who drives a run: Inspect's ReAct loop, a user's Inspect agent, or a program in the sandbox."""

import importlib.util
import inspect
import json
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.agent import AgentPrompt, AgentState, AgentSubmit, is_agent, react
from inspect_ai.agent import sandbox_agent_bridge as bridge
from inspect_ai.model import ChatMessageSystem, Model
from inspect_ai.solver import Generate, TaskState
from inspect_ai.tool import Tool, ToolDef
from inspect_ai.util import sandbox as environment

from earthrecord.agent.compaction import NoSummary, summary_at
from earthrecord.agent.hosted import COMMAND_FOLDER, HostedTool
from earthrecord.agent.inspect_sandbox import current_sandbox, in_thread
from earthrecord.agent.job import AGENT_FOLDER, Brief, OwnAgent
from earthrecord.errors import InputError
from earthrecord.sandbox.spec import WORK
from earthrecord.support.checks import unknown_name_error

QUESTION_FILE = f"{WORK}/question.json"
ANSWER_FILE = f"{WORK}/answer.json"

_LARGEST_ANSWER_BYTES = 1 << 20
_BRIDGE_PORT = 13131
_AWAIT_BRIDGE = f"until true < /dev/tcp/127.0.0.1/{_BRIDGE_PORT}; do sleep 0.05; done"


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


async def command_loop(inputs: LoopInputs, command: str, hosted: HostedTool | None) -> str | None:
    """Run the user's program in the sandbox. If it fails, give what it said last."""
    brief, sandbox = inputs.brief, current_sandbox()
    question = {
        "question": brief.user_message,
        "system_prompt": brief.system_prompt,
        "schema": brief.answer_schema,
    }
    await in_thread(partial(sandbox.write_file, QUESTION_FILE, json.dumps(question).encode()))
    address = f"http://127.0.0.1:{_BRIDGE_PORT}"
    environ = {
        "EARTHRECORD_QUESTION": QUESTION_FILE,
        "EARTHRECORD_ANSWER": ANSWER_FILE,
        "EARTHRECORD_AGENT_DIR": AGENT_FOLDER,
        "OPENAI_BASE_URL": f"{address}/v1",
        "ANTHROPIC_BASE_URL": address,
        "GOOGLE_GEMINI_BASE_URL": address,
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "not-needed"),
    }
    if hosted:
        await in_thread(hosted.install_command)
        command = f'PATH="$PATH:{COMMAND_FOLDER}"\n{command}'
    conversation = AgentState(messages=list(inputs.state.messages))
    try:
        async with bridge(conversation, port=_BRIDGE_PORT) as opened:
            conversation = opened.state
            await in_thread(partial(sandbox.run, ["bash", "-c", _AWAIT_BRIDGE], timeout_s=60))
            async with _serving(hosted):
                result = await environment().exec(["bash", "--login", "-c", command], env=environ)
    finally:
        inputs.state.messages, inputs.state.output = (
            list(conversation.messages),
            conversation.output,
        )
    said = (result.stderr or result.stdout).strip()[-400:]
    return None if result.success else f"The agent's command ended with {result.returncode}: {said}"


@asynccontextmanager
async def _serving(hosted: HostedTool | None) -> AsyncIterator[None]:
    """Serve a host tool's command for as long as the block runs."""
    try:
        async with anyio.create_task_group() as group:
            if hosted:
                group.start_soon(hosted.serve_command)
            yield
            group.cancel_scope.cancel()
    except ExceptionGroup as errors:  # the caller tells a limit from a fault by its type
        raise errors.exceptions[0] from None


async def written_answer() -> Any:
    """Read the program's answer file: as JSON, or else as text. Raises OSError."""
    read = partial(current_sandbox().read_file, ANSWER_FILE, _LARGEST_ANSWER_BYTES)
    content = await in_thread(read)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return content.decode(errors="replace")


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
