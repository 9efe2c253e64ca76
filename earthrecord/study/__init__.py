"""Studies: what to run, what is still missing, and feeding that to the runner."""

from earthrecord.study.execute import run_study
from earthrecord.study.options import StudyOptions
from earthrecord.study.result import StudyResult
from earthrecord.study.sandboxes import open_sandbox

__all__ = ["StudyOptions", "StudyResult", "open_sandbox", "run_study"]
