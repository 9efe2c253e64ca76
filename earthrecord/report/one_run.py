"""`earthrecord show` for one run: the verdict, then its commands and their output."""

import json
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from earthrecord.agent.briefs import brief
from earthrecord.analysis.endings import key_of
from earthrecord.analysis.results import Line
from earthrecord.data.answers import SETTINGS
from earthrecord.data.questions import VERSIONS
from earthrecord.errors import InputError
from earthrecord.records.answers import bounded
from earthrecord.render.blocks import Block
from earthrecord.render.terminal import Verbatim
from earthrecord.report.run_list import known_names
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.verdicts import ending_of, format_verdict, reference_of, why_wrong
from earthrecord.support.formatting import (
    format_dollars,
    format_duration,
    format_list,
    pluralize,
)

if TYPE_CHECKING:
    from earthrecord.agent.conversation import Call

_LINES_OF_A_COMMAND = 80
_LINES_OF_AN_OUTPUT = 20
_LONGEST_LINE = 1000
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def show_run(
    report: ScoredRuns,
    question_id: str,
    *,
    model: str | None = None,
    pass_: int | None = None,
    setting: str | None = None,
    version: str | None = None,
    full: bool = False,
) -> list[Block]:
    """Give the verdict on one run, and its steps. Keep them private: they give a reference away.

    What tells the run from the others must be given, except that `record` and `original` are
    taken where there is a choice.

    Args:
        full: Leave long commands and outputs whole.
    """
    from earthrecord.agent.transcripts import read_transcript

    run = _find_run(report, question_id, model, pass_, setting, version)
    blocks = list(_verdict_blocks(report, run))
    try:
        steps = read_transcript(run).steps
    except InputError as error:
        return [*blocks, str(error)]
    number = 0
    for step in steps:
        number += bool(step.tool)
        blocks.append(_step_block(step, number, full))
    if not number:
        blocks.append("The transcript has no tool call.")
    return [*blocks, f"Transcript: {run['transcript']}"]


def _find_run(
    report: ScoredRuns,
    question_id: str,
    model: str | None,
    pass_: int | None,
    setting: str | None,
    version: str | None,
) -> Line:
    """Narrow the question's runs down to one, or say what is left to choose from."""
    report.benchmark.select([question_id])
    if setting:
        (setting,) = known_names("setting", [setting], SETTINGS)
    if version:
        (version,) = known_names("version", [version], VERSIONS)
    wanted = {
        "model": model and report.find(model),
        "setting": setting,
        "version": version,
        "pass": pass_,
    }
    runs = [run for run in report.runs() if run["question"] == question_id]
    disputed = [
        f" {each} came twice with different verdicts, so neither counts."
        for each in report.results.duplicates
        if not each.agrees and each.cell[-1] == question_id
    ]
    if not runs:
        raise InputError(f"There is no run of {question_id}.{''.join(disputed)}")
    for name, value in wanted.items():
        if value is None:
            continue
        offered, runs = _values(runs, name), [run for run in runs if run[name] == value]
        if not runs:
            raise InputError(
                f"No such run of {question_id} has the {name} {value}. "
                f"Choose from: {format_list(offered, 12)}.{''.join(disputed)}"
            )
    for name, usual in (("setting", "record"), ("version", "original")):
        runs = [run for run in runs if run[name] == usual] or runs
    choices = [
        f"--{name} ({format_list(offered, 12)})"
        for name in wanted
        if len(offered := _values(runs, name)) > 1
    ]
    if choices:
        raise InputError(f"Choose one of the runs of {question_id} with {' and '.join(choices)}.")
    return runs[0]


def _values(runs: list[Line], name: str) -> list[str]:
    return [str(value) for value in sorted({run[name] for run in runs})]


def _verdict_blocks(report: ScoredRuns, run: Line) -> Iterator[Block]:
    reason = why_wrong(reference_of(report.results, run), run)
    lines = [
        str(key_of(run)),
        f"Verdict: {format_verdict(reason)}.",
        f"Ending: {', '.join([ending_of(run), *_effort(run)])}.",
    ]
    if run.get("reason"):
        lines.append(f"Cause: {' '.join(str(run['reason']).split())}")
    asked = (run["question"], run["version"])
    question = next((q for q in report.benchmark.questions if (q.id, q.version) == asked), None)
    if question:
        if run.get("question_sha256") not in (
            None,
            brief(question, run["setting"]).question_sha256,
        ):
            lines.append("Warning: the question has changed since this run.")
        lines += report.benchmark.doubts([question])
    yield "\n".join(lines)
    if question:
        yield f"Question: {question.question}"
    if isinstance(answer := bounded(run["answer"]), dict) and answer:
        fields = (f"  {_as_json(name)[1:-1]}: {_as_json(value)}" for name, value in answer.items())
        yield "\n".join(["Answer:", *fields])


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _effort(run: Line) -> Iterator[str]:
    """Word what is known of the time, calls, tokens and money that a run took."""
    if run.get("working_time_s") is not None:
        yield f"after {format_duration(run['working_time_s'])}"
    if run.get("tool_calls"):
        yield pluralize(run["tool_calls"], "tool call")
    if run.get("compactions"):
        yield pluralize(run["compactions"], "compaction")
    if run.get("refused_submits"):
        yield pluralize(run["refused_submits"], "refused answer")
    if run.get("input_tokens") is not None:
        yield pluralize(sum(run.get(name) or 0 for name in _TOKENS), "token")
    if run.get("cost_usd") is not None:
        yield format_dollars(run["cost_usd"])


def _step_block(step: "Call", number: int, full: bool) -> Verbatim:
    """Lay out a step. Each line of the model's has a margin, so that none can pass for ours."""
    parts = []
    if step.said.strip():
        parts += ["The model says:", _with_margin(step.said, "    ")]
    if step.tool:
        parts.append(f"[{number}] {' '.join(step.tool.split())}")
    elif step.error:
        parts.append("Its answer is refused:")
    if (command := _command_of(step)).strip():
        text = command if full else _shortened(command, _LINES_OF_A_COMMAND)
        parts.append(_with_margin(text, "    "))
    for output, margin in ((step.result, "  | "), (step.error, "  ! ")):
        if output.strip():
            text = output if full else _shortened(output, _LINES_OF_AN_OUTPUT)
            parts.append(_with_margin(text, margin))
    if step.images:
        parts.append(f"  It looks at {pluralize(len(step.images), 'image')}.")
    return Verbatim("\n".join(parts))


def _command_of(step: "Call") -> str:
    """Write a call's arguments, with their names if there are several."""
    lines = []
    for name, value in step.arguments.items():
        text = value if isinstance(value, str) else _as_json(value)
        if len(step.arguments) == 1:
            lines.append(text)
        elif "\n" in text:
            lines += [f"{name}:", _with_margin(text, "  ")]
        else:
            lines.append(f"{name}: {text}")
    return "\n".join(lines)


def _with_margin(text: str, margin: str) -> str:
    lines = "\n".join(text.strip("\r\n").splitlines())
    return textwrap.indent(lines, margin, lambda line: True)


def _shortened(text: str, most_lines: int) -> str:
    """Keep the start and the end of a long text, and say how much is left out."""
    lines = [_shortened_line(line) for line in text.splitlines()]
    if (left_out := len(lines) - most_lines) > 1:
        kept = most_lines // 2
        lines[kept:-kept] = [f"[{left_out:,} more lines: --full shows them]"]
    return "\n".join(lines)


def _shortened_line(line: str) -> str:
    if (left_out := len(line) - _LONGEST_LINE) <= 0:
        return line
    return f"{line[:_LONGEST_LINE]} [{pluralize(left_out, 'more character')}: --full shows them]"
