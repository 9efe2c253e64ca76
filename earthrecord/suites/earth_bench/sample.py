"""Three invented gold runs, and a run's folder to score against them."""

from pathlib import Path
from typing import Any

from earthrecord.suites.earth_bench.dataset import GOLD_FILE
from earthrecord.suites.earth_bench.results import CALLS_FILE, REPLIES_FILE, REWRITTEN_FILE
from earthrecord.support.files import write_json

_GOLD_CALLS = ("list_files", "ndvi", "mean")
# For each id: the agent's calls, its reply, and the letter that a rewriting makes of that.
_RUNS = {
    1: (_GOLD_CALLS, "<Answer>B<Answer>", "B"),
    102: (("list_files", "ndwi", "ndvi", "mean"), "The second option fits.", "B"),
    190: (("list_files",), "<Answer>C<Answer>", "C"),
}


def write_sample(folder: Path) -> str:
    """Write the gold file and a run, and return the name of the run's folder."""
    gold, traces, replies, rewritten = [], [], [], []
    for number, (names, reply, letter) in _RUNS.items():
        index, name = f"question{number}", str(number)
        gold.append(
            {"question_index": index, "tool_calls": _calls(_GOLD_CALLS), "final_answer": "B"}
        )
        traces.append({"question_index": name, "tool_calls": _calls(names)})
        replies.append({"question_id": name, "answer": reply})
        final = f"<Answer>{letter}<Answer>"
        rewritten.append({"question_id": name, "original_answer": reply, "final_answer": final})
    write_json(folder / GOLD_FILE, gold)
    for file, rows in ((CALLS_FILE, traces), (REPLIES_FILE, replies), (REWRITTEN_FILE, rewritten)):
        write_json(folder / "run" / file, rows)
    return "run"


def _calls(names: tuple[str, ...]) -> list[dict[str, Any]]:
    return [{"name": name, "input": {"path": "scene.tif"}, "output": 1} for name in names]
