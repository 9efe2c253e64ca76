"""The baselines' programs, run as the sandbox runs them."""

import ast
import json
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio

from earthrecord.authoring.pairs.rewrite import rewrite_pixels
from earthrecord.baselines import BASELINES, analysis_program
from earthrecord.errors import InputError
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, score_run
from support.shared import shared

WATER = "How many hectares of open water did the study area hold in June to August of 1990?"
DIFFERENCE = (
    "How does the mean May to September NDVI of the study area in 2019 to 2021 differ from that "
    "in 2015 to 2017? Count a difference below 0.04 as no significant change."
)


def analyse(baseline, question, view):
    done = subprocess.run(
        [sys.executable, "-"],
        input=analysis_program(baseline, question, str(view)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.splitlines()[-1])


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def copy_of(sample_folder, site, target, years):
    def other_years(_, names):
        return [name for name in names if name.isdigit() and int(name) not in years]

    return shutil.copytree(sample_folder / "views" / site, target, ignore=other_years)


@pytest.mark.slow
def test_only_the_naive_baseline_is_misled_by_a_satellite(sample_folder):
    references = {line["id"]: line for line in lines(sample_folder / "references.jsonl")}
    runs = [(b, q) for b in BASELINES for q in lines(sample_folder / "questions.jsonl")]
    views = sample_folder / "views"

    def answer_run(run):
        baseline, question = run
        return analyse(baseline, question["question"], views / question["view"])

    with ThreadPoolExecutor(2) as pool:
        results = pool.map(answer_run, runs)

    wrong, blamed = set(), {}
    for (baseline, question), result in zip(runs, results, strict=True):
        names = [field["name"] for field in question["fields"]]
        answerable = question["class"] != "insufficient_evidence"
        assert list(result["fields"]) == (names if answerable else [])
        assert all((views / question["view"] / name).is_dir() for name in result["datasets_used"])
        answer = dict.fromkeys(names, INSUFFICIENT_EVIDENCE) | result["fields"]
        score = score_run(references[question["id"]], answer)
        if not score["right"]:
            wrong.add((baseline, question["id"], question["version"]))
        elif baseline == "careful":
            assert score["question_score"] == 1, (question["id"], answer)
        for satellite in ("Terra", "Aqua", "Landsat 5", "Landsat 7", "Landsat 8", "Landsat 9"):
            if f"{satellite} was dropped" in result["method_summary"]:
                blamed[question["view"]] = satellite

    assert wrong == {
        ("naive", "steppe-1", "original"),
        ("naive", "steppe-2", "altered"),
        ("naive", "plain-1", "altered"),
        ("naive", "plain-2", "altered"),
    }
    assert blamed == {
        "steppe-2-altered": "Landsat 8",
        "plain-1-altered": "Terra",
        "plain-2-altered": "Terra",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scaled", "direction", "dropped"),
    [("MYD", "no_significant_change", "Aqua"), ("M?D", "decrease", None)],
)
def test_careful_blames_the_satellite_that_falls_alone_and_believes_a_fall_in_both(
    sample_folder, tmp_path, scaled, direction, dropped
):
    view = copy_of(sample_folder, "plain", tmp_path / "view", range(2015, 2022))
    for path in list(view.rglob(f"{scaled}13Q1.A20*_NDVI.tif")):
        if int(path.parent.name) >= 2018 and 110 < int(path.name[13:16]) < 280:
            rewrite_pixels(
                path, tmp_path / "new", {1: lambda dn, _: np.where(dn > 0, dn // 4 * 3, dn)}
            )
            (tmp_path / "new").replace(path)
    result = analyse("careful", DIFFERENCE, view)
    assert result["fields"]["direction"] == direction
    if dropped:
        assert f"{dropped} was dropped" in result["method_summary"]
    else:
        assert "was dropped" not in result["method_summary"]


@pytest.mark.slow
def test_the_answer_follows_the_pixels_wherever_the_view_lies(sample_folder, tmp_path):
    view = copy_of(sample_folder, "lake", tmp_path / 'l\'étang "1" #2?', [1990])
    before_ha = analyse("naive", WATER, view)["fields"]["area_ha"]
    for path in view.rglob("*_SR_B4.TIF"):
        with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
            raster.write(np.full(raster.shape, 7500, "uint16"), 1)
    whole_area_ha = 48 * 48 * 0.09
    assert before_ha < whole_area_ha / 2
    assert analyse("naive", WATER, view)["fields"] == {"area_ha": round(whole_area_ha, 1)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "reason"),
    [
        (WATER + " Leave out ponds.", "does not know the form"),
        ("'''\")\nraise SystemExit(3) # é \ud800 \0 \\", "does not know the form"),
        (WATER.replace("1990", "1993"), "no landsat-c2-l2 scene"),
        (WATER.replace("June to August", "November to March"), "across the new year"),
        ("What caused the forest loss that first shows in June to August of 1988?", "no forest"),
        (
            "Averaged over 1985 to 1986, in which month is the NDVI of the study area highest?",
            "months of the year",
        ),
    ],
)
def test_it_abstains_and_says_why(sample_folder, question, reason):
    result = analyse("careful", question, sample_folder / "views/lake")
    assert result["fields"] == {}
    assert reason in result["method_summary"]


@pytest.mark.slow
@pytest.mark.parametrize("damaged", ["core_area.geojson", "*_SR_B2.TIF"])
def test_it_abstains_on_a_damaged_file(sample_folder, tmp_path, damaged):
    view = copy_of(sample_folder, "lake", tmp_path / "view", [1990])
    path = min(view.rglob(damaged))
    path.write_text("[]")
    result = analyse("naive", WATER, view)
    assert result["fields"] == {}
    assert path.name in result["method_summary"]


@pytest.mark.parametrize(
    ("site", "question"),
    [("meke", WATER.replace("August", "September")), ("chile", DIFFERENCE), ("tura", DIFFERENCE)],
    ids=["meke", "chile", "tura"],
)
def test_it_abstains_on_real_views_that_have_no_quality_layers(tmp_path, site, question):
    with tarfile.open(shared(f"real-benchmark/sites/{site}.tar")) as archive:
        archive.extractall(tmp_path, filter="data")
    result = analyse("careful", question, tmp_path)
    assert result["fields"] == {}
    assert "quality layer" in result["method_summary"]


def test_the_program_stands_alone_and_defines_each_name_once():
    script = ast.parse(analysis_program("careful", WATER, "/data"))
    imported, defined = set(), Counter()
    for node in ast.walk(script):
        if isinstance(node, ast.Import):
            imported |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module.split(".")[0])
    for node in script.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined[node.name] += 1
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (n for n in ast.walk(node) if isinstance(n, ast.Name))
            defined.update(n.id for n in names if isinstance(n.ctx, ast.Store))
    assert imported - sys.stdlib_module_names == {"numpy", "rasterio"}
    assert [name for name, count in defined.items() if count > 1] == []


def test_making_a_program_loads_no_heavy_package():
    code = (
        "import sys, earthrecord.baselines as b; b.analysis_program('naive', '', '/data');"
        "print(*{'numpy', 'rasterio', 'inspect_ai', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_an_unknown_baseline_is_refused():
    with pytest.raises(InputError, match="Did you mean 'careful'"):
        analysis_program("carefull", WATER, "/data")


def test_importing_the_programs_modules_changes_no_setting():
    code = (
        "import os, sys, numpy, rasterio; before = dict(os.environ);"
        "import earthrecord.baselines.program.main;"
        "print(dict(os.environ) == before, None in sys.modules.values())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
