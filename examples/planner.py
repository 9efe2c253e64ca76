"""An Inspect agent that plans first.

earthrecord run --model X --name X-planner --agent examples/planner.py:planner
"""

from inspect_ai.agent import Agent, AgentState, agent
from inspect_ai.model import ChatMessageUser, execute_tools, get_model
from inspect_ai.tool import Tool


@agent
def planner(tools: list[Tool]) -> Agent:
    """`tools` holds the sandbox's tools and `submit`. The first valid submission ends the run."""

    async def execute(state: AgentState) -> AgentState:
        state.messages.append(ChatMessageUser(content="First say how you will check each sensor."))
        while True:
            state.output = await get_model().generate(state.messages, tools)
            state.messages.append(state.output.message)
            if state.output.stop_reason in ("model_length", "content_filter"):
                return state
            results = (await execute_tools(state.messages, tools)).messages
            state.messages.extend(results or [ChatMessageUser(content="Go on, or submit.")])

    return execute
