"""Small data folders."""

import hashlib
import json


def question(name, **changes):
    return {
        "id": name,
        "version": "original",
        "pair": name,
        "view": "site",
        "question": f"Question {name}?",
        "location": "Longitude 1 to 2, latitude 3 to 4.",
        "fields": [{"name": "count", "kind": "num"}],
        "class": "computable",
        "task": "Quantify",
        **changes,
    }


def reference(name, value=7, **changes):
    fields = [{"name": "count", "kind": "num", "reference": value}]
    return {"id": name, "conclusion": "count", "fields": fields, **changes}


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def write_benchmark(folder, questions, references=None):
    """Each view holds a README and count.txt, which says 7, the usual reference."""
    write_lines(folder / "questions.jsonl", questions)
    ids = dict.fromkeys(line["id"] for line in questions)
    write_lines(folder / "references.jsonl", references or map(reference, ids))
    for view in {line["view"] for line in questions}:
        (folder / "views" / view).mkdir(parents=True, exist_ok=True)
        (folder / "views" / view / "README.md").write_text("count.txt holds the count.\n")
        (folder / "views" / view / "count.txt").write_text("7\n")
    return folder


def runs_of(model, name, counts, setting="record", version="original", **changes):
    """One run for each count. 7 is right."""
    key = {"model": model, "setting": setting, "version": version, "question": name}
    return [
        {**key, "pass": number, "status": "ok", "answer": {"count": count}, **changes}
        for number, count in enumerate(counts, start=1)
    ]


def mark_as_published(data):
    from earthrecord.views.published import PUBLISHED_DATASET
    from earthrecord.views.store import Pin, Store

    hashes = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in data.glob("*.jsonl")}
    Store(data).set_pin(Pin(source=PUBLISHED_DATASET, commit="a" * 40, metadata=hashes))
