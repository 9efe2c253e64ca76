"""`earthrecord pack --format harbor`: a task for each question version."""

import hashlib
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earthrecord import scoring
from earthrecord.agent.briefs import brief
from earthrecord.agent.program import ANSWER_FILE
from earthrecord.authoring.harbor.grade import fits
from earthrecord.authoring.harbor.images import ImageWriter
from earthrecord.authoring.harbor.layout import task_config, write_task, write_texts
from earthrecord.authoring.packing import checksums_of, load_whole_benchmark
from earthrecord.data import Benchmark, Question
from earthrecord.data.questions import VERSIONS, sites_of
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records import RunLimits
from earthrecord.scoring import INSUFFICIENT_EVIDENCE
from earthrecord.scoring.reward import reward
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath, whole_folder
from earthrecord.support.formatting import format_list
from earthrecord.support.sheets import write_csv
from earthrecord.views.opening import open_views
from earthrecord.views.published import gated_terms
from earthrecord.views.store import Store

IMAGE_NAME = "earthrecord-site"

_HERE = Path(__file__).parent
_GRADING_S = 120
_TEST_SCRIPT = f"""#!/bin/sh
cd "$(dirname "$0")"
exec python3 -E -s -B grade.py {ANSWER_FILE} /logs/verifier/reward.json
"""
_NOTES = {"confidence": 100, "datasets_used": [], "method_summary": "The reference.", "caveats": ""}


@dataclass(frozen=True)
class HarborPack:
    """What `pack_harbor` wrote."""

    tasks: int
    images: int
    warnings: list[str]


def pack_harbor(
    folder: StrPath,
    data_dir: StrPath = "data",
    *,
    ids: Sequence[str] | None = None,
    sites: Sequence[str] | None = None,
    versions: Sequence[str] = VERSIONS,
    image_name: str = IMAGE_NAME,
    progress: Progress | None = None,
) -> HarborPack:
    """Write questions as Harbor tasks into a new or empty folder, whole or not at all.

    Args:
        sites: Only the questions about these. Split by site to keep a test unseen.
        image_name: The images' repository, such as one in your registry. Each gets a tag of it.
    """
    folder, progress = Path(folder), progress or Progress()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Remove it, or name another folder.")
    if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9]([a-z0-9._/-]*[a-z0-9])?", image_name):
        raise InputError(f"{image_name!r} is no name of an image. Use lower case, and no tag.")
    benchmark = load_whole_benchmark(data_dir)
    selected = benchmark.select(ids, versions)
    site_of_view = sites_of(selected, benchmark.questions)  # refuses a pair with no original
    site_of = {q.id: q.view for q in benchmark.questions if q.version == "original"}
    chosen = _of_sites(selected, site_of, sites)
    solutions = {(q.id, q.version): _right_answer(q, benchmark.reference(q)) for q in chosen}
    questions = [each for each in chosen if solutions[each.id, each.version]]
    warnings = [
        f"{name} ({version}) is left out: no answer that fits its schema earns the reward."
        for (name, version), solution in solutions.items()
        if not solution
    ]
    if not questions:
        raise InputError(" ".join(warnings) or "None of those questions is about those sites.")
    warnings += _split_sites(questions, site_of)
    terms = gated_terms(data_dir, benchmark.questions)

    with whole_folder(folder) as draft:
        images = _write_images(
            draft, benchmark.folder, questions, site_of_view, image_name, progress
        )
        rows = []
        for question in questions:
            # Some stacks show the agent this name, so it is made without the version.
            image = images[question.view]
            name = hashlib.sha256(ascii((question.id, image[-16:])).encode()).hexdigest()[:12]
            solution = solutions[question.id, question.version]
            _write_task(draft / "tasks" / name, question, benchmark, image, solution)
            site = site_of[question.id]
            rows.append(
                {"task": name, "question": question.id, "version": question.version, "site": site}
            )
        write_csv(draft / "tasks.csv", list(rows[0]), rows)
        if terms:
            write_texts(draft, {"TERMS.txt": terms})
    return HarborPack(len(rows), len(set(images.values())), [*warnings, *filter(None, [terms])])


def _of_sites(
    questions: list[Question], site_of: Mapping[str, str], sites: Sequence[str] | None
) -> list[Question]:
    if sites is None:
        return questions
    known = sorted(set(site_of.values()))
    for site in sites:
        if site not in known:
            raise unknown_name_error("site", site, known)
    return [each for each in questions if site_of[each.id] in sites]


def _split_sites(questions: list[Question], site_of: Mapping[str, str]) -> Iterator[str]:
    """Warn if the questions that stay behind would be no fair test after training on these."""
    packed = {each.id for each in questions}
    here = {site for name, site in site_of.items() if name in packed}
    if both := sorted(here & {site for name, site in site_of.items() if name not in packed}):
        yield (
            f"Other questions about {format_list(both)} are not in this pack. To keep a test "
            "unseen, split by whole sites with --sites."
        )


def _right_answer(question: Question, reference: Mapping[str, Any]) -> dict[str, Any] | None:
    """Make an answer that fits the schema and earns the reward, if the reference allows one."""
    schema = brief(question, "record").answer_schema or {}
    truths = {spec["name"]: spec.get("reference") for spec in reference["fields"]}
    answer: dict[str, Any] = {}
    for field in question.fields:
        truth, form = truths.get(field.name), schema["properties"][field.name]
        # A null may stand for a word, such as that the ground never recovered.
        candidates = field.words if truth is None else [truth, str(truth), *field.words]
        fitting = (each for each in [*candidates, INSUFFICIENT_EVIDENCE] if fits(each, form))
        answer[field.name] = next(fitting, None)
    answer |= _NOTES
    return answer if fits(answer, schema) and reward(reference, answer) else None


def _write_images(
    pack: Path,
    data_dir: Path,
    questions: list[Question],
    site_of_view: Mapping[str, str],
    name: str,
    progress: Progress,
) -> dict[str, str]:
    """Write what the images are built from, and give each view's image."""
    by_site = defaultdict(list)
    for view in dict.fromkeys(question.view for question in questions):
        by_site[site_of_view[view]].append(view)
    writer, store = ImageWriter(pack, name), Store(data_dir)
    images: dict[str, str] = {}
    needed = [view for views in by_site.values() for view in views]
    with (
        open_views(data_dir, needed, progress) as opened,
        progress.bar("Packing", len(by_site), unit="sites") as bar,
    ):
        for views in by_site.values():
            images |= writer.add_site({opened[v]: checksums_of(store, opened[v]) for v in views})
            bar.advance()
    writer.finish()
    return images


def _write_task(
    folder: Path, question: Question, benchmark: Benchmark, image: str, solution: object
) -> None:
    asked = brief(question, "record")
    metadata = {"question": question.id, "task": question.task or ""}
    config = task_config(folder.name, metadata, ANSWER_FILE, RunLimits().working_time_s, _GRADING_S)
    config["environment"]["docker_image"] = image
    config["agent"]["user"], config["verifier"]["user"] = "agent", "root"
    instruction = (_HERE / "instruction.md").read_text("utf-8")
    key = {"reference": benchmark.reference(question), "schema": asked.answer_schema}
    texts = {
        "instruction.md": instruction.format(
            system_prompt=asked.system_prompt,
            question=asked.user_message,
            answer_file=ANSWER_FILE,
            schema=json.dumps(asked.answer_schema, ensure_ascii=False),
        ),
        "solution/solve.sh": "#!/bin/sh\n"
        f"printf %s {shlex.quote(json.dumps(solution))} > {ANSWER_FILE}",
        "tests/test.sh": _TEST_SCRIPT,
        "tests/reference.json": json.dumps(key),
        "tests/grade.py": (_HERE / "grade.py").read_text("utf-8"),
        "tests/earthrecord/__init__.py": '"""A copy of the scorer."""',
    }
    for path in Path(scoring.__file__).parent.glob("*.py"):
        texts[f"tests/earthrecord/scoring/{path.name}"] = path.read_text("utf-8")
    write_task(folder, config, texts)
