"""One question at a time, for a loop of your own: a trainer, or another harness."""

from earthrecord.episodes.episode import Episode, open_episode

__all__ = ["Episode", "open_episode"]
