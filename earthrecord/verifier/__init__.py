"""Tasks in which an agent builds a model, which is scored on data that it never sees."""

from earthrecord.verifier.comparison import Comparison, compare_runs
from earthrecord.verifier.making import MakeOptions, make_task
from earthrecord.verifier.metrics import Score, score_folders
from earthrecord.verifier.options import VerifierOptions
from earthrecord.verifier.result import VerifierResult, load_result
from earthrecord.verifier.running import grade_pipeline, run_task
from earthrecord.verifier.task import Task

__all__ = [
    "Comparison",
    "MakeOptions",
    "Score",
    "Task",
    "VerifierOptions",
    "VerifierResult",
    "compare_runs",
    "grade_pipeline",
    "load_result",
    "make_task",
    "run_task",
    "score_folders",
]
