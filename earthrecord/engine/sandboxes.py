"""The sandbox of a study: choosing it, and checking it against the views."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from earthrecord.engine.options import EngineOptions
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox import Mount, SandboxSpec, choose_sandbox, start_sandbox
from earthrecord.sandbox.agents.cache import AgentPackage
from earthrecord.sandbox.choice import MOST_RUNS_AT_ONCE, SandboxChoice
from earthrecord.sandbox.spec import DATA
from earthrecord.sandbox.upkeep import clean
from earthrecord.support.formatting import format_size, pluralize
from earthrecord.support.machine import usable_cores
from earthrecord.support.places import hub_home
from earthrecord.views.opening import View


def with_view(spec: SandboxSpec, view: View | None, others: Sequence[Mount] = ()) -> SandboxSpec:
    """Copy a sandbox's description, with the view at /data and the other mounts."""
    data = [Mount(source=view.folder, target=DATA)] if view else []
    return spec.model_copy(update={"mounts": (*data, *others)})


def prepare_sandbox(
    options: EngineOptions,
    views: Mapping[str, View],
    progress: Progress,
    other_mounts: Sequence[Mount] = (),
    *,
    trusted_code: bool = False,
) -> SandboxChoice:
    """Choose a backend that works with these views and this agent, and clear away leftovers."""
    wanted = SandboxSpec(
        backend=options.sandbox,
        image=options.image,
        resources=options.resources,
        gpus=options.gpus,
        hidden=tuple(Path(p).resolve() for p in (options.data_dir, options.out, hub_home())),
    )
    choice = choose_sandbox(
        with_view(wanted, next(iter(views.values()), None), other_mounts),
        trusted_code=trusted_code,
        build_image=options.build_image,
        progress=progress,
    )
    if removed := clean(options.data_dir, containers=choice.spec.backend == "docker"):
        progress.note(f"Removed {pluralize(removed, 'leftover')} of killed processes.")
    for view in views.values():
        _check_readable(choice.spec, view, options)
    for package in filter(None, map(AgentPackage.mounted_at, other_mounts)):
        package.prepare_for(with_view(choice.spec, None, other_mounts), progress)
    return choice


def runs_at_once(
    asked: int | None, choice: SandboxChoice | None, progress: Progress, *, is_baseline: bool
) -> int:
    """Decide how many runs to do at once, and say so if the host's memory is the limit."""
    if is_baseline:  # it needs little memory and never waits; one more covers a sandbox's start
        return asked or usable_cores() + 1
    if choice is None:
        return asked or MOST_RUNS_AT_ONCE
    memory = format_size(choice.host_memory_bytes, base=1024)
    fitting = pluralize(choice.fitting_runs, "sandbox", "sandboxes")
    room = f"This machine's {memory} of memory is enough for {fitting} of full size"
    if asked and asked > choice.fitting_runs:
        progress.note(f"{room}. With {asked} at once, one run may take memory from another.")
    elif not asked and choice.fitting_runs < MOST_RUNS_AT_ONCE:
        progress.note(f"{room}, so that many run at a time. --max-samples raises the number.")
    return asked or min(choice.fitting_runs, MOST_RUNS_AT_ONCE)


def _check_readable(spec: SandboxSpec, view: View, options: EngineOptions) -> None:
    """Try to read a view's private file, since some backends map its owner and some do not."""
    if view.private_file is None:
        return
    with start_sandbox(with_view(spec, view)) as sandbox:
        path = f"{sandbox.moved.get(DATA, DATA)}/{view.private_file}"
        if sandbox.run(["test", "-r", path]).status:
            folder = Path(options.data_dir, "views", view.name)
            raise PrerequisiteError(
                f"The sandbox's user may not read {view.private_file} in {folder}. "
                f"Run `chmod -R a+rX {folder}/`."
            )
