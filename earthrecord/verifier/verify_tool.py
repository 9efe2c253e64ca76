"""The `verify` tool. It copies a pipeline, has it graded, logs it and tells only the score."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from earthrecord.errors import Fault
from earthrecord.progress import Progress
from earthrecord.sandbox import Sandbox
from earthrecord.support.files import remove_tree
from earthrecord.verifier.grader import Grade, Grader
from earthrecord.verifier.lineage import Lineage, Submission, best_of
from earthrecord.verifier.transfer import CannotCopy, copy_out
from earthrecord.views.checksums import digest, hash_files

START = "/start"
"""Where the agent's sandbox has the pipeline to begin with."""
LARGEST_PIPELINE_BYTES = 20_000_000_000

_CLOCK_STEP_S = 2.0
_LONGEST_NOTE = 200
_FAILURES = {
    "invalid_submission": "It needs predict.py, readable files, no link loop, and at most 20 GB.",
    "crashed": "predict.py ended with an error. Try it on /data/train/inputs.",
    "timed_out": "predict.py took longer than it may.",
    "invalid_predictions": "A prediction is missing, a link, misshapen or not an allowed value.",
}


class VerifyTool:
    """The runner's `HostTool`, over all the attempts of one agent at one task."""

    tool_name = "verify"
    tool_description = "Freeze a pipeline and score it on the sealed validation samples."
    tool_parameters: Mapping[str, str] = {
        "path": "The pipeline's folder. By default, your own `pipeline`.",
        "parent": "The number `n` of the submission that it builds on. By default, the best.",
        "note": "What is new in it, in a few words.",
    }

    def __init__(
        self, lineage: Lineage, grader: Grader, max_calls: int | None, progress: Progress
    ) -> None:
        self._lineage = lineage
        self._grader = grader
        self._max_calls = max_calls
        self._progress = progress
        self._lock = threading.Lock()
        self.elapsed_s = lineage.elapsed_s
        self._earlier_attempts_s = self.elapsed_s
        self._saved_s = self.elapsed_s

    @contextmanager
    def open(self) -> Iterator[None]:
        """Serve calls, and save the clock at the end.

        A submission that came in time is graded to its end, unless the process is stopped.
        """
        try:
            yield
        except BaseException:
            self._grader.stop()
            raise
        finally:
            with self._lock:
                self._lineage.set_clock(self.elapsed_s)

    def begin(self, sandbox: Sandbox) -> None:
        """Start an attempt, with a writable copy of the pipeline to begin with."""
        self._earlier_attempts_s = self.elapsed_s
        script = 'cp -R "$1/." pipeline && chmod -R u+w pipeline'
        copied = sandbox.run(["sh", "-c", script, "sh", sandbox.moved.get(START, START)])
        if copied.status:
            raise Fault(
                f"The pipeline cannot be laid out: {copied.stderr.decode(errors='replace')}"
            )

    def tick(self, working_s: float) -> None:
        """Note the attempt's working time, and save it every few seconds."""
        self.elapsed_s = max(self.elapsed_s, self._earlier_attempts_s + working_s)
        if self.elapsed_s - self._saved_s >= _CLOCK_STEP_S:
            self._saved_s = self.elapsed_s
            self._lineage.set_clock(self.elapsed_s)

    def call(self, sandbox: Sandbox, arguments: Mapping[str, str]) -> str:
        """Grade a pipeline on the validation split, and return the JSON that the agent reads."""
        with self._lock:
            earlier, sign = self._lineage.submissions(), self._grader.rules.sign
            if self._max_calls is not None and len(earlier) >= self._max_calls:
                return json.dumps({"error": "All calls of verify are used up.", "calls_left": 0})
            best = best_of(earlier, sign)
            parent = best
            if named := arguments.get("parent", "").strip():
                parent = next((each for each in earlier if str(each.n) == named), None)
                if parent is None:
                    return json.dumps({"error": "`parent` is not the `n` of a submission."})

            sha256 = self._store_pipeline(sandbox, arguments.get("path") or "pipeline")
            if sha256:
                grade = self._grader.grade(self._lineage.pipeline(sha256), "validation")
            else:
                grade = Grade("invalid_submission")
            score, best_score = grade.score, best.score if best else None
            is_best = score is not None and (best_score is None or sign * (score - best_score) > 0)
            submission = Submission(
                n=len(earlier) + 1,
                elapsed_s=round(self.elapsed_s, 1),
                submission_sha256=sha256,
                parent=parent.n if parent else None,
                generation=parent.generation + 1 if parent else 0,
                status=grade.status,
                score=score,
                best_so_far=score if is_best else best_score,
                note=arguments.get("note", "")[:_LONGEST_NOTE].encode(errors="replace").decode(),
            )
            self._lineage.add(submission)
        self._progress.note(
            _progress_line(submission, self._grader.rules.decimals, is_best=is_best)
        )
        return self._reply(submission, is_best=is_best)

    def end(self, sandbox: Sandbox) -> None:
        """End an attempt. If nothing has a score yet, keep the agent's pipeline for the test."""
        with self._lock:
            has_score = any(each.score is not None for each in self._lineage.submissions())
            if has_score:
                return
            if sha256 := self._store_pipeline(sandbox, "pipeline"):
                self._lineage.set_unverified(sha256)

    def _reply(self, submission: Submission, *, is_best: bool) -> str:
        reply: dict[str, object] = {"n": submission.n, "status": submission.status}
        if submission.score is None:
            reply["meaning"] = _FAILURES[submission.status]
        else:
            reply |= {
                "score": round(submission.score, self._grader.rules.decimals + 2),
                "is_best": is_best,
            }
        if self._max_calls is not None:
            reply["calls_left"] = self._max_calls - submission.n
        return json.dumps(reply)

    def _store_pipeline(self, sandbox: Sandbox, path: str) -> str | None:
        """Copy a folder out of the sandbox. Return its hash, or None if it cannot be copied."""
        store = self._lineage.pipelines
        store.mkdir(exist_ok=True)
        draft = Path(mkdtemp(prefix=".draft-", dir=store))
        try:
            copy_out(sandbox, path, draft, LARGEST_PIPELINE_BYTES, follow_links=True)
            names = [str(file.relative_to(draft)) for file in draft.rglob("*") if file.is_file()]
            sha256 = digest(dict(hash_files(draft, names)))
            if not (store / sha256).exists():
                draft.rename(store / sha256)
            return sha256
        except CannotCopy:
            return None
        finally:
            remove_tree(draft)


def _progress_line(submission: Submission, decimals: int, *, is_best: bool) -> str:
    if submission.score is None:
        outcome = submission.status.replace("_", " ")
    elif is_best:
        outcome = f"{submission.score:.{decimals}f}, the best so far"
    else:
        outcome = f"{submission.score:.{decimals}f}"
    return f"Submission {submission.n}: {outcome}."
