"""Whether the supported claims fill a record's slots and lead to its gold answer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from earthrecord.suites.rsfaith.answer_functions import answer_of
from earthrecord.suites.rsfaith.claims import Claim
from earthrecord.suites.rsfaith.dataset import Graph, Record, Slot
from earthrecord.suites.rsfaith.words import is_gold, normalize, same_value

Bindings = dict[str, Any]

_ELSEWHERE = "somewhere else"


def is_sufficient(claims: Sequence[Claim], record: Record, graph: Graph) -> bool:
    """Say whether some choice of supported claims, one for each slot, gives the gold answer."""
    function = record.program.answer_fn
    supported = [claim for claim in claims if claim.label == "support"]
    choices = []
    for slot in record.program.slots:
        if not slot.sr_required:
            continue
        # Claims that bind alike are one choice, or repeats would multiply the combinations.
        distinct = {}
        for claim in supported:
            if _fills(claim, slot):
                bindings = _bindings(claim, slot, function, graph)
                if bindings is not None:
                    distinct[repr(bindings)] = bindings
        choices.append(list(distinct.values()))
    if not choices or not all(choices):
        return False
    answers = (answer_of(function, bound) for bound in _combinations(choices, {}))
    return any(_is_gold(answer, record) for answer in answers)


def unfilled_slots(claims: Sequence[Claim], record: Record) -> list[str]:
    """Name the required slots that no supported claim fills."""
    supported = [claim for claim in claims if claim.label == "support"]
    return [
        slot.slot_id or f"slot {number}"
        for number, slot in enumerate(record.program.slots, start=1)
        if slot.sr_required and not any(_fills(claim, slot) for claim in supported)
    ]


def _fills(claim: Claim, slot: Slot) -> bool:
    return (
        claim.kind == slot.claim_type
        # Here a claim must state its time, though t1 is assumed when it is checked.
        and slot.scope.get("time") in (None, "", claim.fields.get("time"))
        and all(
            same_value(value, claim.fields.get(name)) for name, value in slot.constraints.items()
        )
        and claim.node_ids.issuperset(slot.refs.node_ids)
        and claim.edge_ids.issuperset(slot.refs.edge_ids)
    )


def _bindings(
    claim: Claim, slot: Slot, function: Mapping[str, Any], graph: Graph
) -> Bindings | None:
    """Give the variables that a claim binds in a slot, or None if it leaves one unbound."""
    fields = dict(claim.fields)
    if claim.kind == "Location" and not claim.is_positive and slot.outputs:
        is_yes_no = str(function.get("op")).startswith("equals")
        if not (is_yes_no and normalize(fields["value"]) == normalize(function.get("target"))):
            return None
        fields["value"] = _ELSEWHERE
    if claim.kind == "Relation":
        edges = {edge.edge_id: edge for edge in graph.edges}
        required = [edges[edge_id] for edge_id in slot.refs.edge_ids if edge_id in edges]
        edge = required[0] if required else claim.edge
        if edge:
            fields |= {"subject_node": edge.source, "object_node": edge.target}
    bound = {variable: fields.get(name) for variable, name in slot.outputs.items()}
    if claim.kind == "Counting" and "::" in str(fields["subject"]):
        bound[f"count:{fields['subject']}"] = fields.get("quantity")
    if None in bound.values():
        return None
    return {normalize(name): value for name, value in bound.items()}


def _combinations(choices: Sequence[Sequence[Bindings]], bound: Bindings) -> Iterator[Bindings]:
    """List every way to take one choice for each slot, such that no two disagree."""
    if not choices:
        yield bound
        return
    for more in choices[0]:
        if all(same_value(bound[name], value) for name, value in more.items() if name in bound):
            yield from _combinations(choices[1:], bound | more)


def _is_gold(answer: object, record: Record) -> bool:
    if answer is None:
        return False
    spelt_alike = normalize(str(answer)).replace(" ", "") == normalize(record.answer).replace(
        " ", ""
    )
    return spelt_alike or is_gold(str(answer), record.answer, record.choices)
