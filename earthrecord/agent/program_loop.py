"""A run that a program in the sandbox drives: a named agent, or the user's own command."""

import copy
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
from inspect_ai.agent import AgentState, sandbox_agent_bridge
from inspect_ai.model import GenerateConfig, Model
from inspect_ai.util import sandbox as environment

from earthrecord.agent.bridge_traffic import BridgeTraffic
from earthrecord.agent.hosted import HostedTool
from earthrecord.agent.inspect_sandbox import current_sandbox
from earthrecord.agent.job import Job
from earthrecord.agent.loops import LoopInputs
from earthrecord.agent.program import (
    ANSWER_FILE,
    BRIDGE_PORT,
    COMMAND_FOLDER,
    ENVIRON,
    set_up_program,
)
from earthrecord.support.threads import in_thread

_LARGEST_ANSWER_BYTES = 1 << 20
_AWAIT_BRIDGE = f"until true < /dev/tcp/127.0.0.1/{BRIDGE_PORT}; do sleep 0.05; done"


async def program_loop(
    inputs: LoopInputs, job: Job, traffic: BridgeTraffic, hosted: HostedTool | None
) -> str | None:
    """Run the job's program in the sandbox. If it fails, give what it said last."""
    assert job.agent
    agent, sandbox, timeout_s = job.agent, current_sandbox(), job.limits.tool_timeout_s
    facts = (agent, inputs.equipment.brief, traffic.prompt, str(inputs.model), timeout_s)
    command = await in_thread(partial(set_up_program, sandbox, *facts))
    if hosted:
        await in_thread(hosted.install_command)
        command = f'PATH="$PATH:{COMMAND_FOLDER}"\n{command}'
    model = _without_settings(inputs.model) if agent.keeps_settings else inputs.model
    conversation = AgentState(messages=list(inputs.state.messages))
    try:
        async with sandbox_agent_bridge(
            conversation,
            port=BRIDGE_PORT,
            # By default the bridge would apply the settings of the study's first model.
            model_resolver=lambda name: model,
            forward_generation_config=agent.keeps_settings,
            filter=traffic.on_request,
            response_filter=traffic.on_reply,
        ) as bridge:
            conversation = bridge.state
            await in_thread(partial(sandbox.run, ["bash", "-c", _AWAIT_BRIDGE], timeout_s=60))
            async with _serving(hosted):
                result = await environment().exec(["bash", "--login", "-c", command], env=ENVIRON)
    finally:
        traffic.stop_tool_clock()
        inputs.state.messages = list(conversation.messages)
        inputs.state.output = conversation.output
    if result.success:
        return None
    said = (result.stderr or result.stdout).strip()[-400:]
    subject = agent.named or "The agent's command"
    return f"{subject} ended with {result.returncode}: {said}"


async def written_answer() -> Any:
    """Read the program's answer file: as JSON, or else as text. Raises OSError."""
    read = partial(current_sandbox().read_file, ANSWER_FILE, _LARGEST_ANSWER_BYTES)
    content = await in_thread(read)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return content.decode(errors="replace")


def _without_settings(model: Model) -> Model:
    """Hide a model's settings from the bridge, which would put them above the agent's.

    The meter still applies them wherever the agent has set nothing.
    """
    bare = copy.copy(model)
    bare.config = GenerateConfig()
    return bare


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
