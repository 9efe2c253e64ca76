"""The agent for verifier tasks that needs no model. It sees only what `verify` tells it.

On class maps, each generation learns from its parent's pseudo-labels, and a recipe is repeated
while it helps. On a record, each generation fits one more part of a simple model.
"""

import json
from importlib.resources import files
from typing import Any, NamedTuple

from inspect_ai.model import ChatMessage, ChatMessageTool

from earthrecord.errors import Fault

MOST_GENERATIONS = 8

# The pixels over which a pseudo-label is smoothed, and the share of each class that is trusted.
_RECIPES = ((2, 0.8), (2, 1.0), (0, 0.5), (5, 0.95))
_RECORD_STEPS = {
    "scale_days": "neighbours weighted by their distance in time",
    "median_share": "blended with the neighbours' median",
    "season": "with a yearly cycle",
    "offsets": "with an offset for each satellite",
}


class _Step(NamedTuple):
    """How to grow a generation: a program of `baselines`, and the last arguments of its `grow`."""

    program: str
    arguments: tuple[Any, ...]
    note: str


def next_call(messages: list[ChatMessage], data_folder: str) -> tuple[str, dict[str, Any]]:
    """Choose the next tool and its arguments: grow a generation, verify it, or submit."""
    results = [message for message in messages if isinstance(message, ChatMessageTool)]
    replies = [json.loads(result.text) for result in results if result.function == "verify"]
    if not replies:
        return "verify", {"note": "the pipeline as it was found"}
    generations = len(replies) - 1
    improving = [index for index, reply in enumerate(replies) if index and reply.get("is_best")]
    best = max(improving, default=0)
    if "scenes.json" in messages[0].text:
        step = _record_step(generations)
    else:
        step = _pseudo_label_step(generations, failures=generations - len(improving))
    if not step or replies[-1].get("calls_left") == 0 or "nothing to learn" in results[-1].text:
        return "submit", {"summary": f"Tried {generations} generations."}
    child = f"generation-{generations + 1}"
    if results[-1].function == "verify":
        arguments = (data_folder, f"generation-{best}" if best else "pipeline", child)
        return "python", {"code": f"{step.program}\n\ngrow{(*arguments, *step.arguments)!a}\n"}
    if "grown" not in results[-1].text:
        raise Fault(f"The baseline's training failed: {results[-1].text.strip()[-400:]}")
    return "verify", {"path": child, "parent": str(replies[best]["n"]), "note": step.note}


def _pseudo_label_step(generations: int, failures: int) -> _Step | None:
    if failures == len(_RECIPES) or generations == MOST_GENERATIONS:
        return None
    radius, share = _RECIPES[failures]
    note = f"pseudo-labels: surest {share:.0%}, smoothed over {2 * radius + 1} px"
    return _Step(_source("pseudo_labels.py"), (radius, share), note)


def _record_step(generations: int) -> _Step | None:
    if generations == len(_RECORD_STEPS):
        return None
    name, program = list(_RECORD_STEPS)[generations], _source("gap_filling.py")
    return _Step(program, (name, program), _RECORD_STEPS[name])


def _source(name: str) -> str:
    return (files("earthrecord.baselines") / name).read_text("utf-8")
