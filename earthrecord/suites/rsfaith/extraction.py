"""Claims from free text, by a judge in two passes: first the visual spans, then their claims."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from earthrecord.engine.judging import judge_brief
from earthrecord.suites.judge import Judge
from earthrecord.suites.rsfaith.dataset import CELLS

_VISUAL = "visual_perception"
_SPLIT = f"""\
Split `sentence` into spans. `before` and `after` are only its context.
Give each span as written (`span`), and with its pronouns replaced by what they stand for \
(`resolved_span`). Label it {_VISUAL} if it states what is seen in the image, and analytical if it \
reasons, compares options or concludes."""
_EXTRACT = """\
List the claims that `span` makes about a remote-sensing image, one fact in each. Name things only \
with the given `labels`, and leave out a fact that they cannot express. Add nothing.
Existence: subject, value (true or false).
Counting: subject, quantity_kind exact, quantity. A count within a cell has the subject \
class::cell. More or fewer than another class: quantity_kind bound, quantity_operator gt or lt, \
object. Vague amounts are no count.
Attribute: subject, attribute, value. The kind of an object is its subtype.
Location: subject, location (a cell of the 3 by 3 grid), value (false if it is absent from there).
Relation: subject, relation, object, value. A position relative to an object is a Relation.
The time is t1, unless the span speaks of the later image (t2) or of a change from one class to \
another (pair, with the relation transferred_to)."""


class Evidence(NamedTuple):
    """What a reply says that it saw, and the labels that claims about its scene may use."""

    text: str
    labels: Sequence[str]


def _list_of(required: list[str], **properties: Any) -> dict[str, Any]:
    return {
        "type": "array",
        "items": {"type": "object", "properties": properties, "required": required},
    }


def _one_of(*words: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(words)}


_TEXT = {"type": "string"}
_SPANS = _list_of(
    ["span", "resolved_span", "label"],
    span=_TEXT,
    resolved_span=_TEXT,
    label=_one_of(_VISUAL, "analytical"),
)
_CLAIMS = _list_of(
    ["type", "time", "subject"],
    type=_one_of("Existence", "Counting", "Attribute", "Location", "Relation"),
    time=_one_of("t1", "t2", "pair"),
    location=_one_of(*CELLS),
    quantity={"type": "number"},
    quantity_kind=_one_of("exact", "bound"),
    quantity_operator=_one_of("gt", "lt"),
    value={
        "anyOf": [
            *({"type": kind} for kind in ("boolean", "number", "string")),
            {"type": "array", "items": {"type": "number"}},
        ]
    },
    **dict.fromkeys(("subject", "object", "relation", "attribute"), _TEXT),
)


def extract_claims(evidence: Mapping[str, Evidence], judge: Judge) -> dict[str, list[Any]] | None:
    """Have the judge list each item's claims. Return None if any verdict is lacking."""
    split_briefs = {}
    for item_id, (text, _) in evidence.items():
        sentences = ["", *filter(None, re.split(r"(?<=[.!?])\s+|\s*\n\s*", text)), ""]
        for number in range(1, len(sentences) - 1):
            before, sentence, after = sentences[number - 1 : number + 2]
            shown = {"before": before, "sentence": sentence, "after": after}
            split_briefs[item_id, number] = judge_brief(_SPLIT, shown, spans=_SPANS)
    splits = judge.verdicts(split_briefs)
    if splits is None:
        return None

    extract_briefs = {}
    for (item_id, number), verdict in splits.items():
        for place, span in enumerate(verdict["spans"]):
            if span["label"] == _VISUAL:
                text = span["resolved_span"] or span["span"]
                extract_briefs[item_id, number, place] = judge_brief(
                    _EXTRACT, {"span": text, "labels": evidence[item_id].labels}, claims=_CLAIMS
                )
    extracted = judge.verdicts(extract_briefs)
    if extracted is None:
        return None

    claims: dict[str, list[Any]] = {item_id: [] for item_id in evidence}
    for (item_id, _, _), verdict in extracted.items():
        claims[item_id] += verdict["claims"]
    return claims
