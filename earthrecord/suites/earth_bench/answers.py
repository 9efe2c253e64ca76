"""Earth-Bench's accuracies: of the replies as they are, and after a model has rewritten them."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from earthrecord.engine.judging import judge_brief
from earthrecord.suites.earth_bench.dataset import EarthBenchItem
from earthrecord.suites.earth_bench.metrics import read_letter
from earthrecord.suites.earth_bench.results import REWRITTEN_FILE
from earthrecord.suites.figures import Grading, ratio_of
from earthrecord.suites.judge import Judge, OpenAnswer
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.prompts import Prompt, Prompts
from earthrecord.suites.replies import read_choice
from earthrecord.support.formatting import pluralize

_WITHOUT_CHOICES = ("163", "173")
"""The authors' rule, which looks for a letter, counts these as wrong whatever the answer."""
_LETTERS = ascii_uppercase[:8]
_NO_LETTER = "none"
_REWRITING_PROMPT = Prompt(
    "the rewriting",
    "`answer` is a reply to the multiple-choice `question`. Give the letter of the option that the "
    f"reply finally chooses. If it chooses none, give `{_NO_LETTER}`. Never answer the question "
    "yourself.",
    "process/polish_answer.py",
    "prompt",
)


def grade_answers(
    items: Sequence[EarthBenchItem],
    predictions: Predictions,
    judge: Judge | None,
    prompts: Prompts,
    grading: Grading,
) -> None:
    """Add `accuracy`, of the rewritten replies where there are any, and those of the raw ones."""
    replies, rewritten = (_column(items, predictions, name) for name in ("answer", "final_answer"))
    grading.metrics["accuracy"] = ratio_of("accuracy", "answered")
    if rewritten:
        origin = f"GPT-4o, in {REWRITTEN_FILE}"
    elif judge and replies:
        origin = "the judge"
        found = _rewrite(items, replies, predictions, judge, prompts)
        if found is None:
            grading.awaiting_judge.append("accuracy")
        rewritten = found or {}
    final = rewritten or replies
    for item in items:
        counts = grading.counts[item.id]
        if item.id in final:
            letter = read_letter(final[item.id])
            counts |= {"answered": 1, "accuracy": letter == item.gold_answer}
            if letter is None and not (item.is_open and final[item.id].strip()):
                grading.unreadable.append(item.id)
        if item.id in replies:
            reply = replies[item.id]
            counts |= {"replied": 1, "raw": read_letter(reply) == item.gold_answer}
            counts["reread"] = _reread(item, reply) == item.gold_answer
    grading.metrics["accuracy_raw"] = ratio_of("raw", "replied")
    grading.metrics["accuracy_reread"] = ratio_of("reread", "replied")
    if rewritten:
        grading.notes.append(_rewriting_note(origin, replies, grading))
    elif replies and not judge:
        grading.notes.append(
            "accuracy is of the replies as they are. The published figures are of replies that "
            "GPT-4o rewrote, which added up to 20 points. --judge MODEL does such a rewriting."
        )
    _judge_open_answers(items, final, predictions, judge, grading)


def _column(items: Sequence[EarthBenchItem], predictions: Predictions, name: str) -> dict[str, str]:
    rows = {item.id: predictions.cells(item.id) for item in items}
    return {item_id: cells[name] for item_id, cells in rows.items() if name in cells}


def _reread(item: EarthBenchItem, reply: str) -> str | None:
    """Read a reply's letter by our reader, which also knows the options' texts."""
    choices = item.question.choices if item.question else None
    if item.is_open:
        return None
    index = read_choice(reply, choices or [""] * len(_LETTERS))
    return None if index is None else ascii_uppercase[index]


def _rewriting_note(origin: str, replies: Mapping[str, str], grading: Grading) -> str:
    note = f"accuracy is of the replies as rewritten by {origin}, like the published figures."
    if replies:
        note += " accuracy_raw is of the agent's own."
    invented = [
        name
        for name, reply in replies.items()
        if grading.counts[name].get("accuracy")
        and read_letter(reply) is None
        and not grading.counts[name]["reread"]
    ]
    if invented:
        how_many = pluralize(len(invented), "reply", "replies")
        note += f" The rewriting made a right answer of {how_many} in which we read none."
    return note


def _asked(item: EarthBenchItem, predictions: Predictions) -> str:
    """Find the text of a question, as the gold file or the run has it."""
    return item.gold.query or predictions.cells(item.id).get("query") or ""


def _rewrite(
    items: Sequence[EarthBenchItem],
    replies: Mapping[str, str],
    predictions: Predictions,
    judge: Judge,
    prompts: Prompts,
) -> dict[str, str] | None:
    """Have the judge reduce each reply to its letter. Return None if a verdict is lacking.

    An empty reply is not sent, since any letter for it would be the judge's own guess.
    """
    instruction = prompts.text(_REWRITING_PROMPT)
    form = {"type": "string", "enum": [*_LETTERS, _NO_LETTER]}
    briefs = {}
    for item in items:
        if replies.get(item.id, "").strip() and not item.is_open:
            asked = item.question.asked("AP") if item.question else _asked(item, predictions)
            shown = {"question": asked, "answer": replies[item.id]}
            briefs[item.id] = judge_brief(instruction, shown, letter=form)
    verdicts = judge.verdicts(briefs)
    if verdicts is None:
        return None
    letters = {name: f"<Answer>{verdict['letter']}<Answer>" for name, verdict in verdicts.items()}
    return {**replies, **letters}


def _judge_open_answers(
    items: Sequence[EarthBenchItem],
    final: Mapping[str, str],
    predictions: Predictions,
    judge: Judge | None,
    grading: Grading,
) -> None:
    """Have the judge decide answers in free text. Without one, say what becomes of them."""
    answers = {
        item.id: OpenAnswer(_asked(item, predictions), item.gold.final_answer or "", final[item.id])
        for item in items
        if item.is_open and final.get(item.id, "").strip()
    }
    how_many = pluralize(len(answers), "open answer")
    if answers and judge:
        verdicts = judge.same_meaning(answers)
        if verdicts is not None:
            for name, is_same in verdicts.items():
                grading.counts[name]["accuracy"] = is_same
        elif "accuracy" not in grading.awaiting_judge:
            grading.awaiting_judge.append("accuracy")
        grading.notes.append(
            f"In accuracy, a judge decides {how_many}, by an instruction of ours. The authors' "
            "scorer counts such answers as wrong."
        )
    elif answers.keys() - _WITHOUT_CHOICES:
        grading.notes.append(f"There is no accuracy without --judge MODEL, for {how_many}.")
        for name in ("accuracy", "accuracy_raw", "accuracy_reread"):
            del grading.metrics[name]
    elif answers:
        grading.notes.append(
            f"As in the authors' scorer, {how_many} cannot be right without --judge."
        )
