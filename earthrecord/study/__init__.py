"""Studies: what to run, what is still missing, and feeding that to the runner."""

from earthrecord.study.execute import run_study
from earthrecord.study.options import StudyOptions
from earthrecord.study.result import StudyResult

__all__ = ["StudyOptions", "StudyResult", "run_study"]
