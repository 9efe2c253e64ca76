"""The executor that is this machine."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from earthrecord.download.fetcher import ViewFetcher
from earthrecord.engine.executor import Executor
from earthrecord.engine.feed import StudyFeed
from earthrecord.engine.machine import prepare_machine
from earthrecord.engine.schedule import FetchingSchedule, Schedule
from earthrecord.engine.state import StudyState
from earthrecord.progress import Progress
from earthrecord.views.opening import View


@contextmanager
def local_executor(
    state: StudyState, views: Mapping[str, View], progress: Progress
) -> Iterator[Executor]:
    """Connect the models and try the sandbox. With `fetch`, views come while the runs go on."""
    work, options = state.work, state.options
    needs_sandbox = any(map(work.needs_sandbox, state.missing))
    machine = prepare_machine(
        state.unfinished_models,
        options,
        work.agent,
        views,
        progress,
        needs_sandbox=needs_sandbox,
        served_tools=work.served_tools,
    )
    with ExitStack() as stack:
        schedule = Schedule(state, machine.spec, views)
        if (origin := state.origin) and state.needed_views:
            fetcher = ViewFetcher(options.data_dir, origin, options.max_disk_bytes, progress)
            stack.callback(fetcher.stop)
            fetcher.check_fits(state.needed_views)
            schedule = FetchingSchedule(state, machine.spec, fetcher, progress)
        host_tool = stack.enter_context(work.host_tool(machine.spec, machine.conditions))

        def run(feed: StudyFeed) -> None:
            if isinstance(schedule, FetchingSchedule):
                stack.enter_context(schedule.fetching())
            machine.run(feed, host_tool)

        yield Executor(schedule, machine.conditions, run)
