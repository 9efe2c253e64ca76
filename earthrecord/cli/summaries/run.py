"""What `run` says at the end: the score, and all that qualifies it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from earthrecord.analysis.comparability import other_limits
from earthrecord.analysis.endings import count_endings, lower_bound, repeated_keys
from earthrecord.engine.endings import ending_counts, ending_warnings, lower_bound_line
from earthrecord.engine.status import usage, why_unfinished
from earthrecord.records import RunKey, RunLimits, StudyFolder
from earthrecord.records.attempts import unscored_attempts
from earthrecord.records.prices import price_notes
from earthrecord.render.blocks import Block
from earthrecord.report.tables import format_score
from earthrecord.sandbox.choice import describe_conditions
from earthrecord.study import StudyResult
from earthrecord.support.formatting import pluralize


def summary(result: StudyResult) -> Iterator[Block]:
    runs = result.runs.values()
    total = pluralize(len(runs) + len(result.missing), "run")
    lines = [
        f"{result.model.name}: {len(runs):,} of {total} done, {usage(runs)}. "
        f"They are in {result.folder}."
    ]
    planned = {*result.runs, *result.missing}
    attempts = [a for a in unscored_attempts(StudyFolder(result.folder)) if a.key in planned]
    endings = count_endings([run.model_dump() for run in runs], attempts)
    notes = price_notes(StudyFolder(result.folder), result.model.id)
    lines += [f"Price: {note.price} ({note.source})." for note in notes if note.price]
    lines += [*ending_counts(endings), *ending_warnings(endings), *caveats([result])]
    yield "\n".join(lines)
    yield from why_unfinished(result.cap, result.spent, result.faults, result.folder)
    for setting, version in dict.fromkeys(
        (i.setting, i.question.version) for i in result.plan.items
    ):
        yield "\n".join(_scores(result, setting, version, repeated_keys(attempts)))


def _scores(
    result: StudyResult, setting: str, version: str, repeated: Collection[RunKey]
) -> Iterator[str]:
    scope = "" if (setting, version) == ("record", "original") else f" ({setting}, {version})"
    if others := result.score(setting, version, answerable=False):
        noun = pluralize(others.questions, "insufficient-evidence question")
        yield f"pass^{others.k} on {noun}{scope}, scored apart: {format_score(others)}"
    if score := result.score(setting, version):
        offered = sum(
            q.answerable and q.version == version for q in result.plan.benchmark.questions
        )
        asked = pluralize(score.questions, "answerable question")
        label = "Pilot: " if result.plan.is_pilot else ""
        yield f"{label}pass^{score.k} on {asked}{scope}: {format_score(score)}"
        if result.plan.is_pilot:
            yield (
                "That is not the score of the benchmark, which has "
                f"{pluralize(offered, 'answerable question')}. The same command without --sample "
                "does the rest, and reuses these runs."
            )
        elif score.questions < offered:
            yield f"That is a part of the benchmark, which has {offered:,} answerable questions."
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


def caveats(results: Sequence[StudyResult]) -> Iterator[str]:
    """Say what a reader must know before quoting a figure."""
    if any(getattr(i.question, "synthetic", False) for r in results for i in r.plan.items):
        yield "The data are synthetic: these are not EarthRecord scores."
    yield from dict.fromkeys(text for r in results for text in r.plan.benchmark.refusals)
    runs = [run for result in results for run in result.runs.values()]
    for conditions, count in Counter(run.sandbox for run in runs if run.sandbox).items():
        yield f"Sandbox, used by {pluralize(count, 'run')}: {describe_conditions(conditions)}"
    if exposed := sum(
        r.view_name_hidden is False for r in runs if r.sandbox and r.sandbox.isolated
    ):
        yield f"In {pluralize(exposed, 'run')} the agent could read its view's name and version."
    for name, thing in (("transcript", "transcript"), ("work", "/work folder")):
        if lacking := sum(name in run.missing for run in runs):
            yield f"The {thing} of {pluralize(lacking, 'run')} is missing. The records say why."
    if shortened := sum(run.answer_shortened for run in runs):
        yield f"In {pluralize(shortened, 'run')} the answer was too large, and was shortened."
    if killed := sum(run.memory_kills > 0 for run in runs):
        yield f"In {pluralize(killed, 'run')} a process was killed for lack of memory."
    if fitted := sum(bool(run.images_shrunk or run.images_dropped) for run in runs):
        yield f"In {pluralize(fitted, 'run')} images were shrunk or dropped to suit the provider."
    for limits in {run.limits for run in runs} - {RunLimits()}:
        yield f"The limits are not the published ones: {'; '.join(other_limits(limits))}."
