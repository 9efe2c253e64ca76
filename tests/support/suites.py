"""Suites' samples and files of predictions."""

import json

from earthrecord.progress import Progress
from earthrecord.suites import SuiteOptions, score_suite
from support.benchmarks import write_lines

QUIET = Progress(quiet=True)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def scored(name, rows, folder, tmp_path, **options):
    path = write_lines(tmp_path / "predictions.jsonl", rows)
    options = SuiteOptions(data_dir=folder, out=tmp_path / "out", **options)
    return score_suite(name, path, options, QUIET)


def facts(request):
    """What a judge was shown."""
    return json.loads(request.question)
