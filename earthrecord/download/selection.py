"""`--within`: the sites that give the most for a given space."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from earthrecord.data import Question

_MOST_TASKS = 10


class _SiteSet(NamedTuple):
    size_bytes: int
    answerable: int
    sites: tuple[str, ...]


def best_sites(
    questions: Mapping[str, Sequence[Question]], sizes: Mapping[str, int], within_bytes: int
) -> list[str]:
    """Choose sites for the most tasks, then the most answerable questions, then the least space.

    Args:
        questions: Each site's questions, one line for each id.
    """
    answerable = {site: [q for q in lines if q.answerable] for site, lines in questions.items()}
    counts = Counter(q.task for site in sorted(answerable) for q in answerable[site])
    bits = {task: 1 << n for n, (task, _) in enumerate(counts.most_common(_MOST_TASKS))}
    # For each set of tasks, as bits: the choices that no other beats in both questions and space.
    frontiers: dict[int, list[_SiteSet]] = {0: [_SiteSet(0, 0, ())]}
    for site in sorted(sizes):
        tasks = sum({bits.get(question.task, 0) for question in answerable[site]})
        grown = {covered: list(frontier) for covered, frontier in frontiers.items()}
        for covered, frontier in frontiers.items():
            for choice in frontier:
                larger = _SiteSet(
                    choice.size_bytes + sizes[site],
                    choice.answerable + len(answerable[site]),
                    (*choice.sites, site),
                )
                if larger.size_bytes <= within_bytes:
                    grown.setdefault(covered | tasks, []).append(larger)
        frontiers = {covered: _pareto_front(choices) for covered, choices in grown.items()}
    chosen = list(_best_of(frontiers).sites)
    # Sites with only unanswerable questions take what space is left.
    left = within_bytes - sum(sizes[site] for site in chosen)
    for site in sorted(sizes.keys() - set(chosen), key=lambda site: (sizes[site], site)):
        if sizes[site] <= left:
            chosen.append(site)
            left -= sizes[site]
    return sorted(chosen)


def _pareto_front(choices: list[_SiteSet]) -> list[_SiteSet]:
    """Keep the choices that have more questions than every smaller one."""
    kept: list[_SiteSet] = []
    for choice in sorted(choices):
        if not kept or choice.answerable > kept[-1].answerable:
            kept.append(choice)
    return kept


def _best_of(frontiers: Mapping[int, list[_SiteSet]]) -> _SiteSet:
    most_tasks = max(covered.bit_count() for covered in frontiers)
    candidates = []
    for covered, frontier in frontiers.items():
        if covered.bit_count() == most_tasks:
            candidates += frontier
    return min(candidates, key=lambda choice: (-choice.answerable, choice.size_bytes, choice.sites))
