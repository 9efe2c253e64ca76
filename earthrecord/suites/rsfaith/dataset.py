"""The records and scene graphs, in either release's layout."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites.rsfaith.words import key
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
    node_ids: list[str] = []
    edge_ids: list[str] = []


class Slot(BaseModel):
    claim_type: str
    scope: dict[str, Any] = {}
    constraints: dict[str, Any] = {}
    outputs: dict[str, str] = {}
    complete_scope: bool = True
    refs: Refs = Refs()
    sr_required: bool = True


class Program(BaseModel):
    slots: list[Slot]
    answer_fn: dict[str, Any]


class Images(BaseModel):
    t1: str
    t2: str | None = None


class Record(BaseModel, coerce_numbers_to_str=True):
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
class Question(Item):
    record: Record
    folder: Path


class Node(BaseModel):
    node_id: str
    time: str
    canonical_leaf: str | None = None
    canonical_root: str | None = None
    geometry: dict[str, Any] = {}
    attributes: dict[str, Any] = {}


class Edge(BaseModel):
    edge_id: str
    relation_type: str
    source: str
    target: str


class Graph(BaseModel):
    nodes: list[Node]
    edges: list[Edge] = []
    global_inventory: dict[str, Any] = {}

    def named(self, time: str | None, name: object) -> list[Node]:
        """Those whose leaf or root is the name. A time of None takes all."""
        return [node for node in self._by_name.get(key(name), ()) if time in (None, node.time)]

    def area(self, time: str, name: object) -> Any:
        areas = self._inventory.get("semantic_areas", {}).get(time, {})
        return _at(areas, name, {}).get("aggregate_area")

    def transferred(self, source: object, target: object) -> Any:
        return _at(_at(self._inventory.get("transfers", {}), source, {}), target, 0)

    def labels(self) -> set[str]:
        labels = {edge.relation_type for edge in self.edges}
        for node in self.nodes:
            labels |= {node.canonical_leaf or "", node.canonical_root or "", *node.attributes}
        return labels.union(*self._inventory.get("semantic_areas", {}).values())

    @property
    def _inventory(self) -> dict[str, Any]:
        return self.global_inventory.get("semantic_inventory") or {}

    @cached_property
    def _by_name(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            for name in {key(node.canonical_leaf), key(node.canonical_root)} - {""}:
                found[name].append(node)
        return found


def _at(values: dict[str, Any], name: object, default: Any) -> Any:
    return next((value for own, value in values.items() if key(own) == key(name)), default)


def read_questions(folder: Path) -> list[Question]:
    files = _record_files(folder)
    questions = []
    for path in files:
        if not isinstance(records := read_json(path), list):
            raise InputError(f"{path} must hold a list of records.")
        for number, value in enumerate(records, start=1):
            record = validated(Record, value, f"{path}, record {number}")
            groups = {"level": record.level, "subcategory": record.subcategory}
            questions.append(
                Question(
                    id=record.question_id,
                    groups=groups,
                    scene=record.scene_id,
                    record=record,
                    folder=path.parent,
                )
            )
    return questions


def _record_files(folder: Path) -> list[Path]:
    for root in (folder, *sorted(folder.glob("*/"))):
        levels = sorted(level for level in root.glob("*/") if key(level.name) in _LEVELS)
        kinds = [kind for level in levels for kind in sorted(level.glob("[!.]*/"))]
        if files := [kind / f"{kind.name}.json" for kind in kinds]:
            for absent in (file for file in files if not file.is_file()):
                raise MissingDataError(f"{absent} is missing.")
            return files
    raise MissingDataError(f"{folder} has no folder such as perception/object_presence.")
