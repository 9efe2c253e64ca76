"""EO-Gym: several trajectories for each question, scored by answer and by tool calls."""

from earthrecord.suites.eo_gym.suite import EOGym

__all__ = ["EOGym"]
