"""Making benchmarks: one's own, and the pair versions of a view."""

from typing import Any

from earthrecord.authoring.building import BuildResult, build
from earthrecord.authoring.harbor.packing import pack_harbor
from earthrecord.authoring.packing import pack
from earthrecord.authoring.pairs.alterations import Alteration, write_altered_view
from earthrecord.authoring.pairs.placebo import write_placebo_view

__all__ = [
    "Alteration",
    "BuildResult",
    "build",
    "pack",
    "pack_harbor",
    "write_altered_view",
    "write_placebo_view",
    "write_sample",
]


def __getattr__(name: str) -> Any:
    if name == "write_sample":  # it was released here, and its package builds on this one
        from earthrecord.sample import write_sample

        return write_sample
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
