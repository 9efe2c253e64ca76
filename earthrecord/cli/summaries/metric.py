"""What `earthrecord verifier score` prints."""

from collections.abc import Iterator

from earthrecord.render.blocks import Block, Table
from earthrecord.support.formatting import pluralize
from earthrecord.verifier.metrics.rules import Score


def score_blocks(score: Score) -> Iterator[Block]:
    """Give the score with its notes, and a table for each breakdown."""
    details = score.details
    head = f"{details['benchmark']}, {details['metric']} over {pluralize(details['files'], 'file')}"
    others = [f"{name}: {value:.4f}" for name, value in details.items() if isinstance(value, float)]
    yield "\n".join([f"{head}: {score.score:.4f}", *others, *score.notes])
    for name, parts in details.items():
        if isinstance(parts, dict):
            figure, _, kind = name.partition("_by_")
            rows = [[part, f"{value:.2f}"] for part, value in parts.items()]
            yield Table([kind.capitalize(), figure], rows)
