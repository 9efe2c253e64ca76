"""The HTML report, in a real browser."""

import pytest

from earthrecord.report import load_report
from earthrecord.suites import SuiteOptions, score_suite, write_suite_sample
from earthrecord.verifier import VerifierResult, make_task
from earthrecord.verifier.lineage import Submission
from support.benchmarks import question, reference, runs_of, write_benchmark, write_lines

MARKUP = '</script><img src=x onerror="document.title=1"><b id=injected>'


@pytest.fixture
def opened(browser, tmp_path):
    def opened(report, details=False, **options):
        report.write_html(tmp_path / "page.html", details=details)
        page, problems = browser.new_page(offline=True, **options), []
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on(
            "request", lambda request: request.is_navigation_request() or problems.append(request)
        )
        page.goto((tmp_path / "page.html").as_uri())
        assert problems == []
        return page

    return opened


@pytest.fixture
def report(tmp_path):
    lines = [question("a", question=f"Secret words {MARKUP}"), question("b", task=MARKUP)]
    lines.append(question("unanswerable", **{"class": "insufficient_evidence"}))
    references = [
        reference("a", 48151),
        reference("b"),
        reference("unanswerable", "insufficient_evidence"),
    ]
    data = write_benchmark(tmp_path / "data", lines, references)
    runs = runs_of(
        MARKUP, "a", [0] * 3, answer={"count": 48151, "method_summary": f"Mine {MARKUP}"}
    )
    write_lines(tmp_path / "runs.jsonl", runs + runs_of(MARKUP, "b", [7, 7, 62342]))
    return load_report(tmp_path / "runs.jsonl", data_dir=data)


@pytest.mark.slow
def test_the_page_draws_the_figures_and_filters_the_questions(opened, golden_study):
    page = opened(
        load_report(golden_study, data_dir=golden_study), viewport={"width": 390, "height": 800}
    )
    assert page.locator("section").count() == 9
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#leaderboard .value").first.inner_text() == "78.8 [73.5, 84.1]"
    track, bar = (
        page.locator(f"#leaderboard .{name}").first.bounding_box() for name in ("track", "bar")
    )
    assert bar["width"] / track["width"] == pytest.approx(0.788, abs=0.02)
    page.select_option("[name=task]", "Season")
    assert page.locator(".questions tbody:visible").count() == 12
    page.fill("[name=words]", "no such words")
    assert page.locator("[name=shown]").inner_text() == "0 of 226"


@pytest.mark.slow
def test_it_follows_the_systems_theme_and_has_a_switch(opened, report):
    colour = "getComputedStyle(document.body).backgroundColor"
    light, dark = (opened(report, color_scheme=scheme) for scheme in ("light", "dark"))
    assert light.evaluate(colour) != dark.evaluate(colour)
    light.click("#theme")
    assert light.evaluate(colour) == dark.evaluate(colour)


def test_the_page_to_share_gives_nothing_away(opened, report):
    source = opened(report).content()
    for secret in ("48151", "62342", "Secret words", "Mine ", "unanswerable", "Private:"):
        assert secret not in source


def test_the_detailed_page_is_private_and_model_text_stays_text(opened, report):
    page = opened(report, details=True)
    page.get_by_role("button", name="a", exact=True).click()
    shown = page.locator(".details:visible").inner_text()
    assert all(part in shown for part in (f"Secret words {MARKUP}", f"Mine {MARKUP}", "48151"))
    assert page.locator("img, #injected").count() == 0
    assert page.title().startswith("Private")


def test_a_suites_page_shows_names_as_text_and_fetches_nothing(tmp_path, browser):
    patches = write_suite_sample("bigearthnet-txt", tmp_path / "data").parent
    name = "<img src=x onerror=alert(1)>.jsonl"
    path = (patches / "predictions.jsonl").rename(tmp_path / name)
    score_suite("bigearthnet-txt", path, SuiteOptions(data_dir=patches)).write_html(
        tmp_path / "r.html"
    )
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())
    assert name in page.inner_text(".lead")
    assert "mcq_accuracy" in page.inner_text("#overall")
    assert "released no scorer" in page.inner_text("#conventions")
    assert len(requests) == 1


@pytest.mark.slow
def test_the_lineage_is_drawn_and_notes_stay_text(tmp_path, browser):
    task = make_task("sample", None, tmp_path / "task")
    facts = {"submission_sha256": "0" * 64, "status": "scored", "note": "<img src=x>"}
    log = [(None, 0, 50, 50), (1, 1, 70, 70), (1, 1, 60, 70), (2, 2, None, 70)]
    submissions = [
        Submission(n=n, elapsed_s=600 * n, parent=p, generation=g, score=s, best_so_far=b, **facts)
        for n, (p, g, s, b) in enumerate(log, start=1)
    ]
    VerifierResult(task, "m", tmp_path, submissions, 3000, None, None, []).write_html(
        tmp_path / "r.html"
    )
    page = browser.new_page()
    page.goto((tmp_path / "r.html").as_uri())
    first, best, worse, failed = (
        dot.bounding_box() for dot in page.locator("#progress circle").all()
    )
    assert best["y"] < worse["y"] < first["y"] <= failed["y"]
    assert first["x"] < best["x"] < worse["x"]
    assert (page.locator("#lineage .guide").count(), page.locator("img").count()) == (3, 0)
    assert "20.0 minutes" in page.inner_text("table")
