"""What `draft` starts from, what it writes, and what it leaves alone."""

import json
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from ruamel.yaml import YAML

from earthrecord.authoring import build
from earthrecord.authoring.spec.benchmark_file import BenchmarkFile
from earthrecord.data import load_questions
from earthrecord.drafting import TEMPLATES, draft, site_job
from earthrecord.drafting.sites import read_sites
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from support.catalogue_server import Catalogue
from support.command import earthrecord
from support.invented_records import drafted, greening, write_landsat, write_modis, write_sites
from support.rasters import ramp, save, save_outline
from support.shared import shared

QUIET = Progress(quiet=True)


@pytest.fixture
def site(tmp_path):
    return write_modis(tmp_path / "site", greening)


@pytest.mark.slow
def test_the_three_commands(site, tmp_path):
    flags = "--count", 12, "--html", "review.html", "--json", "evidence.json"
    printed = earthrecord("draft", "site/", *flags, cwd=tmp_path).stdout
    assert "benchmark.yaml holds 12 questions" in printed
    assert "No person has checked any of them" in printed
    assert "Guessing would score: majority" in printed
    assert "data holds 12 questions" in earthrecord("build", "benchmark.yaml", cwd=tmp_path).stdout
    earthrecord("run", "--model", "baseline/careful", "--full", "--dry-run", cwd=tmp_path)
    evidence = json.loads((tmp_path / "evidence.json").read_text())
    ids = [question["spec"]["id"] for question in evidence["questions"]]
    assert ids == [line["id"] for line in load_questions(tmp_path / "data")]
    assert all(name in (tmp_path / "review.html").read_text() for name in ids)


def test_the_file_reads_back_as_the_questions_that_were_drafted(site, tmp_path):
    result = drafted(site, "trend", "difference", "loss_detected")
    read_back = BenchmarkFile(tmp_path / "benchmark.yaml").description.questions
    assert read_back == [question.spec for question in result.questions]
    assert "reference" not in repr(result.questions)


def test_the_same_seed_gives_the_same_file(site, tmp_path):
    texts = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        drafted(site, "trend", "contrast", to=tmp_path / f"{name}.yaml", seed=seed)
        texts.append((tmp_path / f"{name}.yaml").read_text())
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("Plot A", "Plot a"),
        lambda text: "# Checked in May.\n" + text,
        lambda text: text + "# The end.\n",
        lambda text: text[text.index("seed:") :],
    ],
)
def test_an_edited_file_is_never_replaced(site, tmp_path, edit):
    file = tmp_path / "benchmark.yaml"
    drafted(site, "contrast", count=1)
    drafted(site, "contrast", count=2)
    edited = edit(file.read_text())
    file.write_text(edited)
    with pytest.raises(InputError, match="is left as it is"):
        drafted(site, "contrast", count=2)
    assert file.read_text() == edited


@pytest.mark.parametrize("output", ["to", "html", "json"])
def test_no_reference_is_written_where_the_agent_would_read_it(site, tmp_path, output):
    paths = {"to": tmp_path / "benchmark.yaml", output: site / "mine"}
    with pytest.raises(InputError, match="the agent can read all of"):
        draft(site, **paths, progress=QUIET)
    assert not (site / "mine").exists()


@pytest.mark.parametrize("name", [".", "../~old"])
def test_the_source_may_be_any_path_to_a_folder(site, tmp_path, monkeypatch, name):
    monkeypatch.chdir(site.rename(tmp_path / "~old"))
    drafted(Path(name), "contrast", count=1, to=Path("../benchmark.yaml"))
    assert build(tmp_path / "benchmark.yaml", tmp_path / "data", progress=QUIET).questions == 1


def test_a_draft_with_a_template_of_ones_own_is_never_taken_from_an_earlier_one(site):
    def with_threshold(threshold):
        def draw(draws):
            case = TEMPLATES["trend"].draw(draws)
            return case and replace(case, threshold=threshold)

        return drafted(site, templates=[replace(TEMPLATES["trend"], draw=draw)], count=1)

    assert with_threshold(0.01).questions[0].terms.threshold == 0.01
    assert with_threshold(0.02).questions[0].terms.threshold == 0.02


def test_the_page_is_not_written_over_the_source(site, tmp_path):
    sites = write_sites(tmp_path / "sites.yaml", s={"folder": "site"})
    with pytest.raises(InputError, match="is needed for something else"):
        drafted(sites, html=sites)


def test_a_record_that_supports_fewer_questions_gives_those_and_says_why(site):
    result = drafted(site, "trend", count=50)
    assert 0 < len(result.questions) < 50
    assert f"supports {len(result.questions)} of the 50" in result.shortfall
    assert "nearly repeats another question" in result.shortfall


def test_a_sites_file_keeps_its_keys_and_its_paths_wherever_the_draft_goes(site, tmp_path):
    (site / "notes.txt").write_text("It greened.")
    keys = {"folder": "site", "exclude": ["notes.txt"], "credit": "Our lab: 2026 #1"}
    rules = [{"for_bands": ["NDVI"], "scale": 0.0001, "from": 2003}]
    sites = write_sites(tmp_path / "sites.yaml", mine=keys | {"rules": rules})
    file = tmp_path / "elsewhere/deeper/benchmark.yaml"
    drafted(sites, "contrast", count=1, to=file)
    written = YAML().load(file)["sites"]["mine"]
    assert (written["folder"], written["credit"]) == ("../../site", keys["credit"])
    build(file, tmp_path / "data", progress=QUIET)
    assert not (tmp_path / "data/views/mine/notes.txt").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sites: {s: {folder: site}}\nquestions: [{id: q}]", "line 2: this file has questions"),
        ("sites:\n  s: {foldr: site}", "line 2.*'folder'"),
        ("sites: {}", "there is no site"),
        ("sites: {s: {folder: absent}}", "absent is not a folder"),
    ],
)
def test_a_mistake_in_a_sites_file_is_named(tmp_path, text, message):
    (tmp_path / "sites.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        drafted(tmp_path / "sites.yaml")


def test_a_folder_that_no_rule_places_gets_a_proposal_and_the_way_to_use_it(tmp_path):
    for year in (2001, 2002):
        save(tmp_path / f"site/picture_{year}.tif", ramp(1, 100))
    with pytest.raises(InputError, match=r"(?s)picture_\{year\}.*describe it in a YAML file"):
        drafted(tmp_path / "site")


def test_one_site_that_is_refused_does_not_cost_the_others(site, tmp_path):
    sites = write_sites(tmp_path / "sites.yaml", good={"folder": "site"}, bad={"folder": "absent"})
    result = drafted(sites, "contrast", count=2)
    assert [each.is_refused for each in result.sites] == [False, True]
    build(tmp_path / "benchmark.yaml", tmp_path / "data", progress=QUIET)


def test_an_outline_stands_for_landsat_and_modis_up_to_last_year(tmp_path):
    save_outline(tmp_path / "My Lake.geojson", 0, 10)
    assert read_sites(tmp_path / "My Lake.geojson").entries(tmp_path) == {
        "My-Lake": {
            "area": str(tmp_path / "My Lake.geojson"),
            "collections": ["landsat-c2-l2", "modis-13Q1-061"],
            "years": [1984, date.today().year - 1],
            "max_cloud": 60,
        }
    }
    save_outline(tmp_path / "region.geojson", 0, 20_000)
    assert read_sites(tmp_path / "region.geojson").written["region"].collections == [
        "modis-13Q1-061"
    ]


def test_what_a_draft_fetches_build_does_not_fetch_again(tmp_path):
    def reflectance(_year):
        return [ramp(0.1, 0.05, float), ramp(0.2, 0.03, float), ramp(0.25, 0.4, float)]

    folder = write_landsat(tmp_path / "served", reflectance, [1990, 1991])
    item = json.loads(shared("stac/generated/LT05_L2SP_010067_19860424_02_T2.json").read_text())
    with Catalogue() as server:
        for qa in folder.glob("*QA_PIXEL.TIF"):
            scene = qa.name.removesuffix("_QA_PIXEL.TIF")
            day = date.fromisoformat(scene.split("_")[3])
            endings = {"green": "SR_B2", "red": "SR_B3", "nir08": "SR_B4", "qa_pixel": "QA_PIXEL"}
            files = {key: folder / f"{scene}_{ending}.TIF" for key, ending in endings.items()}
            properties = item["properties"] | {"datetime": f"{day}T10:00:00Z"}
            own = item | {"id": scene.replace("_20230910", ""), "properties": properties}
            server.add(own, {key: (path.name, path) for key, path in files.items()})
        entry = {
            "area": save_outline(tmp_path / "area.geojson", 0, 10),
            "collections": ["landsat-c2-l2"],
            "years": [1990, 1991],
            "catalogue": server.url,
        }
        result = drafted(write_sites(tmp_path / "sites.yaml", s=entry), "contrast", count=2)
        requests = server.searches, server.reads
        assert build(tmp_path / "benchmark.yaml", tmp_path / "data", progress=QUIET).questions == 2
        assert (server.searches, server.reads) == requests
    assert "Landsat 5 (1990 to 1991, 6 scenes)" in result.sites[0].record


@pytest.fixture
def two_sites(site, tmp_path):
    shutil.copytree(site, tmp_path / "other")
    return write_sites(tmp_path / "sites.yaml", a={"folder": "site"}, b={"folder": "other"})


def test_a_stopped_draft_does_not_redo_a_finished_site(two_sites, tmp_path, monkeypatch):
    loaded, load_record = [], site_job.load_record

    def load_or_stop(name, *others):
        loaded.append(name)
        if len(loaded) == 2:
            raise KeyboardInterrupt
        return load_record(name, *others)

    monkeypatch.setattr(site_job, "load_record", load_or_stop)
    with pytest.raises(KeyboardInterrupt):
        drafted(two_sites, "trend", count=2)
    resumed = drafted(two_sites, "trend", count=2)
    assert loaded == ["a", "b", "b"]
    assert resumed == drafted(two_sites, "trend", count=2, to=tmp_path / "fresh.yaml")

    loaded[:] = ["a", "b"]
    write_modis(tmp_path / "other", lambda year, _: 0.9 - 0.01 * (year - 2003))
    changed = drafted(two_sites, "trend", count=2)
    assert loaded[2:] == ["b"]
    assert changed.questions[1].spec.fields[0].reference == "decrease"


@pytest.mark.slow
def test_a_cluster_writes_the_same_file(two_sites, tmp_path, monkeypatch):
    drafted(two_sites, "trend", "contrast", to=tmp_path / "local.yaml")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        monkeypatch.chdir(tmp_path)  # the workers stay where they were started
        templates = [TEMPLATES["trend"], TEMPLATES["contrast"]]
        address = client.scheduler.address
        draft(
            "sites.yaml", "far.yaml", count=6, cluster=address, templates=templates, progress=QUIET
        )
    assert (tmp_path / "far.yaml").read_text() == (tmp_path / "local.yaml").read_text()
    assert len(list((tmp_path / ".far.yaml.sites").iterdir())) == 2
