"""How a scripted model speaks to each named agent."""

import json
import shlex

from support.model_server import Reply, call, text_of

_SHELLS = {
    "claude-code": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini-cli": ("run_shell_command", "command"),
    "mini-swe-agent": ("bash", "command"),
}
_VIEWERS = {
    "claude-code": ("Read", "file_path"),
    "codex": ("view_image", "path"),
    "gemini-cli": ("read_file", "file_path"),
}


def shell(agent, command):
    tool, argument = _SHELLS[agent]
    waiting = {"yield_time_ms": 30_000} if agent == "codex" else {}
    return call(tool, **{argument: command}, **waiting)


def view(agent, path):
    if agent not in _VIEWERS:
        return shell(agent, f"view_image {path}")
    tool, argument = _VIEWERS[agent]
    return call(tool, **{argument: path})


def write_answer(agent, answer):
    return shell(agent, f"echo {shlex.quote(json.dumps(answer))} > /work/answer.json")


def finish(agent):
    if agent == "mini-swe-agent":
        return shell(agent, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    return Reply("That is all.")


def all_text(request):
    return "\n".join(map(text_of, request.messages))
