"""What a sandbox costs, beside Inspect's stock Compose sandbox. That needs Docker 25 or later."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import inspect_ai
from benchmarking import Targets
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.event import SandboxEvent, ToolEvent
from inspect_ai.log import read_eval_log
from inspect_ai.tool import bash

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox.backends import ISOLATING_BACKENDS
from earthrecord.sandbox.image import image_tag
from earthrecord.study import StudyOptions, StudyResult, run_study
from support.benchmarks import question, write_benchmark
from support.model_server import MODEL, ModelServer, call, seven, steps

RUNS, CALLS, AT_ONCE, ROUNDS = 24, 10, 8, 3


def ours(work: Path, backend: str, runs: int = RUNS, at_once: int = AT_ONCE) -> StudyResult:
    options = StudyOptions(
        data_dir=work / "data",
        out=tempfile.mkdtemp(dir=work),
        passes=runs,
        sandbox=backend,
        max_samples=at_once,
    )
    result = run_study(MODEL, options, Progress(quiet=True))
    assert [run.tool_calls for run in result.runs.values()] == [CALLS] * runs
    return result


def stock(work: Path) -> None:
    service = {
        "image": image_tag(),
        "x-local": True,
        "init": True,
        "network_mode": "none",
        "read_only": True,
        "cap_drop": ["ALL"],
        "tmpfs": ["/tmp"],
        "stop_grace_period": "1s",
        "volumes": [f"{work}/data/views/site:/data:ro", "work:/work"],
    }
    compose = work / "compose.yaml"
    compose.write_text(json.dumps({"services": {"default": service}, "volumes": {"work": {}}}))
    task = inspect_ai.Task(
        dataset=[Sample("Count.")], solver=react(tools=[bash()]), sandbox=("docker", str(compose))
    )
    (log,) = inspect_ai.eval(
        task,
        model=MODEL,
        epochs=RUNS,
        max_samples=AT_ONCE,
        max_sandboxes=AT_ONCE,
        display="none",
        log_dir=str(work / "logs"),
        log_realtime=False,
    )
    assert log.status == "success", log.error.message


def seconds_a_run(study: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS + 1):  # the first warms up
        started = time.perf_counter()
        study()
        times.append(time.perf_counter() - started)
    return median(times[1:]) / RUNS


def call_ms(work: Path, backend: str) -> tuple[float, float]:
    """One run at a time: in the sandbox provider, and with Inspect's handling of a tool call."""
    result = ours(work, backend, runs=20, at_once=1)
    logs = (read_eval_log(str(result.folder / run.transcript)) for run in result.runs.values())
    events = [event for log in logs for event in log.samples[0].events]
    inner = [event for event in events if isinstance(event, SandboxEvent)]
    whole = [event for event in events if isinstance(event, ToolEvent) and event.function == "bash"]
    return tuple(
        1000 * median((event.completed - event.timestamp).total_seconds() for event in each)
        for each in (inner, whole)
    )


def submit(request):
    is_stock = "answer" in request.tools["submit"]["parameters"]["properties"]
    return call("submit", answer="7") if is_stock else seven(request)


def main(work: Path, server: ModelServer) -> None:
    os.environ.update(server.environ)
    server.script = steps(*[call("bash", command="true")] * CALLS, submit)
    write_benchmark(work / "data", [question("q-1")])
    targets, stock_s = Targets(), None
    try:
        stock_s = seconds_a_run(partial(stock, work))
        print(f"       Compose: {stock_s:.2f} s a run")
    except Exception as error:
        targets.check(f"Inspect's Compose sandbox does not work here: {error}", False)
    for backend in ISOLATING_BACKENDS:
        try:
            ours_s = seconds_a_run(partial(ours, work, backend))
        except PrerequisiteError:
            print(f"       {backend}: does not work here")
            continue
        print(f"       {backend}: {ours_s:.2f} s a run")
        if stock_s:
            targets.check(f"{backend}: {ours_s / stock_s:.2f} of Compose", ours_s <= stock_s / 3)
        inner_ms, whole_ms = call_ms(work, backend)
        text = f"{backend}: {whole_ms:.1f} ms a bash call, {inner_ms:.1f} of them in the sandbox"
        targets.check(text, whole_ms < 10)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        main(Path(folder), server)
