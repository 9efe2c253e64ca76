"""How runs ended and what it took to get them, in words and as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from earthrecord.agent.setup_check import CHAT_TEMPLATE_ADVICE
from earthrecord.analysis.endings import EMPTY_REPLY, ENDINGS, REFUSED_FORMAT, Endings
from earthrecord.render.blocks import Table, format_count, format_number
from earthrecord.support.formatting import format_list, pluralize


def ending_counts(found: Endings) -> Iterator[str]:
    """Give the counts as sentences, for one model's summary."""
    if found.endings:
        listed = ", ".join(f"{n:,} {_words(ending)}" for ending, n in found.endings.items())
        yield f"Endings: {listed}."
    numbers = {
        "Refused submits": found.refused_submits,
        "Faults": found.faults,
        "Attempts called off": found.called_off,
        "Runs scored on a later attempt": found.repeated_runs,
        "Requests repeated": found.repeated_requests,
    }
    if any(numbers.values()):
        yield " ".join(f"{name}: {number:,}." for name, number in numbers.items() if number)


def ending_warnings(found: Endings, *, can_redo: bool = True) -> Iterator[str]:
    """Say what may make a score less than the model's own."""

    def redo(ending: str) -> str:
        return f" After a repair, `--redo {ending}` does them again." if can_redo else ""

    if found.redone_runs:
        yield (
            f"Redone with --redo: {pluralize(found.redone_runs, 'run')}. The earlier records are "
            "in the study's folder `redone`, and are not scored."
        )
    if found.never_called_a_tool:
        yield f"The model never called a tool. {CHAT_TEMPLATE_ADVICE}"
    if found.overflows_without_tokens:
        yield (
            f"{pluralize(found.overflows_without_tokens, 'run')} ended with a full context and no "
            "tokens: the server's context was too small for the first request, which says nothing "
            f"about the model.{redo('context_overflow')}"
        )
    elif full := found.endings.get("context_overflow"):
        yield (
            f"{pluralize(full, 'run')} ended with a full context. Check that the server gave the "
            f"model all of its context.{redo('context_overflow')}"
        )
    if refused := found.endings.get(REFUSED_FORMAT):
        yield f"{pluralize(refused, 'run')} ended with every submit refused for its format."
    if found.quoted_submits:
        yield (
            f"{pluralize(found.quoted_submits, 'refused submit')} would have been valid without "
            "the "
            'quotes around values such as "2009". The server\'s tool-call parser may add those.'
            f"{redo(REFUSED_FORMAT) if refused else ''}"
        )
    if empty := found.endings.get(EMPTY_REPLY):
        yield f"{pluralize(empty, 'reply', 'replies')} had no text.{redo(EMPTY_REPLY)}"
    if crashed := found.endings.get("agent_error"):
        yield f"The agent crashed in {pluralize(crashed, 'run')}. Each record's `reason` says how."
    if found.runs_without_a_reply:
        yield (
            f"{pluralize(found.runs_without_a_reply, 'run')} ended without any reply of the model. "
            "Check that the agent reaches it."
        )
    if found.replies_without_usage:
        yield (
            f"{pluralize(found.replies_without_usage, 'reply', 'replies')} reported no usage, so "
            "the tokens are too few and the cost is not known."
        )
    if len(found.served_models) > 1:
        yield f"The served model changed within the study: {_with_runs(found.served_models)}."
    elif len(found.system_fingerprints) > 1:
        yield (
            "The server's fingerprint changed within the study, though the model's id did not: "
            f"{_with_runs(found.system_fingerprints)}."
        )


def lower_bound_line(k: int, percent: float) -> str:
    return (
        f"With each run that took another attempt counted as wrong, pass^{k} is at least "
        f"{percent:.1f}%."
    )


def ending_tables(models: Mapping[str, Mapping[str, Any]], measure: str) -> Iterator[Table]:
    """Tabulate each model's `Endings`, given as a dict that has its `lower_bound` too."""
    if not models:
        return
    met = [name for name in ENDINGS if any(name in each["endings"] for each in models.values())]
    yield Table(
        ("model", "runs", *map(_words, met), "refused submits"),
        [
            (
                name,
                format_count(found["runs"]),
                *(format_count(found["endings"].get(ending, 0)) for ending in met),
                format_count(found["refused_submits"]),
            )
            for name, found in models.items()
        ],
        "How the runs ended, in all settings and versions",
        name="endings",
    )
    columns = ("faults", "called_off", "repeated_runs", "redone_runs")
    yield Table(
        ("model", *map(_words, columns), "lower bound"),
        [
            (
                name,
                *(format_count(found[column]) for column in columns),
                format_number(found["lower_bound"]),
            )
            for name, found in models.items()
        ],
        "Attempts that are not scored",
        "Called off: by a cap or a wrong set-up. Repeated runs: scored on an attempt after a fault "
        f"or a --redo. Lower bound: {measure} with each of those counted as wrong.",
        name="attempts",
    )


def _words(ending: str) -> str:
    return ending.replace("_", " ")


def _with_runs(runs: Mapping[str, int]) -> str:
    return format_list([f"{name} ({pluralize(number, 'run')})" for name, number in runs.items()])
