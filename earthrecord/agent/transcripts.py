"""Reading Inspect logs: ours, and those of the authors' harness."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai.log import (
    EvalLog,
    EvalSample,
    read_eval_log,
    read_eval_log_sample,
    read_eval_log_samples,
)
from inspect_ai.model import ChatMessageAssistant, ContentReasoning, ModelUsage

from earthrecord.agent.conversation import Call, calls_in
from earthrecord.agent.tools import SUBMIT
from earthrecord.errors import InputError
from earthrecord.records import RunLimits
from earthrecord.support.zip_files import check_members


@dataclass(frozen=True)
class Transcript:
    calls: list[Call]
    """Without those of `submit`."""
    said: str
    """All that the model wrote."""


def read_transcript(path: str, sample_id: str | None, epoch: int) -> Transcript:
    """Read one run from a log. Our own logs hold one sample, and need no id."""
    try:
        check_members(Path(path))
        if sample_id is None:
            (sample,) = read_eval_log(path, resolve_attachments="core").samples or []
        else:
            sample = read_eval_log_sample(path, sample_id, epoch, resolve_attachments="core")
    except Exception as error:
        raise InputError(f"Cannot read the transcript {path}: {error}") from error
    said = []
    for message in (m for m in sample.messages if isinstance(m, ChatMessageAssistant)):
        said.append(message.text)
        said += [part.reasoning for part in message.content if isinstance(part, ContentReasoning)]
        for call in message.tool_calls or ():
            said.append("\n".join(map(str, call.arguments.values())))
    return Transcript(calls_in(sample.messages), "\n".join(said))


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
