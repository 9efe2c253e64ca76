"""How many tokens a conversation has, roughly, without asking anyone."""

import json
import math

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ContentImage

_CHARACTERS_IN_A_TOKEN = 3
"""Fewer than in prose, since a conversation here is mostly code and numbers."""
_TOKENS_OF_AN_IMAGE = 1600


def estimate_tokens(text: str | list[ChatMessage]) -> int:
    """Estimate the tokens of what a provider has not counted yet.

    Inspect would ask the provider or download a tokenizer, and a node may reach neither.
    """
    if isinstance(text, str):
        return math.ceil(len(text) / _CHARACTERS_IN_A_TOKEN)
    tokens = 0
    for message in text:
        tokens += estimate_tokens(message.text)
        tokens += _TOKENS_OF_AN_IMAGE * sum(isinstance(p, ContentImage) for p in message.content)
        if isinstance(message, ChatMessageAssistant):
            for call in message.tool_calls or ():
                tokens += estimate_tokens(json.dumps(call.arguments))
    return tokens
