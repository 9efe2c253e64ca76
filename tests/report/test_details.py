"""The folder beside a private page: pictures of records, and the steps and images of runs."""

import shutil

import pytest
from PIL import Image

from earthrecord.errors import InputError
from earthrecord.report import load_report
from support.benchmarks import question, runs_of, write_benchmark, write_lines
from support.command import earthrecord
from support.model_server import MODEL, ModelServer, Reply, call, seven, steps
from support.rasters import ramp, save

MARKUP = '</script><img src=x onerror="document.title=1"><b id=injected>\u2028'


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One run that computes, looks at an image and fails at a tool, on a site with rasters."""
    root = tmp_path_factory.mktemp("study")
    data = write_benchmark(root / "data", [question("q-1")])
    for year in (2019, 2020):
        save(data / f"views/site/ndvi_{year}-06-01.tif", ramp(0.1, 0.8, "float32"))
    Image.new("RGB", (31, 17), "green").save(root / "seen.png")
    with ModelServer() as server:
        server.script = steps(
            Reply(f"I say {MARKUP}", [("bash", {"command": f"echo '{MARKUP}' $((48000 + 151))"})]),
            call("view_image", path=str(root / "seen.png")),
            call("<i id=injected>"),
            seven,
        )
        flags = ["--model", MODEL, "--sandbox", "none", "--passes", 1]
        earthrecord("run", *flags, env=server.environ, cwd=root)
    return root


@pytest.fixture
def data_dir(study, tmp_path):
    return shutil.copytree(study / "data", tmp_path / "data")


@pytest.fixture
def report(study, data_dir):
    return load_report(study / "results", data_dir=data_dir)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def open_page(browser, path):
    """Open a page, and list the files that it loads and what goes wrong."""
    page, requests, problems = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.goto(path.as_uri())
    return page, requests, problems


def width_of(page, selector):
    return page.locator(selector).evaluate("image => image.decode().then(() => image.naturalWidth)")


def test_pictures_and_steps_load_on_demand_and_model_text_stays_text(report, browser, tmp_path):
    report.write_html(tmp_path / "made/my résultats #1 50%.html", details=True)
    moved = (tmp_path / "made").rename(tmp_path / "moved")
    page, requests, problems = open_page(browser, moved / "my résultats #1 50%.html")
    assert len(requests) == 1

    page.get_by_role("button", name="q-1").click()
    assert width_of(page, "[data-picture] img") > 1000
    assert len(requests) == 2

    page.click("summary")
    assert width_of(page, ".step img") == 31
    command, image, mistake = page.locator(".step").all_text_contents()
    assert f"I say {MARKUP}" in command
    assert f"{MARKUP} 48151" in command
    assert "view_image" in image
    assert "<i id=injected>" in mistake
    assert (page.locator("#injected").count(), page.locator("img").count()) == (0, 2)
    assert page.title().startswith("Private")
    assert (len(requests), problems) == (4, [])


def test_a_page_without_its_folder_says_so(report, browser, tmp_path):
    report.write_html(tmp_path / "page.html", details=True)
    shutil.rmtree(tmp_path / "page-details")
    page, _, _ = open_page(browser, tmp_path / "page.html")
    page.get_by_role("button", name="q-1").click()
    page.click("summary")
    page.get_by_text("The picture could not be loaded. Keep the folder").wait_for()
    page.get_by_text("The steps could not be loaded. Keep the folder").wait_for()


def test_files_are_made_once_and_only_ours_are_removed(report, data_dir, tmp_path):
    folder, own = tmp_path / "page-details", ["notes.txt", "record-1.png", "run-mine.js"]
    folder.mkdir()
    for name in own:
        (folder / name).write_text("Mine.")
    report.write_html(tmp_path / "page.html", details=True)
    first = {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert len(first) == len(own) + 3

    save(data_dir / "views/site/ndvi_2021-06-01.tif", ramp(0.1, 0.8, "float32"))
    report.write_html(tmp_path / "page.html", details=True)
    second = {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert len(second) == len(first)
    assert [name[:7] for name in second if second[name] != first.get(name)] == ["record-"]

    report.write_html(tmp_path / "page.html")
    assert names_in(folder) == own


def test_the_page_to_share_has_no_folder_and_nothing_of_the_runs(report, tmp_path):
    report.write_html(tmp_path / "site/page.html", details=True)
    report.write_html(tmp_path / "site/page.html")
    assert names_in(tmp_path / "site") == ["page.html"]
    source = (tmp_path / "site/page.html").read_text()
    for private in ("48151", "I say", "Question q-1", "page-details", ".eval", str(tmp_path)):
        assert private not in source


def test_a_file_in_the_folders_place_is_left_alone(report, tmp_path):
    (tmp_path / "page-details").write_text("Mine.")
    with pytest.raises(InputError, match="page-details is a file"):
        report.write_html(tmp_path / "page.html", details=True)
    report.write_html(tmp_path / "page.html")
    assert (tmp_path / "page-details").read_text() == "Mine."


def test_what_is_missing_or_damaged_gets_a_note(tmp_path):
    views = ("gone", "empty", "broken")
    data = write_benchmark(tmp_path / "data", [question(view, view=view) for view in views])
    shutil.rmtree(data / "views/gone")
    broken = save(data / "views/broken/ndvi_2020-06-01.tif", ramp(0, 1, "float32", (300, 300)))
    broken.write_bytes(broken.read_bytes()[:2000])
    (tmp_path / "cut.eval").write_bytes(b"PK")
    runs = runs_of("m", "gone", [7], transcript=str(tmp_path / "absent.eval"))
    runs += runs_of("m", "empty", [7], transcript=str(tmp_path / "cut.eval"))
    runs += runs_of("m", "broken", [7])
    write_lines(tmp_path / "runs.jsonl", runs)
    flags = ["--data-dir", data, "--html", tmp_path / "page.html", "--details"]
    said = earthrecord("report", tmp_path / "runs.jsonl", *flags).stderr
    assert "No picture for 3 questions" in said
    assert "No steps for 2 runs" in said
    source = (tmp_path / "page.html").read_text()
    assert source.count("The record could not be drawn") == 2
    for note in ("data were not on disk", "transcript is missing", "Cannot read the transcript"):
        assert note in source
