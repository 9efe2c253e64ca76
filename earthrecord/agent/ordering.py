"""The order of messages that providers require: a reply's tool results follow it without a gap."""

from collections.abc import Sequence

from inspect_ai.model import (
    ChatMessage,
    ChatMessageTool,
    ChatMessageUser,
    Content,
    ContentImage,
    ContentText,
)

_IMAGE_FOLLOWS = ContentText(text="Image content is included below.")
"""In Inspect's words, since models have read them in earlier runs."""


def with_results_first(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Move whatever stands between a reply and its tools' results behind those results."""
    ordered: list[ChatMessage] = []
    place = 0
    for message in messages:
        if message.role == "tool" and place:
            ordered.insert(place, message)
            place += 1
        else:
            ordered.append(message)
        if message.role == "assistant":
            place = len(ordered)
    return ordered


def with_images_after_results(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Move tools' images into a user's message, for an API that takes none in a result.

    Inspect does this too, but puts that message before any further result that has no image.
    """
    moved: list[ChatMessage] = []
    images: list[Content] = []
    for message in messages:
        if images and message.role != "tool":
            moved.append(ChatMessageUser(content=images))
            images = []
        if isinstance(message, ChatMessageTool) and not isinstance(message.content, str):
            images += [part for part in message.content if isinstance(part, ContentImage)]
            parts = [_IMAGE_FOLLOWS if part.type == "image" else part for part in message.content]
            moved.append(message.model_copy(update={"content": parts}))
        else:
            moved.append(message)
    if images:
        moved.append(ChatMessageUser(content=images))
    return moved
