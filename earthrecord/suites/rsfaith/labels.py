"""The labels that claims about one scene may use."""

from typing import Any

from earthrecord.suites.rsfaith.dataset import CELLS, Graph, Record

TRANSFER = "transferred_to"
AREA = "aggregate_area"
SUBTYPE = "subtype"


def labels_by_use(record: Record, graph: Graph) -> dict[str, set[str]]:
    """Collect the labels of objects, relations, locations and attributes, each kind apart."""
    labels = _graph_labels(graph)
    labels["objects"] |= graph.changed_classes()
    for kind, fields in _gold_claims(record):
        subject, _, cell = str(fields.get("subject") or "").partition("::")
        attribute = fields.get("name") or fields.get("attribute")
        stated = [
            ("objects", subject),
            ("locations", cell),
            ("objects", fields.get("object")),
            ("relations", fields.get("predicate") or fields.get("relation")),
            ("attributes", attribute),
        ]
        if kind == "Location":
            stated.append(("locations", fields.get("location", fields.get("value"))))
        elif attribute == SUBTYPE:
            stated.append(("objects", fields.get("value")))
        for use, label in stated:
            if label and isinstance(label, str):
                labels[use].add(label)
    return labels


def all_labels(record: Record, graph: Graph) -> set[str]:
    """Collect the labels that our judge is shown. Stored verdicts are named by them."""
    labels = set[str]().union(*_graph_labels(graph).values())
    for _, fields in _gold_claims(record):
        for name in ("subject", "object", "predicate", "name", "value"):
            value = fields.get(name)
            if isinstance(value, str):
                labels.update(value.split("::"))
    return labels - {""}


def _graph_labels(graph: Graph) -> dict[str, set[str]]:
    classes = {name for node in graph.nodes for name in (node.canonical_leaf, node.canonical_root)}
    return {
        "objects": {*filter(None, classes), *graph.covered_classes()},
        "relations": {TRANSFER, *(edge.relation_type for edge in graph.edges)},
        "locations": set(CELLS),
        "attributes": {SUBTYPE, AREA, *(name for node in graph.nodes for name in node.attributes)},
    }


def _gold_claims(record: Record) -> list[tuple[Any, dict[str, Any]]]:
    """List the kind and the fields of each gold claim, and of each slot's constraints."""
    claims = [(claim.get("claim_type"), claim) for claim in record.support]
    return claims + [(slot.claim_type, slot.constraints) for slot in record.program.slots]
