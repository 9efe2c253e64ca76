"""EarthRecord's runs, as work for a feed."""

from collections.abc import Mapping
from dataclasses import dataclass

from earthrecord.agent.job import Job
from earthrecord.data.views import View
from earthrecord.records import Run, RunKey
from earthrecord.sandbox import SandboxSpec
from earthrecord.scoring import is_right
from earthrecord.study.sandboxes import with_view
from earthrecord.study.standing import Standing


@dataclass(frozen=True)
class QuestionWork:
    standing: Standing
    sandbox: SandboxSpec | None
    views: Mapping[str, View]

    def job(self, key: RunKey) -> Job:
        item, options, agent = self.standing.items[key], self.standing.options, self.standing.agent
        sandbox = self.sandbox if item.view or agent.needs_sandbox else None
        if sandbox:
            sandbox = with_view(sandbox, self.views.get(item.view or ""), agent.mounts)
        return Job(
            key=key,
            brief=item.brief,
            limits=options.limits,
            sandbox=sandbox,
            agent=agent.own,
            keep_work=options.keep_work and sandbox is not None,
        )

    def additions(self, run: Run) -> dict[str, object]:
        if view := self.views.get(self.standing.items[run.key].view or ""):
            hidden = view.name_hidden and bool(run.sandbox and run.sandbox.isolated)
            return {"view_sha256": view.sha256, "view_name_hidden": hidden}
        return {}

    def is_right(self, run: Run) -> bool:
        question = self.standing.items[run.key].question
        return is_right(self.standing.plan.benchmark.reference(question), run.answer)
