"""Reading claims, as the dataset or a judge writes them, and checking them against a scene."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from earthrecord.suites.rsfaith.dataset import CELLS, Edge, Graph, Node, Record, Slot
from earthrecord.suites.rsfaith.words import normalize, same_value

TRANSFER = "transferred_to"
AREA = "aggregate_area"

Label = Literal["support", "contradict", "uncertain"]

_CELL_KEYS = frozenset(map(normalize, CELLS))
_LABEL_FIELDS = ("subject", "object", "predicate", "name")
_SIGN_FIELDS = {"location": "polarity", "existence": "value", "relation": "value"}
_SCOPE_FIELDS = {
    "existence": ("subject",),
    "location": ("subject",),
    "counting": ("subject", "object"),
    "attribute": ("subject", "name"),
    "relation": ("subject", "predicate", "object"),
}


@dataclass
class Claim:
    """One statement about a scene. Checking it fills in its label and what it refers to."""

    kind: str
    time: str
    fields: dict[str, Any]
    """Under the names that the dataset's own claims use."""
    is_positive: bool = True
    node_ids: set[str] = field(default_factory=set)
    edge_ids: set[str] = field(default_factory=set)
    edge: Edge | None = None
    """The first edge of the graph that it matches."""
    label: Label = "uncertain"

    def is_for(self, slot: Slot) -> bool:
        """Say whether the claim is of the kind, and about the time, that a slot asks for."""
        return (self.kind, self.time) == (normalize(slot.claim_type), slot.scope.get("time", "t1"))


def vocabulary(record: Record, graph: Graph) -> set[str]:
    """Collect the labels that a claim about this record's scene may use."""
    labels = graph.labels() | {*CELLS, TRANSFER, "subtype", AREA}
    constraints = [slot.constraints for slot in record.program.slots]
    for fields in [*record.support, *constraints]:
        for name in (*_LABEL_FIELDS, "value"):
            value = fields.get(name)
            if isinstance(value, str):
                labels.update(value.split("::"))
    return labels - {""}


def checked_claims(given: Iterable[Any], record: Record, graph: Graph) -> list[Claim]:
    """Read and label each claim. Leave out those that are malformed or use unknown labels."""
    known = set(map(normalize, vocabulary(record, graph)))
    claims = []
    for value in given:
        claim = _read_claim(value, known) if isinstance(value, dict) else None
        if claim is None:
            continue
        is_true = _holds(claim, graph) == claim.is_positive
        is_complete = _is_fully_annotated(claim, record.program.slots)
        if is_true and (is_complete or (claim.is_positive and claim.kind != "counting")):
            claim.label = "support"
        elif not is_true and is_complete:
            claim.label = "contradict"
        claims.append(claim)
    return claims


def _read_claim(given: Mapping[str, Any], known: set[str]) -> Claim | None:
    kind = normalize(given.get("claim_type") or given.get("type"))
    fields = _fields(kind, given)
    if fields is None or not _has_known_labels(fields, known):
        return None
    is_positive = fields[_SIGN_FIELDS[kind]] if kind in _SIGN_FIELDS else True
    if is_positive is None:
        return None
    is_transfer = normalize(fields.get("predicate")) == normalize(TRANSFER)
    default_time = "pair" if is_transfer else "t1"
    claim = Claim(kind, normalize(given.get("time")) or default_time, fields, is_positive)
    refs = given.get("refs")
    if isinstance(refs, dict):
        for name, ids in (("node_ids", claim.node_ids), ("edge_ids", claim.edge_ids)):
            if isinstance(refs.get(name), list):
                ids.update(map(str, refs[name]))
    return claim


def _has_known_labels(fields: Mapping[str, Any], known: set[str]) -> bool:
    labels = [fields[name] for name in _LABEL_FIELDS if name in fields]
    if normalize(fields.get("name")) == "subtype":
        labels.append(fields.get("value"))
    parts = (part for label in labels for part in str(label or "").split("::"))
    return all(normalize(part) in known for part in parts)


def _fields(kind: str, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """Rename a claim's fields as the dataset has them. Return None if the claim is malformed."""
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
        if cell is None or normalize(cell) == normalize(value):
            cell, sign = value, given.get("polarity")
        fields |= {"value": cell, "location": cell, "polarity": _truth(sign)}
        return fields if normalize(cell) in _CELL_KEYS else None
    if kind == "counting" and normalize(given.get("quantity_kind")) == "bound":
        fields |= {
            "object": given.get("object"),
            "operator": normalize(given.get("quantity_operator")),
        }
        return fields if fields["operator"] in ("gt", "lt") else None
    if kind == "counting":
        count = _whole_number(value if given.get("quantity") is None else given["quantity"])
        return None if count is None else fields | {"value": count, "quantity": count}
    return None


def _truth(value: object) -> bool | None:
    """Read a claim's sign. One that states none is positive, and an unreadable one is None."""
    if value is None:
        return True
    words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    return words.get(str(value).strip().lower())


def _whole_number(value: Any) -> int | None:
    if isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return int(number) if number.is_integer() else None


def _holds(claim: Claim, graph: Graph) -> bool:
    """Say whether the claim's positive form is true, and add to it the nodes that it refers to."""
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
    elif claim.kind == "attribute" and normalize(fields["name"]) == normalize(AREA):
        area = graph.area(time, fields["subject"])
        holds = area is not None and same_value(area, fields["value"])
    else:
        if claim.kind == "attribute":
            nodes = [
                node
                for node in nodes
                if _has_attribute(node, normalize(fields["name"]), fields["value"])
            ]
        holds = bool(nodes)
    claim.node_ids.update(node.node_id for node in nodes)
    return holds


def _relation_holds(claim: Claim, graph: Graph) -> bool:
    fields = claim.fields
    if normalize(fields["predicate"]) == normalize(TRANSFER):
        return bool(graph.transferred(fields["subject"], fields["object"]) > 0)
    time = None if claim.time == "pair" else claim.time  # its ends lie at different times
    sources = {node.node_id for node in graph.named(time, fields["subject"])}
    targets = {node.node_id for node in graph.named(time, fields["object"])}
    predicate = normalize(fields["predicate"])
    for edge in graph.edges:
        if (
            edge.source in sources
            and edge.target in targets
            and normalize(edge.relation_type) == predicate
        ):
            claim.edge = claim.edge or edge
            claim.edge_ids.add(edge.edge_id)
            claim.node_ids |= {edge.source, edge.target}
    return claim.edge is not None


def _counted(graph: Graph, time: str, subject: object) -> list[Node]:
    """List the nodes that a count is about. Its subject is a class, or `class::cell`."""
    name, _, cell = str(subject).partition("::")
    return [node for node in graph.named(time, name) if not cell or _is_in(node, cell)]


def _is_in(node: Node, cell: object) -> bool:
    return normalize(node.geometry.get("region_bin_3x3")) == normalize(cell)


def _has_attribute(node: Node, name: str, value: object) -> bool:
    attributes = {normalize(key): each for key, each in (node.geometry | node.attributes).items()}
    candidates = []
    if name in attributes:
        candidates.append(attributes[name])
    if name == "subtype":
        candidates += [node.canonical_leaf, node.canonical_root]
    return any(same_value(candidate, value) for candidate in candidates)


def _is_fully_annotated(claim: Claim, slots: list[Slot]) -> bool:
    """Say whether the graph lists everything that the claim is about.

    Only then can the graph contradict it, or support a count or an absence.
    """

    def covers(slot: Slot, fields: Mapping[str, Any]) -> bool:
        asked = [name for name in _SCOPE_FIELDS[claim.kind] if name in slot.constraints]
        return all(same_value(slot.constraints[name], fields.get(name)) for name in asked)

    complete = [slot for slot in slots if slot.complete_scope and claim.is_for(slot)]
    sides = [claim.fields]
    if "operator" in claim.fields:
        sides.append({"subject": claim.fields["object"], "object": claim.fields["subject"]})
    return all(any(covers(slot, side) for slot in complete) for side in sides)
