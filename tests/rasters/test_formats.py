"""Cubes, tiles and other formats give the pixels that were saved, where they were saved."""

import numpy as np
import pytest
import rasterio
import xarray

import earthrecord
from earthrecord.errors import InputError
from support.rasters import NORTH, WEST, cube, days_of, ramp, save, save_outline

PACKED = {"dtype": "int16", "scale_factor": 1e-3, "add_offset": 0.5, "_FillValue": -999}
TERRA = {"type": "Terra NDVI", "scale": 0.5, "from": 2020}


def write(dataset, path):
    if path.suffix == ".zarr":
        dataset.to_zarr(path, zarr_format=2)
    else:
        dataset.to_netcdf(path)


@pytest.mark.parametrize("convert", [False, True])
@pytest.mark.parametrize("is_south_first", [False, True])
@pytest.mark.parametrize("name", ["MOD13Q1.nc", "MOD13Q1.zarr"])
def test_a_cube_keeps_its_days_its_packing_and_its_way_up(own_site, name, is_south_first, convert):
    saved = cube(NDVI=(0.1, 0.9), EVI=(0.2, 0.6))
    saved.NDVI[1, 0, 0] = np.nan
    saved.NDVI.encoding |= PACKED
    write(saved.sortby("y") if is_south_first else saved, own_site / name)
    assert own_site.build(convert=convert).warnings == []
    read = own_site.open()
    assert (days_of(read), read.rio.crs.to_epsg()) == (days_of(saved), 32633)
    for band in ("NDVI", "EVI", "x", "y"):
        np.testing.assert_allclose(read[band], saved[band], atol=1e-3)
    assert "index = DN x 0.001 +0.5" in own_site.readme()


def test_a_cube_of_any_variable_in_degrees_is_read_and_a_zarr_store_stays_whole(own_site):
    saved = cube(rain=(1, 80)).drop_vars("spatial_ref").rename(x="lon", y="lat")
    saved.rain.encoding.clear()
    write(saved.assign_coords(lon=300 + np.arange(12.0), lat=np.arange(10.0)), own_site / "a.zarr")
    own_site.build()
    assert own_site.open().rio.bounds() == (-60.5, -0.5, -48.5, 9.5)
    np.testing.assert_array_equal(own_site.open().rain, saved.rain[:, ::-1])
    np.testing.assert_array_equal(xarray.open_zarr(own_site.views / "s/a.zarr").rain, saved.rain)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_cube_that_cannot_be_read_is_named_with_the_cause(own_site):
    cube(NDVI=(0, 1)).to_zarr(own_site / "new.zarr", zarr_format=3)
    cube(NDVI=(0, 1)).transpose("time", "x", "y").to_netcdf(own_site / "turned.nc")
    cube(NDVI=(0, 1)).convert_calendar("noleap").to_netcdf(own_site / "model.nc")
    (own_site / "MOD09A1.A2017193.h18v04.006.2017202035302.hdf").write_bytes(b"\x0e\x03\x13\x01")
    with pytest.raises(InputError, match=r"(?s)No raster says where it lies.*zarr_format=2"):
        own_site.build(exclude=["model.nc"])
    area = save_outline(own_site.root / "a.geojson", 0, 10)
    (warning,) = own_site.build(area=area).warnings
    for cause in ("zarr_format=2", "last two dimensions", "'noleap'", "gdal_translate"):
        assert cause in warning


@pytest.mark.parametrize("name", ["MOD13Q1.nc", "MOD13Q1.zarr"])
def test_a_cube_is_altered_only_once_it_is_converted(own_site, name):
    write(cube(NDVI=(0.1, 0.9)), own_site / name)
    with pytest.raises(InputError, match=r"cannot be altered in place.*`convert: true`"):
        own_site.build(altered=TERRA)
    own_site.build(altered=TERRA, placebo=True, convert=True)
    np.testing.assert_allclose(own_site.open("q-altered").NDVI, own_site.open().NDVI / 2)
    assert own_site.open("q-placebo").NDVI.isnull().all(["x", "y"]).sum() == 1


def test_jpeg_2000_is_dropped_as_it_is_and_altered_once_it_is_converted(own_site):
    for day in ("2020-01-01", "2020-02-01"):
        path = own_site / f"Terra_NDVI_{day}.jp2"
        save(path, ramp(1000, 9000), driver="JP2OpenJPEG", reversible=True, quality=100)
    own_site.build(placebo=True)
    assert len(list(own_site.views.glob("q-placebo/*.jp2"))) == 1
    with pytest.raises(InputError, match="JP2OpenJPEG"):
        own_site.build(altered=TERRA)
    own_site.build(altered=TERRA, convert=True)
    assert float(own_site.open("q-altered").NDVI.max()) == pytest.approx(0.45)


@pytest.mark.parametrize(
    "names",
    [
        ("ndvi_2015-0000000000-0000000000", "ndvi_2015-0000000000-0000000010"),
        ("MOD13Q1.061_NDVI_doy2015001_aid0001", "MOD13Q1.061_NDVI_doy2015001_aid0002"),
        ("MOD13Q1.A2015001.h18v04.061_NDVI", "MOD13Q1.A2015001.h19v04.061_NDVI"),
    ],
)
def test_the_tiles_of_a_scene_are_joined(own_site, names):
    whole = ramp(1000, 9000, shape=(10, 20))
    save(own_site / f"{names[0]}.tif", whole[:, :10])
    save(own_site / f"{names[1]}.tif", whole[:, 10:], left=10)
    assert own_site.build().views["s"].startswith("1 scene of")
    np.testing.assert_allclose(own_site.open().NDVI, [whole / 1e4], rtol=1e-6)
    np.testing.assert_array_equal(own_site.open(raw=True).NDVI, [whole])


def test_where_tiles_overlap_a_clear_one_fills_the_others_clouds(own_site):
    for row, left, value, quality in (("025", 0, 20_000, [0, 8]), ("026", 1, 30_000, [0, 8])):
        scene = f"LC08_L2SP_190{row}_20200701_20200801_02_T1"
        save(own_site / f"{scene}_SR_B4.TIF", np.full((1, 2), value, "uint16"), left=left)
        save(own_site / f"{scene}_QA_PIXEL.TIF", np.array([quality], "uint16"), left=left)
    own_site.build()
    np.testing.assert_allclose(own_site.open().red[0, 0], [0.35, 0.625, np.nan])


def test_a_coarser_quality_band_masks_the_finest_copy_of_a_band(own_site):
    scene = (
        "S2A_MSIL2A_20200701T100000_N0214_R022_T33TVM_20200701T120000.SAFE/T33TVM_20200701T100000"
    )
    save(own_site / f"{scene}_B04_10m.tif", ramp(100, 800, "uint16", (2, 4)), side=10)
    save(own_site / f"{scene}_B04_20m.tif", np.full((1, 2), 9, "uint16"), side=20)
    save(own_site / f"{scene}_SCL_20m.tif", np.array([[4, 9]], "uint8"), side=20)
    own_site.build()
    expected = [[0.01, 0.02, np.nan, np.nan], [0.05, 0.06, np.nan, np.nan]]
    np.testing.assert_allclose(own_site.open().B04[0], expected)


def test_a_stack_that_is_named_like_its_single_band_neighbours_is_not_read_as_one_day(own_site):
    for day in (2020001, 2020017):
        save(own_site / f"MOD13Q1.A{day}_NDVI.tif", ramp(1000, 9000))
    save(own_site / "MOD13Q1.A2020033_NDVI.tif", [ramp(1000, 9000)] * 3)
    with pytest.raises(InputError, match="has 3 bands"):
        earthrecord.open_view(own_site.folder).load()
    with pytest.raises(InputError, match="3 bands that nothing names"):
        own_site.build()


def test_a_site_is_clipped_from_a_large_folder_with_its_numbers_as_they_were(own_site):
    whole = ramp(1000, 9000, shape=(10, 40))
    save(own_site / "MOD13Q1.A2020001.h18v04_NDVI.tif", whole, nodata=-3000)
    save(own_site / "MOD13Q1.A2020001.h19v04_NDVI.tif", whole, left=40)
    write(saved := cube(rain=(1, 80)).sortby("y"), own_site / "rain.nc")
    area = save_outline(own_site.root / "a.geojson", 4, 9)
    own_site.build(area=area, clip=True)
    clipped = own_site.open("s", "modis-13Q1-061", raw=True)
    np.testing.assert_array_equal(clipped.NDVI, [whole[:, 4:9]])
    assert clipped.rio.bounds() == (WEST + 120, NORTH - 300, WEST + 270, NORTH)
    np.testing.assert_array_equal(own_site.open("s", "other").rain, saved.rain[:, ::-1, 4:9])
    assert not list(own_site.views.glob("s/*h19v04*"))
    assert own_site.build(area=area, clip=True).views["s"].endswith("unchanged")

    save_outline(own_site.root / area, 100, 110)
    with pytest.raises(InputError, match="misses every raster"):
        own_site.build(area=area, clip=True)


@pytest.mark.parametrize(("units", "metres"), [("metre", 1), ("km", 1000)])
def test_a_cube_lies_where_its_coordinates_say_and_keeps_its_units(own_site, units, metres):
    saved = cube(heat=(280, 300)).rio.write_coordinate_system()
    saved.heat.attrs["units"] = "K"
    for axis in "xy":
        saved[axis] = (axis, saved[axis].values / metres, saved[axis].attrs | {"units": units})
    write(saved, own_site / "a.nc")
    for convert in (False, True):
        own_site.build(convert=convert)
        assert own_site.open().rio.bounds() == pytest.approx((WEST, NORTH - 300, WEST + 360, NORTH))
        assert (own_site.open().heat.units, "K = DN x 1" in own_site.readme()) == ("K", True)


@pytest.mark.parametrize("clip", [False, True])
def test_longitudes_up_to_360_are_refused_for_an_outline_in_the_west(own_site, clip):
    saved = cube(rain=(1, 80)).drop_vars("spatial_ref").rename(x="lon", y="lat")
    saved.rain.encoding.clear()
    write(
        saved.assign_coords(lon=15 + 30.0 * np.arange(12), lat=np.arange(10.0)), own_site / "a.nc"
    )
    ring = [[-40, 1], [-20, 1], [-20, 5], [-40, 1]]
    (own_site.root / "a.json").write_text(f'{{"type": "Polygon", "coordinates": [{ring}]}}')
    with pytest.raises(InputError, match="counts longitude from 0 to 360"):
        own_site.build(area="a.json", clip=clip)


def test_hdf5_with_no_grid_is_not_turned_over_and_is_warned_of(own_site):
    import netCDF4

    with netCDF4.Dataset(own_site / "VNP13A1.A2020001.h5", "w") as file:
        dimensions = [file.createDimension(name, 10) for name in "ab"]
        for name in ("NDVI", "EVI"):
            file.createVariable(name, "i2", dimensions)[:] = ramp(1000, 9000)
    (warning,) = own_site.build(area=save_outline(own_site.root / "a.geojson", 0, 9)).warnings
    assert "does not say where it lies" in warning
    np.testing.assert_array_equal(own_site.open(raw=True).NDVI, [ramp(1000, 9000)])


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_a_square_cube_is_read_only_with_x_last_and_only_in_our_calendar(own_site, name):
    square = cube(NDVI=(0.1, 0.9)).isel(x=slice(10)).rio.write_coordinate_system()
    write(square, own_site / f"right-{name}")
    write(square.transpose("time", "x", "y"), own_site / f"turned-{name}")
    write(square.convert_calendar("noleap"), own_site / f"model-{name}")
    (warning,) = own_site.build().warnings
    assert (f"turned-{name}" in warning, "'noleap'" in warning) == (True, True)
    np.testing.assert_allclose(own_site.open().NDVI, square.NDVI)


@pytest.mark.parametrize("convert", [False, True])
def test_a_cubes_missing_value_counts_beside_its_fill(own_site, convert):
    saved = cube(rain=(1, 80))
    saved.rain[:, 0] = -99
    saved.rain.attrs["missing_value"] = np.float32(-99)
    write(saved, own_site / "a.nc")
    own_site.build(convert=convert)
    assert float(own_site.open().rain.min()) > 0


def test_a_clip_follows_a_change_of_the_rules(own_site):
    for year in (2020, 2021):
        save(own_site / f"ndvi_{year}.tif", ramp(1000, 9000))
    area = save_outline(own_site.root / "a.geojson", 4, 9)
    own_site.build(area=area, clip=True, rules=[{"match": "*2021", "ignore": True}])
    own_site.build(area=area, clip=True)
    assert own_site.open().NDVI.shape == (2, 10, 5)
    assert not own_site.open().NDVI.isnull().any()
    with rasterio.open(own_site.views / "s/ndvi_2021.tif") as clipped:
        assert clipped.shape == (10, 5)
