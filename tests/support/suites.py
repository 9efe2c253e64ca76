"""Suites' samples and files of predictions."""

import json

from earthrecord.progress import Progress
from earthrecord.suites import SuiteOptions, score_suite
from support.benchmarks import write_lines

QUIET = Progress(quiet=True)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def scored(name, rows, folder, tmp_path, **options):
    """Write the rows as a file of predictions, and score it on the dataset in `folder`."""
    path = write_lines(tmp_path / "predictions.jsonl", rows)
    options = SuiteOptions(data_dir=folder, out=tmp_path / "out", **options)
    return score_suite(name, path, options, QUIET)


def shown_to_judge(request):
    """Read what a request shows the judge."""
    return json.loads(request.question)
