"""`build`, `pack`, `show` and `open_view`, on real rasters."""

import re
import shutil

import numpy as np
import pytest
import rasterio
from PIL import Image

import earthrecord as package
from earthrecord.authoring import build, pack
from earthrecord.data import VERSIONS, load_questions, load_references
from earthrecord.download import DownloadOptions, download, verify
from earthrecord.errors import InputError
from earthrecord.rasters.folders import read_folder
from support.command import earthrecord
from support.datasets import contents
from support.shared import shared

YAML = """\
sites:
  chile: {folder: chile, exclude: [SOURCE.md]}
questions:
  - id: chile-3
    site: chile
    class: computable
    question: Did it brown?
    conclusion: browned
    fields:
      - {name: browned, kind: choice, options: [yes, no], reference: no}
      - {name: rate, kind: num, reference: 0.03, range: [0.02, 0.04]}
    altered: {type: Terra NDVI, scale: 0.8, from: 2018}
    placebo: true
"""
SCENES = {
    "atacama-bloom": 929,
    "chile-drought": 929,
    "lake-meke": 18,
    "romania-forest": 140,
    "tura-forest": 166,
}
QUESTION = (
    "  - {{id: {0}, site: {0}, question: Q, fields: [{{name: n, kind: num, reference: 1}}], {1}}}\n"
)


@pytest.fixture
def build_from(tmp_path):
    shutil.copytree(shared("real/chile-drought"), tmp_path / "chile", copy_function=shutil.copyfile)
    (tmp_path / "chile").chmod(0o755)

    def build_from(text=YAML, data="data"):
        (tmp_path / "benchmark.yaml").write_text(text)
        return build(tmp_path / "benchmark.yaml", tmp_path / data)

    return build_from


def states(folder):
    return {
        path: (path.read_bytes(), path.stat().st_ctime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.slow
def test_a_stack_is_altered_in_its_terra_bands_alone_and_the_users_files_stay(build_from, tmp_path):
    before = states(tmp_path / "chile")
    result, views = build_from(), tmp_path / "data/views"
    assert states(tmp_path / "chile") == before
    assert re.search(
        r"81 scenes of Terra changed; mean NDVI about 0\.\d+, now .*\(-0\.0",
        result.views["chile-3-altered"],
    )
    assert (result.warnings, verify(tmp_path / "data").passed) == ([], True)
    with (
        rasterio.open(views / "chile/ndvi.tif") as site,
        rasterio.open(views / "chile-3-altered/ndvi.tif") as pair,
    ):
        assert pair.profile == site.profile
        assert pair.descriptions == site.descriptions
        assert pair.tags() == site.tags()
        is_altered = np.array(
            [name >= "MOD13Q1.A2018" and name[1] == "O" for name in site.descriptions]
        )
        stored = site.read()
        assert np.array_equal(
            pair.read(),
            np.where(is_altered[:, None, None] & (stored > 0), np.rint(stored * 0.8), stored),
        )
    with rasterio.open(views / "chile-3-placebo/ndvi.tif") as placebo:
        changed = (placebo.read() != stored).any(axis=(1, 2))
        assert 40 <= changed.sum() <= 46
        assert np.unique(placebo.read()[changed]).tolist() == [-3000]
    lines = load_questions(tmp_path / "data", VERSIONS)
    assert lines[0]["fields"][0]["options"] == ["yes", "no"]
    assert lines[0]["no_change_reference"] is True
    assert lines[0]["location"].startswith("Longitude -71.00")
    assert "reference" not in str([line["fields"] for line in lines])
    assert load_references(tmp_path / "data")["chile-3"]["fields"][0]["reference"] == "no"
    assert "DN x 0.0001" in (views / "chile/README.md").read_text()


@pytest.mark.slow
def test_a_second_build_redoes_only_what_changed(build_from, tmp_path):
    build_from()
    reworded = build_from(YAML.replace("brown?", "green?"))
    assert all(done.endswith("unchanged") for done in reworded.views.values())
    (tmp_path / "chile/notes.txt").write_text("A note.")
    again = build_from(YAML.replace("0.8", "0.5").replace("placebo: true", "placebo: false"))
    assert again.views["chile"].endswith("2 of 5 files written")  # and the README, which lists it
    assert "cannot be told: notes.txt" in again.warnings[0]
    assert sorted(contents(tmp_path / "data")) == ["chile", "chile-3-altered"]
    assert verify(tmp_path / "data").passed


@pytest.mark.slow
def test_a_pack_is_reproducible_and_gives_back_the_same_bytes(build_from, tmp_path):
    packs = []
    for name in ("a", "b"):
        build_from(data=name)
        pack(tmp_path / f"{name}-pack", tmp_path / name)
        packs.append(
            [content for _, (content, _) in sorted(states(tmp_path / f"{name}-pack").items())]
        )
    assert packs[0] == packs[1]
    download(DownloadOptions(data_dir=tmp_path / "copy", source=tmp_path / "a-pack"))
    assert contents(tmp_path / "copy") == contents(tmp_path / "a")
    with pytest.raises(InputError, match="did not make"):
        build_from(data="copy")
    with pytest.raises(InputError, match="other than a pack"):
        pack(tmp_path / "chile", tmp_path / "a")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("reference: no", "reference: nope", "line 10.*Unknown option as a reference: 'nope'"),
        ("reference: 0.03", "reference: 0.3", "line 11.*outside its range"),
        ("reference: 0.03", "reference: '0.03'", "line 11.*not a number"),
        ("conclusion: browned", "conclusion: brown", "line 8.*Did you mean 'browned'"),
        (
            "reference: no}",
            "reference: no, accept: [yes]}",
            "line 9.*not score as right against itself",
        ),
        ("    site: chile", "    site: chili", "line 5: Unknown site 'chili'"),
        ("range:", "rnage:", "line 11.*Did you mean 'range'"),
        ("class: computable", "class: insufficient_evidence", "line 6.*both be"),
        ("Terra NDVI", "Terra snow", "line 12: The site has no Terra snow file"),
        ("scale: 0.8", "scale: 1", "line 12.*unusable"),
        ("folder: chile", "folder: .", "line 2.*which has the references"),
        (
            "folder: chile",
            "area: a, years: [2000, 2001], collections: [VNP13A1]",
            "line 2.*from a `folder`",
        ),
        (
            "placebo: true\n",
            "placebo: true\n" + YAML.partition("questions:\n")[2],
            "line 14.*used twice",
        ),
        (
            YAML,
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "unfolds to more",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(build_from, tmp_path, old, new, said):
    with pytest.raises(InputError, match=said):
        build_from(YAML.replace(old, new))
    assert not (tmp_path / "data/questions.jsonl").exists()


@pytest.mark.slow
def test_every_real_site_builds_and_a_pair_that_nobody_could_tell_is_flagged(build_from, tmp_path):
    sites = "".join(f"  {name}: {{folder: {shared(f'real/{name}')}}}\n" for name in SCENES)
    pairs = {
        "lake-meke": "altered: {type: Landsat 8 water, scale: 1.2}",
        "tura-forest": "placebo: true",
    }
    result = build_from(
        f"sites:\n{sites}questions:\n"
        + "".join(QUESTION.format(n, pairs.get(n, "")) for n in SCENES)
    )
    assert {name: int(result.views[name].split()[0]) for name in SCENES} == SCENES
    assert any("lake-meke-altered: no other satellite" in warning for warning in result.warnings)
    assert any("tree_cover_density" in warning for warning in result.warnings)
    picture = tmp_path / "a.png"
    said = earthrecord("show", "lake-meke", "--data-dir", tmp_path / "data", "--to", picture).stdout
    assert "altered: type Landsat 8 water" in said
    with Image.open(picture) as image:
        assert (196, 80, 27) in {colour for _, colour in image.convert("RGB").getcolors(1 << 20)}


def test_a_layers_file_places_a_stack_that_has_no_descriptions(tmp_path):
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 5, 0, -1, 5)}
    with rasterio.open(tmp_path / "ndvi.tif", "w", "GTiff", 1, 1, 2, dtype="int16", **grid) as out:
        out.write(np.ones((2, 1, 1), "int16"))
    (tmp_path / "layers.csv").write_text(
        "Band;Date;Product\n2;2020-01-09;MYD13Q1\n1;2020-01-01;MOD13Q1\n"
    )
    assert [(x.index, x.satellite, x.day.day, x.band) for x in read_folder(tmp_path).layers] == [
        (1, "Terra", 1, "NDVI"),
        (2, "Aqua", 9, "NDVI"),
    ]
    (tmp_path / "layers.csv").write_text(
        "band,date,satellite\n1.0,2020-01-01,terra\n2.0,2020-01-09,LANDSAT-8\n"
    )
    assert [x.satellite for x in read_folder(tmp_path).layers] == ["Terra", "Landsat 8"]
    (tmp_path / "layers.csv").write_text("band,date\n1,2020-01-01\n1,2020-01-09\n")
    with pytest.raises(InputError, match=r"line 3: band 1 of ndvi\.tif is listed twice"):
        read_folder(tmp_path)
    (tmp_path / "layers.csv").write_text("date\n01/02/2020\n09/02/2020\n")
    with pytest.raises(InputError, match="line 2: write the date as YYYY-MM-DD"):
        read_folder(tmp_path)


def read(path):
    with rasterio.open(shared(f"real/{path}")) as raster:
        return raster.read(masked=True)


@pytest.mark.slow
def test_cubes_agree_with_plain_rasterio():
    chile = package.open_view(shared("real/chile-drought"))
    assert chile.NDVI.chunks
    assert float(chile.NDVI.mean()) == pytest.approx(read("chile-drought/ndvi.tif").mean() / 1e4)
    assert int((chile.satellite == "Terra").sum()) == 492
    assert np.array_equal(
        package.open_view(shared("real/chile-drought"), raw=True).NDVI,
        read("chile-drought/ndvi.tif").data,
    )

    meke = package.open_view(shared("real/lake-meke"))
    for day, name in (("1990-09", "LT05_*_199009??_*_B3_*"), ("2015-09", "LC08_*_201509??_*_B4_*")):
        path = min(shared("real/lake-meke").glob(f"*/{name}"))
        red = read(f"lake-meke/landsat-c2-l2/{path.name}")
        assert float(meke.red.sel(time=day).mean()) == pytest.approx(
            red.mean() * 2.75e-5 - 0.2, rel=1e-5
        )
    west, _, _, north = meke.rio.bounds()
    assert (meke.rio.crs.to_epsg(), west, north) == (32636, 555645, 4172175)

    forest = package.open_view(shared("real/romania-forest"), bands=["B04", "B11"])
    is_clear = np.isin(read("romania-forest/SCL_10m.tif").data, (2, 4, 5, 6, 7))
    swir = read("romania-forest/B11_20m.tif").repeat(2, 1).repeat(2, 2)
    for band, stored in (("B04", read("romania-forest/B04_10m.tif")), ("B11", swir)):
        assert float(forest[band].mean()) == pytest.approx(stored[is_clear].mean() / 1e4, rel=1e-5)

    paths = shared("real/tura-forest").glob("ndvi/*")
    tura = np.ma.concatenate([read(f"tura-forest/ndvi/{path.name}") for path in paths])
    expected = tura[tura <= 10000].mean() / 1e4
    assert float(package.open_view(shared("real/tura-forest")).NDVI.mean()) == pytest.approx(
        expected, rel=1e-5
    )
