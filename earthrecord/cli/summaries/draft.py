"""What `draft` prints."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from earthrecord.drafting.evidence import DraftResult
from earthrecord.render.blocks import Block, Table
from earthrecord.scoring import INSUFFICIENT_EVIDENCE
from earthrecord.support.formatting import pluralize


def describe_draft(result: DraftResult, file: Path) -> Iterator[Block]:
    """Say what was read, what was drafted, and what guessing would score."""
    specs = [question.spec for question in result.questions]
    by_site = Counter(spec.site for spec in specs)
    lines = []
    for site in result.sites:
        if site.is_refused:
            lines.append(f"{site.name} is refused. {site.record}")
        else:
            lines.append(
                f"{site.name}: {site.record} Of {pluralize(site.candidates, 'candidate')}, "
                f"{site.accepted:,} passed and {by_site[site.name]:,} were chosen."
            )
        lines += [f"Warning: {site.name}: {warning}" for warning in site.warnings]
    yield "\n".join(lines)

    rows = []
    for task in dict.fromkeys(spec.task for spec in specs):
        own = [spec for spec in specs if spec.task == task]
        counts = (
            len(own),
            sum(spec.fields[0].reference == INSUFFICIENT_EVIDENCE for spec in own),
            sum(spec.altered is not None for spec in own),
            sum(spec.placebo for spec in own),
        )
        rows.append([task, *(f"{count:,}" for count in counts)])
    yield Table(["task", "questions", "unanswerable", "altered", "placebo"], sorted(rows))

    scores = ", ".join(f"{name} {percent:.0f}%" for name, percent in result.guessing.items())
    lines = [f"Guessing would score: {scores}."]
    if result.shortfall:
        lines.append(result.shortfall)
    lines.append(f"{file} holds {pluralize(len(specs), 'question')}. {result.references}")
    yield "\n".join(lines)
