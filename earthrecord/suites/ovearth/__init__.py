"""OVEarth-Bench: masks and boxes for text queries, some of which name what is absent."""

from earthrecord.suites.ovearth.suite import OVEarth

__all__ = ["OVEarth"]
