"""Earth-Bench: an agent's answers and tool calls, against gold runs."""

from earthrecord.suites.earth_bench.suite import EarthBench

__all__ = ["EarthBench"]
