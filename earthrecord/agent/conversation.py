"""The tool calls in a conversation, whichever agent led it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool, ContentImage

from earthrecord.agent.tools import SUBMIT


class Call(NamedTuple):
    tool: str
    text: str
    """The values of its arguments."""
    result: str
    images: tuple[str, ...] = ()
    """Those that it showed to the model, as data URLs."""
    error: str = ""
    said: str = ""
    """What the model wrote before it."""
    arguments: Mapping[str, object] = {}


def calls_in(messages: Sequence[ChatMessage]) -> list[Call]:
    """List the tool calls with their results, without those of `submit`."""
    results = {each.tool_call_id: each for each in messages if isinstance(each, ChatMessageTool)}
    calls = []
    for message in messages:
        if not isinstance(message, ChatMessageAssistant):
            continue
        said = message.text
        for call in message.tool_calls or ():
            if call.function == SUBMIT:
                continue
            result = results.get(call.id) or ChatMessageTool(content="")
            calls.append(
                Call(
                    tool=call.function,
                    text="\n".join(map(str, call.arguments.values())),
                    result=result.text,
                    images=tuple(p.image for p in result.content if isinstance(p, ContentImage)),
                    error=result.error.message if result.error else "",
                    said=said,
                    arguments=call.arguments,
                )
            )
            said = ""
    return calls
