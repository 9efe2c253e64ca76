"""LRS-GRO's accuracy: the same text, or two that share a meaning in WordNet."""

import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from earthrecord.support.sheets import read_sheet
from earthrecord.support.text import read_text
from earthrecord.verifier.metrics.rules import BadLabels, Score, reading_label

WITHOUT_WORDNET = (
    "WordNet is absent, so only equal texts count, and the score may be too low. For the official "
    "rule, install the extra `verifier` and run `python -m nltk.downloader wordnet`."
)

_TRUE_COLUMNS = ("ground_truth", "answer")
_GIVEN_COLUMNS = ("answer2", "answer1", "prediction", "response", "answer")


def meanings() -> Callable[[str], set[str]] | None:
    """What gives a text's synsets, if WordNet is installed."""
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
    def __init__(self) -> None:
        self._meanings = meanings()
        self._verdicts = Counter[tuple[str, bool]]()

    def count(self, prediction: Path, label: Path) -> list[tuple[str, bool]]:
        with reading_label(label):
            rows = _rows(label, _TRUE_COLUMNS)
            trues = {name: _text(row, _TRUE_COLUMNS) for name, row in rows.items()}
        givens = _rows(prediction, _GIVEN_COLUMNS)
        if len(trues) == 1 and list(givens) == [""]:
            givens = dict.fromkeys(trues, givens[""])
        if missing := [name for name in trues if name not in givens]:
            raise ValueError(f"it lacks {len(missing):,} of the questions, such as {missing[0]!r}")
        return [
            (
                str(rows[name].get("type") or "other"),
                self._agree(_text(givens[name], _GIVEN_COLUMNS), true),
            )
            for name, true in trues.items()
        ]

    def add(self, counts: list[tuple[str, bool]]) -> None:
        self._verdicts.update(counts)

    def result(self) -> Score:
        verdicts = self._verdicts
        if not verdicts:
            raise BadLabels("The labels hold no question.")
        kinds = {
            kind: (verdicts[kind, True], verdicts[kind, False]) for kind, _ in sorted(verdicts)
        }
        details = {
            "matching": "wordnet" if self._meanings else "exact",
            "questions": verdicts.total(),
            "accuracy_by_type": {
                k: 100 * right / (right + wrong) for k, (right, wrong) in kinds.items()
            },
        }
        right = sum(right for right, _ in kinds.values())
        return Score(
            100 * right / verdicts.total(), details, [WITHOUT_WORDNET] * (not self._meanings)
        )

    def _agree(self, given: str, true: str) -> bool:
        if given == true or not self._meanings:
            return given == true
        return not self._meanings(given).isdisjoint(self._meanings(true))


def _rows(path: Path, columns: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """By question id, which a file of one answer may leave out."""
    if path.suffix.lower() == ".txt":
        return {"": {"answer": read_text(path)}}
    rows: dict[str, dict[str, Any]] = {}
    for place, cells in read_sheet(path, ["question_id", *columns]).rows:
        name = str(cells.get("question_id", ""))
        if cells.keys().isdisjoint(columns) or rows.setdefault(name, cells) is not cells:
            raise ValueError(f"{place}: each row needs its own question_id, and `answer`")
    return rows


def _text(row: dict[str, Any], columns: tuple[str, ...]) -> str:
    # `answer` may be the gold, so it does not stand in for another column that is null.
    present = [column for column in columns if column in row]
    present = [column for column in present if column != "answer"] or present
    value = next((row[column] for column in present if row[column] is not None), "")
    if isinstance(value, dict | list) or value != value:
        raise ValueError(f"{value!r:.40} is no answer")
    text = str(value)
    if (start := text.find("<answer>")) >= 0 and (end := text.find("</answer>", start)) >= 0:
        text = text[start + len("<answer>") : end]
    return text.strip().lower()
