"""UnivEARTH as a suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites.figures import Grading, mean_of
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions, as_id, index_by_id, read_rows
from earthrecord.suites.suite import Item, Settings, Suite
from earthrecord.suites.univearth.outcomes import OUTPUT_COLUMNS, VERDICT_COLUMNS, Execution
from earthrecord.support.files import write_json_lines
from earthrecord.support.sheets import Row, read_sheet, write_csv

QUESTIONS_FILE = "2026_acl_univearth_1123.csv"

_GOLD_CODES = {"": "A", "nan": "A", "yes": "A", "no": "B"}
_SHARES = ("accuracy", "wrong", "C1", "C2", "C3", "D", "missing")


@dataclass(frozen=True, kw_only=True)
class UnivEarthItem(Item):
    """A question, with its gold code: A for yes, or B for no."""

    text: str
    code: str


class UnivEarth(Suite[UnivEarthItem, Settings]):
    """Scores the recorded output of programs that were run elsewhere."""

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

    def load(self) -> list[UnivEarthItem]:
        try:
            path = self.find(QUESTIONS_FILE)
        except MissingDataError:
            path = self.find("*univearth*.csv")
        questions = []
        for place, cells in read_sheet(path, ["uid"]).rows:
            if not {"question", "answer"} <= cells.keys() or not cells["uid"]:
                raise InputError(f"{place} needs a Question, an Answer and a UID.")
            answer = cells["answer"].casefold()
            if answer not in _GOLD_CODES:
                raise InputError(f"{place}: the Answer is {answer!r:.40}, not blank, Yes or No.")
            questions.append(
                UnivEarthItem(
                    id=as_id(cells["uid"]),
                    groups={"topic": cells["tag"]} if cells.get("tag") else {},
                    scene=cells.get("url") or None,
                    text=cells["question"],
                    code=_GOLD_CODES[answer],
                )
            )
        return questions

    def read_predictions(self, path: Path, items: Sequence[UnivEarthItem]) -> Predictions:
        """Read a row for each round, and keep the last round of each question that ran."""
        rows, notes = read_rows(path, self.id_columns)
        rounds: dict[int, list[tuple[str, Row]]] = {}
        for name, row in rows:
            number = as_id(row.cells.get("round") or 0)
            if not number.isdecimal():
                raise InputError(
                    f"{row.place}: `round` must be a whole number, not {number!r:.40}."
                )
            rounds.setdefault(int(number), []).append((name, row))
        predictions, known = Predictions(notes=notes), {item.id for item in items}
        for _, rows_of_round in sorted(rounds.items()):
            for name, row in index_by_id(rows_of_round, known).items():
                if name not in predictions.rows or Execution.from_cells(row.cells):
                    predictions.rows[name] = row
        return predictions

    def grade(
        self, items: Sequence[UnivEarthItem], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        predictions.require(*OUTPUT_COLUMNS, *VERDICT_COLUMNS, "code")
        metrics = {name: mean_of(name, 100) for name in _SHARES}
        grading = Grading({item.id: {} for item in items}, metrics)
        codes: dict[str, str | None] = {}
        briefs = {}
        for item in items:
            execution = Execution.from_cells(predictions.cells(item.id))
            if execution is None:
                codes[item.id] = "D" if item.id in predictions.rows else "missing"
                continue
            codes[item.id] = execution.code()
            if not execution.stated:
                briefs[item.id] = execution.brief(item.text)

        if briefs and judge:
            verdicts = judge.verdicts(briefs)
            if verdicts is None:
                grading.awaiting_judge += _SHARES
                return grading
            codes |= {item_id: verdict["code"] for item_id, verdict in verdicts.items()}
        elif briefs:
            grading.notes.append(
                "Codes follow the authors' rule without a judge. Their published ones were "
                "assigned by a model, as with --judge MODEL."
            )

        for item in items:
            code = codes[item.id]
            if code is None:
                grading.unreadable.append(item.id)
                share = "D"
            elif code in ("A", "B"):
                share = "accuracy" if code == item.code else "wrong"
            else:
                share = code
            grading.counts[item.id][share] = 1
        return grading

    def write_sample(self) -> str:
        # The gold answer (a blank means yes), what the program printed, and its status.
        cases = [
            ("", "<answer>A</answer>", 0),
            ("No", "<answer>A</answer>", 0),
            ("", "0 images\n<answer>C1</answer>", 0),
            ("No", "", 1),
        ]
        questions, runs = [], []
        for uid, (answer, stdout, exit_code) in enumerate(cases, start=1):
            question = f"Did invented lake {uid} shrink?"
            questions.append({"Question": question, "Answer": answer, "UID": uid})
            runs.append({"UID": uid, "stdout": stdout, "exit_code": exit_code})
        write_csv(self.folder / "dataset" / QUESTIONS_FILE, list(questions[0]), questions)
        write_json_lines(self.folder / "predictions.jsonl", runs)
        return "predictions.jsonl"
