"""What every suite shares: the study, the commands, the page, and other packages' suites."""

import json
import shutil
import tarfile
import zipfile

import pyarrow
import pytest
from pyarrow import parquet

from earthrecord.errors import InputError, MissingDataError
from earthrecord.report import load_report
from earthrecord.suites import SuiteOptions, run_suite, score_suite, suite_names, write_suite_sample
from earthrecord.suites.archives import dataset_file
from earthrecord.suites.figures import intervals, mean_of
from support.benchmarks import write_lines
from support.command import earthrecord
from support.hub_server import Hub
from support.model_server import MODEL, HttpError, Reply, call, steps, text_of
from support.shared import CHECKOUT
from support.suites import QUIET, read_lines, scored

BEN = "bigearthnet-txt"


@pytest.fixture
def patches(tmp_path):
    return write_suite_sample(BEN, tmp_path / "patches").parent


@pytest.fixture
def ask(model_server, patches, study_dir):
    model_server.script = lambda request: Reply("Yes.")

    def ask(**options):
        return run_suite(
            BEN, MODEL, SuiteOptions(data_dir=patches, out=study_dir, **options), QUIET
        )

    return ask


@pytest.mark.parametrize("name", suite_names())
def test_each_sample_scores_and_says_that_it_is_synthetic(name, tmp_path):
    predictions = write_suite_sample(name, tmp_path / "data")
    result = score_suite(name, predictions, SuiteOptions(data_dir=tmp_path / "data"), QUIET)
    assert result.is_complete
    assert any(0 < value < result.full_scale for value in result.overall.values())
    assert "synthetic" in result.warnings[0]
    assert not result.missing
    assert any("ours" in rule.lower() or "EO-Gym" in rule for rule in result.conventions)


def test_a_sample_never_overwrites_a_dataset(patches):
    (patches / "SYNTHETIC.txt").unlink()
    with pytest.raises(InputError, match="holds other files"):
        write_suite_sample(BEN, patches)


def test_a_larger_limit_and_a_rerun_pay_only_for_what_is_missing(ask, model_server):
    assert "3 of 8 items" in " ".join(ask(limit=3).warnings)
    assert len(model_server.requests) == 3
    whole = ask()
    assert (len(model_server.requests), whole.overall["binary_accuracy"]) == (8, 100)
    assert ask().overall == whole.overall
    assert len(model_server.requests) == 8
    assert model_server.requests[0].body["temperature"] == 0
    assert "tools" not in model_server.requests[0].body


@pytest.mark.slow
def test_a_fault_is_no_wrong_answer_and_is_asked_again(ask, model_server):
    model_server.script = lambda r: (
        HttpError(400) if "water" in text_of(r.messages[0]) else Reply("a")
    )
    broken = ask()
    assert (broken.is_complete, broken.overall) == (False, {})
    assert "2 runs met faults" in " ".join(broken.warnings)
    model_server.script, model_server.requests = lambda request: Reply("yes"), []
    assert ask().overall["binary_accuracy"] == 100
    assert len(model_server.requests) == 2


def test_a_cap_stops_the_suite_without_figures(ask, model_server):
    result = ask(max_tokens=300, max_samples=1)
    assert (len(model_server.requests), result.overall) == (3, {})
    assert "Stopped at --max-tokens 300" in " ".join(result.warnings)


def test_a_refusal_and_a_cut_reply_are_the_models_own_and_are_reported(ask, model_server):
    def script(request):
        if "water" in text_of(request.messages[0]):
            return Reply("yes", finish_reason="content_filter")
        return Reply("", finish_reason="length")

    model_server.script = script
    result = ask()
    assert (result.overall["binary_accuracy"], len(result.unreadable)) == (0, 8)
    assert "2 requests ended by refusal" in " ".join(result.warnings)
    assert "6 replies met the limit" in " ".join(result.warnings)


def test_what_the_model_sees_cannot_change_within_a_study_but_the_reading_can(ask, model_server):
    ask(limit=1)
    with pytest.raises(InputError, match='option images: was "rgb", now "sar"'):
        ask(settings={"images": "sar"})
    assert ask(limit=1, settings={"box_scale": 1000}).is_complete
    assert len(model_server.requests) == 1


def test_a_missing_image_or_judges_key_shows_before_any_request(ask, model_server, patches):
    with pytest.raises(Exception, match="ANTHROPIC_API_KEY"):
        ask(judge="anthropic/judge")
    next(patches.rglob("*_B04.tif")).unlink()
    with pytest.raises(MissingDataError, match="1 of 6 image files"):
        ask()
    assert not model_server.requests


def test_a_damaged_image_costs_only_its_own_items(ask, patches):
    next(patches.rglob("*_B04.tif")).write_text("no image")
    assert "4 of 8 replies" in ask().standing


@pytest.mark.slow
def test_the_command_writes_replies_that_score_the_same(model_server, patches, tmp_path):
    model_server.script = lambda request: Reply("a) yes [0 0, 0.5 0.4] a lake")
    where = ["--data-dir", patches, "--out", tmp_path / "out"]
    outputs = ["--predictions", tmp_path / "p.jsonl", "--json", tmp_path / "run.json"]
    earthrecord("suite", "run", BEN, "--model", MODEL, *where, *outputs)
    earthrecord("suite", "score", BEN, tmp_path / "p.jsonl", *where, "--json", tmp_path / "s.json")
    ran = json.loads((tmp_path / "run.json").read_text())
    again = json.loads((tmp_path / "s.json").read_text())
    assert ran["overall"] == again["overall"]
    assert (ran["overall"]["mIoU"], ran["by_type"]["mcq"]["mcq_accuracy"]) == (40, 50)


def test_a_suite_whose_tools_live_elsewhere_says_what_to_do(tmp_path):
    said = earthrecord("suite", "run", "eo-gym", "--model", MODEL, status=2).stderr
    assert "earthrecord suite score eo-gym" in said
    said = earthrecord("suite", "fetch", "ovearth", "--data-dir", tmp_path, status=2).stderr
    assert (
        f"modelscope download --dataset earth-insights/OVEarth-bench --local_dir {tmp_path}" in said
    )


@pytest.mark.slow
def test_a_dataset_on_the_hub_is_fetched(patches, tmp_path):
    with Hub(patches).serving() as hub:
        fetch = ["suite", "fetch", BEN, "--data-dir", tmp_path / "new"]
        refused = earthrecord(*fetch, env=hub.environ, status=2).stderr
        assert "Cannot fetch BIFOLD-BigEarthNetv2-0/BigEarthNet.txt" in refused
        assert "hf download" in refused
        assert "8 items" in earthrecord(*fetch, "--source", "lab/record", env=hub.environ).stdout


def test_a_whole_repository_is_fetched(tmp_path):
    with Hub(write_suite_sample("rsfaith", tmp_path / "hub").parent).serving() as hub:
        fetch = ["suite", "fetch", "rsfaith", "--source", "lab/record"]
        assert "4 items" in earthrecord(*fetch, env=hub.environ, cwd=tmp_path).stdout
    assert len(list(tmp_path.glob("data/rsfaith/*/*/images/*.jpg"))) == 5


def test_missing_and_damaged_rows_stay_in_the_denominator(patches, tmp_path):
    path = write_lines(tmp_path / "p.jsonl", [{"ID": 1, "response": "yes"}, {"response": "yes"}])
    path.write_text(path.read_text() + '{"ID": 5, "respo')
    result = score_suite(BEN, path, SuiteOptions(data_dir=patches), QUIET)
    assert (result.overall["binary_accuracy"], len(result.missing)) == (50, 7)
    assert "2 rows could not be read" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            [{"ID": 1, "response": "yes"}, {"ID": "1", "response": "no"}],
            "line 2: '1' is there twice",
        ),
        ([{"ID": 99, "response": "yes"}], "has no item '99'"),
        ([{"ID": 1, "reply": "yes"}], "Rename the column"),
        ([], "holds no prediction"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(rows, cause, patches, tmp_path):
    with pytest.raises(InputError, match=cause):
        scored(BEN, rows, patches, tmp_path)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("rsfaith", {"question_id": "SYN-Q1", "response": {"id": 7}}),
        (BEN, {"ID": 1, "response": ""}),
        ("ovearth", {"query_id": "pond-1", "bbox": "somewhere"}),
        ("earth-bench", {"question_id": "1", "answer": ""}),
        ("eo-gym", {"uid": "ships-2:traj0", "conversations": [{"role": "user", "content": "2"}]}),
        ("univearth", {"UID": 1, "stdout": "Done"}),
        ("univearth", {"UID": 1, "code": "import ee", "printed": "A", "exit_code": 0}),
    ],
)
def test_a_file_in_which_no_row_can_be_read_is_refused(name, row, tmp_path):
    folder = write_suite_sample(name, tmp_path / "data").parent
    with pytest.raises(InputError, match=r"No row .*predictions\.jsonl"):
        scored(name, [row], folder, tmp_path)


def test_an_unreadable_row_is_scored_alone_if_its_file_has_readable_ones(patches, tmp_path):
    rows = [{"ID": 1, "response": "Hard to say."}, {"ID": 2, "response": "a"}]
    assert scored(BEN, rows, patches, tmp_path, ids=["1"]).unreadable == ["1"]


def test_the_reference_beside_an_empty_reply_is_not_taken_for_it(patches, tmp_path):
    rows = [{"ID": 1, "output": "yes", "response": None}, {"ID": 2, "response": "a"}]
    assert scored(BEN, rows, patches, tmp_path).overall["binary_accuracy"] == 0


def test_a_spreadsheet_scores_like_json_lines(patches, tmp_path):
    rows = read_lines(patches / "predictions.jsonl")
    lines = ["Id;Response", *(f'{row["ID"]}.0;"{row["response"]}"' for row in rows), ";"]
    (tmp_path / "p.csv").write_bytes("\r\n".join(lines).encode("utf-16"))
    result = score_suite(BEN, tmp_path / "p.csv", SuiteOptions(data_dir=patches), QUIET)
    assert result.overall == scored(BEN, rows, patches, tmp_path).overall


def test_intervals_widen_when_the_items_of_an_image_agree():
    metrics = {"share": mean_of("right")}

    def interval(items_per_image):
        all_wrong_or_right = [{"items": items_per_image, "right": n} for n in (0, items_per_image)]
        images = [all_wrong_or_right[i % 2] for i in range(400 // items_per_image)]
        return intervals(metrics, images)["share"]

    low, high = interval(1)
    wide_low, wide_high = interval(16)
    assert (low, high) == pytest.approx((0.451, 0.549), abs=0.006)  # 0.5 +- 1.96 * 0.5 / 20
    assert wide_high - wide_low > 3 * (high - low)


@pytest.fixture
def installed_examples(tmp_path, monkeypatch):
    info = tmp_path / "site" / "lab_suites-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-suites\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[earthrecord.suites]\nclouds = cloud_suite:Clouds\ngauges = gauge_suite:Gauges\n"
        "broken = absent_module:Suite\n"
    )
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(CHECKOUT / "examples")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
def test_another_packages_suite_brings_its_own_server_and_packages(
    installed_examples, model_server, require_backend, tmp_path
):
    model_server.script = steps(
        call("highest_level", path="levels.txt"),
        lambda request: Reply("yes" if float(request.results[0]) > 3 else "no"),
    )
    write_suite_sample("gauges", tmp_path / "data")
    sandbox = require_backend("docker")
    options = SuiteOptions(data_dir=tmp_path / "data", out=tmp_path / "out", sandbox=sandbox)
    assert run_suite("gauges", MODEL, options, QUIET).overall == {"accuracy": 1, "calls": 1}


def test_another_package_adds_a_suite_through_an_entry_point(
    installed_examples, model_server, tmp_path
):
    model_server.script = lambda request: Reply("**Yes**")
    write_suite_sample("clouds", tmp_path / "data")
    options = SuiteOptions(data_dir=tmp_path / "data", out=tmp_path / "out")
    assert run_suite("clouds", MODEL, options, QUIET).overall == {"accuracy": 0.5}
    listed = earthrecord("suite", "list").stdout
    assert "clouds: Clouds (run and score)" in listed
    assert "broken cannot be loaded" in listed
    assert "-O box_scale=1" in listed


@pytest.mark.parametrize("name", ["../escaped", "/tmp/escaped"])
def test_an_archive_cannot_write_outside_its_folder(name, tmp_path):
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(InputError, match="lies outside"):
        dataset_file(tmp_path, "images/1.tif", "images.zip", QUIET)
    assert not list(tmp_path.rglob("escaped"))


def test_an_archive_that_unpacks_beyond_reason_is_refused_at_its_header(tmp_path):
    member = tarfile.TarInfo("images/1.jpg")
    member.size = 1 << 40
    with pyarrow.output_stream(tmp_path / "assets.tar.zst") as stream:
        stream.write(member.tobuf())
    with pytest.raises(InputError, match="unpacks to more than 100 MB"):
        dataset_file(tmp_path, "images/1.jpg", "assets.tar.zst", QUIET)


def test_rows_copied_from_the_dataset_are_never_scored_by_their_gold(patches, tmp_path):
    rows = parquet.read_table(patches / "BigEarthNet.txt.parquet").to_pylist()
    with pytest.raises(InputError, match="Rename the column"):
        scored(BEN, [row | {"model_output": "?"} for row in rows], patches, tmp_path)
    rows[0]["response"] = "no"
    assert scored(BEN, rows, patches, tmp_path).overall["binary_accuracy"] == 0


def test_replies_are_not_reused_for_other_images(ask, patches):
    ask()
    one, other = patches.rglob("*_B04.tif")
    one.write_bytes(other.read_bytes())
    with pytest.raises(InputError, match="its images have changed"):
        ask()


def test_the_main_report_does_not_take_a_suites_study_for_its_own(ask, study_dir, data_dir):
    ask(limit=1)
    with pytest.raises(InputError, match="holds no EarthRecord study"):
        load_report(study_dir, data_dir=data_dir)


def test_a_model_that_takes_no_images_is_not_scored_on_blind_guesses(ask, model_server):
    model_server.script = lambda r: HttpError(400, "Too many images.") if r.images else Reply("yes")
    result = ask(limit=1)
    assert (result.overall, all(request.images for request in model_server.requests)) == ({}, True)
    assert "Can the model see?" in " ".join(result.warnings)
