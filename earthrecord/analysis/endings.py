"""How a model's runs ended, and what it took to get them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from earthrecord.analysis.tally import Tally, pass_score
from earthrecord.records import RunKey
from earthrecord.records.attempts import UnscoredAttempt
from earthrecord.records.run import LIMIT_ENDINGS, Ending

Record = Mapping[str, Any]

REFUSED_FORMAT = "refused_format"
"""No answer was taken, though the model gave one that did not fit the schema."""
EMPTY_REPLY = "empty_reply"
"""A suite's reply without any text."""
ENDINGS = (*get_args(Ending), REFUSED_FORMAT, EMPTY_REPLY)


def ending_of(run: Record) -> str | None:
    """Name how a run ended, more exactly than its `ending` does. None if that is not recorded."""
    ending: str | None = run.get("ending")
    if run.get("refused_submits") and ending in (*LIMIT_ENDINGS, "no_answer"):
        return REFUSED_FORMAT
    answer = run["answer"]
    is_reply = isinstance(answer, dict) and answer.keys() == {"text", "cut"}
    if is_reply and ending == "submitted" and not answer["text"].strip():
        return EMPTY_REPLY
    return ending


def key_of(run: Record) -> RunKey:
    """Make the key of a run that is given as a plain dict."""
    return RunKey(run["model"], run["setting"], run["version"], run["question"], run["pass"])


@dataclass(frozen=True)
class Endings:
    """Counts over one model's runs."""

    runs: int
    endings: dict[str, int]
    refused_submits: int | None
    """None if no record says."""
    quoted_submits: int
    faults: int
    called_off: int
    repeated_runs: int
    """Runs that were scored only after a fault or a `--redo`."""
    redone_runs: int
    repeated_requests: int
    replies_without_usage: int
    runs_without_a_reply: int
    """The user's agent ended without having asked the model."""
    overflows_without_tokens: int
    """The first release scored a context that was too small for a run's first request."""
    never_called_a_tool: bool
    served_models: dict[str, int]
    """The number of runs in which the server reported each."""
    system_fingerprints: dict[str, int]


def count_endings(runs: Collection[Record], attempts: Collection[UnscoredAttempt]) -> Endings:
    """Count a model's recorded runs, and the unscored attempts at those and at its missing ones."""

    def total(name: str) -> int:
        return sum(run.get(name) or 0 for run in runs)

    def runs_by(name: str) -> dict[str, int]:
        counts = Counter[str]()
        for run in runs:
            counts.update(list(run.get(name) or ()))
        return dict(counts.most_common())

    endings = Counter(map(ending_of, runs))
    kinds = Counter(attempt.kind for attempt in attempts)
    counts_refusals = any(run.get("refused_submits") is not None for run in runs)
    called = {_called_tools(run) for run in runs}
    return Endings(
        runs=len(runs),
        endings={ending: endings[ending] for ending in ENDINGS if endings[ending]},
        refused_submits=total("refused_submits") if counts_refusals else None,
        quoted_submits=total("quoted_submits"),
        faults=kinds["fault"],
        called_off=kinds["called_off"],
        repeated_runs=len(repeated_keys(attempts) & set(map(key_of, runs))),
        redone_runs=len({attempt.key for attempt in attempts if attempt.kind == "redone"}),
        repeated_requests=total("repeated_requests"),
        replies_without_usage=total("replies_without_usage"),
        runs_without_a_reply=sum(
            run.get("replies") == 0 and run["ending"] not in ("submitted", "refusal")
            for run in runs
        ),
        overflows_without_tokens=sum(map(_is_overflow_without_tokens, runs)),
        never_called_a_tool=False in called and True not in called and not endings["submitted"],
        served_models=runs_by("served_models"),
        system_fingerprints=runs_by("system_fingerprints"),
    )


def repeated_keys(attempts: Iterable[UnscoredAttempt]) -> set[RunKey]:
    """Find the runs that got another chance. One that a cap or the set-up stopped did not."""
    return {attempt.key for attempt in attempts if attempt.kind != "called_off"}


def lower_bound(
    verdicts: Iterable[Mapping[RunKey, bool]], repeated: Collection[RunKey], k: int
) -> float | None:
    """Compute pass^k in percent with each repeated run counted as wrong. None if there is none.

    Args:
        verdicts: For each question, whether each of its finished runs was right.
    """
    tallies = []
    has_repeated = False
    for runs in verdicts:
        first_tries = [right for key, right in runs.items() if key not in repeated]
        tallies.append(Tally(len(runs), sum(first_tries)))
        if len(first_tries) < len(runs):
            has_repeated = True
    score = pass_score(tallies, k)
    return score.percent_range[0] if score and has_repeated else None


def _called_tools(run: Record) -> bool | None:
    """Say whether the model called a tool. None if the record does not show it."""
    if run.get("replies") is not None:
        called: bool | None = run["called_tools"]
        return called
    # The first release recorded only the calls of other tools than `submit`.
    if run.get("tool_calls"):
        return True
    return False if run.get("ending") == "message_limit" else None


def _is_overflow_without_tokens(run: Record) -> bool:
    has_tokens = run.get("input_tokens") or run.get("output_tokens") or run.get("replies")
    return run.get("ending") == "context_overflow" and not has_tokens
