"""From a finished Inspect sample to a record and a transcript."""

from datetime import UTC, datetime
from pathlib import Path

import inspect_ai
from inspect_ai.event import ToolEvent
from inspect_ai.log import (
    EvalConfig,
    EvalDataset,
    EvalLog,
    EvalSample,
    EvalSpec,
    EvalStats,
    write_eval_log_async,
)
from inspect_ai.model import ModelUsage

import earthrecord
from earthrecord.agent.attempt import Attempt
from earthrecord.agent.tools import SUBMIT
from earthrecord.records import FaultRecord, Run, RunKey

_MAX_CAUSE_CHARACTERS = 600


def sample_id(key: RunKey) -> str:
    return key.question if key.version == "original" else f"{key.question}-{key.version}"


def record_of(attempt: Attempt, sample: EvalSample) -> Run | FaultRecord:
    job = attempt.job
    finished_at = datetime.now(UTC).isoformat(timespec="seconds")
    if attempt.ending is None:
        return FaultRecord(**job.key._asdict(), cause=_cause(sample), finished_at=finished_at)
    usage = sum(sample.model_usage.values(), ModelUsage())
    tools = [event.function for event in sample.events if isinstance(event, ToolEvent)]
    return Run(
        **job.key._asdict(),
        status="timeout" if attempt.ending in ("time_limit", "message_limit") else "ok",
        answer=attempt.answer,
        working_time_s=sample.working_time,
        tool_calls=len(tools) - tools.count(SUBMIT),
        messages=len(sample.messages),
        image_views=tools.count("view_image"),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        ending=attempt.ending,
        cache_read_tokens=usage.input_tokens_cache_read or 0,
        cache_write_tokens=usage.input_tokens_cache_write or 0,
        cost_usd=usage.total_cost,
        limits=job.limits,
        sandbox=attempt.conditions,
        memory_kills=attempt.memory_kills,
        question_sha256=job.brief.question_sha256,
        finished_at=finished_at,
        harness={"earthrecord": earthrecord.__version__, "inspect_ai": inspect_ai.__version__},
    )


def _cause(sample: EvalSample) -> str:
    if sample.error is None:
        return "The run was cut short for no known reason."
    # A provider's error comes after a copy of the whole request.
    return sample.error.message.strip()[-_MAX_CAUSE_CHARACTERS:]


async def write_transcript(path: Path, sample: EvalSample, key: RunKey, model: str) -> None:
    """A log of this one sample, which `inspect view` opens."""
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
            model=model,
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
