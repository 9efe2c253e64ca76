"""`split_by`: a site of each feature of an outline, named after one of its columns."""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import replace

from earthrecord.authoring.outlines.outline import Feature, Outline
from earthrecord.errors import InputError
from earthrecord.support.formatting import format_list

_LONGEST_NAME_BYTES = 100


def split_outline(outline: Outline, parent: str, column: str) -> dict[str, Outline]:
    """Make an outline of each feature, by the name of its site: `parent`, a dash and its label."""
    by_name: dict[str, list[Feature]] = defaultdict(list)
    unlabelled = []
    for feature in outline.features:
        if words := _words(feature.label):
            by_name["-".join([parent, *words])].append(feature)
        else:
            unlabelled.append(str(feature.number))

    problems = []
    if unlabelled:
        noun = "feature" if len(unlabelled) == 1 else "features"
        problems.append(f"{column!r} is empty in {noun} {format_list(unlabelled)}")
    for name, features in by_name.items():
        listed = format_list([f"{each.number} ({each.label!r:.40})" for each in features])
        if len(features) > 1:
            problems.append(f"features {listed} would share the name {name!r}")
        elif len(name.encode()) > _LONGEST_NAME_BYTES:
            problems.append(f"feature {listed} would have too long a name")
    if problems:
        more = f"; and {len(problems) - 5:,} more" if len(problems) > 5 else ""
        raise InputError(
            f"In {outline.path}, {'; '.join(problems[:5])}{more}. Give each feature a short value "
            "of its own, or merge those that are one site."
        )
    return {name: replace(outline, features=features) for name, features in by_name.items()}


def _words(label: object) -> list[str]:
    """Split a label into its runs of letters and digits, in lower case."""
    if label is None or (isinstance(label, float) and math.isnan(label)):
        return []
    if isinstance(label, float) and label.is_integer():  # a column with gaps holds 2 as 2.0
        label = int(label)
    return re.findall(r"\w+", unicodedata.normalize("NFC", str(label)).lower())
