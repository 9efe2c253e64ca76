"""LRS-GRO's accuracy: the same text, or two that share a meaning in WordNet."""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError
from earthrecord.support.sheets import read_sheet
from earthrecord.support.text import read_text
from earthrecord.verifier.metrics.rules import BadLabels, Score, reading_label

WITHOUT_WORDNET = (
    "WordNet is absent, so only equal texts count, and the score may be too low. For the official "
    "rule, install the extra `verifier` and run `python -m nltk.downloader wordnet`."
)

_TRUE_COLUMNS = ("ground_truth", "answer")
_GIVEN_COLUMNS = ("answer2", "answer1", "prediction", "response", "answer")


def load_wordnet() -> Callable[[str], set[str]] | None:
    """Return a function that gives a text's WordNet synsets, or None without WordNet."""
    try:
        from nltk.corpus import wordnet
        from nltk.stem import WordNetLemmatizer

        with warnings.catch_warnings(action="ignore"):  # of the multilingual part
            wordnet.ensure_loaded()
    except (ImportError, LookupError):
        return None
    lemma = WordNetLemmatizer().lemmatize
    return lambda text: {synset.name() for synset in wordnet.synsets(lemma(text))}


class Accuracy:
    """The share of right answers, overall and by type of question."""

    def __init__(self) -> None:
        self._synsets = load_wordnet()
        self._verdicts = Counter[tuple[str, bool]]()

    def count(self, prediction: Path, label: Path) -> list[tuple[str, bool]]:
        with reading_label(label):
            rows = _read_rows(label, _TRUE_COLUMNS)
            trues = {name: _answer_text(row, _TRUE_COLUMNS) for name, row in rows.items()}
        givens = _read_rows(prediction, _GIVEN_COLUMNS)
        if len(trues) == 1 and list(givens) == [""]:  # a lone answer needs no id
            givens = dict.fromkeys(trues, givens[""])
        if missing := [name for name in trues if name not in givens]:
            raise ValueError(f"it lacks {len(missing):,} of the questions, such as {missing[0]!r}")
        return [
            self.verdict(rows[name], _answer_text(givens[name], _GIVEN_COLUMNS), true)
            for name, true in trues.items()
        ]

    def verdict(self, row: dict[str, Any], given: str, true: str) -> tuple[str, bool]:
        """Give the type of a label's question, and whether the answer to it is right."""
        return str(row.get("type") or "other"), self._agree(given, true)

    def add(self, counts: list[tuple[str, bool]]) -> None:
        self._verdicts.update(counts)

    def result(self) -> Score:
        verdicts = self._verdicts
        if not verdicts:
            raise BadLabels("The labels hold no question.")
        by_type, all_right = {}, 0
        for question_type in sorted({question_type for question_type, _ in verdicts}):
            right, wrong = verdicts[question_type, True], verdicts[question_type, False]
            by_type[question_type] = 100 * right / (right + wrong)
            all_right += right
        details = {
            "matching": "wordnet" if self._synsets else "exact",
            "questions": verdicts.total(),
            "accuracy_by_type": by_type,
        }
        notes = [] if self._synsets else [WITHOUT_WORDNET]
        return Score(100 * all_right / verdicts.total(), details, notes)

    def _agree(self, given: str, true: str) -> bool:
        if given == true or not self._synsets:
            return given == true
        return not self._synsets(given).isdisjoint(self._synsets(true))


def score_results_file(path: Path) -> Score:
    """Score the file that the authors' scorer takes: each row has its answers and its label."""
    final, before_zooming = Accuracy(), Accuracy()
    rows = read_sheet(path, ["ground_truth"]).rows
    for place, cells in rows:
        if not cells.get("ground_truth") or cells.keys().isdisjoint(_GIVEN_COLUMNS):
            raise InputError(f"{place} needs `ground_truth`, and `answer2` or `answer1`.")
        try:
            true = _answer_text(cells, ("ground_truth",))
            final.add([final.verdict(cells, _answer_text(cells, _GIVEN_COLUMNS), true)])
            before_zooming.add([final.verdict(cells, _answer_text(cells, ("answer1",)), true)])
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
    score = final.result()
    if all("answer1" in row.cells for row in rows):
        score.details["accuracy_before_zooming"] = before_zooming.result().score
    return score


def _read_rows(path: Path, columns: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """Read a file's rows by question id, which a file of one answer may leave out."""
    if path.suffix.lower() == ".txt":
        return {"": {"answer": read_text(path)}}
    rows: dict[str, dict[str, Any]] = {}
    for place, cells in read_sheet(path, ["question_id", *columns]).rows:
        name = str(cells.get("question_id", ""))
        if cells.keys().isdisjoint(columns) or name in rows:
            raise ValueError(f"{place}: each row needs its own question_id, and `answer`")
        rows[name] = cells
    return rows


def _answer_text(row: dict[str, Any], columns: tuple[str, ...]) -> str:
    """Read the first of the columns that is not null, or the answer tag in it, in lower case."""
    present = [column for column in columns if column in row]
    # `answer` may be the gold, so it does not stand in for another column that is null.
    if len(present) > 1 and "answer" in present:
        present.remove("answer")
    value = next((row[column] for column in present if row[column] is not None), "")
    is_nan = isinstance(value, float) and math.isnan(value)
    if isinstance(value, dict | list) or is_nan:
        raise ValueError(f"{value!r:.40} is no answer")
    text = str(value)
    _, _, after_tag = text.partition("<answer>")
    tagged, closing_tag, _ = after_tag.partition("</answer>")
    if closing_tag:
        text = tagged
    return text.strip().lower()
