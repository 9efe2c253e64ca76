"""The runs that a study should have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from earthrecord.agent.briefs import CLOSED_BOOK, brief, check_setting
from earthrecord.agent.job import Brief
from earthrecord.agent.phrasing import Phrasing, read_phrasing
from earthrecord.data import VERSIONS, Benchmark, Question
from earthrecord.data.questions import sites_of
from earthrecord.engine.shards import groups_in_shard
from earthrecord.errors import InputError, MissingDataError
from earthrecord.records import RunKey
from earthrecord.study.options import StudyOptions
from earthrecord.study.pilot import pilot_order
from earthrecord.support.files import StrPath
from earthrecord.support.text import read_text
from earthrecord.views.opening import has_view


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
    items: list[Item] = field(repr=False)
    passes: int
    descriptions: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Of the tools, in place of ours."""
    is_pilot: bool = False
    """Its questions are a draw from those that were chosen."""

    @cached_property
    def sites(self) -> dict[str, str]:
        """The site view of each view."""
        originals = {q.id for q in self.benchmark.questions if q.version == "original"}
        lines = [question for question in self.benchmark.questions if question.id in originals]
        return {i.question.view: i.question.view for i in self.items} | sites_of(lines, lines)

    def warnings(self) -> list[str]:
        """Name the benchmark's lines that are left out, and the odd ones among those planned."""
        return [*self.benchmark.refusals, *self.benchmark.doubts(i.question for i in self.items)]

    def shard(self, number: int, count: int) -> "Plan":
        """Keep one of `count` parts, which are whole sites with about as many runs each."""
        own = groups_in_shard((self.sites[i.question.view] for i in self.items), (number, count))
        return replace(self, items=[i for i in self.items if self.sites[i.question.view] in own])

    def runs(self, model: str) -> Iterator[tuple[RunKey, Item]]:
        """List a model's runs. A question's passes come together, so whole questions end first."""
        for item in self.items:
            for pass_ in range(1, self.passes + 1):
                yield item.key(model, pass_), item


def make_plan(options: StudyOptions) -> Plan:
    """Read the benchmark, and choose the questions and settings that the options ask for."""
    check_setting(options.setting)
    if options.passes < 1:
        raise InputError(f"The number of passes must be at least 1, not {options.passes}.")
    if options.sample is not None and options.sample < 1:
        raise InputError(f"A pilot needs at least 1 question, not {options.sample}.")
    if options.seed and options.sample is None:
        raise InputError("--seed goes with --sample.")
    if options.full and (options.setting, *options.versions) != ("record", "original"):
        raise InputError("--full sets the versions and the settings. Leave out the other flags.")
    benchmark = Benchmark.load(options.data_dir)
    versions = VERSIONS if options.full else options.versions
    questions = benchmark.select(options.ids, versions)
    originals = [question for question in questions if question.version == "original"]
    asked = {options.setting: questions}
    if options.full:
        asked[CLOSED_BOOK] = originals
    if options.with_no_image:
        asked.setdefault("no_image", [q for q in originals if q.class_ == "recognition"])
    phrasing = read_phrasing(options.prompts_from) if options.prompts_from else None
    prompts = _prompts(options, {setting for setting in asked if asked[setting]}, phrasing)
    items = [Item(q, s, brief(q, s, prompts[s])) for s in asked for q in asked[s]]
    whole = Plan(benchmark, items, options.passes, phrasing.descriptions if phrasing else {})
    # Shards first: machines that hold different views, and a pilot, must still agree on them.
    plan = whole.shard(*options.shard) if options.shard else whole
    if options.available and plan.items:
        plan, whole = _available(plan), _available(whole)
    return _pilot(plan, whole, options.sample, options.seed) if options.sample else plan


def _pilot(plan: Plan, whole: Plan, size: int, seed: int) -> Plan:
    """Keep the items of `plan` whose questions are among those drawn from `whole`."""
    order = pilot_order((item.question for item in whole.items), seed)
    drawn = set(order[:size])
    items = [item for item in plan.items if item.question.id in drawn]
    return replace(plan, items=items, is_pilot=size < len(order))


def _available(plan: Plan) -> Plan:
    folder = plan.benchmark.folder
    here = {view for view in {i.question.view for i in plan.items} if has_view(folder, view)}
    if not here:
        raise MissingDataError(
            f"No chosen question has its view in {folder}. "
            "`earthrecord download --within 50G` fetches those that fit in 50 GB."
        )
    return replace(plan, items=[item for item in plan.items if item.question.view in here])


def _prompts(
    options: StudyOptions, settings: set[str], phrasing: Phrasing | None
) -> dict[str, str | None]:
    """Choose each setting's prompt. One that speaks of /data is not given to the closed book."""
    if phrasing:
        if options.system_prompt or options.closed_book_prompt:
            raise InputError("Give --prompts-from or prompts of your own, not both.")
        prompts = dict.fromkeys(settings, phrasing.system_prompt)
        return {**prompts, CLOSED_BOOK: phrasing.closed_book_prompt}
    files: dict[str, StrPath | None] = dict.fromkeys(settings, options.system_prompt)
    if CLOSED_BOOK in settings and (options.closed_book_prompt or len(settings) > 1):
        files[CLOSED_BOOK] = options.closed_book_prompt
    return {setting: _read_prompt(Path(file)) if file else None for setting, file in files.items()}


def _read_prompt(file: Path) -> str:
    if prompt := read_text(file).strip():
        return prompt
    raise InputError(f"The prompt in {file} is empty.")
