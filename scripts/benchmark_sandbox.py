"""What a sandbox costs, beside a plain one that calls the `docker` command.

Inspect's stock Compose sandbox is measured too where it starts: it needs Docker 25 and Compose.
"""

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
from inspect_ai.util import ExecResult, SandboxEnvironment, sandboxenv, subprocess

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox.choice import ISOLATING_BACKENDS
from earthrecord.sandbox.image import image_tag
from earthrecord.study import StudyOptions, StudyResult, run_study
from support.benchmarks import question, write_benchmark
from support.model_server import MODEL, ModelServer, call, seven, steps

RUNS, CALLS, AT_ONCE, ROUNDS = 24, 10, 8, 3
PLAIN, COMPOSE = "the docker command", "Compose"
TARGET_RATIOS = {PLAIN: 1, COMPOSE: 1 / 3}


def run_our_study(
    work: Path, backend: str, runs: int = RUNS, at_once: int = AT_ONCE
) -> StudyResult:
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


@sandboxenv(name="docker_command")
class DockerCommand(SandboxEnvironment):
    """The plain way: `docker run` for each run, `docker exec` for each call, and `docker rm`."""

    def __init__(self, container: str) -> None:
        super().__init__()
        self.container = container

    @classmethod
    async def sample_init(cls, task_name, config, metadata):
        command = ["docker", "run", "--detach", "--init", "--network", "none", "--read-only"]
        command += ["--cap-drop", "ALL", "--tmpfs", "/tmp", "--volume", "/work"]
        command += ["--volume", f"{metadata['view']}:/data:ro", image_tag()]
        started = await subprocess(command, concurrency=False)
        assert started.success, started.stderr
        return {"default": cls(started.stdout.strip())}

    @classmethod
    async def sample_cleanup(cls, task_name, config, environments, interrupted):
        container = environments["default"].as_type(cls).container
        await subprocess(["docker", "rm", "--force", "--volumes", container], concurrency=False)

    async def exec(self, cmd, *args, **options) -> ExecResult[str]:
        result = await subprocess(["docker", "exec", self.container, *cmd], concurrency=False)
        assert result.success, result.stderr
        return result

    async def read_file(self, *args, **options):
        raise NotImplementedError

    async def write_file(self, *args, **options):
        raise NotImplementedError


def compose_file(work: Path) -> str:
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
    return str(compose)


def run_inspect_study(work: Path, sandbox: str | tuple[str, str]) -> None:
    """Do the same runs with Inspect's own agent, in another sandbox."""
    sample = Sample("Count.", metadata={"view": str(work / "data/views/site")})
    task = inspect_ai.Task(dataset=[sample], solver=react(tools=[bash()]), sandbox=sandbox)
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


def seconds_a_run(studies: dict[str, Callable[[], object]]) -> dict[str, list[float]]:
    """Time each study that works, in rounds. They take turns, so that all meet the same load."""
    times = {}
    for name, study in studies.items():  # also warms up
        try:
            study()
        except Exception as error:
            if name != COMPOSE and not isinstance(error, PrerequisiteError):
                raise
            print(f"       {name} is not measured: {' '.join(str(error).splitlines()[:2])}")
        else:
            times[name] = []
    for _ in range(ROUNDS):
        for name in times:
            started = time.perf_counter()
            studies[name]()
            times[name].append((time.perf_counter() - started) / RUNS)
    return times


def median_ratio(times: list[float], others: list[float]) -> float:
    return median(one / other for one, other in zip(times, others, strict=True))


def median_ms(events: list) -> float:
    return 1000 * median((event.completed - event.timestamp).total_seconds() for event in events)


def call_ms(work: Path, backend: str) -> tuple[float, float]:
    """Time a bash call: inside the sandbox provider, and with Inspect's handling of it."""
    result = run_our_study(work, backend, runs=20, at_once=1)
    logs = (read_eval_log(str(result.folder / run.transcript)) for run in result.runs.values())
    events = [event for log in logs for event in log.samples[0].events]
    inner = [event for event in events if isinstance(event, SandboxEvent)]
    whole = [event for event in events if isinstance(event, ToolEvent) and event.function == "bash"]
    return median_ms(inner), median_ms(whole)


def submit(request):
    is_stock = "answer" in request.tools["submit"]["parameters"]["properties"]
    return call("submit", answer="7") if is_stock else seven(request)


def main(work: Path, server: ModelServer) -> None:
    os.environ.update(server.environ)
    server.script = steps(*[call("bash", command="true")] * CALLS, submit)
    write_benchmark(work / "data", [question("q-1")])
    times = seconds_a_run(
        {
            PLAIN: partial(run_inspect_study, work, "docker_command"),
            COMPOSE: partial(run_inspect_study, work, ("docker", compose_file(work))),
            **{backend: partial(run_our_study, work, backend) for backend in ISOLATING_BACKENDS},
        }
    )
    for name, rounds in times.items():
        print(f"       {name}: {', '.join(f'{seconds:.2f}' for seconds in rounds)} s a run")
    targets = Targets()
    for backend in ISOLATING_BACKENDS:
        if backend not in times:
            continue
        for name, most in TARGET_RATIOS.items():
            if name in times:
                ratio = median_ratio(times[backend], times[name])
                targets.check(f"{backend}: {ratio:.2f} of {name}", ratio <= most)
        inner_ms, whole_ms = call_ms(work, backend)
        text = f"{backend}: {whole_ms:.1f} ms a bash call, {inner_ms:.1f} of them in the sandbox"
        targets.check(text, whole_ms < 10)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        main(Path(folder), server)
