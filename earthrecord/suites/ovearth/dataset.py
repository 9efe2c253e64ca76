"""ground_truth.json, in every nesting that it may have."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from earthrecord.errors import InputError
from earthrecord.suites.ovearth.shapes import FIELDS, Size, read_shape
from earthrecord.suites.suite import Item
from earthrecord.support.checks import unknown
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
    image_path: str
    size: Size
    category: str
    shapes: dict[str, Any]
    """By form, without those whose truth is null."""


@dataclass(frozen=True, kw_only=True)
class Query(Item):
    task: str
    text: str
    is_positive: bool
    target: Target
    """For a negative query it gives only the image: its shapes are another object's."""


def read_queries(path: Path) -> list[Query]:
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
        if not (text := query.phrase or query.query) or (
            task == OPEN_VOCABULARY and not query.type
        ):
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
    if isinstance(annotations, dict):
        annotations = [{"id": n} | v if isinstance(v, dict) else v for n, v in annotations.items()]
    if not isinstance(annotations, list):
        raise InputError(f"{path}: `annotations` must be a list, or a map by id.")
    for number, value in enumerate(annotations, start=1):
        place = f"{path}, annotation {number}"
        own = validated(_Annotation, value, place)
        size = Size(own.height, own.width)
        if own.height * own.width >= MOST_MASK_PIXELS:
            raise InputError(f"{place}: an image may have up to {MOST_MASK_PIXELS:,} pixels.")
        given = {form: v for form, name in FIELDS.items() if (v := getattr(own, name)) is not None}
        try:
            shapes = {form: read_shape(form, value, size) for form, value in given.items()}
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        yield own.id, Target(own.image_path, size, own.category_name, shapes)


def _tasks(tasks: Any, path: Path) -> Iterator[tuple[str, Any]]:
    try:
        if isinstance(tasks, dict):
            found = [(task, query) for task, queries in tasks.items() for query in queries]
        else:
            found = [(q.get("task") or q.get("task_type") or q.get("task_key"), q) for q in tasks]
    except (TypeError, AttributeError):
        raise InputError(f"{path}: `tasks` must hold lists of queries.") from None
    for task, query in found:
        if task not in TASKS:
            raise unknown(f"task in {path}:", str(task), TASKS)
        yield task, query
