"""Opening the private page of 1,518 runs in Chromium, beside the page to share.

Each run has a real transcript of 20 commands and two images. The questions are those of the
invented study, so there are no records to draw.
"""

import json
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from benchmarking import Targets
from playwright.sync_api import Browser, sync_playwright

from earthrecord.analysis import load_runs
from earthrecord.progress import Progress
from earthrecord.report import load_report
from earthrecord.study import StudyOptions, run_study
from earthrecord.support.formatting import format_size
from support.benchmarks import question, write_benchmark, write_lines
from support.model_server import MODEL, ModelServer, call, seven, steps
from support.shared import SHARED_DATA

STUDY = SHARED_DATA / "earthrecord/study"
RUNS = 1518
OPENINGS = 7
DRAW = "import numpy, PIL.Image as I; I.fromarray(numpy.random.randint(0, 255, (200, 300), 'u1'))"
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def make_transcript(work: Path) -> Path:
    """Run a scripted model once."""
    replies = [call("bash", command=f"seq {n} 500") for n in range(18)]
    for image in (work / "a.png", work / "b.png"):
        replies.append(call("bash", command=f'python3 -c "{DRAW}.save({str(image)!r})"'))
        replies.append(call("view_image", path=str(image)))
    data = write_benchmark(work / "data", [question("q")])
    with ModelServer() as server:
        os.environ.update(server.environ)
        server.script = steps(*replies, seven)
        options = StudyOptions(data_dir=data, out=work / "one", sandbox="none", passes=1)
        (run,) = run_study(MODEL, options, Progress(quiet=True)).runs.values()
    return work / "one" / run.transcript


def write_runs(work: Path) -> Path:
    """Give each of one model's runs a transcript of its own name, and an answer of usual length."""
    transcript = make_transcript(work)
    runs = [run for run in load_runs(STUDY / "runs.jsonl.gz") if run["model"] == "model-a"][:RUNS]
    assert len(runs) == RUNS
    for number, run in enumerate(runs):
        run["transcript"] = str(work / f"{number}.eval")
        os.link(transcript, run["transcript"])
        run["answer"] = (run["answer"] or {}) | {"method_summary": "I took the median. " * 40}
    return write_lines(work / "runs.jsonl", runs)


def seconds_to_open(browser: Browser, path: Path) -> float:
    """Time a page up to its first complete paint. It may load no other file."""
    with browser.new_page(offline=True) as page:
        requests = []
        page.on("request", requests.append)
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.evaluate(PAINTED)
        seconds = time.perf_counter() - started
    assert len(requests) == 1
    return seconds


def seconds_to_show_steps(browser: Browser, path: Path) -> float:
    with browser.new_page(offline=True) as page:
        page.goto(path.as_uri())
        page.locator(".questions button").last.click()
        started = time.perf_counter()
        page.locator("summary:visible").first.click()
        page.wait_for_function("() => document.querySelector('.step img')?.naturalWidth")
        return time.perf_counter() - started


def write_with_all_inside(page: Path, folder: Path, path: Path) -> None:
    """Write the page as it would be with the text of all steps in it, though with no image."""
    texts = []
    for script in folder.glob("*.js"):
        for step in json.loads(script.read_text().partition("=")[2].rstrip(";\n")):
            texts.append(f"<li><b>{step['tool']}</b><pre>{step['result']}</pre></li>")
    path.write_text(page.read_text().replace("</main>", f"<ol hidden>{''.join(texts)}</ol></main>"))


def main(work: Path) -> None:
    targets = Targets()
    report = load_report(write_runs(work), data_dir=STUDY)
    pages = {name: work / f"{name}.html" for name in ("public", "private", "whole")}
    report.write_html(pages["public"])
    writing_s = []
    for _ in range(2):
        started = time.perf_counter()
        report.write_html(pages["private"], details=True)
        writing_s.append(time.perf_counter() - started)
    folder = work / "private-details"
    write_with_all_inside(pages["private"], folder, pages["whole"])
    folder_bytes = sum(path.stat().st_size for path in folder.iterdir())
    print(
        f"The page has {format_size(pages['private'].stat().st_size)}, and its folder "
        f"{format_size(folder_bytes)}."
    )
    targets.check(
        f"writing it again: {writing_s[0] / writing_s[1]:.0f} times as fast as at first "
        f"({writing_s[1]:.1f} s against {writing_s[0]:.0f} s)",
        writing_s[0] >= 10 * writing_s[1],
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        rounds = [
            [seconds_to_open(browser, path) for path in pages.values()] for _ in range(OPENINGS)
        ]
        steps_s = seconds_to_show_steps(browser, pages["private"])
    public_s, private_s, whole_s = map(statistics.median, zip(*rounds, strict=True))
    targets.check(
        f"opening it: {private_s / public_s:.1f} times as long as the page to share "
        f"({private_s:.2f} s against {public_s:.2f} s)",
        private_s <= 2 * public_s,
    )
    targets.check(
        f"opening it: {whole_s / private_s:.1f} times as fast as with the steps' text inside",
        whole_s >= 2 * private_s,
    )
    print(f"A run's steps and images appear after {steps_s:.2f} s.")
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
