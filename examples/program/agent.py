"""A program that runs inside the sandbox, and asks the model once about the view's README.

    earthrecord run --model X --name X-program \\
        --agent-dir examples/program --agent-command "python3 /agent/agent.py"
"""

import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

task = json.loads(Path(os.environ["EARTHRECORD_QUESTION"]).read_text())
readme = Path("/data/README.md")
notes = readme.read_text() if readme.exists() else ""
request = {
    "model": "inspect",  # any name reaches --model
    "messages": [
        {"role": "system", "content": task["system_prompt"]},
        {"role": "user", "content": f"{task['question']}\n\n{notes}"},
    ],
    "tools": [
        {
            "type": "function",
            "function": {"name": "submit", "description": "Answer.", "parameters": task["schema"]},
        }
    ],
}
address = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
headers = {"Content-Type": "application/json"}
with urlopen(Request(address, json.dumps(request).encode(), headers)) as reply:
    calls = json.load(reply)["choices"][0]["message"].get("tool_calls")
if calls:
    Path(os.environ["EARTHRECORD_ANSWER"]).write_text(calls[0]["function"]["arguments"])
