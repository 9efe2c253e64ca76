"""The synthetic sample benchmark: four simulated sites, and the satellites that observe them."""

from pathlib import Path

from earthrecord.authoring.pairs.alterations import write_altered_view
from earthrecord.authoring.pairs.placebo import write_placebo_view
from earthrecord.errors import InputError
from earthrecord.sample.cover_questions import forest_questions, lake_questions
from earthrecord.sample.greenness_questions import plain_questions, steppe_questions
from earthrecord.sample.sites import Forest, Lake, Plain, Steppe
from earthrecord.sample.views import write_landsat_view, write_region_view
from earthrecord.support.files import write_json_lines

__all__ = ["write_sample"]


def write_sample(folder: Path, seed: int = 0) -> None:
    """Write questions.jsonl, references.jsonl and views/ into a new or empty folder.

    With the same versions of numpy and GDAL, the same seed gives the same bytes.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one for the sample.")
    views = folder / "views"
    lake, steppe, forest, plain = Lake(seed), Steppe(seed), Forest(seed), Plain(seed)
    for site in (lake, steppe, forest):
        write_landsat_view(views / site.name, site, seed)
    write_region_view(views / plain.name, plain, seed)

    questions = [
        *lake_questions(lake),
        *steppe_questions(steppe),
        *forest_questions(forest),
        *plain_questions(plain),
    ]
    for question in questions:
        original = views / question.view("original")
        if question.alteration:
            write_altered_view(original, views / question.view("altered"), question.alteration)
        if question.has_placebo:
            write_placebo_view(original, views / question.view("placebo"), seed)
    write_json_lines(
        folder / "questions.jsonl",
        (line for question in questions for line in question.question_lines(seed)),
    )
    write_json_lines(folder / "references.jsonl", (each.reference_line() for each in questions))
