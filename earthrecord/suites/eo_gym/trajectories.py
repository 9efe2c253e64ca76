"""Gold and predicted trajectories, in one form."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from earthrecord.support.text import parse_json

_FINAL = re.compile(r"final answer\s*:", re.IGNORECASE)
_MODEL_ROLES = ("gpt", "assistant", "model")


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
    results = {m.get("tool_call_id"): m.get("content") for m in messages if m.get("role") == "tool"}
    results.pop(None, None)
    steps = []
    for message in messages:
        for call in message.get("tool_calls") or ():
            name, arguments = call["function"]["name"].strip(), call["function"].get("arguments")
            steps.append(Step(name, arguments, results.get(call.get("id"))))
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


def read_conversation(value: Any) -> Trajectory:
    """Read a predicted conversation. Raise ValueError unless it is a list of turns."""
    turns = [turn for turn in value if isinstance(turn, dict)] if isinstance(value, list) else []
    if not any("from" in turn for turn in turns):
        raise ValueError("`conversations` must be a list of turns, each with `from` and `value`")
    trajectory = Trajectory()
    unanswered = deque[Step]()
    for turn in turns:
        role = str(turn.get("from")).strip().lower()
        if role == "function_call":
            trajectory.steps.append(_read_call(turn.get("value")))
            unanswered.append(trajectory.steps[-1])
        elif role == "observation" and unanswered:
            unanswered.popleft().observation = turn.get("value")
        elif role in _MODEL_ROLES:
            trajectory.last_message = str(turn.get("value") or "")
    if not trajectory.last_message:  # the authors then take the last turn, whoever spoke it
        trajectory.last_message = str(turns[-1].get("value") or "")
    return trajectory


def _read_call(value: Any) -> Step:
    """Read a call, bare or in OpenAI's wrapping. A malformed one still counts, without a name."""
    call = parse_if_json(value)
    if not isinstance(call, dict):
        return Step("", None)
    if "name" not in call and isinstance(call.get("function"), dict):
        call = call["function"]
    return Step(str(call.get("name") or "").strip(), call.get("arguments"))


def parse_if_json(value: Any) -> Any:
    """Parse a text that holds a JSON object or list. Return any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return parse_json(value)
        except ValueError:
            return value
    return value
