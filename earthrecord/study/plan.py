"""The runs that a study should have."""

from collections.abc import Iterator
from dataclasses import dataclass

from earthrecord.agent.briefs import brief, check_setting
from earthrecord.agent.job import Brief
from earthrecord.data import Benchmark, Question
from earthrecord.data.questions import select_questions
from earthrecord.data.views import has_view
from earthrecord.errors import InputError, MissingDataError
from earthrecord.records import RunKey
from earthrecord.study.options import StudyOptions


@dataclass(frozen=True)
class Item:
    """One question version in one setting. Each pass over it is a run."""

    question: Question
    setting: str
    brief: Brief

    @property
    def view(self) -> str | None:
        return self.question.view if self.brief.tools else None

    def key(self, model: str, pass_: int) -> RunKey:
        return RunKey(model, self.setting, self.question.version, self.question.id, pass_)


@dataclass(frozen=True)
class Plan:
    benchmark: Benchmark
    items: list[Item]
    passes: int

    def runs(self, model: str) -> Iterator[tuple[RunKey, Item]]:
        """A question's passes come together, so a study that stops early has whole questions."""
        for item in self.items:
            for pass_ in range(1, self.passes + 1):
                yield item.key(model, pass_), item


def make_plan(options: StudyOptions) -> Plan:
    check_setting(options.setting)
    if options.passes < 1:
        raise InputError(f"The number of passes must be at least 1, not {options.passes}.")
    benchmark = Benchmark.load(options.data_dir)
    questions = select_questions(benchmark.questions, options.ids, options.versions)
    if options.available:
        here = {view for view in {q.view for q in questions} if has_view(options.data_dir, view)}
        questions = [question for question in questions if question.view in here]
        if not questions:
            raise MissingDataError(
                f"No chosen question has its view in {benchmark.folder}. "
                "`earthrecord download --within 50G` fetches those that fit in 50 GB."
            )
    benchmark.check_scorable(questions)
    items = [Item(q, options.setting, brief(q, options.setting)) for q in questions]
    return Plan(benchmark, items, options.passes)
