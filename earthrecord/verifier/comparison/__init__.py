"""Several tasks and models side by side."""

from earthrecord.verifier.comparison.report import Comparison, compare_runs

__all__ = ["Comparison", "compare_runs"]
