"""Sites from a catalogue: real items and real pixels, served on loopback."""

import json

import numpy as np
import pytest
import rasterio
from rasterio.warp import transform_bounds

import earthrecord as package
from support.catalogue_server import Catalogue
from support.command import earthrecord
from support.shared import shared

RED = "LC08_L2SP_047027_20201204_{}_02_T1_SR_B4.TIF"
MODIS = "MOD13Q1.A2022017.h12v11.061.2022034232400_250m_16_days_NDVI.tif"
YAML = """
sites:
  lake:
    area: area.geojson
    years: [1984, 2026]
    collections: [landsat-c2-l2, modis-13Q1-061, sentinel-2-l2a]
    catalogue: %s
questions:
  - {id: q, site: lake, question: How many, fields: [{name: count, kind: num, reference: 7}]}
"""


def item(name):
    found = json.loads(shared(f"stac/{name}.json").read_text())
    return found[0] if isinstance(found, list) else found


@pytest.fixture
def catalogue(tmp_path):
    """One large scene, a mosaic of the lake's real pixels, stands for each asset."""
    with rasterio.open(min(shared("real/lake-meke").glob("*/LC08*B4*"))) as source:
        pixels = np.tile(source.read(), (1, 30, 33))
        grid = {"crs": source.crs, "transform": source.transform}
    pixels += np.random.default_rng(0).integers(0, 64, pixels.shape, "uint16")
    scene, far = tmp_path / "scene.tif", tmp_path / "far.tif"
    with rasterio.open(
        scene, "w", "COG", 1980, 2010, 1, dtype="uint16", nodata=0, blocksize=128, **grid
    ) as out:
        out.write(pixels)
        w, s, e, n = transform_bounds(grid["crs"], 4326, *out.xy(940, 900), *out.xy(900, 950))
    elsewhere = {"crs": grid["crs"], "transform": rasterio.Affine(30, 0, 15, 0, -30, 15)}
    with rasterio.open(far, "w", "COG", 9, 9, 1, dtype="uint16", **elsewhere) as out:
        out.write(pixels[:, :9, :9])
    polygon = {"type": "Polygon", "coordinates": [[[w, s], [e, s], [e, n], [w, n], [w, s]]]}
    (tmp_path / "area.geojson").write_text(json.dumps(polygon))
    with Catalogue() as server:
        oli = item("generated/LC08_L2SP_047027_20201204_02_T1")
        for processed in ("20220101", "20210313"):
            server.add(oli, {"red": (RED.format(processed), scene)})
        tm = "LT05_L2SP_010067_19860424_20200918_02_T2_SR_B3.TIF"
        server.add(item("generated/LT05_L2SP_010067_19860424_02_T2"), {"red": (tm, scene)})
        etm = "LE07_L2SP_021030_20100109_20200911_02_T1_SR_B3.TIF"
        server.add(item("generated/LE07_L2SP_021030_20100109_02_T1"), {"red": (etm, far)})
        server.add(
            item("generated/MOD13Q1.A2022017.h12v11.061"), {"250m_16_days_NDVI": (MODIS, scene)}
        )
        clear = item("planetary-computer/sentinel-2-l2a-pc")
        cloudy = clear | {"id": clear["id"].replace("20240419T09", "20240424T09")}
        cloudy["properties"] = clear["properties"] | {"eo:cloud_cover": 80}
        for name, each in (("clear", clear), ("cloudy", cloudy)):
            server.add(each, {"B04": (f"{name}.tif", scene)})
        (tmp_path / "benchmark.yaml").write_text(YAML % server.url)
        yield server


@pytest.mark.slow
def test_only_the_windows_cross_the_wire_and_a_stopped_build_goes_on(catalogue, tmp_path):
    data = tmp_path / "data"
    build = ("build", tmp_path / "benchmark.yaml", "--data-dir", data)
    assert "5 files to fetch, up to about" in earthrecord(*build, "--dry-run").stdout
    assert not catalogue.sent
    catalogue.broken = {MODIS}
    failed = earthrecord(*build, status=1).stderr
    assert "1 file of lake could not be fetched" in failed
    assert "secret" not in failed
    sent = dict(catalogue.sent)
    catalogue.broken = set()
    assert "lacks these published collections: VNP13A1" in earthrecord(*build).stdout
    assert catalogue.sent == sent | {MODIS: catalogue.sent[MODIS]}
    assert RED.format("20210313") not in sent
    assert "cloudy.tif" not in sent
    assert max(catalogue.sent.values()) < (tmp_path / "scene.tif").stat().st_size / 20

    clips = list((data / "views/lake").glob("*/*/*.[tT][iI][fF]"))
    assert len(clips) == 4
    with rasterio.open(tmp_path / "scene.tif") as scene:
        for path in clips:
            with rasterio.open(path) as clip:
                assert (clip.crs, clip.res, clip.nodata) == (scene.crs, scene.res, 0)
                assert clip.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
                stored = clip.read(1)
                assert np.array_equal(stored, scene.read(1, window=scene.window(*clip.bounds)))
    cube = package.open_view("lake", "sentinel-2-l2a", data_dir=data)
    assert float(cube.B04.max()) == pytest.approx((stored.max() - 1000) / 10000)
    (facts,) = (data / "views/lake").glob("landsat-c2-l2/2020/*_metadata.json")
    assert json.loads(facts.read_text())["eo:cloud_cover"] == 1.55

    asked = catalogue.searches, catalogue.reads
    assert "unchanged" in earthrecord(*build).stdout
    assert (catalogue.searches, catalogue.reads) == asked
