"""EarthRecord's questions, as work for the engine."""

from collections.abc import Collection, Iterable, Mapping

from earthrecord.agent.job import Job
from earthrecord.agent.models import ModelEntry
from earthrecord.engine.own_agent import check_agent
from earthrecord.engine.work import Work
from earthrecord.progress import Progress
from earthrecord.records import Conditions, Run, RunKey, StudyFolder
from earthrecord.records.protocol import Protocol, protocols_with_runs
from earthrecord.sandbox import SandboxSpec
from earthrecord.study.comparable import comparability_notice
from earthrecord.study.options import StudyOptions
from earthrecord.study.plan import Item, Plan
from earthrecord.study.protocol import protocol_of, shared_fields
from earthrecord.study.result import is_right
from earthrecord.views.opening import View


class QuestionWork(Work):
    is_earthrecord = True

    def __init__(self, plan: Plan, options: StudyOptions, progress: Progress | None = None) -> None:
        self.plan, self._options, self._progress = plan, options, progress or Progress()
        self.agent = check_agent(options, protocols_with_runs(StudyFolder(options.out)))
        self._items = {(i.setting, i.question.version, i.question.id): i for i in plan.items}

    @property
    def sites(self) -> Mapping[str, str]:
        return self.plan.sites

    def keys(self, model: ModelEntry) -> Iterable[RunKey]:
        return (key for key, _ in self.plan.runs(model.id))

    def job(self, key: RunKey, sandbox: SandboxSpec | None) -> Job:
        return Job(
            key=key,
            brief=self._items[key.setting, key.version, key.question].brief,
            descriptions=dict(self.plan.descriptions),
            limits=self._options.limits,
            sandbox=sandbox,
            agent=self.agent.own,
            keep_work=self._options.keep_work and self.needs_sandbox(key),
        )

    def protocol(self, model: ModelEntry, conditions: Conditions | None) -> Protocol:
        return protocol_of(model, self.plan, self._options, self.agent, conditions)

    def changed_inputs(self, runs: Iterable[Run]) -> Iterable[str]:
        asked = {(run.setting, run.version, run.question, run.question_sha256) for run in runs}
        changed = set()
        for setting, version, question, sha256 in asked:
            item = self._items.get((setting, version, question))
            if item and item.brief.question_sha256 != sha256:
                changed.add(question)
        return [f"question {name}: its text or its fields have changed" for name in sorted(changed)]

    def check_ready(self, missing: Collection[RunKey]) -> None:
        self.agent.prepare(self._progress)

    def view_of(self, key: RunKey) -> str | None:
        item = self._item(key)
        return item.view if item else None

    def notice(self, conditions: Conditions | None, views: Mapping[str, View]) -> str:
        protocol = shared_fields(self.plan, self._options, self.agent)
        return comparability_notice(self.plan, self._options, protocol, conditions, views)

    def is_right(self, run: Run) -> bool | None:
        item = self._item(run.key)
        return is_right(self.plan, item, run) if item else None

    def _item(self, key: RunKey) -> Item | None:
        return self._items.get((key.setting, key.version, key.question))
