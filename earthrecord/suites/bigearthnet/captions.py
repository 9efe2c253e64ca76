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
    return re.findall(r"[^\W_]+", text.lower())


def caption_counts(pairs: Mapping[str, tuple[str, str]]) -> dict[str, dict[str, float]]:
    """Of each candidate and its reference."""
    from sacrebleu import BLEU

    bleu = BLEU(tokenize="none", smooth_method="none")
    split = {name: (words(given), words(true)) for name, (given, true) in pairs.items()}
    frequency = Counter(
        gram for _, true in split.values() for n in _ORDERS for gram in _grams(true, n)
    )
    counts = {}
    for name, (given, true) in split.items():
        own = bleu.corpus_score([" ".join(given)], [[" ".join(true)]])
        counts[name] = {
            **{f"matched {n}": own.counts[n - 1] for n in _ORDERS},
            **{f"grams {n}": own.totals[n - 1] for n in _ORDERS},
            "words": own.sys_len,
            "reference words": own.ref_len,
            "rouge": _rouge_l(given, true),
            "cider": _cider_d(given, true, frequency, len(pairs)),
        }
    return counts


def corpus_bleu(sums: Counts) -> float | None:
    if not sums["captioning"]:
        return None
    from sacrebleu import BLEU

    matched, grams = ([int(sums[f"{name} {n}"]) for n in _ORDERS] for name in ("matched", "grams"))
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
    if not (common := len(true) - row.bit_count()):
        return 0.0
    precision, recall = common / len(given), common / len(true)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _cider_d(given: Words, true: Words, frequency: Counter[tuple[str, ...]], texts: int) -> float:
    total = 0.0
    for n in _ORDERS:
        ours, theirs = (
            {
                g: times * math.log(texts / (frequency[g] or 1))
                for g, times in _grams(text, n).items()
            }
            for text in (given, true)
        )
        overlap = sum(
            min(ours[gram], theirs[gram]) * theirs[gram] for gram in ours if gram in theirs
        )
        total += overlap / (math.hypot(*ours.values()) * math.hypot(*theirs.values()) or 1)
    return 10 * total / len(_ORDERS) * math.exp(-((len(given) - len(true)) ** 2) / 72)
