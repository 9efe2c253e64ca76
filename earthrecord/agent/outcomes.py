"""From a finished Inspect sample to a record and a transcript."""

from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import inspect_ai
from inspect_ai.event import CompactionEvent, ModelEvent, ToolEvent
from inspect_ai.log import (
    EvalConfig,
    EvalDataset,
    EvalError,
    EvalLog,
    EvalSample,
    EvalSpec,
    EvalStats,
    condense_sample,
    resolve_sample_attachments,
    write_eval_log_async,
)

import earthrecord
from earthrecord.agent.attempt import Attempt
from earthrecord.agent.conversation import calls_in
from earthrecord.agent.provider_errors import without_keys
from earthrecord.agent.tools import SUBMIT, is_only_quoted
from earthrecord.records import FaultRecord, Run, RunKey
from earthrecord.records.options import secrets_in
from earthrecord.records.run import LIMIT_ENDINGS, timestamp

_MAX_CAUSE_CHARACTERS = 1000


def sample_id(key: RunKey) -> str:
    """Name a question version as the authors' logs do."""
    return key.question if key.version == "original" else f"{key.question}-{key.version}"


def record_of(attempt: Attempt, sample: EvalSample) -> Run | FaultRecord:
    """Make the record of an attempt: a run if it has an ending, and otherwise a fault."""
    job, meter = attempt.job, attempt.meter
    usage = meter.usage
    if attempt.ending is None:
        return FaultRecord(
            **job.key._asdict(),
            cause=_shortened(without_keys(_cause(sample), meter.model.secrets)),
            called_off=attempt.called_off,
            tokens=usage.tokens,
            cache_write_1h_tokens=usage.cache_write_1h_tokens,
            cost_usd=usage.cost_usd,
            finished_at=timestamp(),
        )
    events = [event for event in sample.events if isinstance(event, ToolEvent)]
    work = _work_in(events, sample, attempt)
    refused: list[object] = [e.arguments for e in events if e.function == SUBMIT and e.error]
    if attempt.refused_file is not None:
        refused.append(attempt.refused_file)
    schema, served = job.brief.answer_schema, attempt.served_loop
    has_usage = any(usage.tokens) or not usage.unknown_replies
    return Run(
        **job.key._asdict(),
        status="timeout" if attempt.ending in LIMIT_ENDINGS else "ok",
        answer=attempt.answer,
        working_time_s=sample.working_time,
        tool_calls=work.tool_calls,
        messages=work.messages,
        image_views=work.image_views,
        input_tokens=usage.tokens.input if has_usage else None,
        output_tokens=usage.tokens.output if has_usage else None,
        ending=attempt.ending,
        reason=attempt.reason,
        answer_shortened=attempt.answer_shortened,
        model_time_s=round(meter.time_s, 3),
        tool_time_s=work.tool_time_s and round(work.tool_time_s, 3),
        images_shrunk=len(meter.images.shrunk),
        images_dropped=meter.images.dropped,
        cache_read_tokens=usage.tokens.cache_read,
        cache_write_tokens=usage.tokens.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h_tokens,
        reasoning_tokens=usage.reasoning_tokens,
        cost_usd=usage.cost_usd,
        replies=meter.replies,
        replies_without_usage=usage.unknown_replies,
        repeated_requests=meter.repeated_requests,
        compactions=sum(
            isinstance(event, CompactionEvent) and event.tokens_after is not None
            for event in sample.events
        ),
        called_tools=meter.called_tools,
        offered_tools=served.offered if served else None,
        calls=tuple(served.calls) if served else None,
        refused_submits=len(refused),
        quoted_submits=sum(is_only_quoted(each, schema) for each in refused) if schema else 0,
        served_models=tuple(sorted(meter.served_models)),
        system_fingerprints=tuple(sorted(meter.fingerprints)),
        model_settings=meter.settings.values,
        limits=job.limits,
        sandbox=attempt.conditions,
        memory_kills=attempt.memory_kills,
        question_sha256=job.brief.question_sha256,
        finished_at=timestamp(),
        harness={"earthrecord": earthrecord.__version__, "inspect_ai": inspect_ai.__version__},
    )


class _Work(NamedTuple):
    messages: int
    tool_calls: int | None
    image_views: int | None
    tool_time_s: float | None


def _work_in(events: list[ToolEvent], sample: EvalSample, attempt: Attempt) -> _Work:
    """Count what the agent did. A program runs its own tools, so Inspect has no events of them."""
    if seen := attempt.traffic:
        return _Work(seen.messages, seen.tool_calls, seen.image_views, seen.tool_time_s)
    calls = [event for event in events if event.function != SUBMIT]
    if attempt.job.agent and not calls and (unseen := calls_in(sample.messages)):
        # It ran tools of its own, without Inspect.
        image_views = sum(len(call.images) for call in unseen)
        return _Work(len(sample.messages), len(unseen), image_views, None)
    image_views = sum(call.function == "view_image" for call in calls)
    return _Work(len(sample.messages), len(calls), image_views, _time_in_s(calls))


def _time_in_s(calls: list[ToolEvent]) -> float:
    """Sum the calls' time. Calls that ran side by side count once."""
    total_s, reached = 0.0, 0.0
    for call in sorted(calls, key=lambda call: call.timestamp):
        end = (call.completed or datetime.now(UTC)).timestamp()
        total_s += max(0, end - max(reached, call.timestamp.timestamp()))
        reached = max(reached, end)
    return total_s


def _cause(sample: EvalSample) -> str:
    if sample.error is None:
        return "The run was cut short for no known reason."
    return sample.error.message.strip()


def _shortened(cause: str) -> str:
    if len(cause) <= _MAX_CAUSE_CHARACTERS:
        return cause
    return cause[:_MAX_CAUSE_CHARACTERS].rsplit(" ", 1)[0] + " ..."


def _without_images(sample: EvalSample) -> EvalSample:
    """Leave out the images, and the raw requests, in which Inspect does not always find them."""
    sample = resolve_sample_attachments(sample, "full")
    events = [
        event.model_copy(update={"call": None}) if isinstance(event, ModelEvent) else event
        for event in sample.events
    ]
    return condense_sample(sample.model_copy(update={"events": events}), log_images=False)


def _without_keys(sample: EvalSample, secrets: Collection[str]) -> EvalSample:
    """Remove keys from a sample. Providers quote a bad one, and requests show the options."""
    events = [
        ModelEvent.model_validate_json(without_keys(event.model_dump_json(), secrets))
        if isinstance(event, ModelEvent)
        else event
        for event in sample.events
    ]
    error = sample.error and EvalError.model_validate_json(
        without_keys(sample.error.model_dump_json(), secrets)
    )
    attachments = {name: without_keys(text, secrets) for name, text in sample.attachments.items()}
    return sample.model_copy(update={"events": events, "error": error, "attachments": attachments})


async def write_transcript(path: Path, sample: EvalSample, attempt: Attempt) -> None:
    """Write a log of this one sample, which `inspect view` opens."""
    key, model = attempt.job.key, attempt.meter.model
    has_failed = any(isinstance(event, ModelEvent) and event.error for event in sample.events)
    if has_failed or any(secrets_in([model.entry.model_args, model.entry.generate])):
        sample = _without_keys(sample, model.secrets)
    if attempt.job.brief.images:  # they are the dataset's, and many items share each
        sample = _without_images(sample)
    started_at = sample.started_at or datetime.now(UTC).isoformat()
    log = EvalLog(
        status="error" if sample.error else "success",
        error=sample.error,
        eval=EvalSpec(
            created=started_at,
            task="earthrecord",
            task_id=sample.uuid or "",
            task_args={"setting": key.setting},
            dataset=EvalDataset(name="earthrecord", samples=1, sample_ids=[sample_id(key)]),
            model=str(model),
            config=EvalConfig(),
            packages={"inspect_ai": inspect_ai.__version__, "earthrecord": earthrecord.__version__},
        ),
        stats=EvalStats(
            started_at=started_at,
            completed_at=sample.completed_at or started_at,
            model_usage=sample.model_usage,
        ),
        samples=[sample.model_copy(update={"id": sample_id(key)})],
    )
    await write_eval_log_async(log, str(path))
