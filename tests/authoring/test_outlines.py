"""A site's `area` from the vector files that people keep, and a site of each feature."""

import json
import os
import zipfile
from http.server import BaseHTTPRequestHandler

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.warp import transform_bounds
from shapely import box

from earthrecord.authoring import build
from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.spec.benchmark_file import BenchmarkFile
from earthrecord.data import load_questions
from earthrecord.errors import InputError
from support.loopback import LoopbackServer
from support.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")

GARDA = (10.4672, 45.4235, 10.9314, 45.9053)
UTM_BOX = box(500_000, 5_000_000, 510_000, 5_010_000)
UTM_BOX_IN_DEGREES = (15.0, 45.1534, 15.1274, 45.2435)


def real(name):
    return shared(f"site-folders/area-formats/{name}")


def save(path, shapes, crs="EPSG:4326", names=None, **options):
    """Write a vector file as a GIS does, with the column `name`."""
    names = np.array(["secret"] * len(shapes), object) if names is None else np.array(names)
    kinds = {shape.geom_type for shape in shapes if shape is not None}
    kind = kinds.pop() if len(kinds) == 1 else "Unknown"
    geometries = shapely.to_wkb(shapes)
    options["driver"] = {".kml": "KML", ".gdb": "OpenFileGDB"}.get(path.suffix)
    pyogrio.raw.write(path, geometries, [names], ["name"], crs=crs, geometry_type=kind, **options)
    return path


def benchmark(folder, keys, site="lakes", more_sites=""):
    (folder / "benchmark.yaml").write_text(
        f"sites:\n  lakes: {{folder: rasters, {keys}}}\n{more_sites}questions:\n"
        f"  - {{id: q, site: {site}, question: Q,"
        " fields: [{name: n, kind: num, reference: 1}]}\n"
    )
    return BenchmarkFile(folder / "benchmark.yaml")


def shape_of(area):
    return shapely.from_geojson(area.geojson()).geoms[0]


@pytest.fixture
def rasters(tmp_path):
    (folder := tmp_path / "rasters").mkdir()
    path = folder / "MOD13Q1.A2019001.h01v01.061_250m_16_days_NDVI.tif"
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 0, 0, -1, 8)}
    with rasterio.open(path, "w", "GTiff", 8, 8, 1, dtype="int16", **grid) as out:
        out.write(np.full((1, 8, 8), 5000, "int16"))
    return folder


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        ("garda_lake.shp", GARDA),
        ("NARRA_polygon.kml", (151.2958, -33.7390, 151.3122, -33.7013)),
        ("projected.geojson", (-123.1179, 53.8506, -123.1000, 53.8593)),
        ("truth_wildfire_516.gpkg", (-123.1179, 53.8506, -123.1000, 53.8593)),
    ],
)
def test_a_real_outline_lies_where_its_gis_shows_it(name, bounds):
    area = Area.read(real(name))
    assert area.bounds == pytest.approx(bounds, abs=2e-4)
    assert shape_of(area).is_valid
    assert not shape_of(area).has_z
    assert list(json.loads(area.geojson())["features"][0]["properties"]) == ["utm"]


@pytest.mark.parametrize("inner", ["", "Lago di Garda/"])
def test_a_zipped_shapefile_is_the_same_area(inner, tmp_path):
    with zipfile.ZipFile(tmp_path / "garda.zip", "w") as archive:
        archive.writestr(f"__MACOSX/{inner}._garda_lake.shp", "junk")
        for path in real("").glob("garda_lake.*"):
            archive.write(path, inner + path.name)
    assert Area.read(tmp_path / "garda.zip") == Area.read(real("garda_lake.shp"))


def test_a_kmz_is_the_same_area_as_its_kml(tmp_path):
    with zipfile.ZipFile(tmp_path / "beach.kmz", "w") as archive:
        archive.write(real("NARRA_polygon.kml"), "doc.kml")
    assert Area.read(tmp_path / "beach.kmz") == Area.read(real("NARRA_polygon.kml"))


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson", "fgb", "gml", "tab", "gdb"])
def test_a_projected_outline_comes_out_in_degrees(suffix, tmp_path):
    path = save(tmp_path / f"a.{suffix}", [UTM_BOX], "EPSG:32633")
    assert Area.read(path).bounds == pytest.approx(UTM_BOX_IN_DEGREES, abs=1e-4)


def test_a_long_straight_edge_keeps_its_course(tmp_path):
    wide = box(300_000, 7_000_000, 700_000, 7_100_000)
    area = Area.read(save(tmp_path / "a.gpkg", [wide], "EPSG:32633"))
    expected = transform_bounds("EPSG:32633", "EPSG:4326", *wide.bounds, densify_pts=999)
    assert area.bounds == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson"])
def test_a_file_without_a_crs_is_refused_until_a_key_settles_it(suffix, tmp_path):
    save(tmp_path / f"a.{suffix}", [UTM_BOX], crs=None)
    with pytest.raises(InputError, match="`area_crs`"):
        benchmark(tmp_path, f"area: a.{suffix}").site_list.area("lakes")
    area = benchmark(tmp_path, f"area: a.{suffix}, area_crs: 'EPSG:32633'").site_list.area("lakes")
    assert area.bounds == pytest.approx(UTM_BOX_IN_DEGREES, abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("area: a.shp, area_crs: 32634", "says that it is in EPSG:32633"),
        ("area: a.shp, area_crs: UTM 33", "no known code"),
        ("area: a.shp, area_crs: 'EPSG:1'", "no known code"),
        ("area: a.shp, area_layer: b", "Unknown layer"),
        ("area: a.shp, split_by: Name", "line 2: Unknown column 'Name'. Did you mean 'name'"),
        ("area: b.shp", "No such file"),
        ("split_by: name", "`split_by` needs an `area`"),
        ("clip: true", "`clip` needs a `folder` and an `area`"),
    ],
)
def test_a_key_that_does_not_fit_the_file_is_refused(keys, said, tmp_path):
    save(tmp_path / "a.shp", [UTM_BOX], "EPSG:32633")
    with pytest.raises(InputError, match=said):
        benchmark(tmp_path, keys).site_list.area("lakes")


def test_of_several_layers_the_one_with_polygons_is_read_or_else_the_one_named(tmp_path):
    path = save(tmp_path / "a.gpkg", [shapely.Point(7, 7)], layer="wells")
    save(path, [box(1, 1, 2, 2)], layer="lakes")
    assert Area.read(path).bounds == (1, 1, 2, 2)
    save(path, [box(3, 3, 4, 4)], layer="fires")
    with pytest.raises(InputError, match=r"'lakes', 'fires'\. Name one as `area_layer`"):
        Area.read(path)
    area = benchmark(tmp_path, "area: a.gpkg, area_layer: fires").site_list.area("lakes")
    assert area.bounds == (3, 3, 4, 4)


@pytest.mark.parametrize(
    ("shapes", "crs", "said"),
    [
        ([shapely.Point(1, 1), shapely.LineString([(1, 1), (2, 2)])], 4326, "has no polygon"),
        ([shapely.Polygon(), None], 4326, "has no polygon"),
        ([shapely.Polygon([(1, 1), (2, 2), (3, 3)])], 4326, "enclose nothing"),
        ([box(179, 1, 181, 2)], 4326, "180th meridian"),
        ([box(179, 1, 180, 2), box(-180, 1, -179, 2)], 4326, "180th meridian"),
        ([box(700_000, 8_000_000, 900_000, 8_100_000)], 32760, "180th meridian"),
        ([box(-9000, -9000, 9000, 9000)], 3031, "180th meridian"),
        ([box(200, 1, 201, 2)], 4326, "beyond 180"),
        ([UTM_BOX], 4326, "not in longitude and latitude"),
        ([box(10, 45, 11, 46)], 32633, "seems to be in degrees"),
        ([box(5e8, 5e8, 6e8, 6e8)], 32633, "its CRS cannot hold"),
    ],
)
def test_what_outlines_no_site_is_refused_with_its_cause(shapes, crs, said, tmp_path):
    with pytest.raises(InputError, match=said):
        Area.read(save(tmp_path / "a.gpkg", shapes, f"EPSG:{crs}"))


def test_crossed_rings_and_overlaps_cover_what_a_gis_draws_once(tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    overlapping = shapely.MultiPolygon([box(4, 0, 6, 2), box(5, 0, 7, 2)])
    holed = box(10, 0, 13, 3).difference(box(11, 1, 12, 2))
    shapes = [bow_tie, overlapping, holed, shapely.Polygon(), None, shapely.Point(50, 50)]
    shape = shape_of(Area.read(save(tmp_path / "a.gpkg", shapes)))
    assert (shape.is_valid, shape.area, shape.bounds) == (True, 2 + 6 + 8, (0, 0, 13, 3))


@pytest.mark.parametrize("name", ["a.shp", "a.shx", "a.dbf"])
def test_a_shapefile_that_was_cut_short_is_not_taken_for_a_smaller_area(name, tmp_path):
    path = save(tmp_path / "a.shp", [box(1, 1, 2, 2), box(3, 3, 4, 4)])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-8])
    with pytest.raises(InputError, match=r"Cannot read|cut short"):
        Area.read(path)


def test_a_damaged_line_of_geojson_is_not_skipped(tmp_path):
    path = save(tmp_path / "a.geojsonl", [box(1, 1, 2, 2), box(3, 3, 4, 4)])
    assert Area.read(path).bounds == (1, 1, 4, 4)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="line 2"):
        Area.read(path)


def test_nothing_is_written_beside_a_gml_file(tmp_path):
    path = save(tmp_path / "a.gml", [box(1, 1, 2, 2)], XSISCHEMA="OFF")
    assert Area.read(path).bounds == (1, 1, 2, 2)
    assert list(tmp_path.iterdir()) == [path]


def test_geojson_in_degrees_gives_the_very_text_that_studies_were_made_with(tmp_path):
    """Integers, heights, a crossed and open ring, an empty one, an overlap and a `crs` all stay."""
    first = "[[[1, 1, 9], [2.50, 2], [2.5, 1], [1, 2.123456789012]]]"
    second = "[[[1, 1], [1, 3], [3, 3], [1, 1]]]"
    (tmp_path / "outline.txt").write_text(
        '{"type": "FeatureCollection", "crs": {"properties": {"name": "EPSG:4230"}}, "features": ['
        '{"type": "Feature", "properties": {"burned": 2019}, "geometry": '
        f'{{"type": "Polygon", "coordinates": {first}}}}}, {{"type": "Feature", "geometry": null}},'
        f'{{"type": "MultiPolygon", "coordinates": [{second}, [[]]]}}]}}',
        encoding="utf-16",
    )
    area = benchmark(tmp_path, "area: outline.txt").site_list.area("lakes")
    assert area.geojson() == (
        '{"type": "FeatureCollection", "features": [{"type": "Feature", "properties": '
        '{"utm": "EPSG:32631"}, "geometry": {"type": "MultiPolygon", "coordinates": '
        f"[{first.replace('2.50', '2.5')}, {second}, [[]]]}}}}]}}\n"
    )
    assert repr(area.bounds) == "(1, 1, 3, 3)"
    assert area.location == "Longitude 1.0000 to 3.0000, latitude 1.0000 to 3.0000."


class Listener(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_error(404)

    do_HEAD = do_GET


VRT = (
    '<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>%s</SrcDataSource></OGRVRTLayer>'
    "</OGRVRTDataSource>"
)
LINKED_CRS = {"crs": {"type": "link", "properties": {"href": "URL/crs", "type": "proj4"}}}
NAMED_CRS = {"crs": {"type": "name", "properties": {"name": "URL/crs"}}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.vrt", VRT % "URL/a.geojson"),
        ("a.vrt", VRT % "/vsicurl/URL/a.shp"),
        ("a.xml", "<OGRWFSDataSource><URL >URL/wfs</URL ></OGRWFSDataSource>"),
        ("a.geojson", json.dumps(UTM_BOX.__geo_interface__ | LINKED_CRS)),
        ("a.geojson", json.dumps(UTM_BOX.__geo_interface__ | NAMED_CRS)),
    ],
    ids=range(5),
)
def test_a_file_that_names_a_server_does_not_reach_it(name, text, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with LoopbackServer(("127.0.0.1", 0), Listener) as server:
        server.requests = []
        (tmp_path / name).write_text(
            text.replace("URL/", f"http://127.0.0.1:{server.server_port}/")
        )
        with pytest.raises(InputError):
            Area.read(tmp_path / name)
    assert server.requests == []
    assert os.environ["no_proxy"] == "127.0.0.1"
    assert pyogrio.get_gdal_config_option("CPL_VSIL_CURL_ALLOWED_FILENAME") is None


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "kml"])
def test_each_feature_becomes_a_site_with_its_parents_keys(suffix, tmp_path):
    shapes = [box(1, 1, 2, 2), box(3, 3, 4, 4), shapely.Point(1, 1), box(179, 1, 180, 2)]
    names = np.array(["Lake Garda", "../Lac Léman", "Lake Garda", "Fiji"], object)
    save(tmp_path / f"a.{suffix}", shapes, names=names)
    column = "Name" if suffix == "kml" else "name"
    keys = f"area: a.{suffix}, split_by: {column}, credit: Us, exclude: [notes]"
    file = benchmark(tmp_path, keys, site="lakes-lac-léman")
    assert list(file.description.sites) == ["lakes-lake-garda", "lakes-lac-léman", "lakes-fiji"]
    site = file.description.sites["lakes-lac-léman"]
    assert (site.clip, site.folder, site.credit, site.exclude) == (True, "rasters", "Us", ["notes"])
    assert file.site_list.area("lakes-lac-léman").bounds == (3, 3, 4, 4)


def test_features_for_a_catalogue_are_not_marked_for_clipping_from_a_folder(tmp_path):
    save(tmp_path / "a.shp", [box(1, 1, 2, 2), box(3, 3, 4, 4)], names=[7.0, 8.5])
    fires = "  fires: {area: a.shp, split_by: name, years: [2000, 2001], collections: [x]}\n"
    sites = benchmark(tmp_path, "", more_sites=fires).description.sites
    assert {name: site.clip for name, site in sites.items()} == dict.fromkeys(
        ["lakes", "fires-7", "fires-8-5"], False
    )


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["A b", "c", "a-B"], r"features 1 \('A b'\), 3 \('a-B'\) would share .* 'lakes-a-b'"),
        (["a", None, " "], "'name' is empty in features 2, 3"),
        (["a", "b", "c" * 99], "feature 3 .* too long a name"),
        (["a", "b", "old"], "another site 'lakes-old'"),
        (["a", "b", "c"], "line 5: Unknown site 'lakes'. Did you mean 'lakes-"),
    ],
)
def test_features_that_cannot_be_told_apart_are_named(names, said, tmp_path):
    save(tmp_path / "a.gpkg", [box(1, 1, 2, 2)] * 3, names=np.array(names, object))
    with pytest.raises(InputError, match=said):
        benchmark(tmp_path, "area: a.gpkg, split_by: name", more_sites="  lakes-old: {folder: b}\n")


def test_a_built_view_has_its_own_feature_and_none_of_the_columns(rasters, tmp_path):
    shapes = [box(1, 1, 2, 2), box(3, 3, 4, 4), box(179, 1, 181, 2)]
    save(tmp_path / "a.shp", shapes, names=np.array(["dried", "flooded", "far"], object))
    file = benchmark(tmp_path, "area: a.shp, split_by: name", site="lakes-flooded")
    result = build(file.path, tmp_path / "data")
    assert "No question asks about lakes-dried, lakes-far" in result.warnings[0]
    (line,) = load_questions(tmp_path / "data")
    assert line["location"] == "Longitude 3.0000 to 4.0000, latitude 3.0000 to 4.0000."
    for path in (tmp_path / "data/views/lakes-flooded").iterdir():
        assert b"flooded" not in path.read_bytes()
    file = benchmark(tmp_path, "area: a.shp, split_by: name", site="lakes-far")
    with pytest.raises(InputError, match=r"line 2, site lakes-far: .*180th meridian"):
        build(file.path, tmp_path / "data")


def test_an_outline_among_the_rasters_must_be_left_out_with_its_columns(rasters, tmp_path):
    save(rasters / "a.shp", [box(1, 1, 2, 2)])
    with pytest.raises(InputError, match=r"a\.dbf would show the agent the columns"):
        build(benchmark(tmp_path, "area: rasters/a.shp, exclude: [a.shp]").path, tmp_path / "data")
    build(benchmark(tmp_path, "area: rasters/a.shp, exclude: [a.*]").path, tmp_path / "data")
    assert not list((tmp_path / "data/views/lakes").glob("a.*"))


def test_a_folders_own_outline_must_be_in_degrees_and_gives_way_to_a_features(rasters, tmp_path):
    save(rasters / "core_area.geojson", [UTM_BOX], "EPSG:32633")
    with pytest.raises(InputError, match="name it as the `area`"):
        build(benchmark(tmp_path, "").path, tmp_path / "data")
    save(tmp_path / "a.shp", [box(1, 1, 2, 2)])
    file = benchmark(tmp_path, "area: a.shp, split_by: name", site="lakes-secret")
    build(file.path, tmp_path / "data")
    assert Area.read(tmp_path / "data/views/lakes-secret/core_area.geojson").bounds == (1, 1, 2, 2)
