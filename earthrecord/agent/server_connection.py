"""The connection to one MCP server in a run's sandbox."""

from typing import Any

import anyio
from inspect_ai.tool import Tool, ToolDef, ToolError, ToolResult, mcp_server_sandbox

from earthrecord.agent.inspect_sandbox import current_sandbox
from earthrecord.errors import Fault

# Inspect hands these to the model as errors of the tool, but the server is then of no more use.
_LOST_SERVER_WORDS = "before completing"
# The protocol's library refuses a result, such as NaN, that is not of the tool's declared type.
_REFUSED_RESULT_WORDS = "structured content"


class ServerConnection:
    """Keeps a server up for a run, and starts it again when a call has crashed or stalled it.

    Such a call fails, as it would for any caller. A server that does not start is a fault.
    """

    def __init__(self, name: str, argv: list[str], timeout_s: int) -> None:
        self._name = name
        self._server = mcp_server_sandbox(
            name=name, command=argv[0], args=argv[1:], timeout=timeout_s
        )
        self._tools: dict[str, ToolDef] = {}
        self._started, self._lost = anyio.Event(), anyio.Event()
        self._failure: Exception | None = None

    async def keep_up(self) -> None:
        """Hold the connection until this task is cancelled."""
        try:
            while True:
                async with self._server:
                    self._tools = {t.name: t for t in map(ToolDef, await self._server.tools())}
                    self._lost = anyio.Event()
                    self._started.set()
                    await self._lost.wait()
        except Exception as error:
            self._failure = error
            self._started.set()

    async def tools(self) -> list[Tool]:
        """Wait for the server, and give tools that outlast a new start of it."""
        await self._await_start()
        return [self._lasting(tool) for tool in self._tools.values()]

    async def _await_start(self) -> None:
        await self._started.wait()
        if error := self._failure:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            raise Fault(f"The server {self._name} did not start: {error}")

    def _lasting(self, tool: ToolDef) -> Tool:
        async def execute(**kwargs: Any) -> ToolResult:
            await self._await_start()
            lost = self._lost
            try:
                result: ToolResult = await self._tools[tool.name].tool(**kwargs)
            except (ToolError, RuntimeError) as error:
                if isinstance(error, ToolError) and _LOST_SERVER_WORDS not in str(error):
                    raise
                if _REFUSED_RESULT_WORDS in str(error):
                    raise ToolError(str(error)) from error
                if not lost.is_set():  # calls side by side lose it together
                    self._started = anyio.Event()
                    lost.set()
                said = [f"The server {self._name} ended or stalled during this call."]
                raise ToolError(" ".join([*said, *current_sandbox().notices.take()])) from error
            return result

        return ToolDef(execute, tool.name, tool.description, tool.parameters).as_tool()
