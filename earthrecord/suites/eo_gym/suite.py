"""EO-Gym as a suite."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from earthrecord.errors import InputError
from earthrecord.suites.eo_gym.metrics import TOOL_METRICS, is_same, pass_counts, tool_counts
from earthrecord.suites.eo_gym.trajectories import (
    Step,
    Trajectory,
    gold_steps,
    question_of,
    read_conversation,
)
from earthrecord.suites.figures import Grading, mean_of, ratio_of, summed
from earthrecord.suites.judge import Judge, OpenAnswer
from earthrecord.suites.predictions import Predictions, by_id, nested, read_rows
from earthrecord.suites.suite import Item, Settings, Suite
from earthrecord.support.files import write_json_lines
from earthrecord.support.formatting import pluralize
from earthrecord.support.sheets import Row
from earthrecord.support.text import read_json_lines, validated

TEST_FILE = "eo_gym_test_set.jsonl"
MOST_TRAJECTORIES = 100


class _Line(BaseModel, coerce_numbers_to_str=True):
    id: str
    question_type: str | None = None
    gt_answer: str
    messages: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Question(Item):
    text: str
    answer: str
    steps: list[Step]


class EOGymSettings(Settings, frozen=True):
    trajectories: int | None = Field(default=None, ge=1, le=MOST_TRAJECTORIES)
    """How many each question should have. By default, the most that any has."""


class EOGym(Suite[Question, EOGymSettings]):
    title = "EO-Gym"
    credit = "EO-Gym is described in arXiv:2605.01250."
    conventions = (
        "The formats and rules are second-hand and unconfirmed, and the judge's instruction is "
        "ours. Pass@k is the released code's; Pass@k_paper is the paper's estimator.",
        "The tool metrics are EO-Gym's, over each question's trajectories up to its first right "
        "one. Earth-Bench uses the same names for other formulas.",
    )
    id_columns = ("uid", "id")
    settings_type = EOGymSettings
    source = (
        f"Get {TEST_FILE} from the authors' release (arXiv:2605.01250), and put it in {{folder}}."
    )

    def load(self) -> list[Question]:
        path, questions = self.find(TEST_FILE), []
        for number, value in read_json_lines(path):
            line = validated(_Line, value, place := f"{path}, line {number}")
            try:
                steps = gold_steps(line.messages)
            except (KeyError, TypeError, AttributeError):
                raise InputError(f"{place}: a tool call lacks its `function` and `name`.") from None
            groups = {"type": line.question_type} if line.question_type else {}
            text = question_of(line.messages)
            questions.append(
                Question(id=line.id, groups=groups, text=text, answer=line.gt_answer, steps=steps)
            )
        return questions

    def read_predictions(self, path: Path, items: Sequence[Question]) -> Predictions:
        """A question's row has its trajectories' rows, by their numbers."""
        rows, notes = read_rows(path, self.id_columns)
        predictions, known = Predictions(notes=notes), {item.id for item in items}
        trajectories = Predictions(by_id(rows, None))
        trajectories.require("conversations")
        for uid, row in trajectories.rows.items():
            found = re.fullmatch(r"(.*):traj(\d{1,9})", uid)
            name, number = (found[1], int(found[2])) if found else (uid, 0)
            by_id([(name, row)], known)
            own = predictions.rows.setdefault(name, Row(row.place, {})).cells
            if number >= MOST_TRAJECTORIES or own.setdefault(str(number), row) is not row:
                raise InputError(
                    f"{row.place}: number each question's trajectories once, from traj0 to at "
                    f"most traj{MOST_TRAJECTORIES - 1}."
                )
        return predictions

    def grade(
        self, items: Sequence[Question], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        numbers = [int(number) for row in predictions.rows.values() for number in row.cells]
        n = self.settings.trajectories or 1 + max(numbers)
        grading = Grading({item.id: {} for item in items}, {})
        grading.broken_down = list(dict.fromkeys(["Pass@1", f"Pass@{n}", *TOOL_METRICS[:2]]))
        runs = _trajectories(items, predictions, n, grading)
        metrics = {name: mean_of(name) for name in pass_counts([False] * n)}
        metrics |= {name: ratio_of(name, "trajectories") for name in TOOL_METRICS}
        metrics["efficiency"] = ratio_of("calls", "gold steps")
        metrics["illegal-call_rate"] = ratio_of("illegal", "calls")
        metrics["no-call_rate"] = ratio_of("without calls", "trajectories")
        answers = {
            (item.id, k): OpenAnswer(item.text, item.answer, run.answer)
            for item in items
            for k, run in enumerate(runs[item.id])
            if run.answer
        }
        if judge:
            verdicts = judge.same_meaning(answers)
        else:
            verdicts = {key: _matches(a.answer, a.reference) for key, a in answers.items()}
            grading.notes.append(
                "No judge: an answer is right only if it is the gold text, letter case and a final "
                "full stop aside. Figures to set beside the published ones need --judge MODEL."
            )
        if verdicts is None:
            grading.awaiting_judge += metrics  # the tool metrics stop at the first right answer
            return grading
        for item in items:
            right = [verdicts.get((item.id, k), False) for k in range(n)]
            taken = runs[item.id][: right.index(True) + 1 if any(right) else n]
            tools = summed(tool_counts(run.steps, item.steps) for run in taken)
            counts = {name: tools[name] for name in tool_counts([], [])}
            grading.counts[item.id] = counts | pass_counts(right) | {"gold steps": len(item.steps)}
        grading.metrics = metrics
        return grading

    def write_sample(self) -> str:
        gold, predictions = [], []
        for ships in (2, 3, 4):
            call = {"name": "detect", "arguments": json.dumps({"target": "ship"})}
            seen = json.dumps({"count": ships})
            messages = [
                {"role": "user", "content": "<image>\nQuestion: How many ships are there?"},
                {"role": "assistant", "tool_calls": [{"id": "1", "function": call}]},
                {"role": "tool", "tool_call_id": "1", "content": seen},
            ]
            facts = {"id": f"ships-{ships}", "question_type": "counting", "gt_answer": str(ships)}
            gold.append(facts | {"messages": messages})
            for k in range(3):  # it guesses 1, then 2, and then uses the tool
                turns = [("function_call", json.dumps(call)), ("observation", seen)] * (k == 2)
                turns += [("gpt", f"Final Answer: {ships if k == 2 else k + 1}")]
                conversation = [{"from": who, "value": value} for who, value in turns]
                predictions.append({"uid": f"ships-{ships}:traj{k}", "conversations": conversation})
        write_json_lines(self.folder / TEST_FILE, gold)
        write_json_lines(self.folder / "predictions.jsonl", predictions)
        return "predictions.jsonl"


def _trajectories(
    items: Sequence[Question], predictions: Predictions, n: int, grading: Grading
) -> dict[str, list[Trajectory]]:
    """One that is missing or unreadable has no call and no answer."""
    runs, flaws = {item.id: [Trajectory() for _ in range(n)] for item in items}, Counter[str]()
    for name in (name for name in runs if name in predictions.rows):
        for k in range(n):
            if (row := predictions.cells(name).get(str(k))) is None:
                flaws["Missing, and counted as wrong with no call"] += 1
                continue
            try:
                runs[name][k] = read_conversation(nested(row.cells.get("conversations")))
            except ValueError:
                flaws["Unreadable, and counted as wrong with no call"] += 1
            else:
                flaws["Without the words `Final Answer:`"] += not runs[name][k].has_marker
        if not any(run.answer for run in runs[name]):
            grading.unreadable.append(name)
    grading.notes += [
        f"{f}: {pluralize(t, 'trajectory', 'trajectories')}." for f, t in (+flaws).items()
    ]
    return runs


def _matches(answer: str, gold: str) -> bool:
    return is_same(answer.strip(" *\n").rstrip("."), gold.strip().rstrip("."))
