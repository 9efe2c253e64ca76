"""Four synthetic records: drawn ships, and one pair of images in which a pond appears."""

from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw

from earthrecord.suites.pictures import encoded
from earthrecord.support.files import write_json, write_json_lines, write_whole

_NODES = [
    ("ship_1", "t1", "ship", [20, 20, 70, 40], "top-left"),
    ("ship_2", "t1", "ship", [220, 240, 270, 260], "bottom-right"),
    ("tank_1", "t1", "storage_tank", [130, 130, 170, 170], "center"),
    ("pond_1", "t2", "water", [30, 210, 90, 280], "bottom-left"),
]
_COLOURS = {"ship": "white", "storage_tank": "silver", "water": "navy"}


class _Fact(NamedTuple):
    claim_type: str
    time: str
    subject: str
    value: object
    variable: str


# Subcategory, question, choices with the gold first, answer function, and the facts that it needs.
_RECORDS: list[tuple[str, str, list[str], dict[str, Any], list[_Fact]]] = [
    (
        "object_presence",
        "Is there a ship?",
        ["Yes", "No", "Can't judge"],
        {"op": "bool_label", "var": "answer"},
        [_Fact("Existence", "t1", "ship", True, "answer")],
    ),
    (
        "object_counting",
        "How many ships are there?",
        ["2", "1", "3", "4"],
        {"op": "slot_value_text", "var": "answer"},
        [_Fact("Counting", "t1", "ship", 2, "answer")],
    ),
    (
        "object_localization",
        "Where is the storage tank?",
        ["center", "top-left", "top-right", "bottom-left"],
        {"op": "slot_value", "var": "answer"},
        [_Fact("Location", "t1", "storage_tank", "center", "answer")],
    ),
    (
        "category_turnover",
        "What is in the later image but not in the earlier?",
        ["water", "ship", "tree"],
        {"op": "temporal_turnover", "mode": "appearance", "candidates": ["water", "ship", "tree"]},
        [
            _Fact("Existence", "t1", "water", False, "exists:water:t1"),
            _Fact("Existence", "t2", "water", True, "exists:water:t2"),
        ],
    ),
]


def write_sample(folder: Path) -> str:
    """Write the dataset and predictions for it, and return the name of the predictions."""
    predictions = []
    for number, (kind, question, choices, function, facts) in enumerate(_RECORDS, start=1):
        is_pair = kind == "category_turnover"
        level = "Temporal reasoning" if is_pair else "Perception"
        place = folder / level.lower().replace(" ", "_") / kind
        times = ("t1", "t2") if is_pair else ("t1",)
        images = {time: f"images/scene_{time}.jpg" for time in times}
        for time, name in images.items():
            write_whole(place / name, _picture(time))
        write_json(place / "scene_graphs/scene.json", {"nodes": [_node(*n) for n in _NODES]})
        support = [_claim(fact) for fact in facts]
        slots = [_slot(fact) for fact in facts]
        record = {
            "question_id": f"SYN-Q{number}",
            "scene_id": f"SYN-S{number}",
            "level": level,
            "subcategory": kind,
            "question": question,
            "answer": choices[0],
            "choices": sorted(choices),
            "images": {"mode": "pair" if is_pair else "single", "t2": None} | images,
            "scene_graph": "scene_graphs/scene.json",
            "support": support,
            "program": {"slots": slots, "answer_fn": function},
        }
        write_json(place / f"{kind}.json", [record])
        # The second answer is right for a false reason.
        claims = [support[0] | {"value": 3}] if number == 2 else support
        reply = f"Evidence: as the claims say.\nAnswer: {choices[0]}"
        predictions.append(
            {"question_id": record["question_id"], "response": reply, "claims": claims}
        )
    write_json_lines(folder / "predictions.jsonl", predictions)
    return "predictions.jsonl"


def _claim(fact: _Fact) -> dict[str, Any]:
    return {
        "claim_type": fact.claim_type,
        "time": fact.time,
        "subject": fact.subject,
        "value": fact.value,
    }


def _slot(fact: _Fact) -> dict[str, Any]:
    return {
        "claim_type": fact.claim_type,
        "scope": {"time": fact.time},
        "constraints": {"subject": fact.subject},
        "outputs": {fact.variable: "quantity" if fact.claim_type == "Counting" else "value"},
    }


def _node(name: str, time: str, kind: str, box: list[int], cell: str) -> dict[str, Any]:
    labels = {"canonical_leaf": kind, "canonical_root": kind}
    return {
        "node_id": name,
        "time": time,
        **labels,
        "geometry": {"bbox": box, "region_bin_3x3": cell},
    }


def _picture(time: str) -> bytes:
    image = Image.new("RGB", (300, 300), "darkseagreen")
    for _, own_time, kind, box, _ in _NODES:
        if own_time == time:
            ImageDraw.Draw(image).ellipse(box, _COLOURS[kind])
    return encoded(image, "JPEG")
