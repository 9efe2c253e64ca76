"""`--within`: the sites that give the most for a given space."""

from collections import Counter
from collections.abc import Mapping, Sequence

from earthrecord.data import Question

_MOST_TASKS = 10

_Choice = tuple[int, int, tuple[str, ...]]
"""Bytes, answerable questions and sites."""


def best_sites(
    questions: Mapping[str, Sequence[Question]], sizes: Mapping[str, int], within_bytes: int
) -> list[str]:
    """The most tasks, then the most answerable questions, then the least space. It is exact.

    Args:
        questions: Each site's questions, one line for each id.
    """
    answerable = {site: [q for q in lines if q.answerable] for site, lines in questions.items()}
    counts = Counter(q.task for site in sorted(answerable) for q in answerable[site])
    bits = {task: 1 << n for n, (task, _) in enumerate(counts.most_common(_MOST_TASKS))}
    # For each set of tasks, the choices that no other beats in both questions and space.
    frontiers: dict[int, list[_Choice]] = {0: [(0, 0, ())]}
    for site in sorted(sizes):
        tasks = sum({bits.get(question.task, 0) for question in answerable[site]})
        grown = {covered: list(frontier) for covered, frontier in frontiers.items()}
        for covered, frontier in frontiers.items():
            grown.setdefault(covered | tasks, []).extend(
                (size + sizes[site], count + len(answerable[site]), (*sites, site))
                for size, count, sites in frontier
                if size + sizes[site] <= within_bytes
            )
        frontiers = {covered: _unbeaten(choices) for covered, choices in grown.items() if choices}
    *_, chosen = min(
        (-covered.bit_count(), -count, size, sites)
        for covered, frontier in frontiers.items()
        for size, count, sites in frontier
    )
    # Sites with only unanswerable questions take what space is left.
    left = within_bytes - sum(sizes[site] for site in chosen)
    for site in sorted(sizes.keys() - set(chosen), key=lambda site: (sizes[site], site)):
        if sizes[site] <= left:
            chosen, left = (*chosen, site), left - sizes[site]
    return sorted(chosen)


def _unbeaten(choices: list[_Choice]) -> list[_Choice]:
    kept: list[_Choice] = []
    for choice in sorted(choices):
        if not kept or choice[1] > kept[-1][1]:
            kept.append(choice)
    return kept
