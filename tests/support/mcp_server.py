"""An MCP server on the standard library, to be copied into a sandbox.

Its tools' names begin with that of its file.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path

NAME = Path(sys.argv[0]).stem.lower()
calls = 0


def read(path: str):
    return Path(path).read_text()


def write(path: str):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path).write_text("written")


def find(name: str):
    skipped = {"proc", "sys", "usr", "opt", "dev", "etc", "var"}
    tops = [top for top in Path("/").iterdir() if top.name not in skipped]
    return [root for top in tops for root, _, files in os.walk(top) if name in files]


def connect(port: str):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", int(port))) == 0


def count(unused: str):
    return calls


def long(length: str):
    return "x" * int(length)


def crash(unused: str):
    os._exit(3)


def wait(seconds: str):
    time.sleep(float(seconds))


def chatter(length: str):
    """Prints among the protocol's messages, as Earth-Bench's tools do when a file is missing."""
    print("x" * int(length))
    return "done"


def mean(unused: str):
    """Declares a number and gives null, as a mean of no pixels does through the real library."""


FUNCTIONS = (read, write, find, connect, count, long, crash, wait, chatter, mean)
TOOLS = {f"{NAME}_{function.__name__}": function for function in FUNCTIONS}


def result_of(method, params):
    global calls
    if method == "initialize":
        info = {"name": NAME, "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": [described(name, tool) for name, tool in TOOLS.items()]}
    calls += 1
    try:
        value, failed = TOOLS[params["name"]](**params["arguments"]), False
    except OSError as error:
        value, failed = error.strerror, True
    text = value if isinstance(value, str) else json.dumps(value)
    content = [{"type": "text", "text": text}]
    return {"content": content, "structuredContent": {"result": value}, "isError": failed}


def described(name, tool):
    fields = {field: {"type": "string"} for field in tool.__annotations__}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    result = {"type": "number"} if tool is mean else {}
    output = {"type": "object", "properties": {"result": result}}
    return {"name": name, "description": name, "inputSchema": schema, "outputSchema": output}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = result_of(request["method"], request.get("params"))
            reply = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
            # Past the buffer of `print`, as the protocol's own library writes.
            sys.stdout.buffer.write(f"{reply}\n".encode())
            sys.stdout.buffer.flush()
