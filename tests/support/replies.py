"""Replies in the form of Chat Completions, as real servers have been seen to send them."""

import json

from support.model_server import NOTES, Body, seven

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
NO_OUTPUT = {"prompt_tokens": 100, "completion_tokens": 0, "total_tokens": 100}
SEVEN = {"count": 7} | {name: NOTES[name] for name in NOTES if name != "datasets_used"}
"""The right answer in the closed book."""


def chat(text="", finish="stop", *, calls=None, usage=USAGE, **others):
    message = {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": finish, **others}
    return Body({"id": "1", "model": "player", "choices": [choice], "usage": usage})


def function(name, arguments, **others):
    return {"type": "function", "function": {"name": name, "arguments": arguments}, **others}


def stream(*deltas, finish=None, last=None):
    choices = [{"delta": {"role": "assistant"}}, *({"delta": delta} for delta in deltas)]
    choices.append({"delta": {}, "finish_reason": finish})
    start = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "player"}
    events = [start | {"choices": [{"index": 0} | choice]} for choice in choices]
    events += [start | {"choices": [], "usage": USAGE}, *filter(None, [last])]
    return Body("".join(f"data: {json.dumps(e)}\r\n\r\n" for e in events) + "data: [DONE]\n\n")


def first(*replies, then=seven):
    """A script that gives each of the replies once, whatever is asked, and then goes on."""
    left = list(replies)
    return lambda request: left.pop(0) if left else then(request)
