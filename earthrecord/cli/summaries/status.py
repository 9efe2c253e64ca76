"""What `status` prints. Scores are counts and never percentages, so that none is taken as final."""

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from earthrecord.records.live import PATIENCE_S
from earthrecord.render.blocks import MISSING, Block, Table, format_count
from earthrecord.study.status.figures import ModelStatus, ProcessStatus, RunStatus, StudyStatus
from earthrecord.support.formatting import format_dollars, format_list, pluralize

_LONGEST_FAULT = 300


def summary(status: StudyStatus) -> Iterator[Block]:
    if status.models:
        yield _progress(status.models)
    if any(model.scores_so_far for model in status.models):
        yield _scores(status.models)
    yield "\n".join(_process_lines(status.processes))
    if running := [run for run in status.runs_in_flight if run.state == "running"]:
        yield _runs(running, "Runs in flight")
    if others := [run for run in status.runs_in_flight if run.state != "running"]:
        yield _runs(others, "Runs whose process has died or is silent, as they were last heard of")
    faults = [model.last_fault for model in status.models if model.last_fault]
    if faults:
        lines = [
            f"  {textwrap.shorten(text, _LONGEST_FAULT, placeholder=' ...')}" for text in faults
        ]
        yield "\n".join(["The last fault of each model:", *lines])
    if status.notes:
        yield "\n".join(status.notes)


def _progress(models: Sequence[ModelStatus]) -> Table:
    rows = []
    for model in models:
        at_least = "at least " if model.requests_without_usage else ""
        of_planned = "" if model.planned is None else f" of {model.planned:,}"
        rows.append(
            {
                "model": model.model,
                "work": model.work or "EarthRecord",
                "runs done": f"{model.done:,}{of_planned}",
                "running": format_count(model.running),
                "tokens": f"{at_least}{model.tokens:,}",
                "cost": "unknown" if model.cost_usd is None else format_dollars(model.cost_usd),
                "faults": format_count(model.faults),
                "called off": format_count(model.called_off),
            }
        )
    return _table(rows, "Progress", usual={"work": "EarthRecord", "called off": "0"})


def _scores(models: Sequence[ModelStatus]) -> Table:
    rows = [
        {
            "model": model.model,
            "setting": _scope(score.setting, score.version),
            "runs right": _out_of(score.right, score.runs),
            "questions solved": _out_of(score.solved, score.questions, f" (pass^{score.k})"),
            "abstentions right": _out_of(
                score.insufficient_evidence_right, score.insufficient_evidence_runs
            ),
        }
        for model in models
        for score in model.scores_so_far
    ]
    usual = {"setting": "record", "abstentions right": MISSING}
    table = _table(rows, "Score so far, not final", usual)
    return replace(table, note="Of what has finished. For the result, use `earthrecord report`.")


def _process_lines(processes: Sequence[ProcessStatus]) -> Iterator[str]:
    running = [_name(process) for process in processes if process.state == "running"]
    if running:
        count = pluralize(len(running), "process", "processes")
        yield f"{count} at work: {format_list(running)}."
    else:
        yield "No process is doing runs."
    for process in processes:
        name = f"The process {_name(process)}, in {process.study},"
        if process.state == "died":
            yield f"{name} has died. Its command, given again, goes on."
        elif process.state == "silent":
            yield f"{name} gave no sign of life for {PATIENCE_S:g} s. It has died, or is suspended."


def _runs(runs: Sequence[RunStatus], title: str) -> Table:
    """Tabulate runs. What they all share goes into the title, to leave room for the commands."""
    rows = []
    for run in runs:
        minutes, seconds = divmod(int(run.elapsed_s), 60)
        rows.append(
            {
                "question": run.question,
                "pass": str(run.pass_),
                "setting": _scope(run.setting, run.version),
                "model": run.model,
                "where": run.worker or _name(run),
                "state": run.state,
                "time": f"{minutes}:{seconds:02}",
                "turn": format_count(run.turn),
                "tokens": format_count(run.tokens),
                "last command": _command(run),
            }
        )
    usual = {"setting": "record", "state": "running"}
    usual |= {name: rows[0][name] for name in ("model", "where")}
    if shared := [usual[name] for name in ("model", "where") if _is_usual(rows, name, usual)]:
        title += f" ({', '.join(shared)})"
    return replace(_table(rows, title, usual), ends_in_prose=True)


def _command(run: RunStatus) -> str:
    return f"{run.last_tool}: {run.last_command}" if run.last_tool else "none yet"


def _table(rows: Sequence[Mapping[str, str]], title: str, usual: Mapping[str, str]) -> Table:
    """Make a table, without the columns in which every row has the usual value."""
    header = [name for name in rows[0] if not _is_usual(rows, name, usual)]
    return Table(header, [[row[name] for name in header] for row in rows], title)


def _is_usual(rows: Collection[Mapping[str, str]], name: str, usual: Mapping[str, str]) -> bool:
    return all(row[name] == usual.get(name) for row in rows)


def _scope(setting: str, version: str) -> str:
    return setting if version == "original" else f"{setting}, {version}"


def _out_of(part: float, whole: int, suffix: str = "") -> str:
    return f"{round(part, 2):,g} of {whole:,}{suffix}" if whole else MISSING


def _name(process: ProcessStatus | RunStatus) -> str:
    return f"{process.pid} on {process.host}"
