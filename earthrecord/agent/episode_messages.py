"""What passes between a process that plays episodes and their server. It needs no Inspect."""

from typing import Any, NamedTuple

from earthrecord.agent.job import Job
from earthrecord.records.run import Ending

Json = dict[str, Any]


class Open(NamedTuple):
    job: Job
    data_dir: str


class Reply(NamedTuple):
    """An assistant's message, in the form of OpenAI's Chat Completions."""

    message: Json


class Close(NamedTuple):
    """End the episode now."""


class Turn(NamedTuple):
    """The answer to `Open` and to each `Reply`. An error may come in its place."""

    messages: list[Json]
    """Those that are new, without the reply."""
    tools: list[Json] | None = None
    """Given with the first turn."""
    ending: Ending | None = None
    answer: Json | None = None


class Closed(NamedTuple):
    """An episode's last message. Its sandbox is gone."""
