"""The outcome code of one run of a model's program: its answer, or the way in which it failed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from earthrecord.agent.job import Brief
from earthrecord.engine.judging import judge_brief
from earthrecord.suites.predictions import as_id, first_filled
from earthrecord.suites.prompts import Prompt

CODES = {
    "A": "yes",
    "B": "no",
    "C1": "no images were found",
    "C2": "no valid pixels were left",
    "C3": "the result was null, NaN or impossible",
    "D": "the code failed: syntax, wrong names, a time-out or memory",
}
OUTPUT_COLUMNS = ("stdout", "output", "exec_msg")
_VERDICT_COLUMNS = ("outcome", "prediction", "answer")

_CODE = "|".join(CODES)
_INSTRUCTION = (
    "A program was run to answer a yes/no question. Give its outcome one of these codes.\n"
    + "".join(f"{code}: {meaning}.\n" for code, meaning in CODES.items())
    + "Trust a printed A or B unless the output contradicts it. With no answer tag, a message "
    "such as `0 images` or `NaN` gives C1, C2 or C3, even if a crash follows. Any other failure "
    "is D."
)
JUDGE_PROMPT = Prompt("the judge's instruction", _INSTRUCTION, "prompts_2511/2323_ANS_SYSTEM.txt")


@dataclass(frozen=True)
class Execution:
    """One run of a program, as a row of the predictions records it."""

    program: str
    output: str
    errors: str
    has_failed: bool
    stated: str
    """The outcome code, if the file itself gives one. Then no judge is asked."""

    @classmethod
    def from_cells(cls, cells: Mapping[str, Any]) -> "Execution | None":
        """Read a row of the predictions. Return None for a round that did not run."""
        program = _first_text(cells, ("program", "code"))
        output = _first_text(cells, OUTPUT_COLUMNS)
        errors = _first_text(cells, ("stderr", "exec_stderr"))
        status = _first_text(cells, ("exit_code", "returncode", "return_code", "exec_returncode"))
        stated = stated_outcome(cells)
        if not (output or errors or status or stated):
            return None
        has_failed = as_id(status) not in ("", "0")
        return cls(program, output, errors, has_failed, stated)

    def code(self) -> str | None:
        """Give the outcome code by the authors' rule without a judge, or None if it is unclear."""
        if self.stated:
            code = {"YES": "A", "NO": "B"}.get(self.stated, self.stated)
            return code if code in CODES else _printed_code(self.stated)
        if self.has_failed or not self.output.strip():
            return "D"
        return _printed_code(self.output)

    def brief(self, question: str, instruction: str) -> Brief:
        """Write the request for a judge's outcome code."""
        texts = {"program": self.program, "output": self.output, "errors": self.errors}
        shown = {name: text[-20_000:] for name, text in texts.items()}
        return judge_brief(
            instruction,
            {"question": question, **shown, "ended_in_error": self.has_failed},
            reason={"type": "string"},
            code={"type": "string", "enum": list(CODES)},
        )


def _first_text(cells: Mapping[str, Any], columns: Sequence[str]) -> str:
    value = first_filled(cells, columns)
    return "" if value is None else str(value)


def stated_outcome(cells: Mapping[str, Any]) -> str:
    """Get the outcome that a row gives itself, in capitals. It is empty if there is none."""
    columns = [name for name in _VERDICT_COLUMNS if name in cells]
    records_a_run = not cells.keys().isdisjoint([*OUTPUT_COLUMNS, "code"])
    # Beside a run, `answer` may be the dataset's yes or no. The authors' judge writes a code there.
    if records_a_run and "answer" in columns and str(cells["answer"]).strip() not in CODES:
        columns.remove("answer")
    stated = _first_text(cells, columns[:1]).strip().upper()
    code = _first_text(cells, ("code",)).strip().upper()  # the outcome's, or else the program's
    return stated or (code if code in CODES else "")


def _printed_code(output: str) -> str | None:
    """Find the code in the first answer tag, or else at the start of the last line with one."""
    if tag := re.search(r"<answer>([^<]{0,200})</answer>", output, re.IGNORECASE):
        code = tag[1].strip().upper()
        return code if code in CODES else None
    starts: list[str] = re.findall(rf"^[ \t]*({_CODE})\b", output, re.MULTILINE)
    return starts[-1] if starts else None
