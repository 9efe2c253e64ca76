"""UnivEARTH as a suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites.figures import Grading, mean_of
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions, as_id, by_id, read_rows
from earthrecord.suites.suite import Item, Settings, Suite
from earthrecord.suites.univearth.outcomes import OUTPUT_COLUMNS, VERDICT_COLUMNS, Execution
from earthrecord.support.files import write_json_lines
from earthrecord.support.sheets import Row, read_sheet, write_csv

QUESTIONS_FILE = "2026_acl_univearth_1123.csv"

_GOLD_CODES = {"": "A", "nan": "A", "yes": "A", "no": "B"}
_SHARES = ("accuracy", "wrong", "C1", "C2", "C3", "D", "missing")


@dataclass(frozen=True, kw_only=True)
class Question(Item):
    text: str
    code: str


class UnivEarth(Suite[Question, Settings]):
    title = "UnivEARTH"
    credit = "UnivEARTH is described in arXiv:2504.12110."
    conventions = (
        "Shares of all questions, in percent. C1: no images; C2: no valid pixels; C3: a null or "
        "impossible result; D: the code failed.",
        "Ours are the format of the predictions, the judge's instruction, and that output with "
        "no code counts as D.",
    )
    full_scale = 100
    id_columns = ("UID", "id", "question_id")
    source = (
        "It comes with the authors' code:\n"
        "  git clone https://github.com/IandRover/univearth_arr {folder}"
    )

    def load(self) -> list[Question]:
        try:
            path = self.find(QUESTIONS_FILE)
        except MissingDataError:
            path = self.find("*univearth*.csv")
        questions = []
        for place, cells in read_sheet(path, ["uid"]).rows:
            if not {"question", "answer"} <= cells.keys() or not cells["uid"]:
                raise InputError(f"{place} needs a Question, an Answer and a UID.")
            if (answer := cells["answer"].casefold()) not in _GOLD_CODES:
                raise InputError(f"{place}: the Answer is {answer!r:.40}, not blank, Yes or No.")
            questions.append(
                Question(
                    id=as_id(cells["uid"]),
                    groups={"topic": cells["tag"]} if cells.get("tag") else {},
                    scene=cells.get("url") or None,
                    text=cells["question"],
                    code=_GOLD_CODES[answer],
                )
            )
        return questions

    def read_predictions(self, path: Path, items: Sequence[Question]) -> Predictions:
        """Of a question's rounds, the last that ran."""
        rows, notes = read_rows(path, self.id_columns)
        rounds: dict[int, list[tuple[str, Row]]] = {}
        for name, row in rows:
            if not (number := as_id(row.cells.get("round") or 0)).isdecimal():
                raise InputError(
                    f"{row.place}: `round` must be a whole number, not {number!r:.40}."
                )
            rounds.setdefault(int(number), []).append((name, row))
        predictions, known = Predictions(notes=notes), {item.id for item in items}
        for _, own in sorted(rounds.items()):
            for name, row in by_id(own, known).items():
                if name not in predictions.rows or Execution.of(row.cells):
                    predictions.rows[name] = row
        return predictions

    def grade(
        self, items: Sequence[Question], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        predictions.require(*OUTPUT_COLUMNS, *VERDICT_COLUMNS, "code")
        grading = Grading({item.id: {} for item in items}, {n: mean_of(n, 100) for n in _SHARES})
        ran = {item.id: run for item in items if (run := Execution.of(predictions.cells(item.id)))}
        codes = {name: run.code() for name, run in ran.items()}
        texts = {item.id: item.text for item in items}
        if briefs := {name: run.brief(texts[name]) for name, run in ran.items() if not run.stated}:
            if not judge:
                grading.notes.append(
                    "Codes follow the authors' rule without a judge. Their published ones were "
                    "assigned by a model, as with --judge MODEL."
                )
            elif (verdicts := judge.verdicts(briefs)) is None:
                grading.awaiting_judge += _SHARES
                return grading
            else:
                codes |= {name: verdict["code"] for name, verdict in verdicts.items()}
        for item in items:
            code = codes.get(item.id, "D" if item.id in predictions.rows else "missing")
            if code is None:
                grading.unreadable.append(item.id)
            elif code in ("A", "B"):
                code = "accuracy" if code == item.code else "wrong"
            grading.counts[item.id][code or "D"] = 1
        return grading

    def write_sample(self) -> str:
        printed = ["<answer>A</answer>", "<answer>A</answer>", "0 images\n<answer>C1</answer>", ""]
        questions = [
            {"Question": f"Did invented lake {n} shrink?", "Answer": "No" * (n % 2 == 0), "UID": n}
            for n in range(1, len(printed) + 1)
        ]
        write_csv(self.folder / "dataset" / QUESTIONS_FILE, list(questions[0]), questions)
        runs = ({"UID": n, "stdout": t, "exit_code": int(not t)} for n, t in enumerate(printed, 1))
        write_json_lines(self.folder / "predictions.jsonl", runs)
        return "predictions.jsonl"
