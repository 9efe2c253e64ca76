"""UnivEARTH: yes/no questions, answered by Earth Engine code whose output was recorded."""

from earthrecord.suites.univearth.suite import UnivEarth

__all__ = ["UnivEarth"]
