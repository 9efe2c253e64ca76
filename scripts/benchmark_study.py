"""A scripted study of 1,518 closed-book runs, beside one ten times that. Takes half an hour."""

import argparse
import tempfile
from pathlib import Path

from benchmarking import EARTHRECORD, Targets, measure

from support.benchmarks import question, write_benchmark
from support.model_server import MODEL, ModelServer, seven

PASSES = 3


def main(work: Path, server: ModelServer, runs: int) -> None:
    server.script, server.keeps_requests = seven, False
    targets, run_s = Targets(), []
    for size in (runs, 10 * runs):
        data = write_benchmark(
            work / f"{size}", [question(f"q-{n}") for n in range(size // PASSES)]
        )
        command = [*EARTHRECORD, "run", "--model", MODEL, "--setting", "closed_book"]
        command += ["--data-dir", data, "--out", data / "results", "--max-tokens", "1000000000"]
        first, again = measure(command, server.environ), measure(command, server.environ)
        run_s.append(first.seconds / size)
        memory_bytes = first.peak_memory_bytes
        print(f"       {size:,} runs: {1000 * run_s[-1]:.0f} ms a run")
        targets.check(f"{size:,} runs: {memory_bytes / 1e6:.0f} MB", memory_bytes < 1e9)
        targets.check(f"{size:,} runs: a resume takes {again.seconds:.2f} s", again.seconds < 3)
    targets.check(f"time per run grows {run_s[1] / run_s[0]:.2f} times", run_s[1] <= 1.3 * run_s[0])
    targets.exit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1518)
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        main(Path(folder), server, parser.parse_args().runs)
