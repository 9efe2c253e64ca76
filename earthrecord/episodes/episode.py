"""An episode: one attempt at a question, in which the caller speaks for the model."""

import json
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

import anyio

from earthrecord.agent.briefs import CLOSED_BOOK, brief
from earthrecord.agent.episode_messages import Open, Reply, Turn
from earthrecord.agent.job import Job
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.sandboxes import with_view
from earthrecord.episodes.client import Channel
from earthrecord.episodes.preparation import load_benchmark, working_sandbox
from earthrecord.errors import Fault, InputError
from earthrecord.progress import Progress
from earthrecord.records import RunKey, RunLimits
from earthrecord.records.answers import bounded
from earthrecord.sandbox import Resources
from earthrecord.scoring import score_run
from earthrecord.scoring.reward import reward
from earthrecord.support.files import StrPath
from earthrecord.support.threads import in_thread
from earthrecord.views.opening import open_views


def open_episode(
    question_id: str,
    *,
    data_dir: StrPath = "data",
    version: str = "original",
    setting: str = "record",
    sandbox: str = "auto",
    limits: RunLimits | None = None,
    resources: Resources | None = None,
) -> "Episode":
    """Prepare an episode. `with` or `async with` starts its sandbox, and removes it afterwards.

    Args:
        sandbox: A backend's name, as for `--sandbox`.
        limits: Those on time and messages. The published ones by default.
    """
    limits = limits or RunLimits()
    if limits.tokens or limits.cost_usd or limits.compact_at_tokens:
        raise InputError("An episode sees no tokens, so it has no limit on them and no compaction.")
    benchmark = load_benchmark(Path(data_dir).absolute())
    (question,) = benchmark.select([question_id], [version])
    benchmark.check_scorable([question])
    key = RunKey("episode", setting, version, question.id, 1)
    return Episode(
        Job(key=key, brief=brief(question, setting), limits=limits),
        benchmark.reference(question),
        None if setting == CLOSED_BOOK else question.view,
        EngineOptions(
            data_dir=benchmark.folder, sandbox=sandbox, resources=resources or Resources()
        ),
    )


class Episode:
    """A conversation about one question, with the tools, limits and sandbox of `earthrecord run`.

    Get one from `open_episode`. It takes one reply at a time, from any thread.
    """

    messages: list[dict[str, Any]]
    """The conversation so far, as plain JSON in the form of OpenAI's Chat Completions."""
    tools: list[dict[str, Any]]
    """The tools on offer, in the same form."""
    ending: str | None
    """`submitted`, `message_limit` or `time_limit`. None while the episode goes on."""
    answer: dict[str, Any] | None
    """What was submitted."""

    def __init__(
        self, job: Job, reference: Mapping[str, Any], view: str | None, options: EngineOptions
    ) -> None:
        self.messages, self.tools = [], []
        self.ending = self.answer = None
        self._job, self._reference, self._view, self._options = job, reference, view, options
        self._channel: Channel | None = None
        self._resources = ExitStack()
        self._stepping = threading.Lock()
        self._fault: Fault | None = None

    def __enter__(self) -> Self:
        if self.messages:
            raise InputError("An episode is played once. Open another.")
        job, data_dir = self._job, str(self._options.data_dir)
        with ExitStack() as stack:
            if self._view:
                opening = open_views(data_dir, [self._view], Progress(quiet=True))
                view = stack.enter_context(opening)[self._view]
                spec = with_view(working_sandbox(self._options, view), view)
                job = job.model_copy(update={"sandbox": spec})
            channel = Channel(Open(job, data_dir))
            stack.callback(channel.close)
            self.tools = self._take_turn(channel, []).tools or []
            self._channel, self._resources = channel, stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._channel = None
        self._resources.close()

    async def __aenter__(self) -> Self:
        starting, is_cancelled = threading.Lock(), threading.Event()

        def start() -> None:
            with starting:
                if not is_cancelled.is_set():
                    self.__enter__()

        def stop_once_started() -> None:
            is_cancelled.set()
            with starting:
                self.__exit__()

        try:
            await in_thread(start)
        except anyio.get_cancelled_exc_class():  # the thread goes on, and nobody else would close
            threading.Thread(target=stop_once_started).start()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await in_thread(self.__exit__)

    @property
    def done(self) -> bool:
        """Whether an answer was submitted, or a limit was reached."""
        self._raise_fault()
        return self.ending is not None

    @property
    def reward(self) -> float:
        """1 for a right submitted answer, and otherwise 0. After a fault, this raises it."""
        self._raise_fault()
        return reward(self._reference, self.answer)

    @property
    def field_scores(self) -> dict[str, float]:
        """The score of each of the answer's fields, from 0 to 1."""
        self._raise_fault()
        return score_run(self._reference, self.answer)["field_scores"]

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """Call a tool, add the call and its result to `messages`, and return the result's text.

        A mistake of the policy's, such as an unknown tool or an invalid answer, comes back as a
        result that starts with `Error:`. If a limit came first, the result is empty.

        Args:
            arguments: An object, or the JSON text of one as a model wrote it.

        Raises:
            Fault: The sandbox has failed. That is never the policy's doing, so start again.
        """
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"id": f"call_{len(self.messages)}", "type": "function"}
        call_with_function = call | {"function": {"name": name, "arguments": text}}
        told = self.step({"role": "assistant", "content": "", "tool_calls": [call_with_function]})
        return told[0]["content"] if told else ""

    def step(self, message: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Take a whole assistant's message, with any number of tool calls, as `call` takes one.

        Returns the messages that follow it. If it calls no tool, it is asked to go on.
        """
        if self.done:
            raise InputError(f"The episode is over: its ending is {self.ending}.")
        if (channel := self._channel) is None:
            raise InputError("The episode is not open. Use it in a `with` block.")
        try:
            reply = json.loads(json.dumps(dict(message)))
        except (TypeError, ValueError) as error:
            raise InputError(f"A message must be plain JSON: {error}.") from None
        if not self._stepping.acquire(blocking=False):
            raise InputError("The episode is still busy with its last reply.")
        # If this is interrupted, the lock stays: the next reply would get this one's results.
        channel.send(Reply(reply))
        try:
            turn = self._take_turn(channel, [reply])
        except InputError:
            self._stepping.release()
            raise
        self._stepping.release()
        return turn.messages

    async def acall(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """Do as `call` does, without blocking the event loop."""
        return await in_thread(partial(self.call, name, arguments))

    async def astep(self, message: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Do as `step` does, without blocking the event loop."""
        return await in_thread(partial(self.step, message))

    def _take_turn(self, channel: Channel, said: list[dict[str, Any]]) -> Turn:
        try:
            turn = channel.next_turn()
        except Fault as fault:
            self._fault = fault
            raise
        self.messages += [*said, *turn.messages]
        self.ending, self.answer = turn.ending, bounded(turn.answer)
        return turn

    def _raise_fault(self) -> None:
        if self._fault:
            raise self._fault
