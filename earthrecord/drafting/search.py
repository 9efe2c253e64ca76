"""Searching one record for questions: drawing cases, and keeping those that pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from earthrecord.drafting.balance import choose_balanced, most_of_one_template, most_with_one_answer
from earthrecord.drafting.case import Case
from earthrecord.drafting.consensus import NO_CLEAR_ANSWER, Rejected
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.duplicates import is_near_duplicate
from earthrecord.drafting.evidence import Answer, DraftedQuestion, Terms
from earthrecord.drafting.examining import Finding, check_the_ground, examine, plain_answer
from earthrecord.drafting.months import Months
from earthrecord.drafting.pairs import PairProver, alterable_years, trial_placebos
from earthrecord.drafting.panel import Panel
from earthrecord.drafting.pictures import chart_of, maps_of
from earthrecord.drafting.record import Record
from earthrecord.drafting.seasons import choose_seasons
from earthrecord.drafting.template import Template
from earthrecord.drafting.wording import unanswerable_question
from earthrecord.scoring import is_right

_DRAWS_IN_A_TURN = 12
_FRUITLESS_DRAWS = 120
"""After so many in a row, a template is given up for a season. With several seasons, sooner."""
_FRUITLESS_EXAMINATIONS = 16
_FRUITLESS_DRAWS_FOR_A_PAIR = 30
_SHARE_WITH_PAIRS = 0.15
_WANTED_FOR_EACH_UNANSWERABLE = 15


class _Kept(NamedTuple):
    case: Case
    answer: Answer
    reference: dict[str, object]


class Search:
    """Draws cases of every template in turn, until it has enough questions or finds no more."""

    def __init__(
        self,
        site: str,
        record: Record,
        templates: Mapping[str, Template],
        prover: PairProver,
        seed: int,
        wanted: int,
        advance: Callable[[], object],
    ) -> None:
        self.questions: list[DraftedQuestion] = []
        self.rejections: dict[str, Counter[str]] = defaultdict(Counter)
        self._site = site
        self._record = record
        self._templates = templates
        self._prover = prover
        self._seed = f"{seed} {site}"
        self._plots = record.area.divisions()
        self._thinned = trial_placebos(record, self._seed)
        self._kept: dict[str, list[_Kept]] = defaultdict(list)
        self._tried: set[tuple[str, Case]] = set()
        self._drawn = Counter[str]()
        self._examined = Counter[str]()
        self._wanted = wanted
        self._advance = advance

    def run(self) -> bool:
        """Search for questions that make a balanced set. Say whether there may be more."""
        wanted = self._wanted
        seasons = choose_seasons(self._record)
        for number, months in enumerate(seasons, start=1):
            self._search_pairs(months, _SHARE_WITH_PAIRS * wanted * number / len(seasons))
            self._search_season(months, number / len(seasons), len(seasons))
            self._search_unseen(months)
            for record in (self._record, *self._thinned):
                record.forget()
        is_full = any(len(kept) >= most_of_one_template(wanted) for kept in self._kept.values())
        return is_full or self._usable_count() >= wanted

    def _usable_count(self) -> int:
        return len(choose_balanced(self.questions, self._templates, self._wanted))

    def _search_season(self, months: Months, part: float, seasons: int) -> None:
        """Search until the set has a part of what is wanted, or no template gives any more."""
        goal, most_alike = part * self._wanted, part * most_of_one_template(self._wanted)
        draws = {
            name: Draws(self._record, self._plots, months, f"{self._seed} {name} {months}")
            for name in self._templates
            if len(self._kept[name]) < most_alike
        }
        share = min(1, 2 / seasons)
        last_success = {name: (self._drawn[name], self._examined[name]) for name in draws}
        while draws:
            for template in self._next_turns(list(draws)):
                name = template.name
                for _ in range(_DRAWS_IN_A_TURN):
                    if self._try_one(template, draws[name], self._answerable):
                        last_success[name] = self._drawn[name], self._examined[name]
                        break
                drawn, examined = last_success[name]
                if (
                    len(self._kept[name]) >= most_alike
                    or self._drawn[name] - drawn >= share * _FRUITLESS_DRAWS
                    or self._examined[name] - examined >= share * _FRUITLESS_EXAMINATIONS
                ):
                    del draws[name]
            # A rare kind of question, such as the date of a fire, is looked for to the end.
            if self._usable_count() >= goal:
                draws = {name: each for name, each in draws.items() if not self._kept[name]}

    def _search_pairs(self, months: Months, goal: float) -> None:
        """Draw cases where two satellites overlap, and keep those whose pairs can be proved."""
        years = alterable_years(self._record, months)
        templates = [each for each in self._templates.values() if each.can_be_altered and years]
        draws = Draws(
            self._record, self._plots, months, f"{self._seed} {months} pairs", alterable_years=years
        )
        fruitless = 0
        for template in cycle(templates):
            pairs = sum(question.spec.altered is not None for question in self.questions)
            if pairs >= goal or fruitless == _FRUITLESS_DRAWS_FOR_A_PAIR:
                return
            fruitless = 0 if self._try_one(template, draws, self._with_pairs) else fruitless + 1

    def _with_pairs(self, name: str, panel: Panel) -> Finding:
        finding = self._answerable(name, panel)
        altered = self._prover.alteration(finding)
        if altered is None:
            raise Rejected("it was drawn for a pair, and no fair alteration was found")
        proofs = {"altered": altered.proof}
        # The placebo is the altered version's control: other files, and the same answer.
        if placebo := self._prover.placebo(finding):
            proofs["placebo"] = placebo
        spec = finding.spec.model_copy(update={"altered": altered.spec, "placebo": bool(placebo)})
        return replace(finding, spec=spec, pair_proofs=proofs)

    def _search_unseen(self, months: Months) -> None:
        """Draw cases in the record's gaps, of the templates that have an answerable question."""
        for name in dict.fromkeys(question.template for question in self.questions):
            if not self._templates[name].can_be_unanswerable:
                continue
            seed = f"{self._seed} {name} {months} unseen"
            draws = Draws(self._record, self._plots, months, seed, wants_unseen=True)
            for _ in range(_DRAWS_IN_A_TURN):
                unanswerable = sum(not question.votes for question in self.questions)
                if unanswerable * _WANTED_FOR_EACH_UNANSWERABLE > self._wanted:
                    return
                if self._try_one(self._templates[name], draws, self._unanswerable):
                    break

    def _next_turns(self, names: Sequence[str]) -> list[Template]:
        """Choose, for each task, the template that has been drawn least often."""
        by_task: dict[str, Template] = {}
        for name in sorted(names, key=lambda name: (len(self._kept[name]), self._drawn[name])):
            by_task.setdefault(self._templates[name].task, self._templates[name])
        return list(by_task.values())

    def _try_one(
        self, template: Template, draws: Draws, make_question: Callable[[str, Panel], Finding]
    ) -> bool:
        """Draw a case, and say whether it became a question."""
        self._drawn[template.name] += 1
        case = template.draw(draws)
        if case is None or (template.name, case) in self._tried:
            return False
        self._tried.add((template.name, case))
        name = f"{self._site}-{template.name.replace('_', '-')}-{self._drawn[template.name]}"
        panel = Panel(self._record, template, case)
        try:
            finding = make_question(name, panel)
        except Rejected as reason:
            self.rejections[template.name][str(reason)] += 1
            return False
        self._kept[template.name].append(_Kept(case, finding.answer, finding.spec.reference_line()))
        self.questions.append(self._with_evidence(finding))
        self._advance()
        return True

    def _answerable(self, name: str, panel: Panel) -> Finding:
        template = panel.template
        check_the_ground(panel)
        answer = plain_answer(panel)
        if answer is None:
            raise Rejected("too little was seen")
        if answer[template.fields[0].name] is None:
            raise Rejected(NO_CLEAR_ANSWER)
        self._refuse_duplicate(panel, answer)
        kept = self._kept[template.name]
        repeats = sum(is_right(each.reference, answer) for each in kept)
        # One more than a balanced set allows, since another site may supply the other answers.
        if repeats >= most_with_one_answer(template, len(kept)) + 1:
            raise Rejected("its answer is too common")
        self._examined[template.name] += 1
        return examine(name, self._site, panel, answer, self._thinned)

    def _unanswerable(self, name: str, panel: Panel) -> Finding:
        """Make a question with no answer, if nothing at all saw one of the case's periods."""
        case = panel.case
        is_unseen = any(
            self._record.has_no_look(plot, case.months, period)
            for plot in case.plots
            for period in case.periods
        )
        if not is_unseen:
            raise Rejected("too much was seen to call it unanswerable")
        self._refuse_duplicate(panel, {})
        spec = unanswerable_question(name, self._site, panel)
        check = "No scene of any product in the view saw this ground in a period that it names."
        return Finding(panel, spec, [], [check])

    def _refuse_duplicate(self, panel: Panel, answer: Answer) -> None:
        for kept in self._kept[panel.template.name]:
            if is_near_duplicate(panel.case, answer, kept.case, kept.answer):
                raise Rejected("it nearly repeats another question")

    def _with_evidence(self, finding: Finding) -> DraftedQuestion:
        panel, case, spec = finding.panel, finding.panel.case, finding.spec
        terms = Terms(
            index=case.index,
            months=case.months.numbers,
            years=(case.years[0], case.years[-1]),
            earlier=(case.earlier[0], case.earlier[-1]) if case.earlier else None,
            plots=[plot.box for plot in case.plots if not plot.is_whole],
            threshold=case.threshold or None,
            percent=case.percent or None,
        )
        return DraftedQuestion(
            spec=spec,
            template=panel.template.name,
            terms=terms,
            votes=finding.votes,
            checks=finding.checks,
            pair_proofs=finding.pair_proofs,
            chart=chart_of(panel),
            maps=maps_of(panel, finding.answer),
        )
