"""`earthrecord show`: one question, with a picture of its record."""

from pathlib import Path

from earthrecord.data.folder import view_dir
from earthrecord.data.questions import read_questions, select_questions
from earthrecord.records.folder import file_name
from earthrecord.render.blocks import Block, Table
from earthrecord.support.files import StrPath
from earthrecord.views.opening import has_view


def show_question(
    question_id: str, data_dir: StrPath = "data", picture: StrPath | None = None
) -> list[Block]:
    """Give a question as an agent gets it. If its view is here, draw a picture of that too."""
    lines = {q.version: q for q in select_questions(read_questions(data_dir), [question_id])}
    first = lines.pop("original", None) or next(iter(lines.values()))
    facts = [f"{first.id}: {first.task or 'no task'}, {first.class_}, on the view {first.view}"]
    for version, line in lines.items():
        alteration = dict(getattr(line, "alteration", None) or {})
        how = [f"{k} {v}" for k, v in alteration.items() if k != "push" and v != version]
        facts.append(f"{version}: {', '.join(how) or f'on the view {line.view}'}")
    fields = [(f.name, f.kind, " | ".join(f.choices) or f.desc or "") for f in first.fields]
    blocks: list[Block] = [
        "\n".join(facts),
        first.question,
        Table(("field", "kind", "holds"), fields),
    ]
    if not has_view(data_dir, first.view):
        return [*blocks, f"For a picture, fetch its view: earthrecord download --ids {first.id}"]
    from earthrecord.rasters.picture import draw_record

    path = Path(picture or f"{file_name(first.id)}.png")
    pairs = (view_dir(data_dir, q.view) for q in lines.values() if has_view(data_dir, q.view))
    draw_record(
        f"The record of {first.id}", view_dir(data_dir, first.view), next(pairs, None), path
    )
    return [*blocks, f"Its record is drawn in {path}."]
