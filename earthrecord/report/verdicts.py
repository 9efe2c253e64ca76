"""Why a run is wrong, in words. They give the reference away."""

from earthrecord.analysis.results import Line, Results
from earthrecord.scoring import reasons
from earthrecord.scoring.conclusion import Reference, conclusion_fields, score_conclusion
from earthrecord.scoring.fields import is_abstention


def why_wrong(reference: Reference, run: Line) -> str | None:
    """Explain in a clause why a run is wrong. Return None exactly when it is scored as right.

    Args:
        reference: That of the run's question, as `reference_of` finds it.
        run: It needs an `answer`, and may have an `ending`.
    """
    if run.get("ending") == "agent_error":
        return "the agent crashed"
    reason = reasons.why_wrong(reference, run["answer"])
    if reason and _rule_refuses_the_truth(reference, run["answer"]):
        return "the reference is insufficient_evidence, which this question's rule never accepts"
    return reason


def reference_of(results: Results, run: Line) -> Line:
    """Find the reference against which one of the results' runs was scored."""
    question = run["question"]
    return results.references[results.questions.get(question, {}).get("pair") or question]


def format_verdict(reason: str | None) -> str:
    """Word the verdict on a run, from what `why_wrong` says of it."""
    return f"wrong: {reason}" if reason else "right"


def ending_of(run: Line) -> str:
    """Say how a run ended, as exactly as its source recorded that."""
    return str(run.get("ending") or run.get("status") or "ok")


def _rule_refuses_the_truth(reference: Reference, answer: object) -> bool:
    """Say whether the answer fails for the quirk that no rule takes an abstention."""
    rule = reference["conclusion"]
    if isinstance(rule, str):
        return False
    truths = {spec["name"]: spec.get("reference") for spec in reference["fields"]}
    if not any(is_abstention(truths[name]) for name in conclusion_fields(reference)):
        return False
    # Under `recovered`, such a reference reads as "not recovered", which can be answered.
    return rule[0] != "recovered" or score_conclusion(reference, answer).abstained
