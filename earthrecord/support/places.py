"""Where things lie on this machine: our bundled files, our cache, and the hub's."""

import os
from pathlib import Path


def bundled(name: str) -> Path:
    """`configs` or `docker`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def cache_dir() -> Path:
    """Where this user keeps what can be made again."""
    if chosen := os.environ.get("EARTHRECORD_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "earthrecord")


def hub_home() -> Path:
    """Where Hugging Face keeps the user's token and downloads, which may hold the references."""
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("HF_HOME") or Path(caches, "huggingface")).expanduser()


def nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(folder for folder in (path, *path.parents) if folder.exists())
