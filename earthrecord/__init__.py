"""Test AI agents on Earth observation.

Nothing is imported here, so that `earthrecord.scoring` stays free of third-party packages.
"""

from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name == "open_view":  # on use, since xarray is slow to import
        from earthrecord.rasters.cube import open_view

        return open_view
    raise AttributeError(f"module 'earthrecord' has no attribute {name!r}")
