"""`earthrecord report` in Markdown, with the flags of the authors' script."""

import argparse
from pathlib import Path

from earthrecord.cli import main

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--data-dir", type=Path, default="data")
parser.add_argument(
    "--results", help="runs.jsonl.gz and its CSV files; default: DATA_DIR/published"
)
own, others = parser.parse_known_args()
source = own.results or "--published"
main(["report", source, "--data-dir", str(own.data_dir), "--format", "markdown", *others])
