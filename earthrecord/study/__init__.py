"""Studies: what to run, what is still missing, and feeding that to the runner."""

from earthrecord.agent.models import ModelEntry, Price
from earthrecord.study.execute import run_models, run_study
from earthrecord.study.options import StudyOptions
from earthrecord.study.preview import Preview, preview_study
from earthrecord.study.result import StudyResult
from earthrecord.study.sandboxes import open_sandbox

__all__ = [
    "ModelEntry",
    "Preview",
    "Price",
    "StudyOptions",
    "StudyResult",
    "open_sandbox",
    "preview_study",
    "run_models",
    "run_study",
]
