"""Claims, in either spelling, and whether the scene graph bears them out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from earthrecord.suites.rsfaith.dataset import CELLS, Edge, Graph, Node, Record, Slot
from earthrecord.suites.rsfaith.words import eq, key

TRANSFER = "transferred_to"
AREA = "aggregate_area"

Label = Literal["support", "contradict", "uncertain"]

_CELL_KEYS = frozenset(map(key, CELLS))
_LABEL_FIELDS = ("subject", "object", "predicate", "name")
_SCOPE_FIELDS = {
    "existence": ("subject",),
    "location": ("subject",),
    "counting": ("subject", "object"),
    "attribute": ("subject", "name"),
    "relation": ("subject", "predicate", "object"),
}


@dataclass
class Claim:
    kind: str
    time: str
    fields: dict[str, Any]
    """In the spelling of the gold claims."""
    is_positive: bool = True
    node_ids: set[str] = field(default_factory=set)
    edge_ids: set[str] = field(default_factory=set)
    edge: Edge | None = None
    """The first that it matches."""
    label: Label = "uncertain"

    def is_for(self, slot: Slot) -> bool:
        return (self.kind, self.time) == (key(slot.claim_type), slot.scope.get("time", "t1"))


def vocabulary(record: Record, graph: Graph) -> set[str]:
    labels = graph.labels() | {*CELLS, TRANSFER, "subtype", AREA}
    for fields in (*record.support, *(slot.constraints for slot in record.program.slots)):
        values = (fields.get(name) for name in (*_LABEL_FIELDS, "value"))
        labels |= {part for value in values if isinstance(value, str) for part in value.split("::")}
    return labels - {""}


def checked_claims(given: Iterable[Any], record: Record, graph: Graph) -> list[Claim]:
    """Each with its label and all that it denotes. Unmapped claims are left out."""
    known = set(map(key, vocabulary(record, graph)))
    claims = [c for value in given if isinstance(value, dict) and (c := _read(value, known))]
    for claim in claims:
        is_true = _holds(claim, graph) == claim.is_positive
        is_closed = _is_closed(claim, record.program.slots)
        if is_true and (is_closed or (claim.is_positive and claim.kind != "counting")):
            claim.label = "support"
        elif not is_true and is_closed:
            claim.label = "contradict"
    return claims


def _read(given: Mapping[str, Any], known: set[str]) -> Claim | None:
    kind = key(given.get("claim_type") or given.get("type"))
    fields = _fields(kind, given)
    if fields is None:
        return None
    labels = [fields[name] for name in _LABEL_FIELDS if name in fields]
    labels += [fields.get("value")] * (key(fields.get("name")) == "subtype")
    if any(key(part) not in known for label in labels for part in str(label or "").split("::")):
        return None
    sign = fields.get(
        {"location": "polarity", "existence": "value", "relation": "value"}.get(kind, ""), True
    )
    if sign is None:
        return None
    is_transfer = key(fields.get("predicate")) == key(TRANSFER)
    claim = Claim(kind, key(given.get("time")) or ("pair" if is_transfer else "t1"), fields, sign)
    if isinstance(refs := given.get("refs"), dict):
        for name, ids in (("node_ids", claim.node_ids), ("edge_ids", claim.edge_ids)):
            ids.update(map(str, refs[name]) if isinstance(refs.get(name), list) else ())
    return claim


def _fields(kind: str, given: Mapping[str, Any]) -> dict[str, Any] | None:
    fields, value = {"subject": given.get("subject")}, given.get("value")
    if kind == "existence":
        return fields | {"value": _truth(value)}
    if kind == "attribute":
        return fields | {"name": given.get("name") or given.get("attribute"), "value": value}
    if kind == "relation":
        fields["predicate"] = given.get("predicate") or given.get("relation")
        rest = {"object": given.get("object"), "changed_area": given.get("changed_area")}
        return fields | rest | {"value": _truth(value)}
    if kind == "location":
        cell, sign = given.get("location"), value
        if cell is None or key(cell) == key(value):
            cell, sign = value, given.get("polarity")
        fields |= {"value": cell, "location": cell, "polarity": _truth(sign)}
        return fields if key(cell) in _CELL_KEYS else None
    if kind == "counting" and key(given.get("quantity_kind")) == "bound":
        fields |= {"object": given.get("object"), "operator": key(given.get("quantity_operator"))}
        return fields if fields["operator"] in ("gt", "lt") else None
    if kind == "counting":
        count = _whole_number(value if given.get("quantity") is None else given["quantity"])
        return None if count is None else fields | {"value": count, "quantity": count}
    return None


def _truth(value: object) -> bool | None:
    """A claim that states no sign is positive."""
    words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    return True if value is None else words.get(str(value).strip().lower())


def _whole_number(value: Any) -> int | None:
    try:
        return (
            int(float(value)) if float(value).is_integer() and not isinstance(value, bool) else None
        )
    except (TypeError, ValueError, OverflowError):
        return None


def _holds(claim: Claim, graph: Graph) -> bool:
    """Whether its positive form is true. What it denotes is added to it."""
    fields, time = claim.fields, claim.time
    nodes = graph.named(time, fields["subject"])
    if claim.kind == "relation":
        return _relation_holds(claim, graph)
    if claim.kind == "counting":
        nodes = _counted(graph, time, fields["subject"])
        if "operator" in fields:
            surplus = len(nodes) - len(_counted(graph, time, fields["object"]))
            holds = surplus > 0 if fields["operator"] == "gt" else surplus < 0
        else:
            holds = len(nodes) == fields["value"]
    elif claim.kind == "location":
        holds = any(_is_in(node, fields["value"]) for node in nodes)
    elif claim.kind == "attribute" and key(fields["name"]) == key(AREA):
        area = graph.area(time, fields["subject"])
        holds = area is not None and eq(area, fields["value"])
    else:
        if claim.kind == "attribute":
            nodes = [node for node in nodes if _has(node, key(fields["name"]), fields["value"])]
        holds = bool(nodes)
    claim.node_ids.update(node.node_id for node in nodes)
    return holds


def _relation_holds(claim: Claim, graph: Graph) -> bool:
    fields = claim.fields
    if key(fields["predicate"]) == key(TRANSFER):
        return bool(graph.transferred(fields["subject"], fields["object"]) > 0)
    time = None if claim.time == "pair" else claim.time  # its ends lie at different times
    sources, targets = (
        {node.node_id for node in graph.named(time, fields[end])} for end in ("subject", "object")
    )
    predicate = key(fields["predicate"])
    for edge in graph.edges:
        if (
            edge.source in sources
            and edge.target in targets
            and key(edge.relation_type) == predicate
        ):
            claim.edge = claim.edge or edge
            claim.edge_ids.add(edge.edge_id)
            claim.node_ids |= {edge.source, edge.target}
    return claim.edge is not None


def _counted(graph: Graph, time: str, subject: object) -> list[Node]:
    name, _, cell = str(subject).partition("::")
    return [node for node in graph.named(time, name) if not cell or _is_in(node, cell)]


def _is_in(node: Node, cell: object) -> bool:
    return key(node.geometry.get("region_bin_3x3")) == key(cell)


def _has(node: Node, name: str, value: object) -> bool:
    own = {key(n): v for n, v in (node.geometry | node.attributes).items()}
    options = [own[name]] if name in own else []
    options += [node.canonical_leaf, node.canonical_root] * (name == "subtype")
    return any(eq(option, value) for option in options)


def _is_closed(claim: Claim, slots: list[Slot]) -> bool:
    def closes(slot: Slot, fields: Mapping[str, Any]) -> bool:
        asked = [name for name in _SCOPE_FIELDS[claim.kind] if name in slot.constraints]
        return all(eq(slot.constraints[name], fields.get(name)) for name in asked)

    complete = [slot for slot in slots if slot.complete_scope and claim.is_for(slot)]
    sides = [claim.fields]
    if "operator" in claim.fields:
        sides.append({"subject": claim.fields["object"], "object": claim.fields["subject"]})
    return all(any(closes(slot, side) for slot in complete) for side in sides)
