"""Putting together the status of the studies in a folder, from their records and live files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path

from earthrecord.data import Benchmark
from earthrecord.errors import EarthRecordError, InputError, MissingDataError
from earthrecord.records import FaultRecord, Run, RunKey, StudyFolder
from earthrecord.records.attempts import with_hindsight
from earthrecord.records.folder import studies_in
from earthrecord.records.live import Beat, LiveFolder, ProcessState, watch_beats
from earthrecord.records.separation import Separation
from earthrecord.study.status.figures import ModelStatus, ProcessStatus, RunStatus, StudyStatus
from earthrecord.study.status.scores import ScoresSoFar
from earthrecord.study.status.spending import RunSpending, add_costs, spending_by_run
from earthrecord.support.files import StrPath

_WHEN_IT_APPEARS = "A study appears there once `run` has made its checks and can begin."


def study_status(study: StrPath = "results", *, data_dir: StrPath = "data") -> StudyStatus:
    """Say how far the studies in a folder are, and what their processes are doing.

    This writes nothing. If a process has not ended, it waits for a sign of life from it: a second
    as a rule, and six at most.

    Args:
        study: A study folder, or a folder of them. EarthRecord's studies are counted together.
        data_dir: The benchmark's folder. Without it, there are no scores.
    """
    root = Path(study)
    folders = _find_studies(root)
    # All processes are watched at once, and before the records are read: a run that ends
    # meanwhile is then counted as done, and not missed.
    plans = {folder: LiveFolder(folder).plans() for folder in folders}
    beats = {folder: _unfinished_beats(folder, plans[folder]) for folder in folders}
    watched = watch_beats({path: beat for own in beats.values() for path, beat in own.items()})

    models, separation = defaultdict[tuple[str, str], _ModelFacts](_ModelFacts), Separation()
    processes: list[ProcessStatus] = []
    in_flight: list[RunStatus] = []
    for folder in folders:
        contents = _Contents(folder, root, separation)
        own = sorted((watched[path] for path in beats[folder] if path in watched), key=_place)
        processes += [ProcessStatus(str(folder.path), b.host, b.pid, state) for state, b in own]
        for key, run in contents.runs.items():
            models[contents.row_of(key)].runs.append(run)
        for key in set().union(*plans[folder].values()):
            models[contents.row_of(key)].planned.add(contents.renamed(key))
        for fault in contents.faults:
            models[contents.row_of(fault.key)].faults.append(fault)
        for key, spending in contents.spending.items():
            models[contents.row_of(key)].spending.append(spending)
        for key, run_status in contents.runs_in_flight(own):
            in_flight.append(run_status)
            models[contents.row_of(key)].running += run_status.state == "running"

    statuses = [models[row].status(*row) for row in sorted(models)]
    notes = [*separation.notes, *_add_scores(statuses, models, data_dir)]
    return StudyStatus(statuses, processes, in_flight, notes)


class _Contents:
    """What one study folder holds. Keys are as it stores them."""

    def __init__(self, study: StudyFolder, root: Path, separation: Separation) -> None:
        self._place = study.path.relative_to(root) if study.holds_other_work else None
        if self._place is None:
            self.runs = separation.read(study)
        else:
            self.runs = {run.key: run for run in study.runs()}
        self.faults = list(with_hindsight(list(study.faults())))
        self._names = {key.model: run.model for key, run in reversed(self.runs.items())}
        stored = (run.model_copy(update={"model": key.model}) for key, run in self.runs.items())
        self.spending = spending_by_run(study, [*stored, *study.runs_set_aside(), *self.faults])

    def renamed(self, key: RunKey) -> RunKey:
        """Give a key with its model's name in reports, which a second protocol changes."""
        if run := self.runs.get(key):
            return run.key
        return key._replace(model=self._names.get(key.model, key.model))

    def row_of(self, key: RunKey) -> tuple[str, str]:
        """Name the work and the model under which a run is counted. EarthRecord has no name."""
        model = self.renamed(key).model
        if self._place is None:
            return "", model
        # The setting is a suite's name, `verifier` or `judge`. A suite's folder has its judge too.
        if key.setting in self._place.parts:
            return self._place.as_posix(), model
        return (self._place / key.setting).as_posix(), model

    def runs_in_flight(
        self, processes: Sequence[tuple[ProcessState, Beat]]
    ) -> Iterator[tuple[RunKey, RunStatus]]:
        """List the processes' runs, without those of a dead one that another has taken up."""
        taken_up = {run.key for state, beat in processes if state == "running" for run in beat.runs}
        for state, beat in processes:
            for run in sorted(beat.runs, key=attrgetter("key")):
                if run.key in self.runs or (state != "running" and run.key in taken_up):
                    continue
                status = RunStatus(
                    *self.renamed(run.key),
                    state="silent" if state == "running" and run.is_worker_silent else state,
                    host=beat.host,
                    pid=beat.pid,
                    worker=run.worker,
                    elapsed_s=run.elapsed_s,
                    **run.activity._asdict(),
                )
                yield run.key, status


class _ModelFacts:
    """What all folders hold of one model at one kind of work."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.planned: set[RunKey] = set()
        self.faults: list[FaultRecord] = []
        self.spending: list[RunSpending] = []
        self.running = 0

    @property
    def keys(self) -> set[RunKey]:
        return self.planned | {run.key for run in self.runs}

    def status(self, work: str, model: str) -> ModelStatus:
        faults = [fault for fault in self.faults if not fault.called_off]
        last = max(faults, key=attrgetter("finished_at"), default=None)
        cost_usd: float | None = 0.0
        for spending in self.spending:
            cost_usd = add_costs(cost_usd, spending.cost_usd)
        return ModelStatus(
            model=model,
            work=work or None,
            done=len({run.key for run in self.runs}),
            planned=len(self.keys) if self.planned else None,
            running=self.running,
            tokens=sum(spending.tokens for spending in self.spending),
            requests_without_usage=sum(each.requests_without_usage for each in self.spending),
            cost_usd=cost_usd,
            faults=len(faults),
            called_off=len(self.faults) - len(faults),
            last_fault=f"{last.key}: {last.cause}" if last else None,
        )


def _find_studies(root: Path) -> list[StudyFolder]:
    if not root.exists():
        raise MissingDataError(f"{root} does not exist. Name a study folder. {_WHEN_IT_APPEARS}")
    if not root.is_dir():
        raise InputError(f"{root} is a file. Name a study folder.")
    if folders := list(studies_in(root)):
        return folders
    raise InputError(f"{root} holds no study. {_WHEN_IT_APPEARS}")


def _unfinished_beats(study: StudyFolder, plans: Mapping[str, list[RunKey]]) -> dict[Path, Beat]:
    """Read the processes' files, without those whose runs others have finished since."""
    return {
        path: beat
        for path, beat in LiveFolder(study).beats().items()
        if beat.plan not in plans or not all(map(study.has_run, plans[beat.plan]))
    }


def _place(process: tuple[ProcessState, Beat]) -> tuple[str, int]:
    _, beat = process
    return beat.host, beat.pid


def _add_scores(
    statuses: Sequence[ModelStatus],
    models: Mapping[tuple[str, str], _ModelFacts],
    data_dir: StrPath,
) -> list[str]:
    """Give the models of EarthRecord their scores, and return the notes on those."""
    scored = [(status, models["", status.model]) for status in statuses if status.work is None]
    runs = [run for _, facts in scored for run in facts.runs]
    if not runs:
        return []
    try:
        scores = ScoresSoFar(runs, Benchmark.load(data_dir))
    except (EarthRecordError, OSError) as error:
        return [f"No score is shown, since the benchmark cannot be read. {error}"]
    for status, facts in scored:
        status.scores_so_far.extend(scores.of(status.model, facts.keys))
    return list(scores.notes())
