"""Claims from free text, by a judge in two passes: first the visual spans, then their claims."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from earthrecord.engine.judging import judge_brief
from earthrecord.suites.judge import Judge
from earthrecord.suites.prompts import Prompt, Prompts
from earthrecord.suites.rsfaith.dataset import CELLS, Graph, Record
from earthrecord.suites.rsfaith.labels import all_labels, labels_by_use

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

_SPLIT_PROMPT = Prompt(
    "the judge's first pass", _SPLIT, "rsfaith_bench/claims.py", "SPAN_IDENTIFICATION_PROMPT"
)
_EXTRACT_PROMPT = Prompt(
    "the judge's second pass", _EXTRACT, "rsfaith_bench/claims.py", "CLAIM_NORMALIZATION_PROMPT"
)


class Evidence(NamedTuple):
    """What a reply says that it saw, and the scene that it speaks of."""

    text: str
    record: Record
    graph: Graph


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


def extract_claims(
    evidence: Mapping[str, Evidence], judge: Judge, prompts: Prompts
) -> dict[str, list[Any]] | None:
    """Have the judge list each item's claims. Return None if any verdict is lacking."""
    split, extract = prompts.text(_SPLIT_PROMPT), prompts.text(_EXTRACT_PROMPT)
    split_briefs = {}
    for item_id, (text, _, _) in evidence.items():
        sentences = ["", *filter(None, re.split(r"(?<=[.!?])\s+|\s*\n\s*", text)), ""]
        for number in range(1, len(sentences) - 1):
            before, sentence, after = sentences[number - 1 : number + 2]
            if prompts.are_authors:  # theirs refers to these tags
                sentence = f"<FOCUS>{sentence}</FOCUS>"
            shown = {"before": before, "sentence": sentence, "after": after}
            split_briefs[item_id, number] = judge_brief(split, shown, spans=_SPANS)
    splits = judge.verdicts(split_briefs)
    if splits is None:
        return None

    labels = {item_id: _labels(each, prompts) for item_id, each in evidence.items()}
    extract_briefs = {}
    for (item_id, number), verdict in splits.items():
        for place, span in enumerate(verdict["spans"]):
            if span["label"] == _VISUAL:
                text = span["resolved_span"] or span["span"]
                extract_briefs[item_id, number, place] = judge_brief(
                    extract, {"span": text, "labels": labels[item_id]}, claims=_CLAIMS
                )
    extracted = judge.verdicts(extract_briefs)
    if extracted is None:
        return None

    claims: dict[str, list[Any]] = {item_id: [] for item_id in evidence}
    for (item_id, _, _), verdict in extracted.items():
        claims[item_id] += verdict["claims"]
    return claims


def _labels(evidence: Evidence, prompts: Prompts) -> list[str] | dict[str, list[str]]:
    """List the labels that the judge may use, in the form that its instruction speaks of."""
    _, record, graph = evidence
    if not prompts.are_authors:
        return sorted(all_labels(record, graph) | set(record.choices))
    values = {
        *record.choices,
        *(claim.get("value") for claim in record.support if isinstance(claim.get("value"), str)),
    }
    values |= {str(value) for node in graph.nodes for value in node.attributes.values()}
    by_use = labels_by_use(record, graph) | {"values": set(map(str, values))}
    return {use: sorted(names) for use, names in by_use.items()}
