"""A reference and an answer in, scores out. Pure, and standard library only.

The arithmetic is the published benchmark's, quirks included: see docs/reference/scoring.md.
"""

from earthrecord.scoring.conclusion import OPPOSITES, Conclusion, is_right, score_conclusion
from earthrecord.scoring.fields import INSUFFICIENT_EVIDENCE, score_field
from earthrecord.scoring.run import RunScore, pass_k, score_run

__all__ = [
    "INSUFFICIENT_EVIDENCE",
    "OPPOSITES",
    "Conclusion",
    "RunScore",
    "is_right",
    "pass_k",
    "score_conclusion",
    "score_field",
    "score_run",
]
