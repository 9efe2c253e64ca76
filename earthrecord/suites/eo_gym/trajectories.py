"""Gold and predicted trajectories, in one form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from earthrecord.support.text import parse_json

_FINAL = re.compile(r"final answer:", re.IGNORECASE)


@dataclass
class Step:
    """One call of a tool, and what it returned."""

    name: str
    arguments: Any
    observation: Any = None


@dataclass
class Trajectory:
    """One attempt at a question."""

    steps: list[Step] = field(default_factory=list)
    last_message: str = ""

    @property
    def answer(self) -> str:
        """What follows the last "Final Answer:", or else the whole last message."""
        return _FINAL.split(self.last_message)[-1].strip()

    @property
    def has_marker(self) -> bool:
        return bool(_FINAL.search(self.last_message))


def gold_steps(messages: Sequence[Mapping[str, Any]]) -> list[Step]:
    """Read the steps from a gold conversation, in the form of OpenAI's chat messages."""
    steps: list[Step] = []
    waiting: list[tuple[Any, Step]] = []
    for message in messages:
        for call in message.get("tool_calls") or ():
            steps.append(Step(call["function"]["name"], call["function"].get("arguments")))
            waiting.append((call.get("id"), steps[-1]))
        if message.get("role") == "tool" and waiting:
            ids = [call_id for call_id, _ in waiting]
            answered_id = message.get("tool_call_id")
            _, step = waiting.pop(ids.index(answered_id) if answered_id in ids else 0)
            step.observation = _content(message)
    return steps


def question_of(messages: Sequence[Mapping[str, Any]]) -> str:
    """Read the question from a gold conversation's first user message."""
    first = next((str(_content(m)) for m in messages if m.get("role") == "user"), "")
    return first.replace("<image>", "").split("Question:", 1)[-1].strip()


def _content(message: Mapping[str, Any]) -> Any:
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content


def read_conversation(turns: Any) -> Trajectory:
    """Read a predicted conversation. Raise ValueError unless it is a list of turns."""
    if not (isinstance(turns, list) and all(isinstance(t, dict) and "from" in t for t in turns)):
        raise ValueError("`conversations` must be a list of turns, each with `from` and `value`")
    trajectory = Trajectory()
    waiting: list[Step] = []
    for number, turn in enumerate(turns):
        value = turn.get("value")
        if turn["from"] == "function_call":
            if number and turns[number - 1]["from"] != "function_call":
                waiting.clear()  # those were never answered
            steps = _read_calls(value)
            trajectory.steps += steps
            waiting += steps
        elif turn["from"] == "observation" and waiting:
            waiting.pop(0).observation = value
        elif turn["from"] == "gpt":
            trajectory.last_message = "" if value is None else str(value)
    return trajectory


def _read_calls(value: Any) -> list[Step]:
    """Read one call or a list of calls. One that is malformed still counts, without a name."""
    calls = parse_if_json(value)
    if not isinstance(calls, list):
        calls = [calls]
    steps = []
    for call in calls:
        fields = call if isinstance(call, dict) else {}
        steps.append(Step(str(fields.get("name", "")), fields.get("arguments")))
    return steps


def parse_if_json(value: Any) -> Any:
    """Parse a text that holds a JSON object or list. Return any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return parse_json(value)
        except ValueError:
            return value
    return value
