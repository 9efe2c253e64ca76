"""An agent at a task, as work for the engine."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from earthrecord.agent.job import Brief, HostTool, Job
from earthrecord.agent.models import ModelEntry
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.own_agent import check_agent
from earthrecord.engine.work import Work, model_protocol
from earthrecord.errors import Fault, InputError
from earthrecord.progress import Progress
from earthrecord.records import Conditions, RunKey, RunLimits, StudyFolder
from earthrecord.records.protocol import (
    AGENT,
    BUILT_IN_AGENT,
    COMPACTION,
    Protocol,
    conflicts,
    read_protocol,
)
from earthrecord.sandbox import Mount, SandboxSpec
from earthrecord.sandbox.spec import DATA
from earthrecord.support.formatting import format_duration
from earthrecord.verifier.grader import Grader
from earthrecord.verifier.lineage import Lineage, best_of, study_path
from earthrecord.verifier.metrics.answers import WITHOUT_WORDNET, load_wordnet
from earthrecord.verifier.options import COMPACT_AT_TOKENS, VerifierOptions, engine_options
from earthrecord.verifier.result import run_key
from earthrecord.verifier.task import TESTS_FOLDER, Task
from earthrecord.verifier.verify_tool import START, VerifyTool

_SUMMARY = {"type": "string", "description": "What you built, and what helped"}
_LEAST_COMPACTION_TOKENS = 4000
_SUBMIT = {
    "type": "object",
    "properties": {"summary": _SUMMARY},
    "required": ["summary"],
    "additionalProperties": False,
}


class TaskWork(Work):
    """One run. Each attempt at it gets what is left of the budget, and the best pipeline so far."""

    def __init__(
        self, task: Task, model: ModelEntry, options: VerifierOptions, progress: Progress
    ) -> None:
        self.task = task
        self.model = model
        self.options = options
        self._progress = progress
        path = study_path(task, options.out)
        self.engine_options: EngineOptions = engine_options(options, task.folder, path)
        self.lineage = Lineage(path, model.id)
        folder = StudyFolder(path)
        has_begun = self.has_results(model) or folder.has_runs(model.id)
        earlier = [read_protocol(folder, model.id)] if has_begun else []
        self.agent = check_agent(self.engine_options, earlier)
        self._compact_at_tokens = self._choose_compaction(read_protocol(folder, model.id))
        self.grader: Grader | None = None
        """Set once a sandbox has been chosen."""
        self._task_identity = task.checked_identity()
        self._verify_tool: VerifyTool | None = None

    def _choose_compaction(self, stored: Protocol) -> int | None:
        """Settle when the context is summed up. A run that has begun keeps its own terms."""
        asked = self.options.compact_at_tokens
        if asked and asked < _LEAST_COMPACTION_TOKENS:
            raise InputError(f"--compact-at must be 0, or at least {_LEAST_COMPACTION_TOKENS}.")
        if self.agent.own and asked:
            raise InputError(
                "--compact-at is for the built-in loop. Any other agent manages its own context."
            )
        if self.agent.own or self.model.is_baseline or asked == 0:
            return None
        if asked is None and stored.get(AGENT) == BUILT_IN_AGENT:
            return stored.get(COMPACTION)
        return asked or COMPACT_AT_TOKENS

    @property
    def seconds_left(self) -> int:
        """What remains of the agent's budget."""
        elapsed_s = (self._verify_tool or self.lineage).elapsed_s
        return round((self.options.budget_s or 0) - elapsed_s)

    def keys(self, model: ModelEntry) -> Iterable[RunKey]:
        return [run_key(self.task, model.id)]

    def needs_sandbox(self, key: RunKey) -> bool:
        return True

    def protocol(self, model: ModelEntry, conditions: Conditions | None) -> Protocol:
        task, options = self.task, self.options
        protocol = model_protocol(model) | {
            "recorded as": model.id,
            **self.agent.protocol_fields,
            "task": self._task_identity,
            "instruction": task.instruction,
            "metric": task.rules.model_dump(mode="json", exclude={"convention"}),
            "budget (s)": options.budget_s,
            "calls": options.max_calls,
            "pipeline time-out (s)": options.pipeline_timeout_s,
            "message limit": options.messages,
            "sandbox gpus": options.gpus,
            **{f"sandbox {name}": value for name, value in self.engine_options.resources},
        }
        if self._compact_at_tokens:
            protocol[COMPACTION] = self._compact_at_tokens
        if task.rules.kind == "answers":
            protocol["WordNet"] = bool(load_wordnet())
        if conditions and not model.is_baseline:
            protocol["environment"] = conditions.environment
        return protocol

    def check_ready(self, missing: Collection[RunKey]) -> None:
        self.agent.prepare(self._progress)

    def has_results(self, model: ModelEntry) -> bool:
        return bool(self.lineage.submissions() or self.lineage.final)

    def restart_clock_if_new(self, conditions: Conditions | None = None) -> None:
        """Give the whole budget again if the protocol has changed and nothing came of the last."""
        folder = StudyFolder(self.engine_options.out)
        if not (self.has_results(self.model) or folder.has_runs(self.model.id)):
            stored = read_protocol(folder, self.model.id)
            if conflicts(stored, self.protocol(self.model, conditions)):
                self.lineage.set_clock(0)

    def make_grader(self, sandbox: SandboxSpec) -> Grader:
        timeout_s = self.options.pipeline_timeout_s or 0
        self.grader = Grader(self.task.folder / TESTS_FOLDER, self.task.rules, sandbox, timeout_s)
        return self.grader

    @contextmanager
    def host_tool(
        self, sandbox: SandboxSpec | None, conditions: Conditions | None
    ) -> Iterator[HostTool]:
        assert sandbox
        self.restart_clock_if_new(conditions)
        if self.task.rules.kind == "answers" and not load_wordnet():
            self._progress.note(WITHOUT_WORDNET)
        grader, max_calls = self.make_grader(sandbox), self.options.max_calls
        self._verify_tool = VerifyTool(self.lineage, grader, max_calls, self._progress)
        with self._verify_tool.open():
            yield self._verify_tool

    def job(self, key: RunKey, sandbox: SandboxSpec | None) -> Job:
        assert sandbox
        left_s = self.seconds_left
        if left_s < 1:
            raise Fault("The budget was spent when the fault came.")
        start = self.task.harness / "starter"
        if best := best_of(self.lineage.submissions(), self.task.rules.sign):
            start = self.lineage.pipeline(best.submission_sha256 or "")
        mounts = Mount(source=self.task.harness, target=DATA), Mount(source=start, target=START)
        return Job(
            key=key,
            brief=Brief(
                system_prompt=self.task.instruction,
                user_message="\n".join(self._first_message_lines(left_s)),
                tools=("bash", "python", "text_editor", "view_image"),
                answer_schema=_SUBMIT,
            ),
            limits=RunLimits(
                working_time_s=left_s,
                messages=self.options.messages,
                tool_timeout_s=left_s,
                compact_at_tokens=self._compact_at_tokens,
            ),
            sandbox=sandbox.model_copy(update={"mounts": (*mounts, *sandbox.mounts)}),
            agent=self.agent.own,
        )

    def _first_message_lines(self, left_s: int) -> Iterator[str]:
        options, earlier = self.options, self.lineage.submissions()
        yield (
            f"Begin. You have {format_duration(left_s)}, and waiting for `verify` counts. A "
            f"pipeline may take {format_duration(options.pipeline_timeout_s or 0)} in it. "
            "You may finish early."
        )
        if options.max_calls is not None:
            yield f"Calls of `verify` left: {max(0, options.max_calls - len(earlier))}."
        if best := best_of(earlier, self.task.rules.sign):
            yield (
                f"You were interrupted. Your pipeline is submission {best.n} again, and "
                "your other files are gone."
            )
        for each in earlier:
            yield json.dumps(each.model_dump(include={"n", "parent", "status", "score", "note"}))
