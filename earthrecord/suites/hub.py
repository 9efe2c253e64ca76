"""Fetching a suite's files from the Hugging Face hub."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from earthrecord.errors import MissingDataError


def download(
    repository: str, folder: Path, files: Sequence[str] = (), patterns: Sequence[str] = ()
) -> None:
    """Fetch these files of a dataset, or those that fit the patterns, or else all.

    Files that are there already are kept, so a download that was stopped goes on.
    """
    from huggingface_hub import hf_hub_download, snapshot_download

    options: dict[str, Any] = {
        "repo_type": "dataset",
        "local_dir": folder,
        "endpoint": os.environ.get("HF_ENDPOINT"),
    }
    try:
        for file in files:
            hf_hub_download(repository, file, **options)
        if not files:
            snapshot_download(repository, allow_patterns=list(patterns) or None, **options)
    except Exception as error:  # the hub's library has its own kinds, and its HTTP client's
        cause = " ".join(str(error).split())[:300]
        raise MissingDataError(f"Cannot fetch {repository}: {cause}") from error
