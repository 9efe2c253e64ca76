"""What `run` says at the end: the score, and all that qualifies it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from earthrecord.analysis import PassScore
from earthrecord.analysis.endings import count_endings, lower_bound, repeated_keys
from earthrecord.records import FaultRecord, Run, RunKey, RunLimits, StudyFolder
from earthrecord.records.attempts import unscored_attempts
from earthrecord.report.blocks import Block
from earthrecord.report.endings import ending_counts, ending_warnings, lower_bound_line
from earthrecord.sandbox.backends import describe
from earthrecord.study import StudyResult
from earthrecord.study.result import Spent
from earthrecord.units import counted, format_dollars

_MOST_FAULTS_SHOWN = 10


def summary(result: StudyResult) -> Iterator[Block]:
    runs = result.runs.values()
    lines = [
        f"{result.model.name}: {len(runs):,} of {counted(len(runs) + len(result.missing), 'run')} "
        f"done, {usage(runs)}. They are in {result.folder}."
    ]
    if result.cap and result.spent:
        lines.append(
            f"Stopped at {result.cap}. {spending(result.spent)} The runs that it cut are "
            "unfinished, not wrong: the same command with a higher cap goes on."
        )
    planned = {*result.runs, *result.missing}
    attempts = [a for a in unscored_attempts(StudyFolder(result.folder)) if a.key in planned]
    endings = count_endings([run.model_dump() for run in runs], attempts)
    lines += [*ending_counts(endings), *ending_warnings(endings), *caveats([result])]
    yield "\n".join(lines)
    yield from fault_list(result.faults, result.folder)
    for setting, version in dict.fromkeys(
        (i.setting, i.question.version) for i in result.plan.items
    ):
        yield "\n".join(_scores(result, setting, version, repeated_keys(attempts)))


def usage(runs: Collection[Run]) -> str:
    costs = [run.cost_usd for run in runs if run.cost_usd is not None]
    cost = f", {format_dollars(sum(costs))}" if any(costs) and len(costs) == len(runs) else ""
    tokens = sum(sum(run.tokens) for run in runs)
    if any(run.replies_without_usage for run in runs):
        return f"at least {tokens:,} tokens" if tokens else "tokens not reported"
    return f"{tokens:,} tokens{cost}"


def spending(spent: Spent) -> str:
    cost = "" if spent.cost_usd is None else f" and {format_dollars(spent.cost_usd)}"
    return f"With its faults, the study has spent {spent.tokens:,} tokens{cost}."


def _scores(
    result: StudyResult, setting: str, version: str, repeated: Collection[RunKey]
) -> Iterator[str]:
    scope = "" if (setting, version) == ("record", "original") else f" ({setting}, {version})"
    if others := result.score(setting, version, answerable=False):
        noun = counted(others.questions, "insufficient-evidence question")
        yield f"pass^{others.k} on {noun}{scope}, scored apart: {figure(others)}"
    if score := result.score(setting, version):
        offered = sum(
            q.answerable and q.version == version for q in result.plan.benchmark.questions
        )
        noun = counted(offered, "answerable question")
        part = noun if score.questions == offered else f"{score.questions:,} of the {noun}"
        yield f"pass^{score.k} on {part}{scope}: {figure(score)}"
        verdicts = _answerable_verdicts(result, setting, version)
        if repeated and (bound := lower_bound(verdicts, repeated, score.k)) is not None:
            yield lower_bound_line(score.k, bound)
    if result.plan.passes < 3:
        yield "pass^3 is unavailable: it needs --passes 3."


def _answerable_verdicts(
    result: StudyResult, setting: str, version: str
) -> Iterator[dict[RunKey, bool]]:
    for item in result.plan.items:
        if (item.setting, item.question.version) == (setting, version) and item.question.answerable:
            passes = enumerate(result.verdicts(item), start=1)
            yield {item.key(result.model.id, n): right for n, right in passes if right is not None}


def figure(score: PassScore) -> str:
    if score.percent is not None:
        return f"{score.percent:.1f}% ({round(score.solved, 2):g} of {score.questions:,})"
    low, high = score.percent_range
    return (
        f"not known yet; it will be {low:.1f}% to {high:.1f}% "
        f"({score.covered:,} of {score.questions:,} have all their runs)"
    )


def caveats(results: Sequence[StudyResult]) -> Iterator[str]:
    """What a reader must know before quoting a figure."""
    if any(getattr(i.question, "synthetic", False) for r in results for i in r.plan.items):
        yield "The data are synthetic: these are not EarthRecord scores."
    yield from dict.fromkeys(text for r in results for text in r.plan.benchmark.refusals)
    runs = [run for result in results for run in result.runs.values()]
    for conditions, count in Counter(run.sandbox for run in runs if run.sandbox).items():
        yield f"Sandbox of {counted(count, 'run')}: {describe(conditions)}"
    if exposed := sum(
        r.view_name_hidden is False for r in runs if r.sandbox and r.sandbox.isolated
    ):
        yield f"In {counted(exposed, 'run')} the agent could read its view's name and version."
    for name, thing in (("transcript", "transcript"), ("work", "/work folder")):
        if lacking := sum(name in run.missing for run in runs):
            yield f"The {thing} of {counted(lacking, 'run')} is missing. The records say why."
    if shortened := sum(run.answer_shortened for run in runs):
        yield f"In {counted(shortened, 'run')} the answer was too large, and was shortened."
    if killed := sum(run.memory_kills > 0 for run in runs):
        yield f"In {counted(killed, 'run')} a process was killed for lack of memory."
    if fitted := sum(bool(run.images_shrunk or run.images_dropped) for run in runs):
        yield f"In {counted(fitted, 'run')} images were shrunk or dropped to suit the provider."
    for limits in {run.limits for run in runs} - {RunLimits()}:
        yield (
            f"The limits are not the published ones: {limits.working_time_s:,} s and "
            f"{limits.messages:,} messages a run, {limits.tool_timeout_s:,} s a tool call."
        )


def fault_list(faults: Mapping[RunKey, FaultRecord], folder: Path) -> Iterator[str]:
    if not faults:
        return
    listed = list(faults.values())[:_MOST_FAULTS_SHOWN]
    lines = [f"  {fault.key}: {' '.join(fault.cause.split())[-200:]}" for fault in listed]
    yield "\n".join(
        [
            f"{counted(len(faults), 'run')} met faults, which are not scored "
            f"(see {folder / 'faults'}). The same command tries again.",
            *lines,
        ]
    )
