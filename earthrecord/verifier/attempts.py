"""An agent's attempts at a task, as work for the feed."""

import json
from dataclasses import dataclass

from earthrecord.agent.job import Brief, Job
from earthrecord.errors import Fault
from earthrecord.records import RunKey, RunLimits
from earthrecord.sandbox import Mount, SandboxSpec
from earthrecord.sandbox.spec import DATA
from earthrecord.study.feed import Work
from earthrecord.study.own_agent import AgentChoice
from earthrecord.units import format_duration
from earthrecord.verifier.desk import START, Desk
from earthrecord.verifier.lineage import Lineage, best_of
from earthrecord.verifier.options import VerifierOptions
from earthrecord.verifier.task import Task

_SUMMARY = {"type": "string", "description": "What you built, and what helped"}
_SUBMIT = {
    "type": "object",
    "properties": {"summary": _SUMMARY},
    "required": ["summary"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Attempts(Work):
    """Each gets what is left of the budget, and the best pipeline so far."""

    task: Task
    lineage: Lineage
    desk: Desk
    spec: SandboxSpec
    agent: AgentChoice
    options: VerifierOptions

    def job(self, key: RunKey) -> Job:
        options, earlier = self.options, self.lineage.submissions()
        left_s = round((options.budget_s or 0) - self.desk.elapsed_s)
        if left_s < 1:
            raise Fault("The budget was spent when the fault came.")
        lines = [
            f"Begin. You have {format_duration(left_s)}, and waiting for `verify` counts. A "
            f"pipeline may take {format_duration(options.pipeline_timeout_s or 0)} in it. "
            "You may finish early."
        ]
        if options.max_calls is not None:
            lines.append(f"Calls of `verify` left: {max(0, options.max_calls - len(earlier))}.")
        start = self.task.harness / "starter"
        if best := best_of(earlier, self.task.rules.sign):
            start = self.lineage.pipeline(best.submission_sha256 or "")
            lines.append(
                f"You were interrupted. Your pipeline is submission {best.n} again, and "
                "your other files are gone."
            )
        told = {"n", "parent", "status", "score", "note"}
        lines += [json.dumps(each.model_dump(include=told)) for each in earlier]
        mounts = Mount(source=self.task.harness, target=DATA), Mount(source=start, target=START)
        return Job(
            key=key,
            brief=Brief(
                system_prompt=self.task.instruction,
                user_message="\n".join(lines),
                tools=("bash", "python", "text_editor", "view_image"),
                answer_schema=_SUBMIT,
            ),
            limits=RunLimits(
                working_time_s=left_s, messages=options.messages, tool_timeout_s=left_s
            ),
            sandbox=self.spec.model_copy(update={"mounts": (*mounts, *self.agent.mounts)}),
            agent=self.agent.own,
        )
