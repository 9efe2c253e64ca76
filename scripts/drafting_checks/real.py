"""Drafts on the real records, judged by what is known to have happened there."""

from collections import Counter

from drafting_checks.common import describe, draft_sites, show
from earthrecord.errors import InputError
from support import real_records
from support.ground_truth import is_unanswerable
from support.known_events import KNOWN_EVENTS


def draft_real_site(work, options, name):
    """Draft on one site alone. Return the result, or the reason why there is none."""
    folder = work / name
    sites = real_records.real_sites(folder, [name])
    try:
        return draft_sites(folder, sites, count=options.count, seed=options.real_seed)
    except InputError as error:
        return error.message


def questions_of(outcome):
    return [] if isinstance(outcome, str) else outcome.questions


def rejections_of(outcome, templates):
    """Say why the candidates of some templates were rejected, the commonest reason first."""
    if isinstance(outcome, str):
        return " ".join(outcome.split())
    reasons = Counter()
    for template in templates:
        reasons.update(outcome.sites[0].rejections.get(template, {}))
    return "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(3))


def report_real(outcomes, targets):
    rows = []
    for name, outcome in outcomes.items():
        if isinstance(outcome, str):
            print(f"No question on {name}: {outcome}")
            rows.append([name, "-", 0, 0, 0, 0])
        else:
            specs = [question.spec for question in outcome.questions]
            altered = sum(spec.altered is not None for spec in specs)
            tasks = len({spec.task for spec in specs})
            unanswerable = sum(map(is_unanswerable, outcome.questions))
            rows.append(
                [name, outcome.sites[0].candidates, len(specs), tasks, unanswerable, altered]
            )
    header = ["Site", "Candidates", "Questions", "Tasks", "Unanswerable", "Altered versions"]
    show("Questions on the real records", header, rows)

    rows, checks = [], []
    for event in KNOWN_EVENTS:
        outcome = outcomes[event.site]
        verdicts = [(question, event.verdict(question)) for question in questions_of(outcome)]
        showing = [question for question, verdict in verdicts if verdict is True]
        against = [question for question, verdict in verdicts if verdict is False]
        for question in showing[:1]:
            print(f"Found on {event.site}, {describe(question)}")
        for question in against:
            print(f"Contradicts what is known of {event.site}, {describe(question)}")
        text = f"{event.site}: {len(against)} of {len(verdicts)} contradict what is known"
        checks.append((text, bool(verdicts) and not against))
        if event.is_artefact:
            finding = "Asserted" if against else "Not asserted"
        elif showing:
            finding = f"Found, by {len(showing)}"
        else:
            reasons = rejections_of(outcome, event.templates)
            finding = f"Not found: {reasons}"
            is_explained = bool(verdicts and reasons)
            checks.append((f"{event.site}: not found, and the evidence says why", is_explained))
        rows.append([event.site, event.text, finding, len(against)])
    show("What is known of them", ["Site", "Known", "In the draft", "Contradicting"], rows)

    for text, is_met in checks:
        targets.check(text, is_met)
    refusal = outcomes["bc-stretched"]
    is_refused = isinstance(refusal, str) and "stretched" in refusal.replace("bc-stretched", "")
    targets.check("the stretched files are refused as such", is_refused)
    for name in real_records.MODIS_SITES:
        count = len(questions_of(outcomes[name]))
        targets.check(f"{name} gives {count} questions", count >= 15)
