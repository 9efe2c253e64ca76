"""`earthrecord doctor`: what works on this machine, found by trying it."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from dotenv import dotenv_values, find_dotenv

from earthrecord.agent.models import ModelEntry, resolve_models
from earthrecord.data import Benchmark
from earthrecord.errors import EarthRecordError, InputError
from earthrecord.progress import Progress
from earthrecord.records import Conditions
from earthrecord.sandbox import Mount, Resources, SandboxSpec, probes, start_sandbox
from earthrecord.sandbox.choice import (
    ISOLATING_BACKENDS,
    check_backend_name,
    describe_conditions,
    with_remedy,
)
from earthrecord.sandbox.environment import built_environment
from earthrecord.sandbox.image import image_tag
from earthrecord.sandbox.spec import DATA
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_size, pluralize
from earthrecord.support.places import nearest_existing
from earthrecord.support.quantities import GIB
from earthrecord.support.temp_folders import temp_folder
from earthrecord.views.opening import view_status

State = Literal["ok", "note", "FAILED"]

_KEYS = ("ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY")
_PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64"}
_LITTLE_DISK_BYTES = 5 * GIB


class Finding(NamedTuple):
    """One line of the doctor's report."""

    topic: str
    state: State
    text: str


@dataclass(frozen=True)
class Diagnosis:
    """All that `diagnose` found."""

    claims: dict[str, probes.Findings] = field(default_factory=dict)
    """What holds, in each backend that starts."""
    findings: list[Finding] = field(default_factory=list)
    usable: list[str] = field(default_factory=list)
    """The backends that isolate an agent."""

    @property
    def passed(self) -> bool:
        """Whether some backend isolates an agent and no check has failed."""
        return bool(self.usable) and all(finding.state != "FAILED" for finding in self.findings)


def diagnose(
    data_dir: StrPath = "data",
    out: StrPath = "results",
    *,
    sandbox: str = "auto",
    progress: Progress | None = None,
) -> Diagnosis:
    """Try a backend, or with `auto` each, and look at the data, the disks and the keys."""
    check_backend_name(sandbox)
    progress, diagnosis = progress or Progress(), Diagnosis()
    backends = ISOLATING_BACKENDS if sandbox in ("auto", "none") else (sandbox,)
    for backend in backends:
        progress.note(f"Trying {backend}.")
        try:
            diagnosis.findings.extend(_try_backend(backend, diagnosis, Path(data_dir)))
        except EarthRecordError as error:
            diagnosis.findings.append(Finding(backend, "note", with_remedy(error)))
    if not diagnosis.usable:
        text = "No sandbox works, so no model can be run on the record. Mend any one of them."
        diagnosis.findings.append(Finding("sandbox", "FAILED", text))
    diagnosis.findings.append(_check_packages())
    diagnosis.findings.append(_check_data(data_dir))
    diagnosis.findings.extend(_check_disks(data_dir, out))
    diagnosis.findings.append(_check_keys())
    return diagnosis


def diagnose_model(model: str | ModelEntry, config: StrPath | None = None) -> list[Finding]:
    """Ask the model's endpoint a few cheap questions: about tools, images, usage and context."""
    from earthrecord.agent.endpoint_check import check_endpoint

    entry, *others = resolve_models([model], config)
    if others or entry.is_baseline:
        raise InputError("Name one model that has an endpoint. A baseline has none.")
    return [Finding(topic, *result) for topic, result in check_endpoint(entry).items()]


def _try_backend(backend: str, diagnosis: Diagnosis, data_dir: Path) -> Iterator[Finding]:
    """Probe a backend's isolation and limits, enter them in `diagnosis`, and yield findings."""
    # In the data folder if possible, since a VM may not be able to see that.
    with temp_folder(data_dir if os.access(data_dir, os.W_OK) else None) as view:
        view.chmod(0o755)
        (view / "README.md").touch()
        spec = SandboxSpec(backend=backend, mounts=(Mount(source=view, target=DATA),))
        with start_sandbox(spec) as sandbox:
            isolation = probes.isolation(sandbox, spec)
        small = spec.model_copy(update={"resources": Resources(**probes.SMALL_LIMITS)})
        with start_sandbox(small) as limited:
            diagnosis.claims[backend] = isolation | dict(probes.limits(limited))
    if not all(isolation.values()):
        yield Finding(backend, "note", "It starts but does not isolate, so it will not be used.")
        return
    diagnosis.usable.append(backend)
    yield Finding(
        backend, "ok", f"Runs {describe_conditions(sandbox.conditions).partition(', ')[2]}"
    )
    if backend == "docker":
        for text in _engine_notes(sandbox.conditions):
            yield Finding(backend, "note", text)


def _engine_notes(conditions: Conditions) -> Iterator[str]:
    """Say what about the Docker engine makes runs slower or unlike the published ones."""
    from earthrecord.sandbox.backends.docker_engine import engine
    from earthrecord.sandbox.backends.docker_errors import as_fault

    docker = engine()
    with as_fault("look up the image"):
        built_for = docker.api.inspect_image(image_tag())["Architecture"]
    processor = _PROCESSORS.get(docker.info["Architecture"], docker.info["Architecture"])
    if built_for != processor:
        yield (
            f"The image is for {built_for} and is emulated on {processor}, which is slow and uses "
            "up working time. `earthrecord sandbox build` with no --platform builds a native one."
        )
    is_desktop = "Docker Desktop" in docker.info["OperatingSystem"]
    if is_desktop and docker.info["MemTotal"] < Resources().memory_bytes:
        yield (
            f"Docker's VM has {format_size(docker.info['MemTotal'], base=1024)}, less than the "
            "published limit of one run. Give it more under Settings > Resources."
        )
    if conditions.cpus is None:
        yield (
            "The engine cannot limit CPUs. A rootless one needs cgroup v2, and "
            "`Delegate=cpu cpuset io memory pids` in systemd's user@.service."
        )


def _check_packages() -> Finding:
    if folder := built_environment():
        return Finding("packages", "ok", f"bubblewrap and Apptainer use {folder}.")
    text = "bubblewrap and Apptainer use the host's Python until `earthrecord sandbox build`."
    return Finding("packages", "note", text)


def _check_data(data_dir: StrPath) -> Finding:
    if not Path(data_dir, "questions.jsonl").exists():
        text = f"{data_dir} holds no benchmark. Run `earthrecord download`, or give --data-dir."
        return Finding("data", "note", text)
    try:
        questions = Benchmark.load(data_dir).questions
        states = Counter(view_status(data_dir, view) for view in {q.view for q in questions})
    except EarthRecordError as error:
        return Finding("data", "FAILED", str(error))
    text = (
        f"{data_dir} has {pluralize(len({q.id for q in questions}), 'question')}, "
        f"and {states['here']:,} of their {pluralize(states.total(), 'view')}."
    )
    if states["here"] == states.total():
        return Finding("data", "ok", text)
    return Finding("data", "note", f"{text} `earthrecord download` fetches the rest.")


def _check_disks(data_dir: StrPath, out: StrPath) -> Iterator[Finding]:
    places = {"data": data_dir, "results": out, "temporary files (TMPDIR)": tempfile.gettempdir()}
    uses_by_disk: dict[int, list[str]] = {}
    free_by_disk: dict[int, int] = {}
    for use, place in places.items():
        folder = nearest_existing(Path(place))
        disk = folder.stat().st_dev
        uses_by_disk.setdefault(disk, []).append(use)
        free_by_disk[disk] = shutil.disk_usage(folder).free
    for disk, uses in uses_by_disk.items():
        free_bytes = free_by_disk[disk]
        text = f"{format_size(free_bytes)} free for {', '.join(uses)}."
        if free_bytes < _LITTLE_DISK_BYTES:
            yield Finding("disk", "note", f"{text} That is little: free some, or use another disk.")
        else:
            yield Finding("disk", "ok", text)


def _check_keys() -> Finding:
    known = {**dotenv_values(find_dotenv(usecwd=True)), **os.environ}
    found = sorted(name for name, value in known.items() if name.endswith("_API_KEY") and value)
    if found:
        return Finding("keys", "ok", f"Set, and not tried: {', '.join(found)}.")
    return Finding("keys", "note", f"No API key is set. Export one, such as {' or '.join(_KEYS)}.")
