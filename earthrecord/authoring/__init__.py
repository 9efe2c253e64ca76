"""Making benchmarks: the synthetic sample, and the altered and placebo versions of a view."""

from earthrecord.authoring.alterations import Alteration, write_altered_view, write_placebo_view
from earthrecord.authoring.sample import write_sample

__all__ = ["Alteration", "write_altered_view", "write_placebo_view", "write_sample"]
