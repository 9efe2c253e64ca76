"""Whether `earthrecord draft` is right, as Markdown tables.

It is judged by the simulated ground, by the baselines, and by what is known of the real records.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarking import Targets
from drafting_checks.points import finding_at, report_points
from drafting_checks.real import draft_real_site, report_real
from drafting_checks.simulated import chile_trial, report_baselines, report_ground, simulated_trial

from support import real_records

PARTS = ("ground", "baselines", "real", "points")


def main(work, options):
    targets = Targets()
    with ProcessPoolExecutor(options.jobs) as pool:
        if {"ground", "baselines"} & set(options.parts):
            trials = list(pool.map(partial(simulated_trial, work, options), range(options.seeds)))
        if "ground" in options.parts:
            report_ground(trials, targets)
        if "baselines" in options.parts:
            report_baselines("the simulated sites", trials, targets)
            report_baselines("Chile", [chile_trial(work, options)], targets)
        if "real" in options.parts:
            outcomes = pool.map(partial(draft_real_site, work, options), real_records.SITES)
            report_real(dict(zip(real_records.SITES, outcomes, strict=True)), targets)
        if "points" in options.parts:
            labels = real_records.amazon_labels().label[:: options.every]
            findings = pool.map(partial(finding_at, work, options.real_seed), labels.index)
            report_points(list(labels), list(findings))
    targets.exit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=10, help="how many simulated worlds")
    parser.add_argument("--count", type=int, default=100, help="questions for each draft")
    parser.add_argument("--real-seed", type=int, default=0, help="the seed of the real drafts")
    parser.add_argument("--every", type=int, default=1, help="take every n-th Amazon point")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args())
