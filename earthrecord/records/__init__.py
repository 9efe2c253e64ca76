"""The study folder and what it holds. Its format is described in docs/reference/study-folder.md."""

from earthrecord.records.folder import StudyFolder
from earthrecord.records.run import Conditions, FaultRecord, Run, RunKey, RunLimits, Tokens

__all__ = ["Conditions", "FaultRecord", "Run", "RunKey", "RunLimits", "StudyFolder", "Tokens"]
