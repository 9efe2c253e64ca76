"""Where a study stands before any work: its plan against its records."""

from collections.abc import Iterable

from earthrecord.agent.models import ModelEntry, resolve_models
from earthrecord.data.store import Store
from earthrecord.data.views import view_status
from earthrecord.download import DownloadOptions, download
from earthrecord.download.shelf import Origin
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records import Conditions, Run, RunKey, StudyFolder
from earthrecord.records.protocol import Protocol, changed_protocol, check_protocol, check_records
from earthrecord.sandbox.backends import check_backend_name
from earthrecord.study.budget import Budget
from earthrecord.study.options import StudyOptions
from earthrecord.study.own_agent import choose_agent
from earthrecord.study.plan import make_plan
from earthrecord.study.redo import runs_to_redo
from earthrecord.study.result import StudyResult
from earthrecord.study.terms import changed_inputs, protocol_terms


class Standing:
    def __init__(self, models: Iterable[str | ModelEntry], options: StudyOptions) -> None:
        self.options, self.models = options, resolve_models(models, options.config)
        check_backend_name(options.sandbox)
        if options.max_samples is not None and options.max_samples < 1:
            raise InputError(f"Runs at once must be at least 1, not {options.max_samples}.")
        if options.fetch:
            fetched = DownloadOptions(
                data_dir=options.data_dir, source=options.source, metadata_only=True
            )
            download(fetched, Progress(quiet=True))
        elif options.source or options.max_disk_bytes is not None:
            raise InputError("--source and --max-disk go with --fetch.")
        self.plan, self.agent = make_plan(options), choose_agent(options)
        self.study = StudyFolder(options.out)
        self.budget = Budget(options, self.models)
        self.items = {key: item for m in self.models for key, item in self.plan.runs(m.id)}
        self._recorded = {model.id: list(self.study.runs(model.id)) for model in self.models}
        self.results = []
        self.to_redo: dict[RunKey, Run] = {}
        for model in self.models:
            check_protocol(self.study, model.id, self.terms(model))
            check_records(self.study, model.id, self.terms(model), self._recorded[model.id])
            done = {run.key: run for run in self._recorded[model.id] if run.key in self.items}
            self.to_redo |= runs_to_redo(done.values(), options.redo)
            done = {key: run for key, run in done.items() if key not in self.to_redo}
            self.results.append(StudyResult(model, self.plan, self.study.path, done, faults={}))
        self.check_inputs({})
        views = dict.fromkeys(item.view for item in self.plan.items if item.view)
        self.view_states = {view: view_status(options.data_dir, view) for view in views}

    @property
    def missing(self) -> list[RunKey]:
        return [key for result in self.results for key in result.missing]

    @property
    def missing_views(self) -> dict[str, list[str]]:
        """With the questions that need each. One whose runs are all done may have been removed."""
        needs: dict[str, dict[str, None]] = {}
        for key in self.missing:
            if (view := self.items[key].view) and self.view_states[view] != "here":
                needs.setdefault(view, {})[key.question] = None
        return {view: list(questions) for view, questions in needs.items()}

    @property
    def view_hashes(self) -> dict[str, str]:
        """What each view held when its recorded runs were made."""
        runs = (run for result in self.results for run in result.runs.values())
        return {v: r.view_sha256 for r in runs if r.view_sha256 and (v := self.items[r.key].view)}

    @property
    def are_baselines(self) -> bool:
        return not self.agent.own and all(model.is_baseline for model in self.models)

    @property
    def origin(self) -> Origin | None:
        """Where missing views are to be fetched from, if they are."""
        pin = Store(self.options.data_dir).pin() if self.options.fetch else None
        return Origin(pin.source, pin.commit, self.plan.sites, self.view_hashes) if pin else None

    def terms(self, model: ModelEntry, conditions: Conditions | None = None) -> Protocol:
        return protocol_terms(model, self.plan, self.options, self.agent, conditions)

    def check_inputs(self, view_hashes: dict[str, str]) -> None:
        for model, runs in self._recorded.items():
            if changes := changed_inputs(runs, self.plan, view_hashes):
                raise changed_protocol(self.study, model, changes)
