"""Scripted studies of 1,518 closed-book runs.

`scale` compares one with a study ten times as large, and takes half an hour. `status` measures what
it costs a study to keep its live files, and takes a few minutes.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarking import EARTHRECORD, Targets, measure

from earthrecord.agent.runner import _JobSource
from earthrecord.engine.heartbeat import Heartbeat
from earthrecord.progress import Progress
from earthrecord.study import StudyOptions, run_study
from support.benchmarks import question, write_benchmark
from support.model_server import MODEL, ModelServer, call, seven, steps

PASSES = 3
RUNS_AT_ONCE = 64
LIVE_METHODS = {
    Heartbeat: ("_take_over", "_beat", "add", "remove"),
    _JobSource: ("_report_activity",),
}
"""All that a study on one machine does for `earthrecord status`."""


def scale(work: Path, server: ModelServer, runs: int, targets: Targets) -> None:
    server.script, run_s = seven, []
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


def status(work: Path, server: ModelServer, runs: int, targets: Targets) -> None:
    """Time the live files within one study. Two studies differ by more than 2% through noise."""
    server.script = steps(call("bash", command="echo 'a long script'\n" * 200), seven)
    os.environ.update(server.environ)
    data = write_benchmark(work / "status", [question(f"q-{n}") for n in range(runs // PASSES)])
    out, calls_s = data / "results", list[float]()
    for owner, names in LIVE_METHODS.items():
        for name in names:
            setattr(owner, name, timed(getattr(owner, name), calls_s))
    options = StudyOptions(data_dir=data, out=out, setting="closed_book", max_samples=RUNS_AT_ONCE)
    started, cpu_started = time.perf_counter(), time.process_time()
    result = run_study(MODEL, options, Progress(quiet=True))
    study_s, cpu_s = time.perf_counter() - started, time.process_time() - cpu_started
    live_s = sum(calls_s)
    print(f"       {len(result.runs):,} runs, {RUNS_AT_ONCE} at once: {study_s:.0f} s")
    targets.check(
        f"the live files take {live_s:.2f} s of CPU: {live_s / study_s:.2%} of the study's time, "
        f"and {live_s / cpu_s:.2%} of its CPU time",
        live_s < 0.02 * min(study_s, cpu_s) and not result.missing,
    )
    shown = measure([*EARTHRECORD, "status", out, "--data-dir", data])
    print(f"       `earthrecord status` on the finished study takes {shown.seconds:.1f} s")


def timed(function: Callable[..., Any], calls_s: list[float]) -> Callable[..., Any]:
    """Wrap a function, so that each call adds its thread's CPU time to a list."""

    def wrapper(*arguments: Any) -> Any:
        started = time.thread_time()
        try:
            return function(*arguments)
        finally:
            calls_s.append(time.thread_time() - started)

    return wrapper


if __name__ == "__main__":
    parts = {"scale": scale, "status": status}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1518)
    parser.add_argument("--only", choices=parts)
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        server.keeps_requests = False
        for name in [arguments.only] if arguments.only else parts:
            parts[name](Path(folder), server, arguments.runs, targets)
    targets.exit()
