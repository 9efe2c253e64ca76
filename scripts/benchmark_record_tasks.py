"""Whether the key-free agent's gain on real records holds on the test split, over three seeds."""

import argparse
import tempfile
from pathlib import Path

import benchmarking  # noqa: F401  # puts the tests' helpers on the path

from earthrecord.verifier import MakeOptions, VerifierOptions, VerifierResult, make_task, run_task
from support.shared import SHARED_DATA
from support.suites import QUIET

SEEDS = (0, 1, 2)
SITES = ("chile-drought", "atacama-bloom", "romania-forest", "tura-forest")


def run(site: str, options: MakeOptions) -> VerifierResult:
    with tempfile.TemporaryDirectory() as scratch:
        view = SHARED_DATA / "real" / site
        task = make_task("record", view, Path(scratch, "task"), options, QUIET)
        return run_task(task.folder, "baseline/self-training", VerifierOptions(out=scratch), QUIET)


def show(name: str, result: VerifierResult) -> None:
    scores = (result.first_score, result.best_score, result.starter_score, result.test_score)
    tested = result.task.facts.samples["test"]
    cells = [name, str(tested), *(f"{score:.4f}" for score in scores)]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", default=SITES)
    sites = parser.parse_args().sites
    print("| Task | Test scenes | Verifier: first | Verifier: best | Test: starter | Test: final |")
    for site in sites:
        for seed in SEEDS:
            show(f"{site}, seed {seed}", run(site, MakeOptions(seed=seed)))
    # All of a satellite's scenes are withheld, so there is nothing for a seed to draw.
    show(f"{SITES[0]}, Aqua from Terra", run(SITES[0], MakeOptions(satellite="Aqua")))


if __name__ == "__main__":
    main()
