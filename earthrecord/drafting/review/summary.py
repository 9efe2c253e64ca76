"""What the review page says of a draft as a whole: its questions, and its rejected candidates."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from earthrecord.drafting.evidence import DraftResult

Counts = list[tuple[str, int]]
"""Names with their counts, the largest first."""


@dataclass(frozen=True)
class Summary:
    """Counts of the questions, and of the reasons for which candidates were rejected."""

    by_task: Counts
    by_site: dict[str, int]
    reasons: Counts
    reasons_by_template: dict[str, Counts]
    reasons_by_site: dict[str, dict[str, Counts]]
    """By site, and then by template."""


def summarize(result: DraftResult) -> Summary:
    """Count the questions, and add up the rejections of all sites."""
    reasons: Counter[str] = Counter()
    by_template: dict[str, Counter[str]] = defaultdict(Counter)
    by_site: dict[str, dict[str, Counts]] = defaultdict(dict)
    for site in result.sites:
        for template, counts in sorted(site.rejections.items()):
            if counts:
                reasons.update(counts)
                by_template[template].update(counts)
                by_site[site.name][template] = Counter(counts).most_common()
    return Summary(
        by_task=Counter(question.spec.task for question in result.questions).most_common(),
        by_site=Counter(question.spec.site for question in result.questions),
        reasons=reasons.most_common(),
        reasons_by_template={name: by_template[name].most_common() for name in sorted(by_template)},
        reasons_by_site=dict(by_site),
    )
