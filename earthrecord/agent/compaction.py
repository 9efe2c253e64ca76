"""Shortening a conversation that has grown too long, for the built-in loop."""

from inspect_ai.model import (
    ChatMessage,
    ChatMessageUser,
    CompactionStrategy,
    CompactionSummary,
    Model,
)
from inspect_ai.tool import ToolInfo

from earthrecord.agent.meter import Meter, NoMoreRequests, current_meter
from earthrecord.errors import Fault


class NoSummary(Exception):
    """The request for a summary overflowed or was refused, which ends a run as any other would."""


def summary_at(tokens: int) -> CompactionStrategy:
    """Have the model sum up its work so far whenever its context passes some tokens."""
    return _CheckedSummary(threshold=tokens, memory=False)


class _CheckedSummary(CompactionSummary):
    """Inspect's summary, with the model's own endings told apart from a threshold too low."""

    async def compact(
        self, model: Model, messages: list[ChatMessage], tools: list[ToolInfo]
    ) -> tuple[list[ChatMessage], ChatMessageUser | None]:
        meter = current_meter.get()
        if not meter.replies:
            meter.model.setup.stop(
                f"The prompt and the tools alone are longer than --compact-at {self.threshold}. "
                "Give a higher number."
            )
            meter.is_over = True
            raise NoMoreRequests
        try:
            shortened, summary = await super().compact(model, messages, tools)
        except RuntimeError:
            _check_was_answered(meter)
            raise
        _check_was_answered(meter)
        tokens = await model.count_tokens(shortened) + await model.count_tool_tokens(tools)
        if tokens > self.threshold:
            meter.failure = Fault(
                f"The model's summary leaves about {tokens} tokens, which is more than "
                f"--compact-at {self.threshold}. Start a new study with a higher number."
            )
            raise meter.failure
        return shortened, summary


def _check_was_answered(meter: Meter) -> None:
    # Inspect would take the words of a refusal for the summary, and the work would be lost.
    if meter.last_output and meter.last_output.stop_reason in ("model_length", "content_filter"):
        raise NoSummary
