"""From a labelled dataset to a task folder."""

from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.writing import make_task

__all__ = ["MakeOptions", "make_task"]
