"""Studies of EarthRecord: the plan, the options and the result. `engine` does the runs."""

from earthrecord.agent.models import ModelEntry, Price
from earthrecord.engine.preview import Preview
from earthrecord.study.options import StudyOptions
from earthrecord.study.result import StudyResult
from earthrecord.study.running import preview_study, run_models, run_study
from earthrecord.study.shell import open_sandbox
from earthrecord.study.status import study_status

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
    "study_status",
]
