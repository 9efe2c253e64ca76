"""Sites from a catalogue: real items and real GeoTIFFs, served on loopback."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import rasterio
from rasterio.warp import transform_bounds

import earthrecord as package
from earthrecord.authoring import build
from earthrecord.authoring.catalogue import clipping
from earthrecord.authoring.catalogue.collections import PUBLIC_BUCKETS
from earthrecord.errors import Fault, InputError
from support.catalogue_server import PAGE, Catalogue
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
    pixels = 7300 + pixels % 2700  # what Landsat, Sentinel-2 and MODIS NDVI can all hold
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
        clear = item("planetary-computer/sentinel-2-l2a-pc") | {"geometry": polygon}
        cloudy = clear | {"id": clear["id"].replace("20240419T09", "20240424T09")}
        cloudy["properties"] = clear["properties"] | {"eo:cloud_cover": 80}
        for name, each in (("clear", clear), ("cloudy", cloudy)):
            server.add(each, {"B04": (f"{name}.tif", scene)})
        (tmp_path / "benchmark.yaml").write_text(YAML % server.url)
        yield server


@pytest.mark.slow
def test_only_the_windows_cross_the_wire_and_a_stopped_build_goes_on(catalogue, tmp_path):
    data = tmp_path / "data"
    command = ("build", tmp_path / "benchmark.yaml", "--data-dir", data)
    assert "5 files to fetch, up to about" in earthrecord(*command, "--dry-run").stdout
    assert not catalogue.sent
    catalogue.mishaps = {MODIS: 403}
    failed = earthrecord(*command, status=1).stderr
    assert "1 file of lake could not be fetched" in failed
    assert "secret" not in failed
    sent = dict(catalogue.sent)
    catalogue.mishaps = {}
    assert "lacks these published collections: VNP13A1" in earthrecord(*command).stdout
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
    assert "unchanged" in earthrecord(*command).stdout
    assert (catalogue.searches, catalogue.reads) == asked


# Small sites, with items in the shape of the real ones.

LANDSAT, SENTINEL = "landsat-c2-l2", "sentinel-2-l2a"
WEST, SOUTH, EAST, NORTH = 33, 37.68, 33.01, 37.69
EARTH_SEARCH_KEYS = {
    "blue": "B02",
    "green": "B03",
    "red": "B04",
    "nir": "B08",
    "nir08": "B8A",
    "swir16": "B11",
    "swir22": "B12",
    "scl": "SCL",
}


def strip(start=0.0, end=1.0):
    """The part of the area between two shares of its width."""
    west, east = (WEST + share * (EAST - WEST) if share else WEST for share in (start, end))
    ring = [[west, SOUTH], [east, SOUTH], [east, NORTH], [west, NORTH], [west, SOUTH]]
    return {"type": "Polygon", "coordinates": [ring]}


def landsat_name(day, band):
    return f"LC08_L2SP_177034_202007{day:02}_20200912_02_T1_{band}.TIF"


class Site:
    """A site, and the catalogue that it is built from."""

    def __init__(self, folder, server):
        self.folder = folder
        self.server = server
        self.view = folder / "data/views/lake"
        server.busy.clear()
        (folder / "area.geojson").write_text(json.dumps(strip()))

    def raster(self, value, dtype="uint16", offset=0):
        path = self.folder / f"{value}-{dtype}-{offset}.tif"
        grid = {"crs": "EPSG:32636", "transform": rasterio.Affine(30, 0, 499500, 0, -30, 4172100)}
        if not path.exists():
            with rasterio.open(path, "w", "COG", 64, 64, 1, dtype=dtype, **grid) as out:
                out.write(np.full((1, 64, 64), value, dtype))
                if offset:
                    out.scales, out.offsets = [0.0001], [offset]
        return path

    def stored(self, content):
        path = self.folder / hashlib.sha256(content).hexdigest()
        path.write_bytes(content)
        return path

    def add(self, collection, item_id, rasters, properties, geometry=None):
        found = {"collection": collection, "id": item_id, "geometry": geometry or strip()}
        self.server.add(found | {"properties": properties, "assets": {}}, rasters)

    def add_landsat(self, *days, keys=("red", "nir08", "qa_pixel")):
        bands = {"red": ("SR_B4", 9000), "nir08": ("SR_B5", 18000), "qa_pixel": ("QA_PIXEL", 21824)}
        for day in days:
            rasters = {
                key: (landsat_name(day, band), self.raster(value))
                for key, (band, value) in bands.items()
                if key in keys
            }
            properties = {"datetime": f"2020-07-{day:02}T08:21:00Z", "eo:cloud_cover": 3}
            self.add(LANDSAT, f"LC08_L2SP_177034_202007{day:02}_02_T1", rasters, properties)

    def add_sentinel(
        self,
        day,
        *,
        cloud=10,
        sees=(0, 1),
        processed="20220730T120000",
        baseline="04.00",
        strip_start="083000",
        earth_search_id=None,
        collection=SENTINEL,
        red=None,
        **properties,
    ):
        """Add a scene of July 2022, and return the name that ESA gives it."""
        start, end = f"S2A_MSIL2A_202207{day:02}T082611", f"R021_T36SWG_{processed}"
        esa_name = f"{start}_N{baseline.replace('.', '')}_{end}"
        properties |= {
            "datetime": f"2022-07-{day:02}T08:26:11Z",
            "eo:cloud_cover": cloud,
            "s2:processing_baseline": baseline,
            "s2:product_uri": f"{esa_name}.SAFE",
            "s2:datastrip_id": f"S2A_OPER_MSI_L2A_DS_2APS_{processed}"
            f"_S202207{day:02}T{strip_start}_N{baseline}",
        }
        item_id = earth_search_id or f"{start}_{end}"
        keys = EARTH_SEARCH_KEYS if earth_search_id else {"B04": "B04", "SCL": "SCL"}
        special = {"SCL": self.raster(4, "uint8"), "B04": red or self.raster(1500)}
        rasters = {
            key: (f"{item_id}-{band}.tif", special.get(band) or self.raster(2000))
            for key, band in keys.items()
        }
        self.add(collection, item_id, rasters, properties, strip(*sees))
        return esa_name

    def add_earth_search(self, day, sequence=0, *, is_removed=True, **options):
        item_id = f"S2A_36SWG_202207{day:02}_{sequence}_L2A"
        flag = {"earthsearch:boa_offset_applied": is_removed}
        self.add_sentinel(day, earth_search_id=item_id, **flag, **options)
        return item_id

    def build(self, *collections, **options):
        """Build the site, and return the warnings that are about it."""
        text = YAML.replace("landsat-c2-l2, modis-13Q1-061, sentinel-2-l2a", ", ".join(collections))
        (self.folder / "benchmark.yaml").write_text(text % self.server.url)
        result = build(self.folder / "benchmark.yaml", self.folder / "data", **options)
        return "\n".join(warning for warning in result.warnings if warning.startswith("lake:"))

    def files(self, pattern="*"):
        return {path.name for path in self.view.glob(f"*/*/{pattern}")}

    def sentinel_scenes(self):
        return {name.removesuffix("_B04.tif") for name in self.files("*_B04.tif")}

    def requests(self):
        return self.server.searches, self.server.reads


@pytest.fixture
def impatient(monkeypatch):
    """Keep GDAL from waiting for minutes on a server that fails."""
    settings = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_HTTP_MAX_RETRY": 0}
    monkeypatch.setattr(clipping, "download_settings", lambda: rasterio.Env(**settings))


@pytest.fixture
def site(tmp_path, impatient):
    with Catalogue() as server:
        yield Site(tmp_path, server)


@pytest.fixture
def earth_search(tmp_path, impatient):
    with Catalogue(needs_tokens=False) as server:
        yield Site(tmp_path, server)


# Dead assets


@pytest.mark.parametrize(
    ("status", "spoil", "reason"),
    [
        (404, None, "not found"),
        (410, None, "not found"),
        (None, lambda _: PAGE, "a page of text"),
        (None, lambda _: b"", "an empty file"),
        (None, lambda content: content[:-30], "a damaged raster"),
    ],
)
def test_a_dead_asset_is_left_out_and_listed(site, status, spoil, reason):
    site.add_landsat(1, 17)
    dead = landsat_name(1, "SR_B4")
    if spoil:
        site.server.files[dead] = site.stored(spoil(site.server.files[dead].read_bytes()))
    site.server.mishaps[dead] = status
    assert f"lacks 1 file of landsat-c2-l2: {dead} ({reason})" in site.build(LANDSAT)
    assert site.files("*.TIF") == site.server.files.keys() - {dead}
    assert len(site.files("*.json")) == 2


def test_the_dead_are_listed_again_unasked_until_a_refresh_finds_them_alive(site):
    site.add_landsat(1, 2, 3, 4, 5)
    dead = {landsat_name(day, "SR_B4") for day in (1, 2, 3, 4)}
    site.server.mishaps = dict.fromkeys(dead, 404)
    warning = site.build(LANDSAT)
    (report,) = site.folder.glob("data/.catalogue/lake/*/left-out.txt")
    assert f"and 1 more. {report} lists them all" in warning
    assert {line.split()[0] for line in report.read_text().splitlines()} == dead

    site.server.mishaps = {}
    asked = site.requests()
    assert site.build(LANDSAT) == warning
    assert site.requests() == asked

    assert not site.build(LANDSAT, refresh=True)
    assert dead < site.files()
    assert not report.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "mishap", [401, 403, 429, 500, 503, "busy page", "login", "cut off", "silence"]
)
def test_a_passing_failure_stops_the_build_and_is_tried_again(site, mishap):
    site.add_landsat(1, 17)
    site.server.mishaps[landsat_name(1, "SR_B4")] = mishap
    with pytest.raises(Fault, match="1 file of lake could not be fetched"):
        site.build(LANDSAT)
    site.server.mishaps = {}
    assert not site.build(LANDSAT)
    assert len(site.files("*.TIF")) == 6


def test_a_token_service_that_is_not_found_kills_no_asset(site):
    site.add_landsat(1)
    site.server.token_status = 404
    with pytest.raises(Fault, match="3 files of lake could not be fetched"):
        site.build(LANDSAT)


def test_a_server_in_trouble_is_not_believed_about_what_it_lacks(site):
    site.add_landsat(1, 17)
    site.server.mishaps = {landsat_name(1, "SR_B4"): 404, landsat_name(17, "SR_B4"): 503}
    with pytest.raises(Fault):
        site.build(LANDSAT)
    site.server.mishaps = {}
    assert not site.build(LANDSAT)


@pytest.mark.parametrize("dead", [".TIF", "QA_PIXEL.TIF"])
def test_a_collection_that_is_nearly_all_dead_stops_the_build_and_is_not_written_off(site, dead):
    site.add_landsat(*range(1, 7))
    site.add_sentinel(4)
    names = [name for name in site.server.files if name.endswith(dead)]
    site.server.mishaps = dict.fromkeys(names[1:], 404)
    with pytest.raises(Fault, match="Nearly all of landsat-c2-l2 would be left out"):
        site.build(SENTINEL, LANDSAT)
    site.server.mishaps = {}
    assert not site.build(SENTINEL, LANDSAT)
    assert len(site.files("*.TIF")) == 18


def test_a_wrong_set_up_is_told_before_every_file_was_tried(earth_search, monkeypatch):
    monkeypatch.setattr(clipping, "_MOST_DEAD_WITH_NONE_ALIVE", 3)
    earth_search.add_landsat(*range(1, 32))
    earth_search.server.mishaps = dict.fromkeys(earth_search.server.files, 404)
    with pytest.raises(Fault, match="Nearly all"):
        earth_search.build(LANDSAT)
    four_requests_for_each = 4 * len(earth_search.server.files)
    assert earth_search.server.reads < four_requests_for_each


def test_a_scene_whose_quality_band_is_dead_stays_out_whole(site):
    site.add_landsat(1, 17)
    site.add_sentinel(4, sees=(0, 0.6))
    site.server.mishaps = {name: 404 for name in site.server.files if name.endswith("SCL.tif")}
    other_strip = site.add_sentinel(4, sees=(0.5, 1), processed="20220730T130000")
    site.server.mishaps[landsat_name(1, "QA_PIXEL")] = 404
    for period in ("A2020177", "A2020193"):
        item_id = f"MOD13Q1.{period}.h20v05.061.2020340102310"
        layers = {"250m_16_days_NDVI": 5000, "250m_16_days_pixel_reliability": 0}
        rasters = {
            key: (f"{item_id}_{key}.tif", site.raster(value, "int16"))
            for key, value in layers.items()
        }
        site.add("modis-13Q1-061", item_id, rasters, {"start_datetime": "2020-06-25T00:00:00Z"})
    site.server.mishaps[f"{item_id}_250m_16_days_pixel_reliability.tif"] = 404

    warning = site.build(LANDSAT, SENTINEL, "modis-13Q1-061")
    assert f"{landsat_name(1, 'SR_B4')} (its scene's quality band is dead)" in warning
    assert site.files("LC08*") == site.files("LC08*_20200717_*")
    assert site.files("S2*") == site.files(f"{other_strip}_*")
    assert site.files("MOD*") == site.files("MOD13Q1.A2020177*")
    assert len(site.files()) == 4 + 3 + 2


def test_a_scene_listed_without_its_quality_band_stays_out(site):
    site.add_landsat(1, keys=("red", "nir08"))
    site.add_landsat(17)
    assert "LC08_L2SP_177034_20200701_02_T1 (no quality band)" in site.build(LANDSAT)
    assert not site.files("*_20200701_*")


def test_what_the_first_release_saved_is_used_as_it_is(site):
    def key(*values):
        return hashlib.sha256(repr(values).encode()).hexdigest()[:12]

    site.add_sentinel(9, cloud=0)  # which a new search would choose
    saved = site.folder / "data/.catalogue/lake" / key(site.server.url, (WEST, SOUTH, EAST, NORTH))
    stem = f"{SENTINEL}/2022/S2A_MSIL2A_20220704T082611_N0400_R021_T36SWG_20220730T120000"
    clip = [f"{stem}_B04.tif", f"{site.server.root}/store/red.tif", 10]
    (saved / "searches").mkdir(parents=True)
    (saved / "searches" / key(SENTINEL, [1984, 2026], None)).write_text(
        json.dumps([[clip], {f"{stem}_metadata.json": {"eo:cloud_cover": 1}}])
    )
    (saved / SENTINEL / "2022").mkdir(parents=True)
    shutil.copy(site.raster(1500), saved / clip[0])

    assert not site.build(SENTINEL)
    assert site.requests() == (0, 0)
    assert (site.view / clip[0]).read_bytes() == site.raster(1500).read_bytes()
    assert len(site.files()) == 2


# Each month's Sentinel-2 scene


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ({"cloud": 0, "sees": (0, 0.13)}, {"cloud": 20}),
        ({"cloud": 60}, {"cloud": 5, "sees": (0, 0.7)}),
        ({"cloud": 0, "sees": (-9, 0.5)}, {"cloud": 20}),
        ({"cloud": None}, {"cloud": 50}),
        ({"cloud": 100, "sees": (0, 0.5)}, {"cloud": 100}),
    ],
)
def test_a_month_has_the_scene_that_sees_most_of_the_area_clearly(site, loser, winner):
    site.add_sentinel(4, **loser)
    best = site.add_sentinel(9, **winner)
    site.add_sentinel(14, **loser)
    site.build(SENTINEL)
    assert site.sentinel_scenes() == {best}


@pytest.mark.parametrize("later_sees", [(0.45, 1), (0, 1)])
def test_two_datastrips_count_as_one_scene_and_are_both_kept(site, later_sees):
    site.add_sentinel(4, cloud=0, sees=(0, 0.7))
    strips = {
        site.add_sentinel(9, sees=(0, 0.55)),
        site.add_sentinel(9, sees=later_sees, processed="20220730T130000", strip_start="083500"),
    }
    site.build(SENTINEL)
    assert site.sentinel_scenes() == strips


def test_a_scene_that_was_processed_again_is_kept_once_and_counted_once(site):
    again = {"processed": "20240301T000000", "baseline": "05.10", "strip_start": "083004"}
    site.add_sentinel(4, cloud=0, sees=(0, 0.6))
    site.add_sentinel(4, cloud=0, sees=(0, 0.6), **again)
    site.add_sentinel(9, sees=(0, 0.903))
    latest = site.add_sentinel(9, sees=(0, 0.9), **again)
    site.build(SENTINEL)
    assert site.sentinel_scenes() == {latest}


# Earth Search


def test_earth_searchs_bands_get_their_numbers_and_no_offset_once_it_is_removed(earth_search):
    earth_search.add_earth_search(4, cloud=0, sees=(0, 0.13))
    stem = earth_search.add_earth_search(9, red=earth_search.raster(500, offset=-0.1))
    earth_search.build(SENTINEL)
    bands = set(EARTH_SEARCH_KEYS.values()) - {"B8A"}
    assert earth_search.files("*.tif") == {f"{stem}_{band}.tif" for band in bands}
    assert earth_search.server.sent.keys() == {f"{stem}-{band}.tif" for band in bands}
    with rasterio.open(earth_search.view / SENTINEL / f"2022/{stem}_B04.tif") as clip:
        assert (clip.read().max(), clip.offsets) == (500, (0,))


def test_earth_searchs_sequence_numbers_are_datastrips_or_processings(earth_search):
    earth_search.add_earth_search(9, 0, sees=(0, 0.55))
    kept = {
        earth_search.add_earth_search(9, 1, sees=(0.45, 1), strip_start="083500"),
        earth_search.add_earth_search(
            9, 2, sees=(0, 0.55), processed="20240301T000000", baseline="05.10"
        ),
    }
    earth_search.build(SENTINEL)
    assert earth_search.sentinel_scenes() == kept


def test_a_scene_whose_offset_is_in_doubt_gives_way_to_the_next_best(earth_search):
    doubtful = earth_search.add_earth_search(4, cloud=0, is_removed=False)
    next_best = earth_search.add_earth_search(9)
    warning = earth_search.build(SENTINEL)
    assert f"{doubtful} (no telling whether the numbers carry the offset" in warning
    assert earth_search.sentinel_scenes() == {next_best}
    assert earth_search.build(SENTINEL) == warning


def test_collection_1_keeps_its_offset_under_esas_name(earth_search):
    name = earth_search.add_sentinel(
        9,
        baseline="05.10",
        earth_search_id="S2A_T36SWG_20220709T083000_L2A",
        collection="sentinel-2-c1-l2a",
    )
    earth_search.build("sentinel-2-c1-l2a")
    assert earth_search.sentinel_scenes() == {name}
    cube = package.open_view("lake", SENTINEL, data_dir=earth_search.folder / "data")
    assert float(cube.B04.max()) == pytest.approx(0.05)
    with pytest.raises(InputError, match="hold the same scenes"):
        earth_search.build(SENTINEL, "sentinel-2-c1-l2a")


def test_a_real_item_of_earth_search_from_before_the_offset_is_taken(earth_search):
    real = item("earth-search/S2A_28QCH_20200714_0_L2A") | {"collection": SENTINEL}
    earth_search.server.add(real, {"B04": ("B04.tif", earth_search.raster(500))})
    earth_search.build(SENTINEL)
    assert earth_search.sentinel_scenes() == {"S2A_28QCH_20200714_0_L2A"}


def test_sentinel_2_of_an_unknown_provider_is_refused(earth_search):
    earth_search.add_sentinel(9, earth_search_id="harmonised-36SWG-2022-07-09")
    with pytest.raises(InputError, match="named unlike the scenes of"):
        earth_search.build(SENTINEL)


def test_a_bucket_that_bills_its_readers_is_refused_before_anything_is_read(earth_search):
    earth_search.add_landsat(1)
    for asset in earth_search.server.items[0]["assets"].values():
        asset["href"] = asset["href"].replace("http:", "s3:")
        asset["storage:requester_pays"] = True
    with pytest.raises(InputError, match=r"bills its readers.*Name another `catalogue`"):
        earth_search.build(LANDSAT, dry_run=True)
    assert not earth_search.server.reads


def test_a_public_bucket_is_read_over_the_web(earth_search, monkeypatch):
    name = "Copernicus_DSM_COG_10_N37_00_E033_00_DEM"
    rasters = {"data": (f"{name}.tif", earth_search.raster(1000, "float32"))}
    earth_search.add("cop-dem-glo-30", name, rasters, {"datetime": "2021-04-22T00:00:00Z"})
    earth_search.server.items[0]["assets"]["data"]["href"] = f"s3://127.0.0.1/{name}/{name}.tif"
    monkeypatch.setitem(PUBLIC_BUCKETS, "127.0.0.1", earth_search.server.root)
    earth_search.build("cop-dem-glo-30")
    assert earth_search.files() == {f"{name}.tif"}
