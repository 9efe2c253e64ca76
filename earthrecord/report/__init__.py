"""From runs to what people read: tables, pages, comparisons and exports."""

from earthrecord.report.auditing import audit
from earthrecord.report.comparison import compare
from earthrecord.report.every_eval_ever import export_every_eval_ever
from earthrecord.report.export import export_runs, export_scores
from earthrecord.report.labelling import label
from earthrecord.report.one_run import show_run
from earthrecord.report.ranking import check_published
from earthrecord.report.report import Report, load_report
from earthrecord.report.run_list import list_runs
from earthrecord.report.scores import score_file
from earthrecord.report.viewing import view

__all__ = [
    "Report",
    "audit",
    "check_published",
    "compare",
    "export_every_eval_ever",
    "export_runs",
    "export_scores",
    "label",
    "list_runs",
    "load_report",
    "score_file",
    "show_run",
    "view",
]
