"""A scripted agent for Harbor. It runs in Harbor's own Python."""

import json
import os
from pathlib import Path

from harbor.agents.base import BaseAgent


class Scripted(BaseAgent):
    """Runs one of the shell scripts in the JSON file SCRIPTS: that whose key is in the task."""

    @staticmethod
    def name():
        return "scripted"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        scripts = json.loads(Path(os.environ["SCRIPTS"]).read_text())
        (script,) = [script for key, script in scripts.items() if key in instruction]
        (self.logs_dir / "script.sh").write_text(script)
        await environment.upload_file(self.logs_dir / "script.sh", "/tmp/script.sh")
        result = await environment.exec("bash /tmp/script.sh")
        (self.logs_dir / "said.txt").write_text(f"{result.stdout}{result.stderr or ''}")
