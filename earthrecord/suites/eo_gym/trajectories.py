"""Gold and predicted trajectories, in one form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from earthrecord.support.text import parse_json

_FINAL = re.compile(r"final answer:", re.IGNORECASE)


@dataclass
class Step:
    name: str
    arguments: Any
    observation: Any = None


@dataclass
class Trajectory:
    steps: list[Step] = field(default_factory=list)
    last_message: str = ""

    @property
    def answer(self) -> str:
        return _FINAL.split(self.last_message)[-1].strip()

    @property
    def has_marker(self) -> bool:
        return bool(_FINAL.search(self.last_message))


def gold_steps(messages: Sequence[Mapping[str, Any]]) -> list[Step]:
    steps: list[Step] = []
    waiting: list[tuple[Any, Step]] = []
    for message in messages:
        for call in message.get("tool_calls") or ():
            steps.append(Step(call["function"]["name"], call["function"].get("arguments")))
            waiting.append((call.get("id"), steps[-1]))
        if message.get("role") == "tool" and waiting:
            ids = [call_id for call_id, _ in waiting]
            answered = ids.index(own) if (own := message.get("tool_call_id")) in ids else 0
            waiting.pop(answered)[1].observation = _content(message)
    return steps


def question_of(messages: Sequence[Mapping[str, Any]]) -> str:
    first = next((str(_content(m)) for m in messages if m.get("role") == "user"), "")
    return first.replace("<image>", "").split("Question:", 1)[-1].strip()


def _content(message: Mapping[str, Any]) -> Any:
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content


def read_conversation(turns: Any) -> Trajectory:
    """Raises ValueError unless it is a list of turns."""
    if not (isinstance(turns, list) and all(isinstance(t, dict) and "from" in t for t in turns)):
        raise ValueError("`conversations` must be a list of turns, each with `from` and `value`")
    trajectory = Trajectory()
    waiting: list[Step] = []
    for number, turn in enumerate(turns):
        value = turn.get("value")
        if turn["from"] == "function_call":
            if number and turns[number - 1]["from"] != "function_call":
                waiting.clear()  # those were never answered
            calls = call if isinstance(call := parsed(value), list) else [call]
            for call in (call if isinstance(call, dict) else {} for call in calls):
                trajectory.steps.append(Step(str(call.get("name", "")), call.get("arguments")))
                waiting.append(trajectory.steps[-1])
        elif turn["from"] == "observation" and waiting:
            waiting.pop(0).observation = value
        elif turn["from"] == "gpt":
            trajectory.last_message = "" if value is None else str(value)
    return trajectory


def parsed(value: Any) -> Any:
    """The object or the list that a text holds; any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return parse_json(value)
        except ValueError:
            return value
    return value
