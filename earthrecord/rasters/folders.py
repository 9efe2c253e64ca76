"""Surveying a folder on this machine, with the rules that it carries."""

from collections.abc import Collection, Sequence
from pathlib import Path

from earthrecord.rasters.rules import Rule, rule_tables_in
from earthrecord.rasters.survey import Survey, survey_folder
from earthrecord.support.sheets import read_sheet
from earthrecord.views.checksums import scan


def read_folder(
    folder: Path,
    paths: Collection[str] | None = None,
    rules: Sequence[Rule] | None = None,
    *,
    opens_each: bool = False,
) -> Survey:
    """Find out what the rasters in `folder`, or those among `paths` in it, hold.

    Args:
        rules: The site's rules. By default, those that the folder carries.
        opens_each: As for `survey_folder`.
    """
    if rules is None:
        rules = [Rule.from_table(table) for table in rule_tables_in(folder)]
    return survey_folder(
        folder,
        scan(folder) if paths is None else paths,
        rules,
        lambda table: read_sheet(table, ["date"]).rows,
        opens_each=opens_each,
    )
