"""From a hub repository or a folder to verified views."""

from earthrecord.download.execute import DownloadResult, download
from earthrecord.download.plan import DownloadOptions
from earthrecord.download.remove import remove_views
from earthrecord.download.verify import verify

__all__ = ["DownloadOptions", "DownloadResult", "download", "remove_views", "verify"]
