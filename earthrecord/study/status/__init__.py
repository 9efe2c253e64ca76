"""Where studies stand, read from their folders while other processes fill them."""

from earthrecord.study.status.figures import StudyStatus
from earthrecord.study.status.reading import study_status

__all__ = ["StudyStatus", "study_status"]
