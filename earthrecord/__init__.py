"""Test AI agents on Earth observation.

Nothing is imported here, so that `earthrecord.scoring` stays free of third-party packages.
"""

__version__ = "0.1.0"
