"""How well nine cell counts fit each kind of distribution. The weights are the authors'."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from earthrecord.suites.rsfaith.dataset import CELLS


def pattern_scores(counts: Sequence[int]) -> dict[str, float]:
    """Score each kind of distribution. `counts` go row by row from the top left."""
    grid = np.reshape(counts, (3, 3))
    rows, columns, total = grid.sum(axis=1), grid.sum(axis=0), grid.sum()
    centre = grid[1, 1]
    sides = rows[1] + columns[1] - 2 * centre
    scores = {f"specific:{cell}": count for cell, count in zip(CELLS, counts, strict=True)} | {
        "broad:left_side": columns[0],
        "broad:right_side": columns[2],
        "broad:upper_part": rows[0],
        "broad:lower_part": rows[2],
        "broad:central_area": centre + sides,
    }
    if not total:
        return {name: float(score) for name, score in scores.items()}

    filled = [(row, column) for row in range(3) for column in range(3) if grid[row, column]]
    height, width = np.ptp(filled, axis=0) + 1
    # For every two filled cells: their counts m and n, and their distance d, of at most 1.
    pairs = [(grid[a], grid[b], math.dist(a, b) / math.sqrt(8)) for a, b in combinations(filled, 2)]
    spread = sum(m * n * d for m, n, d in pairs) / (sum(m * n for m, n, _ in pairs) or 1)
    window = max(grid[row : row + 2, column : column + 2].sum() for row, column in np.ndindex(2, 2))
    lines = np.count_nonzero(rows) + np.count_nonzero(columns)
    splits = (0.55 * (m + n) / total + 0.35 * d + 0.2 * min(m, n) / max(m, n) for m, n, d in pairs)
    outer_cells = len(filled) - 1 if centre else len(filled)
    patterns = {
        "horizontal_band": rows.max() / total + 0.25 * width / 3 - 0.15 * height / 3,
        "vertical_band": columns.max() / total + 0.25 * height / 3 - 0.15 * width / 3,
        "widely_spread": (
            0.35 * len(filled) / 9 + 0.25 * lines / 3 + 0.15 * spread - 0.25 * grid.max() / total
        ),
        "two_area_split": max(splits, default=0),
        "local_cluster": window / total - 0.06 * max(0, len(filled) - 3),
        "central_concentration": (centre + 0.55 * sides + 0.15 * (total - centre - sides)) / total,
        "peripheral_spread": (
            0.35 * (total - centre) / total + 0.65 * outer_cells / 8 - 0.25 * centre / total
        ),
    }
    scores |= {f"pattern:{name}": score for name, score in patterns.items()}
    return {name: float(score) for name, score in scores.items()}
