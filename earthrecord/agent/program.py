"""What a program in the sandbox is given: the question, the standard prompt and its variables."""

import json
from functools import cache
from pathlib import Path

from earthrecord.agent.job import AGENT_FOLDER, Brief, OwnAgent
from earthrecord.sandbox import Sandbox
from earthrecord.sandbox.agents.table import recipes
from earthrecord.sandbox.spec import WORK

QUESTION_FILE = f"{WORK}/question.json"
ANSWER_FILE = f"{WORK}/answer.json"
COMMAND_FOLDER = "/var/tmp/.host"
PROMPT_FILE = f"{COMMAND_FOLDER}/prompt.txt"
START_FILE = f"{COMMAND_FOLDER}/start-agent"
BRIDGE_PORT = 13131

_BRIDGE = f"http://127.0.0.1:{BRIDGE_PORT}"
ENVIRON = {
    "EARTHRECORD_QUESTION": QUESTION_FILE,
    "EARTHRECORD_PROMPT": PROMPT_FILE,
    "EARTHRECORD_ANSWER": ANSWER_FILE,
    "EARTHRECORD_AGENT_DIR": AGENT_FOLDER,
    "OPENAI_BASE_URL": f"{_BRIDGE}/v1",
    "ANTHROPIC_BASE_URL": _BRIDGE,
    "GOOGLE_GEMINI_BASE_URL": _BRIDGE,
    **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "not-needed"),
}


@cache
def prompt_template() -> str:
    return (Path(__file__).parent / "prompts" / "program.txt").read_text("utf-8").strip()


def standard_prompt(brief: Brief, commands: tuple[str, ...] = ()) -> str:
    """Put all of a brief into one text. `commands` are the host's tools that the shell has."""
    notes = [f"`{name}` is a shell command. See `{name} --help`." for name in commands]
    return prompt_template().format(
        system_prompt="\n\n".join([brief.system_prompt.strip(), *notes]),
        question=brief.user_message,
        answer_file=ANSWER_FILE,
        schema=json.dumps(brief.answer_schema, ensure_ascii=False),
    )


def set_up_program(
    sandbox: Sandbox, agent: OwnAgent, brief: Brief, prompt: str, model: str, tool_timeout_s: int
) -> str:
    """Write the files that a program reads, and return the command that starts it.

    Args:
        model: As Inspect names it.
    """
    question = {
        "question": brief.user_message,
        "system_prompt": brief.system_prompt,
        "schema": brief.answer_schema,
    }
    sandbox.write_file(QUESTION_FILE, json.dumps(question).encode())
    sandbox.write_file(PROMPT_FILE, prompt.encode(errors="replace"))
    if not agent.named:
        return agent.command or ""
    recipe = recipes()[agent.named]
    recipe.install_launcher(sandbox)
    sandbox.write_file(START_FILE, recipe.script_for(model, tool_timeout_s).encode())
    return f"bash {START_FILE} < {PROMPT_FILE}"
