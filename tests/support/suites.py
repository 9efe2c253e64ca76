"""Suites' samples and files of predictions."""

import json

from earthrecord.progress import Progress
from earthrecord.suites import SuiteOptions, score_suite

QUIET = Progress(quiet=True)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def scored(name, rows, folder, tmp_path, **options):
    path = write_lines(tmp_path / "predictions.jsonl", rows)
    options = SuiteOptions(data_dir=folder, out=tmp_path / "out", **options)
    return score_suite(name, path, options, QUIET)


def facts(request):
    """What a judge was shown."""
    return json.loads(request.question)
