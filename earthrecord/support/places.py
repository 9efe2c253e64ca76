"""Where things lie on this machine: our bundled files, our cache, and the hub's."""

import os
from pathlib import Path


def bundled(name: str) -> Path:
    """Find `configs` or `docker`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def cache_dir() -> Path:
    """Find the folder where this user keeps what can be made again."""
    if chosen := os.environ.get("EARTHRECORD_CACHE"):
        return Path(chosen).absolute()
    return _user_caches() / "earthrecord"


def hub_home() -> Path:
    """Find Hugging Face's folder, which holds the user's token and may hold the references."""
    return Path(os.environ.get("HF_HOME") or _user_caches() / "huggingface").expanduser()


def nearest_existing(path: Path) -> Path:
    """Return the path if it exists, or else the closest folder above it that does."""
    path = path.absolute()
    return next(folder for folder in (path, *path.parents) if folder.exists())


def _user_caches() -> Path:
    # Not platformdirs, which would lose caches that exist: on macOS it looks in ~/Library/Caches,
    # and it ignores a relative XDG_CACHE_HOME.
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
