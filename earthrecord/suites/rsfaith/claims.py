"""Reading claims and checking them against a scene, as strictly as the authors do."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from earthrecord.suites.rsfaith.dataset import Edge, Graph, Node, Record, Slot
from earthrecord.suites.rsfaith.labels import AREA, SUBTYPE, TRANSFER, labels_by_use
from earthrecord.suites.rsfaith.words import normalize, same_value

Label = Literal["support", "contradict", "uncertain", "unmapped"]

_SCOPE_FIELDS = {
    "Existence": ("subject",),
    "Location": ("subject",),
    "Counting": ("subject",),
    "Attribute": ("subject", "name"),
    "Relation": ("subject", "predicate", "object"),
}
"""For each kind of claim, the fields that say what it is about."""
_OTHER_NAMES = {"name": "attribute", "predicate": "relation", "quantity": "value"}
_SIGNS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass
class Claim:
    """One statement about a scene. Checking it fills in its label and what it refers to."""

    kind: str
    fields: dict[str, Any]
    """Under the names that the dataset's own claims use."""
    is_positive: bool = True
    node_ids: set[str] = field(default_factory=set)
    edge_ids: set[str] = field(default_factory=set)
    edge: Edge | None = None
    """The first edge of the graph that it matches."""
    label: Label = "unmapped"
    reason: str = ""

    @property
    def time(self) -> str:
        return str(self.fields.get("time") or "t1")

    @property
    def is_comparison(self) -> bool:
        """Whether it says that one class has more or fewer objects than another."""
        return self.kind == "Counting" and normalize(self.fields.get("quantity_kind")) == "bound"


def checked_claims(given: Iterable[Any], record: Record, graph: Graph) -> list[Claim]:
    """Read and label each claim. One that is malformed or has an unknown label is `unmapped`."""
    known = {use: set(map(normalize, names)) for use, names in labels_by_use(record, graph).items()}
    claims = []
    for value in given:
        claim = _read_claim(value if isinstance(value, dict) else {})
        if problem := next(_problems(claim, known), None):
            claim.reason = problem
        else:
            _check(claim, record, graph)
        claims.append(claim)
    return claims


def _read_claim(given: Mapping[str, Any]) -> Claim:
    """Read a claim in the dataset's spelling or in that of the authors' extractor."""
    fields = {name: given.get(other) for name, other in _OTHER_NAMES.items()} | dict(given)
    claim = Claim(str(given.get("claim_type") or given.get("type") or ""), fields)
    if claim.kind == "Location":
        sign = True
        if "location" in given:
            sign, fields["value"] = given.get("value", True), given["location"]
        claim.is_positive = _is_true(given.get("polarity", sign))
    elif claim.kind in ("Existence", "Relation"):
        claim.is_positive = _is_true(given.get("value", True))
    refs = given.get("refs")
    if isinstance(refs, dict):
        for name, ids in (("node_ids", claim.node_ids), ("edge_ids", claim.edge_ids)):
            if isinstance(refs.get(name), list):
                ids.update(map(str, refs[name]))
    return claim


def _is_true(value: object) -> bool:
    return _SIGNS.get(str(value).strip().lower(), bool(value))


def _problems(claim: Claim, known: Mapping[str, set[str]]) -> Iterator[str]:
    """Say why a claim cannot be checked."""
    fields = claim.fields
    if claim.kind not in _SCOPE_FIELDS:
        yield f"Its type is {claim.kind!r:.40}, and not one of {', '.join(_SCOPE_FIELDS)}."
        return
    used = [("objects", fields.get("subject"))]
    if claim.kind == "Counting":
        yield from _count_problems(claim)
        name, _, cell = str(fields.get("subject") or "").partition("::")
        used = [("objects", name), ("locations", cell)] if cell else [("objects", name)]
        if claim.is_comparison:
            used.append(("objects", fields.get("object")))
    elif claim.kind == "Location":
        used.append(("locations", fields.get("value")))
    elif claim.kind == "Relation":
        used += [("objects", fields.get("object")), ("relations", fields["predicate"])]
    elif claim.kind == "Attribute":
        used.append(("attributes", fields["name"]))
        if normalize(fields["name"]) == SUBTYPE:
            used.append(("objects", fields.get("value")))
    for use, label in used:
        if normalize(label) not in known[use]:
            yield f"{label!r:.40} is not among the scene's {use}."


def _count_problems(claim: Claim) -> Iterator[str]:
    fields = claim.fields
    if claim.is_comparison:
        if _operator(claim) not in ("gt", "lt"):
            yield "Its quantity_operator is neither gt nor lt."
    elif normalize(fields.get("quantity_kind") or "exact") != "exact":
        yield "Its quantity_kind is neither exact nor bound."
    else:
        try:
            int(fields["quantity"])
        except (TypeError, ValueError, OverflowError):
            yield f"Its count, {fields['quantity']!r:.40}, is no whole number."


def _operator(claim: Claim) -> str:
    return str(claim.fields.get("quantity_operator")).strip().lower()


def _check(claim: Claim, record: Record, graph: Graph) -> None:
    """Give a well-formed claim its label, and the reason for it."""
    is_true = _holds(claim, graph) == claim.is_positive
    is_complete = _is_fully_annotated(claim, record.program.slots)
    agreement = f"The scene graph {'agrees' if is_true else 'disagrees'}"
    if is_true and (is_complete or (claim.is_positive and claim.kind != "Counting")):
        claim.label, claim.reason = "support", f"{agreement}."
    elif is_complete:
        claim.label, claim.reason = "contradict", f"{agreement}, and is complete on this."
    else:
        claim.label, claim.reason = "uncertain", f"{agreement}, but may be incomplete on this."


def _holds(claim: Claim, graph: Graph) -> bool:
    """Say whether the claim's positive form is true, and add to it the nodes that it refers to."""
    fields, time = claim.fields, claim.time
    nodes = graph.named(time, fields["subject"])
    if claim.kind == "Relation":
        return _relation_holds(claim, graph)
    if claim.is_comparison:
        nodes, others = (_counted(graph, time, fields[name]) for name in ("subject", "object"))
        holds = len(nodes) > len(others) if _operator(claim) == "gt" else len(nodes) < len(others)
        nodes = nodes + others
    elif claim.kind == "Counting":
        nodes = _counted(graph, time, fields["subject"])
        holds = len(nodes) == int(fields["quantity"])
    elif claim.kind == "Location":
        holds = any(_is_in(node, fields["value"]) for node in nodes)
    elif claim.kind == "Attribute" and normalize(fields["name"]) == normalize(AREA):
        area = graph.area(time, fields["subject"])
        holds = area is not None and same_value(area, fields.get("value"))
    else:
        if claim.kind == "Attribute":
            name, value = str(fields["name"]), fields.get("value")
            nodes = [node for node in nodes if _has_attribute(node, name, value)]
        holds = bool(nodes)
    claim.node_ids.update(node.node_id for node in nodes)
    return holds


def _relation_holds(claim: Claim, graph: Graph) -> bool:
    fields = claim.fields
    predicate = normalize(fields["predicate"])
    if predicate == normalize(TRANSFER):
        return bool(graph.transferred(fields["subject"], fields["object"]) > 0)
    sources = {node.node_id for node in graph.named(claim.time, fields["subject"])}
    targets = {node.node_id for node in graph.named(claim.time, fields["object"])}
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
    candidates = [(node.geometry | node.attributes).get(name)]
    if normalize(name) == SUBTYPE:
        candidates = [node.canonical_leaf, node.canonical_root, node.attributes.get(SUBTYPE)]
    return any(same_value(each, value) for each in candidates if each is not None)


def _is_fully_annotated(claim: Claim, slots: list[Slot]) -> bool:
    """Say whether the graph lists everything that the claim is about.

    Only then can the graph contradict it, or support a count or an absence.
    """

    def covers(slot: Slot, fields: Mapping[str, Any]) -> bool:
        asked = [name for name in _SCOPE_FIELDS[claim.kind] if name in slot.constraints]
        return (
            slot.complete_scope
            and slot.claim_type == claim.kind
            and slot.scope.get("time") in (None, "", claim.time)
            and all(same_value(slot.constraints[name], fields.get(name)) for name in asked)
        )

    sides = [claim.fields]
    if claim.is_comparison:
        sides.append({"subject": claim.fields["object"]})
    return all(any(covers(slot, side) for slot in slots) for side in sides)
