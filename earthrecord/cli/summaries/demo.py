"""Several agents on one plan, question by question and pair by pair."""

from collections import Counter
from collections.abc import Iterator, Sequence

from earthrecord.cli.summaries.run import caveats
from earthrecord.engine.status import why_unfinished
from earthrecord.render.blocks import Block, Table
from earthrecord.report.tables import format_score
from earthrecord.study import StudyResult
from earthrecord.study.plan import Item
from earthrecord.support.formatting import pluralize


def side_by_side(results: Sequence[StudyResult]) -> Iterator[Block]:
    names = [result.model.id for result in results]
    items = [item for item in results[0].plan.items if item.setting == "record"]
    originals = {item.question.id: item for item in items if item.question.version == "original"}
    pairs = [item for item in items if item.question.version != "original"]

    yield "Right runs on each question. It is solved only if all are right."
    yield Table(
        ("question", "task", "class", *names),
        [
            (name, item.question.task or "", item.question.class_, *_rights(results, item))
            for name, item in originals.items()
        ],
    )
    cases = [[_case(r, originals[item.question.id], item) for r in results] for item in pairs]
    yield "The same questions with changed data. The ground and the right answer are the same."
    yield Table(
        ("question", "change", *names),
        [(item.question.id, _change(item), *row) for item, row in zip(pairs, cases, strict=True)],
    )
    lines = []
    for result in results:
        altered = (item for item in pairs if item.question.version == "altered")
        found = Counter(_case(result, originals[item.question.id], item) for item in altered)
        tried = pluralize(found["moved"] + found["not moved"], "altered satellite")
        if score := result.score():
            lines.append(
                f"{result.model.name}: pass^{score.k} {format_score(score)}, "
                f"moved by {found['moved']} of {tried}"
            )
    yield "\n".join(lines)
    for result in results:
        yield from why_unfinished(result.cap, result.spent, result.faults, result.folder)
    yield "\n".join([*caveats(results), f"The runs are in {results[0].folder}."])


def _rights(results: Sequence[StudyResult], item: Item) -> list[str]:
    return [f"{tally.right} of {tally.runs}" for tally in (r.tally(item) for r in results)]


def _case(result: StudyResult, original: Item, changed: Item) -> str:
    before, after = result.verdicts(original), result.verdicts(changed)
    if None in before + after:
        return "not run"
    if not all(before):
        return "wrong on the original"
    return "not moved" if all(after) else "moved"


def _change(item: Item) -> str:
    alteration = getattr(item.question, "alteration", None) or {}
    scale = f" x {alteration['scale']}" if "scale" in alteration else ""
    shape = ", as a ramp" if alteration.get("shape") == "ramp" else ""
    return f"{alteration.get('type', item.question.version)}{scale}{shape}"
