"""Every request of a run passes here: to be allowed, fitted, retried, timed and entered."""

import random
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from inspect_ai.model import (
    ChatMessage,
    ChatMessageUser,
    Model,
    ModelOutput,
    ModelUsage,
)
from inspect_ai.util import LimitExceededError
from tenacity import RetryCallState
from tenacity.wait import wait_base

from earthrecord.agent.images import ImageFitter
from earthrecord.agent.inspect_sandbox import in_thread
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.provider_errors import ProviderError, classify
from earthrecord.errors import EarthRecordError, Fault, PrerequisiteError
from earthrecord.records import RunKey, Tokens
from earthrecord.records.ledger import Spending

FIRST_WAIT_S = 1.0
RETRIES = 10
RETRIES_OF_A_FIRST_REQUEST = 3
"""Nothing has been paid yet, so the run can as well go to the back of the queue."""

_LONGEST_WAIT_S = 60.0
_LONGEST_ASKED_WAIT_S = 900.0
_REMEDIES = {
    "key": "The provider refused the key for {name}: {text} Check the key and its permissions.",
    "model": "The provider does not know {model}: {text} Check the name and the endpoint.",
    "quota": "The quota for {name} is spent: {text} Add credit.",
    "unreachable": "The endpoint of {name} cannot be reached: {text} Check its address.",
}


class Over(Exception):
    """The run may make no further request."""


class Overseer(Protocol):
    error: Exception | None
    """What has stopped the study, unless that was its feed's own wish."""

    def allows_request(self) -> bool: ...

    def spent(self, spending: Spending, *, is_known: bool) -> None: ...

    def note(self, text: str) -> None: ...

    def stop(self, error: Exception) -> None:
        """End the whole study."""


@dataclass(eq=False)
class _Request:
    sent_at: float = field(default_factory=time.monotonic)
    """Of the latest try. It lies ahead while that waits."""
    failures: int = 0


current_meter: ContextVar["Meter"] = ContextVar("meter")
_current_request: ContextVar[_Request] = ContextVar("request")


class MeteredModel(Model):
    """Stands in for the model of whichever run calls it, so any agent and the bridge pass here."""

    def __init__(self, model: Model, entry: ModelEntry, server_wait_s: float = 0) -> None:
        super().__init__(model.api, model.config, model.model_args)
        self.entry, self.server_wait_s = entry, server_wait_s
        self.has_answered = False
        self._first_failure_at: float | None = None

    async def generate(
        self, input: str | list[ChatMessage], *arguments: Any, **options: Any
    ) -> ModelOutput:
        messages = [ChatMessageUser(content=input)] if isinstance(input, str) else input
        return await current_meter.get().generate(list(messages), *arguments, **options)

    def should_retry(self, ex: BaseException) -> bool:
        if not isinstance(ex, Exception):
            return False
        error, request = classify(ex, self.api.api_key), _current_request.get()
        if error.kind == "unreachable" and not self.has_answered:
            self._first_failure_at = self._first_failure_at or time.monotonic()
            return time.monotonic() - self._first_failure_at < self.server_wait_s
        is_patient = error.kind == "rate" or current_meter.get().requests_answered
        request.failures += 1
        return (
            error.kind in ("rate", "unreachable", "other")
            and request.failures <= (RETRIES if is_patient else RETRIES_OF_A_FIRST_REQUEST)
            and super().should_retry(ex)
        )


class VisibleWait(wait_base):
    """Inspect's own wait ignores Retry-After. It counts neither as working time."""

    def __call__(self, retry_state: RetryCallState) -> float:
        meter = current_meter.get()
        failure = retry_state.outcome.exception() if retry_state.outcome else None
        assert failure
        error = classify(failure, meter.model.api.api_key)
        longest_s = _LONGEST_WAIT_S if meter.model.has_answered else 10.0
        wait_s = min(longest_s, FIRST_WAIT_S * 2 ** min(retry_state.attempt_number - 1, 10))
        wait_s *= random.uniform(0.75, 1)
        wait_s = max(wait_s, min(error.retry_after_s or 0, _LONGEST_ASKED_WAIT_S))
        _current_request.get().sent_at = time.monotonic() + wait_s
        why = {"rate": "a rate limit (429)", "unreachable": "its server, which does not answer"}
        meter.overseer.note(
            f"{meter.model.entry.name} is waiting {wait_s:.0f} s for "
            + why.get(error.kind, f"another try, after: {error.text[:160].rstrip('.')}")
            + "."
        )
        return wait_s


class Meter:
    """The requests of one attempt."""

    def __init__(self, key: RunKey, model: MeteredModel, overseer: Overseer) -> None:
        self.key, self.model, self.overseer = key, model, overseer
        self.images = ImageFitter(model.entry.model.partition("/")[0])
        self.tokens = Tokens()
        self.cost_usd: float | None = 0.0
        self.time_s = 0.0
        self.requests_answered = 0
        self.last_output: ModelOutput | None = None
        self.failure: Fault | None = None
        """Why the latest request came to nothing. An agent may swallow that, but it counts."""
        self.is_over = False
        self.longest_cut_request_s = 0.0
        self.longest_answer_s = 0.0
        self._requests: set[_Request] = set()

    @property
    def is_asking(self) -> bool:
        return any(request.sent_at <= time.monotonic() for request in self._requests)

    async def generate(
        self, messages: list[ChatMessage], *arguments: Any, **options: Any
    ) -> ModelOutput:
        while True:
            if any(not isinstance(message.content, str) for message in messages):
                fitted = await in_thread(partial(self.images.fit, messages))
            else:
                fitted = messages
            self.is_over = self.is_over or not self.overseer.allows_request()
            if self.is_over:
                raise Over
            try:
                output = await self._request(fitted, *arguments, **options)
            except (EarthRecordError, LimitExceededError):
                raise
            except Exception as raised:
                error = classify(raised, self.model.api.api_key)
                if error.kind == "images" and self.images.tighten():
                    continue
                if error.kind != "overflow":
                    raise self._failed(error) from None
                output = ModelOutput.from_content(str(self.model), error.text, "model_length")
            # Inspect takes Gemini's refusal of a large request for a full context.
            is_too_large = output.stop_reason == "model_length" and "payload" in output.completion
            if not (is_too_large and self.images.tighten()):
                self.last_output, self.failure = output, None
                return output

    def enter(self, usage: ModelUsage | None, other_model: str | None = None) -> None:
        known = usage or ModelUsage()
        cached = known.input_tokens_cache_read or 0, known.input_tokens_cache_write or 0
        tokens = Tokens(known.input_tokens, known.output_tokens, *cached)
        price = None if other_model or not usage else self.model.entry.price
        cost_usd = price.of(tokens) if price else known.total_cost
        self.tokens = self.tokens.plus(tokens)
        is_priced = cost_usd is not None and self.cost_usd is not None
        self.cost_usd = (self.cost_usd or 0) + (cost_usd or 0) if is_priced else None
        self.overseer.spent(Spending(self.key, tokens, cost_usd, other_model), is_known=bool(usage))

    async def _request(
        self, messages: list[ChatMessage], *arguments: Any, **options: Any
    ) -> ModelOutput:
        _current_request.set(request := _Request())
        self._requests.add(request)
        try:
            output = await Model.generate(self.model, messages, *arguments, **options)
        except BaseException as error:
            if not isinstance(error, Exception):  # cancelled
                cut_s = time.monotonic() - request.sent_at
                self.longest_cut_request_s = max(self.longest_cut_request_s, cut_s)
            raise
        finally:
            self._requests.discard(request)
        if output.empty:
            self.enter(output.usage)
            self.failure = Fault("The provider's reply was empty.")
            raise self.failure
        self.model.has_answered = True
        self.requests_answered += 1
        self.time_s += output.time or 0
        self.longest_answer_s = max(self.longest_answer_s, output.time or 0)
        if output.usage or output.stop_reason not in ("model_length", "content_filter"):
            self.enter(output.usage)
        return output

    def _failed(self, error: ProviderError) -> Fault:
        self.failure = Fault(f"The provider failed: {error.text}")
        # Once the model has answered, a 404 or a lost connection says nothing about its name.
        doubts_setup = error.kind in ("model", "unreachable") and not self.model.has_answered
        if error.kind in ("key", "quota") or doubts_setup:
            entry = self.model.entry
            text = _REMEDIES[error.kind].format(
                name=entry.name, model=entry.model, text=f"{error.text.rstrip('.')}."
            )
            next_step = "Finished runs are kept, and the same command goes on."
            self.overseer.stop(PrerequisiteError(f"{text} {next_step}"))
            self.is_over = True
        return self.failure
