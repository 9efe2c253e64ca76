"""The former home of `Verification`."""

from earthrecord.download.verify import Verification

__all__ = ["Verification"]
