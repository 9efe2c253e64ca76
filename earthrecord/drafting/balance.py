"""Choosing among the accepted questions, so that guessing gets an agent little."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from earthrecord.analysis.baselines import majority_class
from earthrecord.drafting.evidence import Answer, DraftedQuestion
from earthrecord.drafting.template import Template
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, is_right

_MOST_FOR_A_GUESS = 0.25
_SHARE_UNANSWERABLE = 0.05
_MOST_FOR_ONE_ANSWER = {2: 0.5, 3: 0.4}
"""Of a template's questions, by the number of its options."""
_MOST_FOR_ONE_OF_MANY = 0.2
_MOST_FOR_ONE_TEMPLATE = 0.25
_ALWAYS_ALLOWED_OF_A_TEMPLATE = 8


def _no_change(question: DraftedQuestion, template: Template) -> Answer:
    return {each.name: each.no_change for each in template.fields}


def _mid_period(question: DraftedQuestion, template: Template) -> Answer:
    first, last = question.terms.years
    return {"year": (first + last) // 2}


def _abstention(question: DraftedQuestion, template: Template) -> Answer:
    return {each.name: INSUFFICIENT_EVIDENCE for each in template.fields}


_ABSTAIN = "always abstain"
_GUESSES: dict[str, Callable[[DraftedQuestion, Template], Answer]] = {
    "no change": _no_change,
    "mid-period": _mid_period,
    _ABSTAIN: _abstention,
}


def most_with_one_answer(template: Template, questions: int) -> float:
    """Say how many of a template's questions may have a new one's answer before it is refused."""
    options = template.fields[0].options
    count = 0 if callable(options) else len(options)
    return _MOST_FOR_ONE_ANSWER.get(count, _MOST_FOR_ONE_OF_MANY) * (questions + 1)


def most_of_one_template(questions: int) -> float:
    """Say how many of some questions may be of one template. Some can be asked without end."""
    return max(_ALWAYS_ALLOWED_OF_A_TEMPLATE, _MOST_FOR_ONE_TEMPLATE * questions)


def _guesses_that_solve(question: DraftedQuestion, template: Template) -> list[str]:
    reference = question.spec.reference_line()
    return [
        name for name, guess in _GUESSES.items() if is_right(reference, guess(question, template))
    ]


@dataclass(eq=False)
class _Candidate:
    question: DraftedQuestion
    template: Template
    solved_by: list[str]
    answer: Answer = field(default_factory=dict)
    repeats: int = 0
    """How many of the chosen questions of its template its own answer solves."""

    @property
    def season(self) -> str:
        return f"{self.template.name} {self.question.terms.months}"


def choose_balanced(
    questions: Sequence[DraftedQuestion], templates: Mapping[str, Template], count: int
) -> list[DraftedQuestion]:
    """Choose up to `count` questions, each time from the task and the site that have the fewest."""
    waiting = []
    for question in questions:
        template = templates[question.template]
        answer = {each.name: each.reference for each in question.spec.fields}
        waiting.append(
            _Candidate(question, template, _guesses_that_solve(question, template), answer)
        )
    chosen: list[DraftedQuestion] = []
    by_task, by_site, by_template, by_season, by_guess = (Counter[str]() for _ in range(5))

    def is_allowed(candidate: _Candidate) -> bool:
        alike = by_template[candidate.template.name]
        if _ABSTAIN in candidate.solved_by:
            # Only beside an answerable twin, or its wording would give it away.
            return alike > 0 and by_guess[_ABSTAIN] + 0.5 <= _SHARE_UNANSWERABLE * (len(chosen) + 1)
        if alike >= most_of_one_template(len(chosen)):
            return False
        if candidate.repeats >= most_with_one_answer(candidate.template, alike):
            return False
        most_guessed = max(1, _MOST_FOR_A_GUESS * (len(chosen) + 1))
        return all(by_guess[name] + 1 <= most_guessed for name in candidate.solved_by)

    def turn(candidate: _Candidate) -> tuple[int, ...]:
        spec = candidate.question.spec
        return (
            _ABSTAIN not in candidate.solved_by,
            by_task[spec.task],
            by_site[spec.site],
            spec.altered is None,
            by_template[candidate.template.name],
            by_season[candidate.season],
            candidate.repeats,
        )

    while len(chosen) < count and (
        best := min(filter(is_allowed, waiting), key=turn, default=None)
    ):
        waiting.remove(best)
        spec = best.question.spec
        chosen.append(best.question)
        by_task[spec.task] += 1
        by_site[spec.site] += 1
        by_template[best.template.name] += 1
        by_season[best.season] += 1
        by_guess.update(best.solved_by)
        reference = spec.reference_line()
        for other in waiting:
            if other.template is best.template:
                other.repeats += is_right(reference, other.answer)
    return chosen


def guessing_scores(
    questions: Sequence[DraftedQuestion], templates: Mapping[str, Template]
) -> dict[str, float]:
    """Score each way of guessing, in percent of the questions."""
    specs = {question.spec.id: question.spec for question in questions}
    by_majority = majority_class(
        {name: spec.shared_keys() for name, spec in specs.items()},
        {name: spec.reference_line() for name, spec in specs.items()},
    )
    solved = Counter({"majority": sum(by_majority.values()), **dict.fromkeys(_GUESSES, 0)})
    for question in questions:
        solved.update(_guesses_that_solve(question, templates[question.template]))
    return {name: round(100 * count / len(questions), 1) for name, count in solved.items()}
