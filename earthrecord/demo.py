"""The demo: the sample benchmark, and both baselines on all its versions."""

from pathlib import Path

from earthrecord.agent.models import QUESTION_BASELINES
from earthrecord.data.questions import read_questions
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.report import load_report
from earthrecord.sample import write_sample
from earthrecord.sandbox.choice import check_backend_name
from earthrecord.study import StudyOptions, StudyResult, run_models
from earthrecord.support.files import StrPath, whole_folder, write_json
from earthrecord.views.opening import store_built_views

PAGE = "report.html"

_MARKER = "sample.json"


def run_demo(
    data_dir: StrPath = "demo/data",
    out: StrPath = "demo/results",
    *,
    sandbox: str = "auto",
    progress: Progress | None = None,
) -> list[StudyResult]:
    """Generate the sample if need be, run the baselines, and write the page. No image is built."""
    progress = progress or Progress()
    check_backend_name(sandbox)
    ensure_sample(data_dir, progress=progress)
    options = StudyOptions(
        data_dir=data_dir, out=out, full=True, sandbox=sandbox, build_image=False
    )
    results = run_models(QUESTION_BASELINES, options, progress)
    if any(result.runs for result in results):
        load_report(out, data_dir=data_dir, labels=None).write_html(Path(out, PAGE), details=True)
    return results


def ensure_sample(data_dir: StrPath, seed: int = 0, progress: Progress | None = None) -> None:
    """Put the sample in a new or empty folder. It appears whole, and replaces nothing."""
    folder = Path(data_dir)
    if (folder / _MARKER).exists():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} holds something other than the sample, and is left as it is. "
            "Give the demo a new or empty --data-dir."
        )
    (progress or Progress()).note(f"Generating the synthetic sample benchmark in {folder}.")
    with whole_folder(folder) as draft:
        write_sample(draft, seed)
        store_built_views(draft, read_questions(draft))
        write_json(draft / _MARKER, {"synthetic": True, "seed": seed})
