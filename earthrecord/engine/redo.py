"""`--redo`: doing runs again after a repair, without losing their earlier records."""

from collections.abc import Collection, Iterable

from earthrecord.analysis.endings import ENDINGS, ending_of
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records import Run, RunKey, StudyFolder
from earthrecord.records.claims import Claims
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import pluralize


def runs_to_redo(runs: Iterable[Run], endings: Collection[str]) -> dict[RunKey, Run]:
    """Pick the runs that have one of these endings, in their record or in a summary."""
    wanted = {"_".join(ending.lower().replace("-", " ").split()) for ending in endings}
    if "submitted" in wanted:
        raise InputError(
            "--redo is for runs that ended without an answer. To ask a model anew, give another "
            "--name or --out."
        )
    if strays := wanted - set(ENDINGS):
        raise unknown_name_error(
            "ending", min(strays), [name for name in ENDINGS if name != "submitted"]
        )
    if not wanted:
        return {}
    return {run.key: run for run in runs if wanted & {run.ending, ending_of(run.model_dump())}}


def set_aside(
    runs: Collection[Run], study: StudyFolder, claims: Claims, progress: Progress
) -> None:
    """Move the runs' records away, unless another process is redoing them or has done so."""
    for run in runs:
        if claims.take(run.key):
            if (stored := study.run(run.key)) and stored.finished_at == run.finished_at:
                study.set_aside(run)
            claims.release(run.key)
    if runs:
        progress.note(
            f"Doing {pluralize(len(runs), 'run')} again. The earlier records are kept in "
            f"{study.path / 'redone'}."
        )
