"""Whether the supported claims fill a record's slots and lead to its gold answer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from earthrecord.suites.rsfaith.answer_functions import answer_of
from earthrecord.suites.rsfaith.claims import Claim
from earthrecord.suites.rsfaith.dataset import Graph, Record, Slot
from earthrecord.suites.rsfaith.words import eq, is_gold, key

Bindings = dict[str, Any]

_ELSEWHERE = "somewhere else"


def is_sufficient(claims: Sequence[Claim], record: Record, graph: Graph) -> bool:
    function = record.program.answer_fn
    supported = [claim for claim in claims if claim.label == "support"]
    choices = []
    for slot in (slot for slot in record.program.slots if slot.sr_required):
        found = (_bindings(c, slot, function, graph) for c in supported if _fills(c, slot))
        # Claims that bind alike are one choice, or repeats would multiply the combinations.
        choices.append(list({repr(each): each for each in found if each is not None}.values()))
    answers = (answer_of(function, bound) for bound in _combinations(choices, {}))
    return bool(choices) and all(choices) and any(_is_gold(answer, record) for answer in answers)


def _fills(claim: Claim, slot: Slot) -> bool:
    return (
        claim.is_for(slot)
        and all(eq(value, claim.fields.get(name)) for name, value in slot.constraints.items())
        and claim.node_ids.issuperset(slot.refs.node_ids)
        and claim.edge_ids.issuperset(slot.refs.edge_ids)
    )


def _bindings(
    claim: Claim, slot: Slot, function: Mapping[str, Any], graph: Graph
) -> Bindings | None:
    fields = dict(claim.fields)
    if claim.kind == "location" and not claim.is_positive and slot.outputs:
        is_yes_no = str(function.get("op")).startswith("equals")
        if not (is_yes_no and key(fields["value"]) == key(function.get("target"))):
            return None
        fields["value"] = _ELSEWHERE
    if claim.kind == "relation":
        edges = {edge.edge_id: edge for edge in graph.edges}
        if edge := next((edges[n] for n in slot.refs.edge_ids if n in edges), claim.edge):
            fields |= {"subject_node": edge.source, "object_node": edge.target}
    bound = {variable: fields.get(name) for variable, name in slot.outputs.items()}
    if claim.kind == "counting" and "::" in str(fields["subject"]):
        bound[f"count:{fields['subject']}"] = fields.get("value")
    return None if None in bound.values() else {key(name): bound[name] for name in bound}


def _combinations(choices: Sequence[Sequence[Bindings]], bound: Bindings) -> Iterator[Bindings]:
    if not choices:
        yield bound
        return
    for more in choices[0]:
        if all(eq(bound[name], value) for name, value in more.items() if name in bound):
            yield from _combinations(choices[1:], bound | more)


def _is_gold(answer: object, record: Record) -> bool:
    if answer is None:
        return False
    spelt_alike = key(str(answer)).replace(" ", "") == key(record.answer).replace(" ", "")
    return spelt_alike or is_gold(str(answer), record.answer, record.choices)
