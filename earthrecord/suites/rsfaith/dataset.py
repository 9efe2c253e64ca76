"""The records and scene graphs, in either release's layout."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites.rsfaith.words import normalize
from earthrecord.suites.suite import Item
from earthrecord.support.text import read_json, validated

ASSETS = "assets.tar.zst"
CELLS = (
    *("top-left", "top-center", "top-right"),
    *("center-left", "center", "center-right"),
    *("bottom-left", "bottom-center", "bottom-right"),
)
_LEVELS = ("perception", "relational reasoning", "temporal reasoning")


class Refs(BaseModel):
    """The parts of the scene graph that a claim must refer to, to fill a slot."""

    node_ids: list[str] = []
    edge_ids: list[str] = []


class Slot(BaseModel):
    """A fact that the evidence must state, and the variables that it binds."""

    slot_id: str | None = None
    claim_type: str
    scope: dict[str, Any] = {}
    constraints: dict[str, Any] = {}
    outputs: dict[str, str] = {}
    complete_scope: bool = True
    refs: Refs = Refs()
    sr_required: bool = True


class Program(BaseModel):
    """How a record's answer follows from evidence."""

    slots: list[Slot]
    answer_fn: dict[str, Any]


class Images(BaseModel):
    """The paths of a scene's image, and of its later one if it is a pair."""

    t1: str
    t2: str | None = None


class Record(BaseModel, coerce_numbers_to_str=True):
    """One question, as the dataset stores it."""

    question_id: str
    scene_id: str
    level: str
    subcategory: str
    question: str
    answer: str
    choices: list[str] = Field(min_length=2, max_length=26)
    images: Images
    scene_graph: str
    support: list[dict[str, Any]]
    program: Program


@dataclass(frozen=True, kw_only=True)
class RSFaithItem(Item):
    """A record, and the folder from which its paths start."""

    record: Record
    folder: Path


class Node(BaseModel):
    """An object in a scene, with its narrowest class (leaf) and its widest (root)."""

    node_id: str
    time: str
    canonical_leaf: str | None = None
    canonical_root: str | None = None
    geometry: dict[str, Any] = {}
    attributes: dict[str, Any] = {}


class Edge(BaseModel):
    """A relation between two objects."""

    edge_id: str
    relation_type: str
    source: str
    target: str


class Graph(BaseModel):
    """A scene's annotated objects, and the relations between them."""

    nodes: list[Node]
    edges: list[Edge] = []
    global_inventory: dict[str, Any] = {}

    def named(self, time: str, name: object) -> list[Node]:
        """List the nodes of a time whose leaf or root class has this name."""
        return [node for node in self._by_name.get(normalize(name), ()) if node.time == time]

    def area(self, time: str, name: object) -> Any:
        """Look up the area that a class covers at a time, or None."""
        areas = self._inventory.get("semantic_areas", {}).get(time, {})
        return _get_normalized(areas, name, {}).get("aggregate_area")

    def transferred(self, source: object, target: object) -> Any:
        """Look up the area that changed from one class to another."""
        return _get_normalized(
            _get_normalized(self._inventory.get("transfers", {}), source, {}), target, 0
        )

    def covered_classes(self) -> set[str]:
        """Collect the classes whose areas are known."""
        return set().union(*self._inventory.get("semantic_areas", {}).values())

    def changed_classes(self) -> set[str]:
        """Collect the classes from which, or to which, some area changed."""
        transfers = self._inventory.get("transfers", {})
        return set(transfers).union(*transfers.values())

    @property
    def _inventory(self) -> dict[str, Any]:
        return self.global_inventory.get("semantic_inventory") or {}

    @cached_property
    def _by_name(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            for name in {normalize(node.canonical_leaf), normalize(node.canonical_root)} - {""}:
                found[name].append(node)
        return found


def _get_normalized(values: dict[str, Any], name: object, default: Any) -> Any:
    """Look up a name, ignoring case and punctuation."""
    for key, value in values.items():
        if normalize(key) == normalize(name):
            return value
    return default


def read_items(folder: Path) -> list[RSFaithItem]:
    """Read the records of every level and subcategory."""
    files = _record_files(folder)
    items = []
    for path in files:
        records = read_json(path)
        if not isinstance(records, list):
            raise InputError(f"{path} must hold a list of records.")
        for number, value in enumerate(records, start=1):
            record = validated(Record, value, f"{path}, record {number}")
            groups = {"level": record.level, "subcategory": record.subcategory}
            items.append(
                RSFaithItem(
                    id=record.question_id,
                    groups=groups,
                    scene=record.scene_id,
                    record=record,
                    folder=path.parent,
                )
            )
    return items


def _record_files(folder: Path) -> list[Path]:
    """List the files LEVEL/KIND/KIND.json, in the folder or in one just below it."""
    for root in (folder, *sorted(folder.glob("*/"))):
        levels = sorted(level for level in root.glob("*/") if normalize(level.name) in _LEVELS)
        kinds = [kind for level in levels for kind in sorted(level.glob("[!.]*/"))]
        files = [kind / f"{kind.name}.json" for kind in kinds]
        for file in files:
            if not file.is_file():
                raise MissingDataError(f"{file} is missing.")
        if files:
            return files
    raise MissingDataError(f"{folder} has no folder such as perception/object_presence.")
