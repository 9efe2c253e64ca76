"""Whether a data folder holds the published benchmark."""

import hashlib

from earthrecord.support.files import StrPath
from earthrecord.views.store import Store

PUBLISHED_DATASET = "haoranranranran/EarthRecord"
PUBLISHED_FOLDER = "published"
"""In a data folder: the runs of the published models."""


def why_not_published(data_dir: StrPath) -> str | None:
    """Say why the questions and references are not the published ones, or None if they are."""
    store = Store(data_dir)
    pin = store.pin()
    if pin is None or pin.source != PUBLISHED_DATASET:
        return f"the questions were not downloaded from {PUBLISHED_DATASET}"
    for name, sha256 in pin.metadata.items():
        if hashlib.sha256((store.data_dir / name).read_bytes()).hexdigest() != sha256:
            return f"{name} has been changed since it was downloaded"
    return None
