"""What a program and its model say to each other through the bridge, counted as it passes.

The program's last conversation would not do: it lacks sub-agents, and all that was compacted away.
"""

import time
from collections.abc import Sequence

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ContentImage,
    ContentText,
    GenerateConfig,
    GenerateInput,
    Model,
    ModelOutput,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from earthrecord.agent.job import Job
from earthrecord.agent.meter import Meter
from earthrecord.agent.ordering import with_results_first
from earthrecord.agent.tools import SUBMIT

_NO_IMAGES = "[Images cannot be shown to you in this task.]"


class BridgeTraffic:
    """The two filters of one attempt's bridge, and what they have seen."""

    def __init__(self, prompt: str, job: Job, meter: Meter) -> None:
        self.prompt, self._meter, self._message_limit = prompt, meter, job.limits.messages
        self._is_named = bool(job.agent and job.agent.named)
        self._hides_images = self._is_named and "view_image" not in job.brief.tools
        self.messages = 0
        """Of all its conversations together."""
        self.has_sent_prompt = False
        """Whether the model was given the standard prompt."""
        self.final_text = ""
        """The model's latest reply, unless that called a tool."""
        self._has_offered_tools = False
        self._tool_calls = 0
        self._images = 0
        self._tool_time_s = 0.0
        self._calling_since: float | None = None

    @property
    def tool_calls(self) -> int | None:
        """None if no tool was offered: the program may then have read commands from plain text."""
        return self._tool_calls if self._has_offered_tools else None

    @property
    def tool_time_s(self) -> float | None:
        """From each reply with a tool call until the next request, or the program's end."""
        return self._tool_time_s if self._has_offered_tools else None

    @property
    def image_views(self) -> int | None:
        """The images that reached the model. None if it never replied."""
        return self._images if self.messages else None

    async def on_request(
        self,
        model: Model,
        messages: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice | None,
        config: GenerateConfig,
    ) -> GenerateInput | ModelOutput:
        """Make a request fit for any provider, or answer it here if it is not for a model."""
        if _asks_only_for_a_count(messages):
            return ModelOutput.from_content(str(model), "")
        self.stop_tool_clock()
        # A named agent compacts its conversation, so no single one would reach the limit.
        count = self.messages + len(_new_messages(messages)) if self._is_named else len(messages)
        if count >= self._message_limit:
            self._meter.stop_at("message")
        if self._hides_images:
            messages = list(map(_without_images, messages))
        # The bridge puts an image from Gemini CLI's tool between the call and its result.
        return GenerateInput(with_results_first(messages), tools, tool_choice, config)

    async def on_reply(self, model: Model, output: ModelOutput, request: GenerateInput) -> None:
        """Count a reply, and what the model was newly told before it."""
        if _asks_only_for_a_count(request.input):
            return
        new = _new_messages(request.input)
        self.messages += len(new) + 1
        self.has_sent_prompt |= any(self.prompt in message.text for message in new)
        for message in new:
            self._images += sum(isinstance(part, ContentImage) for part in message.content)
        calls = output.message.tool_calls or []
        if working := sum(call.function != SUBMIT for call in calls):
            self._tool_calls += working
            self._calling_since = self._calling_since or time.monotonic()
        # Agents also ask for titles and summaries, in requests that offer no tools.
        if request.tools or not self._has_offered_tools:
            is_final = not calls and output.stop_reason not in ("model_length", "content_filter")
            self.final_text = output.completion if is_final else ""
        self._has_offered_tools |= bool(request.tools)

    def stop_tool_clock(self) -> None:
        if self._calling_since:
            self._tool_time_s += time.monotonic() - self._calling_since
            self._calling_since = None


def _asks_only_for_a_count(messages: Sequence[ChatMessage]) -> bool:
    """Recognise Gemini's `countTokens`, which the bridge takes for a request to generate.

    It holds a tool's result without the call, so any provider would refuse it.
    """
    roles = {message.role for message in messages}
    return "tool" in roles and not roles & {"assistant", "system"}


def _new_messages(messages: Sequence[ChatMessage]) -> Sequence[ChatMessage]:
    """Take the messages after the model's last reply."""
    replies = [at for at, each in enumerate(messages) if isinstance(each, ChatMessageAssistant)]
    return messages[replies[-1] + 1 :] if replies else messages


def _without_images(message: ChatMessage) -> ChatMessage:
    """Replace each image, and each document since it may hold one, with a note."""
    if isinstance(message.content, str):
        return message
    parts = [
        ContentText(text=_NO_IMAGES) if part.type in ("image", "document", "video") else part
        for part in message.content
    ]
    return message.model_copy(update={"content": parts})
