"""Making benchmarks: one's own, the synthetic sample, and the pair versions of a view."""

from earthrecord.authoring.alterations import Alteration, write_altered_view
from earthrecord.authoring.building import BuildResult, build
from earthrecord.authoring.packing import pack
from earthrecord.authoring.placebo import write_placebo_view
from earthrecord.authoring.sample import write_sample

__all__ = [
    "Alteration",
    "BuildResult",
    "build",
    "pack",
    "write_altered_view",
    "write_placebo_view",
    "write_sample",
]
