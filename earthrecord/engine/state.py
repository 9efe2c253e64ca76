"""Where a study stands: the runs that its work asks for, against the records in its folder."""

from collections.abc import Mapping, Sequence

from earthrecord.agent.models import ModelEntry
from earthrecord.agent.prices import with_price
from earthrecord.download.fetcher import Origin
from earthrecord.engine.budget import Budget
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.redo import runs_to_redo
from earthrecord.engine.work import Work
from earthrecord.errors import InputError
from earthrecord.records import Conditions, RunKey, StudyFolder
from earthrecord.records.protocol import changed_protocol, check_protocol, check_records
from earthrecord.sandbox.choice import check_backend_name
from earthrecord.views.opening import View, view_status
from earthrecord.views.store import Store


class StudyState:
    """Making one reads the folder, and refuses a changed protocol or input. It writes nothing."""

    def __init__(self, work: Work, models: Sequence[ModelEntry], options: EngineOptions) -> None:
        check_backend_name(options.sandbox)
        if options.max_samples is not None and options.max_samples < 1:
            raise InputError(f"Runs at once must be at least 1, not {options.max_samples}.")
        models = [with_price(model, is_required=bool(options.max_cost_usd)) for model in models]
        self.work, self.models, self.options = work, models, options
        self.folder = StudyFolder(options.out)
        self.budget = Budget(options, models)
        self.keys = dict.fromkeys(key for model in models for key in work.keys(model)).keys()
        self.recorded = {model.id: list(self.folder.runs(model.id)) for model in models}
        """All runs of each model, also those that the work does not ask for."""
        for model in models:
            self.check_protocol(model)
            if changes := list(work.changed_inputs(self.recorded[model.id])):
                raise changed_protocol(self.folder, model.id, changes)
        done = [run for runs in self.recorded.values() for run in runs if run.key in self.keys]
        self.to_redo = runs_to_redo(done, options.redo)
        self.runs = {run.key: run for run in done if run.key not in self.to_redo}
        """The finished ones among `keys`."""
        views = dict.fromkeys(filter(None, map(work.view_of, self.keys)))
        self.view_states = {view: view_status(options.data_dir, view) for view in views}

    @property
    def missing(self) -> list[RunKey]:
        return [key for key in self.keys if key not in self.runs]

    @property
    def unfinished_models(self) -> list[ModelEntry]:
        names = {key.model for key in self.missing}
        return [model for model in self.models if model.id in names]

    @property
    def needed_views(self) -> dict[str, list[str]]:
        """The views of the missing runs, each with the questions that need it."""
        needs: dict[str, dict[str, None]] = {}
        for key in self.missing:
            if view := self.work.view_of(key):
                needs.setdefault(view, {})[key.question] = None
        return {view: list(questions) for view, questions in needs.items()}

    @property
    def missing_views(self) -> dict[str, list[str]]:
        """Those of `needed_views` that are not in the data folder."""
        needed = self.needed_views.items()
        return {view: questions for view, questions in needed if self.view_states[view] != "here"}

    @property
    def view_hashes(self) -> dict[str, str]:
        """What each view held when its recorded runs were made."""
        hashes = {}
        for run in self.runs.values():
            if run.view_sha256 and (view := self.work.view_of(run.key)):
                hashes[view] = run.view_sha256
        return hashes

    @property
    def are_baselines(self) -> bool:
        return not self.work.agent.own and all(model.is_baseline for model in self.models)

    @property
    def origin(self) -> Origin | None:
        """Where missing views are to be fetched from, if they are."""
        pin = Store(self.options.data_dir).pin() if self.options.fetch else None
        return Origin(pin.source, pin.commit, self.work.sites, self.view_hashes) if pin else None

    def check_protocol(self, model: ModelEntry, conditions: Conditions | None = None) -> None:
        """Raise if the model has results under a protocol that conflicts with the work's."""
        protocol = self.work.protocol(model, conditions)
        check_protocol(self.folder, model.id, protocol, in_use=self.work.has_results(model))
        check_records(self.folder, model.id, protocol, self.recorded[model.id])

    def check_views(self, views: Mapping[str, View]) -> None:
        """Raise if one of these views has other files than a recorded run was given."""
        for model, runs in self.recorded.items():
            seen = ((views.get(self.work.view_of(run.key) or ""), run) for run in runs)
            changed = {view.name for view, run in seen if view and view.sha256 != run.view_sha256}
            if changed:
                changes = [f"view {name}: its files have changed" for name in sorted(changed)]
                raise changed_protocol(self.folder, model, changes)
