"""The neighbouring benchmarks. Each loads, prompts, reads the reply and grades."""

from earthrecord.agent.served_tools import ToolServer
from earthrecord.suites.asking import preview_suite, run_suite
from earthrecord.suites.fetching import fetch_suite
from earthrecord.suites.figures import Grading, Metric, mean_of, ratio_of
from earthrecord.suites.grading import SuiteOptions, score_suite
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.registry import open_suite, suite_names, write_suite_sample
from earthrecord.suites.replies import read_choice, read_yes_no
from earthrecord.suites.result import SuiteResult
from earthrecord.suites.suite import AskedSuite, Item, Settings, Suite
from earthrecord.suites.tool_suite import ToolSuite

__all__ = [
    "AskedSuite",
    "Grading",
    "Item",
    "Judge",
    "Metric",
    "Predictions",
    "Settings",
    "Suite",
    "SuiteOptions",
    "SuiteResult",
    "ToolServer",
    "ToolSuite",
    "fetch_suite",
    "mean_of",
    "open_suite",
    "preview_suite",
    "ratio_of",
    "read_choice",
    "read_yes_no",
    "run_suite",
    "score_suite",
    "suite_names",
    "write_suite_sample",
]
