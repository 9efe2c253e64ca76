"""One attempt at a job: the agent's loop under its limits, and how it ended."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inspect_ai.agent import AgentPrompt, AgentState, AgentSubmit, react
from inspect_ai.solver import TaskState
from inspect_ai.util import apply_limits, message_limit, working_limit

from earthrecord.agent.inspect_sandbox import current_sandbox, in_thread
from earthrecord.agent.job import Job
from earthrecord.agent.pauses import Pauses
from earthrecord.agent.tools import make_tools, submit_tool
from earthrecord.errors import Fault
from earthrecord.records import Conditions
from earthrecord.records.run import Ending

_LONGEST_PAUSE_S = 15.0
_LIMIT_ENDINGS: dict[str, Ending] = {"working": "time_limit", "message": "message_limit"}
_STOP_ENDINGS: dict[str, Ending] = {"model_length": "context_overflow", "content_filter": "refusal"}


@dataclass
class Attempt:
    job: Job
    pauses: Pauses
    answer: dict[str, Any] | None = None
    conditions: Conditions | None = None
    memory_kills: int = 0
    ending: Ending | None = None
    """Stays None unless the attempt reached an end that is the model's own."""

    async def play(self, state: TaskState) -> None:
        began = self.pauses.mark()
        sandbox = current_sandbox() if self.job.sandbox else None
        self.conditions = sandbox.conditions if sandbox else None
        brief, limits = self.job.brief, self.job.limits
        agent = react(
            prompt=AgentPrompt(
                instructions=_relocated(brief.system_prompt, sandbox.moved if sandbox else {}),
                handoff_prompt=None,
                assistant_prompt=None,
                submit_prompt=None,
            ),
            tools=make_tools(brief.tools, limits.tool_timeout_s),
            submit=AgentSubmit(
                tool=submit_tool(brief.answer_schema, self._accept),
                answer_only=True,
                keep_in_messages=True,
            ),
        )
        conversation = AgentState(messages=list(state.messages))
        caps = [working_limit(limits.working_time_s), message_limit(limits.messages)]
        try:
            with apply_limits(caps, catch_errors=True) as scope:
                await agent(conversation)
        finally:
            state.messages, state.output = list(conversation.messages), conversation.output
        limit = scope.limit_error.type if scope.limit_error else None
        tolerated_s = min(_LONGEST_PAUSE_S, max(2, limits.working_time_s / 4))
        if (pause_s := self.pauses.longest_since(began)) > tolerated_s:
            raise Fault(f"The host slept, or this process was stopped, for {pause_s:.0f} s.")
        if sandbox:
            await in_thread(sandbox.check)
            self.memory_kills = sandbox.notices.memory_kills
            if limit == "working" and sandbox.longest_silence_s > tolerated_s:
                raise Fault(f"The sandbox stalled for {sandbox.longest_silence_s:.0f} s.")
        self._end(conversation, limit)

    def _accept(self, answer: dict[str, Any]) -> None:
        if self.answer is None:
            self.answer = answer

    def _end(self, conversation: AgentState, limit: str | None) -> None:
        output = conversation.output
        stop_reason = "" if output.empty else output.stop_reason
        if self.answer is not None:
            self.ending = "submitted"
        elif limit:
            self.ending = _LIMIT_ENDINGS[limit]
            # The text of an overflow or a refusal can be the provider's error, in JSON.
            if stop_reason not in _STOP_ENDINGS and not output.error:
                self.answer = _json_object(output.completion)
        elif stop_reason in _STOP_ENDINGS:
            self.ending = _STOP_ENDINGS[stop_reason]
        else:
            raise Fault("The agent stopped with no answer and no known reason.")


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _relocated(prompt: str, moved: Mapping[str, str]) -> str:
    """The prompt with the real paths, where the sandbox could not mount /data and /work."""
    return re.sub(r"(?<![\w/])/\w+", lambda path: moved.get(path[0], path[0]), prompt)
