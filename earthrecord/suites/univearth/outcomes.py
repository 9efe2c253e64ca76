"""The code of one run of a model's program: its answer, or the way in which it failed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from earthrecord.agent.job import Brief
from earthrecord.engine.judging import judge_brief
from earthrecord.suites.predictions import as_id, first_filled

CODES = {
    "A": "yes",
    "B": "no",
    "C1": "no images were found",
    "C2": "no valid pixels were left",
    "C3": "the result was null, NaN or impossible",
    "D": "the code failed: syntax, wrong names, a time-out or memory",
}
OUTPUT_COLUMNS = ("stdout", "output")
VERDICT_COLUMNS = ("outcome", "prediction", "answer")

_CODE = "|".join(CODES)
_INSTRUCTION = (
    "A program was run to answer a yes/no question. Give its outcome one of these codes.\n"
    + "".join(f"{code}: {meaning}.\n" for code, meaning in CODES.items())
    + "Trust a printed A or B unless the output contradicts it. With no answer tag, a message "
    "such as `0 images` or `NaN` gives C1, C2 or C3, even if a crash follows. Any other failure "
    "is D."
)


@dataclass(frozen=True)
class Execution:
    program: str
    output: str
    errors: str
    has_failed: bool
    stated: str
    """A code that the file gives, which then stands."""

    @classmethod
    def of(cls, cells: Mapping[str, Any]) -> "Execution | None":
        """None for a round that did not run."""
        is_bare = cells.keys().isdisjoint([*OUTPUT_COLUMNS, "code"])
        program, output, errors, status, stated = (
            "" if (value := first_filled(cells, names)) is None else str(value)
            for names in (
                ("program", "code"),
                OUTPUT_COLUMNS,
                ("stderr",),
                ("exit_code", "returncode", "return_code"),
                # Beside a run, `answer` may be the dataset's own column.
                [
                    name
                    for name in VERDICT_COLUMNS
                    if name in cells and (name != "answer" or is_bare)
                ][:1],
            )
        )
        if program.strip().upper() in CODES:
            program, stated = "", stated or program
        if not (output or errors or status or stated):
            return None
        return cls(program, output, errors, as_id(status) not in ("", "0"), stated.strip().upper())

    def code(self) -> str | None:
        """By the authors' rule without a judge. None if it cannot be told."""
        if self.stated:
            code = {"YES": "A", "NO": "B"}.get(self.stated, self.stated)
            return code if code in CODES else _printed(self.stated)
        return "D" if self.has_failed or not self.output.strip() else _printed(self.output)

    def brief(self, question: str) -> Brief:
        facts = {"program": self.program, "output": self.output, "errors": self.errors}
        shown = {name: text[-20_000:] for name, text in facts.items()}
        return judge_brief(
            _INSTRUCTION,
            {"question": question, **shown, "ended_in_error": self.has_failed},
            reason={"type": "string"},
            code={"type": "string", "enum": list(CODES)},
        )


def _printed(output: str) -> str | None:
    if tag := re.search(r"<answer>([^<]{0,200})</answer>", output, re.IGNORECASE):
        return code if (code := tag[1].strip().upper()) in CODES else None
    starts: list[str] = re.findall(rf"^[ \t]*({_CODE})\b", output, re.MULTILINE)
    return starts[-1] if starts else None
