"""Each benchmark's metric, over two folders whose files match by name."""

from earthrecord.verifier.metrics.folders import score_folders, score_with
from earthrecord.verifier.metrics.rules import BadPredictions, Rules, Score, rules_of

__all__ = ["BadPredictions", "Rules", "Score", "rules_of", "score_folders", "score_with"]
