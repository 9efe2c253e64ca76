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
from earthrecord.suites.predictions import (
    Predictions,
    check_known,
    index_by_id,
    parse_cell,
    read_rows,
)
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
class EOGymItem(Item):
    """A question, with its gold answer and its gold calls of tools."""

    text: str
    answer: str
    steps: list[Step]


class EOGymSettings(Settings, frozen=True):
    trajectories: int | None = Field(default=None, ge=1, le=MOST_TRAJECTORIES)
    """How many each question should have. By default, the most that any has."""


class EOGym(Suite[EOGymItem, EOGymSettings]):
    """Scores several trajectories for each question, which were made elsewhere."""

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

    def load(self) -> list[EOGymItem]:
        path, questions = self.find(TEST_FILE), []
        for number, value in read_json_lines(path):
            place = f"{path}, line {number}"
            line = validated(_Line, value, place)
            try:
                steps = gold_steps(line.messages)
            except (KeyError, TypeError, AttributeError):
                raise InputError(f"{place}: a tool call lacks its `function` and `name`.") from None
            groups = {"type": line.question_type} if line.question_type else {}
            text = question_of(line.messages)
            questions.append(
                EOGymItem(id=line.id, groups=groups, text=text, answer=line.gt_answer, steps=steps)
            )
        return questions

    def read_predictions(self, path: Path, items: Sequence[EOGymItem]) -> Predictions:
        """Read a row for each trajectory. A question's cells hold those rows, by their numbers."""
        rows, notes = read_rows(path, self.id_columns)
        predictions, known = Predictions(notes=notes), {item.id for item in items}
        trajectories = Predictions(index_by_id(rows, None))
        trajectories.require("conversations")
        for uid, row in trajectories.rows.items():
            found = re.fullmatch(r"(.*):traj(\d{1,9})", uid)
            item_id, number = (found[1], int(found[2])) if found else (uid, 0)
            check_known(item_id, row, known)
            by_number = predictions.rows.setdefault(item_id, Row(row.place, {})).cells
            if number >= MOST_TRAJECTORIES or str(number) in by_number:
                raise InputError(
                    f"{row.place}: number each question's trajectories once, from traj0 to at "
                    f"most traj{MOST_TRAJECTORIES - 1}."
                )
            by_number[str(number)] = row
        return predictions

    def grade(
        self, items: Sequence[EOGymItem], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        numbers = [int(number) for row in predictions.rows.values() for number in row.cells]
        n = self.settings.trajectories or 1 + max(numbers)
        grading = Grading({item.id: {} for item in items}, {})
        grading.broken_down = list(dict.fromkeys(["Pass@1", f"Pass@{n}", *TOOL_METRICS[:2]]))
        runs = _read_trajectories(items, predictions, n, grading)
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
            verdicts = {key: _matches(each.answer, each.reference) for key, each in answers.items()}
            grading.notes.append(
                "No judge: an answer is right only if it is the gold text, letter case and a final "
                "full stop aside. Figures to set beside the published ones need --judge MODEL."
            )
        if verdicts is None:
            grading.awaiting_judge += metrics  # the tool metrics stop at the first right answer
            return grading
        for item in items:
            right = [verdicts.get((item.id, k), False) for k in range(n)]
            taken = runs[item.id]
            if any(right):
                taken = taken[: right.index(True) + 1]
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
            columns = {"id": f"ships-{ships}", "question_type": "counting", "gt_answer": str(ships)}
            gold.append(columns | {"messages": messages})
            for k in range(3):  # it guesses 1, then 2, and then uses the tool
                if k < 2:
                    turns = [("gpt", f"Final Answer: {k + 1}")]
                else:
                    turns = [
                        ("function_call", json.dumps(call)),
                        ("observation", seen),
                        ("gpt", f"Final Answer: {ships}"),
                    ]
                conversation = [{"from": who, "value": value} for who, value in turns]
                predictions.append({"uid": f"ships-{ships}:traj{k}", "conversations": conversation})
        write_json_lines(self.folder / TEST_FILE, gold)
        write_json_lines(self.folder / "predictions.jsonl", predictions)
        return "predictions.jsonl"


def _read_trajectories(
    items: Sequence[EOGymItem], predictions: Predictions, n: int, grading: Grading
) -> dict[str, list[Trajectory]]:
    """Read `n` trajectories of each item, and note their flaws in `grading`.

    One that is missing or unreadable has no call and no answer.
    """
    runs = {item.id: [Trajectory() for _ in range(n)] for item in items}
    flaws = Counter[str]()
    for item_id, trajectories in runs.items():
        if item_id not in predictions.rows:
            continue
        for k in range(n):
            row = predictions.cells(item_id).get(str(k))
            if row is None:
                flaws["Missing, and counted as wrong with no call"] += 1
                continue
            try:
                trajectories[k] = read_conversation(parse_cell(row.cells.get("conversations")))
            except ValueError:
                flaws["Unreadable, and counted as wrong with no call"] += 1
                continue
            if not trajectories[k].has_marker:
                flaws["Without the words `Final Answer:`"] += 1
        if not any(trajectory.answer for trajectory in trajectories):
            grading.unreadable.append(item_id)
    for flaw, count in flaws.items():
        grading.notes.append(f"{flaw}: {pluralize(count, 'trajectory', 'trajectories')}.")
    return runs


def _matches(answer: str, gold: str) -> bool:
    return is_same(answer.strip(" *\n").rstrip("."), gold.strip().rstrip("."))
