"""One attempt at a job: the agent's loop under its limits, and whose doing its end was."""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio
from inspect_ai.model import ModelOutput
from inspect_ai.solver import Generate, TaskState
from inspect_ai.util import Limit, LimitExceededError, apply_limits, message_limit, working_limit

from earthrecord.agent import loops
from earthrecord.agent.bridge_traffic import BridgeTraffic
from earthrecord.agent.hosted import HostedTool
from earthrecord.agent.inspect_sandbox import current_sandbox
from earthrecord.agent.job import HostTool, Job
from earthrecord.agent.meter import Meter, NoMoreRequests, current_meter
from earthrecord.agent.program import ANSWER_FILE, standard_prompt
from earthrecord.agent.program_loop import program_loop, written_answer
from earthrecord.agent.provider_errors import without_keys
from earthrecord.agent.served_loop import ServedLoop
from earthrecord.agent.suspends import SuspendDetector
from earthrecord.agent.tools import why_invalid
from earthrecord.errors import Fault
from earthrecord.records import Conditions
from earthrecord.records.answers import bounded, bounded_reply
from earthrecord.records.run import Ending
from earthrecord.sandbox import Sandbox
from earthrecord.support.threads import in_thread

TICK_S = 0.25

_LONGEST_PAUSE_S = 15.0
_STALLED_FROM_S = 300.0
_GRACE_S = 2.0
_LONGEST_REASON = 500
_LAST_REQUESTS_S = 8.0
_LIMIT_ENDINGS: dict[str, Ending] = {
    "working": "time_limit",
    "message": "message_limit",
    "token": "token_limit",
    "cost": "cost_limit",
}
_STOP_ENDINGS: dict[str, Ending] = {"model_length": "context_overflow", "content_filter": "refusal"}


@dataclass
class Attempt:
    """What is known of one attempt. `play` fills it in, and `record_of` makes the record."""

    job: Job
    meter: Meter
    suspends: SuspendDetector
    host: HostTool | None = None
    answer: dict[str, Any] | None = None
    answer_shortened: bool = False
    conditions: Conditions | None = None
    memory_kills: int = 0
    ending: Ending | None = None
    """Stays None unless the attempt reached an end that is the model's own."""
    reason: str | None = None
    called_off: bool = False
    refused_file: object = None
    """What a program wrote as its answer, if that did not fit the schema."""
    traffic: BridgeTraffic | None = None
    """What passed between a program and the model."""
    served_loop: ServedLoop | None = None
    _tool_failures: list[Exception] = field(default_factory=list)
    _hosted: HostedTool | None = None

    async def play(self, state: TaskState, generate: Generate, goes_on: Callable[[], bool]) -> None:
        """Run the agent, and set `ending` or raise a fault.

        `goes_on` is asked several times a second whether the study still does.
        """
        current_meter.set(self.meter)
        began, limits = self.suspends.mark(), self.job.limits
        sandbox = current_sandbox() if self.job.sandbox else None
        self.conditions = sandbox.conditions if sandbox else None
        tolerated_s = min(_LONGEST_PAUSE_S, max(2, limits.working_time_s / 4))
        caps: list[Limit] = [working_limit(limits.working_time_s)]
        # Met inside the bridge, Inspect's limit would cancel the attempt and leave it no ending.
        if not (self.job.agent and self.job.agent.is_program):
            caps.append(message_limit(limits.messages))
        error, crash, limit = None, None, None

        def has_slept() -> bool:
            return self.suspends.longest_since(began) > tolerated_s

        def ticks_on() -> bool:
            if self.host and not has_slept():
                self.host.tick(caps[0].usage)
            has_failed = self.meter.model.setup.problem or (self._hosted and self._hosted.failure)
            return goes_on() and not has_failed

        if self.host and sandbox:
            await in_thread(partial(self.host.begin, sandbox))
            self._hosted = HostedTool(self.host, sandbox)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._watch, group.cancel_scope, ticks_on, has_slept)
                try:
                    with apply_limits(caps, catch_errors=True) as scope:
                        crash = await self._loop(state, generate, sandbox)
                    limit = scope.limit_error.type if scope.limit_error else None
                except Exception as raised:
                    error = raised
                group.cancel_scope.cancel()
        finally:
            # An answer has been paid for: not even Ctrl-C may come between it and its ending.
            if self.answer is not None:
                with anyio.CancelScope(shield=True):
                    await self._close(sandbox, has_slept())
                    self.ending = "submitted"
        if self.ending:
            return
        if self._hosted and self._hosted.failure:
            self.called_off = False
            raise self._hosted.failure
        if self.meter.reached_limit:
            limit, self.called_off = self.meter.reached_limit, False
            if error and all(isinstance(each, NoMoreRequests) for each in _leaves(error)):
                error = None
            crash = None  # an agent may well crash when its model is taken away
        elif self.called_off or self.meter.is_over:
            self.called_off = True
            raise self.meter.failure or Fault(
                self.meter.model.setup.problem or "The study was stopped."
            )
        await self._close(sandbox, has_slept())
        if error:
            raise error
        if limit == "working" or crash:
            self._check_no_stall(sandbox, tolerated_s)
        await self._end_without_submit(limit, crash)

    async def _loop(
        self, state: TaskState, generate: Generate, sandbox: Sandbox | None
    ) -> str | None:
        """Run the agent. If it is not the built-in one and crashes, give what it said."""
        brief, own = self.job.brief, self.job.agent
        if self.job.served_tools:
            self.served_loop = ServedLoop(self.job.served_tools, self.job.limits.tool_timeout_s)
            await self.served_loop.run(state, self.meter, self._accept_reply)
            return None
        if brief.answer_schema is None:
            state.output = output = await self.meter.model.generate(state.messages)
            state.messages.append(output.message)
            self._accept_reply(output)
            return None
        equipment = loops.equip(self.job, sandbox, self._accept, self._tool_failures.append)
        if self._hosted:
            equipment.tools.append(self._hosted.as_tool())
        inputs = loops.LoopInputs(equipment, self.meter.model, state, generate)
        if own and own.is_program:
            commands = (self.host.tool_name,) if self.host else ()
            self.traffic = BridgeTraffic(
                standard_prompt(equipment.brief, commands), self.job, self.meter
            )
            return await program_loop(inputs, self.job, self.traffic, self._hosted)
        if not own:
            await loops.built_in_loop(inputs, self.job.limits.compact_at_tokens)
            return None
        try:
            await loops.own_loop(inputs, own)
        except (Exception, SystemExit) as error:
            if any(map(self._is_ours, _leaves(error))):
                raise
            return f"The agent raised {error!r}"[:_LONGEST_REASON]
        return None

    def _is_ours(self, error: BaseException) -> bool:
        return isinstance(error, Fault | LimitExceededError) or error in self._tool_failures

    async def _watch(
        self, scope: anyio.CancelScope, goes_on: Callable[[], bool], has_slept: Callable[[], bool]
    ) -> None:
        """Cancel the agent when the host has slept or the study has stopped.

        A request in flight is waited for, since it may still bring the answer.
        """
        useful_at = failed_at = time.monotonic()
        while not has_slept():
            await anyio.sleep(TICK_S)
            now = time.monotonic()
            if not (self.meter.listener.error or self.meter.model.setup.problem):
                failed_at = now
            if (goes_on() and not self.meter.is_over) or self.meter.is_asking:
                useful_at = now
            if now - useful_at > _GRACE_S or now - failed_at > _LAST_REQUESTS_S:
                self.called_off = True
                break
        scope.cancel()

    def _accept(self, answer: dict[str, Any]) -> None:
        """Take the first valid answer, and allow no further request."""
        if self.answer is None:
            self._keep(answer)
            self.meter.is_over = True

    def _accept_reply(self, output: ModelOutput) -> None:
        """Take a reply's text as the answer, unless it is a refusal or an overflow."""
        if output.stop_reason in _STOP_ENDINGS:
            return
        self._check_nothing_else_is_to_blame(crash=None)  # it may be a call that was not parsed
        text = bounded_reply(output.completion)
        self.answer = {"text": text, "cut": output.stop_reason == "max_tokens"}
        self.answer_shortened, self.meter.is_over = text != output.completion, True

    def _keep(self, answer: dict[str, Any] | None) -> None:
        self.answer = bounded(answer)
        self.answer_shortened = self.answer is not answer

    async def _close(self, sandbox: Sandbox | None, has_slept: bool) -> None:
        """Raise if anything of ours or the provider's has failed, whatever the agent made of it."""
        if has_slept:
            raise Fault("The host slept, or this process was stopped, during the run.")
        if self.meter.failure:
            raise self.meter.failure
        if self._hosted and self._hosted.failure:
            raise self._hosted.failure
        if sandbox and self.host:
            await in_thread(partial(self.host.end, sandbox))
        if sandbox:
            await in_thread(sandbox.check)
            self.memory_kills = sandbox.notices.memory_kills

    def _check_no_stall(self, sandbox: Sandbox | None, tolerated_s: float) -> None:
        """Raise if the sandbox or the provider used up the run's time."""
        if sandbox and sandbox.longest_silence_s > tolerated_s:
            raise Fault(f"The sandbox stalled for {sandbox.longest_silence_s:.0f} s.")
        usual_s = min(_STALLED_FROM_S, self.job.limits.working_time_s / 4)
        if (cut_s := self.meter.longest_cut_request_s) > max(
            usual_s, 3 * self.meter.longest_answer_s
        ):
            raise Fault(f"The run ended in a request that had stalled for {cut_s:.0f} s.")

    async def _end_without_submit(self, limit: str | None, crash: str | None) -> None:
        """Decide the ending of a run in which `submit` was not called, or raise a fault."""
        own, output = self.job.agent, self.meter.last_output
        if self.traffic and await self._take_programs_answer(self.traffic):
            return
        if own and own.named and not (crash or limit or self.meter.replies):
            crash = f"{own.named} ended without a reply of the model"
        self._check_nothing_else_is_to_blame(crash)
        if self.job.needs_answer:
            raise Fault("The model gave no valid answer.")
        stopped = _STOP_ENDINGS.get(output.stop_reason) if output else None
        if output and stopped:
            self.reason = output.completion[:_LONGEST_REASON] or None
        if limit:
            self.ending = _LIMIT_ENDINGS[limit]
            # The text of an overflow or a refusal can be the provider's error, in JSON.
            if output and not (stopped or output.error or self.traffic or self.served_loop):
                self._keep(json_object(output.completion))
        elif stopped:
            self.ending = stopped
        elif own and (not crash or self.memory_kills):
            self.ending = "no_answer"
        elif own and own.named:  # it is neither the model's work nor the user's
            raise Fault(crash)
        elif crash:
            self.ending, self.reason = "agent_error", without_keys(crash, self.meter.model.secrets)
        else:
            raise Fault("The agent stopped with no answer and no known reason.")

    async def _take_programs_answer(self, traffic: BridgeTraffic) -> bool:
        """Submit a program's file or else its final message, or note why there is no answer."""
        schema = self.job.brief.answer_schema or {}
        try:
            answer = await written_answer()
        except OSError as error:
            reason = f"{ANSWER_FILE}: {error.strerror}."
        else:
            reason = ""
            if problem := why_invalid(answer, schema):
                reason, self.refused_file = f"{ANSWER_FILE}: {problem}", answer
        # It is the standard prompt that makes a final message an answer.
        is_named = bool(self.job.agent and self.job.agent.named)
        said = json_object(_unfenced(traffic.final_text))
        if reason and said and (is_named or traffic.has_sent_prompt):
            answer, reason = said, ""
            if problem := why_invalid(said, schema):
                reason, self.refused_file = f"The final message: {problem}", said
        if reason:
            self.reason = reason
            return False
        self._keep(answer)
        self.ending = "submitted"
        return True

    def _check_nothing_else_is_to_blame(self, crash: str | None) -> None:
        """Raise if the lack of an answer may be the provider's doing, or the set-up's."""
        meter, setup = self.meter, self.meter.model.setup
        if meter.unanswered:
            said = meter.unanswered.shown(meter.model.secrets)
            raise Fault(f"The run ended while the provider was failing: {said}")
        if meter.call_in_text and not setup.has_called_a_tool:
            setup.stop_for_call_in_text(meter.call_in_text)
        elif crash and not meter.requests and not self.memory_kills:
            remedy = "Mend the agent, or its command."
            if self.job.agent and self.job.agent.named:
                remedy = "Try its tested version, or look into it with `earthrecord sandbox shell`."
            setup.stop(
                f"Your agent failed before it asked the model anything. {crash.rstrip('.')}. "
                + remedy
            )
        elif crash and meter.last_output is None and not self.memory_kills:
            raise Fault(f"The agent gave up before the model had answered. {crash}")
        else:
            return
        self.called_off = True
        raise Fault(setup.problem)


def _leaves(error: BaseException) -> Iterator[BaseException]:
    """Give an error, or each one of a group."""
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


def json_object(text: str) -> dict[str, Any] | None:
    """Read text as a JSON object. None if it is anything else."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _unfenced(text: str) -> str:
    """Take away a Markdown code fence that surrounds the whole text."""
    fenced = re.fullmatch(r"```(?:json)?(.*)```", text.strip(), re.DOTALL | re.IGNORECASE)
    return fenced[1] if fenced else text
