"""A host's tool: as one of Inspect's, and as a command for a program in the sandbox."""

import json
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from inspect_ai.tool import Tool, ToolDef, ToolError, ToolParam, ToolParams

from earthrecord.agent.job import HostTool
from earthrecord.agent.program import COMMAND_FOLDER
from earthrecord.errors import Fault
from earthrecord.sandbox import Sandbox
from earthrecord.support.threads import in_thread

_LARGEST_REQUEST_BYTES = 1 << 16
_CLIENT = """#!/usr/bin/env python3
import argparse, json, os, pathlib, time
description, parameters = json.loads({facts!a})
parser = argparse.ArgumentParser(description=description)
for name, meaning in parameters.items():
    parser.add_argument("--" + name, help=meaning)
given = {{name: value for name, value in vars(parser.parse_args()).items() if value is not None}}
if "path" in given:
    given["path"] = os.path.abspath(given["path"])
own = pathlib.Path(__file__).with_name(os.urandom(8).hex())
own.write_text(json.dumps(given))
own.rename(own.with_suffix(".request"))
while not own.with_suffix(".reply").exists():
    time.sleep(0.05)
print(own.with_suffix(".reply").read_text())
"""
_NEXT_REQUEST = """
import pathlib, sys, time
while not (found := sorted(pathlib.Path(sys.argv[1]).glob("*.request"))):
    time.sleep(0.1)
print(found[0].stem, found[0].rename(found[0].with_suffix("")).read_text())
"""


class HostedTool:
    """Offers a `HostTool` to one attempt's agent."""

    def __init__(self, host: HostTool, sandbox: Sandbox) -> None:
        self.host, self._sandbox = host, sandbox
        self.failure: Exception | None = None
        """An agent may swallow it, but it counts."""

    async def call(self, arguments: dict[str, Any]) -> str:
        if strays := arguments.keys() - self.host.tool_parameters.keys():
            raise ToolError(f"There is no parameter {min(strays)!r:.40}.")
        texts = {name: str(value) for name, value in arguments.items() if value is not None}
        try:
            return await in_thread(partial(self.host.call, self._sandbox, texts))
        except Exception as error:
            self.failure = self.failure or error
        raise Fault(f"`{self.host.tool_name}` failed, through no fault of the agent.")

    def as_tool(self) -> Tool:
        async def execute(**kwargs: Any) -> str:
            return await self.call(kwargs)

        kinds = [ToolParam(type="string"), ToolParam(type="integer")]
        meanings = self.host.tool_parameters.items()
        properties = {name: ToolParam(anyOf=kinds, description=text) for name, text in meanings}
        parameters = ToolParams(properties=properties)
        return ToolDef(
            execute, self.host.tool_name, self.host.tool_description, parameters, parallel=False
        ).as_tool()

    def install_command(self) -> None:
        """Put a program into the sandbox that calls the tool, by way of files."""
        path = f"{COMMAND_FOLDER}/{self.host.tool_name}"
        facts = json.dumps([self.host.tool_description, dict(self.host.tool_parameters)])
        self._sandbox.write_file(path, _CLIENT.format(facts=facts).encode())
        self._sandbox.run(["chmod", "+x", path])

    async def serve_command(self) -> None:
        """Answer the command's requests, until this is cancelled or the tool fails."""
        argv = ["python3", "-I", "-c", _NEXT_REQUEST, COMMAND_FOLDER]
        wait = partial(self._sandbox.run, argv, max_output_bytes=_LARGEST_REQUEST_BYTES)
        with suppress(Fault):  # the attempt learns of it from `failure` or from the sandbox
            while True:
                name, _, text = (
                    (await in_thread(wait)).stdout.decode(errors="replace").partition(" ")
                )
                if not name.isalnum():  # the program has killed the watcher, or left rubbish
                    await anyio.sleep(1)
                    continue
                try:
                    reply = await self.call(dict(json.loads(text)))
                except (ValueError, TypeError, RecursionError, ToolError):
                    reply = "The arguments cannot be read."
                script = 'cat > "$1" && mv "$1" "$1.reply"'
                answer = ["sh", "-c", script, "sh", f"{COMMAND_FOLDER}/{name}"]
                await in_thread(
                    partial(self._sandbox.run, answer, stdin=reply.encode(), timeout_s=60)
                )
