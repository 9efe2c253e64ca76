"""Commands about a data folder."""

from pathlib import Path

from earthrecord.cli.options import ALL_VERSIONS, DataDir, Ids, Versions, split


def list_questions(
    data_dir: DataDir = Path("data"), ids: Ids = None, versions: Versions = ALL_VERSIONS
) -> None:
    """List the questions, and whether their views are here."""
    from earthrecord.data.questions import read_questions, select_questions
    from earthrecord.report.questions import question_list
    from earthrecord.report.terminal import show

    questions = select_questions(read_questions(data_dir), split(ids), split(versions))
    show(question_list(questions, data_dir))
