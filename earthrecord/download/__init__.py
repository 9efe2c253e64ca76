"""From a hub repository or a folder to verified views."""

from earthrecord.download.execute import DownloadResult, download
from earthrecord.download.options import DownloadOptions
from earthrecord.download.upkeep import remove_views, verify

__all__ = ["DownloadOptions", "DownloadResult", "download", "remove_views", "verify"]
