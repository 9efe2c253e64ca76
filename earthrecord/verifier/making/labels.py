"""Every label is read when the task is made, so that a bad one does not show after the budget."""

from pathlib import Path

import numpy as np

from earthrecord.errors import InputError
from earthrecord.verifier.making.placing import split_folder
from earthrecord.verifier.making.samples import LABELLED_SPLITS
from earthrecord.verifier.metrics import Rules
from earthrecord.verifier.metrics.classes import NO_CLASS, as_byte, class_map
from earthrecord.verifier.metrics.heights import read_heights
from earthrecord.verifier.metrics.instances import read_objects
from earthrecord.verifier.metrics.rules import reading_label
from earthrecord.verifier.metrics.tiles import read_tile


def check_labels(rules: Rules, task: Path) -> Rules:
    """Read every label. Return the rules, with the labels' classes if they named none."""
    found: set[int] = set()
    for split in LABELLED_SPLITS:
        for path in sorted((split_folder(task, split) / "labels").iterdir()):
            if rules.kind == "classes":
                found |= _classes(path, rules)
            elif rules.kind == "heights":
                read_heights(path)
            elif rules.kind == "instances":
                read_objects(path)
    if rules.kind == "classes" and not found:
        raise InputError("Every pixel of the labels is ignored.")
    classes = rules.classes or {value: str(value) for value in sorted(found)}
    return rules.model_copy(update={"classes": classes})


def _classes(path: Path, rules: Rules) -> set[int]:
    """Collect the values that a label holds, other than the ignored ones."""
    with reading_label(path):
        counts = np.bincount(class_map(read_tile(path)[0], rules).ravel())
        values = set(np.flatnonzero(counts).tolist()) - set(map(as_byte, rules.ignored or ()))
        strays = values - set(rules.classes or range(NO_CLASS))
        if strays and rules.ignored is not None:
            raise ValueError(f"it holds {min(strays)}, which is neither a class nor ignored")
    return values
