"""`earthrecord run`, with the flags of the authors' script. Any other flag of `run` works too."""

import argparse
from pathlib import Path

from earthrecord.cli import main

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--models", "--model", default="all", help="names from --config")
parser.add_argument("--setting", default="record")
parser.add_argument("--log-dir", type=Path, default="logs", help="the study is LOG_DIR/SETTING")
own, others = parser.parse_known_args()
out = own.log_dir / own.setting
main(["run", "--model", own.models, "--setting", own.setting, "--out", str(out), *others])
