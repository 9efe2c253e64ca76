"""An Inspect evaluation that only hosts samples: it shows nothing, and logs none of them."""

from collections.abc import Awaitable, Callable
from pathlib import Path

import inspect_ai
from inspect_ai import SampleSource, Task
from inspect_ai.log import EvalLog
from inspect_ai.model import Model
from inspect_ai.solver import Generate, Solver, TaskState, solver


def evaluate(
    source: SampleSource,
    play: Callable[[TaskState, Generate], Awaitable[None]],
    model: Model | None,
    at_once: int,
    scratch: Path,
) -> list[EvalLog]:
    """Call `play` for each sample of `source`. One sample's error does not stop the others."""

    @solver
    def earthrecord_agent() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            await play(state, generate)
            return state

        return solve

    return inspect_ai.eval(
        Task(name="earthrecord", dataset=source, solver=earthrecord_agent()),
        model=model,
        max_samples=at_once,
        fail_on_error=False,
        display="none",
        log_level="critical",
        log_dir=str(scratch),
        # A study's run gets a log of its own when it ends, so that none waits on the others.
        log_samples=False,
        log_realtime=False,
        ctl_server=False,
    )
