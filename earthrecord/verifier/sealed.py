"""Runs a frozen pipeline where there is no label, and scores what it wrote out here."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from earthrecord.errors import Fault
from earthrecord.sandbox import Mount, Sandbox, SandboxSpec, start_sandbox
from earthrecord.sandbox.spec import WORK
from earthrecord.support.temp_folders import owned_folder
from earthrecord.verifier.metrics import BadPredictions, Rules, score_with
from earthrecord.verifier.task import ENTRY_FILE
from earthrecord.verifier.transfer import Unfit, copy_out

PIPELINE, INPUTS = "/pipeline", "/inputs"

_TEST_SLACK = 2

Status = Literal["scored", "invalid_submission", "crashed", "timed_out", "invalid_predictions"]


class Verdict(NamedTuple):
    status: Status
    score: float | None = None
    cause: str = ""
    """It can quote the pipeline, so it is for people and never for the agent."""


@dataclass
class Grader:
    sealed: Path
    rules: Rules
    spec: SandboxSpec
    timeout_s: float
    _running: Sandbox | None = None
    _is_stopped: bool = False

    def grade(self, pipeline: Path, split: str) -> Verdict:
        """Raises Fault if the sandbox fails, which says nothing about the pipeline."""
        if not (pipeline / ENTRY_FILE).is_file():
            return Verdict("invalid_submission", cause=f"It has no {ENTRY_FILE}.")
        inputs, labels = self.sealed / split / "inputs", self.sealed / split / "labels"
        mounts = Mount(source=pipeline, target=PIPELINE), Mount(source=inputs, target=INPUTS)
        with owned_folder() as scratch:
            (output := scratch / "output").mkdir()
            with start_sandbox(self.spec.model_copy(update={"mounts": mounts})) as self._running:
                if self._is_stopped:
                    raise Fault("The verifier was stopped.")
                if failure := self._run(
                    self._running, output, set(os.listdir(inputs)), self._time_for(split)
                ):
                    return failure
            try:
                return Verdict("scored", score_with(self.rules, output, labels, strict=True).score)
            except BadPredictions as error:
                return Verdict("invalid_predictions", cause=str(error))

    def _time_for(self, split: str) -> float:
        """A pipeline that was verified in time must not lose its one test to the split's size."""
        if split == "validation":
            return self.timeout_s
        own, verified = (
            len(os.listdir(self.sealed / name / "inputs")) for name in (split, "validation")
        )
        return _TEST_SLACK * self.timeout_s * max(1, own / verified)

    def stop(self) -> None:
        """From another thread."""
        self._is_stopped = True
        if self._running:
            self._running.close()

    def _run(
        self, sandbox: Sandbox, output: Path, ids: set[str], timeout_s: float
    ) -> Verdict | None:
        pipeline, inputs, work = (
            sandbox.moved.get(path, path) for path in (PIPELINE, INPUTS, WORK)
        )
        # Or a mode that the host gave its files would count against the pipeline.
        setup = 'mkdir output && ! find "$1/" "$2/" ! -readable 2>&1 | grep -q .'
        if sandbox.run(["sh", "-c", setup, "sh", inputs, pipeline]).status:
            raise Fault(
                f"The sandbox's user cannot read the pipeline, or the inputs in {self.sealed}."
            )
        ran = sandbox.run(
            ["python3", "-B", ENTRY_FILE, inputs, f"{work}/output"],
            cwd=pipeline,
            timeout_s=timeout_s,
            max_output_bytes=2000,
        )
        if ran.timed_out:
            return Verdict("timed_out", cause=f"It took more than {timeout_s:g} s.")
        if ran.status:
            said = ran.stderr.decode(errors="replace").strip()
            return Verdict("crashed", cause=f"It ended with {ran.status}: {said}")

        def is_prediction(name: PurePosixPath) -> bool:
            return len(name.parts) == 1 and name.stem in ids and name.suffix in self.rules.suffixes

        try:
            most_bytes = self.spec.resources.work_bytes
            copy_out(
                sandbox, "output", output, most_bytes, follow_links=False, is_wanted=is_prediction
            )
        except Unfit as error:
            return Verdict("invalid_predictions", cause=f"Of its output: {error}.")
        return None
