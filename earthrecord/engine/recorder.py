"""Writes what comes of a study's attempts: the record first, then the files that may not fit."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from earthrecord.agent.job import Outcome
from earthrecord.progress import Progress
from earthrecord.records import FaultRecord, Run, RunKey, StudyFolder
from earthrecord.records.claims import Claims
from earthrecord.records.protocol import Protocol, adopt_protocol
from earthrecord.records.reserve import Reserve
from earthrecord.support.files import whole_file

_PLACES = {"transcript": ("transcripts", ".eval"), "work": ("work", ".tar.gz")}
_NOT_YET_SAVED = "The study was stopped before it was saved."


class Recorder:
    def __init__(self, folder: StudyFolder, progress: Progress) -> None:
        self.folder, self.reserve = folder, Reserve(folder)
        self._progress = progress
        self._protocols: dict[str, str] = {}
        self._awaiting_files: dict[RunKey, Run] = {}

    def close(self) -> None:
        self.reserve.close()

    def adopt_protocol(self, model: str, protocol: Protocol, claims: Claims) -> None:
        """Store a model's protocol, and have its records name it."""
        self._protocols[model] = adopt_protocol(self.folder, model, protocol, claims)

    def add_run(self, run: Run, *, keeps_work: bool) -> None:
        """Write a record that is true as it stands, should its files never follow."""
        if run.key in self._awaiting_files:
            return
        files = _PLACES if keeps_work else ["transcript"]
        run = run.model_copy(
            update={
                "protocol_sha256": self._protocols.get(run.model),
                "missing": dict.fromkeys(files, _NOT_YET_SAVED),
            }
        )
        if self.reserve.write(partial(self.folder.add_run, run)):
            self._awaiting_files[run.key] = run

    def add_files(self, outcome: Outcome) -> Run:
        """Save a recorded run's files as far as they fit, and give its record as it then is."""
        key = outcome.job.key
        run = self._awaiting_files.pop(key, None)
        if run is None:  # another process was first
            assert isinstance(outcome.record, Run)
            return self.folder.run(key) or outcome.record
        contents = {"transcript": outcome.transcript, "work": outcome.work}
        saved, missing = {}, {}
        for name in run.missing:
            if (content := contents[name]) is None:
                missing[name] = outcome.missing[name]
                continue
            try:
                saved[name] = self._save(content, key, *_PLACES[name])
            except OSError as error:
                missing[name] = f"It could not be written to the study: {error.strerror}."
        for name, cause in missing.items():
            thing = "/work folder" if name == "work" else name
            self._progress.note(
                f"{key} is recorded in {self.folder.path} without its {thing}. {cause}"
            )
        run = run.model_copy(update={**saved, "missing": missing})
        self.reserve.write(partial(self.folder.replace_run, run))
        return run

    def add_fault(self, fault: FaultRecord, transcript: Path | bytes | None) -> FaultRecord:
        if transcript is not None:
            with suppress(OSError):
                path = self._save(transcript, fault.key, "faults", ".eval")
                fault = fault.model_copy(update={"transcript": path})
        self.reserve.write(partial(self.folder.add_fault, fault))
        return fault

    def _save(self, content: Path | bytes, key: RunKey, kind: str, suffix: str) -> str:
        path = self.folder.fresh_path(kind, key, suffix)
        with whole_file(path) as draft:
            if isinstance(content, bytes):
                draft.write_bytes(content)
            else:
                shutil.move(content, draft)
        return path.relative_to(self.folder.path).as_posix()
