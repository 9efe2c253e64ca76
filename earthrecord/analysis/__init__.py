"""Runs in, figures out. Pure."""

from earthrecord.analysis.tally import PassScore, Tally, pass_score

__all__ = ["PassScore", "Tally", "pass_score"]
