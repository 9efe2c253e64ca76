"""ground_truth.json, in every nesting that it may have."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from earthrecord.errors import InputError
from earthrecord.suites.ovearth.shapes import FIELDS, Size, read_shape
from earthrecord.suites.suite import Item
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.coco_masks import MOST_MASK_PIXELS
from earthrecord.support.text import read_json, validated

TRUTH_FILE = "ground_truth.json"
OPEN_VOCABULARY = "open_vocabulary"
TASKS = (OPEN_VOCABULARY, "referring", "reasoning")


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    id: str
    image_path: str
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    category_name: str = ""
    segmentation: Any = None
    bbox: Any = None
    oriented_bbox: Any = None


class _Query(BaseModel, coerce_numbers_to_str=True):
    query_id: str
    ann_id: str
    phrase: str | None = None
    query: str | None = None
    type: Literal["positive", "negative"] | None = None


@dataclass(frozen=True)
class Target:
    """An annotated object, and the image that it is in."""

    image_path: str
    size: Size
    category: str
    shapes: dict[str, Any]
    """By form, without those whose truth is null."""


@dataclass(frozen=True, kw_only=True)
class Query(Item):
    """A text that asks for an object, which is absent if the query is negative."""

    task: str
    text: str
    is_positive: bool
    target: Target
    """For a negative query it gives only the image: its shapes are another object's."""


def read_queries(path: Path) -> list[Query]:
    """Read all queries, those of one image together."""
    document = read_json(path)
    if not isinstance(document, dict) or not {"annotations", "tasks"} <= document.keys():
        raise InputError(f"{path} must hold an object with `annotations` and `tasks`.")
    targets = dict(_targets(document["annotations"], path))
    queries = []
    for number, (task, value) in enumerate(_tasks(document["tasks"], path), start=1):
        place = f"{path}, query {number}"
        query = validated(_Query, value, place)
        if query.ann_id not in targets:
            raise InputError(f"{place}: there is no annotation {query.ann_id!r}.")
        text = query.phrase or query.query
        if not text or (task == OPEN_VOCABULARY and not query.type):
            raise InputError(f"{place} lacks its text, or the `type` that {OPEN_VOCABULARY} needs.")
        target = targets[query.ann_id]
        queries.append(
            Query(
                id=query.query_id,
                groups={"task": task},
                scene=target.image_path,
                task=task,
                text=text,
                is_positive=query.type != "negative",
                target=target,
            )
        )
    return sorted(queries, key=lambda query: query.target.image_path)  # each is resized once


def _targets(annotations: Any, path: Path) -> Iterator[tuple[str, Target]]:
    """Read each annotation with its id, from a list or from a map by id."""
    if isinstance(annotations, dict):
        annotations = [
            {"id": name} | fields if isinstance(fields, dict) else fields
            for name, fields in annotations.items()
        ]
    if not isinstance(annotations, list):
        raise InputError(f"{path}: `annotations` must be a list, or a map by id.")
    for number, value in enumerate(annotations, start=1):
        place = f"{path}, annotation {number}"
        annotation = validated(_Annotation, value, place)
        size = Size(annotation.height, annotation.width)
        if annotation.height * annotation.width >= MOST_MASK_PIXELS:
            raise InputError(f"{place}: an image may have up to {MOST_MASK_PIXELS:,} pixels.")
        shapes = {}
        try:
            for form, field in FIELDS.items():
                shape = getattr(annotation, field)
                if shape is not None:
                    shapes[form] = read_shape(form, shape, size)
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        yield annotation.id, Target(annotation.image_path, size, annotation.category_name, shapes)


def _tasks(tasks: Any, path: Path) -> Iterator[tuple[str, Any]]:
    """List each query with its task, from a map by task or from a list that names them."""
    try:
        if isinstance(tasks, dict):
            found = [(task, query) for task, queries in tasks.items() for query in queries]
        else:
            found = [(q.get("task") or q.get("task_type") or q.get("task_key"), q) for q in tasks]
    except (TypeError, AttributeError):
        raise InputError(f"{path}: `tasks` must hold lists of queries.") from None
    for task, query in found:
        if task not in TASKS:
            raise unknown_name_error(f"task in {path}:", str(task), TASKS)
        yield task, query
