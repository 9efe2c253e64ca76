"""The agent for verifier tasks that needs no model. It sees only what `verify` tells it.

Each generation learns from its parent's pseudo-labels. A recipe is repeated while it helps.
"""

import json
from importlib.resources import files
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageTool

from earthrecord.errors import Fault

MOST_GENERATIONS = 8

# The pixels over which a pseudo-label is smoothed, and the share of each class that is trusted.
_RECIPES = ((2, 0.8), (2, 1.0), (0, 0.5), (5, 0.95))


def next_call(messages: list[ChatMessage], data_folder: str) -> tuple[str, dict[str, Any]]:
    results = [message for message in messages if isinstance(message, ChatMessageTool)]
    replies = [json.loads(result.text) for result in results if result.function == "verify"]
    if not replies:
        return "verify", {"note": "the pipeline as it was found"}
    best, failures = 0, 0
    for index, reply in enumerate(replies[1:], start=1):
        best, failures = (index, failures) if reply.get("is_best") else (best, failures + 1)
    is_over = failures == len(_RECIPES) or len(replies) > MOST_GENERATIONS
    if is_over or replies[-1].get("calls_left") == 0 or "nothing to learn" in results[-1].text:
        return "submit", {"summary": f"Tried {len(replies) - 1} generations of pseudo-labelling."}
    radius, share = _RECIPES[failures]
    child = f"generation-{len(replies)}"
    if results[-1].function == "verify":
        parent = f"generation-{best}" if best else "pipeline"
        program = (files("earthrecord.baselines") / "pseudo_labels.py").read_text("utf-8")
        arguments = (data_folder, parent, child, radius, share)
        return "python", {"code": f"{program}\n\ngrow{arguments!a}\n"}
    if "grown" not in results[-1].text:
        raise Fault(f"The baseline's training failed: {results[-1].text.strip()[-400:]}")
    note = f"pseudo-labels: surest {share:.0%}, smoothed over {2 * radius + 1} px"
    return "verify", {"path": child, "parent": str(replies[best]["n"]), "note": note}
