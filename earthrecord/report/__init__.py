"""From runs to what people read: tables, pages, comparisons and exports."""

from earthrecord.report.auditing import audit
from earthrecord.report.comparison import compare
from earthrecord.report.export import export_runs, export_scores
from earthrecord.report.labelling import label
from earthrecord.report.ranking import check_published
from earthrecord.report.report import Report, load_report
from earthrecord.report.scores import score_file

__all__ = [
    "Report",
    "audit",
    "check_published",
    "compare",
    "export_runs",
    "export_scores",
    "label",
    "load_report",
    "score_file",
]
