"""The loop of a run whose tools are MCP servers: it ends at the first reply with no tool call."""

import copy
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import anyio
from inspect_ai.model import ModelOutput, execute_tools
from inspect_ai.solver import TaskState
from inspect_ai.tool import Tool, ToolDef

from earthrecord.agent.inspect_sandbox import current_sandbox
from earthrecord.agent.meter import Meter
from earthrecord.agent.served_tools import ServedTools
from earthrecord.agent.server_connection import ServerConnection
from earthrecord.errors import Fault
from earthrecord.records.answers import bounded
from earthrecord.records.run import ToolCall
from earthrecord.support.formatting import format_list
from earthrecord.support.threads import in_thread


@dataclass
class ServedLoop:
    """Runs the loop, and keeps what was offered and called, however the run ends."""

    served: ServedTools
    timeout_s: int
    offered: tuple[str, ...] = ()
    calls: list[ToolCall] = field(default_factory=list)

    async def run(
        self, state: TaskState, meter: Meter, accept: Callable[[ModelOutput], None]
    ) -> None:
        """Start the servers and converse. `accept` gets the last reply before they are stopped."""
        await in_thread(partial(self.served.lay_out, current_sandbox()))
        connections = [
            ServerConnection(server.name, self.served.argv(server), self.timeout_s)
            for server in self.served.servers
        ]
        failure = None
        async with anyio.create_task_group() as group:
            for connection in connections:
                group.start_soon(connection.keep_up)
            try:
                tools = [tool for connection in connections for tool in await connection.tools()]
                accept(await self._converse(tools, state, meter))
            except Exception as error:  # raised here, it would be wrapped in a group
                failure = error
            group.cancel_scope.cancel()
        if failure:
            raise failure

    async def _converse(self, tools: list[Tool], state: TaskState, meter: Meter) -> ModelOutput:
        self.offered = tuple(ToolDef(tool).name for tool in tools)
        if twice := [name for name, count in Counter(self.offered).items() if count > 1]:
            raise Fault(f"Several servers offer a tool of the same name: {format_list(twice)}.")
        while True:
            state.output = output = await meter.model.generate(state.messages, tools)
            state.messages.append(output.message)
            if not output.message.tool_calls:
                return output
            if meter.replies >= self.served.max_turns:  # no reply could use these calls' results
                meter.stop_at("message")
            self.calls += [
                ToolCall(name=call.function, arguments=bounded(copy.deepcopy(call.arguments)))
                for call in output.message.tool_calls
            ]
            # Whole, since a list of files with its middle cut out would be a wrong one.
            results = await execute_tools(state.messages, tools, max_output=sys.maxsize)
            state.messages.extend(results.messages)
            await in_thread(current_sandbox().check)  # or its death would pass for a tool's error
