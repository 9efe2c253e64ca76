"""`earthrecord draft`: from a record to benchmark.yaml."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from earthrecord.authoring.site_loader import claim_data_folder
from earthrecord.drafting.balance import choose_balanced, guessing_scores
from earthrecord.drafting.benchmark_text import benchmark_text, check_may_be_replaced
from earthrecord.drafting.evidence import DraftedQuestion, DraftResult, SiteEvidence
from earthrecord.drafting.review import review_page
from earthrecord.drafting.site_job import SiteDraft, SiteJob
from earthrecord.drafting.sites import Sites, read_sites
from earthrecord.drafting.template import Template
from earthrecord.drafting.templates import TEMPLATES
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.checks import require_extra
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.formatting import pluralize
from earthrecord.views.store import Store

_MOST_QUESTIONS = 2000
_LEAST_WANTED_OF_A_SITE = 20
_SPARE = 2
"""Each site is searched for so many times its share, since other sites may fall short."""


def draft(
    source: StrPath,
    to: StrPath = "benchmark.yaml",
    *,
    count: int = 100,
    seed: int | None = None,
    data_dir: StrPath = "data",
    html: StrPath | None = None,
    json: StrPath | None = None,
    cluster: Any = None,
    templates: Iterable[Template] | None = None,
    progress: Progress | None = None,
) -> DraftResult:
    """Draft up to `count` questions, and write them as a benchmark.yaml that `build` takes.

    Args:
        source: A folder of rasters, an outline, or a YAML file of `sites` with no questions.
        seed: By default the YAML file's, or else 0.
        data_dir: Keeps what is fetched or clipped, so that `build` need not do it again.
        html: Where to write the review page.
        json: Where to write the same evidence as data.
        cluster: A Dask `Client`, or a scheduler's address, on whose workers to draft the sites.
        templates: By default, all of `TEMPLATES`.
    """
    if not 1 <= count <= _MOST_QUESTIONS:
        raise InputError(
            f"--count must be from 1 to {_MOST_QUESTIONS:,}, the most that one file holds."
        )
    progress = progress or Progress()
    by_name = TEMPLATES if templates is None else {each.name: each for each in templates}
    sites = read_sites(Path(source))
    seed = sites.seed if seed is None else seed
    target = Path(to)
    outputs = [target, *(Path(path) for path in (html, json) if path is not None)]
    _check_outputs(outputs, sites)
    if any(
        site.collections or site.clip or site.convert for site in sites.site_list.sites.values()
    ):
        claim_data_folder(Store(data_dir))

    saved_in = target.absolute().with_name(f".{target.name}.sites")
    saved_in.mkdir(parents=True, exist_ok=True)
    share = math.ceil(_SPARE * count / len(sites.site_list.sites))
    job_for = partial(
        SiteJob,
        site_list=sites.site_list if cluster is None else sites.site_list.with_absolute_paths(),
        templates=by_name,
        wanted=min(count, max(_LEAST_WANTED_OF_A_SITE, share)),
        seed=seed,
        data_dir=Path(data_dir).absolute(),
        secrets=[path.absolute() for path in outputs],
        saved_in=saved_in,
        is_saved=all(each is TEMPLATES.get(name) for name, each in by_name.items()),
    )
    jobs = [job_for(name=name) for name in sites.site_list.sites]
    drafts = _draft_sites(jobs, cluster, progress)
    chosen = choose_balanced(_accepted(drafts), by_name, count)
    if len(chosen) < count:
        short = [job for job in jobs if job.wanted < count and drafts[job.name].may_have_more]
        drafts |= _draft_sites([replace(job, wanted=count) for job in short], cluster, progress)
        chosen = choose_balanced(_accepted(drafts), by_name, count)

    evidence = [each.evidence for each in drafts.values()]
    if not chosen:
        raise InputError(_why_there_is_none(evidence))
    site_names, template_names = list(drafts), list(by_name)
    chosen.sort(key=lambda q: (site_names.index(q.spec.site), template_names.index(q.template)))
    result = DraftResult(
        seed=seed,
        count=count,
        shortfall=_shortfall(evidence, len(chosen), count) if len(chosen) < count else None,
        guessing=guessing_scores(chosen, by_name),
        sites=evidence,
        questions=chosen,
    )
    text = benchmark_text(sites.entries(target.parent), [each.spec for each in chosen], seed)
    check_may_be_replaced(target)  # again, since it may have been edited in the meantime
    write_whole(target, text)
    if html is not None:
        write_whole(Path(html), review_page(result))
    if json is not None:
        write_whole(Path(json), result.model_dump_json(by_alias=True) + "\n")
    return result


def _check_outputs(outputs: Sequence[Path], sites: Sites) -> None:
    """Refuse, before any work, to write over the user's files or where the agent would read."""
    check_may_be_replaced(outputs[0])
    site_list = sites.site_list
    taken = {site_list.path.resolve()}
    taken |= {
        site_list.resolve(site.area).resolve() for site in sites.written.values() if site.area
    }
    folders = [site_list.resolve(site.folder) for site in sites.written.values() if site.folder]
    for path in outputs:
        if path.resolve() in taken or path.is_dir():
            raise InputError(
                f"{path} is a folder, or is needed for something else. Name another file."
            )
        taken.add(path.resolve())
        for folder in folders:
            if path.resolve().is_relative_to(folder.resolve()):
                raise InputError(
                    f"{path} would hold the references, and the agent can read all of {folder}. "
                    "Name a file outside that folder."
                )


def _draft_sites(jobs: Sequence[SiteJob], cluster: Any, progress: Progress) -> dict[str, SiteDraft]:
    """Draft each site that is not finished yet. Give all their drafts, in the jobs' order."""
    drafts = {job.name: saved for job in jobs if (saved := job.saved())}
    if drafts:
        progress.note(f"Drafted before, and not again: {pluralize(len(drafts), 'site')}.")
    missing = [job for job in jobs if job.name not in drafts]
    if cluster is None:
        for number, job in enumerate(missing, start=1):
            if len(missing) > 1:
                progress.note(f"Site {number:,} of {len(missing):,}: {job.name}.")
            drafts[job.name] = job.run(progress)
    elif missing:
        require_extra("cluster", "distributed")
        from earthrecord.drafting.cluster import draft_on_cluster

        with progress.bar("Drafting", len(missing), unit="sites") as bar:
            for finished in draft_on_cluster(missing, cluster, progress):
                drafts[finished.evidence.name] = finished
                bar.advance()
    return {job.name: drafts[job.name] for job in jobs}


def _accepted(drafts: Mapping[str, SiteDraft]) -> list[DraftedQuestion]:
    return [question for each in drafts.values() for question in each.questions]


def _describe_rejections(sites: Sequence[SiteEvidence]) -> str:
    reasons = Counter[str]()
    for site in sites:
        for of_template in site.rejections.values():
            reasons.update(of_template)
    if not reasons:
        return "The record is too short or too small for any other template."
    listed = "; ".join(f"{count:,} because {reason}" for reason, count in reasons.most_common(4))
    return f"Of the {pluralize(reasons.total(), 'candidate')} that were rejected: {listed}."


def _shortfall(sites: Sequence[SiteEvidence], written: int, count: int) -> str:
    sentences = [f"The record supports {written:,} of the {count:,} questions that were asked for."]
    if spare := sum(site.accepted for site in sites) - written:
        sentences.append(f"Another {spare:,} passed, but would make the set one-sided.")
    sentences.append(_describe_rejections(sites))
    if refused := sum(site.is_refused for site in sites):
        sentences.append(f"{refused:,} of the {len(sites):,} sites could not be used.")
    return " ".join(sentences)


def _why_there_is_none(sites: Sequence[SiteEvidence]) -> str:
    lines = ["No question could be drafted, and nothing was written."]
    for site in sites:
        lines.append(f"{site.name}: {site.record}")
        if not site.is_refused:
            lines.append(_describe_rejections([site]))
    if any("rule" in site.record for site in sites if site.is_refused):
        lines.append(
            "To give a site rules, describe it in a YAML file, such as "
            "`sites: {mine: {folder: rasters, rules: [...]}}`, and draft from that file."
        )
    return "\n".join(lines)
