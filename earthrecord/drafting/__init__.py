"""Drafting questions from a record, with references on which independent methods agree.

A site's pixels are read once, into a `Record`. A `Template` draws a `Case`: an index, a plot,
months, years and thresholds. The case's `Panel` makes every defensible `Reading` of the record, and
each of the template's methods answers from each reading. `consensus` turns these votes into a
reference, or rejects the case. `pairs` proves the pair versions, and `balance` chooses among the
accepted questions of all sites.
"""

from earthrecord.support.checks import require_extra

require_extra("draft", "scipy", "skimage", "ruptures")

from earthrecord.drafting.case import Case  # noqa: E402
from earthrecord.drafting.evidence import DraftResult  # noqa: E402
from earthrecord.drafting.running import draft  # noqa: E402
from earthrecord.drafting.template import Field, Template  # noqa: E402
from earthrecord.drafting.templates import TEMPLATES  # noqa: E402

__all__ = ["TEMPLATES", "Case", "DraftResult", "Field", "Template", "draft"]
