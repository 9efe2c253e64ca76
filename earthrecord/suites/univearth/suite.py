"""UnivEARTH as a suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites.figures import Grading, mean_of
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions, as_id, index_by_id, read_rows
from earthrecord.suites.suite import Item, PromptSettings, Suite
from earthrecord.suites.univearth.memories import is_memory, read_memories
from earthrecord.suites.univearth.outcomes import (
    JUDGE_PROMPT,
    OUTPUT_COLUMNS,
    Execution,
    stated_outcome,
)
from earthrecord.support.files import write_json_lines
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.sheets import Row, read_sheet, write_csv

QUESTIONS_FILE = "2026_acl_univearth_1123.csv"

_GOLD_CODES = {"": "A", "nan": "A", "yes": "A", "no": "B"}
_SHARES = ("accuracy", "wrong", "C1", "C2", "C3", "D", "missing")
_LAST_ROUND = 100


@dataclass(frozen=True, kw_only=True)
class UnivEarthItem(Item):
    """A question, with its gold code: A for yes, or B for no."""

    text: str
    code: str


class UnivEarth(Suite[UnivEarthItem, PromptSettings]):
    """Scores the recorded output of programs that were run elsewhere."""

    title = "UnivEARTH"
    credit = "UnivEARTH is described in arXiv:2504.12110."
    conventions = (
        "Shares of all questions, in percent. C1: no images; C2: no valid pixels; C3: a null or "
        "impossible result; D: the code failed.",
        "The shares are of each question's last round that ran. Round 0 is the first try. That "
        "output with no code counts as D is a rule of ours.",
    )
    full_scale = 100
    id_columns = ("UID", "id", "question_id")
    settings_type = PromptSettings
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
        """Read a row for each round. A question's cells hold those rows, by their rounds."""
        if is_memory(path):
            rows, notes = read_memories(path)
        else:
            rows, notes = read_rows(path, self.id_columns)
        if not any(stated_outcome(row.cells) for _, row in rows):
            Predictions({row.place: row for _, row in rows}).require(*OUTPUT_COLUMNS)
        rounds: dict[int, list[tuple[str, Row]]] = {}
        for name, row in rows:
            number = as_id(row.cells.get("round") or 0)
            if not number.isdecimal() or int(number) > _LAST_ROUND:
                raise InputError(
                    f"{row.place}: `round` must be a whole number from 0 to {_LAST_ROUND}, "
                    f"not {number!r:.40}."
                )
            rounds.setdefault(int(number), []).append((name, row))
        predictions, known = Predictions(notes=notes), {item.id: item for item in items}
        for round_number, rows_of_round in sorted(rounds.items()):
            for name, row in index_by_id(rows_of_round, known).items():
                by_round = predictions.rows.setdefault(name, Row(row.place, {})).cells
                by_round[str(round_number)] = row.cells
        if others := {name: None for name, row in rows if _has_other_gold(row, known[name])}:
            predictions.notes.append(
                f"For {pluralize(len(others), 'question')} ({format_list(list(others), 3)}), the "
                "run had another text or gold answer than the dataset here, whose gold counts."
            )
        return predictions

    def grade(
        self, items: Sequence[UnivEarthItem], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        numbers = sorted({int(n) for row in predictions.rows.values() for n in row.cells})
        metrics = {name: mean_of(name, 100) for name in _SHARES}
        if len(numbers) > 1:
            metrics |= {f"accuracy_round_{n}": mean_of(f"right in {n}", 100) for n in numbers}
        grading = Grading({item.id: {} for item in items}, metrics, broken_down=_SHARES)
        codes = self._codes(items, predictions, judge, grading)
        if codes is None:
            grading.awaiting_judge += metrics
            return grading
        for item in items:
            counts, code = grading.counts[item.id], None
            for number in numbers:
                code = codes.get((item.id, number), code)  # a round that did not run keeps it
                counts[f"right in {number}"] = code == item.code
            if item.id not in predictions.rows:
                counts["missing"] = 1
            elif code is None:
                grading.unreadable.append(item.id)
                counts["D"] = 1
            elif code in ("A", "B"):
                counts["accuracy" if code == item.code else "wrong"] = 1
            else:
                counts[code] = 1
        return grading

    def _codes(
        self,
        items: Sequence[UnivEarthItem],
        predictions: Predictions,
        judge: Judge | None,
        grading: Grading,
    ) -> dict[tuple[str, int], str | None] | None:
        """Find the outcome code of each round that ran. Return None if a verdict is lacking."""
        codes, undecided = {}, {}
        for item in items:
            for number, cells in predictions.cells(item.id).items():
                if execution := Execution.from_cells(cells):
                    codes[item.id, int(number)] = execution.code()
                    if not execution.stated:
                        undecided[item.id, int(number)] = item, execution
        if stated := len(codes) - len(undecided):
            grading.notes.append(f"Codes as the file gives them: {pluralize(stated, 'round')}.")
        if undecided and judge:
            instruction = self._prompts.text(JUDGE_PROMPT)
            verdicts = judge.verdicts(
                {key: run.brief(item.text, instruction) for key, (item, run) in undecided.items()}
            )
            if verdicts is None:
                return None
            codes |= {key: verdict["code"] for key, verdict in verdicts.items()}
        elif undecided:
            grading.notes.append(
                f"Codes by the authors' rule, with no judge: {pluralize(len(undecided), 'round')}. "
                "Their published ones were assigned by a model, as with --judge MODEL."
            )
        return codes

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


def _has_other_gold(row: Row, item: UnivEarthItem) -> bool:
    """Say whether a row of the authors' runner was made from another version of the dataset."""
    asked = row.cells.get("metadata")
    if not (isinstance(asked, dict) and "question" in asked):
        return False
    gold = _GOLD_CODES.get(str(asked.get("answer") or "").strip().casefold())
    return gold != item.code or str(asked["question"]).split() != item.text.split()
