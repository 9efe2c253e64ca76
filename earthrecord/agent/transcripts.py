"""Reading Inspect logs: ours, and those of the authors' harness."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from inspect_ai.event import ModelEvent, ToolEvent
from inspect_ai.log import (
    EvalLog,
    EvalSample,
    read_eval_log,
    read_eval_log_sample,
    read_eval_log_samples,
)
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    ContentImage,
    ContentReasoning,
    ModelUsage,
)

from earthrecord.agent.conversation import Call, calls_in
from earthrecord.agent.tools import SUBMIT
from earthrecord.errors import InputError
from earthrecord.records import RunLimits
from earthrecord.support.zip_files import check_members

_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,")

Turn = list[ChatMessage]
"""What the model said, and all that it was told before it spoke again."""


@dataclass(frozen=True)
class Transcript:
    steps: list[Call]
    """In order. One with no `tool` holds words of the model's, and what it was told in reply."""
    said: str
    """All that the model wrote."""

    @property
    def calls(self) -> list[Call]:
        """Without those of `submit`."""
        return [step for step in self.steps if step.tool]


def read_transcript(run: Mapping[str, Any]) -> Transcript:
    """Read the steps of a run, with the images that it looked at.

    Those from before a compaction, and those of an agent's sub-agents, are among them.

    Raises:
        InputError: If the run has no transcript, or it cannot be read.
    """
    turns = _all_turns(read_sample(run, with_attachments=True))
    said = []
    for message in chain.from_iterable(turns):
        if isinstance(message, ChatMessageAssistant):
            said.append(message.text)
            said += [p.reasoning for p in message.content if isinstance(p, ContentReasoning)]
            for call in message.tool_calls or ():
                said.append("\n".join(map(str, call.arguments.values())))
    return Transcript([step for turn in turns for step in _steps_in(turn)], "\n".join(said))


def read_sample(run: Mapping[str, Any], *, with_attachments: bool = False) -> EvalSample:
    """Read one run from its log. Our own logs hold one sample, and need no id."""
    path, sample_id = run.get("transcript"), run.get("sample_id")
    if not path:
        why = (run.get("missing") or {}).get("transcript", "")
        raise InputError(f"This run has no transcript. {why}".strip())
    try:
        check_members(Path(path))
        if sample_id is not None:
            return read_eval_log_sample(
                path, sample_id, run["pass"], resolve_attachments=with_attachments
            )
        (sample,) = read_eval_log(path, resolve_attachments=with_attachments).samples or []
    except Exception as error:
        raise InputError(f"Cannot read the transcript {path}: {error}") from error
    return sample


def _all_turns(sample: EvalSample) -> list[Turn]:
    """Gather the turns of every request, since an agent's last conversation may lack many."""
    turns: dict[Hashable, Turn] = {}
    for event in sample.events:
        if not isinstance(event, ModelEvent):
            continue
        for key, turn in _turns_in(event.input):
            turns[key] = turns.get(key) or turn  # the first: some agents blank out old results
        # A call keeps its place before those of the sub-agent that it starts.
        for key, _ in _turns_in([choice.message for choice in event.output.choices[:1]]):
            turns.setdefault(key, [])
    # A request has them as fitted to the provider, which may move or shrink their images.
    has_our_tools = any(isinstance(event, ToolEvent) for event in sample.events)
    for key, turn in _turns_in(sample.messages):
        if not turns.get(key) or has_our_tools or _images_in(turn):
            turns[key] = turn
    return [turn for turn in turns.values() if turn]


def _turns_in(messages: Sequence[ChatMessage]) -> Iterator[tuple[Hashable, Turn]]:
    """Split a conversation into turns, each with a key that it has in later requests too."""
    turns: list[Turn] = []
    for message in messages:
        if message.role == "assistant" and (not turns or turns[-1][-1].role != "assistant"):
            turns.append([])
        if turns:
            turns[-1].append(message)
    seen = Counter[Hashable]()
    for turn in turns:
        replies = [message for message in turn if isinstance(message, ChatMessageAssistant)]
        calls = (call for reply in replies for call in reply.tool_calls or ())
        # Not the ids alone: some servers give each call the same one.
        content = tuple((call.id, call.function, repr(call.arguments)) for call in calls)
        name = content or "".join(reply.text for reply in replies)
        seen[name] += 1
        yield (name, seen[name]), turn


def _steps_in(turn: Turn) -> list[Call]:
    steps = calls_in(turn)
    words = "\n".join(m.text for m in turn if m.role == "assistant" and m.text)
    if not steps:
        errors = (m.error.message for m in turn if isinstance(m, ChatMessageTool) and m.error)
        told = "\n".join(message.text for message in turn if message.role == "user")
        step = Call("", "", told, _images_in(turn), error="\n".join(errors), said=words)
        steps = [step] if any(step) else []
    elif not any(step.images for step in steps):
        # Some APIs take no image in a tool's result, so it follows in a message of its own.
        steps[-1] = steps[-1]._replace(images=_images_in(turn))
    return [step._replace(images=tuple(filter(_PICTURE.match, step.images))) for step in steps]


def _images_in(turn: Turn) -> tuple[str, ...]:
    shown = (m.content for m in turn if m.role != "assistant" and not isinstance(m.content, str))
    return tuple(p.image for parts in shown for p in parts if isinstance(p, ContentImage))


def runs_in_log(path: Path) -> Iterator[dict[str, Any] | None]:
    """Read each sample of a log as a run, or as None if it failed and has no score."""
    check_members(path)
    try:
        header = read_eval_log(str(path), header_only=True)
        if "earthrecord" not in header.eval.task:
            raise ValueError(f"its task is {header.eval.task}")
        for sample in read_eval_log_samples(str(path), all_samples_required=False):
            yield None if sample.error or not sample.scores else _run(path, header, sample)
    except Exception as error:  # a foreign file fails in many ways
        raise InputError(f"Cannot read {path} as an Inspect log of EarthRecord: {error}") from error


def _run(path: Path, log: EvalLog, sample: EvalSample) -> dict[str, Any]:
    arguments, published = log.eval.task_args, RunLimits()
    facts = next(iter((sample.scores or {}).values())).metadata or {}
    version = sample.metadata.get("version", "original")
    replies = (m for m in sample.messages if isinstance(m, ChatMessageAssistant))
    tools = [call.function for message in replies for call in message.tool_calls or ()]
    usage = sum(sample.model_usage.values(), ModelUsage())
    is_cut = sample.limit or sample.store.get("ending") in ("time_limit", "message_limit")
    # Our task leaves the working time to our solver, which `--solver` may have replaced.
    is_timed = log.eval.config.working_limit or "ending" in sample.store
    limits = RunLimits(
        working_time_s=log.eval.config.working_limit
        or arguments.get("working_limit", published.working_time_s),
        messages=log.eval.config.message_limit
        or arguments.get("message_limit", published.messages),
    )
    return {
        "model": log.eval.model.rpartition("/")[2],
        "setting": arguments.get("setting", "record"),
        "version": version,
        "question": str(sample.id).removesuffix(f"-{version}"),
        "pass": sample.epoch,
        "status": "timeout" if is_cut else "ok",
        "answer": facts["answer"],
        "working_time_s": sample.working_time,
        "tool_calls": len(tools) - tools.count(SUBMIT),
        "messages": len(sample.messages),
        "image_views": tools.count("view_image"),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost_usd": usage.total_cost,
        "limits": limits.model_dump() if is_timed else None,
        "sandbox": sample.store.get("sandbox"),
        "transcript": str(path.absolute()),
        "sample_id": str(sample.id),
    }
