"""BLEU-4 from sacrebleu; ROUGE-L and CIDEr-D as the COCO caption tools define them."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from earthrecord.suites.figures import Counts

_ORDERS = (1, 2, 3, 4)
_ROUGE_BETA = 1.2

Words = Sequence[str]


def words(text: str) -> list[str]:
    """Split a text into lower-case words, without punctuation."""
    return re.findall(r"[^\W_]+", text.lower())


def caption_counts(pairs: Mapping[str, tuple[str, str]]) -> dict[str, dict[str, float]]:
    """Compute what the caption metrics sum up, for each pair of a candidate and its reference."""
    from sacrebleu import BLEU

    bleu = BLEU(tokenize="none", smooth_method="none")
    split = {name: (words(given), words(true)) for name, (given, true) in pairs.items()}
    frequency = Counter[tuple[str, ...]]()  # in how many references each n-gram occurs
    for _, true in split.values():
        for n in _ORDERS:
            frequency.update(_grams(true, n).keys())
    counts = {}
    for name, (given, true) in split.items():
        statistics = bleu.corpus_score([" ".join(given)], [[" ".join(true)]])
        counts[name] = {
            **{f"matched {n}": statistics.counts[n - 1] for n in _ORDERS},
            **{f"grams {n}": statistics.totals[n - 1] for n in _ORDERS},
            "words": statistics.sys_len,
            "reference words": statistics.ref_len,
            "rouge": _rouge_l(given, true),
            "cider": _cider_d(given, true, frequency, len(pairs)),
        }
    return counts


def corpus_bleu(sums: Counts) -> float | None:
    """Compute BLEU-4 from the summed counts of all captions."""
    if not sums["captioning"]:
        return None
    from sacrebleu import BLEU

    matched = [int(sums[f"matched {n}"]) for n in _ORDERS]
    grams = [int(sums[f"grams {n}"]) for n in _ORDERS]
    lengths = int(sums["words"]), int(sums["reference words"])
    return BLEU.compute_bleu(matched, grams, *lengths, smooth_method="none").score


def _grams(text: Words, n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(text[start : start + n]) for start in range(len(text) - n + 1))


def _rouge_l(given: Words, true: Words) -> float:
    # The longest common subsequence, a row at a time in the bits of one integer (Hyyrö 2004).
    places: dict[str, int] = {}
    for place, word in enumerate(true):
        places[word] = places.get(word, 0) | 1 << place
    row = full = (1 << len(true)) - 1
    for word in given:
        matches = row & places.get(word, 0)
        row = ((row + matches) | (row - matches)) & full
    common = len(true) - row.bit_count()
    if not common:
        return 0.0
    precision, recall = common / len(given), common / len(true)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _cider_d(given: Words, true: Words, frequency: Counter[tuple[str, ...]], texts: int) -> float:
    """Compute CIDEr-D for one caption. `frequency` counts n-grams over all `texts` references."""

    def weights(text: Words, n: int) -> dict[tuple[str, ...], float]:
        return {
            gram: times * math.log(texts / (frequency[gram] or 1))
            for gram, times in _grams(text, n).items()
        }

    total = 0.0
    for n in _ORDERS:
        ours, theirs = weights(given, n), weights(true, n)
        overlap = sum(
            min(ours[gram], theirs[gram]) * theirs[gram] for gram in ours if gram in theirs
        )
        total += overlap / (math.hypot(*ours.values()) * math.hypot(*theirs.values()) or 1)
    length_penalty = math.exp(-((len(given) - len(true)) ** 2) / 72)
    return 10 * total / len(_ORDERS) * length_penalty
