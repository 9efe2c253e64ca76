"""The `verify` tool. It freezes a submission, has it graded, logs it and tells only the score."""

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
from earthrecord.verifier.lineage import Lineage, Submission, best_of
from earthrecord.verifier.sealed import Grader, Verdict
from earthrecord.verifier.transfer import Unfit, copy_out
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
        self._lineage, self._grader, self._progress = lineage, grader, progress
        self._max_calls, self._lock = max_calls, threading.Lock()
        self._earlier_s = self._saved_s = self.elapsed_s = lineage.elapsed_s

    @contextmanager
    def open(self) -> Iterator[None]:
        """A submission that came in time is graded to its end, unless the process is stopped."""
        try:
            yield
        except BaseException:
            self._grader.stop()
            raise
        finally:
            with self._lock:
                self._lineage.set_clock(self.elapsed_s)

    def begin(self, sandbox: Sandbox) -> None:
        self._earlier_s = self.elapsed_s
        script = 'cp -R "$1/." pipeline && chmod -R u+w pipeline'
        copied = sandbox.run(["sh", "-c", script, "sh", sandbox.moved.get(START, START)])
        if copied.status:
            raise Fault(
                f"The pipeline cannot be laid out: {copied.stderr.decode(errors='replace')}"
            )

    def tick(self, working_s: float) -> None:
        self.elapsed_s = max(self.elapsed_s, self._earlier_s + working_s)
        if self.elapsed_s - self._saved_s >= _CLOCK_STEP_S:
            self._saved_s = self.elapsed_s
            self._lineage.set_clock(self.elapsed_s)

    def call(self, sandbox: Sandbox, arguments: Mapping[str, str]) -> str:
        with self._lock:
            earlier, sign = self._lineage.submissions(), self._grader.rules.sign
            if self._max_calls is not None and len(earlier) >= self._max_calls:
                return json.dumps({"error": "All calls of verify are used up.", "calls_left": 0})
            parent = best = best_of(earlier, sign)
            if named := arguments.get("parent", "").strip():
                parent = next((each for each in earlier if str(each.n) == named), None)
                if parent is None:
                    return json.dumps({"error": "`parent` is not the `n` of a submission."})
            sha256, verdict = self._freeze(sandbox, arguments.get("path") or "pipeline"), None
            if sha256:
                verdict = self._grader.grade(self._lineage.pipeline(sha256), "validation")
            status, score, _ = verdict or Verdict("invalid_submission")
            best_score = best.score if best else None
            is_best = score is not None and (best_score is None or sign * (score - best_score) > 0)
            submission = Submission(
                n=len(earlier) + 1,
                elapsed_s=round(self.elapsed_s, 1),
                submission_sha256=sha256,
                parent=parent.n if parent else None,
                generation=parent.generation + 1 if parent else 0,
                status=status,
                score=score,
                best_so_far=score if is_best else best_score,
                note=arguments.get("note", "")[:_LONGEST_NOTE].encode(errors="replace").decode(),
            )
            self._lineage.add(submission)
        outcome = status.replace("_", " ") if score is None else f"{score:.2f}"
        self._progress.note(f"Submission {submission.n}: {outcome}{', the best so far' * is_best}.")
        reply: dict[str, object] = {"n": submission.n, "status": status}
        reply |= (
            {"meaning": _FAILURES[status]}
            if score is None
            else {"score": round(score, 4), "is_best": is_best}
        )
        if self._max_calls is not None:
            reply["calls_left"] = self._max_calls - submission.n
        return json.dumps(reply)

    def end(self, sandbox: Sandbox) -> None:
        with self._lock:
            has_score = any(each.score is not None for each in self._lineage.submissions())
            if not has_score and (sha256 := self._freeze(sandbox, "pipeline")):
                self._lineage.set_left(sha256)

    def _freeze(self, sandbox: Sandbox, path: str) -> str | None:
        """Gives the hash under which it is kept."""
        (store := self._lineage.pipeline("")).mkdir(exist_ok=True)
        draft = Path(mkdtemp(prefix=".draft-", dir=store))
        try:
            copy_out(sandbox, path, draft, LARGEST_PIPELINE_BYTES, follow_links=True)
            names = [str(file.relative_to(draft)) for file in draft.rglob("*") if file.is_file()]
            sha256 = digest(dict(hash_files(draft, names)))
            if not (store / sha256).exists():
                draft.rename(store / sha256)
            return sha256
        except Unfit:
            return None
        finally:
            remove_tree(draft)
