"""The parts of benchmark_drafting.py."""
