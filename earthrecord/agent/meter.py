"""Every request of a run passes here: to be allowed, fitted, entered, judged and repeated."""

import random
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, NoReturn, Protocol

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelOutput,
    ModelUsage,
    get_model_info,
)
from inspect_ai.util import LimitExceededError
from tenacity import RetryCallState
from tenacity.wait import wait_base

from earthrecord.agent.images import ImageFitter
from earthrecord.agent.models import ModelEntry, Price
from earthrecord.agent.ordering import with_images_after_results
from earthrecord.agent.provider_errors import ProviderError, error_in_exception, without_keys
from earthrecord.agent.replies import Reply, call_left_in_text, with_text_if_empty
from earthrecord.agent.sending import ProviderGenerate, ProviderResult, send
from earthrecord.agent.sent_settings import SentSettings
from earthrecord.agent.setup_check import SetupCheck
from earthrecord.agent.token_estimate import estimate_tokens
from earthrecord.agent.usage import Usage, UsageTotal, usage_beyond, usage_of
from earthrecord.errors import EarthRecordError, Fault
from earthrecord.records import RunKey, RunLimits
from earthrecord.records.ledger import Spending
from earthrecord.records.options import secrets_in
from earthrecord.support.threads import in_thread

Limit = Literal["message", "token", "cost"]

FIRST_WAIT_S = 1.0
RETRIES = 10
RETRIES_OF_A_FIRST_REQUEST = 3
"""Little has been paid yet, so the run can as well go to the back of the queue."""

_LONGEST_WAIT_S = 60.0
_LONGEST_ASKED_WAIT_S = 900.0


class NoMoreRequests(Exception):
    """The run may make no further request."""


class NotTheModelsReply(Exception):
    """Has Inspect repeat a request whose reply it would have accepted."""


class MeterListener(Protocol):
    error: Exception | None
    """What has stopped the study, unless that was its feed's own wish."""

    def allows_request(self) -> bool: ...

    def spent(self, spending: Spending) -> None: ...

    def note(self, text: str) -> None: ...


@dataclass(eq=False)
class _Request:
    meter: "Meter"
    sent_at: float = field(default_factory=time.monotonic)
    """Of the latest try. It lies ahead while that waits."""
    tries: int = 0
    failures: int = 0
    error: ProviderError | None = None
    """What the latest try's reply was judged to be."""

    def error_behind(self, raised: BaseException) -> ProviderError:
        return self.error or error_in_exception(raised)


current_meter: ContextVar["Meter"] = ContextVar("meter")
_current_request: ContextVar[_Request] = ContextVar("request")


class MeteredModel(Model):
    """Stands in for the model of whichever run calls it, so any agent and the bridge pass here."""

    def __init__(self, model: Model, entry: ModelEntry, server_wait_s: float = 0) -> None:
        super().__init__(model.api, model.config, model.model_args)
        self.entry, self.server_wait_s = entry, server_wait_s
        self.secrets = {*secrets_in([entry.model_args, entry.generate]), model.api.api_key or ""}
        self.setup = SetupCheck(entry, self.secrets)
        self.served_models: list[str] = []
        self._first_failure_at: float | None = None
        api: Any = model.api
        api.retry_wait = _VisibleWait
        if not isinstance(api.generate, _MeteredGenerate):
            api.generate = _MeteredGenerate(api.generate)

    @cached_property
    def price(self) -> Price | None:
        """The entry's, or else one that a program has given to Inspect's `set_model_cost`."""
        if self.entry.price:
            return self.entry.price
        info = get_model_info(self)
        if info is None or (cost := info.cost) is None:
            return None
        cached = {"cache_read": cost.input_cache_read, "cache_write": cost.input_cache_write}
        return Price(input=cost.input, output=cost.output, **cached)

    async def generate(
        self, input: str | list[ChatMessage], *arguments: Any, **options: Any
    ) -> ModelOutput:
        messages = [ChatMessageUser(content=input)] if isinstance(input, str) else input
        return await current_meter.get().generate(list(messages), *arguments, **options)

    async def count_tokens(
        self, input: str | list[ChatMessage], config: GenerateConfig | None = None
    ) -> int:
        return estimate_tokens(input)

    def should_retry(self, ex: BaseException) -> bool:
        if not isinstance(ex, Exception) or isinstance(ex, NoMoreRequests | EarthRecordError):
            return False
        if (request := _current_request.get(None)) is None:  # a provider's own compaction
            return super().should_retry(ex)
        meaning = request.error_behind(ex).meaning
        if meaning == "unreachable" and not self.setup.has_answered:
            self._first_failure_at = self._first_failure_at or time.monotonic()
            return time.monotonic() - self._first_failure_at < self.server_wait_s
        is_patient = meaning == "rate" or request.meter.replies
        request.failures += 1
        if request.failures > (RETRIES if is_patient else RETRIES_OF_A_FIRST_REQUEST):
            return False
        if meaning in ("unknown", "rejected"):
            return super().should_retry(ex)
        return meaning in ("rate", "unreachable", "outage")


@dataclass(frozen=True)
class _MeteredGenerate:
    """Takes the place of a provider's `generate`, which Inspect calls once for each try."""

    generate: ProviderGenerate

    async def __call__(self, *arguments: Any, **parts: Any) -> ProviderResult:
        if (request := _current_request.get(None)) is None:
            return await self.generate(*arguments, **parts)
        return await request.meter.try_request(request, self.generate, parts)


class _VisibleWait(wait_base):
    """Inspect's own wait ignores Retry-After. It counts neither as working time."""

    def __call__(self, retry_state: RetryCallState) -> float:
        wait_s = FIRST_WAIT_S * 2 ** min(retry_state.attempt_number - 1, 10)
        failure = retry_state.outcome.exception() if retry_state.outcome else None
        if (request := _current_request.get(None)) is None or failure is None:
            return float(min(wait_s, _LONGEST_WAIT_S))
        error, model = request.error_behind(failure), request.meter.model
        wait_s = min(wait_s, _LONGEST_WAIT_S if model.setup.has_answered else 10.0)
        wait_s *= random.uniform(0.75, 1)
        wait_s = max(wait_s, min(error.retry_after_s or 0, _LONGEST_ASKED_WAIT_S))
        request.sent_at = time.monotonic() + wait_s
        why = {"rate": "a rate limit (429).", "unreachable": "its server, which does not answer."}
        request.meter.listener.note(
            f"{model.entry.name} is waiting {wait_s:.0f} s for "
            + why.get(error.meaning, f"another try, after: {error.shown(model.secrets)}")
        )
        return float(wait_s)


class Meter:
    """The requests of one attempt."""

    def __init__(
        self, key: RunKey, model: MeteredModel, listener: MeterListener, limits: RunLimits
    ) -> None:
        self.key, self.model, self.listener = key, model, listener
        self._limits = limits
        self.images = ImageFitter(model.entry.model.partition("/")[0])
        self.usage = UsageTotal()
        self.time_s = 0.0
        self.requests = 0
        self.repeated_requests = 0
        self.replies = 0
        """Those that were the model's."""
        self.called_tools: bool | None = None
        self.call_in_text: str | None = None
        self.served_models: set[str] = set()
        self.fingerprints: set[str] = set()
        self.settings = SentSettings()
        self.last_output: ModelOutput | None = None
        self.last_message_with_calls: ChatMessageAssistant | None = None
        self.failure: Fault | None = None
        """Why the latest request came to nothing. An agent may swallow that, but it counts."""
        self.unanswered: ProviderError | None = None
        """The error of the latest try, until a later one is answered."""
        self.is_over = False
        self.reached_limit: Limit | None = None
        """The limit of the run for which a request was refused."""
        self.longest_cut_request_s = 0.0
        self.longest_answer_s = 0.0
        self._in_flight: set[_Request] = set()
        self._passed_to_inspect = ModelUsage()

    @property
    def is_asking(self) -> bool:
        return any(request.sent_at <= time.monotonic() for request in self._in_flight)

    async def generate(
        self, messages: list[ChatMessage], *arguments: Any, **options: Any
    ) -> ModelOutput:
        """Get the model's reply, or raise Fault."""
        messages = list(map(with_text_if_empty, messages))
        while True:
            if any(not isinstance(message.content, str) for message in messages):
                fitted = await in_thread(partial(self.images.fit, messages))
                if not self.model.api.tool_result_images():
                    fitted = with_images_after_results(fitted)
            else:
                fitted = messages
            self._check_allowed()
            self._check_limits()
            result = await self._request(fitted, *arguments, **options)
            if isinstance(result, ProviderError) and self._eases_images_for(result):
                continue
            output = result if isinstance(result, ModelOutput) else self._ending_for(result)
            self.last_output, self.failure, self.unanswered = output, None, None
            return output

    async def try_request(
        self, request: _Request, generate: ProviderGenerate, parts: dict[str, Any]
    ) -> ProviderResult:
        """Send a request once and enter its tokens. Raise unless the reply is the model's."""
        request.error = None
        request.tries += 1
        if request.tries > 1:
            self._check_allowed()  # a failed try may have cost money
        if request.tries == 2:
            self.repeated_requests += 1
        reply = await send(self.model, generate, parts)
        judged = reply.judged()
        if reply.usage.is_known or isinstance(judged, ModelOutput):
            self._enter(reply.usage)
        if isinstance(judged, ProviderError):
            request.error = self.unanswered = judged
            if isinstance(reply.result, Exception) and judged.status != 200:
                raise reply.result  # by its type, Inspect knows when to renew a key
            raise NotTheModelsReply(judged.shown(self.model.secrets))
        offered = [] if parts["tool_choice"] == "none" else [t.name for t in parts["tools"]]
        self._note_reply(reply, judged.message, offered)
        self._passed_to_inspect += judged.usage or ModelUsage()
        return (judged, reply.call) if reply.call else judged

    def enter_unmetered(self, usage_by_model: dict[str, ModelUsage]) -> None:
        """Enter what Inspect has counted for the attempt beyond the requests that passed here."""
        for name, usage in usage_by_model.items():
            if name != str(self.model):
                self._enter(usage_of(usage), other_model=name)
            elif (rest := usage_beyond(usage, self._passed_to_inspect)).is_known:
                self._enter(rest)

    def stop_at(self, limit: Limit) -> NoReturn:
        """Refuse this request and all later ones, because the run has reached a limit."""
        self.reached_limit, self.is_over = self.reached_limit or limit, True
        raise NoMoreRequests

    def _check_allowed(self) -> None:
        if self.is_over or self.model.setup.problem or not self.listener.allows_request():
            self.is_over = True
            raise NoMoreRequests

    def _check_limits(self) -> None:
        """Refuse a request once the run has used up its tokens or its dollars."""
        limits, used = self._limits, self.usage
        if (limits.tokens or limits.cost_usd) and used.unknown_replies:
            self.model.setup.stop(
                f"The provider of {self.model.entry.name} reports no tokens, so no limit on them "
                "can be held. Have it report its usage, or run without --token-limit and "
                "--cost-limit."
            )
            self.is_over = True
            raise NoMoreRequests
        if limits.tokens and sum(used.tokens) >= limits.tokens:
            self.stop_at("token")
        if limits.cost_usd and round(used.cost_usd or 0, 9) >= limits.cost_usd:
            self.stop_at("cost")

    async def _request(
        self, messages: list[ChatMessage], *arguments: Any, **options: Any
    ) -> ModelOutput | ProviderError:
        """Have Inspect make a request, with all its tries."""
        token = _current_request.set(request := _Request(self))
        self._in_flight.add(request)
        self.requests += 1
        try:
            output = await Model.generate(self.model, messages, *arguments, **options)
        except (NoMoreRequests, EarthRecordError, LimitExceededError):
            raise
        except Exception as raised:
            return request.error_behind(raised)
        except BaseException:  # cancelled
            cut_s = time.monotonic() - request.sent_at
            self.longest_cut_request_s = max(self.longest_cut_request_s, cut_s)
            raise
        finally:
            self._in_flight.discard(request)
            _current_request.reset(token)
        self.time_s += output.time or 0
        self.longest_answer_s = max(self.longest_answer_s, output.time or 0)
        return output

    def _enter(self, usage: Usage, other_model: str | None = None) -> None:
        cost_usd, price = usage.cost_usd, None if other_model else self.model.price
        if price and usage.is_known:
            cost_usd = price.of(usage.tokens, usage.cache_write_1h_tokens)
        self.usage.add(usage, cost_usd)
        self.listener.spent(
            Spending(self.key, usage.tokens, cost_usd, other_model, usage.cache_write_1h_tokens)
        )

    def _note_reply(self, reply: Reply, message: ChatMessageAssistant, tools: list[str]) -> None:
        setup, known = self.model.setup, self.model.served_models
        setup.saw_reply(self.replies)
        self.replies += 1
        self.settings.add(reply.call.request if reply.call else None)
        if reply.fingerprint:
            self.fingerprints.add(reply.fingerprint)
        if served := reply.served_model:
            self.served_models.add(served)
            if known and served not in known:
                name = self.model.entry.name
                self.listener.note(f"The server of {name} now serves {served}, not {known[-1]}.")
            if served not in known:
                known.append(served)
        if message.tool_calls:
            self.called_tools = setup.has_called_a_tool = True
            self.last_message_with_calls = message
        elif tools:
            self.called_tools = bool(self.called_tools)
            in_text = None if setup.has_called_a_tool else call_left_in_text(message, tools)
            self.call_in_text = self.call_in_text or in_text
            if warning := setup.saw_reply_without_a_call(in_text):
                self.listener.note(warning)

    def _eases_images_for(self, error: ProviderError) -> bool:
        """Make the images smaller or fewer if the error is about them. False if nothing changes."""
        if error.meaning == "no_images":
            return self.images.drop_all()
        return error.meaning == "images" and self.images.tighten()

    def _ending_for(self, error: ProviderError) -> ModelOutput:
        """Turn an error into the model's ending if it is one, and otherwise raise Fault."""
        name, words = str(self.model), without_keys(error.words, self.model.secrets)
        setup = self.model.setup
        if error.meaning == "overflow" and self.replies:
            return ModelOutput.from_content(name, words, "model_length")
        if error.meaning == "refusal":
            setup.saw_filtering(error, self.key)
            if not setup.problem:
                return ModelOutput.from_content(name, words, "content_filter")
        else:
            setup.saw_failure(error, self.key, self.replies)
        cause = f"The provider failed: {error.shown(self.model.secrets)}"
        if error.meaning == "images" and not self.images.may_drop:
            cause += " Can the model see?"
        if setup.problem:
            self.is_over = True
        self.failure = Fault(cause)
        raise self.failure
