"""The one driver of paid work. All that can be checked is checked before the first request."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager

from earthrecord.agent.models import ModelEntry
from earthrecord.engine.executor import Executor
from earthrecord.engine.feed import StudyFeed
from earthrecord.engine.heartbeat import Heartbeat
from earthrecord.engine.local import local_executor
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.preview import Preview, preview
from earthrecord.engine.recorder import Recorder
from earthrecord.engine.redo import set_aside
from earthrecord.engine.state import StudyState
from earthrecord.engine.status import Spent
from earthrecord.engine.work import Work
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import FaultRecord, RunKey
from earthrecord.records.claims import Claims
from earthrecord.support.checks import require_extra
from earthrecord.support.formatting import format_list
from earthrecord.views.opening import View, open_views
from earthrecord.views.store import Store

_MOST_IDS_IN_A_COMMAND = 12


class Study(StudyState):
    """Does the runs of a `Work` that its folder lacks, within the caps, and records each."""

    def __init__(self, work: Work, models: Sequence[ModelEntry], options: EngineOptions) -> None:
        super().__init__(work, models, options)
        self.faults: dict[RunKey, FaultRecord] = {}
        """The last fault of each run that `run` gave up on."""
        self.cap: str | None = None
        """The cap that stopped `run`, if one did."""
        self.spent: Spent | None = None
        """By the whole folder. None unless `run` has had something to do."""

    def preview(self) -> Preview:
        """Say what is left and what it is likely to take, with no key and no request."""
        return preview(self)

    def run(self, progress: Progress) -> None:
        """Do the missing runs. Afterwards `runs`, `faults` and `cap` say how far that got.

        Raises:
            InputError, PrerequisiteError: Before any request, or when the requests show a wrong
                set-up, such as a bad key.
        """
        with self._open_views(progress) as views:
            self.check_views(views)
            if not self.missing:
                return
            self.work.check_ready(self.missing)
            self.cap = self.budget.reached_cap()
            if not self.cap:
                with self._executor(views, progress) as executor:
                    self._run_on(executor, views, progress)
        self.spent = Spent.of(self.budget)

    @contextmanager
    def _open_views(self, progress: Progress) -> Iterator[Mapping[str, View]]:
        """Open the views that are here, unless workers or a fetcher will open their own."""
        if self.options.cluster or (self.options.fetch and self.missing):
            yield {}
            return
        if self.missing_views:
            raise self._missing_views_error()
        here = [view for view, state in self.view_states.items() if state == "here"]
        with open_views(self.options.data_dir, here, progress, self.view_hashes) as views:
            yield views

    def _missing_views_error(self) -> PrerequisiteError:
        store, needs = Store(self.options.data_dir), self.missing_views
        views = [f"{view} ({self.view_states[view]})" for view in needs]
        ids = list(dict.fromkeys(name for names in needs.values() for name in names))
        command = ["earthrecord", "download", "--data-dir", str(store.data_dir)]
        if len(ids) <= _MOST_IDS_IN_A_COMMAND:
            command += ["--ids", ",".join(ids)]
        return PrerequisiteError(
            f"{store.views} lacks {format_list(views)}, needed by {format_list(ids)}. "
            f"Add --fetch, or --available to run the other questions; or download them:\n"
            f"  {shlex.join(command)}"
        )

    def _executor(
        self, views: Mapping[str, View], progress: Progress
    ) -> AbstractContextManager[Executor]:
        if not self.options.cluster:
            return local_executor(self, views, progress)
        require_extra("cluster", "distributed")
        from earthrecord.engine.cluster.coordinator import cluster_executor

        return cluster_executor(self, progress)

    def _run_on(self, executor: Executor, views: Mapping[str, View], progress: Progress) -> None:
        if not self.are_baselines and (notice := self.work.notice(executor.conditions, views)):
            progress.note(notice)
        self.folder.create(other_work=not self.work.is_earthrecord)
        with (
            closing(Claims(self.folder)) as claims,
            closing(Recorder(self.folder, progress)) as recorder,
        ):
            for model in self.unfinished_models:
                self.check_protocol(model, executor.conditions)
                if protocol := self.work.protocol(model, executor.conditions):
                    recorder.adopt_protocol(model.id, protocol, claims)
            set_aside(self.to_redo.values(), self.folder, claims, progress)
            label = self.models[0].name if len(self.models) == 1 else "All models"
            done = self.runs.values()
            heartbeat = Heartbeat(self.folder, recorder.reserve, progress)
            with (
                heartbeat.beating(self.keys),
                progress.bar(label, len(self.keys), unit=self.work.unit, done=len(done)) as bar,
            ):
                feed = StudyFeed(
                    executor.schedule, done, recorder, self.budget, claims, heartbeat, progress, bar
                )
                executor.run(feed)
        feed.raise_setup_problems()
        self.runs |= feed.runs
        self.faults, self.cap = feed.faults, feed.cap
