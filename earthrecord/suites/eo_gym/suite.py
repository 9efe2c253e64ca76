"""EO-Gym as a suite."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites.eo_gym.metrics import TOOL_METRICS, fold, pass_counts, tool_counts
from earthrecord.suites.eo_gym.trajectories import (
    Step,
    Trajectory,
    gold_steps,
    question_of,
    read_conversation,
)
from earthrecord.suites.figures import Grading, mean_of, ratio_of, summed
from earthrecord.suites.judge import SAME_MEANING, Judge, OpenAnswer
from earthrecord.suites.predictions import (
    Predictions,
    check_known,
    index_by_id,
    parse_cell,
    read_rows,
)
from earthrecord.suites.prompts import Prompt
from earthrecord.suites.suite import Item, PromptSettings, Suite
from earthrecord.support.files import write_json_lines
from earthrecord.support.formatting import pluralize
from earthrecord.support.sheets import Row
from earthrecord.support.text import read_json_lines, validated

TEST_FILE = "eo_gym_test_set.jsonl"
MOST_TRAJECTORIES = 100

_FOLDER_IN_CLONE = "src/agentic_evals/tasks/eo_gym/data"
_JUDGE_PROMPT = Prompt(
    "the judge's instruction",
    SAME_MEANING,
    "prompt_manager/evaluation_prompts.py",
    "FINAL_ANSWER_SEMANTIC_EQUIVALENCE_SYSTEM_PROMPT",
)


class _Line(BaseModel, coerce_numbers_to_str=True):
    id: str
    question_type: str | None = None
    family: str | None = Field(default=None, alias="EO_task")
    gt_answer: str
    messages: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class EOGymItem(Item):
    """A question, with its gold answer and its gold calls of tools."""

    text: str
    answer: str
    steps: list[Step]


class EOGymSettings(PromptSettings, frozen=True):
    trajectories: int | None = Field(default=None, ge=1, le=MOST_TRAJECTORIES)
    """How many each question should have. By default, the most that any has."""


class EOGym(Suite[EOGymItem, EOGymSettings]):
    """Scores several trajectories for each question, which were made elsewhere."""

    title = "EO-Gym"
    credit = "EO-Gym is described in arXiv:2605.01250."
    conventions = (
        "The rules are those of EO-Gym's released scorer, whose Pass@k looks at the first k "
        "trajectories. Pass@k_paper is the paper's estimator.",
        "The tool metrics are EO-Gym's, over each question's trajectories up to its first right "
        "one. Earth-Bench uses the same names for other formulas.",
    )
    id_columns = ("uid", "id")
    settings_type = EOGymSettings
    source = (
        "The test set and the authors' prompts are in a public evaluation library:\n"
        "  git clone https://github.com/eve-esa/agents-evals {folder}"
    )

    def load(self) -> list[EOGymItem]:
        try:
            path = self.find(f"{_FOLDER_IN_CLONE}/{TEST_FILE}")
        except MissingDataError:
            path = self.find(TEST_FILE)
        questions = []
        for number, value in read_json_lines(path):
            place = f"{path}, line {number}"
            line = validated(_Line, value, place)
            try:
                steps = gold_steps(line.messages)
            except (KeyError, TypeError, AttributeError):
                raise InputError(f"{place}: a tool call lacks its `function` and `name`.") from None
            named = {"family": line.family, "type": line.question_type}
            groups = {kind: group for kind, group in named.items() if group}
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
        grading.missing_rule = "left out of the authors' figures, and 0 in those `_with_missing`"
        runs = _read_trajectories(items, predictions, n, grading)
        metrics = {name: ratio_of(name, "attempted") for name in pass_counts([False] * n)}
        metrics |= {name: ratio_of(name, "trajectories") for name in TOOL_METRICS}
        metrics["efficiency"] = ratio_of("calls", "gold steps")
        metrics["illegal-call_rate"] = ratio_of("illegal", "calls")
        metrics["no-call_rate"] = ratio_of("without calls", "trajectories")
        if len(runs) < len(items):
            metrics |= {f"Pass@{k}_with_missing": mean_of(f"Pass@{k}") for k in (1, n)}
        attempted = [item for item in items if item.id in runs]
        answers = {
            (item.id, k): OpenAnswer(item.text, item.answer, run.answer)
            for item in attempted
            for k, run in runs[item.id].items()
            if run.answer
        }
        if judge:
            verdicts = judge.same_meaning(answers, self._prompts.text(_JUDGE_PROMPT))
        else:
            verdicts = {key: fold(a.answer) == fold(a.reference) for key, a in answers.items()}
            grading.notes.append(
                "No judge: as in the authors' scorer, an answer is then right only if it is the "
                "gold text, case and spacing aside. Even a final full stop makes it wrong. Figures "
                "to set beside the published ones need --judge MODEL."
            )
        if verdicts is None:
            grading.awaiting_judge += metrics  # the tool metrics stop at the first right answer
            return grading
        for item in attempted:
            right = [verdicts.get((item.id, k), False) for k in range(n)]
            last = right.index(True) if any(right) else n
            taken = [run for k, run in runs[item.id].items() if k <= last]
            tools = summed(tool_counts(run.steps, item.steps) for run in taken)
            counts = {name: tools[name] for name in tool_counts([], [])} | pass_counts(right)
            grading.counts[item.id] = counts | {"attempted": 1, "gold steps": len(item.steps)}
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
            gold.append(columns | {"EO_task": "Object Counting", "messages": messages})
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
) -> dict[str, dict[int, Trajectory]]:
    """Read each item's first `n` trajectories, by their numbers, and note their flaws in `grading`.

    An unreadable one has no call and no answer. An item that has none is left out.
    """
    runs = {}
    flaws = Counter[str]()
    for item in items:
        rows = {int(k): row for k, row in predictions.cells(item.id).items() if int(k) < n}
        if item.id in predictions.rows and len(rows) < n:
            flaws["Missing, and skipped as the authors do"] += n - len(rows)
        if not rows:
            continue
        trajectories = runs[item.id] = {k: Trajectory() for k in sorted(rows)}
        for k, row in rows.items():
            try:
                trajectories[k] = read_conversation(parse_cell(row.cells.get("conversations")))
            except ValueError:
                flaws["Unreadable, and counted as wrong with no call"] += 1
                continue
            if not trajectories[k].has_marker:
                flaws["Without the words `Final Answer:`"] += 1
        if not any(trajectory.answer for trajectory in trajectories.values()):
            grading.unreadable.append(item.id)
            if any(trajectory.steps for trajectory in trajectories.values()):
                grading.partly_read.add(item.id)
    for flaw, count in flaws.items():
        grading.notes.append(f"{flaw}: {pluralize(count, 'trajectory', 'trajectories')}.")
    return runs
