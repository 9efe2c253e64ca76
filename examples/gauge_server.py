"""An MCP server with one tool. It runs inside the sandbox."""

from pathlib import Path

from mcp.server.fastmcp import FastMCP

server = FastMCP("gauges")


@server.tool()
def highest_level(path: str) -> float:
    """Give the highest water level in a file of readings, in metres."""
    return max(map(float, Path(path).read_text().split()))


server.run()
