"""Running a pipeline in a sandbox that has no labels, and scoring its output outside it."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from earthrecord.errors import Fault
from earthrecord.sandbox import Mount, Sandbox, SandboxSpec, start_sandbox
from earthrecord.sandbox.spec import WORK
from earthrecord.support.temp_folders import temp_folder
from earthrecord.verifier.metrics import BadPredictions, Rules, score_with
from earthrecord.verifier.task import ENTRY_FILE
from earthrecord.verifier.transfer import CannotCopy, copy_out

PIPELINE, INPUTS = "/pipeline", "/inputs"

_TEST_TIMEOUT_FACTOR = 2

Status = Literal["scored", "invalid_submission", "crashed", "timed_out", "invalid_predictions"]


class Grade(NamedTuple):
    """How a pipeline did on one split."""

    status: Status
    score: float | None = None
    cause: str = ""
    """Why there is no score. It can quote the pipeline, so the agent must never see it."""


@dataclass
class Grader:
    """Scores pipelines on the validation and test splits of one task."""

    tests_folder: Path
    rules: Rules
    spec: SandboxSpec
    timeout_s: float
    _running: Sandbox | None = None
    _is_stopped: bool = False

    def grade(self, pipeline: Path, split: str) -> Grade:
        """Run a pipeline on a split's inputs, and score what it writes.

        Raises:
            Fault: The sandbox failed, which says nothing about the pipeline.
        """
        if not (pipeline / ENTRY_FILE).is_file():
            return Grade("invalid_submission", cause=f"It has no {ENTRY_FILE}.")
        inputs = self.tests_folder / split / "inputs"
        labels = self.tests_folder / split / "labels"
        mounts = Mount(source=pipeline, target=PIPELINE), Mount(source=inputs, target=INPUTS)
        with temp_folder() as scratch:
            output = scratch / "output"
            output.mkdir()
            with start_sandbox(self.spec.model_copy(update={"mounts": mounts})) as sandbox:
                self._running = sandbox
                if self._is_stopped:
                    raise Fault("The verifier was stopped.")
                ids = set(os.listdir(inputs))
                failure = self._run(sandbox, output, ids, self._timeout_s_for(split))
            if failure:
                return failure
            try:
                return Grade("scored", score_with(self.rules, output, labels, strict=True).score)
            except BadPredictions as error:
                return Grade("invalid_predictions", cause=str(error))

    def _timeout_s_for(self, split: str) -> float:
        """Allow more time for the test, so that its size alone makes no pipeline fail."""
        if split == "validation":
            return self.timeout_s
        samples = len(os.listdir(self.tests_folder / split / "inputs"))
        validation_samples = len(os.listdir(self.tests_folder / "validation" / "inputs"))
        return _TEST_TIMEOUT_FACTOR * self.timeout_s * max(1, samples / validation_samples)

    def stop(self) -> None:
        """End a grading that another thread has under way, and refuse any later one."""
        self._is_stopped = True
        if self._running:
            self._running.close()

    def _run(self, sandbox: Sandbox, output: Path, ids: set[str], timeout_s: float) -> Grade | None:
        """Run the pipeline, and copy its predictions to `output`. Return its failure, if any."""
        pipeline = sandbox.moved.get(PIPELINE, PIPELINE)
        inputs = sandbox.moved.get(INPUTS, INPUTS)
        work = sandbox.moved.get(WORK, WORK)
        # A file that the host has made unreadable is our fault, not the pipeline's.
        setup = 'mkdir output && ! find "$1/" "$2/" ! -readable 2>&1 | grep -q .'
        if sandbox.run(["sh", "-c", setup, "sh", inputs, pipeline]).status:
            raise Fault(
                "The sandbox's user cannot read the pipeline, or the inputs in "
                f"{self.tests_folder}."
            )
        ran = sandbox.run(
            ["python3", "-B", ENTRY_FILE, inputs, f"{work}/output"],
            cwd=pipeline,
            timeout_s=timeout_s,
            max_output_bytes=2000,
        )
        if ran.timed_out:
            return Grade("timed_out", cause=f"It took more than {timeout_s:g} s.")
        if ran.status:
            stderr = ran.stderr.decode(errors="replace").strip()
            return Grade("crashed", cause=f"It ended with {ran.status}: {stderr}")

        def is_prediction(name: PurePosixPath) -> bool:
            return len(name.parts) == 1 and name.stem in ids and name.suffix in self.rules.suffixes

        try:
            most_bytes = self.spec.resources.work_bytes
            copy_out(
                sandbox, "output", output, most_bytes, follow_links=False, is_wanted=is_prediction
            )
        except CannotCopy as error:
            return Grade("invalid_predictions", cause=f"Of its output: {error}.")
        return None
