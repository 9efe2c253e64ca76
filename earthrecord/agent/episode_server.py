"""A process that runs episodes: the built-in loop, with another process in the model's place.

Inspect's tools work only inside an evaluation, and a process can have just one. So each episode is
a sample of one evaluation here, which leaves the caller free to use threads, or Inspect itself.
This process ends when its connection does, and first removes every sandbox.
"""

import asyncio
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

import anyio
from inspect_ai import SampleSource, enqueue_sample
from inspect_ai.agent import AgentState
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    ContentImage,
    ModelOutput,
    messages_from_openai,
)
from inspect_ai.solver import Generate, TaskState
from inspect_ai.tool import Tool, ToolDef
from inspect_ai.util import LimitExceededError, apply_limits, working_limit

from earthrecord.agent.episode_messages import Close, Closed, Json, Open, Reply, Turn
from earthrecord.agent.evaluation import evaluate
from earthrecord.agent.inspect_sandbox import closing_sandboxes, current_sandbox, sandbox_of
from earthrecord.agent.job import Job
from earthrecord.agent.loops import equip, react_agent
from earthrecord.agent.ordering import with_images_after_results
from earthrecord.agent.suspends import SuspendDetector
from earthrecord.errors import Fault, InputError
from earthrecord.records.run import Ending
from earthrecord.sandbox.upkeep import clean
from earthrecord.support.temp_folders import temp_folder
from earthrecord.support.threads import in_thread

_LISTENER = "listener"
_MOST_AT_ONCE = 100_000
_LONGEST_PAUSE_S = 15


class _Episode:
    def __init__(self, job: Job, send: Callable[[object], None]) -> None:
        self.job, self.send = job, send
        self.replies = asyncio.Queue[Json]()
        self.scope = anyio.CancelScope()
        self.has_ended = False
        self._answer: Json | None = None
        self._tools: list[Json] | None = None
        self._messages_sent = 0

    async def play(self, state: TaskState, suspends: SuspendDetector) -> None:
        """Run the loop, and send its last turn. Raise unless the ending is the policy's own."""
        sandbox = current_sandbox() if self.job.sandbox else None
        equipment = equip(self.job, sandbox, self._accept, lambda error: None)
        self._tools = [*map(_tool_as_json, [*map(ToolDef, equipment.tools), equipment.submit])]
        conversation, began = AgentState(messages=list(state.messages)), suspends.mark()
        ending: Ending = "time_limit"
        try:
            with apply_limits([working_limit(self.job.limits.working_time_s)]):
                await react_agent(equipment, self._take_reply)(conversation)
        except LimitExceededError as limit:
            if limit.type == "message":
                ending = "message_limit"
        else:
            if self._answer is None:
                raise Fault("The episode stopped with no answer and no known reason.")
        if self._answer is not None:
            ending = "submitted"
        if sandbox:
            await in_thread(sandbox.check)
        paused_s = max(suspends.longest_since(began), sandbox.longest_silence_s if sandbox else 0)
        if ending == "time_limit" and paused_s > _LONGEST_PAUSE_S:
            raise Fault(f"The sandbox or its host stood still for {paused_s:.0f} s.")
        self.send(Turn(self._new_messages(conversation), None, ending, self._answer))
        self.has_ended = True

    async def _take_reply(self, state: AgentState, tools: list[Tool]) -> AgentState:
        """Wait for the next reply, as the loop would for a model's.

        Args:
            state: The conversation.
            tools: Those on offer.
        """
        count, limit = len(state.messages), self.job.limits.messages
        if count >= limit:
            raise LimitExceededError("message", value=count, limit=limit)
        self.send(Turn(self._new_messages(state), self._tools))
        self._tools = None
        while not (reply := await self._read(await self.replies.get())):
            pass
        self._messages_sent += 1
        state.output = ModelOutput.from_message(reply)
        state.messages.append(reply)
        return state

    async def _read(self, message: Json) -> ChatMessageAssistant | None:
        """Read a reply, or else tell the caller what is wrong with it."""
        try:
            (reply,) = await messages_from_openai([message])  # type: ignore[list-item]
            if isinstance(reply, ChatMessageAssistant):
                return reply
            problem = f"its role is {reply.role}"
        except Exception as error:  # a foreign form fails in many ways
            problem = repr(error)
        self.send(InputError(f"That is no assistant's message in OpenAI's form: {problem}."))
        return None

    def _accept(self, answer: Json) -> None:
        if self._answer is None:
            self._answer = answer

    def _new_messages(self, state: AgentState) -> list[Json]:
        new, self._messages_sent = state.messages[self._messages_sent :], len(state.messages)
        return _messages_as_json(new)


class _Episodes(SampleSource):
    """Turns the caller's requests into samples. One more sample, the listener, reads them."""

    def __init__(self, connection: Connection, suspends: SuspendDetector) -> None:
        self.data_dirs: set[str] = set()
        self._connection, self._suspends = connection, suspends
        self._open: dict[str, _Episode] = {}
        self._has_begun = False

    async def next_samples(self) -> list[Sample] | None:
        if self._has_begun:
            return None
        self._has_begun = True
        return [Sample(id=_LISTENER, input=_LISTENER)]

    async def play(self, state: TaskState, generate: Generate) -> None:
        if state.sample_id == _LISTENER:
            await self._listen()
            return
        episode = self._open[str(state.sample_id)]
        with episode.scope:
            await episode.play(state, self._suspends)

    async def sample_complete(self, sample: EvalSample) -> None:
        if episode := self._open.pop(str(sample.id), None):
            if not episode.has_ended:
                episode.send(Fault(sample.error.message if sample.error else "It was closed."))
            episode.send(Closed())

    async def _listen(self) -> None:
        try:
            while True:
                await anyio.wait_readable(self._connection.fileno())
                self._handle(*self._connection.recv())
        except (EOFError, OSError):
            return
        finally:
            for episode in self._open.values():
                episode.scope.cancel()

    def _handle(self, name: str, request: Open | Reply | Close) -> None:
        if isinstance(request, Open):
            job = request.job
            self.data_dirs.add(request.data_dir)
            self._open[name] = _Episode(job, partial(self._send, name))
            enqueue_sample(Sample(id=name, input=job.brief.user_message, sandbox=sandbox_of(job)))
        elif episode := self._open.get(name):
            if isinstance(request, Reply):
                episode.replies.put_nowait(request.message)
            else:
                episode.scope.cancel()

    def _send(self, name: str, message: object) -> None:
        with suppress(OSError):  # the listener finds that the caller is gone
            self._connection.send((name, message))


def _tool_as_json(tool: ToolDef) -> Json:
    parameters = tool.parameters.model_dump(exclude_none=True)
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _messages_as_json(messages: Sequence[ChatMessage]) -> list[Json]:
    """Write what the model is told, as it would be sent to Chat Completions."""
    written: list[Json] = []
    for message in with_images_after_results(messages):
        if isinstance(message, ChatMessageTool):
            text = f"Error: {message.error.message}" if message.error else message.text
            written.append({"role": "tool", "tool_call_id": message.tool_call_id, "content": text})
            continue
        addresses = [part.image for part in message.content if isinstance(part, ContentImage)]
        images = [{"type": "image_url", "image_url": {"url": each}} for each in addresses]
        written.append({"role": message.role, "content": images or message.text})
    return written


def serve(connection: Connection) -> None:
    """Run episodes until the connection ends, and then remove what a killed caller has left."""
    with temp_folder() as scratch, SuspendDetector.watching() as suspends, closing_sandboxes():
        episodes = _Episodes(connection, suspends)
        evaluate(episodes, episodes.play, None, _MOST_AT_ONCE, scratch)
    for data_dir in episodes.data_dirs:
        clean(data_dir, containers=False)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
