"""RSFaith-Bench: multiple choice, and whether the stated evidence is true and enough."""

from earthrecord.suites.rsfaith.suite import RSFaith

__all__ = ["RSFaith"]
